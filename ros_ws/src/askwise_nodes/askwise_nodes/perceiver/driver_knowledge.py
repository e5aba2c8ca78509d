"""What the driver knows, so that the perceiver offers only what it will drive."""

import math
from collections.abc import Callable

from askwise_msgs.msg import DriverStatus, Surroundings
from rclpy.node import Node
from rclpy.serialization import deserialize_message

from askwise import InputError
from askwise_nodes.plumbing import qos
from askwise_robot.action_spaces.waypoints import Waypoints

_JUST_BEFORE = 0.15  # seconds; the driver sends its map as a motion ends, and so a little before a look begins
_PATIENCE = 1.0  # seconds that a look waits for a newer map


class DriverKnowledge:
    """`finder` keeps the larger of its own clearance and the one that the driver needs."""

    def __init__(self, node: Node, finder: Waypoints, clock: Callable[[], float]) -> None:
        self.finder = self._own = finder
        self._node, self._clock = node, clock
        self._raw: bytes | None = None  # most maps are never read
        self._heard_at = -math.inf
        self._topic = node.create_subscription(Surroundings, "surroundings", self._keep, qos.STATE, raw=True).topic_name
        node.create_subscription(DriverStatus, "driver_status", self._on_status, qos.STATE)

    def surroundings(self, frame: str, since: float) -> Surroundings | None:
        """The driver's map, or None if it keeps none in that frame.

        Raises `InputError` for a moment if the newest is from before `since`, when the robot came to rest.
        """
        late = self._heard_at < since - _JUST_BEFORE and self._clock() < since + _PATIENCE
        if late and self._node.count_publishers(self._topic):
            raise InputError(f"no map has come on {self._topic}")
        message = deserialize_message(self._raw, Surroundings) if self._raw else None
        return message if message and message.floor and message.floor[0].header.frame_id == frame else None

    def _keep(self, raw: bytes) -> None:
        self._raw, self._heard_at = raw, self._clock()

    def _on_status(self, status: DriverStatus) -> None:
        own = self._own
        self.finder = Waypoints(max(status.clearance, own.clearance), max(status.standoff, own.standoff), own.reach)
