"""The views that a robot has gathered on its way, and what they show from where it now stands."""

import math
from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt

from askwise_policies.geometry import Pose, displaced, distance
from askwise_robot.perception.sensors import OPTICAL, Camera, Sight, moved_camera

SECTORS = 12  # round the robot, each of which is either recalled or looked at
_APART = 0.6  # metres between two views that are kept
_TURNED = 0.4  # the same, as a share of the camera's width
_KEPT_METRES, _KEPT_SECONDS, _MOST = 3.5, 60.0, 28
_COLUMNS = 80  # of a depth image that are used
_AROUND = SECTORS * 8  # bins round the robot, in which the nearest surface is found
_BIN = math.tau / _AROUND
_JUDGED = (-0.7, 0.1)  # the tangents of the elevations between which a sector must have been seen
_ENOUGH = 0.85  # the share of those bins
_WIDTH = 1.1 * math.tau / SECTORS  # radians of a recalled view
_SHARPEST = 200.0  # pixels a radian in it


class _View(NamedTuple):
    pose: Pose
    sights: Sequence[Sight]
    at: float


class RecentViews:
    """The last few views on the robot's way. Poses are in the odometry frame, and times are on any one clock."""

    def __init__(self) -> None:
        self._views: tuple[_View, ...] = ()

    def __deepcopy__(self, _: Any) -> "RecentViews":
        return copy(self)  # a view never changes, so forks can share it

    def wants(self, pose: Pose) -> bool:
        """Whether a view from here would add enough to the last one."""
        if not self._views:
            return True
        last = self._views[-1]
        return displaced(pose, last.pose, _APART, _TURNED * 2 * math.atan(0.5 / last.sights[0].camera.fx))

    def add(self, pose: Pose, sights: Sequence[Sight], at: float) -> None:
        """Keep a view, and drop those that are old or far away."""
        near = (view for view in self._views if distance(view.pose, pose) < _KEPT_METRES)
        recent = [view for view in near if 0 <= at - view.at < _KEPT_SECONDS]
        self._views = (*recent[1 - _MOST :], _View(pose, sights, at))

    def forget(self) -> None:
        """Drop every view."""
        self._views = ()

    def recall(self, pose: Pose) -> "Recalled":
        """What these views show to a robot at `pose`."""
        moved = [
            sight._replace(camera=moved_camera(sight.camera, view.pose.relative_to(pose)))
            for view in self._views
            for sight in view.sights
            if sight.depth is not None
        ]
        return Recalled(moved, self._views[-1].sights[0])


