"""Playing routes with a user's own loop: one at a time, in batches or in their pool, and never twice after a kill."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from askwise.certification.play_log import PlayLog, digest
from askwise.certification.procedure import trial_gate
from askwise.conformal.asking.gate import Decision, Gate, GateEpisode
from askwise.conformal.asking.rules import DrivingRule, Situation
from askwise.distribution import as_row
from askwise.errors import InputError, warn
from askwise.rollouts.data import IGNORED_LABELS
from askwise_client.partial import plain

_ABSENT: Any = object()
_QUIET = 10.0  # seconds, after which it says how far it is


class LoopRoute(NamedTuple):
    """One route of a user's loop. `given` is what the loop knows it by, and the rest are the names that we give it."""

    id: str  # its position among the user's routes
    scene: str
    route: str
    given: Any  # what the user's loop knows it by


class Order(NamedTuple):
    """A play that is wanted. `script` settles whether each of the first steps asks, and the `rule` decides the rest."""

    route: LoopRoute
    rule: DrivingRule
    script: tuple[int, ...] | None = None


class Play(NamedTuple):
    """How an order was played, in plain values that can be pickled and written as JSON."""

    arrived: bool
    asks: int
    records: list[dict[str, Any]]  # the steps, as a rollouts file has them
    decisions: list[dict[str, Any]]  # with a script: each step's probabilities, valid, best and features
    informed: bool  # whether every step said where the robot is and where its actions end
    first_disobeyed: int | None


class LoopEpisode(GateEpisode):
    """Checks and records what a loop does. `script` settles whether each of the first steps asks."""

    def __init__(self, gate: Gate, script: Sequence[int] | None = None) -> None:
        super().__init__(gate)
        self._records: list[dict[str, Any]] = []  # the steps, as a rollouts file has them
        self._features: list[list[float]] = []  # of each step, if there is a script
        self._script = script
        self._informed = True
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
            self._informed, where = False, [[], np.zeros(3), np.zeros((len(decision.valid), 3))]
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
        if self._script is not None and self._seen is not None:
            self._features.append(self._seen[0][0].tolist())
        none_is_right = teacher is not None and not right
        label = [] if none_is_right else [one for one in right if one >= 0] or None
        self._records.append(self._scores | {"teacher": label, "action": int(action), "asked": bool(helped)})

    def _check_executed(self) -> None:
        if self._pending:
            raise InputError("call executed after every decide, also for STOP and at the last step.")

    def finish(self, arrived: Any, max_steps: int | None) -> Play:
        """The whole play, given what the loop returned."""
        self._check_executed()
        if not self.history:
            raise InputError("run never called episode.decide.")
        if max_steps and len(self.history) > max_steps:
            raise InputError(f"the episode ran past the {max_steps} steps that the conditions state.")
        arrived = plain(arrived)
        arrived = arrived[0] if isinstance(arrived, list) and len(arrived) == 1 else arrived
        if arrived not in (False, True):
            raise InputError(f"run must return whether the episode arrived, as True or False, not {arrived!r:.60}.")
        decisions = [
            {
                "probabilities": one.probabilities.tolist(),
                "valid": one.valid.tolist(),
                "best": one.best,
                "features": row,
            }
            for (one, _, _), row in zip(self.history, self._features, strict=False)
        ]
        return Play(bool(arrived), self.asks, self._records, decisions, self._informed, self._first_disobeyed())

    def _first_disobeyed(self) -> int | None:
        for number, (decision, action, helped) in enumerate(self.history):
            if helped != decision.ask or (not helped and action != decision.best):
                return number
        return None


class _Task(NamedTuple):
    """The orders that one call of the user's loop plays."""

    positions: list[int]  # among all the orders that are wanted now
    orders: list[Order]
    gates: list[Gate]


