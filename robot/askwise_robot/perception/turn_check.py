"""Whether a camera can look while the robot turns: its stamps must match odometry's, and its pictures stay sharp."""

import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from askwise_robot.perception.sensors import Camera

STAMP_ERROR = 0.05  # seconds by which a stamp may be off
BLUR = math.radians(1)  # by which edges may widen in a turn
_KEPT = 2000  # pictures, and ten times as many headings
_STEP = math.radians(0.25)  # between two samples of a picture's horizon
_ROWS = 12  # that are kept of each picture
_RESTING, _TURNING = 0.03, 0.2  # rad/s
_OFFSETS = np.arange(-0.4, 0.401, 0.01)  # seconds, that are tried
_ENOUGH = 4  # pictures


class _Picture(NamedTuple):
    stamp: float
    horizon: np.ndarray  # rows of brightness, by bearing from left to right
    edge_width: float  # radians; NaN for a picture without edges
    turned: float  # radians since the picture before; NaN if the two cannot be matched


class TurnCheck:
    """Measures a camera's timing and blur. Give it odometry and upright pictures of a rest, a turn and a rest."""

    def __init__(self) -> None:
        self._headings: deque[tuple[float, float]] = deque(maxlen=10 * _KEPT)
        self._pictures: deque[_Picture] = deque(maxlen=_KEPT)

    def odometry(self, stamp: float, yaw: float) -> None:
        """Take a heading from odometry."""
        if math.isfinite(yaw) and (not self._headings or stamp > self._headings[-1][0]):
            self._headings.append((stamp, yaw))

    def picture(self, stamp: float, rgb: np.ndarray, camera: Camera) -> None:
        """Take an upright picture."""
        height, width = rgb.shape[:2]
        grey = rgb[np.linspace(0.3 * height, 0.7 * height, _ROWS).astype(int)].mean(2)
        bearings = np.arctan(((np.arange(width) + 0.5) / width - camera.cx) / camera.fx)
        even = np.arange(bearings[0], bearings[-1], _STEP)
        horizon = np.array([np.interp(even, bearings, row) for row in grey])
        turned = _turn_between(self._pictures[-1].horizon, horizon) if self._pictures else math.nan
        self._pictures.append(_Picture(stamp, horizon, _edge_width(horizon), turned))

    def stamp_error(self) -> float | None:
        """Seconds by which the stamps are later than the pictures. None until a turn has begun or ended in view."""
        pairs = [(a.stamp, b.stamp, b.turned) for a, b in pairwise(self._pictures) if math.isfinite(b.turned)]
        if len(pairs) < _ENOUGH or not self._headings:
            return None
        begin, end, turned = np.array(pairs).T
        expected = self._yaw_at(end - _OFFSETS[:, None]) - self._yaw_at(begin - _OFFSETS[:, None])
        misses = np.abs(expected - turned).sum(1)
        # At rest, and in a steady turn, every offset fits as well as any other.
        if misses.max() < 2 * misses.min() + 0.05:
            return None
        return float(_OFFSETS[misses.argmin()])

    def blur(self, turn_rate: float) -> float | None:
        """Radians by which edges would widen at `turn_rate` rad/s. None without pictures at rest and in a turn."""
        sharp = [(one.stamp, one.edge_width) for one in self._pictures if math.isfinite(one.edge_width)]
        if not sharp or not self._headings:
            return None
        stamps, widths = np.array(sharp).T
        rates = np.abs(self._yaw_at(stamps + 0.1) - self._yaw_at(stamps - 0.1)) / 0.2
        resting, turning = rates < _RESTING, rates > _TURNING
        if min(resting.sum(), turning.sum()) < _ENOUGH:
            return None
        widened = (widths[turning] - np.median(widths[resting])) * turn_rate / rates[turning]
        return max(0.0, float(np.median(widened)))

    def _yaw_at(self, stamps: np.ndarray) -> np.ndarray:
        times, yaws = np.array(self._headings).T
        return np.asarray(np.interp(stamps, times, np.unwrap(yaws)))


def _edge_width(horizon: np.ndarray) -> float:
    """An edge that is smeared over w samples has 2 / w as much power in its second differences as in its first."""
    first, second = (float(np.square(np.diff(horizon, order)).mean()) for order in (1, 2))
    return 2 * _STEP * first / second if first > 0.25 and second else math.nan


def _turn_between(before: np.ndarray, after: np.ndarray) -> float:
    """Radians to the left, by the shift at which the two overlap best."""
    if before.shape != after.shape:
        return math.nan
    width = before.shape[1]
    shifts = np.arange(-(width // 2), width // 2 + 1)
    misses = np.array(
        [
            np.abs(after[:, max(n, 0) : width + min(n, 0)] - before[:, max(-n, 0) : width - max(n, 0)]).mean()
            for n in shifts
        ]
    )
    return float(shifts[misses.argmin()] * _STEP) if misses.min() < 0.5 * np.median(misses) else math.nan
