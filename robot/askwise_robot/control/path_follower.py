"""Following a candidate's path on odometry, for a base that can turn on the spot. It never reverses."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from askwise_policies.geometry import Pose, compose, distance, wrap_angle
from askwise_robot.control.settings import DriveSettings

_GAIN, _TURN_GAIN = 2.5, 4.0  # per second, close to the target; stable with up to a third of a second of delay
_BRAKING, _TURN_BRAKING = 0.5, 0.7  # shares of the acceleration limits; the rest is kept in reserve
_AIMED, _ASKEW = 0.1, 0.3  # radians off the line at which it sets off, and at which it stops to aim again
_LOOKAHEAD = 0.4  # metres along the line to the point that it steers for
_LEVER = 0.3  # metres that count as much as one radian, when judging progress
_NEAR = 3  # position tolerances, within which the bearing is too noisy to steer by


class Velocity(NamedTuple):
    linear: float = 0.0  # m/s forward
    angular: float = 0.0  # rad/s anticlockwise


class Intent(NamedTuple):
    """What is left of the present straight run, or else of the present turn on the spot."""

    metres: float
    radians: float  # during a run, how far it points off its line


class PathFollower:
    """Drives along the lines between the poses of `path`, which is relative to `origin`, then turns to the last yaw."""

    def __init__(self, origin: Pose, path: Sequence[Pose], settings: DriveSettings) -> None:
        self._settings, self._yaw = settings, compose(origin, path[-1]).yaw
        # A turn on the spot has no leg, so that it never drives to mend a small offset from the origin.
        self._legs = [
            (compose(origin, before), compose(origin, pose))
            for before, pose in pairwise([Pose(), *path])
            if distance(before, pose) > settings.position_tolerance
        ]
        self._running = False
        self.velocity = Velocity()
        self.leg = 0  # counts those finished
        self.error = math.inf  # of this leg, in metres; it falls while there is progress

    def distance_left(self, pose: Pose) -> float:
        return sum(distance(a, b) for a, b in pairwise([pose, *(end for _, end in self._legs[self.leg :])]))

    def pause(self) -> None:
        self.velocity = Velocity()

    def intent(self, pose: Pose) -> Intent:
        """All zero once it has arrived."""
        tolerance = self._settings.position_tolerance
        while self.leg < len(self._legs):
            start, end = self._legs[self.leg]
            target, reach = end.relative_to(pose), distance(end, pose)
            if reach > _NEAR * tolerance:
                back = max(0.0, reach - _LOOKAHEAD) / distance(start, end)
                aim = Pose(end.x + back * (start.x - end.x), end.y + back * (start.y - end.y)).relative_to(pose)
                bearing = math.atan2(aim.y, aim.x)
                self._running = abs(bearing) < (_ASKEW if self._running else _AIMED)
                self.error = reach + _LEVER * abs(bearing)
                return Intent(reach if self._running else 0.0, bearing)
            if target.x > tolerance:
                self.error = reach
                return Intent(target.x, 0.0)
            self.leg, self._running = self.leg + 1, False
        turn = wrap_angle(self._yaw - pose.yaw)
        self.error = _LEVER * abs(turn)
        return Intent(0.0, turn if abs(turn) > self._settings.angle_tolerance else 0.0)

    def step(self, intent: Intent, seconds: float, fastest: float = math.inf) -> Velocity:
        """The command for now, `seconds` after the last one."""
        s, (metres, radians) = self._settings, intent
        speed = min(fastest, _GAIN * metres, math.sqrt(2 * _BRAKING * s.max_acceleration * metres))
        rate = min(_TURN_GAIN * abs(radians), math.sqrt(2 * _TURN_BRAKING * s.max_turn_acceleration * abs(radians)))
        if metres:
            speed = max(speed, s.min_speed)
        elif radians:
            rate = max(rate, s.min_turn_rate)
        rate = math.copysign(min(rate, s.max_turn_rate), radians)
        self.velocity = Velocity(
            _towards(self.velocity.linear, min(speed, s.max_speed), s.max_acceleration * seconds),
            _towards(self.velocity.angular, rate, s.max_turn_acceleration * seconds),
        )
        return self.velocity


def turn_along(path: Sequence[Pose]) -> float:
    """Radians that a path turns in all, taking the shorter way from each pose to the next."""
    return sum(wrap_angle(b.yaw - a.yaw) for a, b in pairwise([Pose(), *path]))


def _towards(value: float, wanted: float, stride: float) -> float:
    return wanted if abs(wanted - value) <= stride else value + math.copysign(stride, wanted - value)
