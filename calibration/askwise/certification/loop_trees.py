"""The trees of continuations of a loop that cannot be forked. A branch is reached by playing its route again."""

from collections.abc import Sequence

import numpy as np

from askwise.certification.families import NEVER
from askwise.certification.loop_plays import LoopRoute, Order, Play, Player
from askwise.certification.selection import Outcomes
from askwise.certification.trees import ARRIVED, FAILED, UNKNOWN, Trees, Visits
from askwise.conformal.asking.features import blank_memory
from askwise.conformal.asking.rules import DrivingRule
from askwise.errors import InputError
from askwise.rollouts.data import EpisodeName


class LoopTrees(Trees):
    """Trees that grow by playing a route again. Each play goes on to its end, and all its new steps are kept.

    A rule is followed as far as the tree goes, and the branch that it wants next is noted. The wanted branches are then
    played together, so that a pool or a batch has many at once.
    """

    def __init__(self, routes: Sequence[LoopRoute], player: Player) -> None:
        super().__init__([EpisodeName(one.id, one.scene or None, one.route) for one in routes])
        self._player = player
        self._ways: list[tuple[LoopRoute, tuple[int, ...]]] = [(one, ()) for one in routes]  # the sides to each node
        self._wanted: dict[tuple[int, int], DrivingRule] = {}
        self._stopped_short = False
        for root, play in enumerate(player.play([Order(route, NEVER, ()) for route in routes])):
            self._keep(play, routes[root], (), root)
        if not self._table["right"].any():
            raise InputError("no step that did not ask had a teacher. Give executed teacher= at every step.")

    def prepare(self, rules: Sequence[DrivingRule], episodes: np.ndarray) -> None:
        while rules:
            waiting = []
            for rule in rules:
                self._stopped_short = False
                super().follow(rule, episodes, blank_memory(len(episodes)))
                if self._stopped_short:
                    waiting.append(rule)
            self._play_wanted()
            rules = waiting

    def follow(
        self, rule: DrivingRule, nodes: np.ndarray, memory: np.ndarray, first: bool | None = None
    ) -> tuple[Outcomes, Visits]:
        followed = super().follow(rule, nodes, memory, first)
        while self._wanted:
            self._play_wanted()
            followed = super().follow(rule, nodes, memory, first)
        return followed

    def _grow(self, edges: list[tuple[int, int]], rule: DrivingRule) -> None:
        for edge in edges:
            self._wanted.setdefault(edge, rule)
            self._stopped_short = True

    def _play_wanted(self) -> None:
        wanted, self._wanted = self._wanted, {}
        orders = [
            Order(self._ways[node][0], rule, (*self._ways[node][1], side)) for (node, side), rule in wanted.items()
        ]
        for edge, order, play in zip(wanted, orders, self._player.play(orders), strict=True):
            child = self._keep(play, order.route, order.script or ())
            self._table["children"][edge] = child

    def _keep(self, play: Play, route: LoopRoute, sides: tuple[int, ...], root: int | None = None) -> int:
        """Store the steps after `sides` as a chain. Returns its first node, or the ending if there are none."""
        ending, nodes, count = ARRIVED if play.arrived else FAILED, [], len(play.records)
        for number in range(len(sides), count):
            record, decision = play.records[number], play.decisions[number]
            if root is None or number:
                self._ways.append((route, sides))
            nodes.append(root if root is not None and not number else len(self._ways) - 1)
            teacher, probabilities, valid = record["teacher"], decision["probabilities"], decision["valid"]
            if teacher == []:  # as in `Rollouts.missed`
                teacher, probabilities, valid = [len(valid)], [*probabilities, 0.0], [*valid, False]
            right = np.isin(np.arange(len(valid)), teacher or ())
            side = int(record["asked"] and record["action"] != decision["best"])
            children = np.full((1, 2), UNKNOWN)
            children[0, side] = len(self._ways) if number + 1 < count else ending
            self._store(
                nodes[-1],
                probabilities=np.array([probabilities]),
                valid=np.array([valid]),
                right=right[None],
                features=np.array([decision["features"]]),
                steps=np.array([number]),
                overrules=np.array([side if record["asked"] else not right[decision["best"]]], bool),
                children=children,
            )
            sides = (*sides, side)
        return nodes[0] if nodes else ending
