"""The perceiver's and the driver's own logic on a simulated base, in simulated time and without ROS."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from askwise.conditions import Looking
from askwise_policies import Pose
from askwise_robot.action_spaces.proposing import Proposer
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.control.lookout import Halt
from askwise_robot.control.path_follower import Velocity
from askwise_robot.control.senses import CAMERA, LASER, Senses
from askwise_robot.control.settings import DriveSettings
from askwise_robot.control.supervisor import Drive
from askwise_robot.perception.looking_around import LookAround, Seen
from askwise_robot.perception.readings import DepthReading, Reading
from askwise_robot.perception.recent_views import RecentViews
from askwise_robot.perception.sensors import Sight
from askwise_robot.perception.settling import SETTLE_TIME
from askwise_robot.trip.codes import MotionEnd

_FRAME_PERIOD = 0.2  # seconds between the readings that the driver takes
_NEXT_FRAME = 0.1  # seconds that a look waits for a picture


class Base(Protocol):
    """The simulated hardware that a `SteppedRobot` drives."""

    def roll(self, velocity: Velocity, seconds: float) -> None:
        """Drive at this velocity for this many seconds."""

    def odometry(self) -> Pose:
        """The base's pose in the odometry frame."""

    def sight(self, colour: bool) -> Sight:
        """What the forward camera shows. Without `colour`, only its depth is needed."""

    def scan(self) -> Reading | None:
        """The laser's reading, or None if it has no laser."""


class SteppedRobot:
    """A robot that observes and drives as the perceiver and the driver would.

    Args:
        base: Its hardware.
        settings: The driver's.
        looking: The perceiver's way of looking round.

    Attributes:
        spent: The seconds so far, by what it did in them: "looking", "aiming" on the spot, "driving" or "standing".
    """

    def __init__(self, base: Base, settings: DriveSettings | None = None, looking: Looking = "turning") -> None:
        self.base, self._settings, self._looking = base, settings or DriveSettings(), looking
        self.senses = Senses(self._settings, self.rangers())
        self.seconds = self.metres = 0.0
        self.spent = dict.fromkeys(("looking", "aiming", "driving", "standing"), 0.0)
        self.halt: Halt | None = None  # of the last motion
        self.patch = np.zeros((0, 2))  # what that motion could not see
        self._origin, self._frame_at = base.odometry(), -math.inf
        self._recent, self._gathering = RecentViews(), False
        self._around: LookAround | None = None
        self.sense()

    def observe(self, propose: Proposer, brief: bool = False) -> Seen:
        """Look round, and return the observation's parts. With `brief` it does not turn.

        Raises `InputError` if a fault stops it from looking round.
        """
        self._gathering = self._looking == "turning" and isinstance(propose, Waypoints)
        around = self._around = LookAround(propose, self._looking, self._recent, brief)
        try:
            while True:
                self.rest(_NEXT_FRAME + (0.0 if self._gathering else SETTLE_TIME))
                pose, sights = self.base.odometry(), [self.base.sight(True)]
                self._recent.add(pose, sights, self.seconds)
                floor = self.senses.floor_map()
                turn = around.add(pose, sights, floor)
                if turn is None:
                    break
                around.turned(*self._drive(pose, turn))
        finally:
            self._around = None
        seen = around.seen(propose, floor)
        self._origin = seen.pose
        return seen

    def drive(self, path: Sequence[Pose], answered: bool = False) -> tuple[MotionEnd, str]:
        """Drive a `path` that is relative to the last observation's pose. Returns how that ended, with a sentence.

        If a person has `answered` with this path, the robot may turn without seeing.
        """
        how, message = self._drive(self._origin, path, answered)
        if how != "arrived":  # things are not as it saw them
            self._recent.forget()
        return how, message

    def rest(self, seconds: float) -> None:
        """Stand still for this many seconds, while the senses go on reading."""
        for _ in range(round(seconds * self._settings.rate)):
            self._tick(Velocity())

    def rangers(self) -> list[str]:
        """The names of the driver's sensors. A subclass that has further cameras adds theirs."""
        return [CAMERA, LASER] if self.base.scan() else [CAMERA]

    def sense(self) -> None:
        """Give the senses what has come in by now."""
        pose = self.base.odometry()
        self.senses.odometry(pose, "odom", self.seconds)
        if self.seconds > self._frame_at + _FRAME_PERIOD - 1e-6:
            self._frame_at = self.seconds
            keep = self._gathering and self._recent.wants(pose)
            sight = self.base.sight(keep)
            self.read(sight)
            if keep and self.senses.odometer:
                pose = self.senses.odometer.raw_at(self.stamp())
                self._recent.add(pose, [sight], self.seconds)
                if self._around:
                    self._around.passing(pose, [sight])

    def read(self, sight: Sight) -> None:
        """Deliver one frame of each sensor."""
        assert sight.depth is not None
        self.deliver(CAMERA, DepthReading(sight.depth, sight.camera, self._settings), self.stamp())
        if scan := self.base.scan():
            self.deliver(LASER, scan, self.stamp())

    def stamp(self) -> float:
        """The time stamp of a frame that is taken now. A subclass can make it wrong."""
        return self.seconds

    def deliver(self, name: str, reading: Reading, at: float) -> None:
        """Give the senses one reading. A subclass can make readings late, or lose them."""
        self.senses.sense(name, reading, at)

    def _drive(self, origin: Pose, path: Sequence[Pose], answered: bool = False) -> tuple[MotionEnd, str]:
        drive = Drive(self.senses, origin, "odom", path, self.seconds)
        drive.may_turn_blind = answered
        while not drive.halt:
            self._tick(drive.step(self.seconds))
        self.halt, self.patch = drive.halt, drive.patch
        return drive.halt.motion_end, drive.message

    def _tick(self, velocity: Velocity) -> None:
        period = 1 / self._settings.rate
        self.base.roll(velocity, period)
        self.seconds, self.metres = self.seconds + period, self.metres + abs(velocity.linear) * period
        doing = "driving" if velocity.linear else "aiming" if velocity.angular else "standing"
        self.spent["looking" if self._around else doing] += period
        self.sense()
