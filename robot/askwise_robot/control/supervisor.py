"""One motion, and every reason to stop it. The driver node only feeds this and publishes its commands."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from askwise_policies.geometry import Pose, distance
from askwise_robot.control.lookout import BLOCKED, Halt, Hindrance
from askwise_robot.control.obedience import Obedience
from askwise_robot.control.path_follower import PathFollower, Velocity
from askwise_robot.control.pilot import Pilot
from askwise_robot.control.senses import Senses
from askwise_robot.perception.odometer import Odometer

_PROGRESS = 0.01  # metres gained that count as progress
_FREED = 0.05  # metres gained after which a wait is over
_ASTRAY = 0.5  # metres lost that mean a base that does not do as told
_LONGEST_STEP = 0.2  # seconds; a late cycle earns no larger change of speed than this
_OVERRUN = 1.6  # times a motion's own length or angle, which its commands may add up to
_PATIENCE = 0.6  # seconds that it stands before it backs up
_UNSEEN_TIMEOUT = 1.5  # seconds; what it cannot see does not walk away
_TOUCHED = {"bumper": "the bumper has touched something", "cliff": "a cliff sensor has found a drop"}


class Drive:
    """One motion along a path. Call `step` at a steady rate until `halt` is set.

    It slows down gently to arrive, or ahead of an obstacle. Every other stop commands zero at once.
    """

    def __init__(self, senses: Senses, origin: Pose, frame: str, path: Sequence[Pose], now: float) -> None:
        self.halt: Halt | None = None
        self.message = ""
        self.waiting = ""  # why it stands still, while it does
        self.patch = np.zeros((0, 2))  # with UNSEEN, a polygon round what it has not seen, in the odometry frame
        self.may_turn_blind = False  # set when a person has chosen this motion
        self.distance_left = self._length = sum(distance(a, b) for a, b in pairwise([Pose(), *path]))
        self._senses, self._settings = senses, senses.settings
        self._origin, self._frame, self._path = origin, frame, path
        self._stepped_at = self._progress_at = now
        self._heard_at: float | None = None
        self._odometer: Odometer | None = None  # once it is under way
        self._pilot: Pilot | None = None
        self._follower: PathFollower | None = None  # the one whose progress is watched
        self._touches = senses.touches[0]
        self._recoiling = ""  # why, while it backs off what it has touched
        self._leg, self._least_error = -1, math.inf
        self._stood_at = math.inf  # when it first stopped at what odometry showed as its target
        self._waited = {True: 0.0, False: 0.0}  # seconds since it last got on: for the way, and for a sensor
        self._standing = 0.0  # seconds for which something has held it up without a break
        self._waited_at = (-1, math.inf)  # the leg and its error
        if not path or not np.isfinite([origin, *path]).all():
            self.stop(Halt.REFUSED, "the motion's path is empty, or it or its origin is not finite")
        elif self.distance_left > self._settings.max_path_length:
            self.stop(Halt.REFUSED, f"the path is {self.distance_left:.1f} m long, more than max_path_length")

    def stop(self, halt: Halt, message: str) -> None:
        """End the motion. The first reason that is given is the one that stands."""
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
        senses = self._senses
        if fault := self._stale(now):
            self._wait(Hindrance(Halt.STALE_SENSOR, fault), seconds)
            return None
        if not (odometer := self._placed()) or not (pilot := self._pilot):
            return None
        self._obedience.measure(odometer.pose, odometer.at)
        if self._obedience.latency is not None:
            senses.latency = self._obedience.latency
        # It steers from where the commands that are still on their way will take it.
        pose = self._obedience.foreseen(odometer.pose, odometer.at - senses.latency, now)
        if senses.touches[0] != self._touches:
            self._on_touch(pilot, odometer.pose)
            return None
        intent = pilot.intent(pose)
        if pilot.follower is not self._follower:
            self._watch_progress(pilot.follower, pose)
        if not pilot.retreating:
            self.distance_left = pilot.follower.distance_left()
        age = now - odometer.at
        self._check_progress(pilot.follower, now, age + senses.latency)
        step = min(seconds, _LONGEST_STEP)
        steered = pilot.steer(pose, intent, step, age + _LONGEST_STEP, bool(self.waiting), self.may_turn_blind)
        if isinstance(steered, Hindrance):
            self._held_up(pilot, pose, steered, seconds)
            return None
        self.waiting, self._standing = "", 0.0
        if not any(intent) and not any(steered):
            # Late odometry hides an overshoot, so it waits for a newer pose. Only once, or it might hunt for ever.
            self._stood_at = min(self._stood_at, now)
            if odometer.at >= self._stood_at + senses.latency and self._recoiling:
                self.stop(Halt.OBSTACLE, self._recoiling)
            elif odometer.at >= self._stood_at + senses.latency and not pilot.retreating:
                self.stop(Halt.ARRIVED, "")
        return steered

    def _on_touch(self, pilot: Pilot, pose: Pose) -> None:
        """It stops at once, backs off if it can, and ends as blocked. The bumper stays pressed as it sets off."""
        self._touches, kind = self._senses.touches
        if not self._recoiling:
            self._recoiling = _TOUCHED[kind]
            if not pilot.recoil(pose):
                self.stop(Halt.OBSTACLE, self._recoiling)

    def _held_up(self, pilot: Pilot, pose: Pose, hindrance: Hindrance, seconds: float) -> None:
        if self._recoiling and hindrance.halt in BLOCKED:
            self.stop(Halt.OBSTACLE, self._recoiling)
            return
        standing = self._standing
        self._standing += seconds
        patience = min(_PATIENCE, self._settings.blocked_timeout / 2)
        if standing <= patience < self._standing and not self.halt and pilot.retreat(pose, hindrance):
            self._standing = 0.0
            return
        self._wait(hindrance, seconds)
        if self.halt is Halt.UNSEEN:
            self.patch = pilot.patch(pose)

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
        if blocked:
            patience = min(settings.blocked_timeout, _UNSEEN_TIMEOUT if hindrance.halt is Halt.UNSEEN else math.inf)
        if self._waited[blocked] > patience:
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
        self._pilot = Pilot(self._senses, origin, self._path)
        self._obedience: Obedience = Obedience(
            odometer.pose,
            odometer.at,
            min(settings.min_speed, settings.max_speed),
            min(settings.min_turn_rate, settings.max_turn_rate),
        )

    def _watch_progress(self, follower: PathFollower, pose: Pose) -> None:
        """Backing up, and going on after it, are each judged as a motion of their own."""
        self._follower, self._leg, self._stood_at = follower, -1, math.inf
        self._waited, self._waited_at = {True: 0.0, False: 0.0}, (-1, math.inf)
        self._angle = math.inf if follower.length else abs(follower.turn_left(pose))
        self._obedience.linear.commanded = self._obedience.angular.commanded = 0.0

    def _check_progress(self, follower: PathFollower, now: float, age: float) -> None:
        linear, angular, timeout = self._obedience.linear, self._obedience.angular, self._settings.progress_timeout
        left = f"with {self.distance_left:.2f} m left" if self.distance_left else "in a turn"
        overrun = linear.commanded > _OVERRUN * follower.length + 0.05 + abs(follower.velocity.linear) * age
        overrun |= angular.commanded > _OVERRUN * self._angle + 0.2 + age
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
