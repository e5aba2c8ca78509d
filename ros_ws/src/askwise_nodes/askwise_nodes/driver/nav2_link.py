"""The driver's end of Nav2's `navigate_to_pose` and `spin` actions. Nothing else imports nav2_msgs."""

import hashlib
import os
import time
from collections.abc import Sequence
from typing import Any

from action_msgs.msg import GoalInfo, GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.qos import qos_profile_action_status_default
from std_msgs.msg import Header
from unique_identifier_msgs.msg import UUID

from askwise import InputError
from askwise_nodes.driver.back_end import BackEnd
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
_ACTIVE = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELING)
_ENDS: dict[int, Any] = {GoalStatus.STATUS_SUCCEEDED: "succeeded", GoalStatus.STATUS_CANCELED: "cancelled"}
_GONE = (CancelGoal.Response.ERROR_UNKNOWN_GOAL_ID, CancelGoal.Response.ERROR_GOAL_TERMINATED)


class _Action:
    """One of Nav2's actions, and the ids of the goals that it is working on, whoever sent them."""

    def __init__(self, node: Node, kind: Any, name: str) -> None:
        self.kind, self.name, self.client = kind, node.resolve_topic_name(name), ActionClient(node, kind, name)
        self.active: set[bytes] = set()
        self._cancel = node.create_client(CancelGoal, f"{name}/_action/cancel_goal")
        node.create_subscription(
            GoalStatusArray, f"{name}/_action/status", self._on_status, qos_profile_action_status_default
        )

    def _on_status(self, goals: GoalStatusArray) -> None:
        self.active = {bytes(one.goal_info.goal_id.uuid) for one in goals.status_list if one.status in _ACTIVE}

    def cancel(self, goal: bytes) -> None:
        if self._cancel.service_is_ready():
            asked = self._cancel.call_async(CancelGoal.Request(goal_info=GoalInfo(goal_id=UUID(uuid=list(goal)))))
            asked.add_done_callback(lambda done: self._on_cancelled(goal, done.result().return_code))

    def _on_cancelled(self, goal: bytes, code: int) -> None:
        if code in _GONE:
            self.active.discard(goal)


class Nav2Link(BackEnd):
    """Our goals' ids share a prefix. So any that Nav2 still works on can be cancelled, even a killed driver's."""

    def __init__(self, node: Node, settings: DriverParameters) -> None:
        try:
            from nav2_msgs import action
        except ImportError:
            raise InputError("back_end nav2 needs nav2_msgs. Install it, or set back_end to cmd_vel.") from None
        self._go, self._spin = (
            _Action(node, *pair) for pair in zip((action.NavigateToPose, action.Spin), ACTIONS, strict=True)
        )
        self._settings, self._prefix = settings, hashlib.sha256(f"askwise {node.get_namespace()}".encode()).digest()[:6]
        self._order: Go | Spin | None = None
        self._sent: tuple[_Action, bytes] | None = None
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
        if not self._go.client.server_is_ready():
            self._go.active = set()
        if any(not goal.startswith(self._prefix) for goal in self._go.active):
            drive.stop(Halt.TAKEN_OVER, "Nav2 is following someone else's goal")
        elif time.monotonic() > self._heard_at + _SILENCE:
            drive.stop(Halt.NO_PROGRESS, f"Nav2's {action.name} has not answered for {_SILENCE:g} s. Is it running?")
        elif not self._sent and not self._leftovers() and action.client.server_is_ready():
            self._order_goal(action, drive, order)

    def halt(self, frame: str) -> None:
        if self._sent:
            self._sent[0].cancel(self._sent[1])
        self._order = self._sent = None

    def idle(self, frame: str) -> None:
        if (leftovers := self._leftovers()) and time.monotonic() > self._cancelled_at + _RETRY:
            self._cancelled_at = time.monotonic()
            for action, goal in leftovers:
                action.cancel(goal)

    def _leftovers(self) -> set[tuple[_Action, bytes]]:
        ours = {(one, goal) for one in (self._go, self._spin) for goal in one.active if goal.startswith(self._prefix)}
        return ours - {self._sent}

    def _order_goal(self, action: _Action, drive: Nav2Drive, order: Go | Spin) -> None:
        if isinstance(order, Go):
            # With no stamp Nav2 takes the newest transform, which Humble looks up again at each replanning.
            pose = PoseStamped(header=Header(frame_id=order.frame), pose=pose_message(order.pose))
            goal = action.kind.Goal(pose=pose, behavior_tree=self._settings.nav2_behavior_tree)
        else:
            goal = action.kind.Goal(target_yaw=float(order.angle))
        sent = self._sent = (action, self._prefix + os.urandom(16 - len(self._prefix)))

        def heard(_: Any) -> None:
            if sent is self._sent:
                self._heard_at = time.monotonic()

        def ended(done: Any) -> None:
            answer = done.result()
            action.active.discard(sent[1])
            cause = getattr(answer.result, "error_code", 0), getattr(answer.result, "error_msg", "")
            drive.replied(order, Reply(_ENDS.get(answer.status, "aborted"), *cause))

        def taken(done: Any) -> None:
            if done.result().accepted:
                done.result().get_result_async().add_done_callback(ended)
            else:
                drive.replied(order, Reply("rejected"))

        action.client.send_goal_async(goal, heard, UUID(uuid=list(sent[1]))).add_done_callback(taken)
