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
from askwise_sim.live_episode import LiveEpisode, begin_together, decide_together, trip_settings
from askwise_sim.oracle import Oracle
from askwise_sim.world import Episode, World


@dataclass(frozen=True)
class Driving:
    """Who chooses the actions in a rollout, and within which limits.

    Args:
        driver: "policy", "teacher", or "assisted" for the policy with a gate and an operator.
        gate: Decides when to ask. Assisted driving needs one, and the other drivers take none.
        oracle: The simulated operator.
        max_steps: The step limit. By default, it is the world's.
        allow_other_policy: Whether to accept a gate that was calibrated for another model.
        pacing: The robot also asks after this many steps without progress. 0 means never, and None means as calibrated.
    """

    driver: Driver = "policy"
    gate: Gate | None = None
    oracle: Oracle = field(default_factory=Oracle)
    max_steps: int | None = None
    allow_other_policy: bool = False
    pacing: int | None = None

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
        """The pacing that applies in this `world`."""
        if self.gate and self.pacing is None:
            return default_pacing(world.action_space, self.gate.calibration)
        return self.pacing or 0

    def settings(self, world: World) -> TripSettings:
        """The trip machine's settings in this `world`."""
        helped = self.driver != "policy"
        return trip_settings(world, self.max_steps, helped, self.pacing_in(world), self.driver == "teacher")

    def conditions(self, world: World, policy: Policy) -> Conditions:
        """The conditions of episodes that are driven in this way, in this `world` and with this `policy`."""
        settings = self.settings(world)
        own = Conditions(driver=self.driver, max_steps=settings.max_steps, action_space=world.action_space)
        if self.gate:
            own |= self.gate.conditions() | self.oracle.conditions()
        own |= Conditions(stuck_asks=settings.stuck_asks > 0, pacing_asks=settings.pacing)
        judged = Conditions(success="stop_near_goal")  # of `arrived`, unless the world has a rule of its own
        judged |= Conditions(control="mapped" if world.has_body else None)
        return (judged | world.conditions() | policy_conditions(policy) | own).as_recorded()


class RunStep(NamedTuple):
    """One step of a finished episode.

    Attributes:
        logits: The policy's score for each candidate.
        teacher: The indices of the right candidates.
        labels: Each candidate's label.
        decision: The prediction set, and whether the gate asked.
        action: The index of the executed candidate. It is None for a last step that was aborted, or whose motion
            failed.
        asked: Whether the robot asked.
    """

    logits: np.ndarray
    teacher: list[int]
    labels: list[str]
    decision: Decision
    action: int | None
    asked: bool


@dataclass(frozen=True)
class Run:
    """A finished episode, with all that happened in it.

    Attributes:
        episode: Which episode it was.
        steps: Its steps, in order.
        outcome: How it ended.
        metrics: The world's metrics. `arrived` is the success that a guarantee counts, which needs STOP.
        trajectory: The places passed, in the submission format of the world's benchmark.
        training_scene: Whether the policy was trained in its scene.
        asks: How often the robot asked, including about steps that were then blocked and so are not in `steps`.
        verdicts: 1 if steering then asked whether it had arrived, and otherwise 0.
    """

    episode: Episode
    steps: list[RunStep]
    outcome: Outcome
    metrics: dict[str, float]
    trajectory: list[Any]
    training_scene: bool
    asks: int
    verdicts: int = 0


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
    """Raise `InputError` if the policy was made for another kind of candidates than the world offers."""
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
    watch: Callable[[LiveEpisode, Observation], None] | None = None,
    memory: TripMemory | None = None,
) -> Iterator[Run]:
    """Run episodes, and yield each finished one in order.

    Args:
        world: Where they take place.
        policy: What scores the candidates.
        driving: Who chooses the actions. By default, the policy does, without help.
        episodes: By default, all of the world's.
        batch_size: How many may be under way at once.
        watch: Called with the episode under way and its observation, after each step is decided and before it is
            answered or carried out.
        memory: The robot's memory, for a single episode. `run_with_memory` runs many with one.

    Example:
        >>> from askwise_policies import DEMO_BUNDLE, load_policy
        >>> from askwise_sim import WorldSpec
        >>> world = WorldSpec(houses=2, routes=1).open()
        >>> finished = run_episodes(world, load_policy(DEMO_BUNDLE), Driving("teacher"))
        >>> [(one.episode.scene, one.metrics["success"]) for one in finished]
        [('home-test-0', 1.0), ('home-test-1', 1.0)]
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
        under_way = begin_together(world, batch, policy, driving.gate, settings, driving.oracle, memory)
        records = {live: _Record(gated) for live in under_way}
        while going := [live for live in under_way if not live.machine.ended]:
            for live, decided in zip(going, decide_together(going, policy, gated), strict=True):
                if watch:
                    watch(live, decided.observation)
                records[live].decided(decided, live.teacher)
                if decided.step.cause is Cause.UNREADABLE and driving.driver == "policy":  # there is nobody to ask
                    live.machine.end(Outcome.POLICY_FAILED, decided.step.decision.reason)
                for event in live.act():
                    records[live].add(event)
        for live in under_way:
            ended = live.machine.ended
            assert ended
            yield Run(
                episode=live.episode,
                steps=records[live].steps,
                outcome=ended.outcome,
                metrics=live.metrics(),
                trajectory=live.trip.trajectory(),
                training_scene=live.episode.scene in policy.training_scenes,
                asks=ended.asks if gated else 0,
            )
