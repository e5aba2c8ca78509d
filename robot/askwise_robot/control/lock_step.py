"""The perceiver's and the driver's own logic on a simulated base, in simulated time and without ROS."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from askwise.errors import InputError
from askwise_policies import Candidate, Pose, View
from askwise_robot.action_spaces.proposing import Proposer
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.control.lookout import BLOCKED, Halt
from askwise_robot.control.path_follower import Velocity
from askwise_robot.control.senses import CAMERA, LASER, Senses
from askwise_robot.control.settings import DriveSettings
from askwise_robot.control.supervisor import Drive
from askwise_robot.episode import MotionEnd
from askwise_robot.perception.looking_around import LookAround
from askwise_robot.perception.memory import seen_from
from askwise_robot.perception.readings import DepthReading, Reading
from askwise_robot.perception.sensors import Sight
from askwise_robot.perception.settling import SETTLE_TIME

_FRAME_PERIOD = 0.1  # seconds


class Base(Protocol):
    def roll(self, velocity: Velocity, seconds: float) -> None: ...

    def odometry(self) -> Pose: ...

    def sight(self, colour: bool) -> Sight:
        """From the forward camera. Without `colour` only its depth is read."""

    def scan(self) -> Reading | None:
        """None if it has no laser."""


class Seen(NamedTuple):
    """All is relative to `pose`, which has the heading that the robot arrived with."""

    candidates: tuple[Candidate, ...]
    views: tuple[View, ...]
    pose: Pose
    sights: list[Sight]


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
        began, around = self.seconds, LookAround()
        try:
            while True:
                self.rest(SETTLE_TIME + _FRAME_PERIOD)
                pose, sights = self.base.odometry(), [self.base.sight(True)]
                if not isinstance(propose, Waypoints):
                    self._origin = pose
                    return Seen(*propose(sights), pose, sights)
                if (turn := around.add(pose, sights)) is None:
                    break
                how, message = self._drive(pose, [Pose(yaw=turn)])
                if how == "failed":
                    raise InputError(f"a turn to look around was stopped: {message}")
                if how == "blocked":
                    around.give_up()
        finally:
            self.looking_seconds += self.seconds - began
        self._origin, sights = around.pose(), around.sights()
        return Seen(*propose(sights, seen_from(self._origin, self.senses.remembered())), self._origin, sights)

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
        return (
            "arrived" if drive.halt is Halt.ARRIVED else "blocked" if drive.halt in BLOCKED else "failed",
            drive.message,
        )

    def _tick(self, velocity: Velocity) -> None:
        period = 1 / self._settings.rate
        self.base.roll(velocity, period)
        self.seconds, self.metres = self.seconds + period, self.metres + velocity.linear * period
        self.sense()
