"""The navigator's side of the `motion` action.

Discovery is not mutual, so after a restart a goal can be lost, or can run while its reply is lost. Nothing here waits
for that reply. We choose the goal's id, and by that it is cancelled, asked about and, if it was lost, sent again.
"""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from action_msgs.msg import GoalStatus
from askwise_msgs.action import Motion
from rclpy.action import ActionClient
from rclpy.action.client import ClientGoalHandle
from rclpy.node import Node
from unique_identifier_msgs.msg import UUID

from askwise_robot.control.lookout import Halt
from askwise_robot.trip.codes import MotionEnd

_HALTS = {getattr(Motion.Result, halt.name): halt for halt in Halt}
_REPEAT = 0.5  # seconds after which a request with no answer is made again


def motion_end(result: Motion.Result) -> MotionEnd:
    if result.code == Motion.Result.WORLD_ENDED:
        return "world_ended"
    return _HALTS[result.code].motion_end if result.code in _HALTS else "failed"


@dataclass
class _Order:
    goal: Motion.Goal
    handle: ClientGoalHandle
    done: Callable[[Motion.Result], None]
    patience: float
    sendings: int = 0
    taken: bool = False  # the driver has accepted it, or given feedback on it
    lost: bool = False  # the driver has said that it does not know it
    withdrawn: bool = False
    heard_at: float | None = None  # None while silence means nothing
    asked_at: float = 0.0


class MotionLink:
    """One motion at a time. Every way in which it can fail comes back as a result."""

    def __init__(self, node: Node) -> None:
        self._client = ActionClient(node, Motion, "motion")
        self._order: _Order | None = None

    @property
    def unserved(self) -> bool:
        return self._order is not None and not self._order.sendings

    def start(self, goal: Motion.Goal, done: Callable[[Motion.Result], None], patience: float) -> None:
        """A driver is dead after `patience` seconds without taking the goal, or without feedback after giving some."""
        handle = ClientGoalHandle(self._client, UUID(uuid=list(uuid.uuid4().bytes)), None)
        self._order = _Order(goal, handle, done, patience)
        self.check()

    def check(self) -> None:
        """Call it often: it sends a goal that waits for its server, repeats what is lost, and notices a dead driver."""
        order, now = self._order, time.monotonic()
        if order is None:
            return
        if not order.sendings:
            if self._client.server_is_ready():
                order.heard_at = now
                self._send(order)
        elif order.heard_at is not None and now > order.heard_at + order.patience:
            fault = "has been silent for" if order.taken else "did not take the motion within"
            self.cancel()
            order.done(Motion.Result(message=f"the driver {fault} {order.patience:g} s"))
        elif now > max(order.asked_at, order.heard_at or 0) + _REPEAT:
            self._repeat(order)

    def interrupt(self) -> None:
        """Stop the motion, and still hear how it ended: it may just have arrived."""
        if order := self._order:
            self._withdraw(order)
            if not order.sendings:
                self._finish(order, Motion.Result(code=Motion.Result.CANCELLED))

    def cancel(self) -> None:
        if self._order:
            self._withdraw(self._order)
        self._order = None

    def _withdraw(self, order: _Order) -> None:
        order.withdrawn = True
        if order.sendings:
            order.handle.cancel_goal_async()

    def _send(self, order: _Order) -> None:
        order.sendings += 1
        order.lost = False
        order.asked_at = time.monotonic()
        sending = self._client.send_goal_async(order.goal, lambda _: self._on_feedback(order), order.handle.goal_id)
        sending.add_done_callback(lambda sent: self._on_reply(order, sent.result().accepted))

    def _repeat(self, order: _Order) -> None:
        if order.withdrawn:
            self._withdraw(order)
        if order.taken or not order.lost:
            self._ask_for_result(order)
        elif order.withdrawn:
            self._finish(order, Motion.Result(code=Motion.Result.CANCELLED))
        else:  # a killed driver stays in the ROS graph for a while, and a goal sent to it is lost
            self._send(order)

    def _ask_for_result(self, order: _Order) -> None:
        order.asked_at = time.monotonic()
        order.handle.get_result_async().add_done_callback(lambda done: self._on_result(order, done.result()))

    def _on_reply(self, order: _Order, accepted: bool) -> None:
        if not accepted and order.sendings == 1:  # a second sending is rejected if the first did arrive
            self._finish(order, Motion.Result(message="the motion was rejected"))
        elif accepted and not order.taken:
            self._on_taken(order)
            order.heard_at = None  # a simulator gives no feedback
            if order.withdrawn:
                self._withdraw(order)

    def _on_feedback(self, order: _Order) -> None:
        order.heard_at = time.monotonic()
        if not order.taken:
            self._on_taken(order)
        if order.withdrawn:
            self._withdraw(order)

    def _on_taken(self, order: _Order) -> None:
        order.taken = True
        # Asked for even when it is no longer wanted, since rclpy keeps the feedback callback until then.
        self._ask_for_result(order)

    def _on_result(self, order: _Order, answer: Any) -> None:
        if answer.status == GoalStatus.STATUS_UNKNOWN:
            order.lost = True
        else:
            self._finish(order, answer.result)

    def _finish(self, order: _Order, result: Motion.Result) -> None:
        if order is self._order:
            self._order = None
            order.done(result)
