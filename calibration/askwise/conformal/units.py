"""Which scores count as independent, and so which of them is the threshold."""

import math
from dataclasses import dataclass
from typing import get_args

import numpy as np

from askwise.conformal.guarantee import Unit
from askwise.conformal.quantile import (
    check_delta,
    confident_rank,
    conformal_rank,
    hierarchical_rank,
    least_confident_sample,
    least_sample,
)
from askwise.errors import InputError
from askwise.rollouts.names import Names


@dataclass(frozen=True)
class Ranking:
    """Sorted scores, from which the threshold for any alpha can be read."""

    scores: np.ndarray  # in rising order
    unit: str  # what is counted: step, episode, route or scene
    delta: float | None = None
    groups: np.ndarray | None = None  # each score's scene or route, numbered from 0, where each group weighs the same

    @property
    def count(self) -> int:
        """The number of independent units."""
        return len(self.scores) if self.groups is None else int(self.groups.max()) + 1

    def rank(self, alpha: float) -> int:
        """The threshold's position among the scores, from 1. It is past the last if there are too few."""
        if self.groups is not None:
            return hierarchical_rank(self.groups, alpha)
        return confident_rank(self.count, alpha, self.delta) if self.delta else conformal_rank(self.count, alpha)

    def threshold(self, alpha: float) -> float:
        """The threshold for this alpha, or infinity if there are too few scores."""
        rank = self.rank(alpha)
        return math.inf if rank > len(self.scores) else float(self.scores[rank - 1])

    def need(self, alpha: float) -> str:
        """Say how many units this alpha needs."""
        if self.delta:
            least = least_confident_sample(alpha, self.delta)
            return f"alpha {alpha:g} with delta {self.delta:g} needs at least {least} routes"
        return f"alpha {alpha:g} needs at least {least_sample(alpha)} {self.unit}s"


def check_delta_fits(unit: Unit, delta: float | None) -> None:
    """Raise `InputError` for an unknown unit, or for one that does not combine with a delta."""
    if unit not in get_args(Unit):
        raise InputError(f"unit must be episode, route, scene or step, not {unit!r}.")
    if delta is not None:
        check_delta(delta)
        if unit != "episode":
            raise InputError(f"delta counts independent routes, and does not combine with unit {unit}. Leave one out.")


def check_scenes_named(names: Names) -> None:
    """Raise `InputError` unless every episode names its scene."""
    if unnamed := names.scenes.count(None):
        raise InputError(
            f"unit scene needs every episode's building, and {unnamed} name none, such as "
            f"{names.episodes[names.scenes.index(None)]}. Give each a 'scene'."
        )


def rank_scores(scores: np.ndarray, names: Names, unit: Unit, delta: float | None, seed: int) -> Ranking:
    """Sort the episodes' scores, counted by this unit."""
    if unit in ("scene", "route"):
        order, groups = scores.argsort(kind="stable"), names.scene_numbers if unit == "scene" else names.route_numbers
        return Ranking(scores[order], unit, groups=groups()[order])
    if delta is None:
        return Ranking(np.sort(scores), "episode")
    # A route's episodes fail together, so the Beta law holds only for one of each.
    return Ranking(np.sort(scores[one_of_each(names.route_numbers(), seed)]), "route", delta)


def one_of_each(routes: np.ndarray, seed: int) -> np.ndarray:
    """The position of a random episode of each route."""
    shuffled = np.random.default_rng(seed).permutation(len(routes))
    return np.asarray(shuffled[np.unique(routes[shuffled], return_index=True)[1]])


def some_scenes(names: Names, seed: int, share: float = 0.5) -> np.ndarray:
    """A mask of a random share of the scenes. The rest must be as new to a learned weight as the next building."""
    scenes = names.scene_numbers()
    count = int(scenes.max()) + 1
    if count < 2:
        raise InputError("all episodes share one scene, so they cannot be split. Record more scenes.")
    return np.random.default_rng(seed).permutation(count)[scenes] < max(int(share * count), 1)
