"""The trees of continuations of a loop that cannot be forked. A branch is reached by playing its route again."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from askwise.certification.families import NEVER
from askwise.certification.procedure import trial_gate
from askwise.certification.trees import ARRIVED, FAILED, UNKNOWN, Trees
from askwise.conformal.asking.gate import Decision, Gate, GateEpisode
from askwise.conformal.asking.rules import DrivingRule, Situation
from askwise.distribution import as_row
from askwise.errors import InputError
from askwise.rollouts.data import IGNORED_LABELS, EpisodeName
from askwise_client.partial import plain

_ABSENT: Any = object()


class Played(NamedTuple):
    id: str
    scene: str
    route: str
    given: Any  # what the user's loop knows it by


class LoopEpisode(GateEpisode):
    """Checks and records what a loop does. `script` settles whether each of the first steps asks."""

    def __init__(self, gate: Gate, script: Sequence[int] | None = None) -> None:
        super().__init__(gate)
        self.records: list[dict[str, Any]] = []  # the steps, as a rollouts file has them
        self.features: list[np.ndarray] = []  # with a script: of each step after it
        self.informed, self._script = True, script
        self._scores: dict[str, Any] = {}

    @property
    def asks(self) -> int:
        return sum(step.decision.ask or step.helped for step in self.history)

    def decide(self, logits: Any = None, *, probs: Any = None, **cues: Any) -> Decision:
        self._check_executed()
        decision, number = super().decide(logits, probs=probs, **cues), len(self.history)
        key, given = ("logits", logits) if probs is None else ("probs", probs)
        scores = zip(as_row(given).tolist(), decision.valid, strict=True)
        self._scores = {key: [value if valid and value > -math.inf else None for value, valid in scores]}
        if self._script is None:
            return decision
        where = [cues.get(name) for name in ("stop", "position", "ends")]
        if any(cue is None for cue in where):
            self.informed, where = False, [[], np.zeros(3), np.zeros((len(decision.valid), 3))]
        if "history" not in self._gate.rule.needs or self._seen is None:
            self._with_features(
                Situation(decision.probabilities[None], decision.valid[None], np.array([number])), *where
            )
        if number < len(self._script):
            ask = bool(self._script[number])
            decision = self._pending = decision._replace(ask=ask, reason="a rule on trial asks here" if ask else "")
        return decision

    def executed(self, action: int, helped: bool = False, teacher: Any = _ABSENT) -> None:
        if teacher is _ABSENT:
            raise InputError("give executed the teacher's action as teacher=, also where nobody was asked.")
        right = np.ravel([] if teacher is None else plain(teacher)).tolist()
        if self._pending:
            count = len(self._pending.valid)
            if not all(type(one) is int and (0 <= one < count or one in IGNORED_LABELS) for one in right):
                raise InputError(f"teacher must be one or more indices among the {count} actions, not {teacher!r:.60}.")
        super().executed(action, helped)
        if self._seen is not None:
            self.features.append(self._seen[0][0])
        none_is_right = teacher is not None and not right
        label = [] if none_is_right else [one for one in right if one >= 0] or None
        self.records.append(self._scores | {"teacher": label, "action": int(action), "asked": bool(helped)})

    def _check_executed(self) -> None:
        if self._pending:
            raise InputError("call executed after every decide, also for STOP and at the last step.")

    def check_finished(self, max_steps: int | None) -> None:
        self._check_executed()
        if not self.history:
            raise InputError("run never called episode.decide.")
        if max_steps and len(self.history) > max_steps:
            raise InputError(f"the episode ran past the {max_steps} steps that the conditions state.")

    def first_disobeyed(self) -> int | None:
        for number, (decision, action, helped) in enumerate(self.history):
            if helped != decision.ask or (not helped and action != decision.best):
                return number
        return None


class LoopTrees(Trees):
    """Each play goes on to its end under the rule that waits, and all its new steps are kept."""

    def __init__(self, episodes: Sequence[Played], play: Callable[[LoopEpisode, Played], bool]) -> None:
        super().__init__([EpisodeName(one.id, one.scene or None, one.route) for one in episodes])
        self._play = play
        self._ways: list[tuple[Played, tuple[int, ...]]] = [(one, ()) for one in episodes]  # the sides to each node
        gate = trial_gate(NEVER)
        for root, played in enumerate(episodes):
            episode = LoopEpisode(gate, ())
            self._keep(episode, play(episode, played), played, (), root)
        if not self._table["right"].any():
            raise InputError("no step that did not ask had a teacher. Give executed teacher= at every step.")

    def _grow(self, edges: list[tuple[int, int]], rule: DrivingRule) -> None:
        if not edges:
            return
        gate = trial_gate(rule)
        for node, side in edges:
            played, sides = self._ways[node]
            episode = LoopEpisode(gate, sides := (*sides, side))
            child = self._keep(episode, self._play(episode, played), played, sides)
            self._table["children"][node, side] = child

    def _keep(
        self, episode: LoopEpisode, arrived: bool, played: Played, sides: tuple[int, ...], root: int | None = None
    ) -> int:
        """Store the steps after `sides` as a chain. Returns its first node, or the ending if there are none."""
        ending, nodes, count = ARRIVED if arrived else FAILED, [], len(episode.history)
        for number in range(len(sides), count):
            decision, action, helped = episode.history[number]
            if root is None or number:
                self._ways.append((played, sides))
            nodes.append(root if root is not None and not number else len(self._ways) - 1)
            teacher = episode.records[number]["teacher"]
            probabilities, valid = decision.probabilities, decision.valid
            if teacher == []:  # as in `Rollouts.missed`
                teacher = [len(valid)]
                probabilities, valid = np.append(probabilities, 0.0), np.append(valid, False)
            right = np.isin(np.arange(len(valid)), teacher or ())
            side = int(helped and action != decision.best)
            children = np.full((1, 2), UNKNOWN)
            children[0, side] = len(self._ways) if number + 1 < count else ending
            self._store(
                nodes[-1],
                probabilities=probabilities[None],
                valid=valid[None],
                right=right[None],
                features=episode.features[number][None],
                steps=np.array([number]),
                overrules=np.array([side if helped else not right[decision.best]], bool),
                children=children,
            )
            sides = (*sides, side)
        return nodes[0] if nodes else ending
