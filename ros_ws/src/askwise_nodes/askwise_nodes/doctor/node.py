"""The doctor: listens to a robot for a few seconds, moves nothing, and says what is wrong and what mends it."""

import math
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import Any, TypeVar

import numpy as np
import rclpy
from nav_msgs.msg import Odometry
from pydantic import Field
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, LaserScan

from askwise import AskwiseWarning, InputError
from askwise_nodes.doctor import sensors, topics
from askwise_nodes.doctor.findings import Finding
from askwise_nodes.doctor.looking import way_of_looking
from askwise_nodes.doctor.memory import MemoryWatch
from askwise_nodes.driver.bumpers import Bumpers
from askwise_nodes.driver.keep_out_mask import KeepOutMask
from askwise_nodes.driver.nav2_link import ACTIONS
from askwise_nodes.driver.parameters import DriverParameters
from askwise_nodes.navigator.configuration import Configuration, NavigatorParameters
from askwise_nodes.perceiver.node import PerceiverParameters
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.feeds import stamp_of
from askwise_nodes.plumbing.images import IMAGE_KINDS, depth_from_message, rgb_from_message
from askwise_nodes.plumbing.mounts import Mount, named_mounts
from askwise_nodes.plumbing.parameters import Parameters, declare
from askwise_robot.control.senses import Senses
from askwise_robot.perception.agreement import (
    CAMERA_STRIKES,
    LASER_STRIKES,
    MountCheck,
    Outline,
    depth_outline,
    scan_outline,
)
from askwise_robot.perception.blind_zones import BlindZones
from askwise_robot.perception.sensors import Camera
from askwise_robot.perception.turn_check import TurnCheck
from askwise_robot.perception.upright import upright

P = TypeVar("P", bound=Parameters)
_DISCOVERY = 7.0  # seconds. Fast DDS repeats a lost announcement every 3 s


class DoctorParameters(Parameters):
    listen_time: float = Field(5.0, gt=0, le=600, description="Seconds for which it listens.")


def _settings_of(name: str, kind: type[P]) -> P:
    """What the node of that name would read from this process's parameter files and arguments."""
    stand_in = Node(name, start_parameter_services=False, enable_rosout=False)
    try:
        return declare(stand_in, kind)
    finally:
        stand_in.destroy_node()


