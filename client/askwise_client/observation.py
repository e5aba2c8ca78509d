"""What a policy sees at one step. Axes follow REP 103: x forward, y left, z up; metres and radians."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


def wrap_angle(angle: float) -> float:
    return math.remainder(angle, math.tau)


class Pose(NamedTuple):
    """A position, and a yaw that is anticlockwise seen from above."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    yaw: float = 0.0

    def relative_to(self, origin: Pose) -> Pose:
        """This pose as seen from `origin`, both given in one frame."""
        cos, sin = math.cos(origin.yaw), math.sin(origin.yaw)
        dx, dy = self.x - origin.x, self.y - origin.y
        return Pose(cos * dx + sin * dy, cos * dy - sin * dx, self.z - origin.z, wrap_angle(self.yaw - origin.yaw))


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Observation:
    """What a policy sees at one step: the candidates, the views, and how the robot got here."""

    candidates: tuple[Candidate, ...]
    views: tuple[View, ...] = ()
    odometry: Pose = field(default_factory=Pose)  # relative to where the episode began
    step: int = 0
    previous: Candidate | None = None  # what was really executed: an operator may have overruled the policy
    previous_index: int = -1  # its index among the last step's candidates
    rgb: np.ndarray | None = None  # uint8, (height, width, 3)
    depth: np.ndarray | None = None  # metres, (height, width); NaN where unknown
