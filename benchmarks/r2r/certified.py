"""Certified success, and the asks that each family of rules needs, in R2R buildings that no fitting saw."""

import random
import warnings
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from askwise import AskwiseWarning, Calibration, Gate, Rollouts, calibrate, evaluate
from askwise.certification.report import certification_report
from askwise.certification.selection import Family, Point, asks_at
from askwise.certification.units import numbered
from askwise.conditions import Answers
from askwise.conformal.scores import Weight, episode_maxima
from askwise.intervals import rate_interval
from askwise_cli.output import print_table
from askwise_policies import Policy, load_policy
from askwise_sim import Driving, Episode, GraphWorld, Oracle, RouteSplit, World, as_rollouts, certify, run_episodes
from askwise_sim.certification.trees import EpisodeTrees
from benchmarks.r2r.datasets import Dataset
from benchmarks.r2r.field import DELTA, SUCCESS, over_many_splits, set_sizes, steered

_SPLITS = _RESAMPLES = 300
# Each with its family, and how its rules' labels start.
_COMPARED: tuple[tuple[str, Family, str], ...] = (
    ("encp", "set_size", "alpha 0.1,"),
    ("confidence", "confidence", ""),
    ("fitted", "fitted", ""),
)


def certified(dataset: Dataset) -> dict[str, Any]:
    policy, (world, split, test) = load_policy(dataset.bundle), _split(dataset)
    step, step_draws = _with_answers(dataset, world, policy, split, test, "step")
    place, place_draws = _with_answers(dataset, world, policy, split, test, "place")
    for details, draws in ((step, step_draws), (place, place_draws)):
        details["fitted_over"] = {name: _ratio(draws["fitted"], draws[name]) for name in ("encp", "confidence")}
    place["fitted_over"]["encp_with_one_step"] = _ratio(place_draws["fitted"], step_draws["encp"])
    summary = {name: step.pop(name, None) for name in ("certified_test_success", "assisted_episode_coverage")}
    for details, suffix in ((step, ""), (place, "_pointing")):
        summary[f"asks_at_90{suffix}"] = details.pop("asks_at_90")
        summary[f"certified_asks{suffix}"] = details["many_splits"]["asks"]
    summary |= {f"steered_{name}": step.get("steered", {}).get(name) for name in ("success", "asks")}
    print_table(
        (f"{name} {part}".strip(), value)
        for name, values in summary.items()
        for part, value in (values.items() if isinstance(values, dict) else [("", values)])
    )
    unseen = [episode for episode in world.episodes if episode.scene not in policy.training_scenes]
    alone = as_rollouts(list(run_episodes(world, policy, episodes=unseen)), Driving().conditions(world, policy))
    return summary | {"certification": step, "certification_pointing": place, "set_sizes": set_sizes(alone)}


def _ratio(asks: np.ndarray, others: np.ndarray) -> dict[str, Any]:
    """From the asks on the routes as they are, followed by those on each resample of them."""
    ratios = asks / others
    return {"ratio": float(ratios[0]), "interval": np.quantile(ratios[1:], [0.025, 0.975]).tolist()}


