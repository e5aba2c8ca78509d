"""The perceiver's and the driver's own logic on a simulated base, in simulated time and without ROS."""

import math
from collections.abc import Sequence
from typing import Protocol

from askwise_policies import Pose
from askwise_robot.action_spaces.proposing import Proposer
from askwise_robot.control.lookout import Halt
from askwise_robot.control.path_follower import Velocity
from askwise_robot.control.senses import CAMERA, LASER, Senses
from askwise_robot.control.settings import DriveSettings
from askwise_robot.control.supervisor import Drive
from askwise_robot.perception.looking_around import LookAround, Seen
from askwise_robot.perception.readings import DepthReading, Reading
from askwise_robot.perception.sensors import Sight
from askwise_robot.perception.settling import SETTLE_TIME
from askwise_robot.trip.codes import MotionEnd

_FRAME_PERIOD = 0.1  # seconds


class Base(Protocol):
    def roll(self, velocity: Velocity, seconds: float) -> None: ...

    def odometry(self) -> Pose: ...

    def sight(self, colour: bool) -> Sight:
        """From the forward camera. Without `colour` only its depth is read."""

    def scan(self) -> Reading | None:
        """None if it has no laser."""


class SteppedRobot:
    def __init__(self, base: Base, settings: DriveSettings | None = None) -> None:
        self.base, self._settings = base, settings or DriveSettings()
        self.senses = Senses(self._settings, (CAMERA, LASER) if base.scan() else (CAMERA,))
        self.seconds = self.looking_seconds = self.metres = 0.0
        self.halt: Halt | None = None  # of the last motion
        self._origin, self._frame_at = base.odometry(), -math.inf
        self.sense()

    def observe(self, propose: Proposer) -> Seen:
        """Raises `InputError` if a fault stops it from looking round."""
        began, around = self.seconds, LookAround(propose)
        try:
            while True:
                self.rest(SETTLE_TIME + _FRAME_PERIOD)
                pose = self.base.odometry()
                turn = around.add(pose, [self.base.sight(True)])
                if turn is None:
                    break
                around.turned(*self._drive(pose, [Pose(yaw=turn)]))
        finally:
            self.looking_seconds += self.seconds - began
        seen = around.seen(propose, self.senses.remembered())
        self._origin = seen.pose
        return seen

    def drive(self, path: Sequence[Pose]) -> tuple[MotionEnd, str]:
        """`path` is relative to the pose of the last observation."""
        return self._drive(self._origin, path)

    def rest(self, seconds: float) -> None:
        for _ in range(round(seconds * self._settings.rate)):
            self._tick(Velocity())

    def sense(self) -> None:
        """Give the senses what has come in by now."""
        self.senses.odometry(self.base.odometry(), "odom", self.seconds)
        if self.seconds > self._frame_at + _FRAME_PERIOD - 1e-6:
            self._frame_at, (_, depth, camera) = self.seconds, self.base.sight(False)
            assert depth is not None
            self.deliver(CAMERA, DepthReading(depth, camera, self._settings), self.seconds)
            if scan := self.base.scan():
                self.deliver(LASER, scan, self.seconds)

    def deliver(self, name: str, reading: Reading, at: float) -> None:
        """A subclass can make readings late, or lose them."""
        self.senses.sense(name, reading, at)

    def _drive(self, origin: Pose, path: Sequence[Pose]) -> tuple[MotionEnd, str]:
        drive = Drive(self.senses, origin, "odom", path, self.seconds)
        while not drive.halt:
            self._tick(drive.step(self.seconds))
        self.halt = drive.halt
        return drive.halt.motion_end, drive.message

    def _tick(self, velocity: Velocity) -> None:
        period = 1 / self._settings.rate
        self.base.roll(velocity, period)
        self.seconds, self.metres = self.seconds + period, self.metres + velocity.linear * period
        self.sense()
