"""One motion as a series of goals for Nav2, which then does the driving and avoids the obstacles."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from askwise_policies.geometry import Pose, compose, distance, wrap_angle
from askwise_robot.control.lookout import Halt, Hindrance, Lookout
from askwise_robot.control.path_follower import Velocity, turn_along
from askwise_robot.control.senses import Senses
from askwise_robot.control.supervisor import Drive
from askwise_robot.perception.odometer import Odometer

_SPIN_ERROR = 0.35  # radians by which a spin may miss and still be corrected
_ASKEW = 0.1  # radians off the wanted heading, beyond which it spins again
_CORRECTIONS = 2  # spins, after which twice that is accepted
_BRAKING = 1.0  # seconds for which Nav2 is taken to drive on after its goal is cancelled
_MOVED = 0.01  # metres that show which way Nav2 is driving
# The results of nav2_msgs, from Jazzy on. NavigateToPose passes on those of FollowPath (1xx), ComputePathToPose (2xx)
# and the behaviours (7xx). Any other code, such as a TF error or an unknown plug-in, is a fault.
_BLOCKED = {
    104: "its controller ran out of patience",
    105: "it made no progress",
    106: "its controller found no safe command",
    204: "the place is off its map",
    205: "the robot stands in an obstacle of its costmap",
    206: "the place is occupied",
    207: "its planner found no path in time",
    208: "its planner found no path",
    701: "a spin took too long",
    703: "a spin would collide",
    711: "backing up took too long",
    714: "backing up would collide",
}


class Nav2Settings(BaseModel):
    """How Nav2 is given its goals. The driver node declares these as parameters."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    nav2_leg: float = Field(1.0, ge=0.3, le=5, description="Metres of one Nav2 goal, at most; it outlives a crash.")
    nav2_tolerance: float = Field(0.3, gt=0, le=2, description="Metres from a goal that count as there.")
    nav2_detour: float = Field(1.0, ge=0, le=50, description="Metres that Nav2 may stray before the way is blocked.")
    nav2_timeout: float = Field(20.0, gt=0, description="Seconds for one goal, after which the way is blocked.")
    nav2_behavior_tree: str = Field("", description="The behaviour tree's file; empty for Nav2's default.")


class Go(NamedTuple):
    """A goal for Nav2: drive to this pose."""

    pose: Pose
    frame: str  # the odometry's


class Spin(NamedTuple):
    """A goal for Nav2: turn on the spot by this many radians."""

    angle: float


class Reply(NamedTuple):
    """How Nav2 ended a goal."""

    status: Literal["succeeded", "aborted", "cancelled", "rejected"]
    code: int = 0  # Humble gives none
    message: str = ""
    began: bool = True  # it gave feedback on the goal


