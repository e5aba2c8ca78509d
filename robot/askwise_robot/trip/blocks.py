"""How often a robot has been blocked without getting anywhere."""

from typing import NamedTuple

from askwise_policies.geometry import Pose, distance
from askwise_robot.trip.steps import Patch

_PROGRESS = 0.5  # metres from every place that a blocked motion began at


class Blocks(NamedTuple):
    """The blocked motions since the last executed step."""

    count: int = 0  # since it last made progress
    places: tuple[Pose, ...] = ()
    message: str = ""  # the driver's, about the last
    patch: Patch = ()

    def after(self, start: Pose, message: str, patch: Patch) -> "Blocks":
        """With one more, which began at `start`."""
        return Blocks(self.count + 1, (*self.places, start), message, patch)

    def at(self, pose: Pose) -> "Blocks":
        """A motion that got to a new place before it was blocked resets the count. To go to and fro does not."""
        progressed = all(distance(pose, place) > _PROGRESS for place in self.places)
        return self._replace(count=0) if progressed else self
