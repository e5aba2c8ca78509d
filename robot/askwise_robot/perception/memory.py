"""The obstacles that one sensor has shown. Each is kept until that sensor looks there again, or is far behind."""

import math
from collections import deque

import numpy as np

from askwise_policies.geometry import Pose
from askwise_robot.perception.readings import RANGE, Reading

_CELL = 0.03  # metres; one point is kept in each
_SAME_THING = 0.08  # metres between lone returns of two scans
_GLIMPSES = 3  # scans in which a thing thinner than the rays' spacing may be missed


class Memory:
    """Poses are the robot's, all in one frame."""

    def __init__(self) -> None:
        self._solid = np.zeros((0, 3))
        self._lone: deque[np.ndarray] = deque(maxlen=_GLIMPSES)
        self._thin: deque[np.ndarray] = deque(maxlen=_GLIMPSES)  # lone returns that came again

    def add(self, reading: Reading, pose: Pose) -> None:
        old = seen_from(pose, self._solid)
        kept = self._solid[~reading.covers(old) & (np.hypot(old[:, 0], old[:, 1]) < RANGE)]
        points = np.concatenate([placed_at(pose, reading.obstacles), kept])
        cells = np.floor(points[:, :2] / _CELL)
        self._solid = points[np.unique(cells[:, 0] * 1e7 + cells[:, 1], return_index=True)[1]]
        if len(reading.lone) or self._lone:
            lone, before = placed_at(pose, reading.lone), np.concatenate([np.zeros((0, 3)), *self._lone])
            apart = np.hypot(lone[:, :1] - before[:, 0], lone[:, 1:2] - before[:, 1])
            self._thin.append(lone[(apart < _SAME_THING).any(1)])
            self._lone.append(lone)

    def around(self, pose: Pose) -> np.ndarray:
        """In the base frame of a robot at `pose`."""
        return seen_from(pose, np.concatenate([self._solid, *self._thin]))


def placed_at(pose: Pose, points: np.ndarray) -> np.ndarray:
    """Points that are relative to `pose`, in the frame that it is given in. A third column stays as it is."""
    cos, sin, moved = math.cos(pose.yaw), math.sin(pose.yaw), points.copy()
    moved[:, 0] = pose.x + cos * points[:, 0] - sin * points[:, 1]
    moved[:, 1] = pose.y + sin * points[:, 0] + cos * points[:, 1]
    return moved


def seen_from(pose: Pose, points: np.ndarray) -> np.ndarray:
    return placed_at(Pose().relative_to(pose), points)
