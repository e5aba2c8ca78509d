"""Each policy calibrated and evaluated alike, and its differences from the first."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from askwise.conformal.asking.gate import Gate
from askwise.conformal.evaluation import Tally, evaluate, tally
from askwise.conformal.fitting import calibrate
from askwise.conformal.scores import Score
from askwise.errors import AskwiseWarning, Cautions, InputError
from askwise.intervals import Interval, paired_interval
from askwise.rollouts.data import Rollouts

MEASURES = ("episode_coverage", "step_coverage", "mean_set_size", "ask_rate", "asks_per_episode")
_SHARES = ("episode_coverage", "step_coverage", "ask_rate")
_ALIKE = ("driver", "max_steps", "action_space", "world", "scenes", "motion", "answers")


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: Interval  # 95%, with routes as the independent unit


@dataclass(frozen=True)
class Row:
    policy: str
    score: Score
    alpha: float
    threshold: float
    measures: dict[str, Estimate]  # without those that cannot be had, such as a fitted rule's asks
    differences: dict[str, Estimate]  # this policy's minus the first's, on the same routes


@dataclass(frozen=True)
class Comparison:
    baseline: str
    episodes: int  # on which the figures were measured
    routes: int
    calibrated_on: str
    rows: list[Row]
    warnings: tuple[str, ...]


def compare(
    rollouts: Mapping[str, Rollouts],
    calibrating: Mapping[str, Rollouts] | None,
    scores: Sequence[Score],
    alphas: Sequence[float],
    seed: int = 0,
    **settings: Any,
) -> Comparison:
    """Without `calibrating`, the same random half of the routes calibrates each. `settings` are `calibrate`'s."""
    if len(rollouts) < 2:
        raise InputError("comparing needs the rollouts of at least two policies, one file each.")
    cautions, (baseline, *_) = Cautions(), rollouts
    testing, source = _on_shared_episodes(rollouts, cautions), "other rollouts"
    if calibrating is None:
        first = set(map(_key, testing[baseline].split(0.5, seed)[0].names))
        inside = {name: np.array([_key(one) in first for one in each.names]) for name, each in testing.items()}
        calibrating = {name: each.select(inside[name]) for name, each in testing.items()}
        testing, source = {name: each.select(~inside[name]) for name, each in testing.items()}, "the other routes"
    route_of = dict(zip(map(_key, testing[baseline].names), testing[baseline].route_numbers().tolist(), strict=True))
    routes = {name: np.array([route_of[_key(one)] for one in each.names]) for name, each in testing.items()}
    rows, said = [], set()
    for score, alpha in product(dict.fromkeys(scores), dict.fromkeys(alphas)):
        ratios: dict[str, dict[str, np.ndarray]] = {}
        for name, each in testing.items():
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", AskwiseWarning)
                try:
                    made = calibrate(calibrating[name], alpha, score=score, seed=seed, **settings)
                    result = evaluate(made, each)
                except InputError as error:
                    raise InputError(f"{name}: {error}") from None
            for one in caught:
                if (name, code := getattr(one.message, "code", "")) not in said and code:
                    said.add((name, code))
                    cautions.add(f"{name}, first at {score.upper()} and alpha {alpha:g}: {one.message}", code)
            counts = tally(Gate(made), each, made.method.score_rollouts(each), made.threshold)
            ratios[name] = _by_route(counts, routes[name])
            found = {m: Estimate(getattr(result, m), result.intervals[m]) for m in MEASURES if m in result.intervals}
            gaps = {m: _gap(ratios[name][m], ratios[baseline][m], m in _SHARES) for m in found if name != baseline}
            rows.append(Row(name, score, alpha, made.threshold, found, {m: g for m, g in gaps.items() if g}))
    return Comparison(baseline, len(route_of), len(set(route_of.values())), source, rows, cautions.raised())


def _key(name: Any) -> tuple[str | None, str]:
    return name.scene, name.episode


def _on_shared_episodes(rollouts: Mapping[str, Rollouts], cautions: Cautions) -> dict[str, Rollouts]:
    routes: dict[Any, tuple[str, str | None]] = {}
    for policy, each in rollouts.items():
        for name in each.names:
            if (other := routes.setdefault(_key(name), (policy, name.route)))[1] != name.route:
                raise InputError(
                    f"episode {name.episode} is on route {other[1]} for {other[0]} and on {name.route} for {policy}. "
                    "Run every policy on the same episodes."
                )
    if not (shared := set.intersection(*(set(map(_key, each.names)) for each in rollouts.values()))):
        raise InputError("no episode is in all the files, by its scene and name. Run every policy on the same ones.")
    if len(shared) < len(routes):
        cautions.add(
            f"{len(routes) - len(shared)} of {len(routes)} episodes were not run by every policy, and are left out.",
            "unshared_episodes",
        )
    for key in _ALIKE:
        if len({getattr(each.conditions, key) for each in rollouts.values()} - {None}) > 1:
            cautions.add(f"the rollouts differ in {key}, so more than the policies is compared.", "mixed_conditions")
    return {p: each.select(np.array([_key(name) in shared for name in each.names])) for p, each in rollouts.items()}


def _by_route(counts: Tally, routes: np.ndarray) -> dict[str, np.ndarray]:
    """For each measure, a row of numerators and a row of denominators."""
    scored = counts.labelled > 0
    shares = counts.covered / np.maximum(counts.labelled, 1)
    parts = {
        "episode_coverage": (shares == 1, scored),
        "step_coverage": (shares, scored),
        "mean_set_size": (counts.set_sizes, counts.steps),
        "ask_rate": (counts.asks, counts.steps),
        "asks_per_episode": (counts.asks, np.ones(len(routes))),
    }
    return {measure: np.array([np.bincount(routes, part) for part in pair]) for measure, pair in parts.items()}


def _gap(own: np.ndarray, first: np.ndarray, share: bool) -> Estimate | None:
    return None if np.isnan(first).any() else Estimate(*paired_interval(own, first, share))
