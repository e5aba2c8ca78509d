"""A simulated body behind a robot's standard topics: it publishes the clock and its sensors, and obeys cmd_vel."""

import math
import time
from typing import Any

from askwise_msgs import msg
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock as ClockMessage
from sensor_msgs.msg import CameraInfo, Image

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import pose_from_message, pose_message
from askwise_nodes.plumbing.images import image_message
from askwise_policies import Pose
from askwise_robot.control.path_follower import Velocity
from askwise_robot.perception.sensors import Sight
from askwise_sim.embodied import Embodied

_TICK = 0.05  # simulated seconds
_TICKS_A_FRAME = 2
_TICKS_A_PICTURE = 10  # while it moves, when nothing reads the colours
_COMMAND_TIMEOUT = 0.5  # simulated seconds, as on a real base
_TICKS_A_COMMAND = 2  # at most, unless the commands have stopped for `_PATIENCE`
_PATIENCE = 1.0  # real seconds
_APART = 100.0  # metres of odometry between one body and the next


class SimulatedBase:
    """`speed` is simulated seconds a second, at most: while it moves, its clock waits for a driver that falls behind.

    Odometry jumps when it is given a new body, which tells the driver to forget what it has seen.
    """

    def __init__(self, node: Node, stamped: bool, speed: float) -> None:
        self._body: Embodied | None = None
        self._offset, self._command = 0.0, Velocity()
        self._ticks = self._commanded_at = 0
        self._heard_at, self._look_id = 0.0, ""
        self._clock = node.create_publisher(ClockMessage, "/clock", qos.COMMAND)
        self._odom = node.create_publisher(Odometry, "odom", qos.SENSOR)
        kinds = {"image": Image, "depth": Image, "camera_info": CameraInfo}
        self._camera = [node.create_publisher(kind, topic, qos.SENSOR) for topic, kind in kinds.items()]
        node.create_subscription(TwistStamped if stamped else Twist, "cmd_vel", self._on_command, qos.COMMAND)
        node.create_timer(_TICK / speed, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    @property
    def origin(self) -> Pose:
        """Where the body started, in the odometry frame."""
        return Pose(self._offset)

    def embody(self, body: Embodied) -> None:
        self._body, self._command, self._offset = body, Velocity(), _APART - self._offset

    def looking(self, request: msg.ObservationRequest) -> None:
        if self._body and request.id != self._look_id:  # a request is repeated, also just after its answer
            self._look_id = request.id
            self._body.begin_look()

    def looked(self, observation: msg.Observation) -> None:
        if self._body and observation.request.id == self._look_id and not observation.error:
            self._body.end_look(pose_from_message(observation.pose).yaw)

    def _on_command(self, message: Any) -> None:
        twist = getattr(message, "twist", message)
        finite = math.isfinite(twist.linear.x + twist.angular.z)
        self._command = Velocity(twist.linear.x, twist.angular.z) if finite else Velocity()
        self._commanded_at, self._heard_at = self._ticks, time.monotonic()

    def _tick(self) -> None:
        age = self._ticks - self._commanded_at
        command = self._command if age * _TICK < _COMMAND_TIMEOUT else Velocity()
        if any(command) and age >= _TICKS_A_COMMAND and time.monotonic() < self._heard_at + _PATIENCE:
            return
        self._ticks += 1
        odom, body, pose = Odometry(child_frame_id="base_link"), self._body, Pose()
        if body:
            before = body.odometry()
            body.roll(command, _TICK)
            pose = body.odometry()
            moved = pose.relative_to(before)
            odom.twist.twist.linear.x, odom.twist.twist.angular.z = moved.x / _TICK, moved.yaw / _TICK
        now = Time(nanoseconds=round(self._ticks * _TICK * 1e9)).to_msg()
        self._clock.publish(ClockMessage(clock=now))
        odom.header.stamp, odom.header.frame_id = now, "odom"
        odom.pose.pose = pose_message(pose._replace(x=pose.x + self._offset))
        self._odom.publish(odom)
        if body and self._ticks % _TICKS_A_FRAME == 0:
            sight = body.sight(colour=not any(command) or self._ticks % _TICKS_A_PICTURE == 0)
            for publisher, message in zip(self._camera, _camera_messages(sight), strict=True):
                if message:
                    message.header.stamp, message.header.frame_id = now, "camera_optical"
                    publisher.publish(message)


def _camera_messages(sight: Sight) -> list[Any]:
    assert sight.depth is not None
    (height, width), camera = sight.depth.shape, sight.camera
    fx, fy, cx, cy = camera.fx * width, camera.fy * height, camera.cx * width - 0.5, camera.cy * height - 0.5
    info = CameraInfo(height=height, width=width, k=[fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0])
    info.p = [fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0]
    return [image_message(sight.rgb) if sight.rgb.size else None, image_message(sight.depth), info]
