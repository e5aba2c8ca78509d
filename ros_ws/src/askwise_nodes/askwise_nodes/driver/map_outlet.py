"""The driver's map on the ROS graph."""

import math
from collections.abc import Callable

from askwise_msgs import msg
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.clouds import cloud_message
from askwise_nodes.plumbing.surroundings import surroundings_message, zone_messages
from askwise_robot.control.senses import Senses

_AT_REST = 0.2  # seconds between two maps, at least
_WHILE_MOVING = 1.0  # the same, when they are only for people to watch


class MapOutlet:
    def __init__(self, node: Node, senses: Senses, clock: Callable[[], float]) -> None:
        self._time = clock
        self._clock, self._senses = node.get_clock(), senses
        self._maps = node.create_publisher(msg.Surroundings, "surroundings", qos.STATE)
        self._obstacles = node.create_publisher(PointCloud2, "obstacles", qos.SENSOR)
        self._sent_at = -math.inf

    def refresh(self, moving: bool) -> None:
        """Publish, unless that was done a moment ago."""
        if self._time() >= self._sent_at + (_WHILE_MOVING if moving else _AT_REST):
            self.publish()

    def publish(self) -> None:
        self._sent_at = self._time()
        senses = self._senses
        header = Header(stamp=self._clock.now().to_msg(), frame_id=senses.frame)
        if self._obstacles.get_subscription_count():
            self._obstacles.publish(cloud_message(header, senses.obstacles()))
        if self._maps.get_subscription_count():
            message = surroundings_message(header, senses.floor_map(), senses.body.clearance)
            message.zones = zone_messages(senses.zones)
            self._maps.publish(message)
