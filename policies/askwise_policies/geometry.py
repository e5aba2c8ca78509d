"""Poses in the plane. Axes follow REP 103: x forward, y left, z up; metres and radians."""

import math

from askwise_client.observation import Pose as Pose
from askwise_client.observation import wrap_angle as wrap_angle


def compose(origin: Pose, move: Pose) -> Pose:
    """Return the pose that `move` leads to from `origin`. It is the inverse of `Pose.relative_to`."""
    cos, sin = math.cos(origin.yaw), math.sin(origin.yaw)
    x, y = origin.x + cos * move.x - sin * move.y, origin.y + sin * move.x + cos * move.y
    return Pose(x, y, origin.z + move.z, wrap_angle(origin.yaw + move.yaw))


def distance(a: Pose, b: Pose) -> float:
    """Return the metres between `a` and `b` in the plane, since a ground robot does not choose its height."""
    return math.hypot(a.x - b.x, a.y - b.y)


def displaced(a: Pose, b: Pose, metres: float, radians: float) -> bool:
    """Whether `a` and `b` are more than these `metres` apart, or differ in heading by more than these `radians`."""
    return distance(a, b) > metres or abs(wrap_angle(a.yaw - b.yaw)) > radians
