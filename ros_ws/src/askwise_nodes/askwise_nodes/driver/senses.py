"""The driver's sensor topics, as the readings that a motion needs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, LaserScan

from askwise.errors import InputError
from askwise_nodes.driver.parameters import DriverParameters
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.feeds import Feed
from askwise_nodes.plumbing.images import depth_from_message
from askwise_nodes.plumbing.mounts import Mount
from askwise_robot.control.supervisor import Fix, Sighting
from askwise_robot.perception.sensors import Sweep, depth_sweep, scan_sweep


class DriverSenses:
    def __init__(self, node: Node, settings: DriverParameters, clock: Callable[[], float]) -> None:
        self._heights = (settings.min_obstacle_height, settings.max_obstacle_height)
        self._odom = Feed(node, Odometry, "odom", clock)
        self._rangers: dict[str, tuple[Feed, Callable[[Any], Sweep]]] = {}
        self._swept: dict[str, tuple[Any, Sweep]] = {}
        self.base_frame = ""
        if settings.obstacle_sensors in ("depth", "both"):
            self._camera = Mount(node, "camera_mount", settings.camera_mount)
            self._info = Feed(node, CameraInfo, "camera_info", clock)
            self._rangers["depth camera"] = (Feed(node, Image, "depth", clock), self._sweep_depth)
        if settings.obstacle_sensors in ("scan", "both"):
            self._laser = Mount(node, "scan_mount", settings.scan_mount)
            self._rangers["laser"] = (Feed(node, LaserScan, "scan", clock), self._sweep_scan)

    def odometry(self) -> Fix | str:
        try:
            odom = self._odom.read()
        except InputError as error:
            return str(error)
        self.base_frame = odom.child_frame_id
        return Fix(pose_from_message(odom.pose.pose), odom.header.frame_id, self._odom.sensed_at)

    def ranges(self) -> dict[str, Sighting | str]:
        found: dict[str, Sighting | str] = {}
        for name, (feed, sweep) in self._rangers.items():
            try:
                message = feed.read()
                if name not in self._swept or self._swept[name][0] is not message:
                    self._swept[name] = (message, sweep(message))
                found[name] = Sighting(self._swept[name][1], feed.sensed_at)
            except InputError as error:
                found[name] = str(error)
        return found

    def _sweep_depth(self, image: Image) -> Sweep:
        camera = self._camera.camera(self.base_frame, self._info.read())
        return depth_sweep(depth_from_message(image), camera, *self._heights)

    def _sweep_scan(self, scan: LaserScan) -> Sweep:
        if not (scan.range_min < scan.range_max and np.isfinite(scan.angle_min + scan.angle_increment)):
            raise InputError("its range limits or angles are not set")
        angles = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
        mount = self._laser.locate(self.base_frame, scan.header.frame_id)
        return scan_sweep(np.array(scan.ranges, dtype=float), angles, scan.range_min, scan.range_max, mount)
