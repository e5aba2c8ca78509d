"""The ROS side of an operator's station: it finds robots, fills the board, and carries commands to them."""

import queue
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

from action_msgs.srv import CancelGoal
from askwise_msgs import msg
from askwise_msgs.action import Navigate
from askwise_msgs.srv import AnswerHelp, CorrectConcepts, GiveVerdict, Instruct, PointAt, RevealRun
from rclpy.action import ActionClient
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_srvs.srv import Trigger

from askwise.errors import InputError
from askwise.journal.messages import from_episode_event
from askwise.journal.pictures import jpeg
from askwise_nodes.console.board import Board
from askwise_nodes.console.commands import Point
from askwise_nodes.console.scene import points
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.images import rgb_from_message

Reply = Future[str | dict[str, Any]]  # why the robot refused; or if it accepted, an empty string or what it said
_OVER = "that trip is already over."
_LARGEST = (1920, 1920)  # pixels of a candidate's picture


class _Line:
    """The subscriptions and clients for one robot."""

    def __init__(self, node: Node, board: Board, name: str) -> None:
        self._log, self._board, self._name = node.get_logger(), board, name
        prefix = name.rstrip("/")
        self.answers = node.create_client(AnswerHelp, f"{prefix}/answer_help")
        self.corrections = node.create_client(CorrectConcepts, f"{prefix}/correct_concepts")
        self.goals = ActionClient(node, Navigate, f"{prefix}/navigate")
        self.cancels = node.create_client(CancelGoal, f"{prefix}/navigate/_action/cancel_goal")
        self.places = node.create_client(PointAt, f"{prefix}/point_at")
        self.verdicts = node.create_client(GiveVerdict, f"{prefix}/give_verdict")
        self.pauses = node.create_client(Trigger, f"{prefix}/pause")
        self.resumes = node.create_client(Trigger, f"{prefix}/resume")
        self.instructions = node.create_client(Instruct, f"{prefix}/instruct")
        self._truths = node.create_client(RevealRun, f"{prefix}/reveal_run")
        for kind, topic, handle, profile in (
            (msg.Heartbeat, "heartbeat", self._on_heartbeat, qos.HEARTBEAT),
            (msg.HelpRequest, "help_request", self._on_request, qos.STATE),
            (msg.Explanation, "explanation", partial(board.explanation, name), qos.RECORD),
            (msg.DriftStatus, "drift_status", partial(board.drift, name), qos.STATE),
            (msg.GuaranteeStatus, "guarantee", partial(board.guarantee, name), qos.STATE),
            (msg.SteeringStatus, "steering_status", partial(board.steering, name), qos.STATE),
            (msg.RunState, "run_state", partial(board.run_state, name), qos.STATE),
            (msg.Panorama, "panorama", partial(board.panorama, name), qos.STATE),
            (msg.Verdict, "verdicts", self._on_verdict, qos.RECORD),
            (msg.EpisodeEvent, "episode_events", self._on_event, qos.RECORD),
        ):
            node.create_subscription(kind, f"{prefix}/{topic}", partial(self._receive, topic, handle), profile)

    def _receive(self, topic: str, handle: Callable[[Any], None], message: Any) -> None:
        try:
            handle(message)
        except InputError as error:
            self._log.warning(f"a message of {self._name} on {topic} is not shown: {error}", throttle_duration_sec=5.0)

    def _on_heartbeat(self, beat: msg.Heartbeat) -> None:
        if self.answers.service_is_ready():  # a robot is shown only once the way back to it is open
            self._board.heartbeat(self._name, beat)

    def _on_request(self, request: msg.HelpRequest) -> None:
        pictures = {}
        for index, candidate in enumerate(request.candidates if request.state == msg.HelpRequest.OPEN else ()):
            try:
                if candidate.picture:
                    pictures[index] = jpeg(rgb_from_message(candidate.picture[0]), _LARGEST)
            except InputError as error:
                self._log.warning(f"a picture from {self._name} is not shown: {error}")
        self._board.request(self._name, request, pictures)

    def _on_event(self, event: msg.EpisodeEvent) -> None:
        for entry in from_episode_event(event):
            self._board.record(self._name, entry)

    def _on_verdict(self, verdict: msg.Verdict) -> None:
        """A simulator is asked for the truth only now, so that it cannot sway the verdict."""
        self._board.verdict(self._name, verdict)

        def show(done: Any) -> None:
            if not done.result().error:
                self._board.truth(self._name, verdict.run_id, done.result())

        if self._truths.service_is_ready():
            self._truths.call_async(RevealRun.Request(run_id=verdict.run_id)).add_done_callback(show)


def _call(client: Any, wish: Any, absent: str) -> Any:
    if not client.service_is_ready():
        raise InputError(absent)
    return client.call_async(wish)


def _reason(reply: Any) -> str:
    return "" if reply.accepted else str(reply.reason)


