"""Evaluating many ask rules on the same episodes, for the cost of a few.

A step has at most two continuations: what happens unasked, and what follows the operator's answer. So an episode is a
binary tree, and only the nodes that some rule reaches are ever computed. That is exact if the episode is deterministic.
No certificate rests on trees alone: it comes from ordinary episodes.

Each node keeps a policy state in memory, and a branch is reached by repeating its actions. Graph worlds are
deterministic, so there the tests use trees as well, and the ordinary loop confirms them for the chosen rule.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from askwise.certification.selection import Outcomes
from askwise.conformal.asking.features import STEP, blank_memory, remember
from askwise.conformal.asking.rules import DrivingRule, Situation
from askwise.rollouts.data import EpisodeName, Rollouts

UNKNOWN, FAILED, ARRIVED = -1, -2, -3  # in place of a child's number


class Visits(NamedTuple):
    """The steps that a rule leads through from some starting nodes, one row each."""

    starts: np.ndarray  # the index of the starting node that it follows from
    nodes: np.ndarray
    memory: np.ndarray
    asked: np.ndarray


class Trees(ABC):
    """The trees of some episodes.

    Node i is the start of `names[i]`. A subclass stores the nodes as rows of `_table`.
    """

    def __init__(self, names: Sequence[EpisodeName]) -> None:
        self._names = names
        self._table = {
            "probabilities": np.zeros((0, 0)),
            "valid": np.zeros((0, 0), bool),
            "right": np.zeros((0, 0), bool),
            "features": np.zeros((0, len(STEP))),
            "steps": np.zeros(0, int),  # executed before it. The child of a blocked step has the same number
            "overrules": np.zeros(0, bool),  # help takes another action than the policy's best
            "forks": np.zeros(0, bool),  # an ask changes what follows
            "guided": np.zeros(0, bool),  # by an earlier answer, so that no rule asks here
            "forced": np.zeros(0, bool),  # the trip machine asks, whatever the rule says
            "children": np.zeros((0, 2), int),
        }

    @abstractmethod
    def _grow(self, edges: list[tuple[int, int]], rule: DrivingRule) -> None:
        """Find the child of each node and side, where side 1 is the operator's. `rule` is the one being evaluated."""

    def prepare(self, rules: Sequence[DrivingRule], episodes: np.ndarray) -> None:  # noqa: B027
        """Hear that these rules are about to be run, for trees that can grow for many at once."""

    def run(self, rule: DrivingRule, episodes: np.ndarray) -> Outcomes:
        """The success and the asks of these episodes under a rule."""
        return self.follow(rule, episodes, blank_memory(len(episodes)))[0]

    def visits(self, rule: DrivingRule, episodes: np.ndarray) -> Visits:
        """The steps at which the rule has a say."""
        steps = self.follow(rule, episodes, blank_memory(len(episodes)))[1]
        free = ~(self._table["guided"] | self._table["forced"])[steps.nodes]
        return Visits(*(column[free] for column in steps))

    def features(self, visits: Visits) -> np.ndarray:
        """The columns of FEATURES at these steps."""
        return np.hstack([self._table["features"][visits.nodes], visits.memory])

    def rollouts(self, rule: DrivingRule, episodes: np.ndarray) -> Rollouts:
        """The steps that the rule leads through. A step that was decided again counts once, as in a rollout.

        Their conditions are left unsaid.
        """
        visits = self.follow(rule, episodes, blank_memory(len(episodes)))[1]
        order = visits.starts.argsort(kind="stable")
        starts, nodes = visits.starts[order], visits.nodes[order]
        last_try = np.append((np.diff(starts) != 0) | (np.diff(self._table["steps"][nodes]) != 0), True)
        starts, nodes = starts[last_try], nodes[last_try]
        probabilities, valid, right = (self._table[name][nodes] for name in ("probabilities", "valid", "right"))
        names = [*map(self._names.__getitem__, episodes.tolist())]
        return Rollouts(probabilities, valid, right, np.bincount(starts), names)

    def follow(
        self, rule: DrivingRule, nodes: np.ndarray, memory: np.ndarray, first: bool | None = None
    ) -> tuple[Outcomes, Visits]:
        """Follow the rule to the end from each node. `first` settles whether the first step asks."""
        outcomes = Outcomes(np.zeros(len(nodes)), np.zeros(len(nodes)))
        starts = np.arange(len(nodes))
        rows: list[tuple[np.ndarray, ...]] = []
        while len(nodes):
            table = self._table
            step = table["features"][nodes]
            if first is None or rows:
                seen = table["probabilities"][nodes], table["valid"][nodes], table["steps"][nodes]
                asked = rule.asks(Situation(*seen, features=np.hstack([step, memory])))
            else:
                asked = np.full(len(nodes), first)
            guided = table["guided"][nodes]
            asked = (asked | table["forced"][nodes]) & ~guided
            rows.append((starts, nodes, memory, asked))
            outcomes.asks[starts] += asked
            helped = asked | guided
            overruled = helped & table["overrules"][nodes]
            children = self._children(nodes, (asked & table["forks"][nodes]).astype(int), rule)
            outcomes.success[starts[children == ARRIVED]] = 1
            going = children >= 0
            numbers = self._table["steps"]
            executed = numbers[children[going]] > numbers[nodes[going]]  # a gate forgets a step that was blocked
            memory = np.where(executed[:, None], remember(memory, step, helped, overruled)[going], memory[going])
            starts, nodes = starts[going], children[going]
        return outcomes, Visits(*map(np.concatenate, zip(*rows, strict=True)))

    def _children(self, nodes: np.ndarray, sides: np.ndarray, rule: DrivingRule) -> np.ndarray:
        unknown = self._table["children"][nodes, sides] == UNKNOWN
        edges = [divmod(edge, 2) for edge in np.unique(2 * nodes[unknown] + sides[unknown]).tolist()]
        self._grow(edges, rule)
        return np.asarray(self._table["children"][nodes, sides])

    def _store(self, first: int, **columns: np.ndarray) -> None:
        never = np.zeros_like(columns["overrules"])
        for name, rows in ({"forks": columns["overrules"], "guided": never, "forced": never} | columns).items():
            column, end = self._table[name], first + len(rows)
            growth = [(0, end if end > len(column) else 0)]
            growth += [(0, max(new - old, 0)) for new, old in zip(rows.shape[1:], column.shape[1:], strict=True)]
            if np.any(growth):
                column = self._table[name] = np.pad(column, growth)
            column[(slice(first, end), *map(slice, rows.shape[1:]))] = rows
