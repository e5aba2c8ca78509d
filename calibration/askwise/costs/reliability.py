"""Whether scores that look like probabilities are calibrated.

They are not if, in one of ten bins, the share of positives is off by 0.05 or by a factor of 1.5 in the odds, and
significantly so at 1% over all bins.
"""

import numpy as np

from askwise.costs.cases import Cases
from askwise.io.files import Record

_BINS = 10
_FALSE_ALARMS = 0.01  # over all bins


class Bin(Record):
    """One bin of a reliability diagram."""

    cases: int
    predicted: float  # the mean probability of the positive class
    observed: float  # the share of positives
    interval: tuple[float, float]  # 95%, of that share
    miscalibrated: bool


def looks_like_probability(scores: np.ndarray) -> bool:
    """Whether the scores lie between 0 and 1, and are not all at those ends."""
    return bool(scores.min() >= 0 and scores.max() <= 1 and ((scores > 0) & (scores < 1)).any())


def reliability(cases: Cases) -> tuple[Bin, ...]:
    """Sort the cases into ten bins of equal width. There are no bins if the scores are not probabilities."""
    if not looks_like_probability(cases.scores):
        return ()
    predicted = cases.scores if cases.meaning.direction == "higher" else 1 - cases.scores
    numbers = np.minimum((predicted * _BINS).astype(int), _BINS - 1)
    members = (np.flatnonzero(numbers == number) for number in range(_BINS))
    return tuple(
        _bin(predicted[rows], cases.labels[rows], None if cases.groups is None else cases.groups[rows])
        for rows in members
        if len(rows)
    )


def _bin(predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> Bin:
    from scipy.special import betaincinv

    expected, observed, size = float(predicted.mean()), float(labels.mean()), float(len(labels))
    if groups is not None:  # cases of one group err together, and count for less
        spread = (np.bincount(groups, labels - observed) ** 2).sum()
        count = len(np.unique(groups))
        measured = size**2 * observed * (1 - observed) / spread * (count - 1) / count if spread > 1e-12 else 0
        size = min(max(measured, count), size)
    hits, misses = size * observed, size * (1 - observed)

    def interval(tail: float) -> tuple[float, float]:
        """Clopper and Pearson's."""
        low = float(betaincinv(hits, misses + 1, tail)) if hits else 0.0
        return low, float(betaincinv(hits + 1, misses, 1 - tail)) if misses else 1.0

    low, high = interval(_FALSE_ALARMS / _BINS / 2)
    # With a million cases any gap is significant, so it must also be large enough to move a decision.
    odds = sorted((expected * (1 - observed), observed * (1 - expected)))
    matters = abs(expected - observed) > 0.05 or odds[1] > 1.5 * odds[0]
    return Bin(
        cases=len(labels),
        predicted=expected,
        observed=observed,
        interval=interval(0.025),
        miscalibrated=matters and not low <= expected <= high,
    )
