"""The trees of continuations of a world's episodes.

A node is the trip machine with a step in hand, and a child is a fork of it. The world forks its trip too, or
repeats the fork's actions from the start.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from askwise.certification.trees import ARRIVED, FAILED, UNKNOWN, Trees
from askwise.conformal.asking.features import step_features
from askwise.conformal.asking.rules import DrivingRule
from askwise.conformal.asking.trail import Trail
from askwise.rollouts.data import EpisodeName
from askwise_policies import Policy
from askwise_robot.pointing.ways import Way
from askwise_robot.trip.codes import Phase
from askwise_robot.trip.events import Executed
from askwise_robot.trip.machine import TripMachine
from askwise_robot.trip.steps import whereabouts
from askwise_sim.oracle import Oracle
from askwise_sim.walk import Walk, begin_together, decide_together, trip_settings
from askwise_sim.world import NONE_RIGHT, Episode, Trip, World

_BATCH = 64


class _Branch(NamedTuple):
    episode: Episode
    machine: TripMachine
    answer: Way | int | None  # the operator's, were it asked
    trail: Trail  # up to and including this step
    earlier_trail: Trail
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
        settings = trip_settings(world, max_steps, helped=True, pacing=pacing)
        for batch in world.batches(episodes, _BATCH):
            roots = begin_together(world, batch, policy, None, settings, self._oracle)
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
            trip = branch.trip and branch.trip.fork()
            walk = Walk(self._world, branch.episode, branch.machine.fork(), self._oracle, trip)
            if side:
                walk.machine.ask_instead("a rule on trial asks here")
            if walk.machine.phase is Phase.ASKING:
                walk.say(branch.answer)
            executed = any(isinstance(event, Executed) for event in walk.act())
            if walk.machine.ended:
                children[node, side] = ARRIVED if walk.metrics()["arrived"] else FAILED
            else:
                children[node, side] = len(self._branches) + len(walks)
                walks.append(walk)
                trails.append(branch.trail if executed else branch.earlier_trail)
        if walks:
            self._add(walks, trails)

    def _add(self, walks: list[Walk], trails: list[Trail]) -> None:
        first = len(self._branches)
        decisions = decide_together(walks, self._policy, gated=False)
        steps = [decided.step for decided in decisions]
        # Where no candidate is right, a further masked one is, as in `Rollouts.missed`.
        width = max(len(step.candidates) for step in steps) + any(walk.teacher is NONE_RIGHT for walk in walks)
        probabilities = np.zeros((len(walks), width))
        guided = np.array([step.source == "guidance" for step in steps])
        forced = np.array([step.cause is not None for step in steps])
        overrules, further = np.zeros((2, len(walks)), bool)
        (valid, right, stop), ends = np.zeros((3, *probabilities.shape), bool), []
        for row, (walk, step) in enumerate(zip(walks, steps, strict=True)):
            stops, position, points = whereabouts(step.candidates, decisions[row].observation.odometry)
            probabilities[row, : len(points)], valid[row, : len(points)] = (
                step.decision.probabilities,
                step.decision.valid,
            )
            right[row, [len(points)] if walk.teacher is NONE_RIGHT else walk.teacher] = True
            stop[row, stops] = True
            ends.append(np.where(step.decision.valid[:, None], points, position))
            earlier = trails[row]
            trails[row] = earlier.at(position, probabilities[row, stops].sum())
            answer = step.action if guided[row] else walk.answer()
            leg = walk.machine.first_leg(answer) if isinstance(answer, Way) else None
            overrules[row] = (leg.action if leg else answer) != step.decision.best
            further[row] = leg is not None or step.own_move is not None  # then even agreeing changes the move
            self._branches.append(_Branch(walk.episode, walk.machine, answer, trails[row], earlier, walk.trip.fork()))
        self._store(
            first,
            probabilities=probabilities,
            valid=valid,
            right=right,
            features=step_features(probabilities, valid, stop, ends, trails),
            steps=np.array([step.number for step in steps]),
            overrules=overrules,
            forks=(overrules | further) & ~forced,
            guided=guided,
            forced=forced,
            children=np.full((len(walks), 2), UNKNOWN),
        )
