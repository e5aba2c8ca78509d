"""What follows from a depth camera's pixels and mount alone: which rays pass each place, and what it can never see."""

import math
from functools import lru_cache

import numpy as np

from askwise.errors import InputError
from askwise_robot.control.settings import DriveSettings
from askwise_robot.mapping.evidence import LAYERS, RINGS
from askwise_robot.perception.sensors import Camera

_FINEST = math.radians(0.9)  # between two bearings
_STEEPEST = math.radians(85)
_RESOLVED = 0.2  # metres between two rays on the floor, beyond which a hole could lie between them
_FARTHEST_RESOLVED = 4.0  # metres


class Fan:
    """A camera's view, cut into bearings and elevations about its lens. Get one from `fan_of`.

    Attributes:
        up, level, x, y: For each pixel, the parts of its ray in the base frame, for each metre of depth.
        pixels: For each elevation and bearing, the pixel that looks that way, or one past the last.
        in_view: For each ring and bearing, the layers of the body's height that lie wholly in the view.
        sees_from: For each layer and then the floor, the metres ahead of the base from which it is in view.
    """

    def __init__(
        self, shape: tuple[int, int], stride: int, camera: Camera, heights: tuple[float, float], blind_range: float
    ) -> None:
        self.eye, axes = camera.mount[:3, 3], camera.mount[:3, :3]
        if self.eye[2] <= 0:
            raise InputError("its mount puts it below the floor. Check camera_mount and base_height")
        right = ((np.arange(0, shape[1], stride) + 0.5) / shape[1] - camera.cx) / camera.fx
        down = ((np.arange(0, shape[0], stride)[:, None] + 0.5) / shape[0] - camera.cy) / camera.fy
        self.x, self.y, self.up = ((row[0] * right + row[1] * down + row[2]).astype(np.float32) for row in axes)
        self.level = np.hypot(self.x, self.y)
        self.middle = math.atan2(axes[1, 2], axes[0, 2])
        pitch = stride / min(shape[1] * camera.fx, shape[0] * camera.fy)  # radians from one pixel to the next
        self._aim(shape, stride, camera, pitch)
        self._cross_layers(np.linspace(*heights, LAYERS + 1))
        self._meet_floor(pitch)
        # Nearer than this, a ray with no return may have struck something that is too close to be read.
        self.near_rings = int(np.searchsorted(RINGS, blind_range * float(self.level.max()) + 0.05))

    def _aim(self, shape: tuple[int, int], stride: int, camera: Camera, pitch: float) -> None:
        aside = np.abs((np.arctan2(self.y, self.x) - self.middle + math.pi) % math.tau - math.pi).max()
        count = math.ceil(2 * aside / max(pitch, _FINEST)) + 1
        self.step = min(2 * float(aside) / max(count - 1, 1), math.tau / count)
        self.bearings = self.middle + (np.arange(count) + 0.5 - count / 2) * self.step
        rises = np.arctan2(self.up, self.level).clip(-_STEEPEST, _STEEPEST)
        self._lowest, self._rise = float(rises.min()), 0.8 * pitch
        self.elevations = self._lowest + self._rise * np.arange(int((rises.max() - self._lowest) / self._rise) + 2)
        x, y, z = np.cos(self.bearings), np.sin(self.bearings), np.tan(self.elevations)[:, None]
        across, below, forward = (axis[0] * x + axis[1] * y + axis[2] * z for axis in camera.mount.T[:3, :3])
        u = camera.cx + camera.fx * across / np.maximum(forward, 1e-6)
        v = camera.cy + camera.fy * below / np.maximum(forward, 1e-6)
        self._sees = (forward > 0) & (u >= 0) & (u <= 1) & (v >= 0) & (v <= 1)
        rows = np.round((v * shape[0] - 0.5) / stride).clip(0, self.up.shape[0] - 1)
        columns = np.round((u * shape[1] - 0.5) / stride).clip(0, self.up.shape[1] - 1)
        pixels = np.where(self._sees, rows * self.up.shape[1] + columns, self.up.size).astype(np.intp)
        # One more row stands for every elevation that is out of view.
        self.pixels = np.vstack([pixels, np.full(count, self.up.size)])
        self.lowest_row = self._sees.argmax(0)
        self.horizon_row = int(np.abs(self.elevations).argmin())

    def _row_at(self, heights: np.ndarray | float) -> np.ndarray:
        """For each ring, the row, as a fraction, whose ray passes there at that height."""
        return np.asarray((np.arctan2(heights - self.eye[2], RINGS) - self._lowest) / self._rise)

    def _cross_layers(self, edges: np.ndarray) -> None:
        """The rays through a layer are a run of rows. Two runs of 2^n rows cover it, and their minima are tabled."""
        rows = len(self.elevations)
        first = np.ceil(self._row_at(edges[:-1, None])).astype(int)
        last = np.maximum(first, np.floor(self._row_at(edges[1:, None])).astype(int))
        outside = (first < 0) | (last >= rows)
        first, last = np.where(outside, rows, first), np.where(outside, rows, last)
        powers = np.log2(last - first + 1).astype(int)
        self.powers = int(powers.max()) + 1
        self.runs = np.stack([first, last + 1 - (1 << powers)]) + powers * (rows + 1)
        sees = np.vstack([self._sees, np.zeros(len(self.bearings), bool)])
        self.in_view = as_bits(sees[first] & sees[last])

    def _meet_floor(self, pitch: float) -> None:
        rows, height = len(self.elevations), self.eye[2]
        lower = np.floor(self._row_at(0.0)).astype(int)
        self.floor_rows = np.where((lower < 0) | (lower + 1 >= rows), rows, [lower, lower + 1])
        sees = (self.pixels[self.floor_rows] < self.up.size).all(0)
        gaps = pitch * (RINGS**2 + height**2) / height
        nearest = int(sees.any(1).argmax())
        self.resolved = (gaps <= max(_RESOLVED, 1.5 * gaps[nearest])) & (RINGS < _FARTHEST_RESOLVED)
        self.nearest_floor = np.where(sees.any(0), RINGS[sees.argmax(0)], np.inf)
        off_ahead = np.abs((self.bearings + math.pi) % math.tau - math.pi)
        ahead = int(off_ahead.argmin())
        shown = [
            *((self.in_view[:, ahead] >> layer) & 1 == 1 for layer in range(LAYERS)),
            sees[:, ahead] & self.resolved,
        ]
        self.faces_forward = bool(off_ahead[ahead] < self.step)
        starts = [RINGS[rings.argmax()] if rings.any() and self.faces_forward else math.inf for rings in shown]
        self.sees_from = self.eye[0] + np.array(starts)
        self.half_width = self.step * len(self.bearings) / 2


def as_bits(layers: np.ndarray) -> np.ndarray:
    """Pack a truth value for each layer, along the first axis, into one number with a bit for each."""
    weights = (1 << np.arange(LAYERS, dtype=np.uint8))[:, None, None]
    return np.asarray(np.bitwise_or.reduce(layers.view(np.uint8) * weights).astype(np.uint16))


def fan_of(shape: tuple[int, int], stride: int, camera: Camera, settings: DriveSettings) -> Fan:
    """The fan of an image of that shape, of which every `stride`th pixel is read."""
    heights = (settings.min_obstacle_height, settings.max_obstacle_height)
    return _fan(shape, stride, camera[:4], camera.mount.tobytes(), heights, settings.blind_range)


@lru_cache(maxsize=48)
def _fan(
    shape: tuple[int, int],
    stride: int,
    lens: tuple[float, float, float, float],
    mount: bytes,
    heights: tuple[float, float],
    blind_range: float,
) -> Fan:
    return Fan(shape, stride, Camera(*lens, np.frombuffer(mount).reshape(4, 4)), heights, blind_range)
