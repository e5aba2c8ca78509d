"""The circumstances of a run, on which any guarantee depends.

To add one, give it a field here and in askwise_msgs/Conditions, a row in `askwise.conformal.differences`, and words in
`askwise.conformal.wording`. If older files all did one thing, say so in `askwise.conformal.upgrades`.
"""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from askwise.io.files import Record

Driver = Literal["policy", "teacher", "assisted"]
Motion = Literal["ideal", "robot", "nav2"]
Control = Literal["unmapped", "mapped", "blind"]
Looking = Literal["stops", "turning"]
Answers = Literal["step", "place"]
Success = Literal["stop_near_goal", "near_goal", "reported"]
Teacher = Literal["shortest", "reference", "person"]

# What rollouts mean by leaving a key out.
ABSENT_MEANS: dict[str, Any] = {
    "success": "near_goal",
    "motion": "ideal",
    "answers": "step",
    "stuck_asks": False,
    "pacing_asks": 0,
    "steered": False,
}
RETIRED_LOOK = "original"  # of version 1's Habitat houses. Stored files name it, and nothing draws it any more


class Conditions(Record):
    """None means not known. `a | b` takes from `b` what it knows, and the rest from `a`."""

    driver: Driver | None = None  # who chose the executed actions
    tau: NonNegativeInt | None = None  # of assisted runs
    max_steps: PositiveInt | None = None
    action_space: str | None = None
    policy: str | None = None  # the bundle's fingerprint
    ask_rule: dict[str, Any] | None = None  # of assisted runs: `Gate.driving_rule()` as JSON
    operator_error: float | None = Field(default=None, ge=0, le=1)  # of assisted runs with a simulated operator

    world: str | None = None  # its kind: "graph", "habitat", "gazebo", "real" or a name of the user's
    scenes: str | None = None  # the kind of building, such as "generated homes"; each episode names its own scene
    look: str | None = None  # how the scenes are drawn, where one building can be drawn in several ways
    success: Success | None = None  # STOP near the goal, any ending near it, or the word of the user's own code
    teacher: Teacher | None = None  # heads for the goal, follows the reference route, or is a person
    turn_degrees: PositiveFloat | None = None  # of the VLN-CE actions
    motion: Motion | None = None  # carried out exactly, by the robot's own perception and control, or by Nav2
    control: Control | None = None  # the robot's own: it takes unseen space for free, keeps a map, or reads no sensor
    looking: Looking | None = None  # it stands still for each view of a look round, or looks while it turns
    clear_start: float | None = Field(default=None, ge=0)  # these three are what the robot's owner has declared
    no_drops: bool | None = None
    laser_is_enough: bool | None = None
    proposals: PositiveInt | None = None  # how many vote at each step, if the policy gives no logits
    answers: Answers | None = None  # the operator picks one candidate, or points at a place
    pointing_range: PositiveFloat | None = None  # metres within which a place may lie; None is as far as one sees
    stuck_asks: bool | None = None  # whether a blocked robot asks
    pacing_asks: NonNegativeInt | None = None  # the setting at which a robot that gets nowhere asks; 0 is off
    steered: bool | None = None  # whether the outcomes of trips move the ask rule
    memory: bool | None = None  # True if the robot recalls what earlier trips taught it, which voids any calibration
    mask_value: float | None = None  # a finite logit that stands for a masked action
    provider: str | None = None  # what ran the model, such as "CPUExecutionProvider"
    precision: str | None = None  # of its arithmetic, such as "fp32"

    def __or__(self, other: "Conditions") -> "Conditions":
        return self.model_copy(update=other.known())

    def known(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    def as_recorded(self) -> "Conditions":
        """Those of rollouts, with what their silence means filled in."""
        return Conditions(**ABSENT_MEANS) | self


def as_calibrated(conditions: dict[str, Any]) -> dict[str, Any]:
    """The conditions of rollouts as their calibration keeps them, with what their silence means filled in."""
    meant = dict(ABSENT_MEANS)
    helped_by_a_person = conditions.get("driver") == "assisted" and conditions.get("operator_error") is None
    if conditions.get("motion") is None and (helped_by_a_person or conditions.get("teacher") == "person"):
        del meant["motion"], meant["stuck_asks"]  # people answer in the field too, where motion is not ideal
    if conditions.get("motion") == "robot":  # the control that keeps a map has always named itself
        meant["control"] = "unmapped"
    return _filled(conditions, meant)


def as_version_1(conditions: dict[str, Any]) -> dict[str, Any]:
    """The conditions of a version 1 file, with its one teacher and its one look of Habitat's houses."""
    space = conditions.get("action_space")
    teacher = {"teacher": "shortest"} if space in ("graph", "waypoints", "vln-ce") else {}
    look = {"look": RETIRED_LOOK} if space in ("waypoints", "vln-ce") else {}
    return _filled(conditions, teacher | look)


def _filled(conditions: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return conditions | {key: value for key, value in defaults.items() if conditions.get(key) is None}
