"""The four methods, and `auto`'s choice among them from held-out strengths.

It takes the least held-out error. A rescaled method competes only with at least 5 models, if its slope differs from 1
(a t test at 1%), and if it cuts the error by a share 1 / n.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from askwise.ranking.anchors import Strengths, Target

Method = Literal["hard", "soft", "hard-rescaled", "soft-rescaled"]
METHODS: tuple[Method, ...] = ("hard", "soft", "hard-rescaled", "soft-rescaled")
_LEAST_SLOPE = 0.05  # a rescaling never reverses the judge's order or flattens it
_LEAST_MODELS = 5  # to rescale at all
_LEVEL = 0.01  # of the two-sided t test that a slope differs from 1


def target_of(method: Method) -> Target:
    """Whether a method fits hard verdicts or soft ones."""
    return "hard" if method.startswith("hard") else "soft"


class Choice(NamedTuple):
    """The chosen method, and each method's slope."""

    method: Method
    slopes: dict[Method, float]  # from the judge's strength to the human one


def _slope(cross: np.ndarray, square: np.ndarray) -> np.ndarray:
    """Least squares with no intercept, since both scales are centred on the same anchors."""
    return np.maximum(np.where(square > 1e-12, cross / np.maximum(square, 1e-12), 1.0), _LEAST_SLOPE)


def _needs_rescaling(judge: np.ndarray, human: np.ndarray, slope: float) -> bool:
    if len(human) < _LEAST_MODELS:
        return False
    freedom = len(human) - 2  # one goes to the slope and one to the centring
    error = np.sqrt(((slope * judge - human) ** 2).sum() / freedom / max(judge @ judge, 1e-12))
    return bool(abs(slope - 1) > stdtrit(freedom, 1 - _LEVEL / 2) * error)


def choose(held_out: Strengths, allowed: tuple[Method, ...]) -> Choice:
    """The method with the least held-out error, where a rescaled one must first earn its place.

    Its slope must clearly differ from 1, and it must cut the error by a share 1 / n: both are harder with few
    models. `held_out` rates each model without it among the anchors, and NaN marks those that are not to be seen.
    """
    seen = ~np.isnan(held_out.human)
    human, count = held_out.human[seen], int(seen.sum())
    slopes: dict[Method, float] = dict.fromkeys(allowed, 1.0)
    if not count:
        return Choice("soft" if "soft" in allowed else allowed[0], slopes)
    errors: dict[Method, float] = {}
    for method in allowed:
        judge = getattr(held_out, target_of(method))[seen]
        if not method.endswith("rescaled"):
            errors[method] = np.abs(judge - human).mean()
            continue
        cross, square = judge * human, judge * judge
        slopes[method] = float(_slope(cross.sum(), square.sum()))
        errors[method] = np.inf
        if _needs_rescaling(judge, human, slopes[method]):
            without_own = _slope(cross.sum() - cross, square.sum() - square)
            errors[method] = np.abs(without_own * judge - human).mean() / (1 - 1 / count)
    return Choice(min(allowed, key=errors.__getitem__), slopes)
