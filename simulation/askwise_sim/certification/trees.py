"""Many ask rules on the same episodes, at the cost of a few runs.

A step has at most two continuations: the policy's best action, and the operator's answer. So an episode is a binary
tree, of which only the nodes that some rule reaches are ever computed. A branch is reached by repeating its actions
from the start, which is exact in a deterministic world. No certificate rests on that: it comes from `run_episodes`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from askwise.certification.selection import Outcomes
from askwise.conformal.asking.features import STEP, blank_memory, remember, step_features
from askwise.conformal.asking.rules import DrivingRule, Situation
from askwise.conformal.asking.trail import Trail
from askwise.distribution import as_row, from_logits
from askwise.errors import InputError
from askwise.rollouts.data import EpisodeName, Rollouts
from askwise_policies.observation import Candidate
from askwise_policies.policy import Policy, scored_candidates
from askwise_robot.episode import MAX_STEPS, whereabouts
from askwise_sim.oracle import Oracle
from askwise_sim.world import Episode, Trip, World

_UNKNOWN, _FAILED, _ARRIVED = -1, -2, -3  # in place of a child's number
_BATCH = 64
_Move = tuple[Candidate, int]


class _Branch(NamedTuple):
    episode: Episode
    moves: tuple[_Move, ...]
    trail: Trail
    policy_state: Any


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
        max_steps: int = MAX_STEPS,
    ) -> None:
        self.episodes = episodes
        self._world, self._policy, self._oracle, self._max_steps = world, policy, oracle or Oracle(), max_steps
        self._branches: list[tuple[_Branch, _Move, _Move | None]] = []  # with the policy's and the operator's move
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
            roots = [_Branch(episode, (), Trail(), state) for episode, state in zip(batch, states, strict=True)]
            self._add(roots, [world.start(episode) for episode in batch])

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
        for batch in self._world.batches([self._branches[node][0].episode for node, _ in edges], _BATCH):
            self._expand([next(waiting) for _ in batch])
        return np.asarray(self._table["children"][nodes, sides])

    def _expand(self, edges: list[tuple[int, int]]) -> None:
        branches: list[_Branch] = []
        trips, children = [], self._table["children"]
        for node, side in edges:
            branch, best, answer = self._branches[node]
            move = answer if side else best
            if move is None:  # the operator aborted
                children[node, side] = _FAILED
                continue
            moves, trip = branch.moves if move[0].stop else (*branch.moves, move), self._world.start(branch.episode)
            for candidate, index in moves:
                trip.execute(candidate, index)
            if move[0].stop or len(moves) >= self._max_steps:
                children[node, side] = _ARRIVED if trip.metrics()["success"] else _FAILED
            else:
                children[node, side] = len(self._branches) + len(branches)
                branches.append(branch._replace(moves=moves))
                trips.append(trip)
        if branches:
            self._add(branches, trips)

    def _add(self, branches: list[_Branch], trips: list[Trip]) -> None:
        observations = [trip.observe() for trip in trips]
        inferences = self._policy.infer_batch([branch.policy_state for branch in branches], observations)
        scored = list(map(scored_candidates, inferences, observations))
        logits = np.full((len(trips), max(map(len, scored))), -np.inf)
        for row, inference in enumerate(inferences):
            logits[row, : len(scored[row])] = as_row(inference.logits)
        try:
            probabilities, valid = from_logits(logits)
        except InputError as error:
            faulty = branches[int(np.isfinite(logits.max(axis=1)).argmin())]
            raise InputError(f"episode {faulty.episode.id}, step {len(faulty.moves)}: {error}") from None
        right, stop = np.zeros((2, *logits.shape), bool)
        ends, trails = [], []
        overrules, first = np.zeros(len(trips), bool), len(self._branches)
        for row, (branch, candidates) in enumerate(zip(branches, scored, strict=True)):
            stops, position, points = whereabouts(candidates, observations[row].odometry)
            teacher = trips[row].teacher(candidates)
            right[row, teacher], stop[row, stops] = True, True
            ends.append(np.where(valid[row, : len(points), None], points, position))
            trails.append(branch.trail.at(position, probabilities[row, stops].sum()))
            best = int(probabilities[row].argmax())
            answer = self._oracle.answer(branch.episode.id, len(branch.moves), teacher, probabilities[row], valid[row])
            overrules[row] = answer != best
            after = branch._replace(trail=trails[-1], policy_state=inferences[row].state)
            helped = None if answer is None else (candidates[answer], answer)
            self._branches.append((after, (candidates[best], best), helped))
        steps = np.array([len(branch.moves) for branch in branches])
        self._store(
            first,
            probabilities=probabilities,
            valid=valid,
            right=right,
            features=step_features(probabilities, valid, stop, ends, trails),
            steps=steps,
            overrules=overrules,
            children=np.full((len(trips), 2), _UNKNOWN),
        )

    def _store(self, first: int, **columns: np.ndarray) -> None:
        for name, rows in columns.items():
            column, end = self._table[name], first + len(rows)
            growth = [(0, end if end > len(column) else 0)]
            growth += [(0, max(new - old, 0)) for new, old in zip(rows.shape[1:], column.shape[1:], strict=True)]
            if np.any(growth):
                column = self._table[name] = np.pad(column, growth)
            column[(slice(first, end), *map(slice, rows.shape[1:]))] = rows
