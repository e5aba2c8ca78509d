"""One trip on the ROS graph. It turns the trip machine's commands into messages, and the replies into its inputs."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from askwise_msgs import msg
from askwise_msgs.action import Motion, Navigate
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.task import Future
from std_msgs.msg import Header

from askwise import InputError
from askwise_nodes.navigator import step_messages
from askwise_nodes.navigator.configuration import Configuration
from askwise_nodes.navigator.memory_link import MemoryLink
from askwise_nodes.navigator.policy_link import PolicyLink, Scored
from askwise_nodes.navigator.trip_facts import TripFacts
from askwise_nodes.plumbing.conversions import candidate_message, observation_from_message, pose_from_message
from askwise_nodes.plumbing.motion_link import MotionLink, motion_end
from askwise_robot.control.running_clock import RunningClock
from askwise_robot.trip import events, wording
from askwise_robot.trip.codes import Outcome, Phase
from askwise_robot.trip.commands import Command, Halt, Infer, Move, Observe, Reset
from askwise_robot.trip.machine import TripMachine
from askwise_robot.trip.settings import Now

# Seconds after which a request for an observation is repeated. A node that has just started can be visible before it
# hears. An external policy reads the observations too, and spends its time on each copy, so it gets few.
_REPEAT_FOR_PERCEIVER = 0.5
_REPEAT_FOR_POLICY = 3.0
_STALLED = 1.0  # seconds after which simulated time is said to stand still
_FEEDBACK = (Phase.OBSERVING, Phase.ASKING, Phase.MOVING)


@dataclass(frozen=True)
class Connections:
    """The navigator's, which outlive its trips."""

    node: Node
    boot_id: str
    clock: RunningClock
    requests: Publisher
    motions: MotionLink
    memory: MemoryLink
    publish: Callable[[TripFacts, events.Event], None]
    on_robot: Callable[[], bool]  # whether a body carries out the motions

    def header(self, frame: str = "") -> Header:
        return Header(stamp=self.node.get_clock().now().to_msg(), frame_id=frame)


