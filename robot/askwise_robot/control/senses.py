"""All that the driver knows: where the robot is, what its sensors show now, and what they showed before."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from askwise_policies.geometry import Pose, compose, displaced, distance, wrap_angle
from askwise_robot.control.settings import DriveSettings
from askwise_robot.mapping.zones import Zones
from askwise_robot.perception.memory import Memory, placed_at
from askwise_robot.perception.odometer import Odometer
from askwise_robot.perception.readings import DepthReading, Reading

CAMERA, LASER = "depth camera", "laser"
_COASTING = 1.0  # seconds after a command for which the base may still move
_SAME_POSE = 0.03  # metres and radians
_FROZEN = 0.15  # metres over which a reading cannot stay the same
FROZEN_TURN = 0.5  # radians over which a view of an obstacle cannot


@dataclass
class Ranger:
    """One depth camera or laser."""

    reading: Reading | None = None
    fault: str = "nothing has arrived"
    at: float = -math.inf
    pose: Pose = field(default_factory=Pose)  # from which the reading was taken
    changed_at: Pose = field(default_factory=Pose)  # where it first read what it reads now
    memory: Memory = field(default_factory=Memory)
    saw_floor: bool = False
    contradiction: str = ""  # of its mount, which stands until it sees the floor where that should be
    frozen: bool = False


class Senses:
    """Give it every reading, also between motions. Times are when they were sensed, on the motions' clock."""

    def __init__(self, settings: DriveSettings, rangers: Sequence[str]) -> None:
        self.settings, self.body = settings, settings.body()
        self.rangers = {name: Ranger() for name in rangers}
        self.odometer: Odometer | None = None
        self.frame, self.odometry_fault = "", "nothing has arrived"
        self.commanded_at = -math.inf
        self.zones = Zones()
        self.touches: list[tuple[str, float, float]] = []
        self._stood: list[tuple[Pose, Pose]] = []  # raw and steady poses at this place, between its own turns
        self._left_at = Pose()  # where the last command left it

    def odometry(self, raw: Pose, frame: str, at: float) -> None:
        if not all(map(math.isfinite, raw)):
            self.odometry_fault = "its pose is not finite"
            return
        odometer, driven = self.odometer, at < self.commanded_at + _COASTING
        if odometer is None or frame != self.frame or odometer.jumps_to(raw, at):
            odometer = self.odometer = Odometer(raw, at)
            self.forget()
        odometer.add(raw, at, driven)
        self.frame, self.odometry_fault, settings = frame, "", self.settings
        if self._stood and distance(self._stood[0][1], odometer.pose) > settings.origin_distance:
            self._stood = []
        if driven:
            self._left_at = odometer.pose
            return
        if displaced(odometer.pose, self._left_at, settings.origin_distance, settings.origin_angle):
            self._stood, self._left_at = [], odometer.pose  # someone else moved it
        self.stand()

    def stand(self) -> None:
        """Note that the robot rests here, so that an observation may have been made from this pose."""
        now = self.odometer
        if now and (not self._stood or displaced(now.raw, self._stood[-1][0], _SAME_POSE / 3, _SAME_POSE / 3)):
            self._stood = [*self._stood[-999:], (now.raw, now.pose)]

    def locate(self, origin: Pose) -> Pose | None:
        """An observation's pose in the steady frame, if the robot has since only drifted, or turned by itself."""
        assert self.odometer
        for raw, pose in reversed(self._stood):
            if not displaced(origin, raw, self.settings.origin_distance, _SAME_POSE / 2):
                return compose(pose, origin.relative_to(raw))
        near = not displaced(origin, self.odometer.raw, self.settings.origin_distance, self.settings.origin_angle)
        return compose(self.odometer.pose, origin.relative_to(self.odometer.raw)) if near else None

    def sense(self, name: str, reading: Reading | str, at: float) -> None:
        """A sentence in place of a reading says why there is none."""
        ranger, last = self.rangers[name], self.rangers[name].reading
        if isinstance(reading, str) or self.odometer is None:
            ranger.fault = reading if isinstance(reading, str) else "there is no odometry to place it by"
            return
        pose, ranger.fault, ranger.at = self.odometer.pose_at(at), "", at
        if not (last and np.array_equal(last.values, reading.values, equal_nan=True)):
            ranger.changed_at, ranger.frozen = pose, False
        elif not reading.blind and self._outdated(ranger, reading, pose):
            return
        ranger.reading, ranger.pose = reading, pose
        if not reading.blind:
            ranger.memory.add(reading, pose)
        if not reading.blind and isinstance(reading, DepthReading):
            if reading.sees_floor:
                ranger.saw_floor, ranger.contradiction = True, ""
            elif reading.floor_is_lower and not ranger.saw_floor:
                ranger.contradiction = reading.why_unseen

    def _outdated(self, ranger: Ranger, reading: Reading, pose: Pose) -> bool:
        """Whether moving should have changed a reading that came again. A bare floor or a long wall never changes."""
        moved, turned = distance(pose, ranger.changed_at), abs(wrap_angle(pose.yaw - ranger.changed_at.yaw))
        swung = turned > FROZEN_TURN and len(reading.obstacles) > 0
        near = swung or self.body.room_ahead(reading.obstacles)[0] < 2
        ranger.frozen = swung or moved > (_FROZEN if near else max(_FROZEN, reading.ahead - self.body.radius - 1))
        return ranger.frozen or (near and max(moved, turned) > 0.005) or (turned > 0.005 and moved < _FROZEN)

    def touch(self, kind: str, bearing: float, spread: float = 0.5) -> None:
        """A "bumper" or a "cliff" sensor has fired, within `spread` radians of `bearing` in the base frame."""
        self.touches.append((kind, bearing, spread))

    def inputs(self) -> list[tuple[str, str, float, float]]:
        """For each: its name, why it has no reading, when its newest was sensed, and how old that may be."""
        at, settings = self.odometer.at if self.odometer else -math.inf, self.settings
        rangers = [(name, one.fault, one.at, settings.sensor_timeout) for name, one in self.rangers.items()]
        return [("odometry", self.odometry_fault, at, settings.odom_timeout), *rangers]

    def forget(self) -> None:
        """Drop all that was sensed before, as when the robot has been carried elsewhere."""
        self.rangers, self._stood = {name: Ranger() for name in self.rangers}, []

    def remembered(self) -> np.ndarray:
        """The x and y of every obstacle, in odometry's frame."""
        if self.odometer is None or not self.rangers:
            return np.zeros((0, 2))
        around = [ranger.memory.around(self.odometer.pose)[:, :2] for ranger in self.rangers.values()]
        return placed_at(self.odometer.raw, np.concatenate(around))
