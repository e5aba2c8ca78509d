"""The navigator: runs the policy, publishes a prediction set at every step, and acts or asks."""

import math
import time
import uuid
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from askwise_msgs import msg
from askwise_msgs.action import Motion, Navigate
from pydantic import Field
from rclpy.action import ActionClient, ActionServer, CancelResponse, GoalResponse
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.task import Future
from std_msgs.msg import Header

from askwise import Conditions, Gate, InputError
from askwise.distribution import as_row
from askwise_nodes import qos
from askwise_nodes.conversions import candidate_message, observation_from_message, pose_from_message
from askwise_nodes.help_desk import HelpDesk
from askwise_nodes.parameters import Parameters, declare
from askwise_nodes.spinning import run_node
from askwise_nodes.worker import Worker
from askwise_policies import DEMO_BUNDLE, Inference, Observation, Pose, load_policy
from askwise_policies.navigation import MAX_STEPS, Navigation, Outcome, Phase, Step
from askwise_policies.sessions import Device

_TICK = 0.1
_REPEAT_REQUEST = 0.5


class NavigatorParameters(Parameters):
    bundle: str = Field("", description="The policy bundle's folder; empty for the demo policy.")
    calibration: str = Field("", description="The calibration file. Required.")
    tau: int = Field(-1, ge=-1, description="Ask when the set is larger; 0 always asks, -1 takes the file's.")
    device: Device = Field("auto", description="auto, cpu, cuda or tensorrt.")
    threads: int = Field(1, ge=1, description="CPU threads for inference.")
    allow_other_policy: bool = Field(False, description="Run with a calibration made for another model.")
    max_steps: int = Field(0, ge=0, description="Step limit; 0 takes the calibration's, or else 15.")
    help_timeout: float = Field(120.0, ge=0, le=1e6, description="Seconds to wait for an answer; 0 waits for ever.")
    observation_timeout: float = Field(30.0, gt=0, description="Seconds to wait for an observation.")
    inference_timeout: float = Field(30.0, gt=0, description="Seconds to wait for the policy.")
    motion_timeout: float = Field(120.0, gt=0, description="Seconds to wait for one motion.")


@dataclass
class _Run:
    goal: Any
    info: msg.RunInfo
    navigation: Navigation
    finished: Future = field(default_factory=Future)
    origin: Pose = field(default_factory=Pose)
    request: msg.ObservationRequest | None = None  # while it is unanswered
    requested_at: float = 0.0
    observation: Any = None
    response: msg.HelpResponse | None = None
    motion: Any = None
    watchdog: tuple[float, Outcome, str] | None = None


