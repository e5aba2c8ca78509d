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
from askwise_robot.episode import Navigation, Outcome, Phase
from askwise_robot.pacing import default_pacing
from askwise_sim.oracle import Oracle
from askwise_sim.walk import Walk, decide_together, recovery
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

    def conditions(self, world: World, policy: Policy) -> Conditions:
        own = Conditions(
            driver=self.driver, max_steps=self.max_steps or world.max_steps, action_space=world.action_space
        )
        if self.gate:
            own |= self.gate.conditions() | self.oracle.conditions()
        own |= Conditions(stuck_asks=bool(recovery(world, helped=self.driver != "policy").get("stuck_asks")))
        own |= Conditions(pacing_asks=self.pacing_in(world))
        judged = Conditions(success="stop_near_goal")  # of `arrived`, unless the world has a rule of its own
        return (judged | world.conditions() | policy_conditions(policy) | own).as_recorded()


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
) -> Iterator[Run]:
    """Run `episodes` (by default all of the world's) in batches, and yield them in order.

    `watch` is shown each step once it is decided, before it is answered or carried out.
    """
    driving = driving or Driving()
    check_action_space(world, policy)
    if driving.gate:
        driving.gate.guarantee(driving.conditions(world, policy), driving.allow_other_policy)
    episodes, limit = (
        world.usable(world.episodes) if episodes is None else episodes,
        driving.max_steps or world.max_steps,
    )
    policy.check_instructions([episode.instruction for episode in episodes])
    recovering: dict[str, Any] = recovery(world, helped=driving.driver != "policy") | {
        "pacing": driving.pacing_in(world)
    }
    for batch in world.batches(episodes, batch_size if policy.forks else 1):
        states = policy.reset_batch([episode.instruction for episode in batch])
        cores = [
            Navigation(s, driving.gate, limit, always_ask=driving.driver == "teacher", **recovering) for s in states
        ]
        walks = [Walk(world, episode, core, driving.oracle) for episode, core in zip(batch, cores, strict=True)]
        steps: dict[Walk, list[RunStep]] = {walk: [] for walk in walks}
        while going := [walk for walk in walks if walk.navigation.phase is not Phase.ENDED]:
            for walk, seen in zip(going, decide_together(going, policy, driving.gate is not None), strict=True):
                if watch:
                    watch(walk, seen)
                step: Any = walk.navigation.current
                walk.act()
                labels, asked = [one.label for one in step.candidates], step.decision.ask and driving.gate is not None
                steps[walk].append(
                    RunStep(step.inference.logits, walk.teacher, labels, step.decision, step.action, asked)
                )
        for walk in walks:
            outcome, trained = walk.navigation.outcome, walk.episode.scene in policy.training_scenes
            assert outcome
            yield Run(walk.episode, steps[walk], outcome, walk.metrics(), walk.trip.trajectory(), trained)
