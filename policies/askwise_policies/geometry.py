"""Poses in the plane. Axes follow REP 103: x forward, y left, z up; metres and radians."""

import math
from typing import NamedTuple


def wrap_angle(angle: float) -> float:
    return math.remainder(angle, math.tau)


class Pose(NamedTuple):
    """A position, and a yaw that is anticlockwise seen from above."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    yaw: float = 0.0

    def relative_to(self, origin: "Pose") -> "Pose":
        """This pose as seen from `origin`, both given in one frame."""
        cos, sin = math.cos(origin.yaw), math.sin(origin.yaw)
        dx, dy = self.x - origin.x, self.y - origin.y
        return Pose(cos * dx + sin * dy, cos * dy - sin * dx, self.z - origin.z, wrap_angle(self.yaw - origin.yaw))


def compose(origin: Pose, move: Pose) -> Pose:
    """The inverse of `relative_to`."""
    cos, sin = math.cos(origin.yaw), math.sin(origin.yaw)
    x, y = origin.x + cos * move.x - sin * move.y, origin.y + sin * move.x + cos * move.y
    return Pose(x, y, origin.z + move.z, wrap_angle(origin.yaw + move.yaw))


def distance(a: Pose, b: Pose) -> float:
    """In the plane: a ground robot does not choose its height."""
    return math.hypot(a.x - b.x, a.y - b.y)


def displaced(a: Pose, b: Pose, metres: float, radians: float) -> bool:
    return distance(a, b) > metres or abs(wrap_angle(a.yaw - b.yaw)) > radians
