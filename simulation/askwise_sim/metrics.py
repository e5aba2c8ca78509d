"""Navigation metrics, for any world that can measure distances."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

_AVERAGED_AS = {"success": "success_rate", "oracle_success": "oracle_success_rate", "arrived": "arrival_rate"}


def path_metrics(
    distances: np.ndarray, length: float, shortest: float, radius: float, to_goal: np.ndarray | None = None
) -> dict[str, float]:
    """Score one path. `distances[i, j]` is from its i-th place to the j-th of the reference, the goal last."""
    to_goal = distances[:, -1] if to_goal is None else to_goal
    success = float(to_goal[-1] < radius)
    longer = max(length, shortest)
    return {
        "success": success,
        "oracle_success": float(to_goal.min() < radius),
        "spl": success * (shortest / longer if longer else 1.0),  # Anderson et al. 2018
        "nav_error": float(to_goal[-1]),
        "length": length,
        "ndtw": math.exp(-_warping_cost(distances) / (distances.shape[1] * radius)),  # Ilharco et al. 2019
    }


def _warping_cost(distances: np.ndarray) -> float:
    above = [0.0] + [math.inf] * distances.shape[1]
    for row in distances.tolist():
        current = [math.inf]
        for column, distance in enumerate(row):
            current.append(distance + min(above[column], above[column + 1], current[column]))
        above = current
    return above[-1]


def mean_metrics(paths: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Average the episodes' metrics. Collisions are summed instead, and timed episodes also give their speed in m/s."""
    totals = {name: sum(path[name] for path in paths) for name in paths[0]}
    means = {_AVERAGED_AS.get(name, name): total / len(paths) for name, total in totals.items()}
    if "collisions" in totals:
        means["collisions"] = round(totals["collisions"])
    if "seconds" in totals:
        means["seconds_per_episode"] = means["seconds"]
    if totals.get("seconds") and {"length", "seconds_looking"} <= set(totals):
        means["mean_speed"] = totals["length"] / totals["seconds"]
        means["looking_share"] = totals["seconds_looking"] / totals["seconds"]
    return means
