"""The cost model: c_fp * FP + c_fn * FN, at the sample's prevalence or at another."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from pydantic import model_validator

from askwise.errors import InputError
from askwise.io.files import Record

_LARGEST = 1e100  # far from overflow, whatever the counts


class Confusion(NamedTuple):
    """The numbers of false positives, false negatives, true positives and true negatives."""

    fp: int
    fn: int
    tp: int
    tn: int


def _fault(cost_fp: float, cost_fn: float, prevalence: float | None) -> str:
    for name, cost in (("false positive", cost_fp), ("false negative", cost_fn)):
        if cost < 0:
            return f"the cost of a {name} is negative ({cost:g}). Give a gain as the cost of missing it."
        if not cost <= _LARGEST:
            return f"the cost of a {name} is {cost:g}. Give a finite number from 0 to {_LARGEST:g}."
    if cost_fp == cost_fn == 0:
        return "both costs are 0, so every threshold is as good as any other. Give one of them a value."
    if prevalence is not None and not 0 < prevalence < 1:
        return f"the prevalence must be above 0 and below 1, such as 0.02 for 2%, not {prevalence:g}."
    return ""


class Costs(Record):
    """The cost of each kind of error. With no `prevalence`, each sample counts with its own share of positives."""

    cost_fp: float
    cost_fn: float
    prevalence: float | None = None

    @classmethod
    def of(cls, cost_fp: float, cost_fn: float, prevalence: float | None = None) -> "Costs":
        """Check and collect the costs. Raises `InputError` for unusable ones."""
        if fault := _fault(cost_fp, cost_fn, prevalence):
            raise InputError(fault)
        return cls(cost_fp=cost_fp, cost_fn=cost_fn, prevalence=prevalence)

    @model_validator(mode="after")
    def _check(self) -> "Costs":
        if fault := _fault(self.cost_fp, self.cost_fn, self.prevalence):
            raise ValueError(fault)
        return self

    def total(self, fp: int, fn: int) -> float:
        """The cost of these errors."""
        return self.cost_fp * fp + self.cost_fn * fn

    def share(self, positives: int, negatives: int) -> Fraction:
        """The prevalence in force for a sample."""
        return Fraction(positives, positives + negatives) if self.prevalence is None else _decimal(self.prevalence)

    def weights(self, positives: int, negatives: int) -> tuple[Fraction, Fraction]:
        """What one false positive and one false negative of a sample add to the cost per case."""
        share = self.share(positives, negatives)
        return _decimal(self.cost_fp) * (1 - share) / negatives, _decimal(self.cost_fn) * share / positives

    def per_case(self, counts: np.ndarray) -> np.ndarray:
        """c_fp (1 - p) FPR + c_fn p FNR, for counts whose last axis is a `Confusion`."""
        fp, fn, tp, tn = np.moveaxis(counts, -1, 0)
        if self.prevalence is None:
            return np.asarray((self.cost_fp * fp + self.cost_fn * fn) / (fp + fn + tp + tn))
        p = self.prevalence
        return np.asarray(self.cost_fp * (1 - p) * fp / (fp + tn) + self.cost_fn * p * fn / (fn + tp))

    @property
    def ratio(self) -> float:
        """How many false positives cost as much as one false negative."""
        return self.cost_fn / self.cost_fp if self.cost_fp else math.inf


def _decimal(value: float) -> Fraction:
    """The number as it was typed, so that three errors at 0.1 tie with one at 0.3."""
    return Fraction(repr(value))
