"""The trees of all the ways in which a world's episodes can continue, with and without an ask at each step.

A node is a trip machine that has decided a step, and a child is a fork of it. The world forks its trip too, or repeats
the fork's actions from the start.

Each batch of nodes goes into the log of plays. A node that is read back from there has no machine, and gets one only if
a new branch is wanted from it, by repeating the steps that lead to it.
"""

import base64
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from askwise.certification.play_log import PlayLog, digest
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
from askwise_sim.live_episode import LiveEpisode, begin_together, decide_together, trip_settings
from askwise_sim.oracle import Oracle
from askwise_sim.world import NONE_RIGHT, Episode, Trip, World

_BATCH = 64
_GOES_ON = 0  # beside ARRIVED and FAILED: the episode has a further step
_Edge = tuple[int, int]  # a node, and 1 for the operator's side or else 0
_Columns = dict[str, np.ndarray]


class _Branch(NamedTuple):
    machine: TripMachine
    answer: Way | int | None  # what the operator would say here
    trail: Trail  # up to and including this step
    earlier_trail: Trail
    trip: Trip | None  # a fork of it, if repeating the actions would not give the same


class _Growth(NamedTuple):
    """What a batch of edges, or of episodes' starts, leads to."""

    endings: list[int]  # of each
    columns: _Columns  # these two are of the new nodes, one for each that goes on
    branches: Sequence[_Branch | None]


