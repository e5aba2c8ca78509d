"""Learn-then-Test (Angelopoulos et al. 2021): from rules measured on the fitting routes to one that is certified."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from askwise.certification.bounds import lower_bound
from askwise.certification.units import Units, units_needed
from askwise.conformal.asking.rules import DrivingRule
from askwise.conformal.certificate import Rung
from askwise.intervals import Interval, mean_interval

Family = Literal["set_size", "confidence", "fitted"]
FAMILIES: tuple[Family, ...] = ("set_size", "confidence", "fitted")
# Each rung asks at most this share as often as the one above: the second, while that costs no success.
_NEXT_RUNG, _NEXT_FREE_RUNG = 0.95, 0.7


class Outcomes(NamedTuple):
    """The success and the asks of each episode under one rule."""

    success: np.ndarray
    asks: np.ndarray


class Point(NamedTuple):
    """A rule with its mean success and asks."""

    rule: DrivingRule
    label: str
    success: float
    asks: float


@dataclass(frozen=True)
class Trial:
    """One rule on the certifying routes. Its figures are means over routes, or over scenes where those are counted."""

    family: Family
    rule: DrivingRule
    label: str
    success: float
    asks: float
    asks_interval: Interval
    p_value: float
    passed: bool


@dataclass(frozen=True)
class Verdict:
    """The tests of a certification, and the rule that was chosen, if any passed."""

    chosen: Trial | None
    trials: tuple[Trial, ...]
    routes: int  # the certifying ones
    level: float  # of each test: delta over the number of families that were tested
    success_lower_bound: float
    routes_needed: int | None  # certifying routes or scenes, when nothing passed and more would help
    scenes: int | None = None  # the certifying ones, where they are what is counted

    @property
    def counted(self) -> str:
        """What the tests counted, in words."""
        return f"{self.scenes} certifying buildings" if self.scenes else f"{self.routes} certifying routes"


def frontier(points: Sequence[Point]) -> list[Point]:
    """The rules that no cheaper one beats, from most asks to fewest."""
    kept: list[Point] = []
    for point in sorted(points, key=lambda point: (point.asks, -point.success)):
        if not kept or point.success >= kept[-1].success:
            kept.append(point)
    return kept[::-1]


def ladder(points: Sequence[Point]) -> list[Point]:
    """The rules to test, most cautious first. Near twins are left out, as each costs a pass over the episodes."""
    front = frontier(points)
    rungs = front[:1]
    for point in front[1:]:
        share = _NEXT_RUNG if point.success < rungs[-1].success else _NEXT_FREE_RUNG
        if point.asks < share * rungs[-1].asks:
            rungs.append(point)
    return rungs


def asks_at(points: Sequence[Point], success: float) -> float | None:
    """The fewest asks at that success, interpolated along the frontier; None if no rule reaches it."""
    front = frontier(points)[::-1]
    for index, point in enumerate(front):
        if point.success >= success:
            below = front[max(index - 1, 0)]
            return float(np.interp(success, [below.success, point.success], [below.asks, point.asks]))
    return None


def cheapest_family(sweeps: Mapping[Family, Sequence[Point]], aim: float) -> Family:
    """The family that asks least at the success `aim`, or else the one that comes closest to it."""

    def cost(family: Family) -> tuple[float, float]:
        reached = min(aim, max(point.success for point in sweeps[family]))
        return -reached, asks_at(sweeps[family], reached) or 0.0

    return min(sweeps, key=cost)


def steering_ladder(points: Sequence[Point], certified: DrivingRule) -> tuple[Rung, ...]:
    """The best rules of the certified one's family, each as the settings in which it differs from that one."""
    own = certified.model_dump(mode="json")
    return tuple(
        Rung(
            failure_rate=round(1 - point.success, 6),
            changes={key: value for key, value in point.rule.model_dump(mode="json").items() if value != own[key]},
        )
        for point in frontier(points)
    )


def learn_then_test(
    ladders: Mapping[Family, Sequence[Point]],
    run: Callable[[Point], Outcomes],
    units: Units | np.ndarray,
    success: float,
    delta: float,
) -> Verdict:
    """Go down each ladder until a rule fails, and choose the least-asking of those that passed.

    A family errs only if its first rule that truly falls short passes, so each has delta / families. The ladders
    must not depend on the episodes that `run` runs. An array for `units` numbers their routes from 0.
    """
    units = units if isinstance(units, Units) else Units(units)
    count, level = units.count, delta / len(ladders)
    trials, first_failures = [], []
    for family, rungs in ladders.items():
        for rung in rungs:
            outcomes = run(rung)
            failed, asks = units.means(1.0 - outcomes.success), units.means(outcomes.asks)
            p, interval = units.p_value(failed, success, level), mean_interval(asks, np.ones(count), np.arange(count))
            rate = 1 - float(failed.mean())
            trials.append(Trial(family, rung.rule, rung.label, rate, float(asks.mean()), interval, p, p <= level))
            if rung is rungs[0]:
                first_failures.append(float(failed.sum()))
            if p > level:
                break
    routes, scenes = int(units.routes.max()) + 1, None if units.scenes is None else count
    if passed := [trial for trial in trials if trial.passed]:
        # The chosen rule's own confidence bound would be biased by the choice. The target is what was proven.
        chosen = min(passed, key=lambda trial: (trial.asks, -trial.success))
        return Verdict(chosen, tuple(trials), routes, level, success, None, scenes)
    fewest = min(first_failures)
    needed = units_needed(1 - fewest / count, success, level, units.binary, units.test)
    proven = min(lower_bound(fewest, count, level, units.binary), success * 0.999)  # bets can lose where this passes
    return Verdict(None, tuple(trials), routes, level, proven, needed and max(needed, count + 1), scenes)
