"""What one depth image or laser scan shows of the way: what is in it, and which of it has not been shown to be free.

Points are in the base frame, with z measured from the floor.
"""

import math
from abc import ABC, abstractmethod
from functools import lru_cache

import numpy as np

from askwise.errors import InputError
from askwise_robot.control.settings import DriveSettings
from askwise_robot.perception.sensors import Camera, agreeing, place, require_optical, thinned

RANGE = 4.0  # metres within which obstacles count
_CONE = math.radians(35)  # to each side of straight ahead, the directions that must be shown to be free
_AHEAD = math.radians(12)
_SAME = 0.06  # metres within which two ranges are of one surface
_FLOOR = 0.08  # metres by which the floor may lie below where it is expected
_ALONG = np.arange(0, 1.5, 0.05)  # metres at which a ray that shows nothing is sampled
_AROUND = np.array([(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1)]).T[:, :, None]


class Reading(ABC):
    values: np.ndarray  # as they came, to tell a sensor that repeats itself
    eye: np.ndarray  # where the sensor is
    obstacles: np.ndarray  # (count, 3)
    lone = np.zeros((0, 3))  # returns that are either noise or something thin
    unseen: np.ndarray  # (count, 2): places ahead of which it shows nothing
    ahead: float  # metres to the nearest thing that is about straight ahead, however far
    why_unseen: str
    blind = ""  # why it shows nothing at all

    @abstractmethod
    def covers(self, points: np.ndarray) -> np.ndarray:
        """Which remembered points it has looked at again, so that its own obstacles replace them."""


class _Rays:
    """What follows from a camera's pixels and mount alone. Directions about the lens are cut into bins."""

    def __init__(self, shape: tuple[int, int], stride: int, camera: Camera) -> None:
        right = ((np.arange(0, shape[1], stride) + 0.5) / shape[1] - camera.cx) / camera.fx
        down = ((np.arange(0, shape[0], stride)[:, None] + 0.5) / shape[0] - camera.cy) / camera.fy
        x, y, up = ((row[0] * right + row[1] * down + row[2]).astype(np.float32) for row in camera.mount[:3])
        self.up, self.level, self.bearing = up, np.hypot(x, y), np.arctan2(y, x)
        require_optical(camera)
        if (height := camera.mount[2, 3]) <= 0:
            raise InputError("its mount puts it below the floor. Check camera_mount and base_height")
        self.floor_depth = np.where(up < 0, height / np.maximum(-up, 1e-6), np.float32(1e6))
        self.floor_reach = self.floor_depth * self.level
        self.forward = np.abs(self.bearing) < _AHEAD
        nearest = self.floor_reach[self.forward].min(initial=math.inf)
        if nearest > RANGE:
            raise InputError(f"by its mount it sees no floor within {RANGE:g} m ahead. Check the mount and camera_info")
        self.expected = self.floor_reach < nearest + 1.5
        width = max(math.radians(1.5), 1.1 * stride / (shape[1] * camera.fx))
        self.bins = ((self.bearing + math.pi) / width).astype(np.intp)
        self.angles = (np.arange(int(math.tau / width) + 2) + 0.5) * width - math.pi
        self.first = self.least(self.expected, self.floor_reach)
        self.last = -self.least(self.expected, -self.floor_reach)
        # A stereo camera has a band without depth at one side.
        field = self.angles[np.isfinite(self.first)]
        inner = (self.angles > field.min() + 0.1 * np.ptp(field)) & (self.angles < field.max() - 0.1 * np.ptp(field))
        self.cone = inner & (np.abs(self.angles) < _CONE) & np.isfinite(self.first)
        if not (self.cone & (np.abs(self.angles) < 2 * width)).any():
            raise InputError("by its mount it does not face forward")

    def least(self, where: np.ndarray, values: np.ndarray) -> np.ndarray:
        found = np.full(len(self.angles), np.inf, np.float32)
        np.minimum.at(found, self.bins[where], values[where].astype(np.float32))
        return found


@lru_cache(maxsize=4)
def _rays(shape: tuple[int, int], stride: int, lens: tuple[float, float, float, float], mount: bytes) -> _Rays:
    return _Rays(shape, stride, Camera(*lens, np.frombuffer(mount).reshape(4, 4)))


