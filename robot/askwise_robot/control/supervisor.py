"""One motion, and every reason to stop it. The driver node only feeds this and publishes its commands."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from askwise_policies.geometry import Pose, displaced, distance
from askwise_robot.control.path_follower import Limits, PathFollower, Velocity
from askwise_robot.control.running_clock import RunningClock
from askwise_robot.perception.sensors import Sweep

_PROGRESS = 0.01  # metres gained that count as progress
_ASTRAY = 0.5  # metres lost that mean a jump in odometry, or a base that does not do as told
_LONGEST_STEP = 0.2  # seconds; a late cycle earns no larger change of speed than this


class Halt(Enum):
    """Named as the result codes of askwise_msgs/Motion."""

    ARRIVED = auto()
    CANCELLED = auto()
    REFUSED = auto()
    OBSTACLE = auto()
    STALE_SENSOR = auto()
    NO_PROGRESS = auto()
    EMERGENCY_STOP = auto()
    NAVIGATOR_LOST = auto()
    SHUTDOWN = auto()


@dataclass(frozen=True)
class StopRules:
    origin_distance: float
    origin_angle: float
    max_path_length: float
    robot_radius: float
    stop_margin: float
    min_obstacle_points: int
    min_valid_share: float
    odom_timeout: float
    sensor_timeout: float
    heartbeat_timeout: float
    progress_timeout: float


class Fix(NamedTuple):
    """Odometry, and when it was sensed by the motion's clock."""

    pose: Pose
    frame: str
    at: float


class Sighting(NamedTuple):
    sweep: Sweep
    at: float


class Senses(NamedTuple):
    """The newest of everything. Where there is no reading, a sentence says why."""

    odometry: Fix | str
    ranges: Mapping[str, Sighting | str]
    heartbeat_at: float = -math.inf  # on the steady clock, of the navigator and episode that own this motion


