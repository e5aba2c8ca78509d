"""Whether a laser or a depth camera shows the movement that odometry does.

A sensor whose mount is turned or mirrored shows the robot going another way. Two outlines of the surroundings, a short
way apart, are laid over each other under odometry's movement and under each such rival. A mere mismatch proves nothing,
since people move and wheels slip. The mount is blamed only if one rival explains what odometry does not, repeatedly.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from askwise_policies.geometry import Pose, distance, wrap_angle
from askwise_robot.perception.sensors import Camera, place

LASER_STRIKES, CAMERA_STRIKES = 2, 3  # one moving thing can fill a camera's view, so it needs more evidence
_STEP, _TURN = 0.12, 0.15  # metres or radians between two outlines
_TOO_FAR = 4  # times that, beyond which they are not compared
_FARTHEST = 8.0  # metres
_POINTS = 240  # of a laser's outline, at most
_LEAST = 8  # points that make evidence
# A rival is the angle by which the sensor's picture of the movement is turned, and -1 if that is also mirrored.
# An error of under 30 degrees does not show over one step.
_RIVALS = [(degrees, 1) for degrees in range(30, 331, 15)] + [(degrees, -1) for degrees in range(0, 360, 15)]


class Outline:
    """What stands around a sensor: the nearest surface in each direction. Points are x and y in the base frame."""

    def __init__(self, eye: np.ndarray, points: np.ndarray) -> None:
        self._eye = eye[:2]
        offsets = points - self._eye
        bearings = np.arctan2(offsets[:, 1], offsets[:, 0])
        order = np.argsort(bearings)
        self.points = points[order]
        self._bearings = bearings[order]
        self._ranges = np.hypot(*offsets[order].T)
        # Between two neighbours the surface is known only if they are close, in direction and in range.
        self._joined = (np.diff(self._bearings) < 0.07) & (np.abs(np.diff(self._ranges)) < 0.15 * self._ranges[1:])

    def compare(self, x: np.ndarray, y: np.ndarray, slack: float = 0.03) -> tuple[np.ndarray, np.ndarray]:
        """Which of these points lie on it, and which lie off it. One in a direction that it lacks is neither."""
        if len(self.points) < 2:
            return np.zeros(x.shape, bool), np.zeros(x.shape, bool)
        bearings, ranges = np.arctan2(y - self._eye[1], x - self._eye[0]), np.hypot(x - self._eye[0], y - self._eye[1])
        between = np.searchsorted(self._bearings, bearings) - 1
        known = (between >= 0) & (between < len(self._joined)) & self._joined[between.clip(0, len(self._joined) - 1)]
        close = np.abs(ranges - np.interp(bearings, self._bearings, self._ranges)) < slack + 0.01 * ranges
        return known & close, known & ~close


def scan_outline(ranges: np.ndarray, first: float, step: float, mount: np.ndarray) -> Outline:
    """The outline in a laser scan. `first` is the angle of the first ray, and `step` is the angle between two."""
    rays = np.arange(0, len(ranges), max(1, math.ceil(len(ranges) / _POINTS)))
    rays = rays[(ranges[rays] > 0) & (ranges[rays] < _FARTHEST)]
    x, y = ranges[rays] * np.cos(first + step * rays), ranges[rays] * np.sin(first + step * rays)
    return Outline(mount[:3, 3], (place(mount[:3, :3], x, y, 0 * x) + mount[:3, 3])[:, :2])


def depth_outline(depth: np.ndarray, camera: Camera, lowest: float = 0.1, highest: float = 1.5) -> Outline:
    """The outline of what a camera shows between two heights. Bare floor has none."""
    (height, width), eye = depth.shape, camera.mount[:3, 3]
    stride = math.ceil(width / 80)
    rows, columns = np.nonzero((depth[::stride, ::stride] > 0) & (depth[::stride, ::stride] < _FARTHEST))
    z = depth[rows * stride, columns * stride]
    x = ((columns * stride + 0.5) / width - camera.cx) / camera.fx * z
    y = ((rows * stride + 0.5) / height - camera.cy) / camera.fy * z
    offsets = place(camera.mount[:3, :3], x, y, z)
    offsets = offsets[(offsets[:, 2] + eye[2] > lowest) & (offsets[:, 2] + eye[2] < highest), :2]
    offsets = offsets[np.argsort(np.hypot(*offsets.T))]
    directions = np.floor(np.arctan2(offsets[:, 1], offsets[:, 0]) / math.radians(1.5))
    return Outline(eye, offsets[np.unique(directions, return_index=True)[1]] + eye[:2])


class _View(NamedTuple):
    pose: Pose
    outline: Outline


class MountCheck:
    """Compares one sensor's readings with odometry. `strikes` is how many comparisons must blame its mount."""

    def __init__(self, strikes: int) -> None:
        self._strikes_needed = strikes
        self.reset()

    def reset(self) -> None:
        """Forget all evidence, and any contradiction that was found."""
        self.contradiction = ""  # once found, it stands
        self.confirmed = False  # some comparison has ruled out a mount that faces the other way
        self._strikes = np.zeros(len(_RIVALS), int)  # since a comparison last spoke against that rival
        self._last: _View | None = None

    def add(self, pose: Pose, outline: Callable[[], Outline]) -> None:
        """Take a reading, with the robot's pose at the time. `outline` is called only if the reading is needed."""
        last = self._last
        apart = max(distance(pose, last.pose) / _STEP, abs(wrap_angle(pose.yaw - last.pose.yaw)) / _TURN) if last else 0
        if self.contradiction or (last and apart < 1):
            return
        self._last = _View(pose, outline())
        if last and apart < _TOO_FAR:
            self._compare(last.outline, self._last.outline, pose.relative_to(last.pose))

    def _compare(self, before: Outline, after: Outline, moved: Pose) -> None:
        # The rows are odometry's movement, none at all, and each rival's.
        degrees, hand = np.array([(0.0, 1), (0.0, 0), *_RIVALS]).T[:, :, None]
        yaw, (x, y) = np.radians(degrees), after.points.T
        ahead, aside, turn = moved.x * np.abs(hand), moved.y * hand, moved.yaw * hand
        on, off = before.compare(
            ahead * np.cos(yaw) - aside * np.sin(yaw) + x * np.cos(turn) - y * np.sin(turn),
            ahead * np.sin(yaw) + aside * np.cos(yaw) + x * np.sin(turn) + y * np.cos(turn),
        )
        gained, lost = (on[2:] & off[0]).sum(1), (off[2:] & on[0]).sum(1)
        fits = on[2:].sum(1) > 4 * off[2:].sum(1)
        moves = (on[2:] & off[1]).sum(1) > (off[2:] & on[1]).sum(1) + _LEAST / 2  # or else the wheels may be slipping
        blames = fits & moves & (gained >= max(_LEAST, 0.1 * len(x))) & (gained > 5 * lost)
        clears = lost > np.maximum(gained, _LEAST / 2)
        self._strikes = np.where(clears, 0, self._strikes + blames)
        self.confirmed |= bool(clears[_RIVALS.index((180, 1))])
        if self._strikes.max() >= self._strikes_needed:
            rival = int(np.argmax(np.where(self._strikes >= self._strikes_needed, gained - lost, -len(x))))
            self.contradiction = _in_words(_RIVALS[rival][0], math.hypot(moved.x, moved.y) < _STEP / 2)


def _in_words(degrees: int, on_the_spot: bool) -> str:
    if on_the_spot or not degrees:
        return "shows the robot turning otherwise than odometry does, as it would if it were upside down or mirrored"
    return f"shows the robot going about {min(degrees, 360 - degrees)} degrees off the way that odometry does"
