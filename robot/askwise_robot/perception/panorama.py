"""Pictures from several cameras, or from one that turned, as a single cylinder about the robot."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from askwise_robot.perception.sensors import Sight

PICTURE = 96  # pixels a side of the picture of one direction
FIELD = math.radians(60)  # that picture's width
_AROUND = round(PICTURE * math.tau / FIELD)
_TOP = 0.34  # the tangent of the elevation at the picture's upper edge
_SHARPEST = 650.0  # pixels a radian in a person's panorama: a 640 px camera's, and about 4,000 around
_HIGHEST, _LOWEST = math.radians(30), math.radians(45)  # of that panorama
_WALL = 2.5  # metres at which cameras that sit apart are made to agree


def stitch(sights: Sequence[Sight]) -> np.ndarray:
    """Join sights into a panorama whose columns run clockwise from straight behind. What no camera sees is black."""
    return _cylinder(sights, _AROUND, PICTURE, _TOP)


def stitch_whole(sights: Sequence[Sight]) -> tuple[np.ndarray, float]:
    """A panorama for a person, at the cameras' own resolution, and the share of it that is above the horizon."""
    focal = min(max(sight.camera.fx * sight.rgb.shape[1] for sight in sights), _SHARPEST)
    camera = sights[0].camera
    pitch = math.asin(min(max(camera.mount[2, 2], -1), 1))
    up, down = pitch + math.atan(camera.cy / camera.fy), math.atan((1 - camera.cy) / camera.fy) - pitch
    top, bottom = math.tan(min(max(up, 0.05), _HIGHEST)), math.tan(min(max(down, 0.05), _LOWEST))
    around = math.ceil(focal * math.tau)
    rows = math.ceil((top + bottom) * around / math.tau)
    return _cylinder(sights, around, rows, top), top * around / math.tau / rows


def _cylinder(sights: Sequence[Sight], around: int, rows: int, top: float) -> np.ndarray:
    layout = tuple((*sight.rgb.shape[:2], *sight.camera[:4], *sight.camera.mount.round(3).flat) for sight in sights)
    pixels = np.concatenate([*(sight.rgb.reshape(-1, 3) for sight in sights), np.zeros((1, 3), np.uint8)])
    return pixels.take(_sources(layout, around, rows, top), axis=0)


def picture_at(panorama: np.ndarray, heading: float) -> np.ndarray:
    """The square part of a panorama that faces `heading`, which is anticlockwise from the robot's front."""
    rows, around = panorama.shape[:2]
    left = round((0.5 - heading / math.tau) * around - rows / 2)
    return panorama.take(np.arange(left, left + rows), axis=1, mode="wrap")


@lru_cache(maxsize=3)
def _sources(layout: tuple[tuple[float, ...], ...], around: int, rows: int, top: float) -> np.ndarray:
    """For each pixel of the panorama, its index among all the cameras' pixels; -1 where there is none."""
    headings = math.pi - (np.arange(around) + 0.5) * math.tau / around
    rises = top - (np.arange(rows)[:, None] + 0.5) * math.tau / around
    rays = np.stack(np.broadcast_arrays(np.cos(headings), np.sin(headings), rises), -1)
    mounts = [np.reshape(view[6:], (4, 4)) for view in layout]
    wall = _WALL * rays + (0, 0, np.mean([mount[2, 3] for mount in mounts]))
    sources, straightest, first = np.full(rays.shape[:2], -1), np.zeros(rays.shape[:2]), 0
    for (height, width, fx, fy, cx, cy, *_), mount in zip(layout, mounts, strict=True):
        right, _, forward = np.moveaxis((wall[:: 1 + rows // 16] - mount[:3, 3]) @ mount[:3, :3], -1, 0)
        near = ((forward > 0) & (np.abs(cx - 0.5 + fx * right / np.maximum(forward, 1e-6)) < 0.75)).any(0)
        right, down, forward = np.moveaxis((wall[:, near] - mount[:3, 3]) @ mount[:3, :3], -1, 0)
        reach = np.maximum(forward, 1e-6)
        u, v = (cx + fx * right / reach) * width, (cy + fy * down / reach) * height
        better = (forward > straightest[:, near]) & (u > -1) & (u < width + 1) & (v >= 0) & (v < height)
        index = first + v.astype(int) * int(width) + u.clip(0, width - 1).astype(int)
        sources[:, near] = np.where(better, index, sources[:, near])
        straightest[:, near] = np.where(better, forward, straightest[:, near])
        first += int(height * width)
    return sources