class TripLink:
    """`finished` gets the trip's `Ended` event."""

    def __init__(
        self, connections: Connections, configuration: Configuration, policy: PolicyLink, goal: Any, audit: bool
    ) -> None:
        self._connections = connections
        self._configuration = configuration
        self._policy = policy
        self._goal = goal
        order, settings, gate = goal.request, configuration.settings, configuration.episode_gate(audit)
        self._on_robot = connections.on_robot()
        limits = configuration.trip_settings(order.max_steps, self._on_robot)
        info = msg.RunInfo(
            run_id=str(uuid.uuid4()),
            episode=order.episode,
            scene=order.scene,
            route=order.route,
            instruction=order.instruction,
            policy=configuration.fingerprint,
            action_space=configuration.action_space,
            max_steps=limits.max_steps,
            calibration=configuration.calibration_path,
            ask_rule=gate.driving_rule().model_dump_json(),
            alpha=gate.calibration.alpha,
            threshold=gate.calibration.threshold,
            audit=audit,
        )
        self.facts = TripFacts(info, connections.boot_id, settings.pointing_range, settings.help_timeout)
        self.facts.memory = connections.memory.for_trip(info.run_id, audit)
        self.finished = Future()
        self._machine = TripMachine(order.instruction, gate, limits, self._now(), self.facts.memory)
        self._command: Command | None = None  # the one that was last carried out
        self._request = msg.ObservationRequest()
        self._requested_at = 0.0

    @property
    def phase(self) -> Phase:
        return self._machine.phase

    @property
    def pause_reason(self) -> str:
        return self._machine.pause_reason

    @contextmanager
    def machine(self) -> Iterator[TripMachine]:
        """The machine, for one input. It is first told the time. Afterwards its events and command go out."""
        if self._goal.is_cancel_requested:
            self._machine.end(Outcome.CANCELLED, wording.ending(Outcome.CANCELLED))
        if not self._on_robot and self._connections.on_robot():
            self._on_robot = True
            self._machine.put_on_robot(goes_on=not self._goal.request.max_steps)
        self._machine.tick(self._now(), self._why_no_reply())
        try:
            yield self._machine
        finally:
            self._pass_on()

    def tick(self) -> None:
        self._connections.motions.check()
        with self.machine() as machine:
            waited = time.monotonic() - self._requested_at
            new_policy = self._configuration.settings.external_policy and not machine.steps
            for_perceiver = machine.phase is Phase.OBSERVING and waited > _REPEAT_FOR_PERCEIVER
            for_policy = machine.phase is Phase.DECIDING and new_policy and waited > _REPEAT_FOR_POLICY
            if for_perceiver or for_policy:
                self._send_request()

    def end(self, outcome: Outcome, message: str) -> None:
        with self.machine() as machine:
            machine.end(outcome, message)

    def ask_always(self) -> None:
        self.facts.info.ask_always = True
        self._machine.ask_always()

    def on_observation(self, message: msg.Observation) -> None:
        with self.machine() as machine:
            wanted = machine.command
            if not (isinstance(wanted, Observe) and wanted.id == message.request.id):
                return
            self.facts.seen_at = time.perf_counter()
            message.request = self._request
            if wanted.first:
                self.facts.origin = pose_from_message(message.pose)
            try:
                if message.error or not (message.candidates or self._configuration.settings.external_policy):
                    raise InputError(message.error or "the observation has no candidates")
                observation = observation_from_message(message, self.facts.origin)
            except InputError as error:
                machine.end(Outcome.OBSERVATION_FAILED, str(error))
                return
            self.facts.seen = message
            self.facts.surroundings = message.surroundings
            self._connections.memory.observed(self.facts, wanted.first)
            machine.observed(wanted.id, observation)

    def on_observation_status(self, status: msg.ObservationStatus) -> None:
        with self.machine() as machine:
            if status.kind == status.TURNED:
                machine.observing(status.observation_id)
            elif status.kind == status.OUTDATED:
                machine.displaced(status.observation_id)

    def _on_policy_ready(self, reset_id: str, state: Any) -> None:
        with self.machine() as machine:
            machine.policy_ready(reset_id, state)

    def _on_scored(self, observation_id: str, scored: Scored) -> None:
        with self.machine() as machine:
            try:
                self._identify(scored.fingerprint)
                for own in scored.inference.candidates or ():
                    candidate_message(own)  # one that no message can carry is the policy's fault
                self.facts.policy_seconds = scored.seconds
                machine.scored(observation_id, scored.inference)
            except Exception as error:  # a user's policy can return anything
                machine.end(Outcome.POLICY_FAILED, f"the policy's output is unusable: {error}")

    def _on_policy_error(self, error: Exception) -> None:
        self.end(Outcome.POLICY_FAILED, f"the policy failed: {error}")

    def _on_moved(self, observation_id: str, result: Motion.Result) -> None:
        patch = tuple((corner.x, corner.y) for corner in result.patch)
        with self.machine() as machine:
            machine.moved(observation_id, motion_end(result), result.message, patch)

    def _identify(self, fingerprint: str) -> None:
        """An external policy may name its model only with its scores."""
        info, configuration = self.facts.info, self._configuration
        if fingerprint in ("", info.policy):
            return
        if info.policy:
            raise InputError(f"the scores come from the model {fingerprint!r}, not {info.policy!r}.")
        configuration.guarantee(configuration.conditions(info.max_steps, fingerprint))  # may refuse it
        info.policy = fingerprint

    def _now(self) -> Now:
        clock = self._connections.clock
        return Now(time.monotonic(), clock(), clock.stalled_for())

    def _why_no_reply(self) -> str:
        """What the ROS graph shows about a command that gets no reply. It goes into the message of a time-out."""
        phase = self._machine.phase
        if phase in (Phase.RESETTING, Phase.DECIDING):
            return self._policy.silence
        if self._connections.motions.unserved:
            return "no driver or simulator serves the motion action"
        if phase is not Phase.ASKING and self._connections.clock.stalled_for() > _STALLED:
            return "use_sim_time is set, and /clock stands still"
        return ""

    def _pass_on(self) -> None:
        """Carrying out a command can call back at once, so it comes last."""
        command, earlier = self._machine.command, self._command
        self._command = command
        if command is not earlier:
            self._withdraw(earlier, command)
        for event in self._machine.take_events():
            self._note(event)
            self._connections.publish(self.facts, event)
            if isinstance(event, events.Ended):
                self.finished.set_result(event)
        if command is not earlier and command is not None:
            self._give_feedback()
            self._carry_out(command)

    def _note(self, event: events.Event) -> None:
        if isinstance(event, events.Started | events.Instructed):
            self.facts.instruction = event.instruction
        elif isinstance(event, events.Executed):
            self.facts.steps.append(step_messages.step_taken(self.facts, event.step))

    def _withdraw(self, earlier: Command | None, command: Command | None) -> None:
        if isinstance(earlier, Observe) and not isinstance(command, Infer):
            self._request.withdrawn = True
            self._send_request()
        elif isinstance(earlier, Move | Halt) and not isinstance(command, Halt):
            self._connections.motions.cancel()

    def _give_feedback(self) -> None:
        machine = self._machine
        if machine.phase in _FEEDBACK:
            phase = getattr(Navigate.Feedback, machine.phase.name)
            self._goal.publish_feedback(
                Navigate.Feedback(
                    run_id=self.facts.info.run_id, phase=phase, step=len(machine.steps), asks=machine.asks
                )
            )

    def _carry_out(self, command: Command) -> None:
        """`Ask` needs nothing here, as the `Decided` event has opened its request."""
        connections = self._connections
        match command:
            case Reset(reset_id, instruction):
                self._policy.reset(instruction, partial(self._on_policy_ready, reset_id), self._on_policy_error)
            case Observe():
                self._request = step_messages.observation_request(connections.header(), self.facts, command)
                self._send_request()
            case Infer(observation_id, state, observation):
                done = partial(self._on_scored, observation_id)
                self._policy.infer(state, observation_id, observation, done, self._on_policy_error)
            case Move(step) if step.chosen.stop:
                self._on_moved(step.observation_id, Motion.Result(code=Motion.Result.ARRIVED))
            case Move(step):
                goal = step_messages.motion_goal(connections.header(self.facts.seen.header.frame_id), self.facts, step)
                patience = self._configuration.settings.driver_timeout
                connections.motions.start(goal, partial(self._on_moved, step.observation_id), patience)
            case Halt():
                connections.motions.interrupt()

    def _send_request(self) -> None:
        self._requested_at = time.monotonic()
        self._connections.requests.publish(self._request)
