"""The navigator: a lifecycle node that runs the policy, publishes a prediction set at every step, and acts or asks."""

import random
import uuid
from typing import Any

from askwise_msgs import msg
from askwise_msgs.action import Navigate
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from askwise import InputError
from askwise.io.text import one_line
from askwise_nodes.navigator import step_messages
from askwise_nodes.navigator.configuration import (
    MEMORY_PARAMETERS,
    POLICY_PARAMETERS,
    Configuration,
    NavigatorParameters,
)
from askwise_nodes.navigator.driver_link import DriverLink
from askwise_nodes.navigator.events import Events
from askwise_nodes.navigator.guarantee_link import GuaranteeLink
from askwise_nodes.navigator.help_requests import HelpRequests
from askwise_nodes.navigator.interventions import Interventions
from askwise_nodes.navigator.markers import Markers
from askwise_nodes.navigator.memory_link import MemoryLink
from askwise_nodes.navigator.patches import Patches
from askwise_nodes.navigator.places import Places
from askwise_nodes.navigator.policy_link import ExternalPolicy, LocalPolicy, PolicyLink
from askwise_nodes.navigator.run_state import RunStates
from askwise_nodes.navigator.steering_link import SteeringLink
from askwise_nodes.navigator.tally import Tally
from askwise_nodes.navigator.trip_facts import TripFacts
from askwise_nodes.navigator.trip_link import Connections, TripLink
from askwise_nodes.navigator.verdicts import Verdicts
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.clocks import running_clock
from askwise_nodes.plumbing.diagnostics import Health, publish_diagnostics
from askwise_nodes.plumbing.motion_link import MotionLink
from askwise_nodes.plumbing.parameters import declare, on_change
from askwise_nodes.plumbing.spinning import run_node
from askwise_robot.trip.codes import Outcome
from askwise_robot.trip.events import Ended, Event

