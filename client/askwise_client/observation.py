"""What a policy sees at one step. Axes follow REP 103: x forward, y left, z up; metres and radians."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


def wrap_angle(angle: float) -> float:
    """Return the same direction as `angle`, between -pi and pi."""
    return math.remainder(angle, math.tau)


class Pose(NamedTuple):
    """A position and a heading.

    Attributes:
        x: Metres forward.
        y: Metres to the left.
        z: Metres up.
        yaw: Radians anticlockwise, seen from above.

    Example:
        >>> Pose(3.0, 1.0).relative_to(Pose(1.0))
        Pose(x=2.0, y=1.0, z=0.0, yaw=0.0)
    """

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    yaw: float = 0.0

    def relative_to(self, origin: Pose) -> Pose:
        """Return this pose as seen from `origin`. Both must be given in the same frame."""
        cos, sin = math.cos(origin.yaw), math.sin(origin.yaw)
        dx, dy = self.x - origin.x, self.y - origin.y
        return Pose(cos * dx + sin * dy, cos * dy - sin * dx, self.z - origin.z, wrap_angle(self.yaw - origin.yaw))


@dataclass(frozen=True)
class Candidate:
    """One action that is on offer at a step: a path to drive, or STOP.

    Attributes:
        id: Its name among the step's candidates. In a graph world, that is the name of a viewpoint.
        label: What an operator is shown, such as "2.1 m ahead left".
        path: The poses to pass, each relative to where the robot now stands. An empty path is STOP.
        caption: Words for what lies that way.
        features: A feature vector of the view that way.
        picture: The view that way, as uint8 RGB of shape (height, width, 3).

    Example:
        >>> door = Candidate("door", "2.0 m ahead", (Pose(2.0),), caption="a door to the kitchen")
        >>> door.stop, STOP.stop
        (False, True)
    """

    id: str
    label: str
    path: tuple[Pose, ...] = ()
    caption: str = ""
    features: np.ndarray | None = field(default=None, compare=False)
    picture: np.ndarray | None = field(default=None, compare=False)

    @property
    def stop(self) -> bool:
        """Whether this candidate is STOP."""
        return not self.path


STOP = Candidate("stop", "stop here")


class View(NamedTuple):
    """One direction of the panorama around the robot.

    Attributes:
        heading: Radians anticlockwise from the way that the robot faces.
        elevation: Radians above the horizon.
        caption: Words for what the view shows.
        features: Its feature vector.
        picture: Its picture, as uint8 RGB of shape (height, width, 3).
    """

    heading: float
    elevation: float = 0.0
    caption: str = ""
    features: np.ndarray | None = None
    picture: np.ndarray | None = None


@dataclass(frozen=True)
class Observation:
    """What a policy sees at one step: the candidates, the views, and how the robot got here.

    Attributes:
        candidates: The actions that are on offer.
        views: The panorama. It is empty where the robot does not look round.
        odometry: The robot's pose, relative to where the episode began.
        step: The number of this step, from 0.
        previous: What was really carried out at the last step. It differs from the policy's choice if an operator
            overruled that. At the first step it is None.
        previous_index: The index of that action among the last step's candidates, or -1 at the first step.
        rgb: The forward camera's picture, as uint8 of shape (height, width, 3).
        depth: The forward camera's depth in metres, of shape (height, width). It is NaN where it is unknown.
    """

    candidates: tuple[Candidate, ...]
    views: tuple[View, ...] = ()
    odometry: Pose = field(default_factory=Pose)
    step: int = 0
    previous: Candidate | None = None
    previous_index: int = -1
    rgb: np.ndarray | None = None
    depth: np.ndarray | None = None