def _play_task(
    run: Callable[..., Any], batched: bool, max_steps: int | None, task: _Task
) -> tuple[list[int], list[Play]]:
    """This runs in the pool's worker, if there is a pool."""
    episodes = [LoopEpisode(gate, order.script) for gate, order in zip(task.gates, task.orders, strict=True)]
    routes = [order.route.given for order in task.orders]
    places = [f"routes[{order.route.id}]" for order in task.orders]
    try:
        arrivals = plain(run(episodes, routes)) if batched else [run(episodes[0], routes[0])]
    except InputError as error:
        place = f"the batch with {places[0]}" if batched else f"{places[0]}, step {len(episodes[0].history)}"
        raise InputError(f"{place}: {error}") from None
    if not isinstance(arrivals, list) or len(arrivals) != len(episodes):
        raise InputError(
            f"with batch_size, run must return a list that says whether each of its {len(episodes)} episodes arrived, "
            f"not {arrivals!r:.60}."
        )
    plays = []
    for place, episode, arrived in zip(places, episodes, arrivals, strict=True):
        try:
            plays.append(episode.finish(arrived, max_steps))
        except InputError as error:
            raise InputError(f"{place}, step {len(episode.history)}: {error}") from None
    return task.positions, plays


class Player:
    """Gets orders played by the user's loop. `certify_loop` explains the arguments."""

    def __init__(
        self,
        run: Callable[..., Any],
        log: PlayLog,
        max_steps: int | None = None,
        batch_size: int | None = None,
        pool: Any = None,
        say: Callable[[str], None] = lambda _: None,
    ) -> None:
        if batch_size is not None and not (isinstance(batch_size, int) and batch_size > 0):
            raise InputError(f"batch_size is a whole number from 1, not {batch_size!r}.")
        if not (pool is None or isinstance(pool, Executor) or hasattr(pool, "imap_unordered")):
            raise InputError(f"pool must be a concurrent.futures executor or a multiprocessing pool, not {pool!r:.60}.")
        self._work = partial(_play_task, run, batch_size is not None, max_steps)
        self._log, self._size, self._pool, self._say = log, batch_size or 1, pool, say
        self._said_at, self._warned = time.monotonic(), False
        self.informed = True

    def play(self, orders: Sequence[Order]) -> list[Play]:
        """A play for each order, in their order. Each is recorded as soon as it has ended."""
        rules = {id(order.rule): order.rule for order in orders}
        names = {key: digest(rule.model_dump(mode="json")) for key, rule in rules.items()}
        keys = [digest([order.route.id, names[id(order.rule)], order.script]) for order in orders]
        plays = {at: Play(*found) for at, key in enumerate(keys) if (found := self._log.find(key))}
        left = [at for at in range(len(orders)) if at not in plays]
        gates = {key: self._gate(rule) for key, rule in rules.items()}
        batches = (left[start : start + self._size] for start in range(0, len(left), self._size))
        tasks = [_Task(ats, [orders[at] for at in ats], [gates[id(orders[at].rule)] for at in ats]) for ats in batches]
        for positions, ended in self._results(tasks):
            for at, play in zip(positions, ended, strict=True):
                plays[at] = play
                self._log.add(keys[at], play)
            if time.monotonic() > self._said_at + _QUIET:
                self._said_at = time.monotonic()
                self._say(f"  {self._log.plays} plays so far")
        for at, order in enumerate(orders):
            self._check(order, plays[at])
        return [plays[at] for at in range(len(orders))]

    def _gate(self, rule: DrivingRule) -> Gate:
        gate = trial_gate(rule)
        if self._pool is not None:  # threads would share its watch on the logits, which the calibration repeats
            gate.watch = None
        return gate

    def _results(self, tasks: list[_Task]) -> Iterator[tuple[list[int], list[Play]]]:
        if self._pool is None:
            return map(self._work, tasks)
        if isinstance(self._pool, Executor):
            return _as_they_end(self._pool, self._work, tasks)
        return iter(self._pool.imap_unordered(self._work, tasks))

    def _check(self, order: Order, play: Play) -> None:
        self.informed = self.informed and play.informed
        if play.first_disobeyed is not None and not self._warned:
            self._warned = True
            warn(
                f"at step {play.first_disobeyed} of routes[{order.route.id}], the loop neither took the best action "
                "unasked nor was helped when asked. The certificate holds only for a robot that does the same without "
                "the teacher.",
                "loop_disobeys",
            )


def _as_they_end(pool: Executor, work: Callable[[_Task], Any], tasks: list[_Task]) -> Iterator[Any]:
    """The results of the tasks. After one fails no more begin, and those under way are still given."""
    futures = {pool.submit(work, task) for task in tasks}
    try:
        for future in as_completed(futures):
            if future.exception() is None:
                futures.remove(future)
                yield future.result()
                continue
            begun = [other for other in futures if not other.cancel()]
            yield from (other.result() for other in begun if other.exception() is None)
            future.result()
    finally:
        for future in futures:
            future.cancel()
