"""What the trip machine needs of the way to a place. Positions are in the episode's frame."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from askwise.errors import InputError
from askwise_policies import Candidate, Observation, Pose

REACH = 10.0  # metres of way to a place, at most, unless a parameter says otherwise
SNAP = 1.0  # metres by which a place may be moved to one that the robot can reach


class Unreachable(InputError):
    """The robot cannot get to a place. The message is the cause, as a clause."""


class Leg(NamedTuple):
    """One step along a way.

    Attributes:
        action: The index of the candidate that it is, or that comes nearest to it.
        move: What the robot carries out.
        rest: What is left of the way afterwards, if anything is.
    """

    action: int
    move: Candidate
    rest: "Way | None"


@dataclass(frozen=True)
class Way(ABC):
    """The way to a place. It is immutable, so forks of a trip can share it.

    Attributes:
        points: The points that are still to be passed. The last is the place.
        stop: Whether the trip ends there.
    """

    points: tuple[Pose, ...]
    stop: bool

    def leg(self, candidates: Sequence[Candidate], valid: np.ndarray, observation: Observation) -> Leg | None:
        """What to do at this step; None once the robot is there and may go on by itself. Raises `Unreachable`."""
        if self.points and (leg := self._onward(candidates, valid, observation)):
            return leg
        if not self.stop:
            return None
        for action, candidate in enumerate(candidates):
            if candidate.stop and valid[action]:
                return Leg(action, candidate, None)
        raise Unreachable("the policy does not allow STOP there")

    @property
    def goes_on(self) -> bool:
        """Whether it settles the next step too."""
        return self.stop or bool(self.points)

    def in_one_motion(self) -> "Way":
        """The same way for a robot, which should not stop between its legs."""
        return self

    def relative_to(self, origin: Pose) -> "Way":
        """The same way in the frame of an episode that began at `origin`."""
        return replace(self, points=tuple(point.relative_to(origin) for point in self.points))

    @abstractmethod
    def _onward(self, candidates: Sequence[Candidate], valid: np.ndarray, observation: Observation) -> Leg | None:
        """The next move, or None if the robot is as near as it can get."""
