"""The product's one conformal quantile."""

import math
from fractions import Fraction

import numpy as np

from askwise.errors import InputError, warn


def check_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        hint = f" For {alpha:g}% coverage, give {1 - alpha / 100:.4g}." if 50 <= alpha < 100 else ""
        raise InputError(f"alpha is the miss rate, between 0 and 1, not {alpha:g}.{hint}")
    if alpha > 0.5:
        warn(f"alpha {alpha:g} asks for only {1 - alpha:.0%} coverage. For {alpha:.0%}, give alpha {1 - alpha:.4g}.")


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
