"""What the driver knows, so that the perceiver offers only what it will drive."""

from collections.abc import Callable

import numpy as np
from askwise_msgs.msg import DriverStatus
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.clouds import points_from_message
from askwise_nodes.plumbing.feeds import Feed
from askwise_robot.action_spaces.waypoints import Waypoints

_FRESH = 2.0  # seconds


class DriverKnowledge:
    """`finder` keeps the larger of its own clearance and the one that the driver needs."""

    def __init__(self, node: Node, finder: Waypoints, clock: Callable[[], float]) -> None:
        self.finder = self._own = finder
        self._clock, self._obstacles = clock, Feed(node, PointCloud2, "obstacles", clock)
        node.create_subscription(DriverStatus, "driver_status", self._on_status, qos.STATE)

    def obstacles(self) -> np.ndarray:
        """In the odometry frame. None at all from a driver that does not publish them."""
        if self._clock() - self._obstacles.heard_at > _FRESH:
            return np.zeros((0, 2))
        return points_from_message(self._obstacles.read())

    def _on_status(self, status: DriverStatus) -> None:
        own = self._own
        self.finder = Waypoints(max(status.clearance, own.clearance), max(status.standoff, own.standoff), own.reach)
