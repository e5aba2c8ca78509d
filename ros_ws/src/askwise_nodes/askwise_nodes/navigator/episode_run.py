"""One episode on the ROS graph: it turns the state machine's phases into messages, and replies into its calls."""

import math
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from askwise_msgs import msg
from askwise_msgs.action import Motion, Navigate
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.task import Future
from std_msgs.msg import Header

from askwise import InputError
from askwise_nodes.navigator import step_messages
from askwise_nodes.navigator.configuration import Configuration
from askwise_nodes.navigator.help_desk import HelpDesk
from askwise_nodes.navigator.policy_link import PolicyLink, Scored
from askwise_nodes.plumbing.conversions import candidate_message, observation_from_message, pose_from_message
from askwise_nodes.plumbing.motion_link import MotionLink
from askwise_policies import Observation, Pose
from askwise_robot.control.running_clock import RunningClock
from askwise_robot.episode import MotionEnd, Navigation, Outcome, Phase, Step

_MOTION_ENDS: dict[int, MotionEnd] = {
    Motion.Result.ARRIVED: "arrived",
    Motion.Result.OBSTACLE: "blocked",
    Motion.Result.UNSEEN: "blocked",
}
_REPEAT_REQUEST = 0.5
_REPEAT_FOR_POLICY = 3.0  # rarely, as a slow policy spends its time on each copy


@dataclass(frozen=True)
class Wiring:
    """The navigator's connections, which outlive its episodes."""

    node: Node
    boot_id: str
    clock: RunningClock
    requests: Publisher
    desk: HelpDesk
    motions: MotionLink

    def header(self, frame: str = "") -> Header:
        return Header(stamp=self.node.get_clock().now().to_msg(), frame_id=frame)


