"""Do the guarantees hold? Every kind is tried on many independent draws, under each awkward design.

A pool of generated routes is the population: homes with ten routes each, and offices, which the policy never saw, with
two. A draw samples it with replacement, so the truth is the pool's own mean. Each row sets the rate that Askwise
stated beside that truth. Its control states the rate that was asked for, always, and shows that the check can fail.

The intervals and the alarms are tried on made-up data, in `benchmarks.stated_rates`.
"""

import argparse
import json
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binomtest, ttest_1samp

from askwise import AskwiseWarning, Calibration, Gate, Rollouts, Steering, calibrate
from askwise.certification.procedure import certify_on
from askwise.certification.selection import FAMILIES, Family
from askwise.conformal.asking.rules import ConfidenceRule
from askwise.conformal.scores import Scorer, episode_maxima, teacher_scores
from askwise_cli.output import progress
from askwise_sim.worlds.houses.generate import generate_houses
from benchmarks.guarantee_designs import DESIGNS, HELPING, Pool, PoolBench, taken
from benchmarks.stated_rates.rows import REJECT, alarm_rows, interval_rows

_RATE, _ALPHA, _DELTA = 0.9, 0.1, 0.05
_ROUTES, _SCENES, _CERTIFIED_ROUTES, _CERTIFIED_SCENES, _TRIPS = 100, 40, 400, 160, 150
_PARTS = ("coverage", "certification", "intervals", "alarms")


class Trial(NamedTuple):
    stated: float | None  # None where Askwise promised nothing
    true: float


class Check(NamedTuple):
    draw: Callable[[np.random.Generator], Trial]
    confident: bool = False  # it holds in all but delta of the draws, and not just on average
    cost: int = 1  # it is drawn this many times less often


def coverage_checks(pool: Pool) -> Iterator[tuple[str, Check]]:
    alone, helped, taught = (pool.rollouts(driver) for driver in ("policy", "assisted", "teacher"))

    def covering(made_on: Rollouts, run: Rollouts, counted: Any = True, **options: Any) -> Check:
        steps = teacher_scores(Scorer().score_rollouts(run), run)
        scores, by_scene = episode_maxima(np.where(counted, steps, -np.inf), run), options.get("unit") == "scene"

        def draw(rng: np.random.Generator) -> Trial:
            drawn = pool.draw(rng, _SCENES if by_scene else _ROUTES, by_scene)
            made = calibrate(taken(made_on, drawn), _ALPHA, **options)
            stated = Gate(made).guarantee(run.conditions).coverage
            return Trial(stated, pool.mean(scores <= made.threshold, by_scene))

        return Check(draw, confident="delta" in options)

    yield "episode_coverage", covering(alone, alone)
    yield "episode_coverage, unit route", covering(alone, alone, unit="route")
    yield "episode_coverage, unit scene", covering(alone, alone, unit="scene")
    yield "episode_coverage, delta", covering(alone, alone, delta=_DELTA)
    yield "assisted_coverage", covering(helped, helped)
    longer = pool.rollouts("assisted", pool.design.max_steps + 5)
    early = longer.step_numbers < pool.design.max_steps
    overruled = longer.executed != longer.probabilities.argmax(axis=1)
    before = overruled.cumsum() - overruled
    yield "partial_coverage, more steps", covering(helped, longer, early)
    until_overruled = early & (before == before[longer.starts].repeat(longer.lengths))
    yield "partial_coverage, help", covering(alone, longer, until_overruled)
    wrong = ~longer.right[np.arange(len(early)), longer.probabilities.argmax(axis=1)]
    until_wrong = until_overruled & longer.through_first(wrong)
    yield "partial_coverage, span helped", covering(alone, longer, until_wrong, span="helped")

    arrival = cache(lambda rule: pool.mean(pool.trees.run(rule, pool.all).success))

    def arriving(rng: np.random.Generator) -> Trial:
        gate = Gate(calibrate(taken(taught, pool.draw(rng, _ROUTES)), _ALPHA))
        live = pool.driving("assisted", gate).conditions(pool.world, pool.policy)
        return Trial(gate.guarantee(live).success, arrival(gate.driving_rule()))

    yield "assisted_success", Check(arriving)


