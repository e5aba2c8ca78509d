"""The conformal quantile, which every threshold in Askwise comes from."""

import math
from fractions import Fraction
from functools import partial

import numpy as np
from scipy.special import bdtrc, betaincinv

from askwise.errors import InputError, warn


def _check_risk(name: str, meaning: str, complement: str, risk: float) -> None:
    if not 0 < risk < 1:
        hint = f" For {risk:g}% {complement}, give {1 - risk / 100:.4g}." if 50 <= risk < 100 else ""
        raise InputError(f"{name} is {meaning}, between 0 and 1, not {risk:g}.{hint}")
    if risk > 0.5:
        mend = f"For {risk:.0%}, give {name} {1 - risk:.4g}."
        warn(f"{name} {risk:g} asks for only {1 - risk:.0%} {complement}. {mend}", f"large_{name}")


check_alpha = partial(_check_risk, "alpha", "the miss rate", "coverage")
check_delta = partial(_check_risk, "delta", "the chance of being wrong", "confidence")


def _exact(alpha: float) -> Fraction:
    return Fraction(str(alpha))  # the decimal that was typed: in floats, 150 * (1 - 0.18) exceeds 123


def conformal_rank(count: int, alpha: float) -> int:
    """The threshold's rank, k = ceil((n + 1)(1 - alpha)) (Vovk et al. 2005).

    It exceeds n if the sample is too small.
    """
    return math.ceil((count + 1) * (1 - _exact(alpha)))


def least_sample(alpha: float) -> int:
    """The fewest scores that give a finite threshold."""
    return math.ceil(1 / _exact(alpha)) - 1


def conformal_threshold(scores: np.ndarray, alpha: float) -> float:
    """The k-th smallest score, or infinity when there are fewer than k."""
    rank = conformal_rank(len(scores), alpha)
    return math.inf if rank > len(scores) else float(np.partition(scores, rank - 1)[rank - 1])


def confident_rank(count: int, alpha: float, delta: float) -> int:
    """The least k whose coverage, Beta(k, n + 1 - k), is under 1 - alpha with probability at most delta (Vovk 2012)."""
    short = bdtrc(np.arange(count), count, 1 - alpha)  # P(Binomial(n, 1 - alpha) >= k), for k from 1
    return int((short > delta).sum()) + 1


def confident_coverage(groups: int, rate: float, delta: float, single: bool) -> float:
    """What one calibration covers with confidence 1 - delta, where calibrations like it cover `rate` on average.

    Of K independent groups that each weigh 1, at most L = K - rate (K + 1) lies above the threshold. With a `single`
    score in each, the coverage is Beta(K - L, L + 1) (Vovk 2012). With several, however they depend on each other, the
    same tail holds within a factor of e (Bentkus 2004). It is rounded down.
    """
    above = groups - rate * (groups + 1)
    lost = max(math.floor(above + 1e-9) if single else math.ceil(above - 1e-9), 0)
    if lost >= groups:
        return 0.0
    return math.floor(1000 * betaincinv(groups - lost, lost + 1, delta if single else delta / math.e)) / 1000


def least_confident_sample(alpha: float, delta: float) -> int:
    """The fewest scores for which `confident_rank` gives a finite threshold: (1 - alpha)^n <= delta."""
    count = max(math.floor(math.log(delta) / math.log1p(-alpha)), 1)
    return count if bdtrc(count - 1, count, 1 - alpha) <= delta else count + 1


def hierarchical_rank(groups: np.ndarray, alpha: float) -> int:
    """The threshold's rank when every group weighs the same (Lee, Barber and Willett 2023).

    `groups` holds the group of each score, numbered from 0, with the scores in rising order. A score in a group of m
    weighs 1 / ((K + 1) m), and infinity weighs 1 / (K + 1).
    """
    sizes = np.bincount(groups).tolist()
    whole = math.lcm(*sizes)  # a group's weight, so that the sums are exact
    missing = math.ceil((len(sizes) + 1) * (1 - _exact(alpha)) * whole)
    for rank, group in enumerate(groups.tolist(), 1):
        missing -= whole // sizes[group]
        if missing <= 0:
            return rank
    return len(groups) + 1
