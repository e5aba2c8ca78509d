"""The goals that Nav2 works on, ours and other people's, from its actions' status topics."""

import math
import time
from collections.abc import Callable
from functools import partial

from action_msgs.msg import GoalStatus, GoalStatusArray
from rclpy.node import Node
from rclpy.qos import qos_profile_action_status_default

_TASKS = ("navigate_to_pose", "navigate_through_poses", "dock_robot", "undock_robot")
# Nav2's behaviour tree sends these itself, so during a task of ours they are no sign of anyone else.
_PARTS = ("spin", "backup", "drive_on_heading", "assisted_teleop", "follow_path")
_ACTIVE = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELING)
_AFTERWARDS = 1.0  # seconds after a task of ours in which the status of its parts may still arrive


class Nav2Goals:
    """Our goals' ids begin with `prefix`. `on_foreign` is called for each other goal, however soon Nav2 ends it."""

    def __init__(self, node: Node, prefix: bytes, on_foreign: Callable[[], None]) -> None:
        self._node = node
        self._prefix = prefix
        self._on_foreign = on_foreign
        self._topics: dict[str, str] = {}
        self._listed: dict[str, set[bytes]] = {}
        self._active: dict[str, set[bytes]] = {}
        self._foreign: set[bytes] = set()
        self._tasked_at = -math.inf
        for action in (*_TASKS, *_PARTS):
            self._topics[action] = node.create_subscription(
                GoalStatusArray,
                f"{action}/_action/status",
                partial(self._on_status, action),
                qos_profile_action_status_default,
            ).topic_name

    def ours(self, action: str) -> set[bytes]:
        """Those that it still works on, a killed driver's too."""
        return {goal for goal in self._active.get(action, ()) if goal.startswith(self._prefix)}

    def ended(self, action: str, goal: bytes) -> None:
        self._active.get(action, set()).discard(goal)

    def tasked(self) -> None:
        """Call it while Nav2 has a task of ours, which may be before its status says so."""
        self._tasked_at = time.monotonic()

    def follows_another(self) -> bool:
        """A server that has died leaves its last status standing, which does not count."""
        busy = [action for action, goals in self._active.items() if goals & self._foreign]
        return any(self._node.count_publishers(self._topics[action]) for action in busy)

    def _on_status(self, action: str, status: GoalStatusArray) -> None:
        if self.ours("navigate_to_pose"):
            self.tasked()
        states = {bytes(one.goal_info.goal_id.uuid): one.status for one in status.status_list}
        active = self._active[action] = {goal for goal, state in states.items() if state in _ACTIVE}
        # The first status is latched, and lists goals that ended before we listened.
        new = set(states) - self._listed[action] if action in self._listed else active
        self._listed[action] = set(states)
        foreign = {goal for goal in new if not goal.startswith(self._prefix)}
        if foreign and (action in _TASKS or time.monotonic() > self._tasked_at + _AFTERWARDS):
            self._foreign = (self._foreign | foreign) & set().union(*self._active.values())
            self._on_foreign()
