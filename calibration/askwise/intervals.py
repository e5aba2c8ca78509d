"""95% intervals for means over grouped data, in which the group is the independent unit."""

import numpy as np
from scipy.special import betaincinv, stdtrit

Interval = tuple[float, float]


def _ratio(totals: np.ndarray, counts: np.ndarray, groups: np.ndarray) -> tuple[float, float, int]:
    """sum(totals) / sum(counts), its cluster-robust variance, and the number of groups."""
    mean = float(totals.sum() / counts.sum())
    residuals = np.bincount(np.unique(groups, return_inverse=True)[1], totals - mean * counts)
    size = len(residuals)
    return mean, float((residuals**2).sum() / counts.sum() ** 2 * size / max(size - 1, 1)), size


def rate_interval(hits: np.ndarray, trials: np.ndarray, groups: np.ndarray) -> Interval:
    """The interval of a rate. It is Clopper-Pearson's at the effective sample size (Korn and Graubard 1998)."""
    rate, variance, size = _ratio(hits, trials, groups)
    if size < 2:
        return 0.0, 1.0
    # With no spread to measure, assume the worst: each group is one trial.
    effective = min(rate * (1 - rate) / variance, float(trials.sum())) if variance > 1e-20 else size
    effective *= (stdtrit(max(trials.sum() - 1, 1), 0.975) / stdtrit(size - 1, 0.975)) ** 2
    successes, failures = effective * rate, effective * (1 - rate)
    low = betaincinv(successes, failures + 1, 0.025) if rate > 0 else 0.0
    high = betaincinv(successes + 1, failures, 0.975) if rate < 1 else 1.0
    return float(low), float(high)


def mean_interval(totals: np.ndarray, counts: np.ndarray, groups: np.ndarray, least: float = 0.0) -> Interval:
    """Student's t interval, for a quantity that is never below `least`."""
    mean, variance, size = _ratio(totals, counts, groups)
    margin = float(stdtrit(size - 1, 0.975) * np.sqrt(variance)) if size > 1 else np.inf
    return max(mean - margin, least), mean + margin


def paired_interval(one: np.ndarray, other: np.ndarray, share: bool) -> tuple[float, Interval]:
    """The difference of two ratios of sums, with its interval by the delta method.

    `one` and `other` each hold a row of totals and a row of counts, with one column for each group. `share` says that
    the ratios lie between 0 and 1.
    """
    ratios = [totals.sum() / counts.sum() for totals, counts in (one, other)]
    gap, size = float(ratios[0] - ratios[1]), one.shape[1]
    residuals = (one[0] - ratios[0] * one[1]) / one[1].sum() - (other[0] - ratios[1] * other[1]) / other[1].sum()
    variance = (residuals**2).sum() * size / max(size - 1, 1)
    margin = float(stdtrit(size - 1, 0.975) * np.sqrt(variance)) if size > 1 else np.inf
    if not share:
        return gap, (gap - margin, gap + margin)
    if variance < 1e-20:  # no group differs, which bounds only the share of those that might
        margin = 1 - 0.025 ** (1 / size)
    return gap, (max(gap - margin, -1.0), min(gap + margin, 1.0))
