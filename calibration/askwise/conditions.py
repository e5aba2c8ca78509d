"""The circumstances in which episodes take place, on which any guarantee depends.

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
    """The circumstances of some episodes. A guarantee holds only under those of its calibration.

    Every field may be None, which means that it is not known. `a | b` takes what `b` knows, and the rest from `a`.

    Args:
        driver: Who chose the executed actions: "policy", "teacher", or "assisted" for the policy with help.
        tau: The largest set at which an assisted robot acted.
        max_steps: The step limit.
        action_space: The name of the kind of candidates.
        policy: The policy's fingerprint.
        ask_rule: The rule by which an assisted robot asked. It is `Gate.driving_rule()` as JSON.
        operator_error: The error rate of a simulated operator.
        world: The kind of world: "graph", "habitat", "gazebo", "real", or a name of your own.
        scenes: The kind of building, such as "generated homes". Each episode names its own building.
        look: How the scenes are drawn, where one building can be drawn in several ways.
        success: What counted as success: STOP near the goal, any ending near it, or what your own code reported.
        teacher: Whether the teacher heads for the goal, follows the reference route, or is a person.
        turn_degrees: The angle of VLN-CE's turns.
        motion: Whether actions are carried out exactly, by the robot's own perception and control, or by Nav2.
        control: Whether the robot's own control takes unseen space for free, keeps a map, or reads no sensor.
        looking: Whether the robot stands still for each view of a look round, or looks while it turns.
        clear_start: The metres around its starting place that the robot's owner has declared clear.
        no_drops: Whether the owner has declared that the floor has no drops.
        laser_is_enough: Whether the owner has declared that every obstacle crosses the laser's plane.
        proposals: How many proposals vote at each step, if the policy gives no logits.
        answers: Whether the operator picks one candidate ("step") or points at a place ("place").
        pointing_range: How far the operator may point, in metres. Here None means as far as one can see.
        stuck_asks: Whether a blocked robot asks.
        pacing_asks: After how many steps without progress the robot asks. 0 means never.
        steered: Whether the outcomes of trips move the ask rule.
        memory: Whether the robot recalls what earlier trips taught it, which voids any calibration.
        mask_value: A finite logit that stands for a masked action.
        provider: What ran the model, such as "CPUExecutionProvider".
        precision: The precision of its arithmetic, such as "fp32".

    Example:
        >>> (Conditions(driver="policy", max_steps=15) | Conditions(max_steps=30)).known()
        {'driver': 'policy', 'max_steps': 30}
    """

    driver: Driver | None = None
    tau: NonNegativeInt | None = None
    max_steps: PositiveInt | None = None
    action_space: str | None = None
    policy: str | None = None
    ask_rule: dict[str, Any] | None = None
    operator_error: float | None = Field(default=None, ge=0, le=1)

    world: str | None = None
    scenes: str | None = None
    look: str | None = None
    success: Success | None = None
    teacher: Teacher | None = None
    turn_degrees: PositiveFloat | None = None
    motion: Motion | None = None
    control: Control | None = None
    looking: Looking | None = None
    clear_start: float | None = Field(default=None, ge=0)
    no_drops: bool | None = None
    laser_is_enough: bool | None = None
    proposals: PositiveInt | None = None
    answers: Answers | None = None
    pointing_range: PositiveFloat | None = None
    stuck_asks: bool | None = None
    pacing_asks: NonNegativeInt | None = None
    steered: bool | None = None
    memory: bool | None = None
    mask_value: float | None = None
    provider: str | None = None
    precision: str | None = None

    def __or__(self, other: "Conditions") -> "Conditions":
        return self.model_copy(update=other.known())

    def known(self) -> dict[str, Any]:
        """The fields that are not None."""
        return self.model_dump(exclude_none=True)

    def as_recorded(self) -> "Conditions":
        """A copy with the defaults filled in that rollouts mean by leaving a key out."""
        return Conditions(**ABSENT_MEANS) | self


def as_calibrated(conditions: dict[str, Any]) -> dict[str, Any]:
    """The conditions of rollouts as their calibration keeps them, with the defaults of absent keys filled in."""
    meant = dict(ABSENT_MEANS)
    helped_by_a_person = conditions.get("driver") == "assisted" and conditions.get("operator_error") is None
    if conditions.get("motion") is None and (helped_by_a_person or conditions.get("teacher") == "person"):
        del meant["motion"], meant["stuck_asks"]  # people answer in the field too, where motion is not ideal
    if conditions.get("motion") == "robot":  # the control that keeps a map has always named itself
        meant["control"] = "unmapped"
    return _filled(conditions, meant)


def as_version_1(conditions: dict[str, Any]) -> dict[str, Any]:
    """The conditions of a version 1 file, with the only teacher and the only look that Askwise had then."""
    space = conditions.get("action_space")
    teacher = {"teacher": "shortest"} if space in ("graph", "waypoints", "vln-ce") else {}
    look = {"look": RETIRED_LOOK} if space in ("waypoints", "vln-ce") else {}
    return _filled(conditions, teacher | look)


def _filled(conditions: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return conditions | {key: value for key, value in defaults.items() if conditions.get(key) is None}
