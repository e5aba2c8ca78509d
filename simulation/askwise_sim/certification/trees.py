"""Many ask rules on the same episodes, at the cost of a few runs.

A step has at most two continuations: the policy's best action, and the operator's answer. So an episode is a binary
tree, of which only the nodes that some rule reaches are ever computed. A node is the episode core with a step in hand,
and a child is a fork of it. The world repeats the fork's actions from the start, which is exact if it is
deterministic. No certificate rests on that: it comes from `run_episodes`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from askwise.certification.selection import Outcomes
from askwise.conformal.asking.features import STEP, blank_memory, remember, step_features
from askwise.conformal.asking.rules import DrivingRule, Situation
from askwise.conformal.asking.trail import Trail
from askwise.rollouts.data import EpisodeName, Rollouts
from askwise_policies import Policy
from askwise_robot.episode import Navigation, Phase, whereabouts
from askwise_sim.oracle import Oracle
from askwise_sim.walk import Walk, decide_together
from askwise_sim.world import Episode, World

_UNKNOWN, _FAILED, _ARRIVED = -1, -2, -3  # in place of a child's number
_BATCH = 64


class _Branch(NamedTuple):
    episode: Episode
    navigation: Navigation
    teacher: list[int]
    trail: Trail


class Visits(NamedTuple):
    """The steps of some walks, one row each."""

    walks: np.ndarray  # which of the walks
    nodes: np.ndarray
    memory: np.ndarray
    asked: np.ndarray


class EpisodeTrees:
    """Node i is the start of `episodes[i]`."""

    def __init__(
        self,
        world: World,
        policy: Policy,
        episodes: Sequence[Episode],
        oracle: Oracle | None = None,
        max_steps: int | None = None,
    ) -> None:
        self.episodes = episodes
        self._world, self._policy, self._oracle = world, policy, oracle or Oracle()
        self._branches: list[_Branch] = []
        self._table = {
            "probabilities": np.zeros((0, 0)),
            "valid": np.zeros((0, 0), bool),
            "right": np.zeros((0, 0), bool),
            "features": np.zeros((0, len(STEP))),
            "steps": np.zeros(0, int),
            "overrules": np.zeros(0, bool),
            "children": np.zeros((0, 2), int),
        }
        for batch in world.batches(episodes, _BATCH):
            states = policy.reset_batch([episode.instruction for episode in batch])
            cores = [Navigation(state, None, max_steps or world.max_steps) for state in states]
            roots = [Walk(world, episode, core, self._oracle) for episode, core in zip(batch, cores, strict=True)]
            self._add(roots, [Trail()] * len(roots))

    def run(self, rule: DrivingRule, episodes: np.ndarray) -> Outcomes:
        return self.walk(rule, episodes, blank_memory(len(episodes)))[0]

    def visits(self, rule: DrivingRule, episodes: np.ndarray) -> Visits:
        return self.walk(rule, episodes, blank_memory(len(episodes)))[1]

    def features(self, visits: Visits) -> np.ndarray:
        return np.hstack([self._table["features"][visits.nodes], visits.memory])

    def rollouts(self, rule: DrivingRule, episodes: np.ndarray) -> Rollouts:
        """The steps that the rule leads through. Their conditions are left unsaid."""
        visits = self.visits(rule, episodes)
        nodes = visits.nodes[visits.walks.argsort(kind="stable")]
        probabilities, valid, right = (self._table[name][nodes] for name in ("probabilities", "valid", "right"))
        names = [EpisodeName(e.id, e.scene, e.route) for e in map(self.episodes.__getitem__, episodes.tolist())]
        return Rollouts(probabilities, valid, right, np.bincount(visits.walks), names)

    def walk(
        self, rule: DrivingRule, nodes: np.ndarray, memory: np.ndarray, first: bool | None = None
    ) -> tuple[Outcomes, Visits]:
        """Follow the rule to the end from each node. `first` settles whether the first step asks."""
        outcomes = Outcomes(np.zeros(len(nodes)), np.zeros(len(nodes)))
        walks = np.arange(len(nodes))
        rows: list[tuple[np.ndarray, ...]] = []
        while len(nodes):
            table = self._table
            step = table["features"][nodes]
            if first is None or rows:
                seen = table["probabilities"][nodes], table["valid"][nodes], table["steps"][nodes]
                asked = rule.asks(Situation(*seen, features=np.hstack([step, memory])))
            else:
                asked = np.full(len(nodes), first)
            rows.append((walks, nodes, memory, asked))
            outcomes.asks[walks] += asked
            overruled = asked & table["overrules"][nodes]
            children = self._children(nodes, overruled.astype(int))
            outcomes.success[walks[children == _ARRIVED]] = 1
            going = children >= 0
            walks, nodes, memory = walks[going], children[going], remember(memory, step, asked, overruled)[going]
        return outcomes, Visits(*map(np.concatenate, zip(*rows, strict=True)))

    def _children(self, nodes: np.ndarray, sides: np.ndarray) -> np.ndarray:
        unknown = self._table["children"][nodes, sides] == _UNKNOWN
        edges = [divmod(edge, 2) for edge in np.unique(2 * nodes[unknown] + sides[unknown]).tolist()]
        waiting = iter(edges)
        for batch in self._world.batches([self._branches[node].episode for node, _ in edges], _BATCH):
            self._expand([next(waiting) for _ in batch])
        return np.asarray(self._table["children"][nodes, sides])

    def _expand(self, edges: list[tuple[int, int]]) -> None:
        walks: list[Walk] = []
        trails, children = [], self._table["children"]
        for node, side in edges:
            branch = self._branches[node]
            walk = Walk(self._world, branch.episode, branch.navigation.fork(), self._oracle)
            walk.teacher = branch.teacher
            if side:
                walk.navigation.ask("a rule on trial asks here")
            walk.act()
            if walk.navigation.phase is Phase.ENDED:
                children[node, side] = _ARRIVED if walk.metrics()["arrived"] else _FAILED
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
            self._branches.append(_Branch(walk.episode, walk.navigation, walk.teacher, trails[row]))
        self._store(
            first,
            probabilities=probabilities,
            valid=valid,
            right=right,
            features=step_features(probabilities, valid, stop, ends, trails),
            steps=np.array([len(walk.navigation.steps) for walk in walks]),
            overrules=np.array([walk.answer() != step.action for walk, step in zip(walks, steps, strict=True)]),
            children=np.full((len(walks), 2), _UNKNOWN),
        )

    def _store(self, first: int, **columns: np.ndarray) -> None:
        for name, rows in columns.items():
            column, end = self._table[name], first + len(rows)
            growth = [(0, end if end > len(column) else 0)]
            growth += [(0, max(new - old, 0)) for new, old in zip(rows.shape[1:], column.shape[1:], strict=True)]
            if np.any(growth):
                column = self._table[name] = np.pad(column, growth)
            column[(slice(first, end), *map(slice, rows.shape[1:]))] = rows
