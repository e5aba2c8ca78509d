"""A wheeled base before a wall, seen and driven through standard topics only.

It has no cmd_vel time-out, so whenever it stops, the driver stopped it.
"""

import io
import math
import time
from array import array
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from PIL import Image as Picture
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan
from std_msgs.msg import Bool, Header

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.images import image_message

CAMERA_MOUNT, SCAN_MOUNT = "0.1 0 0.4 0 0 0", "0.05 0 0.2 0 0 3.14159265"  # the laser faces backwards
UPWARD_MOUNT = "0.1 0 0.4 0 -0.7 0"  # of a second camera, which looks at the ceiling
BODY = {"max_obstacle_height": 0.5, "clear_start": 0.6}  # its camera shows no nearer floor
WIDTH, HEIGHT, FOCAL = 64, 48, 32.0


class Command(NamedTuple):
    linear: float
    angular: float
    sent: float  # its stamp, or for a Twist its arrival


class Base:
    def __init__(self, node, prefix="", stamped=True, sim_time=False, topics=(), estop=False, upward=False):
        def named(topic):
            return dict(topics).get(topic, prefix + topic)

        self.reset()
        self.sim_time = 0.0 if sim_time else None  # it stays at zero until a test sets it
        self.paused = False
        self._node, self._moved_at, self._ticks = node, time.monotonic(), 0
        kinds = {"odom": Odometry, "image": Image, "depth": Image, "scan": LaserScan}
        kinds["image/compressed"] = CompressedImage
        self._topics = {
            name: node.create_publisher(kind, named(name), qos_profile_sensor_data) for name, kind in kinds.items()
        }
        self._upward = [
            node.create_publisher(kind, named(f"up/{name}"), qos_profile_sensor_data)
            for name, kind in {"depth": Image, "camera_info": CameraInfo}.items()
            if upward
        ]
        self._topics["camera_info"] = node.create_publisher(CameraInfo, named("camera_info"), qos.STATE)
        if estop:
            node.create_publisher(Bool, named("estop"), qos.STATE).publish(Bool(data=False))
        self._clock = node.create_publisher(Clock, "/clock", 10) if sim_time else None
        node.create_subscription(TwistStamped if stamped else Twist, named("cmd_vel"), self._obey, 100)
        node.create_timer(0.04, self._tick)

    def reset(self):
        self.x = self.y = self.yaw = 0.0
        self.commands = []
        self.walls = {"depth": math.inf, "scan": math.inf}  # the x at which each sensor sees a wall
        self.silent = set()  # topics
        self.lag = 0.0  # seconds by which odometry is late
        self.camera_lead = 0.0  # seconds by which the camera's clock is ahead
        self.drift = 0.0  # rad/s
        self.stuck = self.covered = self.laser_dead = False

    @property
    def moving(self):
        return bool(self.commands) and self.commands[-1][:2] != (0, 0)

    @property
    def driven(self):
        return any(command[:2] != (0, 0) for command in self.commands)

    def _obey(self, message):
        self._move()
        twist = getattr(message, "twist", message)
        sent = time.time() if twist is message else Time.from_msg(message.header.stamp).nanoseconds / 1e9
        self.commands.append(Command(twist.linear.x, twist.angular.z, sent))

    def _move(self):
        now = time.monotonic()
        seconds, self._moved_at = 0.0 if self.paused else min(now - self._moved_at, 0.1), now
        if self.sim_time:
            self.sim_time += seconds
        self.yaw += self.drift * seconds
        if self.commands and not self.stuck:
            linear, angular, _ = self.commands[-1]
            self.x += linear * seconds * math.cos(self.yaw)
            self.y += linear * seconds * math.sin(self.yaw)
            self.yaw += angular * seconds

    def _tick(self):
        self._move()
        if self.paused or self.sim_time == 0:
            return
        now = self.sim_time or time.time()
        if self._clock:
            self._clock.publish(Clock(clock=Time(seconds=now).to_msg()))
        odom = Odometry(child_frame_id="base_link")
        odom.pose.pose.position.x, odom.pose.pose.position.y = self.x, self.y
        odom.pose.pose.orientation.z, odom.pose.pose.orientation.w = math.sin(self.yaw / 2), math.cos(self.yaw / 2)
        self._send("odom", odom, "odom", now - self.lag)
        self._ticks += 1
        if self._ticks % 2:
            self._look(now + self.camera_lead)
            self._send("scan", self._scan(), "laser", now)

    def _send(self, topic, message, frame, stamp):
        if topic not in self.silent:
            message.header = Header(frame_id=frame, stamp=Time(seconds=stamp).to_msg())
            self._topics[topic].publish(message)

    def _look(self, now):
        """The red of every pixel is the x at which it was taken, in centimetres."""
        bgr = np.full((HEIGHT, WIDTH, 3), (200, 0, round(100 * self.x) % 256), np.uint8)
        png = io.BytesIO()
        Picture.fromarray(bgr[:, :, ::-1]).save(png, "PNG")
        right, down = np.meshgrid((np.arange(WIDTH) - WIDTH / 2) / FOCAL, (np.arange(HEIGHT) - HEIGHT / 2) / FOCAL)
        gap = self.walls["depth"] - self.x - 0.1 * math.cos(self.yaw)
        metres = np.minimum(_reach(gap, math.cos(self.yaw) + right * math.sin(self.yaw)), _reach(0.4, down))
        millimetres = np.where(self.covered | (metres > 10), 0, 1000 * metres).astype("<u2")
        size = {"width": WIDTH, "height": HEIGHT}
        info = CameraInfo(k=[FOCAL, 0.0, WIDTH / 2, 0.0, FOCAL, HEIGHT / 2, 0.0, 0.0, 1.0], **size)
        for topic, message in {
            "image": Image(encoding="bgr8", step=3 * WIDTH, data=array("B", bgr.tobytes()), **size),
            "image/compressed": CompressedImage(format="bgr8; png compressed bgr8", data=array("B", png.getvalue())),
            "depth": Image(encoding="16UC1", step=2 * WIDTH, data=array("B", millimetres.tobytes()), **size),
            "camera_info": info,
        }.items():
            self._send(topic, message, "camera_optical", now)
        if self._upward and "up" not in self.silent:
            ceiling = np.minimum(_reach(2.1, math.sin(0.7) - down * math.cos(0.7)), 8.0)
            header = Header(frame_id="up_optical", stamp=Time(seconds=now).to_msg())
            for publisher, message in zip(self._upward, (image_message(ceiling), info), strict=True):
                message.header = header
                publisher.publish(message)

    def _scan(self):
        angles = np.arange(120) * math.tau / 120
        gap = self.walls["scan"] - self.x - 0.05 * math.cos(self.yaw)
        ranges = np.minimum(_reach(gap, np.cos(self.yaw + math.pi + angles)), 6.0)  # the hall's other walls
        ranges[:] = np.inf if self.laser_dead else ranges
        return LaserScan(angle_increment=math.tau / 120, range_min=0.05, range_max=10.0, ranges=array("f", ranges))


def _reach(gap, closing):
    return np.where(closing > 1e-6, gap / np.maximum(closing, 1e-6), np.inf)
