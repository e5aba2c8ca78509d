"""Do the guarantees hold? Each is tried on many independent draws of generated routes.

A large pool of routes is the population. A draw samples it with replacement, so the truth is the pool's own mean and
is known exactly. Beside each guarantee runs a control that ignores it, to show that the check can fail.
"""

import argparse
import json
import sys
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import binomtest, ttest_1samp

from askwise import AskwiseWarning, Calibration, Rollouts, calibrate
from askwise.certification.families import NEVER, family_rules, measure
from askwise.certification.selection import FAMILIES, Point, ladder, learn_then_test
from askwise.conformal.asking.rules import ConfidenceRule
from askwise.conformal.scores import Scorer, episode_maxima, teacher_scores
from askwise.rollouts.data import EpisodeName
from askwise_cli.output import progress
from askwise_policies import DEMO_BUNDLE, load_policy
from askwise_sim import Oracle, WorldSpec
from askwise_sim.certification.procedure import fitting_aim
from askwise_sim.certification.trees import EpisodeTrees
from askwise_sim.worlds.houses.generate import generate_houses, house_world

_SUCCESS, _ALPHA, _DELTA = 0.9, 0.1, 0.05
_FITTING, _CERTIFYING = 140, 200  # what `askwise certify` makes of 400 routes
_REJECT = 0.001


def certification(draws: int, houses: int, operator_error: float) -> dict[str, Any]:
    """Fitting, ordering and testing, all anew in each draw. The control takes any rule that met the target."""
    world = WorldSpec(houses, "population").open()
    trees = EpisodeTrees(world, load_policy(DEMO_BUNDLE, "cpu"), world.episodes, Oracle(operator_error))
    pool, routes = np.arange(len(world.episodes)), np.arange(_CERTIFYING)
    aim = fitting_aim(routes, _SUCCESS, _DELTA / len(FAMILIES))

    def draw(seed: int) -> tuple[Point | None, Point]:
        rng = np.random.default_rng(seed)
        fitting, certifying = rng.choice(pool, _FITTING), rng.choice(pool, _CERTIFYING)
        ladders = {f: ladder(measure(family_rules(f, trees, fitting, aim, seed), trees, fitting)) for f in FAMILIES}
        chosen = learn_then_test(ladders, lambda p: trees.run(p.rule, certifying), routes, _SUCCESS, _DELTA).chosen
        seen = measure([point[:2] for rungs in ladders.values() for point in rungs], trees, certifying)
        naive = min(seen, key=lambda point: (point.success < _SUCCESS, point.asks))
        truth = measure([(chosen.rule, chosen.label)], trees, pool)[0] if chosen else None
        return truth, measure([naive[:2]], trees, pool)[0]

    truths, controls = zip(*map(draw, progress(range(draws), draws, "draws")), strict=True)
    certified = [truth for truth in truths if truth]
    return _seldom_short(sum(truth.success < _SUCCESS for truth in certified), draws) | {
        "certified": len(certified),
        "mean_true_success": float(np.mean([truth.success for truth in certified])) if certified else None,
        "mean_true_asks": float(np.mean([truth.asks for truth in certified])) if certified else None,
        "success_alone": float(trees.run(NEVER, pool).success.mean()),
        "control_short": sum(control.success < _SUCCESS for control in controls),
    }


def coverage(draws: int, houses: int) -> dict[str, Any]:
    """Homes with ten routes each, and half as many offices, which the policy never saw, with two."""
    made = generate_houses("population", houses // 3, 10) + generate_houses("population", houses // 6, 2, "office")
    world = house_world(made)
    trees = EpisodeTrees(world, load_policy(DEMO_BUNDLE, "cpu"), world.episodes)
    pool, rng = np.arange(len(world.episodes)), np.random.default_rng(0)
    scenes = np.repeat(np.arange(len(made)), [len(house.episodes) for house in made])
    helping = ConfidenceRule(doubt=0.2)
    alone, helped = (_episode_scores(trees.rollouts(rule, pool)) for rule in (NEVER, helping))

    def named(episodes: np.ndarray, groups: np.ndarray, by: str) -> Rollouts:
        """What is drawn twice counts as two scenes or routes."""
        names = [EpisodeName(str(index), **{by: str(group)}) for index, group in enumerate(groups)]
        return replace(trees.rollouts(NEVER, episodes), names=names)

    def in_a_new_scene(calibration: Calibration) -> float:
        return float((np.bincount(scenes, alone <= calibration.threshold) / np.bincount(scenes)).mean())

    rows = []
    for _ in range(draws):
        members = [np.flatnonzero(scenes == scene) for scene in rng.integers(len(made), size=40)]
        by_scene = named(np.concatenate(members), np.repeat(np.arange(40), list(map(len, members))), "scene")
        # Three copies of each of 100 routes: the most that a route's episodes can depend on each other.
        by_route = named(rng.choice(pool, 100).repeat(3), np.arange(100).repeat(3), "route")
        assisted = trees.rollouts(helping, rng.choice(pool, 100))
        rows.append([
            in_a_new_scene(calibrate(by_scene, _ALPHA, unit="scene")),
            in_a_new_scene(calibrate(by_scene, _ALPHA)),
            np.mean(alone <= calibrate(by_route, _ALPHA, delta=_DELTA).threshold),
            np.mean(alone <= calibrate(by_route, _ALPHA).threshold),
            np.mean(helped <= calibrate(assisted, _ALPHA).threshold),
        ])  # fmt: skip
    scene, pooled, confident, average, under_help = np.array(rows).T
    return {
        "scene": _on_average(scene) | {"control_mean_coverage": float(pooled.mean())},
        "delta": _seldom_short(int((confident < 1 - _ALPHA).sum()), draws)
        | {"mean_coverage": float(confident.mean()), "control_short": int((average < 1 - _ALPHA).sum())},
        "under_help": _on_average(under_help),
    }


def _episode_scores(rollouts: Rollouts) -> np.ndarray:
    return episode_maxima(teacher_scores(Scorer().score_rollouts(rollouts), rollouts), rollouts)


def _seldom_short(short: int, draws: int) -> dict[str, Any]:
    holds = binomtest(short, draws, _DELTA, alternative="greater").pvalue >= _REJECT
    return {"draws": draws, "short": short, "holds": bool(holds)}


def _on_average(coverages: np.ndarray) -> dict[str, Any]:
    holds = ttest_1samp(coverages, 1 - _ALPHA, alternative="less").pvalue >= _REJECT
    return {"draws": len(coverages), "mean_coverage": float(coverages.mean()), "holds": bool(holds)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.guarantees", description=__doc__)
    parser.add_argument("--draws", type=int, default=200, help="of certification; coverage takes five times as many")
    parser.add_argument("--houses", type=int, default=300, help="in the population")
    parser.add_argument("--operator-error", type=float, default=0.0)
    parser.add_argument("--only", choices=("certification", "coverage"))
    arguments, results = parser.parse_args(), {}
    warnings.simplefilter("ignore", AskwiseWarning)
    if arguments.only != "coverage":
        results["certification"] = certification(arguments.draws, arguments.houses, arguments.operator_error)
    if arguments.only != "certification":
        results |= coverage(5 * arguments.draws, arguments.houses)
    print(json.dumps(results, indent=1))
    sys.exit(not all(result["holds"] for result in results.values()))


if __name__ == "__main__":
    main()
