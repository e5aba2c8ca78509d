"""One motion, and every reason to stop it. The driver node only feeds this and publishes its commands."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from askwise_policies.geometry import Pose, distance, wrap_angle
from askwise_robot.control.lookout import BLOCKED, Halt, Hindrance, Lookout
from askwise_robot.control.obedience import Obedience
from askwise_robot.control.path_follower import Intent, PathFollower, Velocity
from askwise_robot.control.senses import Senses
from askwise_robot.perception.odometer import Odometer

_PROGRESS = 0.01  # metres gained that count as progress
_FREED = 0.05  # metres gained after which a wait is over
_ASTRAY = 0.5  # metres lost that mean a base that does not do as told
_LONGEST_STEP = 0.2  # seconds; a late cycle earns no larger change of speed than this
_LATE = 0.1  # seconds of age up to which odometry is taken as it is
_OVERRUN = 1.6  # times a motion's own length or angle, which its commands may add up to
_BESIDE = 2.0  # m/s allowed for each metre to the nearest obstacle
_TURN_ON_THE_SPOT = 0.05  # radians


class Drive:
    """Call `step` at a steady rate until `halt` is set. Every stop but arriving and slowing down is to zero at once."""

    def __init__(self, senses: Senses, origin: Pose, frame: str, path: Sequence[Pose], now: float) -> None:
        self.halt: Halt | None = None
        self.message = ""
        self.waiting = ""  # why it stands still, while it does
        self.may_turn_blind = False  # set when a person has chosen this motion
        self.distance_left = self._length = sum(distance(a, b) for a, b in pairwise([Pose(), *path]))
        self._senses, self._settings = senses, senses.settings
        self._origin, self._frame, self._path = origin, frame, path
        self._stepped_at = self._progress_at = now
        self._heard_at: float | None = None
        self._odometer: Odometer | None = None  # once it is under way
        self._follower: PathFollower | None = None
        self._leg, self._least_error = -1, math.inf
        self._stood_at = math.inf  # when it first stopped at what odometry showed as its target
        self._waited = {True: 0.0, False: 0.0}  # seconds since it last got on: for the way, and for a sensor
        self._waited_at = (-1, math.inf)  # the leg and its error
        if not path or not np.isfinite([origin, *path]).all():
            self.stop(Halt.REFUSED, "the motion's path is empty, or it or its origin is not finite")
        elif self.distance_left > self._settings.max_path_length:
            self.stop(Halt.REFUSED, f"the path is {self.distance_left:.1f} m long, more than max_path_length")

    def stop(self, halt: Halt, message: str) -> None:
        """The first reason given is the one that stands."""
        if self.halt is None:
            self.halt, self.message = halt, message

    def vouched_for(self, steady: float, heartbeat_at: float) -> bool:
        """Whether the navigator is alive, by the steady clock. At the start its heartbeat has a time-out to appear."""
        timeout = self._settings.heartbeat_timeout
        self._heard_at = max(steady if self._heard_at is None else self._heard_at, heartbeat_at)
        if steady - heartbeat_at > timeout and (self._odometer or steady - self._heard_at > timeout):
            self.stop(Halt.NAVIGATOR_LOST, f"no heartbeat from the navigator for {timeout:g} s")
        return steady - heartbeat_at <= timeout

    def step(self, now: float, hold: bool = False) -> Velocity:
        """The command for now. With `hold` it stands still, and no wait runs out."""
        seconds, self._stepped_at = now - self._stepped_at, now
        velocity = None if self.halt or hold else self._command(now, seconds)
        if velocity is None or self.halt:
            velocity, self._progress_at = Velocity(), now
            if self._follower:
                self._follower.pause()
        if self._follower:
            self._obedience.command(velocity, now, min(seconds, _LONGEST_STEP))
        if any(velocity):
            self._senses.commanded_at = now
        return velocity

    def _command(self, now: float, seconds: float) -> Velocity | None:
        senses, settings = self._senses, self._settings
        if fault := self._stale(now):
            self._wait(Hindrance(Halt.STALE_SENSOR, fault), seconds)
            return None
        if not (odometer := self._placed()) or not (follower := self._follower):
            return None
        intent, self.distance_left = follower.intent(odometer.pose), follower.distance_left(odometer.pose)
        self._obedience.measure(odometer.pose, odometer.at)
        self._check_progress(follower, now, now - odometer.at)
        fastest = math.inf
        if any(intent):
            lookout = Lookout(senses, odometer.pose)
            hindrance = lookout.hindrance(intent, self.may_turn_blind)
            if intent.metres:
                fastest = settings.min_speed + _BESIDE * max(lookout.gap(), 0.0)
            if hindrance and hindrance.room < max(intent.metres - settings.position_tolerance, 1e-9):
                lag, room = now - odometer.at + _LONGEST_STEP, hindrance.room - (_PROGRESS if self.waiting else 0)
                slowest = max(min(settings.min_speed, settings.max_speed), follower.velocity.linear, _PROGRESS)
                if slowest * lag + slowest**2 / (2 * settings.max_acceleration) < room:
                    fastest = min(fastest, _speed_within(room, lag, settings.max_acceleration / 2))
                elif self._still_aiming(follower, intent, lookout):
                    intent = Intent(0.0, intent.radians)
                else:
                    self._wait(hindrance, seconds)
                    return None
        self.waiting = ""
        velocity = follower.step(self._less_unseen(intent, odometer, now), min(seconds, _LONGEST_STEP), fastest)
        if not any(intent) and not any(velocity):
            # Late odometry hides an overshoot, so it waits for a newer pose. Only once, or it might hunt for ever.
            self._stood_at = min(self._stood_at, now)
            if odometer.at >= self._stood_at:
                self.stop(Halt.ARRIVED, "")
        return velocity

    def _less_unseen(self, intent: Intent, odometer: Odometer, now: float) -> Intent:
        """What late odometry does not show yet is taken off a turn on the spot, which would otherwise swing past."""
        unseen = self._obedience.angular.commanded_between(odometer.at, now - _LATE)
        if intent.metres or unseen * intent.radians <= 0:
            return intent
        return Intent(0.0, intent.radians - unseen if abs(unseen) < abs(intent.radians) else 0.0)

    def _still_aiming(self, follower: PathFollower, intent: Intent, lookout: Lookout) -> bool:
        """Before it sets off, what is in the way may only be so because it does not yet point along its line."""
        askew = intent.metres > 0 and not follower.velocity.linear and abs(intent.radians) > _TURN_ON_THE_SPOT
        return askew and lookout.hindrance(Intent(0.0, intent.radians), self.may_turn_blind) is None

    def _wait(self, hindrance: Hindrance, seconds: float) -> None:
        blocked, follower, settings = hindrance.halt in BLOCKED, self._follower, self._settings
        if follower and (follower.leg != self._waited_at[0] or follower.error < self._waited_at[1] - _FREED):
            self._waited, self._waited_at = {True: 0.0, False: 0.0}, (follower.leg, follower.error)
        self._waited[blocked] += seconds
        self.waiting = hindrance.message
        # An input that is missing as the motion begins is also given its own time-out to appear.
        patience = settings.dropout_timeout + (
            0 if self._odometer else max(settings.odom_timeout, settings.sensor_timeout)
        )
        if self._waited[blocked] > (settings.blocked_timeout if blocked else patience):
            self.stop(hindrance.halt, hindrance.message)

    def _stale(self, now: float) -> str:
        for name, fault, at, timeout in self._senses.inputs():
            if fault or now - at > timeout:
                late = f"its newest reading is {now - at:.2f} s old by its stamp, and the limit is {timeout:g} s"
                return f"the {name} is unusable: {fault or late}"
        return ""

    def _placed(self) -> Odometer | None:
        """The odometer that the motion began on, unless that can no longer be trusted."""
        senses, odometer = self._senses, self._senses.odometer
        assert odometer
        if senses.frame != self._frame:
            halt = Halt.STALE_SENSOR if self._odometer else Halt.REFUSED  # refused means that it never moved
            self.stop(halt, f"the motion is in the frame {self._frame!r}, and odometry in {senses.frame!r}")
        elif self._odometer:
            if odometer is not self._odometer:
                self.stop(Halt.NO_PROGRESS, "odometry jumped, and the robot may be further from its target")
        elif origin := senses.locate(self._origin):
            senses.stand()
            self._odometer = odometer
            self._set_off(origin, odometer)
        else:
            self.stop(Halt.REFUSED, "the robot is no longer where it observed")
        return None if self.halt else odometer

    def _set_off(self, origin: Pose, odometer: Odometer) -> None:
        settings = self._settings
        self._follower = PathFollower(origin, self._path, settings)
        self._obedience: Obedience = Obedience(
            odometer.pose,
            odometer.at,
            min(settings.min_speed, settings.max_speed),
            min(settings.min_turn_rate, settings.max_turn_rate),
        )
        self._angle = abs(wrap_angle(origin.yaw + self._path[-1].yaw - odometer.pose.yaw))

    def _check_progress(self, follower: PathFollower, now: float, age: float) -> None:
        linear, angular, timeout = self._obedience.linear, self._obedience.angular, self._settings.progress_timeout
        left = f"with {self.distance_left:.2f} m left" if self.distance_left else "in a turn"
        overrun = linear.commanded > _OVERRUN * self._length + 0.05 + follower.velocity.linear * age
        overrun |= not self._length and angular.commanded > _OVERRUN * self._angle + 0.2 + age
        if linear.strays or angular.strays:
            self.stop(Halt.TAKEN_OVER, "the robot moves otherwise than it is told, so someone else may be driving it")
        elif overrun or linear.lags(age) or angular.lags(age):
            self.stop(Halt.NO_PROGRESS, f"no progress to match the commands, {left}. The base or its odometry is stuck")
        elif follower.leg != self._leg or follower.error < self._least_error - _PROGRESS:
            self._leg, self._least_error, self._progress_at = follower.leg, follower.error, now
        elif follower.error > self._least_error + _ASTRAY:
            self.stop(Halt.NO_PROGRESS, "the robot is getting further from its target. Did odometry jump?")
        elif now - self._progress_at > timeout:
            self.stop(Halt.NO_PROGRESS, f"no progress for {timeout:g} s, {left}. Check min_speed and min_turn_rate")


def _speed_within(room: float, lag: float, braking: float) -> float:
    """The v of v lag + v^2 / (2 braking) = room."""
    return braking * (math.sqrt(lag**2 + 2 * room / braking) - lag)
