"""Measurements that speak against a guarantee."""

from collections.abc import Sequence

import numpy as np

from askwise.conformal.calibration import Calibration
from askwise.conformal.guarantee import Guarantee, clause
from askwise.errors import Cautions
from askwise.intervals import rate_interval


def check_rate(cautions: Cautions, measure: str, stated: float | None, hits: np.ndarray, groups: np.ndarray) -> None:
    """Add a caution if the 95% interval of these episodes' `hits` lies wholly below the `stated` rate."""
    if stated is None or not len(hits):
        return
    low, high = rate_interval(hits.astype(float), np.ones(len(hits)), groups)
    if high < stated:
        cautions.add(
            f"these runs refute the guarantee: {measure} is {hits.mean():.3f} ({low:.3f} to {high:.3f}), where at "
            f"least {stated:g} is stated. Either they are unlike the calibration's runs, or that sample was a lucky "
            "one. Calibrate on runs like these; --delta guards against luck, and --unit scene covers new buildings.",
            "guarantee_refuted",
        )


def by_unit(
    calibration: Calibration, hits: np.ndarray, routes: np.ndarray, scenes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The values whose mean the calibration's guarantee is about, and the independent group of each."""
    if calibration.unit not in ("scene", "route") and not calibration.certificate:
        return hits, routes
    groups = np.unique(scenes if calibration.unit == "scene" else routes, return_inverse=True)[1]
    means = np.bincount(groups, hits) / np.bincount(groups)
    return means, np.arange(len(means))


def after_trips(
    calibration: Calibration, guarantee: Guarantee, arrival_rate: float, routes: Sequence[str], scenes: Sequence[str]
) -> Guarantee:
    """Warn if a run's mean refutes the promised rate of arrival. Each route or building counts as only one trial."""
    cautions, count = Cautions(), len(set(scenes if calibration.unit == "scene" else routes))
    check_rate(cautions, "the rate of arrival", guarantee.success, np.full(count, arrival_rate), np.arange(count))
    cautions.raised()
    return refuted(guarantee, cautions)


def refuted(guarantee: Guarantee, cautions: Cautions) -> Guarantee:
    """The guarantee, which now promises no rate if one of the cautions refutes it."""
    if not any(getattr(caution, "code", "") == "guarantee_refuted" for caution in cautions):
        return guarantee
    return guarantee.losing(clause("refuted")).model_copy(update={"coverage": None, "success": None})
