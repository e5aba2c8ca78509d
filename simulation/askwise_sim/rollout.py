"""The one episode loop, for every world and every way of driving."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from askwise.conditions import Conditions, Driver
from askwise.conformal.asking.gate import Decision, Gate
from askwise.distribution import as_row
from askwise.errors import InputError
from askwise_policies.observation import Observation
from askwise_policies.policy import Inference, Policy
from askwise_robot.episode import MAX_STEPS, Navigation, Outcome, Phase, own_choices
from askwise_sim.oracle import Oracle
from askwise_sim.world import Episode, World


@dataclass(frozen=True)
class Driving:
    """Who chooses the actions: the policy, the teacher, or the policy with a gate and an oracle."""

    driver: Driver = "policy"
    gate: Gate | None = None
    oracle: Oracle = field(default_factory=Oracle)
    max_steps: int = MAX_STEPS
    allow_other_policy: bool = False

    def __post_init__(self) -> None:
        if (self.driver == "assisted") != (self.gate is not None):
            raise InputError("assisted driving needs a calibration, and the other drivers take none.")
        if self.driver != "assisted" and self.oracle.error_rate:
            raise InputError("an operator's error rate applies only to assisted driving.")
        if self.max_steps < 1:
            raise InputError(f"the step limit must be at least 1, not {self.max_steps}.")

    def conditions(self, world: World, policy: Policy) -> Conditions:
        if self.gate:
            live = self.gate.conditions(self.max_steps, world.action_space, policy.fingerprint)
            return live.model_copy(update={"operator_error": float(self.oracle.error_rate)})
        return Conditions(
            driver=self.driver,
            max_steps=self.max_steps,
            action_space=world.action_space,
            policy=policy.fingerprint,
        )


class RunStep(NamedTuple):
    logits: np.ndarray
    teacher: list[int]
    labels: list[str]  # of the candidates
    decision: Decision
    action: int | None  # None if the operator aborted
    asked: bool


@dataclass(frozen=True)
class Run:
    episode: Episode
    steps: list[RunStep]
    outcome: Outcome
    metrics: dict[str, float]
    trajectory: list[Any]
    training_scene: bool

    @property
    def asks(self) -> int:
        return sum(step.asked for step in self.steps)


class _Walk:
    """An episode under way."""

    def __init__(self, world: World, episode: Episode, policy_state: Any, driving: Driving) -> None:
        self.episode, self.trip, self._driving = episode, world.start(episode), driving
        self.navigation = Navigation(
            policy_state, driving.gate, driving.max_steps, always_ask=driving.driver == "teacher"
        )
        self._steps: list[RunStep] = []

    def advance(
        self, observation: Observation, inference: Inference, logits: np.ndarray | None, own: Decision | None
    ) -> None:
        navigation, number = self.navigation, len(self._steps)
        try:
            step = navigation.decide(observation, inference, own)
            teacher, decision = self.trip.teacher(step.candidates), step.decision
        except InputError as error:
            raise InputError(f"episode {self.episode.id}, step {number}: {error}") from None
        if navigation.phase is Phase.ASKING:
            answer = self._driving.oracle.answer(
                self.episode.id, number, teacher, decision.probabilities, decision.valid
            )
            navigation.answer(step.request_id, answer)
        labels = [candidate.label for candidate in step.candidates]
        asked = decision.ask and self._driving.driver == "assisted"
        assert logits is not None  # or deciding would have failed
        self._steps.append(RunStep(logits, teacher, labels, decision, step.action, asked))
        if step.action is not None:
            if not step.chosen.stop:
                self.trip.execute(step.chosen, step.action)
            navigation.arrived()

    def result(self, policy: Policy) -> Run:
        assert self.navigation.outcome
        metrics, trained = self.trip.metrics(), self.episode.scene in policy.training_scenes
        if self.navigation.outcome is Outcome.ABORTED:
            metrics |= {"success": 0.0, "spl": 0.0}
        return Run(self.episode, self._steps, self.navigation.outcome, metrics, self.trip.trajectory(), trained)


def _at_once(inferences: Sequence[Inference], driving: Driving) -> tuple[list[Any], list[Any]]:
    """Each step's logits, and with no gate its decision. A fault leaves None, for its own episode to name."""
    rows: list[Any] = [None] * len(inferences)
    with suppress(InputError):
        for index, inference in enumerate(inferences):
            rows[index] = as_row(inference.logits)
        if not driving.gate:
            return rows, own_choices(rows)
    return rows, [None] * len(rows)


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
) -> Iterator[Run]:
    """Run `episodes` (by default all of the world's) in batches, and yield them in order."""
    driving = driving or Driving()
    check_action_space(world, policy)
    if driving.gate:
        driving.gate.guarantee(driving.conditions(world, policy), driving.allow_other_policy)
    episodes = world.episodes if episodes is None else episodes
    for batch in world.batches(episodes, batch_size):
        states = policy.reset_batch([episode.instruction for episode in batch])
        walks = [_Walk(world, episode, state, driving) for episode, state in zip(batch, states, strict=True)]
        while going := [walk for walk in walks if walk.navigation.phase is not Phase.ENDED]:
            observations = [walk.trip.observe() for walk in going]
            inferences = policy.infer_batch([walk.navigation.policy_state for walk in going], observations)
            rows, choices = _at_once(inferences, driving)
            for walk, seen, inference, row, own in zip(going, observations, inferences, rows, choices, strict=True):
                walk.advance(seen, inference, row, own)
        yield from (walk.result(policy) for walk in walks)
