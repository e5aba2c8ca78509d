"""The navigator: a lifecycle node that runs the policy, publishes a prediction set at every step, and acts or asks."""

import random
import uuid
from functools import partial
from typing import Any

from askwise_msgs import msg
from askwise_msgs.action import Navigate
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from std_msgs.msg import String

from askwise import InputError
from askwise_nodes.navigator.configuration import POLICY_PARAMETERS, Configuration, NavigatorParameters
from askwise_nodes.navigator.episode_run import EpisodeRun
from askwise_nodes.navigator.events import Events
from askwise_nodes.navigator.guarantee_link import GuaranteeLink
from askwise_nodes.navigator.help_desk import HelpDesk
from askwise_nodes.navigator.markers import Markers
from askwise_nodes.navigator.places import Places
from askwise_nodes.navigator.policy_link import ExternalPolicy, LocalPolicy, PolicyLink
from askwise_nodes.navigator.run_state import RunStates
from askwise_nodes.navigator.steering_link import SteeringLink
from askwise_nodes.navigator.takeover import Takeover
from askwise_nodes.navigator.tally import Tally
from askwise_nodes.navigator.verdicts import Verdicts
from askwise_nodes.navigator.wiring import Wiring
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.clocks import running_clock
from askwise_nodes.plumbing.diagnostics import Health, publish_diagnostics
from askwise_nodes.plumbing.motion_link import MotionLink
from askwise_nodes.plumbing.parameters import declare, on_change
from askwise_nodes.plumbing.spinning import run_node
from askwise_robot.episode import Outcome

_TICK = 0.1
_KEEP_RESULTS = 10  # seconds; every status message lists all the goals whose results are kept
_DONE, _REFUSED = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class Navigator(LifecycleNode):
    def __init__(self) -> None:
        super().__init__("navigator")
        self._settings = declare(self, NavigatorParameters, NavigatorParameters.model_fields.keys() - {"autostart"})
        on_change(self, NavigatorParameters, self._change)
        self._audits = _lottery(self._settings.audit_seed)
        self._configuration: Configuration | None = None
        self._policy: PolicyLink | None = None
        self._run: EpisodeRun | None = None
        self._active = self._busy = False
        self._drift = msg.DriftStatus()
        self._trouble = ""  # why configuring, or the last episode, failed
        self._wiring = Wiring(
            node=self,
            boot_id=str(uuid.uuid4()),
            clock=running_clock(self),
            requests=self.create_publisher(msg.ObservationRequest, "observation_request", qos.EXCHANGE),
            interventions=self.create_publisher(msg.Intervention, "interventions", qos.RECORD),
            desk=HelpDesk(self, self._on_answer),
            motions=MotionLink(self),
        )
        self._events, self._tally, self._markers = Events(self), Tally(), Markers(self)
        self._steering, self._guarantee = SteeringLink(self), GuaranteeLink(self)
        self._verdicts = Verdicts(self, self._steering)
        self._states = RunStates(self, self._wiring.boot_id)
        self._places, self._takeover = (
            Places(self, self._wiring.desk, lambda: self._run),
            Takeover(self, lambda: self._run),
        )
        self._heartbeat = self.create_publisher(msg.Heartbeat, "heartbeat", qos.HEARTBEAT)
        self.create_subscription(msg.Observation, "observation", self._on_observation, qos.EXCHANGE)
        self.create_subscription(String, "observation_outdated", self._on_outdated, qos.EXCHANGE)
        self.create_subscription(String, "observation_progress", self._on_progress, qos.EXCHANGE)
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
            configuration = Configuration.load(self._settings, self.get_namespace())
        except Exception as error:  # rclpy would swallow it
            self._trouble = str(error) if isinstance(error, InputError) else repr(error)
            self.get_logger().error(f"not configured: {self._trouble}")
            return _REFUSED
        self._policy = LocalPolicy(self, configuration.policy) if configuration.policy else ExternalPolicy(self)
        self._configuration, self._trouble = configuration, ""
        self._steering.follow(configuration.steering)
        self._guarantee.follow(configuration)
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
        if self._run:
            self._run.end(Outcome.CANCELLED, why)

    def _change(self, settings: NavigatorParameters) -> None:
        changed = settings.model_fields_set
        if self._busy:
            raise InputError("an episode is under way. Change parameters between episodes.")
        if self._configuration:
            if fixed := changed.intersection(POLICY_PARAMETERS):
                raise InputError(f"'{min(fixed)}' is read when configuring. Deactivate and clean up first.")
            self._configuration = self._configuration.changed(settings, "calibration" in changed, self.get_namespace())
            self._steering.follow(self._configuration.steering)
            self._guarantee.follow(self._configuration)
            self.get_logger().info(f"changed. {self._guarantee.statement}")
        if "audit_seed" in changed:
            self._audits = _lottery(settings.audit_seed)
        self._settings = settings

    def _admit(self, goal: Navigate.Goal) -> GoalResponse:
        for refused, why in (
            (not self._active, "the navigator is not active"),
            (self._busy, "an episode is under way"),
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
            self._run, self._busy = None, False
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
        run = self._run = EpisodeRun(self._wiring, self._configuration, self._policy, handle, audit)
        subscribers = (self._steering, self._guarantee, self._verdicts, self._events, self._tally, self._markers)
        run.navigation.subscribers += [partial(one, run) for one in (*subscribers, self._states)]
        run.on_drift(self._drift)
        run.begin()
        return Navigate.Result(
            outcome=await run.finished,
            run_id=run.info.run_id,
            steps=len(run.navigation.steps),
            asks=run.navigation.asks,
            guarantee=run.info.guarantee,
        )

    def _tick(self) -> None:
        wiring, run = self._wiring, self._run
        wiring.clock()
        if run:
            run.tick()
        beat = msg.Heartbeat(header=wiring.header(), boot_id=wiring.boot_id, request_id=wiring.desk.open_id)
        beat.run_id = run.info.run_id if run and not run.finished.done() else ""
        self._heartbeat.publish(beat)
        self._markers.refresh()
        self._guarantee.refresh()

    def _on_observation(self, message: msg.Observation) -> None:
        if self._run:
            self._run.on_observation(message)

    def _on_progress(self, notice: String) -> None:
        if self._run:
            self._run.on_progress(notice.data)

    def _on_outdated(self, message: String) -> None:
        if self._run:
            self._run.on_outdated(message.data)

    def _on_drift(self, status: msg.DriftStatus) -> None:
        self._drift = status
        self._guarantee.on_drift(status)
        if self._run:
            self._run.on_drift(status)

    def _on_answer(self, response: msg.HelpResponse) -> None:
        if self._run is None:
            raise InputError(f"request {response.request_id!r} is not open.")
        self._run.on_answer(response)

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
        if self._run and self._run.paused:
            return Health("WARN", f"paused: {self._run.paused}", values)
        if self._run:
            return Health("OK", self._run.navigation.phase.name.lower(), values)
        return Health("WARN", f"stopped: {self._trouble}", values) if self._trouble else Health("OK", "idle", values)


def _lottery(seed: int) -> random.Random:
    return random.Random(None if seed < 0 else seed)


def main() -> None:
    run_node(Navigator)
