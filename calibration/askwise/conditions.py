"""The circumstances of a run, on which any guarantee depends.

To add one, give it a field here, an entry in `ABSENT_MEANS` if older files all did one thing, and a row in
`askwise.conformal.differences`.
"""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from askwise.io.files import Record

Driver = Literal["policy", "teacher", "assisted"]
Motion = Literal["ideal", "robot"]
Answers = Literal["step", "place"]
Success = Literal["stop_near_goal", "near_goal", "reported"]
Teacher = Literal["shortest", "reference", "person"]

# What a file means by leaving a key out. Version 1 had none of these keys, and did only this.
ABSENT_MEANS: dict[str, Any] = {
    "success": "near_goal",
    "motion": "ideal",
    "answers": "step",
    "stuck_asks": False,
    "pacing_asks": 0,
    "steered": False,
}
ORIGINAL_LOOK = "original"  # version 1's Habitat houses had no other


class Conditions(Record):
    """None means not known. `a | b` takes from `b` what it knows, and the rest from `a`."""

    driver: Driver | None = None  # who chose the executed actions
    tau: NonNegativeInt | None = None  # of assisted runs
    max_steps: PositiveInt | None = None
    action_space: str | None = None
    policy: str | None = None  # the bundle's fingerprint
    ask_rule: dict[str, Any] | None = None  # of assisted runs: `Gate.driving_rule()` as JSON
    operator_error: float | None = Field(default=None, ge=0, le=1)  # of assisted runs with a simulated operator

    # From version 2 on.
    world: str | None = None  # its kind: "graph", "habitat", "gazebo", "real" or a name of the user's
    scenes: str | None = None  # the kind of building, such as "generated homes"; each episode names its own scene
    look: str | None = None  # how the scenes are drawn, where one building can be drawn in several ways
    success: Success | None = None  # STOP near the goal, any ending near it, or the word of the user's own code
    teacher: Teacher | None = None  # heads for the goal, follows the reference route, or is a person
    turn_degrees: PositiveFloat | None = None  # of the VLN-CE actions
    motion: Motion | None = None  # carried out exactly, or by the robot's own perception and control
    answers: Answers | None = None  # the operator picks one candidate, or points at a place
    pointing_range: PositiveFloat | None = None  # metres within which a place may lie; None is as far as one sees
    stuck_asks: bool | None = None  # whether a blocked robot asks
    pacing_asks: NonNegativeInt | None = None  # the setting at which a robot that gets nowhere asks; 0 is off
    steered: bool | None = None  # whether the outcomes of trips move the ask rule
    mask_value: float | None = None  # a finite logit that stands for a masked action
    provider: str | None = None  # what ran the model, such as "CPUExecutionProvider"
    precision: str | None = None  # of its arithmetic, such as "fp32"

    def __or__(self, other: "Conditions") -> "Conditions":
        return self.model_copy(update=other.known())

    def known(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    def as_recorded(self) -> "Conditions":
        """Those of a file, with what its silence means filled in."""
        return Conditions(**ABSENT_MEANS) | self
