"""A simulated body behind a robot's standard topics: it publishes the clock and its sensors, and obeys cmd_vel."""

import math
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock as ClockMessage
from sensor_msgs.msg import CameraInfo, Image

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import pose_message
from askwise_nodes.plumbing.images import image_message
from askwise_policies import Pose
from askwise_policies.geometry import compose
from askwise_robot.perception.sensors import Sight
from askwise_sim.world import Body

_TICK = 0.05  # simulated seconds
_TICKS_A_FRAME = 2
_COMMAND_TIMEOUT = 0.5  # simulated seconds, as on a real base


class SimulatedBase:
    """Odometry runs on without a jump when it is given a new body. `speed` is simulated seconds a second, at most."""

    def __init__(self, node: Node, stamped: bool, speed: float) -> None:
        self._body: Body | None = None
        self._frames: list[Any] = []
        self._odometry, self._command = Pose(), (0.0, 0.0)
        self._ticks = self._commanded_at = 0
        self._clock = node.create_publisher(ClockMessage, "/clock", qos.COMMAND)
        self._odom = node.create_publisher(Odometry, "odom", qos.SENSOR)
        kinds = {"image": Image, "depth": Image, "camera_info": CameraInfo}
        self._camera = [node.create_publisher(kind, topic, qos.SENSOR) for topic, kind in kinds.items()]
        node.create_subscription(TwistStamped if stamped else Twist, "cmd_vel", self._on_command, qos.COMMAND)
        node.create_timer(_TICK / speed, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def embody(self, body: Body) -> None:
        self._body, self._frames, self._command = body, [], (0.0, 0.0)

    def _on_command(self, message: Any) -> None:
        twist = getattr(message, "twist", message)
        finite = math.isfinite(twist.linear.x + twist.angular.z)
        self._command, self._commanded_at = (twist.linear.x, twist.angular.z) if finite else (0.0, 0.0), self._ticks

    def _tick(self) -> None:
        self._ticks += 1
        odom, body = Odometry(child_frame_id="base_link"), self._body
        if body and any(self._command) and (self._ticks - self._commanded_at) * _TICK <= _COMMAND_TIMEOUT:
            before, (stride, turn) = body.pose, (speed * _TICK for speed in self._command)
            body.move([Pose(stride * math.cos(turn / 2), stride * math.sin(turn / 2), 0.0, turn)])
            moved = body.pose.relative_to(before)
            self._odometry, self._frames = compose(self._odometry, moved), []
            odom.twist.twist.linear.x, odom.twist.twist.angular.z = moved.x / _TICK, moved.yaw / _TICK
        now = Time(nanoseconds=round(self._ticks * _TICK * 1e9)).to_msg()
        self._clock.publish(ClockMessage(clock=now))
        odom.header.stamp, odom.header.frame_id, odom.pose.pose = now, "odom", pose_message(self._odometry)
        self._odom.publish(odom)
        if body and self._ticks % _TICKS_A_FRAME == 0:
            self._frames = self._frames or _camera_messages(body.sight())
            for publisher, message in zip(self._camera, self._frames, strict=True):
                message.header.stamp, message.header.frame_id = now, "camera_optical"
                publisher.publish(message)


def _camera_messages(sight: Sight) -> list[Any]:
    assert sight.depth is not None
    (height, width), camera = sight.depth.shape, sight.camera
    fx, fy, cx, cy = camera.fx * width, camera.fy * height, camera.cx * width - 0.5, camera.cy * height - 0.5
    info = CameraInfo(height=height, width=width, k=[fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0])
    info.p = [fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0]
    return [image_message(sight.rgb), image_message(sight.depth), info]