class Navigator(Node):
    def __init__(self) -> None:
        super().__init__("navigator")
        self._settings = settings = declare(self, NavigatorParameters)
        if not settings.calibration:
            raise InputError("the parameter 'calibration' must name a file from `askwise calibrate`.")
        self._gate = Gate.load(settings.calibration, None if settings.tau < 0 else settings.tau)
        self._policy = load_policy(settings.bundle or DEMO_BUNDLE, settings.device, settings.threads)
        self._max_steps = settings.max_steps or self._gate.calibration.guarantee.conditions.max_steps or MAX_STEPS
        self.get_logger().info(f"ready on {self._policy.provider}. {self._guarantee(self._max_steps)}")

        self._boot_id = str(uuid.uuid4())
        self._busy = False
        self._run: _Run | None = None
        self._worker = Worker(self)
        self._desk = HelpDesk(self, self._on_answer)
        self._requests = self.create_publisher(msg.ObservationRequest, "observation_request", qos.EXCHANGE)
        self._sets = self.create_publisher(msg.PredictionSet, "prediction_set", qos.RECORD)
        self._events = self.create_publisher(msg.EpisodeEvent, "episode_events", qos.RECORD)
        self._heartbeat = self.create_publisher(msg.Heartbeat, "heartbeat", qos.HEARTBEAT)
        self.create_subscription(msg.Observation, "observation", self._on_observation, qos.EXCHANGE)
        self._motions = ActionClient(self, Motion, "motion")
        self._server = ActionServer(
            self,
            Navigate,
            "navigate",
            self._navigate,
            goal_callback=self._admit,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )
        self.create_timer(_TICK, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def destroy_node(self) -> None:
        if self._run:
            self._end(self._run, Outcome.CANCELLED, "the navigator is shutting down")
        super().destroy_node()

    def _guarantee(self, max_steps: int) -> str:
        live = Conditions(
            driver="assisted",
            tau=self._gate.rule.tau,
            max_steps=max_steps,
            action_space=self._policy.action_space,
            policy=self._policy.fingerprint,
        )
        return self._gate.guarantee(live, self._settings.allow_other_policy).statement

    def _header(self, frame: str = "") -> Header:
        return Header(stamp=self.get_clock().now().to_msg(), frame_id=frame)

    def _admit(self, goal: Navigate.Goal) -> GoalResponse:
        if self._busy or not goal.instruction.strip():
            self.get_logger().warning(
                f"goal rejected: {'an episode is under way' if self._busy else 'it has no instruction'}"
            )
            return GoalResponse.REJECT
        self._busy = True
        return GoalResponse.ACCEPT

    async def _navigate(self, handle: Any) -> Navigate.Result:
        goal, calibration = handle.request, self._gate.calibration
        max_steps = goal.max_steps or self._max_steps
        info = msg.RunInfo(
            run_id=str(uuid.uuid4()),
            episode=goal.episode,
            scene=goal.scene,
            route=goal.route,
            instruction=goal.instruction,
            policy=self._policy.fingerprint or "",
            action_space=self._policy.action_space or "",
            max_steps=max_steps,
            ask_rule=self._gate.rule.model_dump_json(),
            alpha=calibration.alpha,
            threshold=calibration.threshold,
            guarantee=self._guarantee(max_steps),
        )
        navigation = Navigation(None, self._gate, max_steps, help_timeout=self._settings.help_timeout or math.inf)
        run = self._run = _Run(handle, info, navigation)
        self._events.publish(msg.EpisodeEvent(header=self._header(), kind=msg.EpisodeEvent.STARTED, run=info))

        def begin(state: Any) -> None:
            navigation.policy_state = state
            self._advance(run)

        self._think(run, lambda: self._policy.reset(goal.instruction), begin)
        outcome = await run.finished
        if handle.is_cancel_requested:
            handle.canceled()
        elif navigation.outcome is Outcome.STOPPED:
            handle.succeed()
        else:
            handle.abort()
        self._busy = False
        return Navigate.Result(
            outcome=outcome,
            run_id=info.run_id,
            steps=len(navigation.steps),
            asks=navigation.asks,
            guarantee=info.guarantee,
        )

    def _going(self, run: _Run) -> bool:
        """Whether the run may take another step. Replies may arrive for one that is over."""
        if run is self._run and run.goal.is_cancel_requested:
            self._end(run, Outcome.CANCELLED, "the goal was cancelled")
        return run is self._run

    def _watch(self, run: _Run, seconds: float, outcome: Outcome, awaited: str) -> None:
        run.watchdog = (time.monotonic() + seconds, outcome, f"no {awaited} within {seconds:g} s")

    def _think(self, run: _Run, job: Callable[[], Any], then: Callable[[Any], None]) -> None:
        self._watch(run, self._settings.inference_timeout, Outcome.POLICY_FAILED, "result from the policy")
        self._worker.submit(
            job,
            lambda result: then(result) if self._going(run) else None,
            lambda error: self._end(run, Outcome.POLICY_FAILED, f"the policy failed: {error}"),
        )

    def _tick(self) -> None:
        run = self._run
        beat = msg.Heartbeat(header=self._header(), boot_id=self._boot_id, request_id=self._desk.open_id)
        beat.run_id = run.info.run_id if run else ""
        self._heartbeat.publish(beat)
        if run is None or not self._going(run):
            return
        run.navigation.check_deadline()
        now = time.monotonic()
        if run.navigation.phase is Phase.ENDED:
            self._finish(run)
        elif run.watchdog and now > run.watchdog[0]:
            self._end(run, *run.watchdog[1:])
        elif run.request and now > run.requested_at + _REPEAT_REQUEST:
            run.requested_at = now
            self._requests.publish(run.request)

    def _advance(self, run: _Run) -> None:
        """Do what the state machine's phase calls for."""
        navigation, run.watchdog = run.navigation, None
        if navigation.phase is Phase.ENDED:
            self._finish(run)
            return
        phase = getattr(Navigate.Feedback, navigation.phase.name)
        run.goal.publish_feedback(
            Navigate.Feedback(run_id=run.info.run_id, phase=phase, step=len(navigation.steps), asks=navigation.asks)
        )
        if navigation.current is None:
            self._observe(run)
        elif navigation.phase is Phase.ASKING:
            self._ask(run, navigation.current)
        elif navigation.current.chosen.stop:
            self._arrived(run)
        else:
            self._move(run, navigation.current)

    def _observe(self, run: _Run) -> None:
        info, done = run.info, run.navigation.steps
        run.request = msg.ObservationRequest(
            header=self._header(),
            id=str(uuid.uuid4()),
            run_id=info.run_id,
            episode=info.episode,
            instruction=info.instruction,
            step=len(done),
            previous=[candidate_message(step.chosen) for step in done[-1:]],
            previous_index=done[-1].action if done else -1,
        )
        run.requested_at, run.response = time.monotonic(), None
        self._watch(run, self._settings.observation_timeout, Outcome.OBSERVATION_FAILED, "observation")
        self._requests.publish(run.request)

    def _on_observation(self, message: msg.Observation) -> None:
        run = self._run
        if run is None or run.request is None or message.request.id != run.request.id:
            return
        message.request, run.request, run.observation = run.request, None, message
        if not run.navigation.steps:
            run.origin = pose_from_message(message.pose)
        try:
            if message.error or not message.candidates:
                raise InputError(message.error or "the observation has no candidates")
            observation = observation_from_message(message, run.origin)
        except InputError as error:
            self._end(run, Outcome.OBSERVATION_FAILED, str(error))
            return
        state = run.navigation.policy_state
        self._think(
            run, lambda: self._policy.infer(state, observation), lambda result: self._decide(run, observation, result)
        )

    def _decide(self, run: _Run, observation: Observation, inference: Inference) -> None:
        try:
            step = run.navigation.decide(observation, inference)
        except Exception as error:  # a user's policy can return anything
            self._end(run, Outcome.POLICY_FAILED, f"the policy's output is unusable: {error}")
            return
        decision = step.decision
        self._sets.publish(
            msg.PredictionSet(
                header=self._header(),
                run_id=run.info.run_id,
                observation_id=run.observation.request.id,
                step=observation.step,
                candidate_ids=[candidate.id for candidate in step.candidates],
                labels=[candidate.label for candidate in step.candidates],
                logits=array("d", as_row(inference.logits).tolist()),
                probabilities=decision.probabilities.tolist(),
                actions=decision.actions,
                best=decision.best,
                ask=decision.ask,
                reason=decision.reason,
                request_id=step.request_id,
                threshold=run.info.threshold,
            )
        )
        self._advance(run)

    def _ask(self, run: _Run, step: Step) -> None:
        decision, seen = step.decision, run.observation
        request = msg.HelpRequest(
            header=self._header(seen.header.frame_id),
            id=step.request_id,
            boot_id=self._boot_id,
            run_id=run.info.run_id,
            observation_id=seen.request.id,
            episode=run.info.episode,
            step=seen.request.step,
            instruction=run.info.instruction,
            reason=decision.reason,
            pose=seen.pose,
            candidates=[candidate_message(candidate) for candidate in step.candidates],
            probabilities=decision.probabilities.tolist(),
            valid=decision.valid.tolist(),
            actions=decision.actions,
            best=decision.best,
        )
        if self._settings.help_timeout:
            request.deadline = (self.get_clock().now() + Duration(seconds=self._settings.help_timeout)).to_msg()
        self._desk.open(request)

    def _on_answer(self, response: msg.HelpResponse) -> None:
        run = self._run
        if run is None or not self._going(run):
            raise InputError(f"request {response.request_id!r} is not open.")
        run.navigation.answer(response.request_id, None if response.abort else response.action)
        response.header, run.response = self._header(), response
        self._desk.close(msg.HelpRequest.ANSWERED, response)
        self._advance(run)

    def _move(self, run: _Run, step: Step) -> None:
        if not self._motions.server_is_ready():
            self._end(run, Outcome.MOTION_FAILED, "no driver or simulator serves the motion action")
            return
        seen = run.observation
        goal = Motion.Goal(
            header=self._header(seen.header.frame_id),
            observation_id=seen.request.id,
            run_id=run.info.run_id,
            boot_id=self._boot_id,
            origin=seen.pose,
            candidate=candidate_message(step.chosen),
            index=step.action,
        )
        self._watch(run, self._settings.motion_timeout, Outcome.MOTION_FAILED, "end to the motion")
        self._motions.send_goal_async(goal).add_done_callback(lambda sent: self._on_motion_sent(run, sent.result()))

    def _on_motion_sent(self, run: _Run, motion: Any) -> None:
        if not motion.accepted:
            self._end(run, Outcome.MOTION_FAILED, "the motion was rejected")
        elif self._going(run):
            run.motion = motion
            motion.get_result_async().add_done_callback(lambda done: self._on_motion_done(run, done.result().result))
        else:
            motion.cancel_goal_async()

    def _on_motion_done(self, run: _Run, result: Motion.Result) -> None:
        run.motion = None
        if not self._going(run):
            return
        if result.code == Motion.Result.ARRIVED:
            self._arrived(run)
        else:
            self._end(run, Outcome.MOTION_FAILED, result.message or "the motion failed")

    def _arrived(self, run: _Run) -> None:
        run.navigation.arrived()
        step = run.navigation.steps[-1]
        event = msg.EpisodeEvent(
            header=self._header(),
            kind=msg.EpisodeEvent.EXECUTED,
            run=run.info,
            step=run.observation.request.step,
            observation_id=run.observation.request.id,
            proposed=step.decision.best,
            executed=step.action,
            helped=step.decision.ask,
        )
        if run.response:
            event.responder, event.answered_at = run.response.responder, run.response.header.stamp
        self._events.publish(event)
        self._advance(run)

    def _end(self, run: _Run, outcome: Outcome, message: str) -> None:
        if run is self._run:
            run.navigation.end(outcome, message)
            self._finish(run)

    def _finish(self, run: _Run) -> None:
        navigation, self._run = run.navigation, None
        assert navigation.outcome
        if run.motion:
            run.motion.cancel_goal_async()
        expired = navigation.outcome is Outcome.HELP_TIMEOUT
        self._desk.close(msg.HelpRequest.EXPIRED if expired else msg.HelpRequest.CANCELLED)
        if navigation.outcome is not Outcome.STOPPED:
            self.get_logger().warning(f"stopped: {navigation.message}")
        outcome = msg.Outcome(code=getattr(msg.Outcome, navigation.outcome.name), message=navigation.message)
        self._events.publish(
            msg.EpisodeEvent(
                header=self._header(),
                kind=msg.EpisodeEvent.ENDED,
                run=run.info,
                step=len(navigation.steps),
                outcome=outcome,
            )
        )
        run.finished.set_result(outcome)


def main() -> None:
    run_node(Navigator)