def _tried(subject: str, check: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
    try:
        yield from check()
    except InputError as error:
        yield Finding("PROBLEM", subject, str(error))


class Doctor(Node):
    def __init__(self) -> None:
        super().__init__("doctor")
        self.listen_time = declare(self, DoctorParameters).listen_time
        self._driver = driver = _settings_of("driver", DriverParameters)
        self._perceiver = perceiver = _settings_of("perceiver", PerceiverParameters)
        self._navigator = _settings_of("navigator", NavigatorParameters)
        for one, other in combinations(("odom", "image", "depth", "camera_info", "scan"), 2):
            if (topic := self.resolve_topic_name(one)) == self.resolve_topic_name(other):
                raise InputError(f"{one} and {other} are both {topic}. Launch each with its own topic")
        quick = ("the driver's sensor_timeout", driver.sensor_timeout)
        slow = ("the perceiver's sensor_timeout", perceiver.sensor_timeout)
        packed = f"{self.resolve_topic_name('image')}/compressed" if perceiver.compressed else ""
        watches = [
            topics.Watch(self, Odometry, "odom", ("odom_timeout", driver.odom_timeout)),
            topics.Watch(self, CompressedImage if packed else IMAGE_KINDS, "image", slow, packed),
            topics.Watch(self, CameraInfo, "camera_info", None),
        ]
        if (guards := driver.obstacle_sensors in ("depth", "both")) or perceiver.use_depth:
            watches.append(topics.Watch(self, IMAGE_KINDS, "depth", quick if guards else slow))
        self._mounts = {"camera": Mount(self, "camera_mount", driver.camera_mount, driver.base_height)}
        self._others = []  # what goes before the names depth and camera_info of each further camera
        for name, given in named_mounts(driver.other_cameras, driver.other_mounts).items():
            self._others.append(f"{name}/")
            watches.append(topics.Watch(self, IMAGE_KINDS, f"{name}/depth", quick))
            watches.append(topics.Watch(self, CameraInfo, f"{name}/camera_info", None))
            self._mounts[f"{name}/camera"] = Mount(self, "other_mounts", given, driver.base_height)
        if driver.obstacle_sensors in ("scan", "both"):
            watches.append(topics.Watch(self, LaserScan, "scan", quick))
            self._mounts["laser"] = Mount(self, "scan_mount", driver.scan_mount, driver.base_height)
        self._watches = {watch.name: watch for watch in watches}
        self._driver_reads_depth = guards
        self._checks = {"depth": MountCheck(CAMERA_STRIKES)} if "depth" in self._watches else {}
        if "scan" in self._watches:
            self._checks["scan"] = MountCheck(LASER_STRIKES)
        self._checked: dict[str, Any] = {}  # each one's last message
        self._turns = TurnCheck() if perceiver.action_space == "waypoints" else None
        self._stop = topics.StopWatch(self, driver.estop_required)
        self._memory = MemoryWatch(self, self._navigator)
        self._bumpers = Bumpers(self, lambda _: None)
        self._senses = Senses(driver, [])
        self._keep_out = KeepOutMask(self, self._senses, driver.keepout_required)

    def listen(self) -> None:
        """The time counts from each topic's first message, so that slow discovery is not blamed on a sensor."""
        executor = SingleThreadedExecutor()
        executor.add_node(self)
        self.create_timer(0.1, self._follow, clock=Clock(clock_type=ClockType.STEADY_TIME))
        heard, end = 0, time.monotonic() + max(self.listen_time, _DISCOVERY)
        while time.monotonic() < end:
            executor.spin_once(timeout_sec=0.1)
            if (topics_heard := sum(watch.count > 0 for watch in self._watches.values())) > heard:
                heard, end = topics_heard, time.monotonic() + self.listen_time

    def _follow(self) -> None:
        for watch in self._watches.values():
            watch.feed.follow_publishers()
        with suppress(InputError):  # what is missing or cannot be read has a finding of its own
            odom = self._last("odom")
            self._senses.odometry(pose_from_message(odom.pose.pose), odom.header.frame_id, stamp_of(odom))
            self._keep_out.update()
            if self._turns:
                self._follow_turns(self._turns, odom)
        for name, check in self._checks.items():
            with suppress(InputError):
                if (message := self._last(name)) is not self._checked.get(name) and self._senses.odometer:
                    self._checked[name] = message
                    outline = self._scanned if name == "scan" else self._seen
                    check.add(self._senses.odometer.pose_at(stamp_of(message)), outline)

    def _follow_turns(self, check: TurnCheck, odom: Any) -> None:
        check.odometry(stamp_of(odom), pose_from_message(odom.pose.pose).yaw)
        if (image := self._last("image")) is not self._checked.get("image"):
            self._checked["image"] = image
            check.picture(stamp_of(image), *upright(rgb_from_message(image), self._camera()))

    def _last(self, name: str) -> Any:
        return self._watches[name].feed.read()

    def _camera(self, prefix: str = "") -> Camera:
        stamp = stamp_of(self._last(f"{prefix}depth" if "depth" in self._watches else "odom"))
        base, info = self._last("odom").child_frame_id, self._last(f"{prefix}camera_info")
        return self._mounts[f"{prefix}camera"].camera(base, info, stamp)

    def _laser(self) -> np.ndarray:
        scan = self._last("scan")
        return self._mounts["laser"].locate(self._last("odom").child_frame_id, scan.header.frame_id, stamp_of(scan))

    def _scanned(self) -> Outline:
        scan = self._last("scan")
        return scan_outline(np.asarray(scan.ranges), scan.angle_min, scan.angle_increment, self._laser())

    def _seen(self, *heights: float) -> Outline:
        return depth_outline(depth_from_message(self._last("depth")), self._camera(), *heights)

    def findings(self) -> Iterator[Finding]:
        yield from topics.clock(self)
        yield from [watch.finding() for watch in self._watches.values()]
        yield from self._readings()
        if self._driver.back_end == "nav2":
            yield from topics.nav2(self, ACTIONS)
        else:
            yield from topics.commands(self, self._driver.stamped)
        yield self._stop.finding()
        for one in (*self._bumpers.health(), *self._keep_out.health()):
            yield Finding("PROBLEM" if one.message else "ok", one.name, one.message or "the driver will obey it")
        yield from self._agreement()
        yield from _tried("policy", self._policy)
        frame = self._last("odom").header.frame_id if self._watches["odom"].count else None
        yield from _tried("sentence model", lambda: self._memory.findings(frame))

    def _readings(self) -> Iterator[Finding]:
        last = {name: watch.feed.read() for name, watch in self._watches.items() if watch.count}
        if "odom" not in last:
            return
        yield from sensors.odometry(last["odom"])
        found: list[Finding] = []
        if "image" in last:
            found += _tried("image", lambda: self._colour(last))
        if {"camera_info", "depth"} <= set(last):
            found += _tried("camera", lambda: sensors.depth(last["depth"], self._camera(), self._driver))
        elif "camera_info" in last and "depth" not in self._watches:
            found += _tried("camera", self._plain_camera)
        for prefix in self._others:
            if {f"{prefix}camera_info", f"{prefix}depth"} <= set(last):
                found += _tried(f"{prefix}depth", partial(self._other_camera, prefix))
        if "scan" in last:
            found += _tried("scan", lambda: sensors.laser(last["scan"], self._laser(), self._driver))
        yield from found
        yield from (
            sensors.against_odometry(f"{name} mount", self._checks[name]) for name in self._checks if name in last
        )
        if all(one.level != "PROBLEM" for one in found):
            with suppress(InputError):  # a topic is silent, which has been said
                yield from self._geometry()

    def _colour(self, last: dict[str, Any]) -> Iterator[Finding]:
        pixels = rgb_from_message(last["image"])
        if {"depth", "camera_info"} <= set(last):
            yield from sensors.registration(pixels, last["image"], last["depth"], last["camera_info"])

    def _plain_camera(self) -> Iterator[Finding]:
        yield Finding("ok", "camera", f"it is mounted {self._camera().mount[2, 3]:.2f} m above the floor")

    def _other_camera(self, prefix: str) -> Iterator[Finding]:
        yield sensors.further_depth(f"{prefix}depth", self._last(f"{prefix}depth"), self._camera(prefix), self._driver)

    def _geometry(self) -> Iterator[Finding]:
        height = float(self._laser()[2, 3]) if "scan" in self._watches else None
        if self._driver.obstacle_sensors != "none":
            cameras = [self._camera(prefix) for prefix in ("", *self._others)] if self._driver_reads_depth else []
            zones = BlindZones(cameras, height, self._driver)
            yield sensors.blind_zones(zones, self._driver.clear_start)
        if height is not None and "depth" in self._watches:
            yield from sensors.laser_against_camera(
                self._scanned(), self._seen(max(height - 0.08, 0.08), height + 0.08)
            )
        if self._turns:
            _, camera = upright(rgb_from_message(self._last("image")), self._camera())
            width, gap = 2 * math.atan(0.5 / camera.fx), self._watches["image"].longest_gap
            yield way_of_looking(self._perceiver.looking, self._turns, self._driver.max_turn_rate, width, gap)

    def _agreement(self) -> Iterator[Finding]:
        for name in ("camera_mount", "base_height"):
            if getattr(self._driver, name) != getattr(self._perceiver, name):
                yield Finding("PROBLEM", name, "the perceiver's is not the driver's. Give both the same")
        if self._driver.obstacle_sensors == "none" and self._driver.back_end != "nav2":
            yield Finding("note", "obstacle_sensors", "it is none, so the driver will not stop for obstacles")

    def _policy(self) -> Iterator[Finding]:
        """Loaded as the navigator loads it, but with no journal, which that may be writing."""
        offered = self._navigator.action_space or self._perceiver.action_space
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", AskwiseWarning)
            loaded = Configuration.load(self._navigator.model_copy(update={"journal": "", "action_space": offered}))
        yield Finding("ok", "policy", f"it runs on {loaded.provider}")
        said = (one.message for one in caught if isinstance(one.message, AskwiseWarning))
        yield from (Finding("note", "policy", str(one)) for one in said if one.code != "no_journal")


def main() -> None:
    """Exits with 1 if it finds a problem."""
    rclpy.init()
    try:
        doctor = Doctor()
        doctor.listen()
        findings = list(doctor.findings())
    except InputError as error:
        findings = [Finding("PROBLEM", "parameters", str(error))]
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        rclpy.try_shutdown()
    problems = sum(one.level == "PROBLEM" for one in findings)
    print(*findings, f"Problems found: {problems}.", sep="\n")
    sys.exit(int(problems > 0))
