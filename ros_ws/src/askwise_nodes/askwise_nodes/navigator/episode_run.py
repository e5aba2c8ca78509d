"""One episode on the ROS graph: it turns the state machine's phases into messages, and replies into its calls."""

import math
import time
import uuid
from dataclasses import replace
from typing import Any

from askwise_msgs import msg
from askwise_msgs.action import Motion, Navigate
from rclpy.duration import Duration
from rclpy.task import Future

from askwise import InputError
from askwise.conditions import Answers
from askwise_nodes.navigator import step_messages
from askwise_nodes.navigator.configuration import Configuration
from askwise_nodes.navigator.policy_link import PolicyLink, Scored
from askwise_nodes.navigator.wiring import Watchdog, Wiring, policy_watchdog, robot_watchdog
from askwise_nodes.plumbing.conversions import candidate_message, observation_from_message, pose_from_message
from askwise_nodes.plumbing.surroundings import point_message
from askwise_policies import Observation, Pose
from askwise_robot.episode import MotionEnd, Navigation, Outcome, Phase, Step
from askwise_robot.pointing.ways import Way

_MOTION_ENDS: dict[int, MotionEnd] = {
    Motion.Result.ARRIVED: "arrived",
    Motion.Result.OBSTACLE: "blocked",
    Motion.Result.UNSEEN: "blocked",
}
_REPEAT_REQUEST = 0.5
_REPEAT_FOR_POLICY = 3.0  # rarely, as a slow policy spends its time on each copy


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
            pacing=configuration.pacing,
            help_timeout=self._settings.help_timeout or math.inf,
        )
        self.finished, self.began = Future(), time.time()
        self.instruction, self.reach = wish.instruction, self._settings.pointing_range
        self.answers = configuration.answers  # the other kind, once the operator has given one of those
        self.paused = ""  # why, while it is
        self.origin = Pose()  # of the episode's frame, in the odometry frame
        self._told = ""  # the instruction that the policy has
        self._moving = self._resetting = False
        self._request: msg.ObservationRequest | None = None
        self.seen: Any = None  # the answer to `_request`, once it has come
        self._requested_at = self.seen_at = self.policy_seconds = 0.0
        self._outdated = False
        self.response: msg.HelpResponse | None = None
        self._watchdog: Watchdog | None = None

    def begin(self) -> None:
        self.navigation.tell("started")
        self._advance()

    def tick(self) -> None:
        self._wiring.motions.check()
        if not self.going():
            return
        self.navigation.check_deadline()
        if self.navigation.phase is Phase.ENDED:
            self._finish()
        elif self._watchdog and self._watchdog.expired():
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
        if not (step := len(self.navigation.steps) - self.navigation.first_step):
            self.origin = pose_from_message(message.pose)
        try:
            if message.error or not (message.candidates or self._settings.external_policy):
                raise InputError(message.error or "the observation has no candidates")
            observation = replace(observation_from_message(message, self.origin), step=step)
            if not step:  # also under a new instruction, where the policy starts afresh
                observation = replace(observation, previous=None, previous_index=-1)
        except InputError as error:
            self.end(Outcome.OBSERVATION_FAILED, str(error))
            return
        self._watch_policy()
        self._policy.infer(
            self.navigation.policy_state,
            message.request.id,
            observation,
            lambda scored: self._decide(observation, scored) if self._request is message.request else None,
            self._on_policy_error,
        )

    def on_progress(self, observation_id: str) -> None:
        """A look round has made another turn. However many its cameras need, each has the whole time-out."""
        if self._request and observation_id == self._request.id and self.seen is None:
            self._watch_perceiver()

    def on_outdated(self, observation_id: str) -> None:
        """The robot has left the place of that observation, which is only expected while it drives."""
        if self._request and observation_id == self._request.id and self.going():
            self._outdated = True
            if self.navigation.phase is Phase.ASKING:
                self._look_again()

    def on_new_driver(self) -> None:
        why = "the driver was restarted"
        self.pause(why)
        self._wiring.motions.give_up(why)

    def on_answer(self, response: msg.HelpResponse) -> None:
        """Raises `InputError` to reject it."""
        if not self.going():
            raise InputError(f"request {response.request_id!r} is not open.")
        self.navigation.answer(response.request_id, None if response.abort else response.action)
        self._answered(response, "step")

    def on_place(self, request_id: str, way: Way, responder: str) -> None:
        """`way` is in the odometry frame. Raises `InputError` to reject it."""
        step, place = self.navigation.open_request(request_id), way.points[-1:] or [pose_from_message(self.seen.pose)]
        self.navigation.point(request_id, way.relative_to(self.origin))
        fields = {"observation_id": self.seen.request.id, "place": point_message(place[0]), "stop": way.stop}
        self._note(msg.Intervention.POINTED, self.seen.header.frame_id, responder=responder, **fields)
        self._answered(msg.HelpResponse(request_id=request_id, action=step.action, responder=responder), "place")

    def _answered(self, response: msg.HelpResponse, kind: Answers) -> None:
        step = self.navigation.current
        moves = step and step.action is not None and not step.chosen.stop  # STOP is an answer of either kind
        if moves and kind != self._configuration.answers:
            self.answers = kind
        response.header, self.response = self._wiring.header(), response
        self._wiring.desk.close(msg.HelpRequest.ANSWERED, response)
        if not response.abort:
            self.navigation.tell("changed")
        self._advance()

    def pause(self, why: str) -> None:
        """Nothing moves, turns or asks until `resume`."""
        if not self.paused:
            self.paused = why or "someone took the robot over"
            self._interrupt(msg.Intervention.PAUSED, text=self.paused)

    def resume(self) -> None:
        if not self.paused:
            raise InputError("the episode is not paused.")
        self.paused = ""
        self._note(msg.Intervention.RESUMED)
        self.navigation.tell("changed")
        self._advance()

    def instruct(self, instruction: str, responder: str) -> None:
        if not instruction.strip():
            raise InputError("the new instruction is empty.")
        self.instruction, self._told = instruction, ""
        self._interrupt(msg.Intervention.INSTRUCTED, text=instruction, responder=responder)

    def _interrupt(self, kind: int, **fields: Any) -> None:
        """Drop whatever is in hand. A motion is waited for, as only its result says whether it was carried out."""
        self.navigation.taken_over, self._request = True, None
        self._note(kind, **fields)
        self._wiring.desk.close(msg.HelpRequest.CANCELLED)
        if self._moving:
            self._wiring.motions.interrupt()
        else:
            self._hand_over()
        self.navigation.tell("changed")

    def _hand_over(self) -> None:
        if self.navigation.phase is not Phase.ENDED:
            if self.navigation.current:
                self.navigation.look_again()
            self.navigation.take_over()
        self._advance()

    def _note(self, kind: int, frame: str = "", **fields: Any) -> None:
        fields |= {"header": self._wiring.header(frame), "run_id": self.info.run_id, "step": len(self.navigation.steps)}
        self._wiring.interventions.publish(msg.Intervention(kind=kind, **fields))

    def end(self, outcome: Outcome, message: str) -> None:
        if not self.finished.done():
            self.navigation.end(outcome, message)
            self._finish()

    def going(self) -> bool:
        if self._goal.is_cancel_requested:
            self.end(Outcome.CANCELLED, "the goal was cancelled")
        return not self.finished.done()

    def _watch_policy(self) -> None:
        self._watchdog = policy_watchdog(self._settings.inference_timeout, self._policy.awaited)

    def _watch_perceiver(self) -> None:
        seconds = self._settings.observation_timeout
        self._watchdog = robot_watchdog(self._wiring.clock, seconds, Outcome.OBSERVATION_FAILED, "observation")

    def _reset(self) -> None:
        self._told, self._resetting = self.instruction, True
        self._watch_policy()
        self._policy.reset(self.instruction, self._on_reset, self._on_policy_error)

    def _on_reset(self, state: Any) -> None:
        self._resetting = False
        if self.going():
            self.navigation.begin_anew(state)
            self._advance()

    def _on_policy_error(self, error: Exception) -> None:
        self.end(Outcome.POLICY_FAILED, f"the policy failed: {error}")

    def _advance(self) -> None:
        """Do what the state machine's phase calls for."""
        if self._moving or self._resetting:  # their ends come back here
            return
        navigation, self._watchdog = self.navigation, None
        if navigation.phase is Phase.ENDED:
            return self._finish()
        if self._told != self.instruction:
            return self._reset()
        if self.paused:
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
            instruction=self.instruction,
            step=len(done),
            previous=[candidate_message(step.chosen) for step in done[-1:]],
            previous_index=done[-1].action if done else -1,
        )
        self._requested_at, self.seen, self.response, self._outdated = time.monotonic(), None, None, False
        self._watch_perceiver()
        self._wiring.requests.publish(self._request)

    def _look_again(self) -> None:
        self._wiring.node.get_logger().warning("the robot was moved after it observed, so it observes again")
        self._wiring.desk.close(msg.HelpRequest.CANCELLED)
        if self.navigation.current:
            self.navigation.look_again()
        self._advance()

    def _decide(self, observation: Observation, scored: Scored) -> None:
        if not self.going():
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
        seconds = self._settings.motion_timeout
        self._watchdog = robot_watchdog(self._wiring.clock, seconds, Outcome.MOTION_FAILED, "end to the motion")
        self._moving = True
        goal = step_messages.motion_goal(header, self.info, self.seen, step, self._wiring.boot_id)
        self._wiring.motions.start(goal, self._on_motion_done, self._settings.driver_timeout)

    def _on_motion_done(self, result: Motion.Result) -> None:
        if result.code == Motion.Result.TAKEN_OVER and self.going():
            self.pause(result.message)
        self._moving = False
        if not self.going():
            return
        if self._request is None and result.code != Motion.Result.EMERGENCY_STOP:  # it was interrupted
            if result.code == Motion.Result.ARRIVED:
                self.navigation.moved()
            self._hand_over()
        elif result.code == Motion.Result.REFUSED and self._outdated:  # moved just as the answer came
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