class DepthReading(Reading):
    """The way is free as far as the camera sees floor, or up to an obstacle. Raises `InputError` for a bad mount."""

    def __init__(self, depth: np.ndarray, camera: Camera, settings: DriveSettings) -> None:
        self.values, self._stride = thinned(depth)
        self._camera, self._shape, self.eye = camera, depth.shape, camera.mount[:3, 3]
        rays, z = _rays(depth.shape, self._stride, camera[:4], camera.mount.tobytes()), self.values
        sure = agreeing(z, settings.min_obstacle_points)
        self._limits = np.where(sure | np.isnan(z) | np.isposinf(z), z, 0)  # a stray pixel hides what is behind it
        z = np.where(sure, z, np.float32(np.nan))
        height, reach = np.float32(self.eye[2]) + rays.up * z, rays.level * z
        # A negative min_obstacle_height is another way to say that the floor is lower.
        floor = min(0.0, settings.min_obstacle_height - _FLOOR)
        solid = (height >= settings.min_obstacle_height) & (height <= settings.max_obstacle_height)
        self.ahead = float(reach[solid & rays.forward].min(initial=math.inf))
        solid &= reach < RANGE
        below = rays.expected & (height < floor - _FLOOR - 0.02 * rays.floor_reach)
        missing = rays.expected & (rays.floor_depth > settings.blind_range) & _wide(~sure)
        level = rays.expected & (height < settings.min_obstacle_height) & ~below
        self.floor_is_lower = bool(np.count_nonzero(below) > np.count_nonzero(level))
        self.sees_floor = bool(level.sum() > 0.05 * rays.expected.sum()) and not self.floor_is_lower

        hit, drop, hole = rays.least(solid, reach), *(rays.least(kind, rays.floor_reach) for kind in (below, missing))
        self.obstacles = self._nearest(rays, solid, reach, height, hit)
        # What spoils the nearest floor in view may stand anywhere between there and the lens.
        start = np.maximum(rays.first, settings.blind_range / np.cos(rays.angles.clip(-1, 1))) * 1.05
        hole[hole <= start] = 0
        hole[rays.bins[_wide(np.isneginf(self.values))]] = 0
        edge = (drop < hit) & (drop > start) & self.sees_floor
        self.obstacles = np.concatenate([self.obstacles, _spots(self.eye, rays.angles[edge], drop[edge], 0.0)])
        drop[(drop <= start) & (np.abs(rays.angles) < _AHEAD)] = 0
        gap = np.minimum(hole, drop)
        dark, far = rays.cone & (gap < hit), rays.cone & (rays.last < hit)
        self.unseen = np.concatenate(
            [_along(self.eye, rays.angles[dark], gap[dark]), _spots(self.eye, rays.angles[far], rays.last[far], 0.0)]
        )[:, :2]

        self.why_unseen = "shows no floor ahead. There may be a drop, or something dark, shiny or very near"
        if self.floor_is_lower:
            self.why_unseen = (
                f"sees the floor {-np.median(height[below]):.2f} m lower than its mount puts it. If there is no drop "
                "ahead, check base_height, camera_mount, camera_info and the depth's units"
            )
        if (share := float(sure.mean())) < settings.min_valid_share or not share:
            self.blind = f"only {share:.0%} of its readings are valid. It is dead or covered, or too close to something"
        elif (nearest := float(np.nanmin(z))) > 50:
            self.blind = f"its nearest pixel is {nearest:.0f} m away, so it looks like millimetres. 32FC1 is in metres"
        elif (farthest := float(np.nanmax(z))) < 0.03:
            self.blind = f"its farthest pixel is {farthest:.3f} m away. It is covered, or its depth is in other units"

    def _nearest(
        self, rays: _Rays, solid: np.ndarray, reach: np.ndarray, height: np.ndarray, hit: np.ndarray
    ) -> np.ndarray:
        """One point for each bin, a little below the lens if there is one: there it stays in view the longest."""
        awkward = reach + np.float32(0.1) * np.abs(height - np.float32(0.85 * self.eye[2]))
        chosen = np.flatnonzero(solid & (awkward <= rays.least(solid, awkward)[rays.bins]))
        bins, first = np.unique(rays.bins.flat[chosen], return_index=True)
        return _spots(self.eye, rays.bearing.flat[chosen[first]], hit[bins], height.flat[chosen[first]])

    def covers(self, points: np.ndarray) -> np.ndarray:
        camera, (rows, columns) = self._camera, self._limits.shape
        right, down, depth = place(camera.mount.T[:3, :3], *(points - self.eye).T).T
        forward = np.maximum(depth, 1e-3)
        row = np.round(((camera.cy + camera.fy * down / forward) * self._shape[0] - 0.5) / self._stride).astype(int)
        column = np.round(((camera.cx + camera.fx * right / forward) * self._shape[1] - 0.5) / self._stride).astype(int)
        around = (row + _AROUND[0]).clip(0, rows - 1), (column + _AROUND[1]).clip(0, columns - 1)
        behind = np.fmin.reduce(self._limits[around]) - depth
        in_view = (depth > 0) & (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
        # At the border a surface is about to leave the view, so only seeing through it counts.
        inner = (row > 1) & (row < rows - 2) & (column > 1) & (column < columns - 2)
        return np.asarray(in_view & (behind > np.where(inner, -_SAME, _SAME)))


class ScanReading(Reading):
    """The way is free as far as a ray goes before it returns. `angles` are the first ray's, and the step."""

    def __init__(
        self,
        ranges: np.ndarray,
        angles: tuple[float, float],
        limits: tuple[float, float],
        mount: np.ndarray,
        settings: DriveSettings,
    ) -> None:
        (first, step), (nearest, farthest) = angles, limits
        if not (len(ranges) and nearest < farthest and math.isfinite(first + step) and 1e-5 < abs(step) < 1):
            raise InputError("its range limits or angles are not set")
        self.values, self.eye, self._mount, self._angles, self._nearest = ranges, mount[:3, 3], mount, angles, nearest
        circle = np.full(max(len(ranges), round(math.tau / abs(step))), np.nan)
        circle[: len(ranges)] = np.where(np.isneginf(ranges), max(nearest, 0.05), ranges)  # REP 117
        circle = np.where(circle >= farthest, np.inf, np.where((circle >= nearest) & (circle > 0), circle, np.nan))
        self._limits = _least_of_three(circle)
        shown = np.minimum(circle, farthest) if settings.open_space else np.where(np.isinf(circle), np.nan, circle)

        hits = np.flatnonzero(circle < RANGE)
        x, y = circle[hits] * np.cos(first + step * hits), circle[hits] * np.sin(first + step * hits)
        points, count = place(mount[:3, :3], x, y, 0 * x) + self.eye, settings.min_obstacle_points
        beside = circle[(hits + np.arange(1 - count, count)[:, None]) % len(circle)]
        many = (np.abs(beside - circle[hits]) < 0.1 + 0.1 * circle[hits]).sum(0) >= count
        self.obstacles, self.lone = points[many], points[~many]

        bearings = np.linspace(-_CONE, _CONE, 71)
        free = _least_of_three(shown)[self._ray(_spots(self.eye, bearings, np.ones(71), self.eye[2]))[0]]
        self.ahead = float(free[(np.abs(bearings) < _AHEAD) & (free < farthest)].min(initial=math.inf))
        dark, far = np.isnan(free), free >= min(farthest, RANGE)
        self.unseen = np.concatenate(
            [_along(self.eye, bearings[dark], np.zeros(dark.sum())), _spots(self.eye, bearings[far], free[far], 0.0)]
        )[:, :2]
        advice = "If nothing is within its range, set open_space" if np.isinf(circle).any() else "Is it covered?"
        self.why_unseen = f"has no returns from straight ahead. {advice}"
        if (share := np.count_nonzero(np.isfinite(shown)) / len(ranges)) < settings.min_valid_share or not share:
            self.blind = f"only {share:.0%} of its readings are returns, so it may be dead. {advice}"

    def _ray(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ray that passes each point, and the range of that point."""
        x, y, _ = place(self._mount.T[:3, :3], *(points - self.eye).T).T
        first, step = self._angles
        turned = (np.arctan2(y, x) - first) * math.copysign(1, step) % math.tau
        return np.round(turned / abs(step)).astype(int) % len(self._limits), np.hypot(x, y)

    def covers(self, points: np.ndarray) -> np.ndarray:
        ray, reach = self._ray(points)
        return np.asarray((self._limits[ray] > reach - _SAME) & (reach > self._nearest))


def _least_of_three(circle: np.ndarray) -> np.ndarray:
    return np.asarray(np.fmin(circle, np.fmin(np.roll(circle, 1), np.roll(circle, -1))))


def _wide(mask: np.ndarray) -> np.ndarray:
    """The pixels whose neighbours are all in `mask` too."""
    rows = mask.copy()
    rows[1:] &= mask[:-1]
    rows[:-1] &= mask[1:]
    both = rows.copy()
    both[:, 1:] &= rows[:, :-1]
    both[:, :-1] &= rows[:, 1:]
    return both


def _spots(eye: np.ndarray, bearings: np.ndarray, reach: np.ndarray, height: float | np.ndarray) -> np.ndarray:
    spots = np.empty((len(reach), 3))
    spots[:, 0], spots[:, 1], spots[:, 2] = eye[0] + reach * np.cos(bearings), eye[1] + reach * np.sin(bearings), height
    return spots


def _along(eye: np.ndarray, bearings: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return _spots(eye, bearings.repeat(len(_ALONG)), (starts[:, None] + _ALONG).ravel(), 0.0)
