"""Sensor topics, of which only the newest message is kept."""

import copy
import math
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSPolicyKind
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.serialization import deserialize_message

from askwise.errors import InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.clocks import ros_seconds

_OVERRIDABLE = (QoSPolicyKind.RELIABILITY, QoSPolicyKind.DURABILITY, QoSPolicyKind.DEPTH)
_OVERTAKING = 2.0  # seconds


def stamp_of(message: Any) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


class Feed:
    """A message is decoded only when it is read, since most camera frames never are."""

    def __init__(
        self, node: Node, kind: Any, topic: str, clock: Callable[[], float], arrived: Callable[[], None] | None = None
    ) -> None:
        self._node, self._kind, self._clock, self._arrived = node, kind, clock, arrived
        self._raw: bytes | None = None
        self._message: Any = None
        self._arrival = (0.0, 0.0)
        self.sensed_at = -math.inf  # by `clock`, of the message last read
        self.heard_at = -math.inf
        profile = copy.copy(qos.SENSOR)  # rclpy writes overrides into the profile that it is given
        self.topic = node.create_subscription(
            kind, topic, self._keep, profile, raw=True, qos_overriding_options=QoSOverridingOptions(_OVERRIDABLE)
        ).topic_name

    def _keep(self, raw: bytes) -> None:
        self.heard_at = self._clock()
        self._raw, self._arrival = raw, (self.heard_at, ros_seconds(self._node))
        if self._arrived:
            self._arrived()

    def read(self) -> Any:
        """The same object until a newer one comes. Raises `InputError` if none has."""
        if self._raw is not None:
            self._message, self._raw = deserialize_message(self._raw, self._kind), None
            heard_at, ros_time = self._arrival
            lead = stamp_of(self._message) - ros_time
            # A stamp can overtake /clock on its way here. Any other lead is a wrong clock, and counts for nothing.
            if lead > (_OVERTAKING if self._node.get_parameter("use_sim_time").value else 0):
                lead = 0.0
            # Never backwards: when simulated time is reset, a new stamp can get here before the new time.
            self.sensed_at = max(self.sensed_at, heard_at + lead)
        if self._message is None:
            raise InputError(f"nothing has arrived on {self.topic}")
        return self._message