class EpisodeRun:
    """`finished` gets the outcome. Replies may still arrive after that, and are ignored."""

    def __init__(
        self, wiring: Wiring, configuration: Configuration, policy: PolicyLink, goal: Any, audit: bool
    ) -> None:
        self._wiring, self._configuration, self._policy, self._goal = wiring, configuration, policy, goal
        self._settings, wish, gate = configuration.settings, goal.request, configuration.episode_gate(audit)
        max_steps = wish.max_steps or configuration.max_steps
        self.info = msg.RunInfo(
            run_id=str(uuid.uuid4()),
            episode=wish.episode,
            scene=wish.scene,
            route=wish.route,
            instruction=wish.instruction,
            policy=configuration.fingerprint,
            action_space=configuration.action_space,
            max_steps=max_steps,
            calibration=configuration.calibration_path,
            ask_rule=gate.driving_rule().model_dump_json(),
            alpha=gate.calibration.alpha,
            threshold=gate.calibration.threshold,
            audit=audit,
        )
        self.navigation = Navigation(
            None,
            gate,
            max_steps,
            retries=self._settings.retries,
            stuck_asks=self._settings.stuck_asks,
            help_timeout=self._settings.help_timeout or math.inf,
        )
        self.finished = Future()
        self._origin = Pose()
        self._request: msg.ObservationRequest | None = None
        self.seen: Any = None  # the answer to `_request`, once it has come
        self._requested_at = self.seen_at = self.policy_seconds = 0.0
        self._outdated = False
        self.response: msg.HelpResponse | None = None
        self._watchdog: tuple[Callable[[], bool], Outcome, str] | None = None

    def begin(self) -> None:
        self.navigation.tell("started")
        self._watch_policy()
        self._policy.reset(self.info.instruction, self._on_reset, self._on_policy_error)

    def tick(self) -> None:
        self._wiring.motions.check()
        if not self._going():
            return
        self.navigation.check_deadline()
        if self.navigation.phase is Phase.ENDED:
            self._finish()
        elif self._watchdog and self._watchdog[0]():
            _, outcome, message = self._watchdog
            if self._wiring.motions.unserved:
                message = "no driver or simulator serves the motion action"
            elif self._wiring.clock.stalled_for() > 1:
                message += "; use_sim_time is set, and /clock stands still"
            self.end(outcome, message)
        elif self._request and time.monotonic() > self._requested_at + self._patience():
            self._requested_at = time.monotonic()
            self._wiring.requests.publish(self._request)

    def _patience(self) -> float:
        """Seconds until the request is repeated. A node that has just started can be visible before it hears."""
        if self.seen is None:
            return _REPEAT_REQUEST
        unscored = self.navigation.phase is Phase.OBSERVING and not self.navigation.steps
        return _REPEAT_FOR_POLICY if self._settings.external_policy and unscored else math.inf

    def on_drift(self, status: msg.DriftStatus) -> None:
        """The asking is not undone within an episode."""
        if status.ask_always:
            self.navigation.always_ask = self.info.ask_always = True

    def on_observation(self, message: msg.Observation) -> None:
        if self._request is None or self.seen is not None or message.request.id != self._request.id:
            return
        message.request, self.seen, self.seen_at = self._request, message, time.perf_counter()
        if not self.navigation.steps:
            self._origin = pose_from_message(message.pose)
        try:
            if message.error or not (message.candidates or self._settings.external_policy):
                raise InputError(message.error or "the observation has no candidates")
            observation = observation_from_message(message, self._origin)
        except InputError as error:
            self.end(Outcome.OBSERVATION_FAILED, str(error))
            return
        self._watch_policy()
        self._policy.infer(
            self.navigation.policy_state,
            message.request.id,
            observation,
            lambda scored: self._decide(observation, scored),
            self._on_policy_error,
        )

    def on_progress(self, observation_id: str) -> None:
        """A look round has made another turn. However many its cameras need, each has the whole time-out."""
        if self._request and observation_id == self._request.id and self.seen is None:
            self._watch_robot(self._settings.observation_timeout, Outcome.OBSERVATION_FAILED, "observation")

    def on_outdated(self, observation_id: str) -> None:
        """The robot has left the place of that observation, which is only expected while it drives."""
        if self._request and observation_id == self._request.id and self._going():
            self._outdated = True
            if self.navigation.phase is Phase.ASKING:
                self._look_again()

    def on_answer(self, response: msg.HelpResponse) -> None:
        """Raises `InputError` to reject it."""
        if not self._going():
            raise InputError(f"request {response.request_id!r} is not open.")
        self.navigation.answer(response.request_id, None if response.abort else response.action)
        response.header, self.response = self._wiring.header(), response
        self._wiring.desk.close(msg.HelpRequest.ANSWERED, response)
        self._advance()

    def end(self, outcome: Outcome, message: str) -> None:
        if not self.finished.done():
            self.navigation.end(outcome, message)
            self._finish()

    def _going(self) -> bool:
        if self._goal.is_cancel_requested:
            self.end(Outcome.CANCELLED, "the goal was cancelled")
        return not self.finished.done()

    def _watch_policy(self) -> None:
        """A model takes real seconds, however simulated time runs."""
        seconds = self._settings.inference_timeout
        deadline, message = time.monotonic() + seconds, f"no {self._policy.awaited} within {seconds:g} s"
        self._watchdog = (lambda: time.monotonic() > deadline, Outcome.POLICY_FAILED, message)

    def _watch_robot(self, seconds: float, outcome: Outcome, awaited: str) -> None:
        """On the robot's time, unless that stands still for as long."""
        clock = self._wiring.clock
        began, steady = clock(), time.monotonic()
        self._watchdog = (
            lambda: max(clock() - began, min(clock.stalled_for(), time.monotonic() - steady)) > seconds,
            outcome,
            f"no {awaited} within {seconds:g} s",
        )

    def _on_reset(self, state: Any) -> None:
        if self._going():
            self.navigation.policy_state = state
            self._advance()

    def _on_policy_error(self, error: Exception) -> None:
        self.end(Outcome.POLICY_FAILED, f"the policy failed: {error}")

    def _advance(self) -> None:
        """Do what the state machine's phase calls for."""
        navigation, self._watchdog = self.navigation, None
        if navigation.phase is Phase.ENDED:
            self._finish()
            return
        phase = getattr(Navigate.Feedback, navigation.phase.name)
        self._goal.publish_feedback(
            Navigate.Feedback(run_id=self.info.run_id, phase=phase, step=len(navigation.steps), asks=navigation.asks)
        )
        if navigation.current is None:
            self._observe()
        elif navigation.phase is Phase.ASKING:
            self._ask(navigation.current)
        elif navigation.current.chosen.stop:
            navigation.moved()
            self._advance()
        else:
            self._move(navigation.current)

    def _observe(self) -> None:
        info, done = self.info, self.navigation.steps
        self._request = msg.ObservationRequest(
            header=self._wiring.header(),
            id=str(uuid.uuid4()),
            run_id=info.run_id,
            episode=info.episode,
            instruction=info.instruction,
            step=len(done),
            previous=[candidate_message(step.chosen) for step in done[-1:]],
            previous_index=done[-1].action if done else -1,
        )
        self._requested_at, self.seen, self.response, self._outdated = time.monotonic(), None, None, False
        self._watch_robot(self._settings.observation_timeout, Outcome.OBSERVATION_FAILED, "observation")
        self._wiring.requests.publish(self._request)

    def _look_again(self) -> None:
        self._wiring.node.get_logger().warning("the robot was moved after it observed, so it observes again")
        self._wiring.desk.close(msg.HelpRequest.CANCELLED)
        if self.navigation.current:
            self.navigation.look_again()
        self._advance()

    def _decide(self, observation: Observation, scored: Scored) -> None:
        if not self._going():
            return
        if self._outdated:
            self._look_again()
            return
        try:
            self._identify(scored.fingerprint)
            self.policy_seconds = scored.seconds
            self.navigation.decide(observation, scored.inference)
        except Exception as error:  # a user's policy can return anything
            self.end(Outcome.POLICY_FAILED, f"the policy's output is unusable: {error}")
            return
        self._advance()

    def _identify(self, fingerprint: str) -> None:
        """An external policy may name its model only with its scores."""
        if fingerprint in ("", self.info.policy):
            return
        if self.info.policy:
            raise InputError(f"the scores come from the model {fingerprint!r}, not {self.info.policy!r}.")
        self._configuration.guarantee(self._configuration.conditions(self.info.max_steps, fingerprint))  # may refuse it
        self.info.policy = fingerprint

    def _ask(self, step: Step) -> None:
        header = self._wiring.header(self.seen.header.frame_id)
        request = step_messages.help_request(header, self.info, self.seen, step, self._wiring.boot_id)
        if seconds := self._settings.help_timeout:
            request.deadline = (self._wiring.node.get_clock().now() + Duration(seconds=seconds)).to_msg()
        self._wiring.desk.open(request)

    def _move(self, step: Step) -> None:
        header = self._wiring.header(self.seen.header.frame_id)
        self._watch_robot(self._settings.motion_timeout, Outcome.MOTION_FAILED, "end to the motion")
        self._wiring.motions.start(
            step_messages.motion_goal(header, self.info, self.seen, step, self._wiring.boot_id), self._on_motion_done
        )

    def _on_motion_done(self, result: Motion.Result) -> None:
        if not self._going():
            return
        if result.code == Motion.Result.REFUSED and self._outdated:  # moved just as the answer came
            self._look_again()
        else:
            self.navigation.moved(_MOTION_ENDS.get(result.code, "failed"), result.message or "the motion failed")
            self._advance()

    def _finish(self) -> None:
        navigation, wiring, self._request = self.navigation, self._wiring, None
        wiring.motions.cancel()
        expired = navigation.outcome is Outcome.HELP_TIMEOUT
        wiring.desk.close(msg.HelpRequest.EXPIRED if expired else msg.HelpRequest.CANCELLED)
        if navigation.outcome is not Outcome.STOPPED:
            wiring.node.get_logger().warning(f"stopped: {navigation.message}")
        self.finished.set_result(step_messages.outcome(navigation))
