"""Measurements that speak against a guarantee.

A stated rate is an average over calibrations, so honest runs vary for two reasons: their own luck, and the
calibration's. What one calibration of K independent units achieves is Beta-distributed with K + 1 trials, and the
misses among m new units are then beta-binomial. A route or building with several episodes counts as one unit, whose
share of misses varies less than one trial would.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import betaln

from askwise.conformal.calibration import Calibration
from askwise.conformal.guarantee import Guarantee, clause
from askwise.errors import Cautions

FALSE_ALARM = 0.01  # over the calibration and the test together


def chance_of_misses(misses: float, units: int, stated: float, made_on: float) -> float:
    """The chance of at least so many misses in `units` honest ones, where the `stated` rate came from `made_on`."""
    if (least := math.floor(misses + 1e-9)) <= 0 or stated <= 0:
        return 1.0
    missing, holding = (1 - stated) * (made_on + 1), stated * (made_on + 1)
    counts = np.arange(least, units + 1)
    log_ways = -math.log(units + 1) - betaln(counts + 1, units - counts + 1)
    log_chances = log_ways + betaln(counts + missing, units - counts + holding) - betaln(missing, holding)
    return float(np.exp(log_chances).sum())


def _equal_groups(groups: np.ndarray) -> float:
    """How many groups of one size would give a mean over episodes that varies as much (Kish 1965)."""
    return float(len(groups) ** 2 / (np.bincount(groups).astype(float) ** 2).sum())


def _made_on(calibration: Calibration, arrival: bool) -> float:
    """The independent units behind a stated rate."""
    if arrival and (certificate := calibration.certificate):
        return certificate.scenes or certificate.routes
    groups = calibration.level().groups
    if calibration.unit != "episode" or calibration.delta:
        return groups
    return min(groups, _equal_groups(calibration.sample.names.route_numbers()))


def _check(
    cautions: Cautions, calibration: Calibration, arrival: bool, stated: float | None, rate: float, units: int
) -> None:
    if stated is None or rate >= stated:
        return
    # A certificate and the teacher's episodes also promise arrival, and the two promises then share the false alarms.
    alone = not arrival and calibration.guarantee.conditions.driver != "teacher" and not calibration.certificate
    level = FALSE_ALARM if alone else FALSE_ALARM / 2
    if chance_of_misses((1 - rate) * units, units, stated, _made_on(calibration, arrival)) <= level:
        measure = "the rate of arrival" if arrival else "coverage"
        cautions.add(
            f"these episodes refute the guarantee: {measure} is {rate:.3f}, where at least {stated:g} is stated. "
            f"Luck, in the calibration and in these episodes together, raises this alarm at most {FALSE_ALARM:.0%} of "
            "the time. Calibrate on episodes like these. For new buildings, calibrate with --unit scene.",
            "guarantee_refuted",
        )


def check_rate(
    cautions: Cautions,
    calibration: Calibration,
    stated: float | None,
    hits: np.ndarray,
    groups: np.ndarray,
    *,
    arrival: bool,
) -> None:
    """Add a caution if these episodes' `hits` refute the `stated` rate. Each of their `groups` weighs the same."""
    if len(hits):
        numbers = np.unique(groups, return_inverse=True)[1]
        means = np.bincount(numbers, hits) / np.bincount(numbers)
        _check(cautions, calibration, arrival, stated, float(means.mean()), len(means))


def after_trips(
    calibration: Calibration, guarantee: Guarantee, arrival_rate: float, routes: Sequence[str], scenes: Sequence[str]
) -> Guarantee:
    """Warn if the measured rate of arrival refutes the promised one. Each route or building counts as one trial."""
    cautions = Cautions()
    groups = np.unique(scenes if calibration.unit == "scene" else routes, return_inverse=True)[1]
    _check(cautions, calibration, True, guarantee.success, arrival_rate, int(_equal_groups(groups) + 1e-9))
    cautions.raised()
    return refuted(guarantee, cautions)


def refuted(guarantee: Guarantee, cautions: Cautions) -> Guarantee:
    """The guarantee, which now promises no rate if one of the cautions refutes it."""
    if not any(getattr(caution, "code", "") == "guarantee_refuted" for caution in cautions):
        return guarantee
    return guarantee.losing(clause("refuted")).model_copy(update={"coverage": None, "success": None})
