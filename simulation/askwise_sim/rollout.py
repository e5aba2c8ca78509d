"""Running episodes, in every world and with every way of driving."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from askwise.conditions import Conditions, Driver
from askwise.conformal.asking.gate import Decision, Gate
from askwise.errors import InputError
from askwise_policies import Observation, Policy
from askwise_policies.policy import policy_conditions
from askwise_policies.proposals.voted import voted
from askwise_robot.memory.trip_memory import TripMemory
from askwise_robot.trip.codes import Cause, Outcome
from askwise_robot.trip.events import Decided, Ended, Event, Executed
from askwise_robot.trip.pacing import default_pacing
from askwise_robot.trip.settings import TripSettings
from askwise_robot.trip.steps import Step
from askwise_sim.oracle import Oracle
from askwise_sim.walk import Walk, begin_together, decide_together, trip_settings
from askwise_sim.world import Episode, World


@dataclass(frozen=True)
class Driving:
    """Who chooses the actions: the policy, the teacher, or the policy with a gate and an oracle."""

    driver: Driver = "policy"
    gate: Gate | None = None
    oracle: Oracle = field(default_factory=Oracle)
    max_steps: int | None = None  # by default the world's
    allow_other_policy: bool = False
    pacing: int | None = None  # steps without progress after which it asks; 0 is never, and None as calibrated

    def __post_init__(self) -> None:
        if (self.driver == "assisted") != (self.gate is not None):
            raise InputError("assisted driving needs a calibration, and the other drivers take none.")
        if self.driver != "assisted" and self.oracle.error_rate:
            raise InputError("an operator's error rate applies only to assisted driving.")
        if self.driver != "assisted" and self.oracle.answers == "place":
            raise InputError("answers that point at a place apply only to assisted driving. Give a calibration.")
        if self.max_steps is not None and self.max_steps < 1:
            raise InputError(f"the step limit must be at least 1, not {self.max_steps}.")
        if self.pacing and (self.pacing < 0 or not self.gate):
            raise InputError("pacing is a number of steps from 0, and applies only to assisted driving.")

    def pacing_in(self, world: World) -> int:
        if self.gate and self.pacing is None:
            return default_pacing(world.action_space, self.gate.calibration)
        return self.pacing or 0

    def settings(self, world: World) -> TripSettings:
        helped = self.driver != "policy"
        return trip_settings(world, self.max_steps, helped, self.pacing_in(world), self.driver == "teacher")

    def conditions(self, world: World, policy: Policy) -> Conditions:
        settings = self.settings(world)
        own = Conditions(driver=self.driver, max_steps=settings.max_steps, action_space=world.action_space)
        if self.gate:
            own |= self.gate.conditions() | self.oracle.conditions()
        own |= Conditions(stuck_asks=settings.stuck_asks > 0, pacing_asks=settings.pacing)
        judged = Conditions(success="stop_near_goal")  # of `arrived`, unless the world has a rule of its own
        judged |= Conditions(control="mapped" if world.has_body else None)
        return (judged | world.conditions() | policy_conditions(policy) | own).as_recorded()


class RunStep(NamedTuple):
    logits: np.ndarray
    teacher: list[int]
    labels: list[str]  # of the candidates
    decision: Decision
    action: int | None  # what was executed; None for a last step that was aborted, or whose motion failed
    asked: bool


@dataclass(frozen=True)
class Run:
    episode: Episode
    steps: list[RunStep]
    outcome: Outcome
    metrics: dict[str, float]
    trajectory: list[Any]
    training_scene: bool
    asks: int  # also those about steps that were then blocked, and so are not among `steps`
    verdicts: int = 0  # 1 if steering then asked whether it had arrived


class _Record:
    """An episode's steps, from its events. As in a journal, a step that was decided again counts once."""

    def __init__(self, gated: bool) -> None:
        self.steps: list[RunStep] = []
        self._gated = gated  # without a gate, the teacher's driving is not asking
        self._teacher: list[int] = []
        self._unexecuted: Step | None = None

    def decided(self, event: Decided, teacher: list[int]) -> None:
        self._unexecuted = event.step
        self._teacher = teacher

    def add(self, event: Event) -> None:
        if isinstance(event, Executed):
            self._keep(event.step, event.step.action)
            self._unexecuted = None
        elif isinstance(event, Ended) and self._unexecuted:
            self._keep(self._unexecuted, None)

    def _keep(self, step: Step, executed: int | None) -> None:
        labels = [candidate.label for candidate in step.candidates]
        asked = self._gated and step.decision.ask
        self.steps.append(
            RunStep(np.asarray(step.inference.logits), self._teacher, labels, step.decision, executed, asked)
        )


def check_action_space(world: World, policy: Policy) -> None:
    if policy.action_space not in (None, world.action_space):
        raise InputError(
            f"the policy takes {policy.action_space} actions, and this world has {world.action_space} actions."
        )


def run_episodes(
    world: World,
    policy: Policy,
    driving: Driving | None = None,
    episodes: Sequence[Episode] | None = None,
    batch_size: int = 64,
    *,
    watch: Callable[[Walk, Observation], None] | None = None,
    memory: TripMemory | None = None,
) -> Iterator[Run]:
    """Run `episodes` (by default all of the world's) in batches, and yield them in order.

    `watch` is shown each step once it is decided, before it is answered or carried out. A `memory` goes with a single
    episode; `run_with_memory` gives each its own.
    """
    driving = driving or Driving()
    policy = voted(policy)
    check_action_space(world, policy)
    if driving.gate:
        driving.gate.guarantee(driving.conditions(world, policy), driving.allow_other_policy)
    episodes = world.usable(world.episodes) if episodes is None else episodes
    policy.check_instructions([episode.instruction for episode in episodes])
    settings, gated = driving.settings(world), driving.gate is not None
    for batch in world.batches(episodes, batch_size if policy.forks else 1):
        walks = begin_together(world, batch, policy, driving.gate, settings, driving.oracle, memory)
        records = {walk: _Record(gated) for walk in walks}
        while going := [walk for walk in walks if not walk.machine.ended]:
            for walk, decided in zip(going, decide_together(going, policy, gated), strict=True):
                if watch:
                    watch(walk, decided.observation)
                records[walk].decided(decided, walk.teacher)
                if decided.step.cause is Cause.UNREADABLE and driving.driver == "policy":  # there is nobody to ask
                    walk.machine.end(Outcome.POLICY_FAILED, decided.step.decision.reason)
                for event in walk.act():
                    records[walk].add(event)
        for walk in walks:
            ended = walk.machine.ended
            assert ended
            yield Run(
                episode=walk.episode,
                steps=records[walk].steps,
                outcome=ended.outcome,
                metrics=walk.metrics(),
                trajectory=walk.trip.trajectory(),
                training_scene=walk.episode.scene in policy.training_scenes,
                asks=ended.asks if gated else 0,
            )
