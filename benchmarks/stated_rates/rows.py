"""Each stated rate beside the measured one. A row holds unless a one-sided test rejects its rate."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.stats import binomtest, ttest_1samp

from benchmarks.stated_rates import alarms
from benchmarks.stated_rates.comparisons import coverage_with_misses, found_differences
from benchmarks.stated_rates.intervals import cost_coverage, elo_coverage

REJECT = 0.001
Row = tuple[str, dict[str, Any]]


def _share(events: np.ndarray, stated: float, at_least: bool) -> dict[str, Any]:
    test = binomtest(int(events.sum()), len(events), stated, alternative="less" if at_least else "greater")
    bound = {"at_least" if at_least else "at_most": stated}
    return {"draws": len(events), **bound, "measured": float(events.mean()), "holds": bool(test.pvalue >= REJECT)}


def _mean(values: np.ndarray, stated: float) -> dict[str, Any]:
    holds = values.min() >= stated or ttest_1samp(values, stated, alternative="less").pvalue >= REJECT
    return {"draws": len(values), "at_least": stated, "measured": float(values.mean()), "holds": bool(holds)}


def interval_rows(draws: int) -> Iterator[Row]:
    """Elo intervals take `draws` arenas, and the other rows several times as many draws."""
    rng = np.random.default_rng(0)
    for lacking in (0.005, 0.3):
        stated, true = coverage_with_misses(rng, lacking, 5 * draws)
        said = ~np.isnan(stated)
        # Where no coverage is stated, the sets hold every candidate. The mean is over all draws, as the promise is.
        row = _mean(true, float(stated[said].max())) if said.any() else {"measured": true.mean(), "holds": True}
        yield f"coverage, no right candidate at {lacking:.1%} of steps", row | {"stated_in": int(said.sum())}
    shares = (0.25, 1, 4, 10)
    covered, level = elo_coverage(rng, draws, shares)
    for share, column in zip(shares, covered.T, strict=True):
        yield f"Elo interval, {share:g} times the battles", _mean(column, level)
    for groups in (5, 20):
        yield f"cost interval, {groups} groups", _share(cost_coverage(rng, groups, 10 * draws), 0.95, at_least=True)
    for routes, other_files in ((60, False), (400, False), (60, True), (400, True)):
        protocol = "calibrated on other files" if other_files else "over splits"
        for measure, found in found_differences(rng, routes, 3 * draws, other_files).items():
            name = f"compare tells like policies apart, {routes} routes, {protocol}, {measure}"
            yield name, _share(found, 0.05, at_least=False)


def alarm_rows(draws: int) -> Iterator[Row]:
    rng, many = np.random.default_rng(0), 20 * draws
    honest = {
        "coverage refuted, 300 routes on each side": alarms.coverage_refuted(rng, many, 300, 300),
        "coverage refuted, 29 routes and then 1,000": alarms.coverage_refuted(rng, many, 29, 1000),
        "coverage refuted, 100 routes of 3 episodes": alarms.coverage_refuted(rng, many, 100, 100, each=3),
        "coverage refuted, 19 buildings": alarms.coverage_refuted(rng, many, 19, 19, each=10, unit="scene"),
        "arrival refuted, 99 routes and then 600 trips": alarms.arrival_refuted(rng, many, 99, 600),
        "help cannot reach 0.9, where it reaches 0.9": alarms.help_called_too_weak(rng, many, 2000, 0.9),
        "help cannot reach 0.9, where it reaches 0.92": alarms.help_called_too_weak(rng, many, 2000, 0.92),
        "drift, in 300 episodes": alarms.drift_found(rng, many // 2, 300),
        "wrongly logged": alarms.slips_found(rng, many),
        "scores miscalibrated": alarms.called_miscalibrated(rng, many),
        "votes flipped": alarms.called_flipped(rng, many),
    }
    for name, raised in honest.items():
        yield name, _share(raised, 0.01, at_least=False)
    short = alarms.coverage_refuted(rng, many // 2, 300, 300, true=0.75)
    yield "power: coverage of 0.75 refuted, 300 routes on each side", _share(short, 0.9, at_least=True)
    weak = alarms.help_called_too_weak(rng, many // 2, 300, 0.75)
    yield "power: help that reaches 0.75 found out in 300 trips", _share(weak, 0.9, at_least=True)
