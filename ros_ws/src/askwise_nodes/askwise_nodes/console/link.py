"""The ROS side of an operator's station: it finds robots, fills the board, and carries commands to them."""

import queue
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from action_msgs.srv import CancelGoal
from askwise_msgs import msg
from askwise_msgs.action import Navigate
from askwise_msgs.srv import (
    AnswerHelp,
    AnswerPatch,
    ChoosePlace,
    CorrectConcepts,
    EditPlace,
    GiveVerdict,
    Instruct,
    PointAt,
    SetPaused,
    SetZone,
)
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_srvs.srv import Trigger

from askwise.errors import InputError
from askwise_nodes.console.board import Board
from askwise_nodes.console.commands import Point
from askwise_nodes.console.line import CANCEL, CHANGE_STATE, Line
from askwise_nodes.console.scene import points
from askwise_nodes.plumbing.surroundings import point_message
from askwise_policies import Pose

Reply = Future[str | dict[str, Any]]  # why the robot refused; or if it accepted, an empty string or what it said
_OVER = "that trip is already over."
_BUSY = "the robot is on a trip. Let it finish, or cancel it first."


def _reason(reply: Any) -> str:
    return "" if reply.accepted else str(reply.reason)


class Link:
    """Serves every navigator at or below the node's namespace. Commands may be given from any thread."""

    def __init__(self, node: Node, board: Board) -> None:
        self._node, self._board = node, board
        self._lines: dict[str, Line] = {}
        self._turns: deque[Line] = deque()  # in which their services are looked for
        self._orders: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._wake = node.create_guard_condition(self._carry_out)
        node.create_timer(0.5, self._discover, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def call(
        self, robot: str, service: str, request: Any, judge: Callable[[Any], Any] = _reason, run_id: str | None = None
    ) -> Reply:
        """`judge` turns the service's reply into ours."""
        return self._order(robot, lambda line: line.call(service, request), judge, run_id)

    def answer(self, robot: str, request_id: str, action: int | None, operator: str) -> Reply:
        """None aborts. The navigator takes the first answer and refuses the rest."""
        response = msg.HelpResponse(request_id=request_id, abort=action is None, responder=operator)
        response.action = -1 if action is None else action
        return self.call(robot, "answer_help", AnswerHelp.Request(response=response))

    def point(self, place: Point) -> Reply:
        """It gives the `way` that the robot takes, or with `preview` would take."""
        request = PointAt.Request(request_id=place.request_id, stop=place.stop, preview=place.preview)
        request.responder = place.operator
        if viewpoint := place.viewpoint or self._board.viewpoint_for(place.robot, place.position, place.direction):
            request.kind, request.viewpoint = request.VIEWPOINT, viewpoint
        elif place.position:
            request.kind = request.POSITION
            request.position.x, request.position.y = place.position
        elif place.direction:
            request.kind = request.DIRECTION
            request.heading, request.rise, request.eye_height = place.direction
        else:
            raise InputError("name a viewpoint.")
        return self.call(place.robot, "point_at", request, lambda reply: _reason(reply) or {"way": points(reply.way)})

    def patch(self, robot: str, request_id: str, clear: bool, operator: str) -> Reply:
        request = AnswerPatch.Request(request_id=request_id, clear=clear, responder=operator)
        return self.call(robot, "answer_patch", request)

    def choose_place(self, robot: str, request_id: str, place: int, operator: str) -> Reply:
        request = ChoosePlace.Request(request_id=request_id, place=place, responder=operator)
        return self.call(robot, "choose_place", request)

    def edit_place(
        self, robot: str, action: str, place: int, name: str, position: tuple[float, float] | None, into: int
    ) -> Reply:
        request = EditPlace.Request(
            action=getattr(EditPlace.Request, action.upper()), place=place, name=name, into=into
        )
        if position:
            request.position = point_message(Pose(*position))
        return self.call(robot, "edit_place", request)

    def zone(self, robot: str, id: str, corners: Sequence[tuple[float, float]]) -> Reply:
        zone = msg.Zone(id=id, kind=msg.Zone.KEEP_OUT, corners=[point_message(Pose(*corner)) for corner in corners])
        return self.call(robot, "set_zone", SetZone.Request(zone=zone, remove=not corners))

    def watch_map(self, robot: str) -> None:
        """Keeps the board's `live_map` of that robot up to date for a few seconds."""
        self._orders.put(lambda: self._lines[robot].watch_map() if robot in self._lines else None)
        self._wake.trigger()

    def judge(self, robot: str, run_id: str, arrived: bool, operator: str) -> Reply:
        verdict = msg.Verdict(run_id=run_id, arrived=arrived, responder=operator)
        return self.call(robot, "give_verdict", GiveVerdict.Request(verdict=verdict))

    def pause(self, robot: str, run_id: str, operator: str) -> Reply:
        request = SetPaused.Request(run_id=run_id, paused=True, responder=operator)
        return self.call(robot, "set_paused", request, run_id=run_id)

    def resume(self, robot: str, run_id: str, operator: str) -> Reply:
        request = SetPaused.Request(run_id=run_id, paused=False, responder=operator)
        return self.call(robot, "set_paused", request, run_id=run_id)

    def instruct(self, robot: str, run_id: str, instruction: str, operator: str) -> Reply:
        request = Instruct.Request(run_id=run_id, instruction=instruction, responder=operator)
        return self.call(robot, "instruct", request, run_id=run_id)

    def correct(self, robot: str, request_id: str, corrections: Mapping[str, float | None]) -> Reply:
        """None undoes a correction. Those of other concepts stand, whoever made them."""
        values = {name: value for name, value in corrections.items() if value is not None}
        request = CorrectConcepts.Request(id=request_id, names=list(values), values=list(values.values()))
        request.keep_others = True
        request.undone = [name for name in corrections if name not in values]
        return self.call(robot, "correct_concepts", request, lambda reply: reply.message)

    def service(self, robot: str, action: str) -> Reply:
        """What a button on the robot's card does."""
        if action == "activate":
            request = ChangeState.Request(transition=Transition(id=Transition.TRANSITION_ACTIVATE))
            refusal = "the navigator cannot be activated, as it is not configured."
            return self.call(robot, CHANGE_STATE, request, lambda reply: "" if reply.success else refusal)
        return self.call(
            robot, action, Trigger.Request(), lambda reply: {"done": reply.message} if reply.success else reply.message
        )

    def send(self, robot: str, instruction: str, episode: str = "", scene: str = "", route: str = "") -> Reply:
        goal = Navigate.Goal(instruction=instruction, episode=episode, scene=scene, route=route)

        def call(line: Line) -> Any:
            if refusal := self._board.refusal(robot):
                raise InputError(refusal)
            if not line.goals.server_is_ready():
                raise InputError("the robot is still starting. Try again in a moment.")
            return line.goals.send_goal_async(goal)

        return self._order(robot, call, lambda handle: "" if handle.accepted else self._board.refusal(robot) or _BUSY)

    def cancel(self, robot: str, run_id: str) -> Reply:
        request = CancelGoal.Request()  # with no goal id: whoever sent it
        return self.call(robot, CANCEL, request, lambda reply: "" if reply.goals_canceling else _OVER, run_id)

    def _order(
        self, robot: str, call: Callable[[Line], Any], judge: Callable[[Any], Any], run_id: str | None = None
    ) -> Reply:
        """A `run_id` keeps a late click from acting on the next episode."""
        pending: Reply = Future()

        def carry_out() -> None:
            if not pending.set_running_or_notify_cancel():
                return
            try:
                if self._board.running(robot) is None:
                    raise InputError(f"{'the robot' if robot == '/' else robot} is not in contact.")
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
                self._lines[name] = Line(self._node, self._board, name)
                self._turns.append(self._lines[name])
        # Searching for every robot's services each time would cost the square of the fleet's size.
        if self._turns:
            self._turns[0].find_services()
            self._turns.rotate(-1)
        for line in self._lines.values():
            line.refresh()
