"""What one reading says about the space around its sensor, in the form that the map takes in."""

import math
from typing import NamedTuple

import numpy as np

RANGE = 6.0  # metres within which a reading counts

# The body's height is cut into layers, each with one bit. A laser's plane and a touch have their own bits, as no
# camera can contradict them.
LAYERS = 8
HEIGHTS = (1 << LAYERS) - 1
PLANE = 1 << LAYERS
FELT = PLANE << 1

# What is known of a cell's floor.
UNSEEN = 0
GLIMPSED = 1  # it looked level, but from too far off to resolve, or too long ago
LEVEL = 2
DARK = 3  # it was looked at, and gave no depth
DROP = 4
FAR_DROP = 5  # only in evidence: a drop, from too far off to overrule a nearer view
FLOOR_STATES = 6

# Rings about the sensor are narrow near it, where a centimetre matters, and widen as the square root of the range.
_RING = 0.0175
RINGS = ((np.arange(math.ceil(math.sqrt(RANGE) / _RING)) + 0.5) * _RING).astype(np.float32) ** 2


class Evidence(NamedTuple):
    """A fan of rings and bearings about a sensor, in the base frame. Its tables leave out the rings past the last seen.

    Attributes:
        eye: The sensor's x and y.
        middle: The bearing of the fan's middle, in radians.
        step: Radians from each bearing to the next.
        free: For each ring and bearing, the bits that were seen to be free.
        floor: For each ring and bearing, the state of the floor. A laser has none.
        in_view: For each ring and bearing, the layers that nothing but an obstacle could hide. A laser has none.
        hits: The x and y of all that it struck, as rows, with the nearest last.
        hit_bits: For each of those, the bit of its height.
    """

    eye: np.ndarray
    middle: float
    step: float
    free: np.ndarray
    floor: np.ndarray | None
    in_view: np.ndarray | None
    hits: np.ndarray
    hit_bits: np.ndarray

    def extent(self, yaw: float) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest x and y of the fan, relative to the sensor, on a base with that yaw."""
        rings, bearings = self.free.shape
        angles = yaw + self.middle + self.step * bearings * np.linspace(-0.5, 0.5, 25)
        rim = RINGS[rings - 1] * np.array([np.cos(angles), np.sin(angles)])
        return rim.min(1, initial=0.0), rim.max(1, initial=0.0)

    def points(self) -> np.ndarray:
        """For each ring and bearing, its x and y."""
        rings, bearings = self.free.shape
        angles = self.middle + self.step * (np.arange(bearings) + 0.5 - bearings / 2)
        return np.asarray(self.eye + RINGS[:rings, None, None] * np.column_stack([np.cos(angles), np.sin(angles)]))

    def at(self, x: np.ndarray, y: np.ndarray, yaw: float, blur: float) -> tuple[np.ndarray, np.ndarray]:
        """The free bits and the floor at points relative to the sensor, on a base whose `yaw` may be off by `blur`."""
        index = self._index(x, y, yaw)
        free = _framed(self.free).take(index)
        if self.floor is None:
            return free, np.full(index.shape, UNSEEN, np.uint8)
        return free, _framed(self._blurred_floor(round(blur / self.step))).take(index)

    def surely_free(self, x: np.ndarray, y: np.ndarray, yaw: float, blur: float) -> np.ndarray:
        """The bits that are free at such points, and also a bearing more than `blur` to each side of them."""
        return _framed(_agreed(self.free, 1 + round(blur / self.step))).take(self._index(x, y, yaw))

    def _index(self, x: np.ndarray, y: np.ndarray, yaw: float) -> np.ndarray:
        """Where points lie in a framed table. Those outside the fan lie in its frame."""
        count, width = self.free.shape
        x, y = x.astype(np.float32), y.astype(np.float32)
        cos, sin = np.float32(math.cos(yaw + self.middle)), np.float32(math.sin(yaw + self.middle))
        rings = (np.sqrt(np.sqrt(x * x + y * y)) * np.float32(1 / _RING)).astype(np.int32)
        angles = np.arctan2(cos * y - sin * x, cos * x + sin * y)
        bearings = np.floor(angles * np.float32(1 / self.step) + np.float32(width / 2)).astype(np.int32)
        columns = np.minimum(np.maximum(bearings + 1, 0), width + 1)
        return np.asarray(np.minimum(rings, count) * (width + 2) + columns, np.intp)

    def _blurred_floor(self, bearings: int) -> np.ndarray:
        """The floor, with what lies so few bearings from anything but clear floor taken as only glimpsed."""
        assert self.floor is not None and self.in_view is not None
        if not bearings:
            return self.floor
        clear = (self.floor < DARK) & ((self.in_view & ~self.free) == 0)
        return np.where((self.floor == LEVEL) & ~_agreed(clear, bearings), np.uint8(GLIMPSED), self.floor)


def _framed(table: np.ndarray) -> np.ndarray:
    """With zeros beyond the last ring, and beyond the first and the last bearing."""
    count, width = table.shape
    framed = np.zeros((count + 1, width + 2), table.dtype)
    framed[:count, 1:-1] = table
    return framed


def _agreed(bits: np.ndarray, bearings: int) -> np.ndarray:
    """The bits of a table that also hold at so many bearings to each side."""
    for _ in range(bearings):
        wider = bits.copy()
        wider[:, 1:] &= bits[:, :-1]
        wider[:, :-1] &= bits[:, 1:]
        bits = wider
    return bits
