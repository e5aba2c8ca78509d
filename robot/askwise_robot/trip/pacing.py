"""Noticing a robot that spins on the spot, or paces to and fro."""

from typing import NamedTuple

from askwise.conformal.calibration import Calibration
from askwise_policies.geometry import Pose

_NEW = 0.2  # metres from every earlier place; just under VLN-CE's step
_DEFAULTS = {"vln-ce": 24}  # a full turn. The other action spaces' step limits are too short for a robot to spin long


class Pace(NamedTuple):
    """The places reached since the operator last moved the robot, and the steps since the newest of them."""

    places: tuple[Pose, ...] = ()
    idle: int = 0
    here: Pose = Pose()

    def at(self, pose: Pose, helped: bool) -> "Pace":
        """After a step that ended at `pose`. An operator who only turns the robot has not yet got it going."""
        if helped and _apart(pose, self.here):
            return Pace((pose,), 0, pose)
        if all(_apart(pose, place) for place in self.places):
            return Pace((*self.places, pose), 0, pose)
        return Pace(self.places, self.idle + 1, pose)


def _apart(a: Pose, b: Pose) -> bool:
    return (a.x - b.x) ** 2 + (a.y - b.y) ** 2 + (a.z - b.z) ** 2 > _NEW**2


def default_pacing(action_space: str | None, calibration: Calibration | None = None) -> int:
    """After how many steps without progress a robot asks, unless told. 0 is never.

    A calibration from runs with help holds only for the pacing of those runs, so that comes first.
    """
    if calibration and (then := calibration.guarantee.conditions).driver == "assisted":
        return then.pacing_asks or 0
    return _DEFAULTS.get(action_space or "", 0)
