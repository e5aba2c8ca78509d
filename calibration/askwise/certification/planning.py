"""How many routes or scenes a target needs."""

import math
from dataclasses import dataclass

from scipy.special import betaincinv

from askwise.certification.bounds import check_success
from askwise.certification.units import CertifiedUnit, Test, check_choices, units_needed
from askwise.conformal.guarantee import Unit
from askwise.conformal.quantile import (
    check_alpha,
    check_delta,
    confident_rank,
    conformal_rank,
    least_confident_sample,
    least_sample,
)
from askwise.conformal.units import check_delta_fits
from askwise.errors import InputError

# Of a world's routes, in `askwise certify`. The rest calibrate the sets.
FITTING_SHARE, CERTIFYING_SHARE = 0.35, 0.5
_GROWTH = (1, 2, 5, 10, 20, 50)
_MOST_ROWS = 10**6  # the largest sample for which the table is worked out


@dataclass(frozen=True)
class CoverageRow:
    """The true coverage of calibrations of this size: its 5th percentile, mean and 95th percentile.

    For scenes, `mean` is the share of the calibration episodes that the threshold must cover, by weight.
    """

    count: int
    low: float | None
    mean: float
    high: float | None


@dataclass(frozen=True)
class CoveragePlan:
    """How many routes or scenes a calibration needs, and how its coverage varies with more."""

    unit: str  # routes or scenes
    needed: int  # the fewest that give a finite threshold
    rows: tuple[CoverageRow, ...]


@dataclass(frozen=True)
class SuccessRow:
    """How many routes a rule with this true success needs, to be certified."""

    true_success: float
    certifying_routes: int  # with which such a rule passes four times in five
    routes: int  # to give `askwise certify`, which also fits and calibrates


@dataclass(frozen=True)
class SuccessPlan:
    """How many routes or scenes a certificate needs, for rules of several true success rates."""

    unit: str
    needed: int  # the fewest to give `askwise certify`: enough only for a rule that never fails
    rows: tuple[SuccessRow, ...]


def world_routes(certifying: int) -> int:
    """The routes that a world needs in all, for this many to be left for certifying."""
    return max(math.ceil(certifying / CERTIFYING_SHARE), 3)


def plan_coverage(alpha: float, unit: Unit = "episode", delta: float | None = None) -> CoveragePlan:
    """Work out how many routes or scenes this alpha needs."""
    check_alpha(alpha)
    check_delta_fits(unit, delta)
    if unit == "step":
        raise InputError("pooled steps guarantee nothing, however many there are. Plan by episode or scene.")
    least = least_confident_sample(alpha, delta) if delta else least_sample(alpha)
    rows = []
    for count in (least * growth for growth in _GROWTH if least * growth <= _MOST_ROWS):
        if unit == "scene":
            rows.append(CoverageRow(count, None, min((1 - alpha) * (count + 1) / count, 1.0), None))
            continue
        rank = confident_rank(count, alpha, delta) if delta else conformal_rank(count, alpha)
        low, high = betaincinv(rank, count + 1 - rank, [0.05, 0.95]).tolist()
        rows.append(CoverageRow(count, low, rank / (count + 1), high))
    return CoveragePlan("scenes" if unit == "scene" else "routes", least, tuple(rows))


def plan_success(
    success: float,
    delta: float = 0.05,
    families: int = 1,
    episodes_per_route: int = 1,
    test: Test = "betting",
    unit: CertifiedUnit = "episode",
) -> SuccessPlan:
    """Work out how many routes it takes to certify this success. `families` is how many of them share delta.

    With `unit="scene"`, the rows count scenes instead of routes.
    """
    check_choices(test, unit)
    binary, counted = episodes_per_route == 1 and unit != "scene", "scenes" if unit == "scene" else "routes"
    check_success(success)
    check_delta(delta)
    rows = []
    for share in (0, 0.2, 0.4, 0.6, 0.8):  # of the failures that the target allows
        rate = 1 - share * (1 - success)
        if count := units_needed(rate, success, delta / families, binary, test):
            rows.append(SuccessRow(rate, count, world_routes(count)))
    if not rows:
        raise InputError(f"a success of {success} needs more than ten million {counted}. Choose a lower one.")
    return SuccessPlan(counted, rows[0].routes, tuple(rows))
