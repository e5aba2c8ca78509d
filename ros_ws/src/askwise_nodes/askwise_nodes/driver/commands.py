"""The driver's end of cmd_vel."""

import math
import time

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node

from askwise_nodes.driver.back_end import BackEnd
from askwise_nodes.driver.parameters import DriverParameters
from askwise_nodes.plumbing import qos
from askwise_robot.control.path_follower import Velocity
from askwise_robot.control.supervisor import Drive

_ZEROS = 0.5  # seconds of zeros after a motion. Silence follows, which lets twist_mux pass to another source
_DISCOVERY = 10.0  # seconds after the first listener in which others may still be found


class Commands(BackEnd):
    def __init__(self, node: Node, settings: DriverParameters) -> None:
        self._node, self._stamped = node, settings.stamped
        self._publisher = node.create_publisher(TwistStamped if self._stamped else Twist, "cmd_vel", qos.COMMAND)
        self._zeros_until, self._found_by, self._found = 0.0, math.inf, 0

    @property
    def listeners(self) -> int:
        return self._publisher.get_subscription_count()

    def send(self, drive: Drive, velocity: Velocity, frame: str) -> None:
        self._publish(velocity, frame)

    def _publish(self, velocity: Velocity, frame: str) -> None:
        command = TwistStamped()
        command.header.stamp, command.header.frame_id = self._node.get_clock().now().to_msg(), frame
        command.twist.linear.x, command.twist.angular.z = float(velocity.linear), float(velocity.angular)
        self._publisher.publish(command if self._stamped else command.twist)

    def halt(self, frame: str) -> None:
        self._zeros_until = time.monotonic() + _ZEROS
        self._publish(Velocity(), frame)

    def idle(self, frame: str) -> None:
        """Listeners get zeros as they are found, since a driver that was killed may have left the base moving."""
        now = time.monotonic()
        if now < self._found_by and self.listeners > self._found:
            self._found, self._found_by = self.listeners, min(self._found_by, now + _DISCOVERY)
            self._zeros_until = now + _ZEROS
        if now < self._zeros_until:
            self._publish(Velocity(), frame)

    def unheard(self) -> str:
        topic, (ours, other) = self._publisher.topic_name, ("TwistStamped", "Twist")[:: 1 if self._stamped else -1]
        kinds = {reader.topic_type.split("/")[-1] for reader in self._node.get_subscriptions_info_by_topic(topic)}
        if other in kinds:
            return f"{topic} has a subscriber of {other}, and the driver sends {ours}. Set stamped to " + (
                "false" if self._stamped else "true"
            )
        return "" if ours in kinds else f"{topic} has no subscriber of {ours}. Check its remapping, and stamped"
