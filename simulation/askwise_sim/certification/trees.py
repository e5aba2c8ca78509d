"""The trees of continuations of a world's episodes.

A node is the episode core with a step in hand, and a child is a fork of it. The world forks its trip too, or
repeats the fork's actions from the start.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from askwise.certification.trees import ARRIVED, FAILED, UNKNOWN, Trees
from askwise.conformal.asking.features import step_features
from askwise.conformal.asking.rules import DrivingRule
from askwise.conformal.asking.trail import Trail
from askwise.rollouts.data import EpisodeName
from askwise_policies import Policy
from askwise_robot.episode import Navigation, Phase, whereabouts
from askwise_robot.pointing.ways import Way
from askwise_sim.oracle import Oracle
from askwise_sim.walk import Walk, decide_together, recovery
from askwise_sim.world import Episode, Trip, World

_BATCH = 64


class _Branch(NamedTuple):
    episode: Episode
    navigation: Navigation
    answer: Way | int | None  # the operator's, were it asked
    trail: Trail
    trip: Trip | None  # a fork of it, if repeating the actions would not give the same


class EpisodeTrees(Trees):
    """Node i is the start of `episodes[i]`."""

    def __init__(
        self,
        world: World,
        policy: Policy,
        episodes: Sequence[Episode],
        oracle: Oracle | None = None,
        max_steps: int | None = None,
        pacing: int = 0,
    ) -> None:
        super().__init__([EpisodeName(episode.id, episode.scene, episode.route) for episode in episodes])
        self.episodes = episodes
        self._world, self._policy, self._oracle = world, policy, oracle or Oracle()
        self._branches: list[_Branch] = []
        recovering: dict[str, Any] = recovery(world, helped=True) | {"pacing": pacing}
        for batch in world.batches(episodes, _BATCH):
            states = policy.reset_batch([episode.instruction for episode in batch])
            cores = [Navigation(state, None, max_steps or world.max_steps, **recovering) for state in states]
            roots = [Walk(world, episode, core, self._oracle) for episode, core in zip(batch, cores, strict=True)]
            self._add(roots, [Trail()] * len(roots))

    def _grow(self, edges: list[tuple[int, int]], rule: DrivingRule) -> None:
        waiting = iter(edges)
        for batch in self._world.batches([self._branches[node].episode for node, _ in edges], _BATCH):
            self._expand([next(waiting) for _ in batch])

    def _expand(self, edges: list[tuple[int, int]]) -> None:
        walks: list[Walk] = []
        trails, children = [], self._table["children"]
        for node, side in edges:
            branch = self._branches[node]
            walk = Walk(
                self._world, branch.episode, branch.navigation.fork(), self._oracle, branch.trip and branch.trip.fork()
            )
            if side:
                walk.navigation.ask("a rule on trial asks here")
            if walk.navigation.phase is Phase.ASKING:
                walk.say(branch.answer)
            walk.act()
            if walk.navigation.phase is Phase.ENDED:
                children[node, side] = ARRIVED if walk.metrics()["arrived"] else FAILED
            else:
                children[node, side] = len(self._branches) + len(walks)
                walks.append(walk)
                trails.append(branch.trail)
        if walks:
            self._add(walks, trails)

    def _add(self, walks: list[Walk], trails: list[Trail]) -> None:
        observations, first = decide_together(walks, self._policy, gated=False), len(self._branches)
        steps: list[Any] = [walk.navigation.current for walk in walks]
        probabilities = np.zeros((len(walks), max(len(step.candidates) for step in steps)))
        guided = np.array([step.source == "guidance" for step in steps])
        forced = np.array([walk.navigation.phase is Phase.ASKING for walk in walks])
        overrules, further = np.zeros((2, len(walks)), bool)
        (valid, right, stop), ends = np.zeros((3, *probabilities.shape), bool), []
        for row, (walk, step) in enumerate(zip(walks, steps, strict=True)):
            stops, position, points = whereabouts(step.candidates, observations[row].odometry)
            probabilities[row, : len(points)], valid[row, : len(points)] = (
                step.decision.probabilities,
                step.decision.valid,
            )
            right[row, walk.teacher], stop[row, stops] = True, True
            ends.append(np.where(step.decision.valid[:, None], points, position))
            trails[row] = trails[row].at(position, probabilities[row, stops].sum())
            answer = step.action if guided[row] else walk.answer()
            leg = walk.navigation.first_leg(answer) if isinstance(answer, Way) else None
            overrules[row], further[row] = (leg.action if leg else answer) != step.decision.best, leg is not None
            self._branches.append(_Branch(walk.episode, walk.navigation, answer, trails[row], walk.trip.fork()))
        self._store(
            first,
            probabilities=probabilities,
            valid=valid,
            right=right,
            features=step_features(probabilities, valid, stop, ends, trails),
            steps=np.array([len(walk.navigation.steps) for walk in walks]),
            overrules=overrules,
            forks=(overrules | further) & ~forced,
            guided=guided,
            forced=forced,
            children=np.full((len(walks), 2), UNKNOWN),
        )
