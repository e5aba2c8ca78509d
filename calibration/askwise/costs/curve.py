"""The errors at every threshold, and the exact choice among them."""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeInt, model_validator

from askwise.costs.cases import Cases, Direction
from askwise.costs.model import Confusion, Costs
from askwise.errors import InputError
from askwise.io.files import Record, Unbounded

Rule = Literal["threshold", "always", "never"]


def never(direction: Direction) -> float:
    """The threshold that no score reaches. Its negation is "always"."""
    return math.inf if direction == "higher" else -math.inf


def rule_of(threshold: float, direction: Direction) -> Rule:
    """Whether a threshold is a real one, or stands for "always" or "never"."""
    return "threshold" if math.isfinite(threshold) else "never" if threshold == never(direction) else "always"


def is_positive(scores: Any, threshold: float, direction: Direction) -> Any:
    """Which scores reach the threshold."""
    return scores >= threshold if direction == "higher" else scores <= threshold


def sweep(cases: Cases) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each threshold with its false positives and negatives, from "never" over the distinct scores to "always"."""
    sign = 1.0 if cases.meaning.direction == "higher" else -1.0
    oriented = sign * cases.scores
    ordered, positives = np.sort(oriented), np.sort(oriented[cases.labels])  # far quicker than one argsort
    below = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1], [True])))
    cuts = np.concatenate(([-np.inf], ordered[below[1:-1]], [np.inf]))
    fn = np.bincount(np.searchsorted(cuts, positives, side="right"), minlength=len(cuts)).cumsum()
    fp = len(ordered) - len(positives) - (below - fn)
    return sign * cuts[::-1], fp[::-1], fn[::-1]


def _turns_left(x0: Any, y0: Any, x1: Any, y1: Any, x2: Any, y2: Any) -> Any:
    return (x1 - x0) * (y2 - y1) > (y1 - y0) * (x2 - x1)


def _hull(fp: np.ndarray, fn: np.ndarray) -> list[int]:
    """The corners of the lower convex hull, with both ends, in whole-number arithmetic."""
    # A corner gains a positive on the way in and a negative on the way out.
    kept = np.flatnonzero(np.concatenate(([True], (fn[1:-1] < fn[:-2]) & (fp[2:] > fp[1:-1]), [True])))
    while len(kept) > 500:
        x, y, before = fp[kept], fn[kept], len(kept)
        kept = kept[np.concatenate(([True], _turns_left(x[:-2], y[:-2], x[1:-1], y[1:-1], x[2:], y[2:]), [True]))]
        if len(kept) > 0.9 * before:
            break
    chain: list[tuple[int, int, int]] = []
    for index, right, up in zip(kept.tolist(), fp[kept].tolist(), fn[kept].tolist(), strict=True):
        while len(chain) > 1 and not _turns_left(*chain[-2][1:], *chain[-1][1:], right, up):
            chain.pop()
        chain.append((index, right, up))
    return [index for index, _, _ in chain]


class Stability(Record):
    """The ranges over which the choice stays best on the validation data, when one assumption changes at a time."""

    cost_ratio: tuple[Unbounded, Unbounded]  # cost_fn / cost_fp; null is unbounded
    prevalence: tuple[float, float]


@dataclass(frozen=True)
class Choice:
    """A threshold, with its figures on the data that chose it. Those figures are optimistic.

    Attributes:
        threshold: The score from which a case is decided positive. It is infinite for "always" and "never".
        direction: Whether "higher" or "lower" scores are decided positive.
        costs: The costs and the prevalence that it was chosen for.
        fp: The number of false positives.
        fn: The number of false negatives.
        tp: The number of true positives.
        tn: The number of true negatives.
        stable: The cost ratios and the prevalences over which it stays best.
    """

    threshold: float
    direction: Direction
    costs: Costs
    fp: int
    fn: int
    tp: int
    tn: int
    stable: Stability

    @property
    def rule(self) -> Rule:
        """The kind of decision: "threshold", "always" or "never"."""
        return rule_of(self.threshold, self.direction)

    @property
    def cost(self) -> float:
        """The total cost of its errors."""
        return self.costs.total(self.fp, self.fn)

    @property
    def cost_per_case(self) -> float:
        """The expected cost of one case, at the assumed prevalence if there is one."""
        return float(self.costs.per_case(np.array(Confusion(self.fp, self.fn, self.tp, self.tn))))

    def decide(self, scores: ArrayLike) -> Any:
        """Decide `scores`, one number or an array. True is positive. Raises `InputError` on NaN or infinity."""
        values = np.asarray(scores, dtype=np.float64)
        if not np.isfinite(values).all():
            raise InputError("a score is NaN or infinite, which is neither positive nor negative.")
        return is_positive(values, self.threshold, self.direction)


class Curve(Record):
    """The thresholds that are best under some costs and prevalence, from "never" to "always".

    They are the convex hull of the validation errors (Provost and Fawcett 2001), so selecting among them
    is selecting among all distinct scores.
    """

    direction: Direction
    thresholds: tuple[float, ...]  # of the points between the two ends
    fp: tuple[NonNegativeInt, ...]
    fn: tuple[NonNegativeInt, ...]

    @classmethod
    def of(cls, cases: Cases) -> "Curve":
        """The curve of these cases."""
        cases.require_both_classes()
        thresholds, fp, fn = sweep(cases)
        corners = _hull(fp, fn)
        return cls(
            direction=cases.meaning.direction,
            thresholds=thresholds[corners[1:-1]].tolist(),
            fp=fp[corners].tolist(),
            fn=fn[corners].tolist(),
        )

    @model_validator(mode="after")
    def _check(self) -> "Curve":
        fp, fn = self.fp, self.fn
        if not len(fp) == len(fn) == len(self.thresholds) + 2:
            raise ValueError("fp and fn must each have two entries more than thresholds")
        if fp[0] or fn[-1] or not fp[-1] or not fn[0] or list(fp) != sorted(fp) or list(fn[::-1]) != sorted(fn):
            raise ValueError("fp must rise from 0, and fn must fall to 0")
        if list(self.thresholds) != sorted(set(self.thresholds), reverse=self.direction == "higher"):
            raise ValueError("the thresholds must run from the strictest to the laxest")
        points = list(zip(fp, fn, strict=True))
        if not all(_turns_left(*a, *b, *c) for a, b, c in zip(points, points[1:], points[2:], strict=False)):
            raise ValueError("the points must form a convex hull")
        return self

    @property
    def positives(self) -> int:
        """The number of positive cases."""
        return self.fn[0]

    @property
    def negatives(self) -> int:
        """The number of negative cases."""
        return self.fp[-1]

    @property
    def all_thresholds(self) -> tuple[float, ...]:
        """The threshold of every point, with the two infinite ends."""
        return never(self.direction), *self.thresholds, -never(self.direction)

    def switches(self) -> list[float]:
        """Point i is best while a false negative weighs from switches[i] to switches[i + 1] false positives."""
        steps = pairwise(zip(self.fp, self.fn, strict=True))
        return [0.0, *((x1 - x0) / (y0 - y1) if y0 > y1 else math.inf for (x0, y0), (x1, y1) in steps), math.inf]

    def select(self, costs: Costs) -> Choice:
        """The choice that costs least, in exact arithmetic. A tie goes to the one that flags the fewest cases."""
        positives, negatives = self.positives, self.negatives
        per_fp, per_fn = costs.weights(positives, negatives)
        exchange = per_fn / per_fp if per_fp else Fraction(negatives + 1)
        a, b = exchange.denominator, exchange.numerator
        best = min(range(len(self.fp)), key=lambda index: a * self.fp[index] + b * self.fn[index])
        fp, fn = self.fp[best], self.fn[best]
        stable = self._stability(costs, *self.switches()[best : best + 2])
        return Choice(self.all_thresholds[best], self.direction, costs, fp, fn, positives - fn, negatives - fp, stable)

    def _stability(self, costs: Costs, low: float, high: float) -> Stability:
        # A false negative weighs ratio * odds(p) / odds(sample) false positives.
        sample_odds, share = self.positives / self.negatives, costs.share(self.positives, self.negatives)
        scale = sample_odds * float(1 - share) / float(share)

        def prevalence(switch: float) -> float:
            if switch in (0, math.inf):
                return min(switch, 1.0)
            return switch * sample_odds * costs.cost_fp / (switch * sample_odds * costs.cost_fp + costs.cost_fn)

        # With one error free, the prevalence changes nothing.
        prevalences = (prevalence(low), prevalence(high)) if costs.cost_fp and costs.cost_fn else (0.0, 1.0)
        return Stability(cost_ratio=(low and low * scale, high and high * scale), prevalence=prevalences)


def select_threshold(
    scores: ArrayLike,
    labels: ArrayLike,
    cost_fp: float,
    cost_fn: float,
    *,
    direction: Direction = "higher",
    prevalence: float | None = None,
) -> Choice:
    """Choose the threshold that costs least, among all distinct scores, "always" and "never".

    Args:
        scores: A finite score for each case.
        labels: True or 1 for each case of the positive class.
        cost_fp: The cost of a false positive.
        cost_fn: The cost of a false negative.
        direction: With "higher", a score at or above the threshold is decided positive. With "lower", one at or below
            it is.
        prevalence: The share of positives in deployment. By default, it is the share in these cases.

    Example:
        >>> choice = select_threshold([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1], cost_fp=1, cost_fn=5)
        >>> choice.threshold, choice.cost
        (0.4, 1.0)
        >>> choice.decide([0.3, 0.5]).tolist()
        [False, True]
    """
    costs = Costs.of(cost_fp, cost_fn, prevalence)
    return Curve.of(Cases.of(scores, labels, direction=direction)).select(costs)
