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
    return "threshold" if math.isfinite(threshold) else "never" if threshold == never(direction) else "always"


def is_positive(scores: Any, threshold: float, direction: Direction) -> Any:
    return scores >= threshold if direction == "higher" else scores <= threshold


def sweep(cases: Cases) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Thresholds, FP and FN: "never", then each distinct score, with "always" in place of the last."""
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
    """Where the choice stays best on the validation data, moving one assumption at a time."""

    cost_ratio: tuple[Unbounded, Unbounded]  # cost_fn / cost_fp; null is unbounded
    prevalence: tuple[float, float]


@dataclass(frozen=True)
class Choice:
    """A threshold, with its figures on the data that chose it. They are optimistic."""

    threshold: float  # infinite for "always" and "never"
    direction: Direction
    costs: Costs
    fp: int
    fn: int
    tp: int
    tn: int
    stable: Stability

    @property
    def rule(self) -> Rule:
        return rule_of(self.threshold, self.direction)

    @property
    def cost(self) -> float:
        return self.costs.total(self.fp, self.fn)

    @property
    def cost_per_case(self) -> float:
        return float(self.costs.per_case(np.array(Confusion(self.fp, self.fn, self.tp, self.tn))))

    def decide(self, scores: ArrayLike) -> Any:
        """True where positive, for one score or an array. Raises `InputError` on NaN or infinity."""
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
        return self.fn[0]

    @property
    def negatives(self) -> int:
        return self.fp[-1]

    @property
    def all_thresholds(self) -> tuple[float, ...]:
        return never(self.direction), *self.thresholds, -never(self.direction)

    def switches(self) -> list[float]:
        """Point i is best while a false negative weighs from switches[i] to switches[i + 1] false positives."""
        steps = pairwise(zip(self.fp, self.fn, strict=True))
        return [0.0, *((x1 - x0) / (y0 - y1) if y0 > y1 else math.inf for (x0, y0), (x1, y1) in steps), math.inf]

    def select(self, costs: Costs) -> Choice:
        """The least cost, in exact arithmetic. Of equal costs, the threshold that flags the fewest cases."""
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
    """The cheapest of all distinct scores, "always" and "never". `labels` is true or 1 for the positive class.

    Positive means score >= threshold, or score <= threshold if `direction` is "lower".
    """
    costs = Costs.of(cost_fp, cost_fn, prevalence)
    return Curve.of(Cases.of(scores, labels, direction=direction)).select(costs)
