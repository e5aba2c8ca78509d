"""The driver's sensor topics, as the readings that a motion needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from askwise_msgs.msg import SensorHealth
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, LaserScan

from askwise.errors import InputError
from askwise_nodes.driver.parameters import DriverParameters
from askwise_nodes.plumbing.clouds import reading_from_scan
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.feeds import Feed, stamp_of
from askwise_nodes.plumbing.images import IMAGE_KINDS, depth_from_message
from askwise_nodes.plumbing.mounts import Mount, named_mounts
from askwise_robot.control.senses import CAMERA, LASER, Senses
from askwise_robot.perception.agreement import (
    CAMERA_STRIKES,
    LASER_STRIKES,
    MountCheck,
    Outline,
    depth_outline,
    scan_outline,
)
from askwise_robot.perception.readings import DepthReading, Reading
from askwise_robot.perception.upright import upright

_Sensed = tuple[Reading, Callable[[], Outline]]


@dataclass
class _Sensor:
    feed: Feed
    mount: Mount
    read: Callable[[Any], _Sensed]
    check: MountCheck
    last: Any = None  # the message that was last taken in
    read_at: float = -math.inf


class SensorFeeds:
    """Keeps `senses` up to date."""

    def __init__(self, node: Node, settings: DriverParameters, clock: Callable[[], float]) -> None:
        self._node, self._settings, self._clock = node, settings, clock
        self._odom = Feed(node, Odometry, "odom", clock, self._on_odometry)
        self._sensors: dict[str, _Sensor] = {}
        self.base_frame = ""
        if settings.obstacle_sensors in ("depth", "both"):
            self._add_camera(CAMERA, "", Mount(node, "camera_mount", settings.camera_mount, settings.base_height))
        for name, given in named_mounts(settings.other_cameras, settings.other_mounts).items():
            self._add_camera(f"{CAMERA} {name}", f"{name}/", Mount(node, "other_mounts", given, settings.base_height))
        if settings.obstacle_sensors in ("scan", "both"):
            mount = Mount(node, "scan_mount", settings.scan_mount, settings.base_height)
            feed = Feed(node, LaserScan, "scan", clock)
            self._sensors[LASER] = _Sensor(feed, mount, partial(self._read_scan, mount), MountCheck(LASER_STRIKES))
        self.senses = Senses(settings, list(self._sensors))
        self.senses.odometry_fault = f"nothing has arrived on {self._odom.topic}"

    @property
    def contradiction(self) -> str:
        """Why a sensor's mount cannot be right; empty if odometry bears them all out."""
        return next((f"the {name} {text}" for name in self._sensors if (text := self._contradiction(name))), "")

    def update(self, period: float) -> None:
        """Take in each sensor's newest message, if its last was read at least `period` seconds ago."""
        now = self._clock()
        self._odom.follow_publishers()
        for name, sensor in self._sensors.items():
            try:
                if now - sensor.read_at >= period and (message := sensor.feed.read()) is not sensor.last:
                    sensor.read_at = now
                    self._take_in(name, sensor, message)
            except InputError as error:
                self.senses.sense(name, str(error), now)

    def forget(self) -> None:
        self.senses.forget()
        for sensor in self._sensors.values():
            sensor.check.reset()

    def health(self, unread: float) -> list[SensorHealth]:
        """`unread` is the seconds for which a camera's or laser's newest message may be left waiting."""
        found, now = [], self._clock()
        for name, fault, at, timeout in self.senses.inputs():
            ranger = self.senses.rangers.get(name)
            blind = ranger.reading.blind if ranger and ranger.reading else ""
            causes = {
                SensorHealth.UNUSABLE: fault,
                SensorHealth.STALE: "stale" if now - at > timeout + (unread if ranger else 0) else "",
                SensorHealth.CONTRADICTS: self._contradiction(name) if name in self._sensors else "",
                SensorHealth.BLIND: blind,
            }
            state = next((state for state, cause in causes.items() if cause), SensorHealth.OK)
            found.append(SensorHealth(name=name, state=state, message=causes.get(state, "")))
        return found

    def _add_camera(self, name: str, prefix: str, mount: Mount) -> None:
        """`prefix` goes before the names depth and camera_info."""
        info = Feed(self._node, CameraInfo, f"{prefix}camera_info", self._clock)
        feed = Feed(self._node, IMAGE_KINDS, f"{prefix}depth", self._clock)
        read = partial(self._read_depth, mount, info, name == CAMERA)
        self._sensors[name] = _Sensor(feed, mount, read, MountCheck(CAMERA_STRIKES))

    def _take_in(self, name: str, sensor: _Sensor, message: Any) -> None:
        reading, outline = sensor.read(message)
        sensor.last = message  # one that raised is tried again, since its link in TF may only be late
        self.senses.sense(name, reading, sensor.feed.sensed_at)
        if self.senses.odometer and not reading.blind:
            sensor.check.add(self.senses.odometer.pose_at(sensor.feed.sensed_at), outline)

    def _contradiction(self, name: str) -> str:
        sensor = self._sensors[name]
        mend = f"Correct its mount, in TF or {sensor.mount.name}. If that is right, call forget_obstacles"
        return sensor.check.contradiction and f"{sensor.check.contradiction}. {mend}"

    def _on_odometry(self) -> None:
        odom = self._odom.read()
        self.base_frame = odom.child_frame_id
        self.senses.odometry(pose_from_message(odom.pose.pose), odom.header.frame_id, self._odom.sensed_at)

    def _read_depth(self, mount: Mount, info: Feed, forward: bool, image: Any) -> _Sensed:
        mounted = mount.camera(self.base_frame, info.read(), stamp_of(image))
        depth, camera = upright(depth_from_message(image), mounted)
        return DepthReading(depth, camera, self._settings, forward), partial(depth_outline, depth, camera)

    def _read_scan(self, mount: Mount, scan: LaserScan) -> _Sensed:
        place = mount.locate(self.base_frame, scan.header.frame_id, stamp_of(scan))
        outline = partial(scan_outline, np.asarray(scan.ranges), scan.angle_min, scan.angle_increment, place)
        return reading_from_scan(scan, place, self._settings), outline