class Link:
    """Serves every navigator at or below the node's namespace. Commands may be given from any thread."""

    def __init__(self, node: Node, board: Board) -> None:
        self._node, self._board = node, board
        self._lines: dict[str, _Line] = {}
        self._orders: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._wake = node.create_guard_condition(self._carry_out)
        node.create_timer(0.5, self._discover, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def answer(self, robot: str, request_id: str, action: int | None, responder: str) -> Reply:
        """None aborts. The navigator takes the first answer and refuses the rest."""
        response = msg.HelpResponse(request_id=request_id, abort=action is None, responder=responder)
        response.action = -1 if action is None else action
        return self._order(
            robot,
            lambda line: line.answers.call_async(AnswerHelp.Request(response=response)),
            _reason,
        )

    def point(self, place: Point) -> Reply:
        """It gives the `way` that the robot takes, or with `preview` would take."""
        wish = PointAt.Request(request_id=place.request_id, stop=place.stop, preview=place.preview)
        wish.responder = place.operator
        if place.position:
            wish.kind, (wish.position.x, wish.position.y) = wish.POSITION, place.position
        elif place.direction:
            wish.kind, (wish.heading, wish.rise, wish.eye_height) = wish.DIRECTION, place.direction
        else:
            wish.kind, wish.viewpoint = wish.VIEWPOINT, place.viewpoint
        return self._order(
            place.robot,
            lambda line: _call(line.places, wish, "this robot cannot be sent to a place. Choose one of its ways."),
            lambda reply: _reason(reply) or {"way": points(reply.way)},
        )

    def judge(self, robot: str, run_id: str, arrived: bool, operator: str) -> Reply:
        wish = GiveVerdict.Request(verdict=msg.Verdict(run_id=run_id, arrived=arrived, responder=operator))
        return self._order(robot, lambda line: _call(line.verdicts, wish, "this robot takes no verdicts."), _reason)

    def pause(self, robot: str, run_id: str) -> Reply:
        return self._trigger(robot, run_id, lambda line: line.pauses)

    def resume(self, robot: str, run_id: str) -> Reply:
        return self._trigger(robot, run_id, lambda line: line.resumes)

    def _trigger(self, robot: str, run_id: str, client: Callable[[_Line], Any]) -> Reply:
        return self._order(
            robot,
            lambda line: _call(client(line), Trigger.Request(), "this robot cannot be paused."),
            lambda reply: "" if reply.success else reply.message,
            run_id,
        )

    def instruct(self, robot: str, run_id: str, instruction: str, operator: str) -> Reply:
        wish = Instruct.Request(run_id=run_id, instruction=instruction, responder=operator)
        absent = "this robot takes no new instruction during a trip."
        return self._order(robot, lambda line: _call(line.instructions, wish, absent), _reason, run_id)

    def correct(self, robot: str, request_id: str, corrections: Mapping[str, float]) -> Reply:
        wish = CorrectConcepts.Request(id=request_id, names=list(corrections), values=list(corrections.values()))
        absent = "the concept reasoner is not in contact."
        return self._order(robot, lambda line: _call(line.corrections, wish, absent), lambda reply: reply.message)

    def send(self, robot: str, instruction: str, episode: str = "", scene: str = "", route: str = "") -> Reply:
        goal = Navigate.Goal(instruction=instruction, episode=episode, scene=scene, route=route)

        def call(line: _Line) -> Any:
            if not line.goals.server_is_ready():
                raise InputError("the navigator is not ready for instructions.")
            return line.goals.send_goal_async(goal)

        refusal = "the navigator refused: it is busy, inactive or stopped. Its log says which."
        return self._order(robot, call, lambda handle: "" if handle.accepted else refusal)

    def cancel(self, robot: str, run_id: str) -> Reply:
        return self._order(
            robot,
            lambda line: line.cancels.call_async(CancelGoal.Request()),  # with no goal id: whoever sent it
            lambda reply: "" if reply.goals_canceling else _OVER,
            run_id,
        )

    def _order(
        self, robot: str, call: Callable[[_Line], Any], judge: Callable[[Any], Any], run_id: str | None = None
    ) -> Reply:
        """A `run_id` keeps a late click from acting on the next episode."""
        pending: Reply = Future()

        def carry_out() -> None:
            if not pending.set_running_or_notify_cancel():
                return
            try:
                if self._board.running(robot) is None:
                    raise InputError(f"{robot} is not in contact.")
                if run_id is not None and (not run_id or self._board.running(robot) != run_id):
                    raise InputError(_OVER)
                call(self._lines[robot]).add_done_callback(lambda done: pending.set_result(judge(done.result())))
            except InputError as error:
                pending.set_result(str(error))

        self._orders.put(carry_out)
        self._wake.trigger()
        return pending

    def _carry_out(self) -> None:
        while not self._orders.empty():
            self._orders.get()()

    def _discover(self) -> None:
        below = self._node.get_namespace().rstrip("/") + "/"
        for topic, kinds in self._node.get_topic_names_and_types():
            name = topic.removesuffix("/heartbeat") or "/"
            ours = topic.startswith(below) and topic.endswith("/heartbeat") and "askwise_msgs/msg/Heartbeat" in kinds
            if ours and name not in self._lines:
                self._lines[name] = _Line(self._node, self._board, name)