_TICK = 0.1
_KEEP_RESULTS = 10  # seconds; every status message lists all the goals whose results are kept
_DONE, _REFUSED = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class Navigator(LifecycleNode):
    def __init__(self) -> None:
        super().__init__("navigator")
        self._settings = declare(self, NavigatorParameters, NavigatorParameters.model_fields.keys() - {"autostart"})
        on_change(self, NavigatorParameters, self._change)
        self._audits = _audit_draws(self._settings.audit_seed)
        self._configuration: Configuration | None = None
        self._policy: PolicyLink | None = None
        self._trip: TripLink | None = None
        self._active = self._busy = False
        self._drift = msg.DriftStatus()
        self._trouble = ""  # why configuring, or the last episode, failed
        clock = running_clock(self)
        self._memory = MemoryLink(self, clock, lambda: self._busy)
        self._connections = Connections(
            node=self,
            boot_id=str(uuid.uuid4()),
            clock=clock,
            requests=self.create_publisher(msg.ObservationRequest, "observation_request", qos.EXCHANGE),
            motions=MotionLink(self),
            memory=self._memory,
            publish=self._publish,
            on_robot=lambda: self._guarantee.on_robot,
        )
        self._steering = SteeringLink(self)
        self._guarantee = GuaranteeLink(self)
        self._requests = HelpRequests(self, lambda: self._trip)
        self._tally = Tally()
        self._markers = Markers(self)
        verdicts = Verdicts(self, self._steering, self._memory)
        self._outlets = (verdicts, Events(self), self._tally, self._requests, self._markers, RunStates(self))
        self._places = Places(self, self._requests)
        self._patches = Patches(self, self._requests)
        self._interventions = Interventions(self, lambda: self._trip)
        self._driver = DriverLink(self, lambda: self._trip)
        self._heartbeat = self.create_publisher(msg.Heartbeat, "heartbeat", qos.HEARTBEAT)
        self.create_subscription(msg.Observation, "observation", self._on_observation, qos.EXCHANGE)
        self.create_subscription(msg.ObservationStatus, "observation_status", self._on_observation_status, qos.EXCHANGE)
        self.create_subscription(msg.DriftStatus, "drift_status", self._on_drift, qos.STATE)
        if self._settings.autostart:
            if self.trigger_configure() != _DONE:
                raise InputError(self._trouble)
            self.trigger_activate()
        self._server = ActionServer(
            self,
            Navigate,
            "navigate",
            self._navigate,
            goal_callback=self._admit,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            result_timeout=_KEEP_RESULTS,
        )
        self.create_timer(_TICK, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        publish_diagnostics(self, self._health)

    def on_configure(self, _: Any) -> TransitionCallbackReturn:
        try:
            self._memory.open(self._settings)
            configuration = Configuration.load(self._settings, self.get_namespace())
        except Exception as error:  # rclpy would swallow it
            self._memory.close()
            self._trouble = str(error) if isinstance(error, InputError) else repr(error)
            self.get_logger().error(f"not configured: {self._trouble}")
            return _REFUSED
        self._policy = LocalPolicy(self, configuration.policy) if configuration.policy else ExternalPolicy(self)
        self._configuration, self._trouble = configuration, ""
        self._steering.follow(configuration.steering)
        self._guarantee.follow(configuration)
        self._memory.follow(configuration)
        self.get_logger().info(f"ready on {configuration.provider}. {self._guarantee.statement}")
        return _DONE

    def on_activate(self, _: Any) -> TransitionCallbackReturn:
        self._active = True
        return _DONE

    def on_deactivate(self, _: Any) -> TransitionCallbackReturn:
        self._halt("the navigator was deactivated")
        return _DONE

    def on_cleanup(self, _: Any) -> TransitionCallbackReturn:
        if self._policy:
            self._policy.close()
        self._configuration = self._policy = None
        self._steering.follow(None)
        self._guarantee.follow(None)
        self._memory.close()
        self._memory.follow(None)
        return _DONE

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        self.wind_down()
        return self.on_cleanup(state)

    def _LifecycleNodeMixin__change_state(self, transition_id: int) -> TransitionCallbackReturn:
        """rclpy raises, and so ends the process, when asked for a transition that the present state lacks."""
        try:
            return super()._LifecycleNodeMixin__change_state(transition_id)  # type: ignore[misc]
        except RuntimeError as error:
            self.get_logger().warning(f"transition {transition_id} refused: {error}")
            return _REFUSED

    def wind_down(self) -> None:
        self._halt("the navigator is shutting down")

    def _halt(self, why: str) -> None:
        self._active = False
        if self._trip:
            self._trip.end(Outcome.CANCELLED, why)

    def _change(self, settings: NavigatorParameters) -> None:
        changed = settings.model_fields_set
        if self._busy:
            raise InputError("a trip is under way. Change parameters between trips.")
        if self._configuration:
            if fixed := changed.intersection(POLICY_PARAMETERS + MEMORY_PARAMETERS):
                raise InputError(f"'{min(fixed)}' is read when configuring. Deactivate and clean up first.")
            self._configuration = self._configuration.changed(settings, "calibration" in changed, self.get_namespace())
            self._steering.follow(self._configuration.steering)
            self._guarantee.follow(self._configuration)
            self._memory.follow(self._configuration)
            self.get_logger().info(f"changed. {self._guarantee.statement}")
        if "audit_seed" in changed:
            self._audits = _audit_draws(settings.audit_seed)
        self._settings = settings

    def _refusal(self) -> str:
        """Why no trip could start even if none were under way."""
        return self._driver.refusal if self._active else "the navigator is not active"

    def _admit(self, goal: Navigate.Goal) -> GoalResponse:
        for refused, why in (
            (bool(self._refusal()), self._refusal()),
            (self._busy, "a trip is under way"),
            (not goal.instruction.strip(), "it has no instruction"),
        ):
            if refused:
                self.get_logger().warning(f"goal rejected: {why}")
                return GoalResponse.REJECT
        self._busy = True
        return GoalResponse.ACCEPT

    async def _navigate(self, handle: Any) -> Navigate.Result:
        try:
            result = await self._follow(handle)
        finally:
            self._trip = None
            self._busy = False
        code = result.outcome.code
        self._trouble = "" if code in (msg.Outcome.STOPPED, msg.Outcome.CANCELLED) else result.outcome.message
        if handle.is_cancel_requested:
            handle.canceled()
        elif code == msg.Outcome.STOPPED:
            handle.succeed()
        else:
            handle.abort()
        return result

    async def _follow(self, handle: Any) -> Navigate.Result:
        if not (self._active and self._configuration and self._policy):  # since the goal was admitted
            return Navigate.Result(outcome=msg.Outcome(code=msg.Outcome.CANCELLED, message="the navigator is inactive"))
        audit = self._audits.random() < self._settings.audit_share
        trip = self._trip = TripLink(self._connections, self._configuration, self._policy, handle, audit)
        if self._drift.ask_always:
            trip.ask_always()
        trip.tick()
        ended: Ended = await trip.finished
        if ended.outcome is not Outcome.STOPPED:
            self.get_logger().warning(f"stopped: {one_line(ended.message)}")
        return Navigate.Result(
            outcome=step_messages.outcome(ended),
            run_id=trip.facts.info.run_id,
            steps=ended.steps,
            asks=ended.asks,
            guarantee=trip.facts.info.guarantee,
        )

    def _publish(self, trip: TripFacts, event: Event) -> None:
        """Messages carry the guarantee, so it is brought up to date first. The publishers may come in any order."""
        self._memory(trip, event)
        self._steering(trip, event)
        self._guarantee(trip, event)
        for publisher in self._outlets:
            publisher(trip, event)

    def _tick(self) -> None:
        connections, trip = self._connections, self._trip
        connections.clock()
        if trip:
            trip.tick()
        self._driver.check()
        beat = msg.Heartbeat(header=connections.header(), boot_id=connections.boot_id)
        beat.run_id = trip.facts.info.run_id if trip and not trip.finished.done() else ""
        beat.request_id = self._requests.open.id if self._requests.open else ""
        beat.refusal = self._refusal()
        beat.inactive = not self._active
        self._heartbeat.publish(beat)
        self._markers.refresh()
        self._guarantee.refresh()
        self._memory.refresh()

    def _on_observation(self, message: msg.Observation) -> None:
        if self._trip:
            self._trip.on_observation(message)

    def _on_observation_status(self, status: msg.ObservationStatus) -> None:
        if self._trip:
            self._trip.on_observation_status(status)

    def _on_drift(self, status: msg.DriftStatus) -> None:
        self._drift = status
        self._guarantee.on_drift(status)
        if self._trip and status.ask_always:
            self._trip.ask_always()

    def _health(self) -> Health:
        configuration = self._configuration
        if configuration is None:
            return Health("ERROR", self._trouble) if self._trouble else Health("WARN", "not configured")
        calibration = configuration.gate.calibration
        values = {
            "provider": configuration.provider,
            "policy": configuration.fingerprint,
            "calibration": configuration.calibration_path,
            "alpha": calibration.alpha,
            "threshold": calibration.threshold,
            "tau": configuration.gate.tau,
            "ask_always": self._drift.ask_always,
            **self._tally.values(),
        }
        if not self._active:
            return Health("WARN", "inactive", values)
        if self._steering.warning:
            return Health("WARN", self._steering.warning, values)
        if self._trip and self._trip.pause_reason:
            return Health("WARN", f"paused: {self._trip.pause_reason}", values)
        if self._memory.warning:
            return Health("WARN", self._memory.warning, values)
        if self._trip:
            return Health("OK", self._trip.phase.name.lower(), values)
        return Health("WARN", f"stopped: {self._trouble}", values) if self._trouble else Health("OK", "idle", values)


def _audit_draws(seed: int) -> random.Random:
    return random.Random(None if seed < 0 else seed)


def main() -> None:
    run_node(Navigator)
