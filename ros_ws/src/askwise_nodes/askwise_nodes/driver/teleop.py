"""A joystick's commands, whether it sends Twist or TwistStamped."""

from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from askwise_nodes.plumbing import qos


class Teleop:
    """`on_command` is called for each command that is not zero.

    One DDS participant cannot hold a topic with two types. So a second one is made if a publisher has the other type.
    """

    def __init__(self, node: Node, stamped: bool, on_command: Callable[[], None]) -> None:
        self._node = node
        self._on_command = on_command
        usual, self._other = (TwistStamped, Twist) if stamped else (Twist, TwistStamped)
        self._topic = node.create_subscription(usual, "teleop", self._on_message, qos.SENSOR).topic_name
        self._second: SingleThreadedExecutor | None = None

    def check(self) -> None:
        """Call it in each cycle."""
        if self._second:
            self._second.spin_once(timeout_sec=0)
            return
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        if any(one.topic_type.endswith(f"/{self._other.__name__}") for one in publishers):
            self._listen_for_the_other_type()

    def close(self) -> None:
        if self._second:
            self._second.shutdown()
            self._listener.destroy_node()
            self._second.context.try_shutdown()

    def _listen_for_the_other_type(self) -> None:
        context = Context()
        context.init(args=[], initialize_logging=False, domain_id=self._node.context.get_domain_id())
        self._listener = Node(
            "driver_teleop",
            context=context,
            namespace=self._node.get_namespace(),
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._listener.create_subscription(self._other, self._topic, self._on_message, qos.SENSOR)
        self._second = SingleThreadedExecutor(context=context)
        self._second.add_node(self._listener)

    def _on_message(self, message: Any) -> None:
        twist = getattr(message, "twist", message)
        if twist.linear.x or twist.linear.y or twist.angular.z:
            self._on_command()
