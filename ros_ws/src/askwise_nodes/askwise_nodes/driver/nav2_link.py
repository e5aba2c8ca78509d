"""The driver's end of Nav2's `navigate_to_pose` and `spin` actions. Nothing else imports nav2_msgs."""

import hashlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from action_msgs.msg import GoalInfo, GoalStatus
from action_msgs.srv import CancelGoal
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from rclpy.node import Node
from std_msgs.msg import Header
from unique_identifier_msgs.msg import UUID

from askwise import InputError
from askwise_nodes.driver.back_end import BackEnd
from askwise_nodes.driver.nav2_goals import Nav2Goals
from askwise_nodes.driver.parameters import DriverParameters
from askwise_nodes.plumbing.conversions import pose_message
from askwise_policies import Pose
from askwise_robot.control.lookout import Halt
from askwise_robot.control.nav2 import Go, Nav2Drive, Reply, Spin
from askwise_robot.control.path_follower import Velocity
from askwise_robot.control.senses import Senses
from askwise_robot.control.supervisor import Drive

ACTIONS = ("navigate_to_pose", "spin")
_SILENCE = 5.0  # seconds without a word from Nav2, after which it counts as dead
_RETRY = 0.2  # seconds between two requests to cancel a goal
_EXPLANATION = 0.3  # seconds after a failure in which the status of a goal that displaced ours may still arrive
_ENDS: dict[int, Any] = {GoalStatus.STATUS_SUCCEEDED: "succeeded", GoalStatus.STATUS_CANCELED: "cancelled"}
_GONE = (CancelGoal.Response.ERROR_UNKNOWN_GOAL_ID, CancelGoal.Response.ERROR_GOAL_TERMINATED)
_FOREIGN = "someone else sent Nav2 a goal"


class _Action:
    """One of the actions to which we send goals."""

    def __init__(self, node: Node, kind: Any, name: str, goals: Nav2Goals) -> None:
        self.kind = kind
        self.name = name
        self.topic = node.resolve_topic_name(name)
        self.client = ActionClient(node, kind, name)
        self._goals = goals
        self._cancel = node.create_client(CancelGoal, f"{name}/_action/cancel_goal")

    def cancel(self, goal: bytes) -> None:
        if self._cancel.service_is_ready():
            asked = self._cancel.call_async(CancelGoal.Request(goal_info=GoalInfo(goal_id=UUID(uuid=list(goal)))))
            asked.add_done_callback(lambda done: self._on_cancelled(goal, done.result().return_code))

    def _on_cancelled(self, goal: bytes, code: int) -> None:
        if code in _GONE:
            self._goals.ended(self.name, goal)


@dataclass
class _Sent:
    action: _Action
    id: bytes
    gave_feedback: bool = False
    reply: Reply | None = None


class Nav2Link(BackEnd):
    """Our goals' ids share a prefix. So any that Nav2 still works on can be cancelled, even a killed driver's.

    `on_takeover` is given the reason when someone else sends Nav2 a goal, also between motions.
    """

    def __init__(self, node: Node, settings: DriverParameters, on_takeover: Callable[[str], None]) -> None:
        try:
            from nav2_msgs import action
        except ImportError:
            raise InputError("back_end nav2 needs nav2_msgs. Install it, or set back_end to cmd_vel.") from None
        self._settings = settings
        self._prefix = hashlib.sha256(f"askwise {node.get_namespace()}".encode()).digest()[:6]
        self._goals = Nav2Goals(node, self._prefix, partial(on_takeover, _FOREIGN))
        self._go = _Action(node, action.NavigateToPose, "navigate_to_pose", self._goals)
        self._spin = _Action(node, action.Spin, "spin", self._goals)
        self._order: Go | Spin | None = None
        self._sent: _Sent | None = None
        self._heard_at = self._cancelled_at = 0.0

    def plan(self, senses: Senses, origin: Pose, frame: str, path: Sequence[Pose], now: float) -> Nav2Drive:
        return Nav2Drive(senses, origin, frame, path, now, self._settings)

    def send(self, drive: Drive, velocity: Velocity, frame: str) -> None:
        assert isinstance(drive, Nav2Drive)
        if drive.order is not self._order:
            self.halt(frame)
            self._order, self._heard_at = drive.order, time.monotonic()
        self.idle(frame)
        if (order := self._order) is None:
            return
        action = self._go if isinstance(order, Go) else self._spin
        silence = time.monotonic() - self._heard_at
        if self._sent and action is self._go:
            self._goals.tasked()
        if self._goals.follows_another():
            drive.stop(Halt.TAKEN_OVER, _FOREIGN)
        elif self._sent and (reply := self._sent.reply):
            if reply.status == "succeeded" or silence > _EXPLANATION:
                drive.replied(order, reply._replace(began=self._sent.gave_feedback))
        elif silence > _SILENCE:
            drive.stop(Halt.NO_PROGRESS, f"Nav2's {action.topic} has not answered for {_SILENCE:g} s. Is it running?")
        elif not self._sent and not self._leftovers() and action.client.server_is_ready():
            self._order_goal(action, order)

    def halt(self, frame: str) -> None:
        if self._sent:
            self._sent.action.cancel(self._sent.id)
        self._order = self._sent = None

    def idle(self, frame: str) -> None:
        if (leftovers := self._leftovers()) and time.monotonic() > self._cancelled_at + _RETRY:
            self._cancelled_at = time.monotonic()
            for action, goal in leftovers:
                action.cancel(goal)

    def _leftovers(self) -> list[tuple[_Action, bytes]]:
        wanted = {self._sent.id} if self._sent else set()
        return [(one, goal) for one in (self._go, self._spin) for goal in self._goals.ours(one.name) - wanted]

    def _order_goal(self, action: _Action, order: Go | Spin) -> None:
        if isinstance(order, Go):
            # With no stamp Nav2 takes the newest transform, which Humble looks up again at each replanning.
            pose = PoseStamped(header=Header(frame_id=order.frame), pose=pose_message(order.pose))
            goal = action.kind.Goal(pose=pose, behavior_tree=self._settings.nav2_behavior_tree)
            self._goals.tasked()
        else:
            goal = action.kind.Goal(target_yaw=float(order.angle))
        sent = self._sent = _Sent(action, self._prefix + os.urandom(16 - len(self._prefix)))
        sending = action.client.send_goal_async(goal, lambda _: self._on_feedback(sent), UUID(uuid=list(sent.id)))
        sending.add_done_callback(lambda done: self._on_taken(sent, done.result()))

    def _on_feedback(self, sent: _Sent) -> None:
        sent.gave_feedback = True
        if sent is self._sent:
            self._heard_at = time.monotonic()

    def _on_taken(self, sent: _Sent, handle: Any) -> None:
        if handle.accepted:
            handle.get_result_async().add_done_callback(lambda done: self._on_ended(sent, done.result()))
        else:
            self._on_reply(sent, Reply("rejected"))

    def _on_ended(self, sent: _Sent, answer: Any) -> None:
        self._goals.ended(sent.action.name, sent.id)
        cause = getattr(answer.result, "error_code", 0), getattr(answer.result, "error_msg", "")
        self._on_reply(sent, Reply(_ENDS.get(answer.status, "aborted"), *cause))

    def _on_reply(self, sent: _Sent, reply: Reply) -> None:
        sent.reply = reply
        if sent is self._sent:
            self._heard_at = time.monotonic()