class EpisodeTrees(Trees):
    """The trees of a world's episodes, which grow as rules visit them. Node i is the start of `episodes[i]`."""

    def __init__(
        self,
        world: World,
        policy: Policy,
        episodes: Sequence[Episode],
        oracle: Oracle | None = None,
        max_steps: int | None = None,
        pacing: int = 0,
        log: PlayLog | None = None,
    ) -> None:
        super().__init__([EpisodeName(episode.id, episode.scene, episode.route) for episode in episodes])
        self.episodes = episodes
        self._world, self._policy, self._oracle = world, policy, oracle or Oracle()
        self._settings = trip_settings(world, max_steps, helped=True, pacing=pacing)
        self._log = log or PlayLog()
        self._key = digest([episode.id for episode in episodes])  # names all the growth so far
        self._branches: list[_Branch | None] = []
        self._episode_of = list(episodes)  # for each node
        self._parents: dict[int, _Edge] = {}
        for batch in world.batches(episodes, _BATCH):
            self._add(self._logged(len(batch), partial(self._begin, batch)))

    def _grow(self, edges: list[_Edge], rule: DrivingRule) -> None:
        for batch in self._batches(edges):
            growth = self._logged(batch, partial(self._follow, batch))
            for edge, ending in zip(batch, growth.endings, strict=True):
                self._table["children"][edge] = len(self._episode_of) if ending == _GOES_ON else ending
                if ending == _GOES_ON:
                    self._parents[len(self._episode_of)] = edge
                    self._episode_of.append(self._episode_of[edge[0]])
            self._add(growth)

    def _batches(self, edges: list[_Edge]) -> list[list[_Edge]]:
        waiting = iter(edges)
        batches = self._world.batches([self._episode_of[node] for node, _ in edges], _BATCH)
        return [[next(waiting) for _ in batch] for batch in batches]

    def _add(self, growth: _Growth) -> None:
        if growth.branches:
            self._store(len(self._branches), **growth.columns)
            self._branches += growth.branches

    def _logged(self, what: Any, grow: Callable[[], _Growth]) -> _Growth:
        """The growth that an earlier attempt recorded at this point, or else a new one."""
        if self._log.keeps:
            self._key = digest([self._key, what])
        if found := self._log.find(self._key):
            endings, packed = found
            return _Growth(endings, _unpacked(packed), [None] * endings.count(_GOES_ON))
        growth = grow()
        packed = _packed(growth.columns) if self._log.keeps else None
        self._log.add(self._key, [growth.endings, packed], plays=len(growth.endings) - len(growth.branches))
        return growth

    def _begin(self, episodes: Sequence[Episode]) -> _Growth:
        under_way = begin_together(self._world, episodes, self._policy, None, self._settings, self._oracle)
        return _Growth([_GOES_ON] * len(under_way), *self._decide(under_way, [Trail()] * len(under_way)))

    def _follow(self, edges: list[_Edge]) -> _Growth:
        self._revive([node for node, _ in edges])
        under_way, trails, endings = [], [], []
        for node, side in edges:
            branch = self._branches[node]
            assert branch
            trip = branch.trip and branch.trip.fork()
            live = LiveEpisode(self._world, self._episode_of[node], branch.machine.fork(), self._oracle, trip)
            if side:
                live.machine.ask_instead("a rule on trial asks here")
            if live.machine.phase is Phase.ASKING:
                live.say(branch.answer)
            executed = any(isinstance(event, Executed) for event in live.act())
            if live.machine.ended:
                endings.append(ARRIVED if live.metrics()["arrived"] else FAILED)
            else:
                endings.append(_GOES_ON)
                under_way.append(live)
                trails.append(branch.trail if executed else branch.earlier_trail)
        return _Growth(endings, *self._decide(under_way, trails)) if under_way else _Growth(endings, {}, [])

    def _revive(self, nodes: list[int]) -> None:
        """Give a machine to each of these nodes that was read from the log, and so to those that lead to it."""
        generations = []
        while nodes := sorted({node for node in nodes if self._branches[node] is None}):
            generations.append(nodes)
            nodes = [self._parents[node][0] for node in nodes if node in self._parents]
        for generation in reversed(generations):
            lacking = [node for node in generation if self._branches[node] is None]
            roots = [node for node in lacking if node not in self._parents]
            waiting = iter(roots)
            for episodes in self._world.batches([self.episodes[root] for root in roots], _BATCH):
                for branch in self._begin(episodes).branches:
                    self._branches[next(waiting)] = branch
            for edges in self._batches([self._parents[node] for node in lacking if node in self._parents]):
                growth = self._follow(edges)
                branches = iter(growth.branches)
                for edge, ending in zip(edges, growth.endings, strict=True):
                    # A world that is random may end sooner this time. The step before then stands in for this one.
                    revived = next(branches) if ending == _GOES_ON else self._branches[edge[0]]
                    self._branches[self._table["children"][edge]] = revived

    def _decide(self, under_way: list[LiveEpisode], trails: list[Trail]) -> tuple[_Columns, list[_Branch]]:
        branches = []
        decisions = decide_together(under_way, self._policy, gated=False)
        steps = [decided.step for decided in decisions]
        # Where no candidate is right, a further masked one is, as in `Rollouts.missed`.
        width = max(len(step.candidates) for step in steps) + any(live.teacher is NONE_RIGHT for live in under_way)
        probabilities = np.zeros((len(under_way), width))
        guided = np.array([step.source == "guidance" for step in steps])
        forced = np.array([step.cause is not None for step in steps])
        overrules, further = np.zeros((2, len(under_way)), bool)
        (valid, right, stop), ends = np.zeros((3, *probabilities.shape), bool), []
        for row, (live, step) in enumerate(zip(under_way, steps, strict=True)):
            stops, position, points = whereabouts(step.candidates, decisions[row].observation.odometry)
            probabilities[row, : len(points)], valid[row, : len(points)] = (
                step.decision.probabilities,
                step.decision.valid,
            )
            right[row, [len(points)] if live.teacher is NONE_RIGHT else live.teacher] = True
            stop[row, stops] = True
            ends.append(np.where(step.decision.valid[:, None], points, position))
            earlier = trails[row]
            trails[row] = earlier.at(position, probabilities[row, stops].sum())
            answer = step.action if guided[row] else live.answer()
            leg = live.machine.first_leg(answer) if isinstance(answer, Way) else None
            overrules[row] = (leg.action if leg else answer) != step.decision.best
            further[row] = leg is not None or step.own_move is not None  # then even agreeing changes the move
            branches.append(_Branch(live.machine, answer, trails[row], earlier, live.trip.fork()))
        columns = {
            "probabilities": probabilities,
            "valid": valid,
            "right": right,
            "features": step_features(probabilities, valid, stop, ends, trails),
            "steps": np.array([step.number for step in steps]),
            "overrules": overrules,
            "forks": (overrules | further) & ~forced,
            "guided": guided,
            "forced": forced,
            "children": np.full((len(under_way), 2), UNKNOWN),
        }
        return columns, branches


def _packed(columns: _Columns) -> dict[str, Any]:
    return {name: [one.dtype.str, one.shape, base64.b64encode(one.tobytes()).decode()] for name, one in columns.items()}


def _unpacked(packed: dict[str, Any]) -> _Columns:
    return {
        name: np.frombuffer(base64.b64decode(data), kind).reshape(size) for name, (kind, size, data) in packed.items()
    }
