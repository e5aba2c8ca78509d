"""The trip machine, connected to a simulated world and a simulated operator."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from askwise.conformal.asking.gate import Gate
from askwise.distribution import as_row
from askwise.errors import InputError
from askwise_policies import Policy
from askwise_robot.memory.trip_memory import TripMemory
from askwise_robot.pointing.ways import Way
from askwise_robot.trip.codes import MotionEnd, Outcome, Phase
from askwise_robot.trip.commands import Infer, Observe, Reset
from askwise_robot.trip.events import Decided, Event
from askwise_robot.trip.machine import TripMachine
from askwise_robot.trip.settings import RETRIES, STUCK_ASKS, TripSettings
from askwise_robot.trip.steps import own_choices
from askwise_robot.trip.wording import Refused
from askwise_sim.embodied import Embodied
from askwise_sim.oracle import Oracle
from askwise_sim.pointable import Pointable
from askwise_sim.world import Episode, Trip, World

# What a world's motion can end as. It may return anything else for one that arrived.
_ENDS: dict[object, MotionEnd] = {"blocked": "blocked", "failed": "failed", "world_ended": "world_ended"}


def trip_settings(
    world: World, max_steps: int | None, helped: bool, pacing: int, always_ask: bool = False
) -> TripSettings:
    """The trip machine's settings for a world. One with a body recovers from a blocked way as the navigator does."""
    return TripSettings(
        max_steps=max_steps or world.max_steps,
        always_ask=always_ask,
        retries=RETRIES if world.has_body else 0,
        stuck_asks=STUCK_ASKS if world.has_body and helped else 0,
        pacing=pacing,
        on_robot=world.has_body,
    )


class LiveEpisode:
    """An episode under way: a trip machine that is connected to a simulated world and a simulated operator.

    Args:
        world: The world that it takes place in.
        episode: Which episode it is.
        machine: The trip machine, which may be a fork of another episode's.
        oracle: The operator.
        trip: The world's side of the episode. Without it, a new one is started, and repeats the machine's steps.
        memory: The memory that the machine was given, if any.
    """

    def __init__(
        self,
        world: World,
        episode: Episode,
        machine: TripMachine,
        oracle: Oracle,
        trip: Trip | None = None,
        memory: TripMemory | None = None,
    ) -> None:
        self.episode = episode
        self.machine = machine
        self.trip = trip or world.start(episode)
        self.teacher: list[int] = []  # the right candidates of the current step
        self.memory = memory  # the one that `machine` was given
        self._oracle = oracle
        self._needs_stop = world.success_needs_stop
        for step in () if trip else machine.steps:
            assert step.action is not None
            self.trip.execute(step.chosen, step.action)

    def answer(self) -> Way | int | None:
        """What the operator would say to the current step: a place, an action, or None to abort."""
        step = self.machine.step
        assert step
        if way := self._oracle.place(self.episode.id, step.number, self.trip):
            with suppress(Refused):  # as the robot would refuse that place, the operator picks an action
                self.machine.first_leg(way)
                return way
        decision = step.decision
        return self._oracle.answer(self.episode.id, step.number, self.teacher, decision.probabilities, decision.valid)

    def say(self, answer: Way | int | None) -> None:
        """Give the machine this answer to its open request."""
        step = self.machine.step
        assert step
        if isinstance(answer, Way):
            self.machine.point(step.request_id, answer)
        else:
            self.machine.answer(step.request_id, answer)

    def act(self) -> list[Event]:
        """Get the current step answered if it asks, and carry it out. Returns the events since its decision."""
        if self.machine.phase is Phase.ASKING:
            self._get_answer()
        step = self.machine.step
        if step and step.action is not None:
            if step.leg and step.leg.rest and step.leg.rest.goes_on and isinstance(self.trip, Embodied):
                self.trip.guided_next()
            how = self.trip.stop_here() if step.chosen.stop else self.trip.execute(step.chosen, step.action)
            self.machine.moved(step.observation_id, _ENDS.get(how, "arrived") if isinstance(how, str) else "arrived")
        return self.take_events()

    def take_events(self) -> list[Event]:
        """Take the machine's events, and show them to the memory too."""
        events = self.machine.take_events()
        if self.memory:
            for event in events:
                self.memory.follow(event)
        return events

    def _get_answer(self) -> None:
        step = self.machine.step
        assert step
        answer = self._oracle.from_memory(self.episode.id, step, self.trip, self.memory) if self.memory else None
        if answer is not None:
            with suppress(Refused):  # the operator then answers from what is in sight
                if isinstance(answer, Way):
                    self.machine.point(step.request_id, answer)
                else:
                    self.machine.choose_place(step.request_id, answer.place)
                return
        self.say(self.answer())

    def metrics(self) -> dict[str, float]:
        """The metrics of the ended episode. `success` is by the world's rule, and `arrived` also needs STOP."""
        ended, metrics = self.machine.ended, self.trip.metrics()
        assert ended
        finished = ended.may_have_arrived
        if ended.outcome in (Outcome.ABORTED, Outcome.MOTION_FAILED) or (self._needs_stop and not finished):
            metrics = metrics | {"success": 0.0, "spl": 0.0}
        return metrics | {"arrived": float(finished and metrics["success"])}


def begin_together(
    world: World,
    episodes: Sequence[Episode],
    policy: Policy,
    gate: Gate | None,
    settings: TripSettings,
    oracle: Oracle,
    memory: TripMemory | None = None,
) -> list[LiveEpisode]:
    """Start each episode, and give the policy their instructions as one batch.

    A `memory` belongs to one trip, so it goes with a single episode.
    """
    states = policy.reset_batch([episode.instruction for episode in episodes])
    under_way = []
    for episode, state in zip(episodes, states, strict=True):
        machine = TripMachine(episode.instruction, gate, settings, memory=memory)
        assert isinstance(machine.command, Reset)
        machine.policy_ready(machine.command.id, state)
        under_way.append(LiveEpisode(world, episode, machine, oracle, memory=memory))
    return under_way


def decide_together(under_way: Sequence[LiveEpisode], policy: Policy, gated: bool) -> list[Decided]:
    """Observe, infer and decide the next step of each episode, as one batch."""
    orders = [_observe(live) for live in under_way]
    inferences = policy.infer_batch([order.state for order in orders], [order.observation for order in orders])
    choices: list[Any] = [None] * len(under_way)
    with suppress(InputError):  # each episode then names its own fault
        inferences = [one._replace(logits=as_row(one.logits)) for one in inferences]
        choices = choices if gated else own_choices([one.logits for one in inferences])
    decisions = []
    for live, order, inference, own in zip(under_way, orders, inferences, choices, strict=True):
        try:
            live.machine.scored(order.id, inference, own)
            decided = live.take_events()[-1]
            assert isinstance(decided, Decided)
            live.teacher = live.trip.teacher(decided.step.candidates)
        except InputError as error:
            raise InputError(f"episode {live.episode.id}, step {len(live.machine.steps)}: {error}") from None
        decisions.append(decided)
    return decisions


def _observe(live: LiveEpisode) -> Infer:
    request = live.machine.command
    assert isinstance(request, Observe)
    observation = live.trip.observe()
    if live.memory:
        if not isinstance(live.trip, Pointable) or live.trip.map_origin() is None:
            raise InputError("this world has no map that lasts from trip to trip, so memory cannot run in it.")
        live.memory.sensed(live.trip.sensed(), live.trip.map_origin(), observation.odometry)
    live.machine.observed(request.id, observation)
    order = live.machine.command
    assert isinstance(order, Infer)
    return order
