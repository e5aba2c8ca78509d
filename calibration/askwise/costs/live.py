"""A threshold file in service: scores in, decisions out, under costs that may change."""

import math
from typing import Literal, NamedTuple

import numpy as np

from askwise.costs.curve import is_positive
from askwise.costs.saved import CostThreshold


class Verdict(NamedTuple):
    """The decision on one score."""

    decision: Literal["invalid", "negative", "positive"]
    threshold: float  # as it was applied
    message: str  # why it is invalid, or why the test figures do not apply


class LiveThreshold:
    """Decides live scores by a saved threshold, and selects again when the costs change."""

    def __init__(self, saved: CostThreshold) -> None:
        self.saved = saved
        self.choice = saved.choice
        self._selected_at = self.prevalence

    @property
    def prevalence(self) -> float:
        """The share of positives that is assumed now."""
        return float(self.choice.costs.share(self.saved.curve.positives, self.saved.curve.negatives))

    def assume(self, cost_fp: float | None, cost_fn: float | None, prevalence: float | None) -> None:
        """Select again for these costs and this prevalence. None keeps the file's value. An error changes nothing."""
        costs = self.saved.costs
        self.choice = self.saved.reselect(
            costs.cost_fp if cost_fp is None else cost_fp,
            costs.cost_fn if cost_fn is None else cost_fn,
            costs.prevalence if prevalence in (None, self._selected_at) else prevalence,
        )

    @property
    def untested(self) -> str:
        """Why the file's test figures do not apply; empty if they do."""
        if self.saved.test is None:
            return "the file has no test figures"
        if self.choice.costs != self.saved.costs:
            return "the costs or the prevalence differ from the file's, so its test figures no longer apply"
        return ""

    def decide(self, score: float, single_precision: bool = False) -> Verdict:
        """Decide one score. `single_precision` says that it was sent as a 32-bit float."""
        threshold = self.choice.threshold
        if single_precision and abs(threshold) <= float(np.finfo(np.float32).max):
            # 0.7 arrives as 0.69999999, and must still reach a threshold that a table gave as 0.7.
            threshold = float(np.float32(threshold))
        if not math.isfinite(score):
            return Verdict("invalid", threshold, f"the score is {score}, not a finite number")
        positive = is_positive(score, threshold, self.choice.direction)
        return Verdict("positive" if positive else "negative", threshold, self.untested)
