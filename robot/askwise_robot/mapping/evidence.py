"""What one reading says about the cells around its sensor, in the form that the map takes in."""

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

# Rings about the sensor are narrow near it, where a centimetre matters, and widen as the square root of the range.
_RING = 0.0175
RINGS = ((np.arange(math.ceil(math.sqrt(RANGE) / _RING)) + 0.5) * _RING).astype(np.float32) ** 2


class Evidence(NamedTuple):
    """A fan of rings and bearings about a sensor. All is in the base frame."""

    eye: np.ndarray  # the sensor's x and y
    middle: float  # the bearing of the fan's middle
    step: float  # radians from each bearing to the next
    free: np.ndarray  # (rings, bearings): the bits that were seen to be free. Rings past the last are left out
    floor: np.ndarray | None  # (rings, bearings); None from a laser
    in_view: np.ndarray | None  # (rings, bearings): the layers that nothing but an obstacle could hide
    hits: np.ndarray  # (count, 2): the x and y of what it struck, the nearest last
    hit_bits: np.ndarray  # (count,)

    def cells(self, x: np.ndarray, y: np.ndarray, yaw: float) -> tuple[np.ndarray, np.ndarray]:
        """The ring and the bearing of points that are relative to the sensor, on a base with that yaw.

        Either may lie outside the fan.
        """
        cos, sin = np.float32(math.cos(yaw + self.middle)), np.float32(math.sin(yaw + self.middle))
        rings = np.sqrt(np.sqrt(x * x + y * y)) * np.float32(1 / _RING)
        angles = np.arctan2(cos * y - sin * x, cos * x + sin * y)
        bearings = np.floor(angles * np.float32(1 / self.step) + np.float32(self.free.shape[1] / 2))
        return rings.astype(np.int32), bearings.astype(np.int32)

    def extent(self, yaw: float) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest x and y of the fan, relative to the sensor."""
        rings, bearings = self.free.shape
        angles = yaw + self.middle + self.step * bearings * np.linspace(-0.5, 0.5, 25)
        rim = RINGS[rings - 1] * np.array([np.cos(angles), np.sin(angles)])
        return rim.min(1, initial=0.0), rim.max(1, initial=0.0)


def agreed(bits: np.ndarray, bearings: int) -> np.ndarray:
    """The bits of a fan that also hold at so many bearings to each side."""
    for _ in range(bearings):
        wider = bits.copy()
        wider[:, 1:] &= bits[:, :-1]
        wider[:, :-1] &= bits[:, 1:]
        bits = wider
    return bits
