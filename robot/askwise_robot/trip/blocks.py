"""How often a robot has been blocked without getting anywhere."""

from typing import NamedTuple

from askwise_policies.geometry import Pose, distance
from askwise_robot.trip.steps import Patch

_PROGRESS = 0.5  # metres from every place that a blocked motion began at


class Blocks(NamedTuple):
    """The blocked motions since the last executed step.

    Attributes:
        count: How many there have been since the robot last made progress.
        places: Where each of them began.
        message: The driver's sentence about the last one.
        patch: The unseen floor that blocked the last one, if any did.
    """

    in_a_row: int = 0
    places: tuple[Pose, ...] = ()
    message: str = ""
    patch: Patch = ()

    def after(self, start: Pose, message: str, patch: Patch) -> "Blocks":
        """Add a blocked motion that began at `start`, with the driver's `message` and `patch`."""
        return Blocks(self.in_a_row + 1, (*self.places, start), message, patch)

    def at(self, pose: Pose) -> "Blocks":
        """Reset the count if `pose` is a new place. A robot that only goes to and fro has made no progress."""
        progressed = all(distance(pose, place) > _PROGRESS for place in self.places)
        return self._replace(in_a_row=0) if progressed else self
