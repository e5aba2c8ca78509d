"""What a policy sees at one step."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from askwise_policies.geometry import Pose


@dataclass(frozen=True, slots=True)
class Candidate:
    """One action: STOP if `path` is empty, otherwise poses to pass, each relative to the robot now."""

    id: str
    label: str
    path: tuple[Pose, ...] = ()
    caption: str = ""
    features: np.ndarray | None = field(default=None, compare=False)
    picture: np.ndarray | None = field(default=None, compare=False)  # uint8 RGB, (height, width, 3)

    @property
    def stop(self) -> bool:
        return not self.path


STOP = Candidate("stop", "stop here")


class View(NamedTuple):
    """One direction of the panorama. `heading` is relative to the robot, anticlockwise."""

    heading: float
    elevation: float = 0.0
    caption: str = ""
    features: np.ndarray | None = None
    picture: np.ndarray | None = None  # uint8 RGB, (height, width, 3)


@dataclass(frozen=True, slots=True)
class Observation:
    candidates: tuple[Candidate, ...]
    views: tuple[View, ...] = ()
    odometry: Pose = field(default_factory=Pose)  # relative to where the episode began
    step: int = 0
    previous: Candidate | None = None  # what was really executed: an operator may have overruled the policy
    previous_index: int = -1  # its index among the last step's candidates
    rgb: np.ndarray | None = None  # uint8, (height, width, 3)
    depth: np.ndarray | None = None  # metres, (height, width); NaN where unknown


def describe_move(move: Pose) -> str:
    """A label for a person, such as '2.1 m ahead left, going up'."""
    sectors = ("ahead", "ahead left", "left", "back left", "back", "back right", "right", "ahead right")
    direction = sectors[round(math.atan2(move.y, move.x) / (math.pi / 4)) % 8]
    slope = ", going up" if move.z > 0.3 else ", going down" if move.z < -0.3 else ""
    return f"{math.hypot(move.x, move.y):.1f} m {direction}{slope}"