class Recalled:
    """Earlier sights, as seen from above the origin at the height of the camera `like`.

    Their depth says which surface is nearest in each direction, and that surface is then looked up in the picture that
    saw it from the most similar side.

    Attributes:
        known: For each sector, anticlockwise from straight ahead, whether enough of it was seen.
    """

    def __init__(self, sights: Sequence[Sight], like: Sight) -> None:
        self._sights, camera = sights, like.camera
        self._eye = float(camera.mount[2, 3])
        self._focal = min(camera.fx * like.rgb.shape[1], _SHARPEST)
        pitch = math.asin(min(max(camera.mount[2, 2], -1), 1))
        self._top = math.tan(min(max(pitch + math.atan(camera.cy / camera.fy), 0.05), 0.55))
        self._bottom = math.tan(min(max(math.atan((1 - camera.cy) / camera.fy) - pitch, 0.05), 0.8))
        self._rows = math.ceil((self._top + self._bottom) / _BIN)
        self._ranges = np.full(self._rows * _AROUND, np.inf, np.float32)
        self._sources = np.full(self._rows * _AROUND, -1)
        self._gather()
        rises = self._top - (np.arange(self._rows) + 0.5) * _BIN
        judged = (rises > max(_JUDGED[0], -0.9 * self._bottom)) & (rises < _JUDGED[1])
        seen = (self._sources >= 0).reshape(self._rows, SECTORS, -1)
        self.known = seen[judged].mean((0, 2)) >= _ENOUGH if judged.any() else np.zeros(SECTORS, bool)
        if self.known.any():
            rows, columns = distance_transform_edt(~seen.reshape(self._rows, -1), None, False, True)
            self._nearest_seen = (rows * _AROUND + columns).ravel()

    def _gather(self) -> None:
        if not self._sights:
            return
        parts = zip(*(self._points(number, sight) for number, sight in enumerate(self._sights)), strict=True)
        bins, ranges, alike, numbers = map(np.concatenate, parts)
        np.minimum.at(self._ranges, bins, ranges)
        # The far side of a wall hides what is behind it, and says nothing of the near side.
        usable = np.flatnonzero((ranges < 1.15 * self._ranges[bins] + 0.05) & (alike > 0))
        best = np.zeros(len(self._ranges), np.float32)
        np.maximum.at(best, bins[usable], alike[usable])
        chosen = usable[alike[usable] == best[bins[usable]]]
        self._sources[bins[chosen]] = numbers[chosen]
        own = usable[numbers[usable] == self._sources[bins[usable]]]
        counts = np.bincount(bins[own], minlength=len(best))
        self._ranges = (np.bincount(bins[own], ranges[own], len(best)) / np.maximum(counts, 1)).astype(np.float32)

    def _points(self, number: int, sight: Sight) -> tuple[np.ndarray, ...]:
        """Each point's bin and range, how like the view of it then is to the view now, and the sight's number."""
        assert sight.depth is not None
        (height, width), camera = sight.depth.shape, sight.camera
        stride = math.ceil(width / _COLUMNS)
        z = sight.depth[::stride, ::stride]
        right = (((np.arange(0, width, stride) + 0.5) / width - camera.cx) / camera.fx).astype(np.float32)
        down = (((np.arange(0, height, stride)[:, None] + 0.5) / height - camera.cy) / camera.fy).astype(np.float32)
        valid, mount = (z > 0) & (z < np.inf), camera.mount.astype(np.float32)
        dx, dy, dz = ((row[0] * right + row[1] * down + row[2])[valid] * z[valid] for row in mount[:3])
        x, y = dx + mount[0, 3], dy + mount[1, 3]
        ranges, then = np.sqrt(x * x + y * y) + np.float32(1e-6), np.sqrt(dx * dx + dy * dy) + np.float32(1e-6)
        rows = np.floor((self._top - (dz + (mount[2, 3] - self._eye)) / ranges) / _BIN)
        columns = np.floor(np.arctan2(y, x) / _BIN + _AROUND / SECTORS / 2).astype(np.intp) % _AROUND
        alike = (x * dx + y * dy) / (ranges * then) * np.minimum(ranges / then, 1)
        inside = (rows >= 0) & (rows < self._rows)
        bins = rows[inside].astype(np.intp) * _AROUND + columns[inside]
        return bins, ranges[inside], alike[inside].astype(np.float32), np.full(len(bins), number)

    def sight(self, sector: int) -> Sight:
        """The view of one known sector, as from a narrow camera."""
        half = math.tan(_WIDTH / 2)
        width, height = math.ceil(2 * half * self._focal), math.ceil((self._top + self._bottom) * self._focal)
        lens = (self._focal / width, self._focal / height, 0.5, self._top * self._focal / height)
        mount = OPTICAL.copy()
        mount[2, 3] = self._eye
        camera = moved_camera(Camera(*lens, mount), Pose(yaw=sector * math.tau / SECTORS))
        left = (width / 2 - np.arange(width) - 0.5) / self._focal
        up = self._top - (np.arange(height)[:, None] + 0.5) / self._focal
        level, bearings = np.hypot(1, left), sector * math.tau / SECTORS + np.arctan(left)
        rows = np.floor((self._top - up / level) / _BIN).astype(int).clip(0, self._rows - 1)
        columns = np.floor(bearings / _BIN + _AROUND / SECTORS / 2).astype(int) % _AROUND
        bins = self._nearest_seen[rows * _AROUND + columns]
        ranges, sources = self._ranges[bins], self._sources[bins]
        # The floor is known exactly, where a bin's one range would break it into steps.
        to_floor = self._eye * level / np.maximum(-up, 1e-6)
        ranges = np.where(np.abs(ranges - to_floor) < 0.15 * ranges, to_floor, ranges)
        points = np.stack([ranges * np.cos(bearings), ranges * np.sin(bearings), self._eye + ranges * up / level], -1)
        rgb = np.zeros((height, width, 3), np.uint8)
        for number in np.unique(sources):
            rgb[sources == number] = _colours(self._sights[number], points[sources == number])
        return Sight(rgb, (ranges / level).astype(np.float32), camera)


def _colours(sight: Sight, points: np.ndarray) -> np.ndarray:
    camera, (height, width) = sight.camera, sight.rgb.shape[:2]
    right, down, forward = np.einsum("ij,jk->ki", points - camera.mount[:3, 3], camera.mount[:3, :3])
    forward = np.maximum(forward, 1e-3)
    columns = ((camera.cx + camera.fx * right / forward) * width).clip(0, width - 1).astype(int)
    rows = ((camera.cy + camera.fy * down / forward) * height).clip(0, height - 1).astype(int)
    return np.asarray(sight.rgb[rows, columns])
