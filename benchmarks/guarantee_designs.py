"""Awkward ways to gather calibration episodes, each over a pool of routes whose true rates are known exactly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from askwise import Gate, Rollouts
from askwise.certification.play_log import PlayLog
from askwise.certification.procedure import Bench, trial_gate
from askwise.certification.selection import Outcomes
from askwise.conditions import Driver
from askwise.conformal.asking.rules import ConfidenceRule
from askwise.rollouts.names import Names
from askwise_policies import DEMO_BUNDLE, Candidate, load_policy
from askwise_sim import Driving, Episode, GraphWorld, Oracle, Trip, run_episodes
from askwise_sim.certification.trees import EpisodeTrees
from askwise_sim.recording import as_rollouts
from askwise_sim.worlds.houses.generate import GeneratedHouse, house_world

HELPING = ConfidenceRule(doubt=0.2)


@dataclass(frozen=True)
class Design:
    copies: int = 1  # of every route: the most that a route's episodes can depend on each other
    favourite: int = 0  # further copies of one route
    several_right: bool = False
    any_right: bool = False  # the teacher drives by any right action, and not by the most probable
    max_steps: int = 15
    operator_error: float = 0.0


DESIGNS = {
    "plain": Design(),
    "repeated routes": Design(copies=3),
    "unequal routes": Design(favourite=100),
    "several right actions": Design(several_right=True),
    "any right action": Design(several_right=True, any_right=True),
    "truncated episodes": Design(max_steps=8),
    "fallible operator": Design(operator_error=0.05),
}


class _Lenient(GraphWorld):
    """Every move that ends nearer the goal is right."""

    def start(self, episode: Episode) -> Trip:
        trip: Any = super().start(episode)
        building, strict = self.buildings[episode.scene], trip.teacher

        def teacher(candidates: Sequence[Candidate]) -> list[int]:
            way = trip.teachers_way()
            left = building.distances[way[-1]]
            gaining = [
                at for at, one in enumerate(candidates) if one.path and left[building.node(one.id)] < left[way[0]]
            ]
            return gaining or strict(candidates)

        trip.teacher = teacher
        return trip


class _Contrary(Oracle):
    def answer(self, episode: str, step: int, right: Sequence[int], probabilities: np.ndarray, valid: Any) -> int:
        return min(right, key=probabilities.__getitem__)


class Drawn(NamedTuple):
    """An episode of the pool. What is drawn twice counts as two routes or scenes."""

    at: int
    route: str
    scene: str


class Pool:
    def __init__(self, houses: Sequence[GeneratedHouse], design: Design) -> None:
        world = house_world(houses)
        self.world = _Lenient(world.episodes, world.buildings, world.captions) if design.several_right else world
        self.design, self.policy, self.oracle = design, load_policy(DEMO_BUNDLE, "cpu"), Oracle(design.operator_error)
        self.all = np.arange(len(world.episodes))
        self.scenes = np.repeat(np.arange(len(houses)), [len(house.episodes) for house in houses])

    def driving(self, driver: Driver, gate: Gate | None = None, max_steps: int | None = None) -> Driving:
        oracle = self.oracle if gate else _Contrary() if self.design.any_right else Oracle()
        return Driving(driver, gate, oracle, max_steps or self.design.max_steps)

    def rollouts(self, driver: Driver, max_steps: int | None = None) -> Rollouts:
        driving = self.driving(driver, trial_gate(HELPING) if driver == "assisted" else None, max_steps)
        runs = list(run_episodes(self.world, self.policy, driving))
        return as_rollouts(runs, driving.conditions(self.world, self.policy))

    @cached_property
    def trees(self) -> EpisodeTrees:
        return EpisodeTrees(self.world, self.policy, self.world.episodes, self.oracle, self.design.max_steps)

    def draw(self, rng: np.random.Generator, count: int, by_scene: bool = False) -> list[Drawn]:
        """So many routes, or buildings with all their routes."""
        if by_scene:
            scenes = rng.integers(self.scenes.max() + 1, size=count)
            picks = [(at, str(n)) for n, scene in enumerate(scenes) for at in np.flatnonzero(self.scenes == scene)]
        else:
            picks = [(at, str(self.scenes[at])) for at in rng.choice(self.all, count)]
        drawn = [Drawn(int(at), str(route), scene) for route, (at, scene) in enumerate(picks)]
        return drawn * self.design.copies + drawn[:1] * self.design.favourite

    def mean(self, values: np.ndarray, by_scene: bool = False) -> float:
        return float((np.bincount(self.scenes, values) / np.bincount(self.scenes) if by_scene else values).mean())


def taken(whole: Rollouts, drawn: Sequence[Drawn]) -> Rollouts:
    at, routes, scenes = zip(*drawn, strict=True)
    return replace(whole.take(np.array(at)), names=Names(map(str, range(len(at))), scenes, routes))


class _SomeTrees:
    """The pool's trees, with episode i standing for `at[i]`."""

    def __init__(self, trees: EpisodeTrees, at: np.ndarray) -> None:
        self._trees, self._at = trees, at

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._trees, name)
        by_episode = name in ("run", "visits", "rollouts")
        return (lambda rule, episodes: method(rule, self._at[episodes])) if by_episode else method


class PoolBench(Bench[Drawn]):
    """Lets the product's own certification run on a draw, with each step of the pool computed only once."""

    def __init__(self, pool: Pool, drawn: Sequence[Drawn]) -> None:
        super().__init__(drawn, PlayLog())
        self._pool = pool

    def trees(self, episodes: Sequence[Drawn]) -> Any:
        return _SomeTrees(self._pool.trees, np.array([one.at for one in episodes]))

    def hinders_fitting(self) -> str:
        return ""

    def outcomes(self, gate: Gate, episodes: Sequence[Drawn]) -> Outcomes:
        return self._pool.trees.run(gate.driving_rule(), np.array([one.at for one in episodes]))

    def rollouts(self, gate: Gate, episodes: Sequence[Drawn]) -> Rollouts:
        pool, (at, routes, scenes) = self._pool, zip(*episodes, strict=True)
        conditions = pool.driving("assisted", gate).conditions(pool.world, pool.policy)
        names = Names(map(str, range(len(at))), scenes, routes)
        return replace(pool.trees.rollouts(gate.driving_rule(), np.array(at)), names=names, conditions=conditions)
