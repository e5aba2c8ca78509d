"""Following a candidate's path on odometry, for a base that can turn on the spot. It never reverses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from askwise_policies.geometry import Pose, compose, distance, wrap_angle

_GAIN = 2.5  # per second, close to the target; stable with up to about half a second of delay
_AIMED = 0.3  # radians off the bearing at which forward speed falls to zero
_LEVER = 0.3  # metres that count as much as one radian, when judging progress
_NEAR = 3  # position tolerances, within which the bearing is too noisy to steer by


class Velocity(NamedTuple):
    linear: float = 0.0  # m/s forward
    angular: float = 0.0  # rad/s anticlockwise


@dataclass(frozen=True)
class Limits:
    max_speed: float
    max_turn_rate: float
    max_acceleration: float
    max_turn_acceleration: float
    position_tolerance: float
    angle_tolerance: float


class PathFollower:
    """Drives to each pose of `path`, which is relative to `origin`, then turns to the last one's yaw."""

    def __init__(self, origin: Pose, path: Sequence[Pose], limits: Limits) -> None:
        self._limits, self._yaw = limits, compose(origin, path[-1]).yaw
        # A turn on the spot has no target, so that it never drives to mend a small offset from the origin.
        self._targets = [
            compose(origin, pose)
            for before, pose in pairwise([Pose(), *path])
            if distance(before, pose) > limits.position_tolerance
        ]
        self.velocity = Velocity()
        self.arrived = False
        self.leg = 0  # counts the targets passed
        self.error = math.inf  # of this leg, in metres; it falls while there is progress

    def distance_left(self, pose: Pose) -> float:
        return sum(distance(a, b) for a, b in pairwise([pose, *self._targets[self.leg :]]))

    def pause(self) -> None:
        self.velocity = Velocity()

    def step(self, pose: Pose, seconds: float) -> Velocity:
        """The command for now, `seconds` after the last one."""
        limits, wanted = self._limits, self._wanted(pose)
        self.velocity = Velocity(
            _towards(self.velocity.linear, wanted.linear, limits.max_acceleration * seconds),
            _towards(self.velocity.angular, wanted.angular, limits.max_turn_acceleration * seconds),
        )
        self.arrived = self.leg == len(self._targets) and wanted == self.velocity == Velocity()
        return self.velocity

    def _wanted(self, pose: Pose) -> Velocity:
        limits = self._limits
        while self.leg < len(self._targets):
            target = self._targets[self.leg].relative_to(pose)
            reach, bearing = math.hypot(target.x, target.y), math.atan2(target.y, target.x)
            if reach > _NEAR * limits.position_tolerance:
                self.error = reach + _LEVER * abs(bearing)
                return Velocity(self._speed(reach) * max(0.0, 1 - abs(bearing) / _AIMED), self._turn_rate(bearing))
            if target.x > limits.position_tolerance:
                self.error = reach
                return Velocity(self._speed(target.x))
            self.leg += 1
        turn = wrap_angle(self._yaw - pose.yaw)
        self.error = _LEVER * abs(turn)
        return Velocity(0.0, self._turn_rate(turn) if abs(turn) > limits.angle_tolerance else 0.0)

    def _speed(self, error: float) -> float:
        return _approach(error, self._limits.max_speed, self._limits.max_acceleration)

    def _turn_rate(self, error: float) -> float:
        return _approach(error, self._limits.max_turn_rate, self._limits.max_turn_acceleration)


def _approach(error: float, fastest: float, acceleration: float) -> float:
    """v^2 = 2 a d, with half of the braking kept in reserve."""
    return math.copysign(min(fastest, math.sqrt(acceleration * abs(error)), _GAIN * abs(error)), error)


def _towards(value: float, wanted: float, stride: float) -> float:
    return wanted if abs(wanted - value) <= stride else value + math.copysign(stride, wanted - value)
