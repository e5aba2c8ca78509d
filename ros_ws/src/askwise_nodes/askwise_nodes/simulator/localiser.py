"""A localiser that is always right: it says where the odometry frame lies in the scene's own."""

from collections.abc import Callable

from builtin_interfaces.msg import Time
from geometry_msgs.msg import TransformStamped
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from tf2_msgs.msg import TFMessage

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import pose_message
from askwise_policies import Pose

_PERIOD = 0.5  # seconds


class Localiser:
    """`origin` gives that pose, or None while there is none."""

    def __init__(self, node: Node, origin: Callable[[], Pose | None]) -> None:
        self._clock, self._origin = node.get_clock(), origin
        self._publisher = node.create_publisher(TFMessage, "tf", qos.EXCHANGE)
        node.create_timer(_PERIOD, self.publish, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def publish(self) -> None:
        if origin := self._origin():
            self._publisher.publish(link_message(self._clock.now().to_msg(), origin))


def link_message(stamp: Time, origin: Pose, odometry_frame: str = "odom") -> TFMessage:
    """It says that the odometry frame lies at `origin` in the map frame."""
    link, pose = TransformStamped(child_frame_id=odometry_frame), pose_message(origin)
    link.header.stamp = stamp
    link.header.frame_id = "map"
    shift = link.transform.translation
    shift.x, shift.y, shift.z = pose.position.x, pose.position.y, pose.position.z
    link.transform.rotation = pose.orientation
    return TFMessage(transforms=[link])
