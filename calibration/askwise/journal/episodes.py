"""Journal entries put together into episodes. They may come in any order, and more than once."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from askwise.conditions import Conditions
from askwise.journal.entries import (
    Conditioned,
    Decided,
    Ended,
    Entry,
    Executed,
    Intervened,
    Judged,
    Labelled,
    Lost,
    Seen,
    Started,
)


class FieldStep(NamedTuple):
    """One step of an episode on a robot, with all the entries about it."""

    decided: Decided
    executed: Executed | None
    label: Labelled | None
    seen: Seen | None
    pointed: bool = False

    @property
    def teacher(self) -> list[int] | None:
        """The label, or else the operator's answer. None if there is neither, and empty if nothing is right.

        A leg of the way to a place is no answer: nobody chose that candidate, and it may only resemble the leg.
        """
        if self.label:
            return self.label.teacher
        answered = self.decided.ask and not self.pointed
        return [self.executed.executed] if answered and self.executed and self.executed.helped else None


@dataclass
class FieldEpisode:
    """One episode on a robot, gathered from its journal entries."""

    started: Started | None = None
    ended: Ended | None = None
    conditioned: Conditioned | None = None
    _restated_at: float = -math.inf
    decided: dict[str, Decided] = field(default_factory=dict)  # these four by observation
    executed: dict[str, Executed] = field(default_factory=dict)
    labels: dict[str, Labelled] = field(default_factory=dict)
    seen: dict[str, Seen] = field(default_factory=dict)
    interventions: set[Intervened] = field(default_factory=set)
    verdict: Judged | None = None  # the latest
    verdicts: set[Judged] = field(default_factory=set)
    lost: bool = False

    def add(self, entry: Entry) -> None:
        """Take one of its entries."""
        if isinstance(entry, Started):
            self._start(entry)
        elif isinstance(entry, Conditioned):
            self.conditioned = max(entry, self.conditioned or entry, key=lambda one: one.at)
        elif isinstance(entry, Ended):
            self.ended = entry
        elif isinstance(entry, Decided):
            self.decided[entry.observation_id] = entry
        elif isinstance(entry, Executed):
            self.executed[entry.observation_id] = entry
        elif isinstance(entry, Seen):
            self.seen[entry.observation_id] = entry
        elif isinstance(entry, Intervened):
            self.interventions.add(entry)
        elif isinstance(entry, Lost):
            self.lost = True
        elif isinstance(entry, Judged):
            self.verdicts.add(entry)
            self.verdict = max(entry, self.verdict or entry, key=lambda one: one.at)
        elif isinstance(entry, Labelled) and entry.at >= self.labels.get(entry.observation_id, entry).at:
            self.labels[entry.observation_id] = entry

    def _start(self, entry: Started) -> None:
        """Every event repeats the start. Of the model's name and the guarantee, which can change, the last counts."""
        first = self.started if self.started and self.started.at <= entry.at else entry
        last = self.started if self.started and self._restated_at > entry.at else entry
        self._restated_at, policy = max(self._restated_at, entry.at), last.policy or first.policy
        if (first.policy, first.guarantee) != (policy, last.guarantee):
            first = first.model_copy(update={"policy": policy, "guarantee": last.guarantee})
        self.started = first

    @property
    def info(self) -> Started:
        """Its `Started` entry, which must be known."""
        assert self.started
        return self.started

    @property
    def steps(self) -> list[FieldStep]:
        """Its steps in order. Where a step was observed again, this has the executed decision, or else the last."""
        ordered = sorted(self.decided.values(), key=lambda d: (d.step, d.observation_id in self.executed, d.at))
        keys = {decided.step: decided.observation_id for decided in ordered}.values()
        pointed = {one.observation_id for one in self.interventions}
        return [
            FieldStep(
                self.decided[key], self.executed.get(key), self.labels.get(key), self.seen.get(key), key in pointed
            )
            for key in keys
        ]

    @property
    def taken_over(self) -> bool:
        """Whether a person paused it or changed its instruction. It then counts against the robot in every rate."""
        return any(one.what != "pointed" for one in self.interventions) or bool(
            self.verdict and self.verdict.taken_over
        )

    @property
    def whole(self) -> bool:
        """Whether it has ended, and none of its steps is missing."""
        if not (self.started and self.ended):
            return False
        done = [step.decided.step for step in self.steps if step.executed]
        return len(done) == self.ended.steps and done == list(range(len(done)))

    @property
    def unlabelled(self) -> int:
        """How many of its steps have neither a label nor an answer."""
        return sum(step.teacher is None for step in self.steps)

    @property
    def conditions(self) -> Conditions:
        """How it was driven. A person who is asked at every step counts as the teacher."""
        info, rule = self.info, self.info.ask_rule or {}
        shared = self.conditioned.conditions if self.conditioned else Conditions()
        shared |= Conditions(
            max_steps=info.max_steps or None, action_space=info.action_space or None, policy=info.policy or None
        )
        if info.audit:  # an audit recalls nothing
            shared = shared.model_copy(update={"memory": None})
        if info.ask_always or rule.get("tau") == 0 or rule.get("doubt") == 0:
            return shared.model_copy(update={"driver": "teacher", "teacher": "person", "steered": None})
        return shared.model_copy(update={"driver": "assisted", "tau": rule.get("tau"), "ask_rule": info.ask_rule})


def in_order(episodes: Iterable[FieldEpisode]) -> list[FieldEpisode]:
    """The episodes whose start is known, oldest first."""
    return sorted((episode for episode in episodes if episode.started), key=lambda episode: episode.info.at)


def settled_audits(episodes: Iterable[FieldEpisode]) -> list[FieldEpisode]:
    """The labelled audits, oldest first, up to the first that still awaits a label.

    Going past that one would let the order in which a person picks episodes decide the sample.
    """
    settled = []
    for episode in in_order(episodes):
        if episode.info.audit and episode.whole and episode.decided:
            if episode.unlabelled:
                break
            settled.append(episode)
    return settled
