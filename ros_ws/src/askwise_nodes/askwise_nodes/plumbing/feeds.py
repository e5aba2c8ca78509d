"""Sensor topics, of which only the newest message is kept."""

import copy
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.qos import QoSPolicyKind, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.serialization import deserialize_message
from rclpy.subscription import Subscription

from askwise.errors import InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.clocks import ros_seconds

_OVERRIDABLE = (QoSPolicyKind.DURABILITY, QoSPolicyKind.DEPTH)
_RELIABILITIES = {"reliable": ReliabilityPolicy.RELIABLE, "best_effort": ReliabilityPolicy.BEST_EFFORT}
_OVERTAKING = 2.0  # seconds
_LOOK_PERIOD = 0.25  # seconds between two looks at a topic's publishers


def stamp_of(message: Any) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


class Feed:
    """A message is decoded only when it is read, since most camera frames never are.

    `kind` is a message type, or a tuple of those that the topic may have. A reliable publisher is read reliably, since
    a busy computer loses pieces of most pictures, unless ROS's `qos_overrides` choose.
    """

    def __init__(
        self, node: Node, kind: Any, topic: str, clock: Callable[[], float], arrived: Callable[[], None] | None = None
    ) -> None:
        self._node, self._name, self._clock, self._arrived = node, topic, clock, arrived
        self.kinds = kind if isinstance(kind, tuple) else (kind,)
        self.topic = node.resolve_topic_name(topic)
        self._raw: tuple[bytes, Any] | None = None  # and its type
        self._message: Any = None
        self._arrival = (0.0, 0.0)
        self.sensed_at = -math.inf  # by `clock`, of the message last read
        self.heard_at = -math.inf
        self._chosen = self._chosen_reliability()
        self._kind = self.kinds[0]
        self._reliability = self._chosen or ReliabilityPolicy.BEST_EFFORT  # which every publisher can reach
        self._subscriptions: dict[ReliabilityPolicy, Subscription] = {}
        self._looked_at = -math.inf
        self._subscribe()

    def read(self) -> Any:
        """The same object until a newer one comes. Raises `InputError` if none has."""
        self.follow_publishers()
        if self._raw is not None:
            self._message, self._raw = deserialize_message(*self._raw), None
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

    def follow_publishers(self) -> None:
        """Subscribe with the type and the reliability that they have. Reading and receiving both call it."""
        if time.monotonic() < self._looked_at + _LOOK_PERIOD:
            return
        self._looked_at = time.monotonic()
        offered: dict[str, set[ReliabilityPolicy]] = {}
        for one in self._node.get_publishers_info_by_topic(self.topic):
            offered.setdefault(one.topic_type.rpartition("/")[2], set()).add(one.qos_profile.reliability)
        kind = next((kind for kind in (self._kind, *self.kinds) if kind.__name__ in offered), None)
        if kind not in (None, self._kind):
            # DDS allows a topic one type at a time, so the new subscription waits for the next look.
            self._unsubscribe()
            self._kind = kind
            return
        if kind and not self._chosen:
            reliable = offered[kind.__name__] == {ReliabilityPolicy.RELIABLE}
            self._reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        if self._reliability not in self._subscriptions:
            self._subscribe()

    def _chosen_reliability(self) -> ReliabilityPolicy | None:
        name = f"qos_overrides.{self.topic}.subscription.reliability"
        if not self._node.has_parameter(name):
            self._node.declare_parameter(name, "best_available", ParameterDescriptor(read_only=True))
        return _RELIABILITIES.get(str(self._node.get_parameter(name).value).lower())

    def _subscribe(self) -> None:
        profile = copy.copy(qos.SENSOR)  # rclpy writes overrides into the profile that it is given
        profile.reliability = self._reliability
        self._subscriptions[self._reliability] = self._node.create_subscription(
            self._kind,
            self._name,
            partial(self._keep, self._kind, self._reliability),
            profile,
            raw=True,
            qos_overriding_options=QoSOverridingOptions(_OVERRIDABLE),
        )

    def _unsubscribe(self, but: ReliabilityPolicy | None = None) -> None:
        for reliability in [one for one in self._subscriptions if one != but]:
            self._node.destroy_subscription(self._subscriptions.pop(reliability))

    def _keep(self, kind: Any, reliability: ReliabilityPolicy, raw: bytes) -> None:
        if reliability == self._reliability:  # the one that it replaces has served until now, so there is no gap
            self._unsubscribe(but=reliability)
        self.heard_at = self._clock()
        self._raw, self._arrival = (raw, kind), (self.heard_at, ros_seconds(self._node))
        self.follow_publishers()
        if self._arrived:
            self._arrived()
