"""The ROS side of an operator's station: it finds robots, fills the board, and carries commands to them."""

import queue
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

from action_msgs.srv import CancelGoal
from askwise_msgs import msg
from askwise_msgs.action import Navigate
from askwise_msgs.srv import AnswerHelp, CorrectConcepts
from rclpy.action import ActionClient
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from askwise.errors import InputError
from askwise.journal.entries import Entry, from_episode_event, from_prediction_set
from askwise.journal.pictures import jpeg
from askwise_nodes.console.board import Board
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.images import rgb_from_message

Verdict = Future[str]  # why the robot refused; empty if it accepted


class _Line:
    """The subscriptions and clients for one robot."""

    def __init__(self, node: Node, board: Board, name: str) -> None:
        self._log, self._board, self._name = node.get_logger(), board, name
        prefix = name.rstrip("/")
        self.answers = node.create_client(AnswerHelp, f"{prefix}/answer_help")
        self.corrections = node.create_client(CorrectConcepts, f"{prefix}/correct_concepts")
        self.goals = ActionClient(node, Navigate, f"{prefix}/navigate")
        self.cancels = node.create_client(CancelGoal, f"{prefix}/navigate/_action/cancel_goal")
        for kind, topic, handle, profile in (
            (msg.Heartbeat, "heartbeat", self._on_heartbeat, qos.HEARTBEAT),
            (msg.HelpRequest, "help_request", self._on_request, qos.STATE),
            (msg.Explanation, "explanation", partial(board.explanation, name), qos.RECORD),
            (msg.DriftStatus, "drift_status", partial(board.drift, name), qos.STATE),
            (msg.EpisodeEvent, "episode_events", partial(self._record, from_episode_event), qos.RECORD),
            (
                msg.PredictionSet,
                "prediction_set",
                partial(self._record, lambda m: [from_prediction_set(m)]),
                qos.RECORD,
            ),
        ):
            node.create_subscription(kind, f"{prefix}/{topic}", handle, profile)

    def _on_heartbeat(self, beat: msg.Heartbeat) -> None:
        if self.answers.service_is_ready():  # a robot is shown only once the way back to it is open
            self._board.heartbeat(self._name, beat)

    def _on_request(self, request: msg.HelpRequest) -> None:
        pictures = {}
        for index, candidate in enumerate(request.candidates if request.state == msg.HelpRequest.OPEN else ()):
            try:
                if candidate.picture:
                    pictures[index] = jpeg(rgb_from_message(candidate.picture[0]))
            except InputError as error:
                self._log.warning(f"a picture from {self._name} is not shown: {error}")
        self._board.request(self._name, request, pictures)

    def _record(self, convert: Callable[[Any], Iterable[Entry]], message: Any) -> None:
        try:
            for entry in convert(message):
                self._board.record(self._name, entry)
        except InputError as error:
            self._log.warning(f"a step of {self._name} is not shown: {error}")


class Link:
    """Serves every navigator at or below the node's namespace. Commands may be given from any thread."""

    def __init__(self, node: Node, board: Board) -> None:
        self._node, self._board = node, board
        self._lines: dict[str, _Line] = {}
        self._orders: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._wake = node.create_guard_condition(self._carry_out)
        node.create_timer(0.5, self._discover, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def answer(self, robot: str, request_id: str, action: int | None, responder: str) -> Verdict:
        """None aborts. The navigator takes the first answer and refuses the rest."""
        response = msg.HelpResponse(request_id=request_id, abort=action is None, responder=responder)
        response.action = -1 if action is None else action
        return self._order(
            robot,
            lambda line: line.answers.call_async(AnswerHelp.Request(response=response)),
            lambda reply: "" if reply.accepted else reply.reason,
        )

    def correct(self, robot: str, request_id: str, corrections: Mapping[str, float]) -> Verdict:
        wish = CorrectConcepts.Request(id=request_id, names=list(corrections), values=list(corrections.values()))

        def call(line: _Line) -> Any:
            if not line.corrections.service_is_ready():
                raise InputError("the concept reasoner is not in contact.")
            return line.corrections.call_async(wish)

        return self._order(robot, call, lambda reply: reply.message)

    def send(self, robot: str, instruction: str, episode: str = "", scene: str = "", route: str = "") -> Verdict:
        goal = Navigate.Goal(instruction=instruction, episode=episode, scene=scene, route=route)

        def call(line: _Line) -> Any:
            if not line.goals.server_is_ready():
                raise InputError("the navigator is not ready for instructions.")
            return line.goals.send_goal_async(goal)

        refusal = "the navigator refused: it is busy, inactive or stopped. Its log says which."
        return self._order(robot, call, lambda handle: "" if handle.accepted else refusal)

    def cancel(self, robot: str, run_id: str) -> Verdict:
        """`run_id` keeps a late click from ending the next episode."""
        over = "that episode is already over."

        def call(line: _Line) -> Any:
            if not run_id or self._board.running(robot) != run_id:
                raise InputError(over)
            return line.cancels.call_async(CancelGoal.Request())  # with no goal id: whoever sent it

        return self._order(robot, call, lambda reply: "" if reply.goals_canceling else over)

    def _order(self, robot: str, call: Callable[[_Line], Any], judge: Callable[[Any], str]) -> Verdict:
        verdict: Verdict = Future()

        def carry_out() -> None:
            if not verdict.set_running_or_notify_cancel():
                return
            try:
                if self._board.running(robot) is None:
                    raise InputError(f"{robot} is not in contact.")
                call(self._lines[robot]).add_done_callback(lambda done: verdict.set_result(judge(done.result())))
            except InputError as error:
                verdict.set_result(str(error))

        self._orders.put(carry_out)
        self._wake.trigger()
        return verdict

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
