"""Noticing a robot that spins on the spot, or paces to and fro."""

from typing import NamedTuple

from askwise.conformal.calibration import Calibration
from askwise_policies.geometry import Pose

_NEW = 0.2  # metres from every earlier place; just under VLN-CE's step
_DEFAULTS = {"vln-ce": 24}  # a full turn. The other action spaces' step limits are too short for a robot to spin long


class Pace(NamedTuple):
    """How long a robot has gone without reaching a new place.

    Attributes:
        places: The places that it has reached since an operator last moved it.
        idle: The number of steps since it reached the newest of them.
        here: Where its last step ended.
    """

    places: tuple[Pose, ...] = ()
    idle: int = 0
    here: Pose = Pose()

    def at(self, pose: Pose, helped: bool) -> "Pace":
        """The pace after a step that ended at `pose`.

        If the step was `helped` and moved the robot, the count starts afresh. An answer that only turns the robot does
        not restart it.
        """
        if helped and _apart(pose, self.here):
            return Pace((pose,), 0, pose)
        if all(_apart(pose, place) for place in self.places):
            return Pace((*self.places, pose), 0, pose)
        return Pace(self.places, self.idle + 1, pose)


def _apart(a: Pose, b: Pose) -> bool:
    return (a.x - b.x) ** 2 + (a.y - b.y) ** 2 + (a.z - b.z) ** 2 > _NEW**2


def default_pacing(action_space: str | None, calibration: Calibration | None = None) -> int:
    """The default number of steps without progress after which a robot asks. 0 means never.

    Args:
        action_space: The robot's action space, which gives the default.
        calibration: If it was made with help, it holds only for the pacing that it was made with, so that is used.
    """
    if calibration and (then := calibration.guarantee.conditions).driver == "assisted":
        return then.pacing_asks or 0
    return _DEFAULTS.get(action_space or "", 0)
