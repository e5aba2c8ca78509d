"""The driver's sensor topics, as the readings that a motion needs."""

import math
from collections.abc import Callable
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, LaserScan

from askwise.errors import InputError
from askwise_nodes.driver.parameters import DriverParameters
from askwise_nodes.plumbing.clouds import reading_from_scan
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.feeds import Feed
from askwise_nodes.plumbing.images import depth_from_message
from askwise_nodes.plumbing.mounts import Mount
from askwise_robot.control.senses import CAMERA, LASER, Senses
from askwise_robot.perception.readings import DepthReading, Reading


class SensorFeeds:
    """Keeps `senses` up to date."""

    def __init__(self, node: Node, settings: DriverParameters, clock: Callable[[], float]) -> None:
        self._settings, self._clock = settings, clock
        self._odom = Feed(node, Odometry, "odom", clock, self._on_odometry)
        self._rangers: dict[str, tuple[Feed, Callable[[Any], Reading]]] = {}
        self._read: dict[str, tuple[Any, float]] = {}  # each one's last message, and when it was read
        self.base_frame = ""
        if settings.obstacle_sensors in ("depth", "both"):
            self._camera = Mount(node, "camera_mount", settings.camera_mount, settings.base_height)
            self._info = Feed(node, CameraInfo, "camera_info", clock)
            self._rangers[CAMERA] = (Feed(node, Image, "depth", clock), self._read_depth)
        if settings.obstacle_sensors in ("scan", "both"):
            self._laser = Mount(node, "scan_mount", settings.scan_mount, settings.base_height)
            self._rangers[LASER] = (Feed(node, LaserScan, "scan", clock), self._read_scan)
        self.senses = Senses(settings, list(self._rangers))
        self.senses.odometry_fault = f"nothing has arrived on {self._odom.topic}"

    def update(self, period: float) -> None:
        """Take in each sensor's newest message, if its last was read at least `period` seconds ago."""
        now = self._clock()
        for name, (feed, read) in self._rangers.items():
            last, read_at = self._read.get(name, (None, -math.inf))
            try:
                if now - read_at >= period and (message := feed.read()) is not last:
                    self._read[name] = (message, now)
                    self.senses.sense(name, read(message), feed.sensed_at)
            except InputError as error:
                self.senses.sense(name, str(error), now)

    def _on_odometry(self) -> None:
        odom = self._odom.read()
        self.base_frame = odom.child_frame_id
        self.senses.odometry(pose_from_message(odom.pose.pose), odom.header.frame_id, self._odom.sensed_at)

    def _read_depth(self, image: Image) -> Reading:
        camera = self._camera.camera(self.base_frame, self._info.read())
        return DepthReading(depth_from_message(image), camera, self._settings)

    def _read_scan(self, scan: LaserScan) -> Reading:
        return reading_from_scan(scan, self._laser.locate(self.base_frame, scan.header.frame_id), self._settings)