class Nav2Drive(Drive):
    """A motion that Nav2 carries out.

    `order` is the goal that Nav2 should have now. Whenever it changes, the goal before it must be cancelled.
    """

    def __init__(
        self, senses: Senses, origin: Pose, frame: str, path: Sequence[Pose], now: float, nav2: Nav2Settings
    ) -> None:
        self.order: Go | Spin | None = None
        super().__init__(senses, origin, frame, path, now)
        self._nav2, self._ordered_at, self._reply = nav2, now, list[Reply]()
        self._legs: list[Pose] = []  # those left, in the odometer's steady frame
        self._start = self._from = self._end = Pose()
        self._corrections = 0
        self._unspun = 0.0  # radians left of a turn on the spot, which may pass half a circle
        self._yaw = 0.0  # at the last cycle
        self._passed, self._passed_at = Pose(), now  # where and when its direction was last checked

    def stop(self, halt: Halt, message: str) -> None:
        """End the motion, and withdraw Nav2's goal."""
        self.order = None
        super().stop(halt, message)

    def replied(self, order: Go | Spin, reply: Reply) -> None:
        """Take Nav2's reply to a goal. One to a goal that was withdrawn is ignored."""
        if order is self.order:
            self._reply = [reply]

    def step(self, now: float, hold: bool = False) -> Velocity:
        """Check on Nav2, and choose its next goal. The velocity is always zero, since Nav2 commands the base."""
        seconds, self._stepped_at = now - self._stepped_at, now
        if self.halt or hold:
            self.order, self._reply = None, []  # Nav2 would drive on
            return Velocity()
        if fault := self._stale(now) or (self._senses.zones.doubt if self._length else ""):
            self.order, self._reply = None, []
            self._wait(Hindrance(Halt.STALE_SENSOR, fault), seconds)
        elif odometer := self._placed():
            self._senses.commanded_at, self.waiting = now, ""
            self._unspun -= wrap_angle(odometer.pose.yaw - self._yaw)
            self._yaw = odometer.pose.yaw
            if self._reply:
                self._judge(self._reply.pop(), odometer.pose)
            elif self.order:
                self._watch(odometer.pose, now)
            if not self.halt and not self.order:
                self._next(odometer, now)
            self.distance_left = sum(distance(a, b) for a, b in pairwise([odometer.pose, *self._legs]))
        return Velocity()

    def _set_off(self, origin: Pose, odometer: Odometer) -> None:
        self._start, self._end = odometer.pose, compose(origin, self._path[-1])
        legs = short_legs(self._path, self._nav2.nav2_leg, self._settings.position_tolerance)
        self._legs = [compose(origin, leg) for leg in legs]
        self._legs[-1:] = [self._end] if self._legs else []
        self._yaw = odometer.pose.yaw
        self._on_the_spot = not self._legs
        self._unspun = wrap_angle(origin.yaw - self._yaw) + turn_along(self._path)

    def _next(self, odometer: Odometer, now: float) -> None:
        self._from, self._ordered_at = odometer.pose, now
        self._passed, self._passed_at = odometer.pose, now
        turn = self._unspun if self._on_the_spot else wrap_angle(self._end.yaw - odometer.pose.yaw)
        if self._legs:
            self.order = Go(compose(odometer.raw, self._legs[0].relative_to(odometer.pose)), self._frame)
            leg = _between(odometer.pose, self._legs[0])
            self._check_run(odometer.pose, leg, abs(leg))
        elif abs(turn) > self._settings.angle_tolerance:
            self.order = Spin(turn)
        else:
            self.stop(Halt.ARRIVED, "")

    def _watch(self, pose: Pose, now: float) -> None:
        """Left alone, Nav2 would plan round the whole building, or recover for minutes."""
        target, nav2 = self._legs[0] if self._legs else self._from, self._nav2
        if distance(pose, target) > distance(self._from, target) + nav2.nav2_detour:
            self.stop(Halt.OBSTACLE, f"Nav2 began a detour of more than {nav2.nav2_detour:g} m")
        elif now - self._ordered_at > nav2.nav2_timeout:
            self.stop(Halt.OBSTACLE, f"Nav2 did not get there in {nav2.nav2_timeout:g} s")
        elif abs(moved := _between(self._passed, pose)) >= _MOVED and now > self._passed_at:
            speed = abs(moved) / (now - self._passed_at)
            self._passed, self._passed_at = pose, now
            self._check_run(pose, moved, self._settings.stop_margin + speed * _BRAKING)

    def _check_run(self, pose: Pose, direction: complex, metres: float) -> None:
        """Stop if a straight run would lead into something that only the driver's map holds."""
        if direction and (hindrance := Lookout(self._senses, pose).hidden_from_nav2(direction, metres)):
            self.stop(hindrance.halt, hindrance.message)

    def _judge(self, reply: Reply, pose: Pose) -> None:
        self.order = None
        if reply.status == "rejected":
            self.stop(Halt.NO_PROGRESS, "Nav2 rejected the goal. Is it active?")
        elif reply.status == "cancelled":
            self.stop(Halt.TAKEN_OVER, "someone else cancelled Nav2's goal")
        elif reply.status == "aborted" and self._legs and not (reply.code or reply.began):
            mend = f"Check nav2_behavior_tree, and that TF joins {self._frame!r} and the base to Nav2's global frame"
            self.stop(Halt.NO_PROGRESS, f"Nav2 aborted the goal before it began. {reply.message or mend}")
        elif reply.status == "aborted" and (reply.code in _BLOCKED or not reply.code):
            self.stop(
                Halt.OBSTACLE, f"Nav2 gave up: {_BLOCKED.get(reply.code) or reply.message or 'it names no cause'}"
            )
        elif reply.status == "aborted":
            self.stop(Halt.NO_PROGRESS, f"Nav2 failed with the error code {reply.code}. {reply.message}".rstrip(". "))
        elif self._legs:
            self._check_leg(pose, self._legs.pop(0))
        elif (missed := abs(wrap_angle(self._end.yaw - pose.yaw))) > _SPIN_ERROR:
            self.stop(Halt.NO_PROGRESS, f"Nav2 ended a spin {missed:.2f} rad from its target")
        else:
            self._check_heading(pose)

    def _check_leg(self, pose: Pose, target: Pose) -> None:
        """Nav2 also succeeds where its planner moved the goal out of an obstacle, and where it never set off."""
        if (short := distance(pose, target)) > self._nav2.nav2_tolerance:
            self.stop(Halt.OBSTACLE, f"Nav2 ended {short:.2f} m from the place")
        elif not self._legs and distance(self._start, pose) < (length := distance(self._start, target)) / 4:
            mend = "Lower its goal checker's xy_goal_tolerance"
            self.stop(Halt.NO_PROGRESS, f"Nav2 took a motion of {length:.2f} m for done before it moved. {mend}")
        elif not self._legs:
            self._check_heading(pose)

    def _check_heading(self, pose: Pose) -> None:
        """Nav2's own tolerance is 14 degrees, about a whole turn of VLN-CE's. Unless this stops, a spin follows."""
        self._unspun = wrap_angle(self._end.yaw - pose.yaw)
        askew = abs(self._unspun)
        if askew > max(_ASKEW, self._settings.angle_tolerance) and self._corrections < _CORRECTIONS:
            self._corrections += 1
        elif askew > max(2 * _ASKEW, self._settings.angle_tolerance):
            self.stop(Halt.NO_PROGRESS, f"Nav2 left the robot {askew:.2f} rad from its heading, also after spinning")
        else:
            self.stop(Halt.ARRIVED, "")


def short_legs(path: Sequence[Pose], longest: float, shortest: float) -> Iterator[Pose]:
    """Poses along the path, each facing the way that leads to it."""
    for a, b in pairwise([Pose(), *path]):
        count = math.ceil(distance(a, b) / longest) if distance(a, b) > shortest else 0
        for share in (number / count for number in range(1, count + 1)):
            yield Pose(a.x + share * (b.x - a.x), a.y + share * (b.y - a.y), 0.0, math.atan2(b.y - a.y, b.x - a.x))


def _between(start: Pose, end: Pose) -> complex:
    return complex(end.x - start.x, end.y - start.y)
