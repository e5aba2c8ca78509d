"""The product's one conformal quantile."""

import math
from fractions import Fraction
from functools import partial

import numpy as np
from scipy.special import bdtrc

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
    """k = ceil((n + 1)(1 - alpha)), Vovk et al. 2005. It exceeds n when the sample is too small."""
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


def least_confident_sample(alpha: float, delta: float) -> int:
    """The fewest scores for which `confident_rank` gives a finite threshold: (1 - alpha)^n <= delta."""
    count = max(math.floor(math.log(delta) / math.log1p(-alpha)), 1)
    return count if bdtrc(count - 1, count, 1 - alpha) <= delta else count + 1


def hierarchical_rank(groups: np.ndarray, alpha: float) -> int:
    """For scores in rising order, each with its group's number from 0 (Lee, Barber and Willett 2023).

    A score in a group of m weighs 1 / ((K + 1) m), and infinity weighs 1 / (K + 1).
    """
    sizes = np.bincount(groups).tolist()
    whole = math.lcm(*sizes)  # a group's weight, so that the sums are exact
    missing = math.ceil((len(sizes) + 1) * (1 - _exact(alpha)) * whole)
    for rank, group in enumerate(groups.tolist(), 1):
        missing -= whole // sizes[group]
        if missing <= 0:
            return rank
    return len(groups) + 1