def _with_answers(
    dataset: Dataset, world: World, policy: Policy, split: RouteSplit[Episode], test: list[Episode], answers: Answers
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The figures, and each family's asks at the target for `_ratio`."""
    oracle, stem = Oracle(answers=answers), "certified" if answers == "step" else "certified_pointing"
    result = certify(world, policy, SUCCESS, DELTA, split=split, oracle=oracle)
    held_out = [*split.certifying, *split.sets, *test]
    trees, everything = EpisodeTrees(world, policy, held_out, oracle), np.arange(len(held_out))
    table = {(f, p.label): np.array(trees.run(p.rule, everything)) for f, ps in result.sweeps.items() for p in ps}

    def curve(family: Family, weights: np.ndarray, start: str = "") -> list[Point]:
        points = (point for point in result.sweeps[family] if point.label.startswith(start))
        return [Point(*p[:2], *(table[family, p.label] @ weights / weights.sum()).tolist()) for p in points]

    def asks(weights: np.ndarray) -> dict[str, Any]:
        return {name: asks_at(curve(family, weights, start), SUCCESS) for name, family, start in _COMPARED}

    routes, even = numbered([episode.route for episode in held_out]), np.ones(len(held_out))
    count, rng = int(routes.max()) + 1, np.random.default_rng(0)
    draws = [asks(even), *(asks(rng.multinomial(count, np.full(count, 1 / count))[routes]) for _ in range(_RESAMPLES))]
    details: dict[str, Any] = {
        "routes": result.routes | {"test": len({episode.route for episode in test})},
        "asks_at_90": draws[0],
        "asks_at_90_with_alpha_swept_too": asks_at(curve("set_size", even), SUCCESS),
        "asks_at_90_on_the_test_routes": asks((everything >= len(held_out) - len(test)).astype(float)),
        "many_splits": over_many_splits(result, table, held_out),
    }
    made, chosen = result.calibration, result.verdict.chosen
    statement = made.guarantee.statement if made else "Nothing could be certified."
    if made and chosen:
        made.save(dataset.folder / f"{stem}.json")
        gate = Gate.load(dataset.folder / f"{stem}.json")
        details |= {"rule": chosen.label, "certificate": made.certificate, "weight": made.method.weight}
        details |= _on_the_test_routes(world, policy, gate, oracle, split.sets, test)
        details["steered"] = steered(gate, trees)
    sweeps = {family: curve(family, even) for family in result.sweeps}
    page = certification_report(result.verdict, sweeps, SUCCESS, statement, result.warnings, "all held-out routes")
    page.save(dataset.folder / f"{stem}.html")
    print(f"\n== {dataset.name}: answers by {answers}, in val-unseen buildings that no fitting saw\n{statement}")
    return details, {name: np.array([draw[name] for draw in draws], dtype=float) for name in draws[0]}


def _on_the_test_routes(
    world: World, policy: Policy, gate: Gate, oracle: Oracle, sets: Sequence[Episode], test: Sequence[Episode]
) -> dict[str, Any]:
    driving = Driving("assisted", gate, oracle)
    conditions = driving.conditions(world, policy)
    tested, calibrated = (list(run_episodes(world, policy, driving, part)) for part in (test, sets))
    arrived, rollouts = np.array([run.metrics["arrived"] for run in tested]), as_rollouts(tested, conditions)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AskwiseWarning)  # that a fitted rule's asks are not replayed
        own = evaluate(gate.calibration, rollouts)
    return {
        "certified_test_success": float(arrived.mean()),
        "assisted_episode_coverage": _mean_coverage(
            as_rollouts(tested + calibrated, conditions), gate.calibration.method.weight
        ),
        "test_success_interval": rate_interval(arrived, np.ones(len(arrived)), rollouts.route_numbers()),
        "test_asks_per_episode": fmean(run.asks for run in tested),
        "test_coverage_of_this_file": own.episode_coverage,
        "test_coverage_interval": own.intervals["episode_coverage"],
    }


def _split(dataset: Dataset) -> tuple[GraphWorld, RouteSplit[Episode], list[Episode]]:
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


def _mean_coverage(assisted: Rollouts, weight: Weight) -> float:
    """Over random halvings, by route, of assisted episodes on routes that had no part in choosing the rule."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AskwiseWarning)
        halves = (assisted.split(0.5, seed) for seed in range(_SPLITS))
        return fmean(_coverage(calibrate(first, weight=weight), second) for first, second in halves)


def _coverage(made: Calibration, rollouts: Rollouts) -> float:
    return float(np.mean(episode_maxima(made.method.of_teacher(rollouts)[0], rollouts) <= made.threshold))