def success_checks(pool: Pool, families: Sequence[Family]) -> Iterator[tuple[str, Check]]:
    def certifying(unit: Any) -> Check:
        def draw(rng: np.random.Generator) -> Trial:
            by_scene, seed = unit == "scene", int(rng.integers(1 << 31))
            bench = PoolBench(pool, pool.draw(rng, _CERTIFIED_SCENES if by_scene else _CERTIFIED_ROUTES, by_scene))
            tried: Sequence[Family] = ("confidence",) if by_scene else families
            result = certify_on(bench, _RATE, _DELTA, _ALPHA, tried, unit, "betting", False, None, seed, lambda _: None)
            made: Calibration | None = result.calibration
            rule = Gate(made).driving_rule() if made else HELPING
            stated = made.guarantee.success if made else None
            return Trial(stated, pool.mean(pool.trees.run(rule, pool.all).success, by_scene))

        return Check(draw, confident=True, cost=5)

    yield "certified_success", certifying("episode")
    yield "certified_success, unit scene", certifying("scene")

    outcomes = cache(lambda rule: pool.trees.run(rule, pool.all).success)

    def steering(rng: np.random.Generator) -> Trial:
        """From a cold start, with verdicts on a third of the trips."""
        steered, arrivals = Steering(_RATE, verdict_share=1 / 3, seed=int(rng.integers(1 << 31))), []
        for trip, one in enumerate(pool.draw(rng, _TRIPS)):
            rule = steered.begin(str(trip)).rule
            assert isinstance(rule, ConfidenceRule)
            arrivals.append(bool(outcomes(rule)[one.at]))
            if steered.end(str(trip)):
                steered.verdict(str(trip), arrivals[-1])
        return Trial(steered.status().success_bound, float(np.mean(arrivals)))

    yield "steered_success", Check(steering, confident=True, cost=5)


def holds(margins: np.ndarray, draws: int, confident: bool) -> bool:
    """False if a one-sided test rejects the guarantee. `margins` are the true rates less the stated ones."""
    if confident:
        return bool(binomtest(int((margins < -1e-12).sum()), draws, _DELTA, alternative="greater").pvalue >= REJECT)
    if not len(margins) or margins.min() >= 0:
        return True
    return len(margins) < 2 or bool(ttest_1samp(margins, 0, alternative="less").pvalue >= REJECT)


def judge(check: Check, draws: int) -> dict[str, Any]:
    rng, draws = np.random.default_rng(0), max(draws // check.cost, 1)
    stated, true = np.array([check.draw(rng) for _ in range(draws)], dtype=float).T
    said = ~np.isnan(stated)
    return {
        "draws": draws,
        "stated_in": int(said.sum()),
        "mean_stated": float(stated[said].mean()) if said.any() else None,
        "mean_true": float(true[said].mean() if said.any() else true.mean()),
        "short": int((true < stated - 1e-12).sum()) if check.confident else None,
        "holds": holds((true - stated)[said], draws, check.confident),
        "control_holds": holds(true - _RATE, draws, check.confident),
    }


def _over_designs(arguments: argparse.Namespace) -> dict[str, dict[str, Any]]:
    houses = generate_houses("population", arguments.houses // 3, 10)
    houses += generate_houses("population", arguments.houses // 3, 2, "office")
    results: dict[str, dict[str, Any]] = {}
    for name in progress(arguments.designs, len(arguments.designs), "designs"):
        pool = Pool(houses, DESIGNS[name])
        checks = [*coverage_checks(pool)] if "coverage" in arguments.only else []
        checks += success_checks(pool, arguments.families) if "certification" in arguments.only else []
        results[name] = {kind: judge(check, 5 * arguments.draws) for kind, check in checks}
    return results


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.guarantees", description=__doc__)
    parser.add_argument("--draws", type=int, default=100, help="of success; coverage takes five times as many")
    parser.add_argument("--houses", type=int, default=180, help="sets the size of the population")
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=["confidence"], help="to certify from")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", AskwiseWarning)
    results = _over_designs(arguments) if {"coverage", "certification"} & set(arguments.only) else {}
    for part, rows in (("intervals", interval_rows), ("alarms", alarm_rows)):
        if part in arguments.only:
            results[part] = dict(rows(arguments.draws))
    print(json.dumps(results, indent=1))
    sys.exit(not all(row["holds"] for rows in results.values() for row in rows.values()))


if __name__ == "__main__":
    main()
