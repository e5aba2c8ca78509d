"""What the driver knows, so that the perceiver offers only what it will drive."""

from collections.abc import Callable

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Float64MultiArray

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.clouds import points_from_message
from askwise_nodes.plumbing.feeds import Feed
from askwise_policies import Pose
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.perception.memory import seen_from

_FRESH = 2.0  # seconds


class DriverKnowledge:
    """`finder` keeps the larger of its own clearance and the one that the driver needs."""

    def __init__(self, node: Node, finder: Waypoints, clock: Callable[[], float]) -> None:
        self.finder = self._wished = finder
        self._clock, self._obstacles = clock, Feed(node, PointCloud2, "obstacles", clock)
        node.create_subscription(Float64MultiArray, "clearance", self._on_clearance, qos.STATE)

    def obstacles(self, pose: Pose) -> np.ndarray:
        """Relative to `pose`. None at all from a driver that does not publish them."""
        if self._clock() - self._obstacles.heard_at > _FRESH:
            return np.zeros((0, 2))
        return seen_from(pose, points_from_message(self._obstacles.read()))

    def _on_clearance(self, needed: Float64MultiArray) -> None:
        if len(needed.data) == 2:
            wished = self._wished
            clearance, standoff = map(max, needed.data, (wished.clearance, wished.standoff))
            self.finder = Waypoints(clearance, standoff, wished.reach)
