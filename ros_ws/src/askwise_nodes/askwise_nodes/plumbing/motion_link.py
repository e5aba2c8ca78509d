"""The navigator's side of the `motion` action."""

import time
from collections.abc import Callable
from typing import Any

from askwise_msgs.action import Motion
from rclpy.action import ActionClient
from rclpy.node import Node

from askwise_robot.control.lookout import Halt
from askwise_robot.trip.codes import MotionEnd

_HALTS = {getattr(Motion.Result, halt.name): halt for halt in Halt}


def motion_end(result: Motion.Result) -> MotionEnd:
    if result.code == Motion.Result.WORLD_ENDED:
        return "world_ended"
    return _HALTS[result.code].motion_end if result.code in _HALTS else "failed"


class MotionLink:
    """One motion at a time. Every way in which it can fail comes back as a result."""

    def __init__(self, node: Node) -> None:
        self._client = ActionClient(node, Motion, "motion")
        self._goal: Motion.Goal | None = None
        self._done: Callable[[Motion.Result], None] = lambda _: None
        self._handle: Any = None
        self._sent = self._interrupted = False
        self._heard_at: float | None = None
        self._patience = 0.0

    @property
    def unserved(self) -> bool:
        return self._goal is not None and not self._sent

    def start(self, goal: Motion.Goal, done: Callable[[Motion.Result], None], patience: float) -> None:
        """A driver is dead after `patience` seconds without taking the goal, or without feedback after giving some."""
        self._goal, self._done, self._heard_at, self._patience = goal, done, None, patience
        self._sent = self._interrupted = False
        self.check()

    def check(self) -> None:
        """Call it often: it sends a goal that waits for its server, and notices a driver that has died."""
        goal = self._goal
        if goal is None:
            return
        if not self._sent and self._client.server_is_ready():
            # A killed driver stays in the ROS graph for a while, and a goal sent to it is lost.
            self._sent, self._heard_at = True, time.monotonic()
            sending = self._client.send_goal_async(goal, lambda _: self._on_feedback(goal))
            sending.add_done_callback(lambda sent: self._on_sent(goal, sent.result()))
        elif self._heard_at is not None and time.monotonic() > self._heard_at + self._patience:
            fault = "did not take the motion within" if self._handle is None else "has been silent for"
            self.cancel()
            self._done(Motion.Result(message=f"the driver {fault} {self._patience:g} s"))

    def interrupt(self) -> None:
        """Stop the motion, and still hear how it ended: it may just have arrived."""
        self._interrupted = True
        if self._handle is not None:
            self._handle.cancel_goal_async()
        elif self._goal is not None and not self._sent:
            self._on_result(self._goal, Motion.Result(code=Motion.Result.CANCELLED))

    def cancel(self) -> None:
        if self._handle is not None:
            self._handle.cancel_goal_async()
        self._goal = self._handle = None

    def _on_feedback(self, goal: Motion.Goal) -> None:
        if goal is self._goal:
            self._heard_at = time.monotonic()

    def _on_sent(self, goal: Motion.Goal, handle: Any) -> None:
        if not handle.accepted:
            self._on_result(goal, Motion.Result(message="the motion was rejected"))
            return
        # Asked for even when it is no longer wanted, since rclpy keeps the feedback callback until then.
        handle.get_result_async().add_done_callback(lambda done: self._on_result(goal, done.result().result))
        if goal is self._goal:
            self._handle, self._heard_at = handle, None  # a simulator gives no feedback
        if goal is not self._goal or self._interrupted:
            handle.cancel_goal_async()

    def _on_result(self, goal: Motion.Goal, result: Motion.Result) -> None:
        if goal is self._goal:
            self._goal = self._handle = None
            self._done(result)
