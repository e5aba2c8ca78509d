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
_WALL = 2.5  # metres at which cameras that sit apart are made to agree


def stitch(sights: Sequence[Sight]) -> np.ndarray:
    """Columns run clockwise from straight behind. What no camera sees is black."""
    layout = tuple((*sight.rgb.shape[:2], *sight.camera[:4], *sight.camera.mount.round(3).flat) for sight in sights)
    pixels = np.concatenate([*(sight.rgb.reshape(-1, 3) for sight in sights), np.zeros((1, 3), np.uint8)])
    return pixels.take(_sources(layout), axis=0)


def picture_at(panorama: np.ndarray, heading: float) -> np.ndarray:
    """`heading` is anticlockwise from the robot's front."""
    rows, around = panorama.shape[:2]
    left = round((0.5 - heading / math.tau) * around - rows / 2)
    return panorama.take(np.arange(left, left + rows), axis=1, mode="wrap")


@lru_cache(maxsize=2)
def _sources(layout: tuple[tuple[float, ...], ...]) -> np.ndarray:
    """For each pixel of the panorama, its index among all the cameras' pixels; -1 where there is none."""
    headings = math.pi - (np.arange(_AROUND) + 0.5) * math.tau / _AROUND
    rises = _TOP - (np.arange(PICTURE)[:, None] + 0.5) * math.tau / _AROUND
    rays = np.stack(np.broadcast_arrays(np.cos(headings), np.sin(headings), rises), -1)
    mounts = [np.reshape(view[6:], (4, 4)) for view in layout]
    wall = _WALL * rays + (0, 0, np.mean([mount[2, 3] for mount in mounts]))
    sources, straightest, first = np.full(rays.shape[:2], -1), np.zeros(rays.shape[:2]), 0
    for (height, width, fx, fy, cx, cy, *_), mount in zip(layout, mounts, strict=True):
        right, down, forward = np.moveaxis((wall - mount[:3, 3]) @ mount[:3, :3], -1, 0)
        reach = np.maximum(forward, 1e-6)
        u, v = (cx + fx * right / reach) * width, (cy + fy * down / reach) * height
        better = (forward > straightest) & (u > -1) & (u < width + 1) & (v >= 0) & (v < height)
        index = first + v.astype(int) * int(width) + u.clip(0, width - 1).astype(int)
        sources[better], straightest[better] = index[better], forward[better]
        first += int(height * width)
    return sources
