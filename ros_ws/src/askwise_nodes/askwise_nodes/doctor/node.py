"""The doctor: listens to a robot for a few seconds, moves nothing, and says what is wrong and what mends it."""

import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from typing import TypeVar

import rclpy
from nav_msgs.msg import Odometry
from pydantic import Field
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan

from askwise import AskwiseWarning, InputError
from askwise_nodes.doctor import sensors, topics
from askwise_nodes.doctor.findings import Finding
from askwise_nodes.driver.nav2_link import ACTIONS
from askwise_nodes.driver.parameters import DriverParameters
from askwise_nodes.navigator.configuration import Configuration, NavigatorParameters
from askwise_nodes.perceiver.node import PerceiverParameters
from askwise_nodes.plumbing.images import rgb_from_compressed, rgb_from_message
from askwise_nodes.plumbing.mounts import Mount
from askwise_nodes.plumbing.parameters import Parameters, declare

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
            topics.Watch(self, CompressedImage if packed else Image, "image", slow, packed),
            topics.Watch(self, CameraInfo, "camera_info", None),
        ]
        if (guards := driver.obstacle_sensors in ("depth", "both")) or perceiver.use_depth:
            watches.append(topics.Watch(self, Image, "depth", quick if guards else slow))
        self._mounts = {"camera": Mount(self, "camera_mount", driver.camera_mount, driver.base_height)}
        if driver.obstacle_sensors in ("scan", "both"):
            watches.append(topics.Watch(self, LaserScan, "scan", quick))
            self._mounts["laser"] = Mount(self, "scan_mount", driver.scan_mount, driver.base_height)
        self._watches = {watch.name: watch for watch in watches}

    def listen(self) -> None:
        """The time counts from each topic's first message, so that slow discovery is not blamed on a sensor."""
        executor = SingleThreadedExecutor()
        executor.add_node(self)
        heard, end = 0, time.monotonic() + max(self.listen_time, _DISCOVERY)
        while time.monotonic() < end:
            executor.spin_once(timeout_sec=0.1)
            if (topics_heard := sum(watch.count > 0 for watch in self._watches.values())) > heard:
                heard, end = topics_heard, time.monotonic() + self.listen_time

    def findings(self) -> Iterator[Finding]:
        yield from topics.clock(self)
        yield from (watch.finding() for watch in self._watches.values())
        yield from self._readings()
        if self._driver.back_end == "nav2":
            yield from topics.nav2(self, ACTIONS)
        else:
            yield from topics.commands(self, self._driver.stamped)
        yield from topics.emergency_stop(self)
        yield from self._agreement()
        yield from _tried("policy", self._policy)

    def _readings(self) -> Iterator[Finding]:
        last = {name: watch.feed.read() for name, watch in self._watches.items() if watch.count}
        if "odom" not in last:
            return
        yield from sensors.odometry(last["odom"])
        base, settings = last["odom"].child_frame_id, self._driver
        decode = rgb_from_compressed if self._perceiver.compressed else rgb_from_message

        def colour() -> Iterator[Finding]:
            pixels = decode(last["image"])
            if {"depth", "camera_info"} <= set(last):
                yield from sensors.registration(pixels, last["image"], last["depth"], last["camera_info"])

        def camera() -> Iterator[Finding]:
            found = self._mounts["camera"].camera(base, last["camera_info"])
            if "depth" in last:
                yield from sensors.depth(last["depth"], found, settings)

        def laser() -> Iterator[Finding]:
            return sensors.laser(
                last["scan"], self._mounts["laser"].locate(base, last["scan"].header.frame_id), settings
            )

        for needed, subject, check in (
            ("image", "image", colour),
            ("camera_info", "camera", camera),
            ("scan", "scan", laser),
        ):
            if needed in last:
                yield from _tried(subject, check)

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
