"""Means over random splits, with intervals that allow for the luck of the calibration as well as that of the test."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from askwise.intervals import Interval

_RESAMPLES = 300


class Draws(NamedTuple):
    """How many times each route or building counts, with a row for each draw. All policies get the same draws."""

    calibrating: np.ndarray
    testing: np.ndarray
    splits: int  # the first so many rows give the estimate, and the others are the bootstrap's

    @classmethod
    def apart(cls, calibrating: int, testing: int, seed: int) -> "Draws":
        """The draws for groups that only calibrate, and for other groups that only test."""
        rng = np.random.default_rng(seed)
        one, other = (np.vstack([np.ones(size, np.float32), _resampled(rng, size)]) for size in (calibrating, testing))
        return cls(one, other, 1)

    @classmethod
    def shared(cls, groups: int, calibrating: int, splits: int, seed: int) -> "Draws":
        """The draws for groups of which `calibrating` are picked at random in each split, while the others test.

        Over the splits every group does both. So a resample does both too, thinned to a calibration's size.
        """
        rng = np.random.default_rng(seed)
        chosen = np.array([rng.permutation(groups) < calibrating for _ in range(splits)])
        resampled = _resampled(rng, groups)
        return cls(np.vstack([chosen, resampled * (calibrating / groups)]), np.vstack([~chosen, resampled]), splits)

    def estimate(self, values: np.ndarray, fixed: Interval, limits: Interval) -> tuple[float, Interval]:
        """From a value for each draw: the mean over the splits, and its 95% interval within `limits`.

        A threshold moves in jumps, so one kind of interval alone can be too narrow. This spans three: the bootstrap's
        percentiles, Student's t on its standard error, and `fixed`, the margins that a fixed threshold would have.
        """
        split, resampled = (part[~np.isnan(part)] for part in np.split(values, [self.splits]))
        value = float(split.mean())
        error = np.sqrt(resampled.var() + split.var() / max(len(split) - 1, 1))
        margin = stdtrit(max(self.testing.shape[1] - 1, 1), 0.975) * error
        lowest, highest = np.quantile(resampled, [0.025, 0.975])
        low = min(lowest, value - margin, value + fixed[0])
        high = max(highest, value + margin, value + fixed[1])
        return value, (float(max(low, limits[0])), float(min(high, limits[1])))


def _resampled(rng: np.random.Generator, groups: int) -> np.ndarray:
    counts = [np.bincount(rng.integers(groups, size=groups), minlength=groups) for _ in range(_RESAMPLES)]
    return np.array(counts, np.float32)
