"""The four methods, and `auto`'s choice among them from held-out strengths."""

from typing import Literal, NamedTuple

import numpy as np

from askwise.ranking.anchors import Strengths, Target

Method = Literal["hard", "soft", "hard-rescaled", "soft-rescaled"]
METHODS: tuple[Method, ...] = ("hard", "soft", "hard-rescaled", "soft-rescaled")
_LEAST_SLOPE = 0.05  # a rescaling never reverses the judge's order or flattens it
_LEAST_MODELS = 5  # to rescale at all
_CAUTION = 20.0  # rescaling must gain _CAUTION / models standard errors; set on generated arenas


def target_of(method: Method) -> Target:
    return "hard" if method.startswith("hard") else "soft"


class Choice(NamedTuple):
    method: Method
    slopes: dict[Method, float]  # from the judge's strength to the human one
    errors: dict[Method, float]  # mean absolute, held out; empty without evidence


def _slope(cross: np.ndarray, square: np.ndarray) -> np.ndarray:
    """Least squares with no intercept, since both scales are centred on the same anchors."""
    return np.maximum(np.where(square > 1e-12, cross / np.maximum(square, 1e-12), 1.0), _LEAST_SLOPE)


def choose(held_out: Strengths, allowed: tuple[Method, ...]) -> Choice:
    """Take the better plain method, unless a rescaled one beats it by a margin that is wide for few models.

    `held_out` rates each model without it among the anchors. NaN marks those that are not to be seen.
    """
    seen = ~np.isnan(held_out.human)
    human, count = held_out.human[seen], int(seen.sum())
    slopes: dict[Method, float] = {}
    misses: dict[Method, np.ndarray] = {}
    for method in allowed:
        judge = getattr(held_out, target_of(method))[seen]
        slopes[method], without_own = 1.0, np.ones(count)
        if method.endswith("rescaled"):
            cross, square = judge * human, judge * judge
            slopes[method] = float(_slope(cross.sum(), square.sum()))
            without_own = _slope(cross.sum() - cross, square.sum() - square)
        misses[method] = np.abs(without_own * judge - human)
    if not count:
        return Choice("soft" if "soft" in allowed else allowed[0], slopes, {})
    errors = {method: float(miss.mean()) for method, miss in misses.items()}
    ranked = sorted(allowed, key=errors.__getitem__)
    best, plain = ranked[0], next((method for method in ranked if not method.endswith("rescaled")), ranked[0])
    gain = misses[plain] - misses[best]
    clear = count >= _LEAST_MODELS and gain.mean() > _CAUTION / count * gain.std(ddof=1) / np.sqrt(count)
    return Choice(best if clear else plain, slopes, errors)