class Drive:
    """Call `step` at a steady rate until `halt` is set. Every halt but ARRIVED drops to zero at once."""

    def __init__(
        self,
        origin: Pose,
        frame: str,
        path: Sequence[Pose],
        limits: Limits,
        rules: StopRules,
        clock: RunningClock,
        steady: Callable[[], float] = time.monotonic,
    ) -> None:
        self.halt: Halt | None = None
        self.message = ""
        self.distance_left = sum(distance(a, b) for a, b in pairwise([Pose(), *path]))
        self._origin, self._frame, self._limits, self._rules = origin, frame, limits, rules
        self._clock, self._steady = clock, steady
        self._began = self._stepped_at = self._progress_at = clock()
        self._began_steady = steady()
        self._under_way = False
        self._leg, self._least_error = -1, math.inf
        self._seen_from: dict[str, tuple[Sweep, Pose]] = {}
        if not path or not np.isfinite([origin, *path]).all():
            self.stop(Halt.REFUSED, "the motion's path is empty, or it or its origin is not finite")
        elif self.distance_left > rules.max_path_length:
            self.stop(Halt.REFUSED, f"the path is {self.distance_left:.1f} m long, more than max_path_length")
        else:
            self._follower = PathFollower(origin, path, limits)

    def stop(self, halt: Halt, message: str) -> None:
        """The first reason given is the one that stands."""
        if self.halt is None:
            self.halt, self.message = halt, message

    def step(self, senses: Senses) -> Velocity:
        now = self._clock()
        seconds, self._stepped_at = min(now - self._stepped_at, _LONGEST_STEP), now
        if self.halt:
            return Velocity()
        if not self._may_move(senses, now):
            self._follower.pause()
            return Velocity()
        assert isinstance(senses.odometry, Fix)
        pose = senses.odometry.pose
        self._check_place(senses.odometry)
        self._under_way = True
        velocity = self._follower.step(pose, seconds)
        self.distance_left = self._follower.distance_left(pose)
        self._check_obstacles(senses, pose, velocity.linear, now)
        if self._follower.arrived:
            self.stop(Halt.ARRIVED, "")
        self._check_progress(now)
        return Velocity() if self.halt else velocity

    def _may_move(self, senses: Senses, now: float) -> bool:
        """An input that is missing as the motion begins is given its time-out to appear, with the robot still."""
        rules, steady = self._rules, self._steady()
        if steady - senses.heartbeat_at > rules.heartbeat_timeout:
            if self._under_way or steady - self._began_steady > rules.heartbeat_timeout:
                self.stop(Halt.NAVIGATOR_LOST, f"no heartbeat from the navigator for {rules.heartbeat_timeout:g} s")
            return False
        if self._clock.stalled_for() > rules.odom_timeout:  # no reading can grow stale while time stands still
            return False
        readings = [("odometry", senses.odometry, rules.odom_timeout)]
        for name, reading, timeout in [*readings, *((*pair, rules.sensor_timeout) for pair in senses.ranges.items())]:
            if fault := self._fault(reading, now, timeout):
                if self._under_way or now - self._began > timeout:
                    self.stop(Halt.STALE_SENSOR, f"the {name} is unusable: {fault}")
                return False
        return True

    def _fault(self, reading: Fix | Sighting | str, now: float, timeout: float) -> str:
        if isinstance(reading, str):
            return reading
        if (age := now - reading.at) > timeout:
            return f"its newest reading is {age:.2f} s old by its stamp, and the limit is {timeout:g} s"
        if isinstance(reading, Fix):
            return "" if all(map(math.isfinite, reading.pose)) else "its pose is not finite"
        if (share := reading.sweep.valid_share) < self._rules.min_valid_share:
            return f"only {share:.0%} of its readings are valid. Is it covered, or too close to something?"
        return ""

    def _check_place(self, fix: Fix) -> None:
        rules = self._rules
        if fix.frame != self._frame:
            halt = Halt.STALE_SENSOR if self._under_way else Halt.REFUSED  # refused means that it never moved
            self.stop(halt, f"the motion is in the frame {self._frame!r}, and odometry in {fix.frame!r}")
        elif not self._under_way and displaced(fix.pose, self._origin, rules.origin_distance, rules.origin_angle):
            self.stop(Halt.REFUSED, "the robot is no longer where it observed")

    def _check_obstacles(self, senses: Senses, pose: Pose, speed: float, now: float) -> None:
        """A round robot can always turn on the spot, so only the strip ahead is watched, and only when driving."""
        rules = self._rules
        for name, sighting in senses.ranges.items():
            assert isinstance(sighting, Sighting)
            if name not in self._seen_from or self._seen_from[name][0] is not sighting.sweep:
                self._seen_from[name] = (sighting.sweep, pose)
            if speed <= 0:
                continue
            then = self._seen_from[name][1].relative_to(pose)
            cos, sin, (x, y, _) = math.cos(then.yaw), math.sin(then.yaw), sighting.sweep.points.T
            ahead, aside = then.x + cos * x - sin * y, then.y + sin * x + cos * y
            braking = speed * (now - sighting.at + _LONGEST_STEP) + speed**2 / (2 * self._limits.max_acceleration)
            reach = rules.robot_radius + rules.stop_margin + braking
            in_the_way = ahead[(ahead > 0) & (ahead < reach) & (np.abs(aside) < rules.robot_radius)]
            if len(in_the_way) >= rules.min_obstacle_points:
                self.stop(Halt.OBSTACLE, f"the {name} shows an obstacle {in_the_way.min():.2f} m ahead")

    def _check_progress(self, now: float) -> None:
        follower, timeout = self._follower, self._rules.progress_timeout
        if follower.leg != self._leg or follower.error < self._least_error - _PROGRESS:
            self._leg, self._least_error, self._progress_at = follower.leg, follower.error, now
        elif follower.error > self._least_error + _ASTRAY:
            self.stop(Halt.NO_PROGRESS, "the robot is getting further from its target. Did odometry jump?")
        elif now - self._progress_at > timeout:
            self.stop(Halt.NO_PROGRESS, f"no progress for {timeout:g} s, with {self.distance_left:.2f} m left")
