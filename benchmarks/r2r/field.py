"""What a certificate costs over many splits of the held-out routes, steering, and the sizes of the sets."""

import random
import warnings
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any, cast

import numpy as np

from askwise import AskwiseWarning, Gate, Rollouts, Steering, calibrate
from askwise.certification.procedure import Certification
from askwise.certification.selection import Trial, ladder
from askwise.certification.units import numbered
from askwise.conformal.evaluation import tally
from askwise_sim import Episode
from askwise_sim.certification.trees import EpisodeTrees
from benchmarks.resampling import Table, certified_on, members

SUCCESS, DELTA = 0.9, 0.05
_SPLITS, _DRAWS = 100, 200


def over_many_splits(result: Certification, table: Table, held_out: Sequence[Episode]) -> dict[str, Any]:
    """The rules and their family stay as the fitting routes made them, and the certifying routes change.

    A split measures its rule on the routes that it left out. A draw is with replacement, so the truth is the mean over
    all routes, and is known exactly.
    """
    routes, rng = members(numbered([episode.route for episode in held_out])), np.random.default_rng(0)
    every = {family: ladder(points) for family, points in result.sweeps.items()}
    family, count = result.verdict.trials[0].family, result.verdict.routes

    def measured(trial: Trial | None, on: Sequence[int] | np.ndarray) -> np.ndarray:
        """With no certificate, the robot is taken to ask at every step."""
        values = (
            table[trial.family, trial.label] if trial else table["confidence", result.sweeps["confidence"][0].label]
        )
        return np.mean([values[:, routes[route]].mean(axis=1) for route in on], axis=0)

    now, released, truths = [], [], []
    for seed in range(_SPLITS):
        first, rest = np.split(rng.permutation(len(routes)), [count])
        drawn = [routes[route] for route in first]
        now.append(measured(certified_on({family: every[family]}, table, drawn, SUCCESS, DELTA, seed), rest))
        released.append(measured(certified_on(every, table, drawn, SUCCESS, DELTA, seed, "hoeffding-bentkus"), rest))
    for seed in range(_DRAWS):
        drawn = [routes[route] for route in rng.integers(len(routes), size=count)]
        if trial := certified_on({family: every[family]}, table, drawn, SUCCESS, DELTA, seed):
            truths.append(measured(trial, range(len(routes)))[0])
    (success, asks), (old_success, old_asks) = np.mean(now, axis=0).tolist(), np.mean(released, axis=0).tolist()
    return {
        "family": family,
        "splits": _SPLITS,
        "asks": asks,
        "success": success,
        "hoeffding_bentkus_with_delta_split": {"asks": old_asks, "success": old_success},
        "draws": _DRAWS,
        "draws_certified": len(truths),
        "draws_short": sum(bool(truth < SUCCESS) for truth in truths),
    }


def steered(gate: Gate, trees: EpisodeTrees) -> dict[str, Any]:
    """One building after another, and within each in a seeded order."""
    order = random.Random(0).sample(range(len(trees.episodes)), len(trees.episodes))
    steering = Steering(SUCCESS, gate)
    for trip in sorted(order, key=lambda trip: trees.episodes[trip].scene):
        (arrived,), (asks,) = trees.run(steering.begin(str(trip)).driving_rule(), np.array([trip]))
        steering.end(str(trip), int(asks))
        steering.verdict(str(trip), bool(arrived))
    status = steering.status()
    return {"trips": status.trips, "success": status.success, "asks": status.asks_per_episode}


def set_sizes(rollouts: Rollouts) -> dict[str, Any]:
    """Means over random halvings by route, with the paper's weight and with the one that `auto` picks."""
    measures, rows = ("episode_coverage", "mean_set_size", "mean_candidates", "full_set_share"), defaultdict(list)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AskwiseWarning)
        for seed, weight in product(range(_SPLITS), ("confidence", "auto")):
            first, second = rollouts.split(0.5, seed)
            made = calibrate(first, weight=cast(Any, weight), seed=seed)
            figures = tally(Gate(made), second, made.method.score_rollouts(second), made.threshold).figures()
            rows[weight].append([*(getattr(figures, name) for name in measures), made.method.weight == "none"])
    names = (*measures, "unweighted_share")
    return {weight: dict(zip(names, np.mean(row, axis=0).tolist(), strict=True)) for weight, row in rows.items()}
