"""Certified success, and the asks that each family of rules needs, in R2R buildings that no fitting saw."""

import random
import warnings
from statistics import fmean
from typing import Any

import numpy as np

from askwise import AskwiseWarning, Gate, Rollouts, calibrate, evaluate
from askwise.certification.report import certification_report
from askwise.certification.selection import Point, asks_at
from askwise.conformal.asking.rules import DrivingRule
from askwise.intervals import rate_interval
from askwise_cli.output import print_table
from askwise_policies import load_policy
from askwise_sim import Driving, Episode, GraphWorld, RouteSplit, as_rollouts, certify, run_episodes
from askwise_sim.certification.trees import EpisodeTrees
from benchmarks.r2r.datasets import Dataset

_SUCCESS, _DELTA = 0.9, 0.05
_SPLITS = _RESAMPLES = 300
_ENCP = "alpha 0.1,"  # how the set-size rules at the paper's alpha are labelled


def certified(dataset: Dataset) -> dict[str, Any]:
    policy = load_policy(dataset.bundle)
    world, split, test = _split(dataset)
    result = certify(world, policy, _SUCCESS, _DELTA, split=split)
    rules = {family: [(point.rule, point.label) for point in points] for family, points in result.sweeps.items()}
    compared = {
        "encp": [rule for rule in rules["set_size"] if rule[1].startswith(_ENCP)],
        "confidence": rules["confidence"],
        "fitted": rules["fitted"],
    }
    held_out = [*split.certifying, *split.sets, *test]
    trees, everything = EpisodeTrees(world, policy, held_out), np.arange(len(held_out))
    outcomes = {
        family: {label: np.array(trees.run(rule, everything)) for rule, label in members}
        for family, members in rules.items()
    }
    by_label = {label: values for family in outcomes.values() for label, values in family.items()}

    def curve(members: list[tuple[DrivingRule, str]], weights: np.ndarray) -> list[Point]:
        return [Point(rule, label, *(by_label[label] @ weights / weights.sum()).tolist()) for rule, label in members]

    def asks(weights: np.ndarray) -> dict[str, Any]:
        return {name: asks_at(curve(members, weights), _SUCCESS) for name, members in compared.items()}

    routes, even = np.unique([episode.route for episode in held_out], return_inverse=True)[1], np.ones(len(held_out))
    count, rng = int(routes.max()) + 1, np.random.default_rng(0)
    at_90 = asks(even)
    resampled = [asks(rng.multinomial(count, np.full(count, 1 / count))[routes]) for _ in range(_RESAMPLES)]
    ratios = {
        name: {
            "ratio": at_90["fitted"] / at_90[name],
            "interval": np.quantile([one["fitted"] / one[name] for one in resampled], [0.025, 0.975]).tolist(),
        }
        for name in ("encp", "confidence")
    }
    details: dict[str, Any] = {
        "routes": result.routes | {"test": len({episode.route for episode in test})},
        "fitted_over": ratios,
        "asks_at_90_with_alpha_swept_too": asks_at(curve(rules["set_size"], even), _SUCCESS),
        "asks_at_90_on_the_test_routes": asks((everything >= len(held_out) - len(test)).astype(float)),
    }
    summary: dict[str, Any] = {"asks_at_90": at_90, "certified_test_success": None, "assisted_episode_coverage": None}
    made, chosen = result.calibration, result.verdict.chosen
    statement = made.guarantee.statement if made else "Nothing could be certified."
    if made and chosen:
        made.save(dataset.folder / "certified.json")
        driving = Driving("assisted", Gate.load(dataset.folder / "certified.json"))
        conditions = driving.conditions(world, policy)
        tested, calibrated = (list(run_episodes(world, policy, driving, part)) for part in (test, split.sets))
        arrived, rollouts = np.array([run.metrics["success"] for run in tested]), as_rollouts(tested, conditions)
        summary["certified_test_success"] = float(arrived.mean())
        summary["assisted_episode_coverage"] = _mean_coverage(as_rollouts(tested + calibrated, conditions))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AskwiseWarning)  # that a fitted rule's asks are not replayed
            own = evaluate(made, rollouts)
        details |= {
            "rule": chosen.label,
            "certificate": made.certificate,
            "test_success_interval": rate_interval(arrived, np.ones(len(arrived)), rollouts.route_numbers()),
            "test_asks_per_episode": fmean(run.asks for run in tested),
            "test_coverage_of_this_file": own.episode_coverage,
            "test_coverage_interval": own.intervals["episode_coverage"],
        }
    sweeps = {family: curve(members, even) for family, members in rules.items()}
    page = certification_report(result.verdict, sweeps, _SUCCESS, statement, result.warnings, "all held-out routes")
    page.save(dataset.folder / "certified.html")
    print(f"\n== {dataset.name}: certified help, in val-unseen buildings that no fitting saw\n{statement}")
    print_table([*((f"asks_at_90 {name}", value) for name, value in at_90.items()), *list(summary.items())[1:]])
    return summary | {"certification": details}


def _split(dataset: Dataset) -> tuple[GraphWorld, RouteSplit, list[Episode]]:
    """Val-seen and every third val-unseen building fit. The other buildings' routes certify, calibrate and test."""
    seen, unseen = (dataset.world(name).open() for name in ("val_seen", "val_unseen"))
    assert isinstance(seen, GraphWorld) and isinstance(unseen, GraphWorld) and seen.captions and unseen.captions
    world = GraphWorld(
        [*seen.episodes, *unseen.episodes], {**seen.buildings, **unseen.buildings}, {**seen.captions, **unseen.captions}
    )
    held_out = set(unseen.buildings) - set(sorted(unseen.buildings)[::3])
    routes = sorted({episode.route for episode in unseen.episodes if episode.scene in held_out})
    random.Random(0).shuffle(routes)
    fifth = len(routes) // 5
    parts = map(set, (routes[: 2 * fifth], routes[2 * fifth : 3 * fifth], routes[3 * fifth :]))
    certifying, sets, test = ([e for e in unseen.episodes if e.route in part] for part in parts)
    return world, RouteSplit([e for e in world.episodes if e.scene not in held_out], certifying, sets), list(test)


def _mean_coverage(assisted: Rollouts) -> float:
    """Over random halvings, by route, of assisted runs on routes that had no part in choosing the rule."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AskwiseWarning)
        halves = (assisted.split(0.5, seed) for seed in range(_SPLITS))
        return fmean(evaluate(calibrate(first), second).episode_coverage or 0.0 for first, second in halves)
