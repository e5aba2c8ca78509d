"""Getting along one path among what the map holds: slowing, shifting aside, and backing up to turn or to see."""

import cmath
import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from askwise_policies.geometry import Pose, compose
from askwise_robot.control.backing import way_back
from askwise_robot.control.lookout import Halt, Hindrance, Lookout
from askwise_robot.control.path_follower import Intent, Line, PathFollower, Velocity, turn_along
from askwise_robot.control.senses import Senses
from askwise_robot.mapping.barriers import Barrier

_HORIZON = 0.9  # metres ahead that are checked while it drives, at least
_FARTHEST = 3.0  # metres that are checked before it sets off, at most
_LINES = [Line(), Line(0.0, True), *(Line(side * aside) for aside in (0.05, 0.1, 0.15) for side in (1, -1))]
_RETHINK = 0.25  # seconds between two searches for a better line
_LONG = 0.6  # metres of path from which it may leave its line, or end short
_SHORT_BY = 0.25  # metres from the end of such a path that count as there, if it can get no nearer
_BESIDE = 2.0  # m/s allowed for each metre to the nearest obstacle
_AIMED = 0.05  # radians
_HYSTERESIS = 0.01  # metres
_RECOIL = 0.1  # metres that it backs off what it has touched
_MOST_RETREATS = 3  # in one motion
_VIEW_SPARE = 0.1  # metres


class Pilot:
    """Turns one path into commands, or into the reason why the robot must stand still.

    Args:
        senses: What the driver knows.
        origin: The pose in the map's frame to which `path` is relative.
        path: The poses to pass. The robot ends with the heading of the last.

    Attributes:
        follower: Of the part that is being driven, which is the path itself or a retreat.
    """

    def __init__(self, senses: Senses, origin: Pose, path: Sequence[Pose]) -> None:
        self._senses, self._settings, self._body = senses, senses.settings, senses.body
        corners = [complex(*compose(origin, pose)[:2]) for pose in (Pose(), *path)]
        self.follower = PathFollower(corners, compose(origin, path[-1]).yaw, self._settings)
        if not self.follower.length and len(path) > 1 and turn_along(path):
            self.follower = PathFollower(corners[:1], origin.yaw, self._settings, turn_along(path))
        self._long = self.follower.length > _LONG
        self._after_retreat: Callable[[Pose], PathFollower] | Literal["halt"] | None = None
        self._retreats = 0
        self._since_rethink = math.inf
        self._running = False  # whether the last hindrance was to a run, or to a turn

    @property
    def retreating(self) -> bool:
        """Whether the robot is backing up."""
        return self._after_retreat is not None

    def intent(self, pose: Pose) -> Intent:
        """All zero once it has arrived."""
        intent = self.follower.intent(pose)
        if not any(intent) and not any(self.follower.velocity) and callable(self._after_retreat):
            self.follower, self._after_retreat = self._after_retreat(pose), None
            self._senses.backed_up()
            intent = self.follower.intent(pose)
        return intent

    def steer(
        self, pose: Pose, intent: Intent, seconds: float, lag: float, waiting: bool, may_turn_blind: bool
    ) -> Velocity | Hindrance:
        """The command for now, or why it must stand still. A command takes `lag` seconds to act."""
        follower, lookout = self.follower, Lookout(self._senses, pose)
        self._running = bool(intent.metres)
        self._since_rethink += seconds
        if not any(intent):
            return follower.step(intent, seconds)
        if fault := lookout.fault(intent, may_turn_blind):
            return fault
        if not intent.metres:
            return lookout.in_turn(intent.radians) or follower.step(intent, seconds)
        standing = not follower.velocity.linear
        hindrance = (None if follower.backwards else lookout.veil()) or self._on_the_way(lookout, pose, standing)
        fastest = self._settings.min_speed + _BESIDE * max(lookout.gap, 0.0)
        if hindrance is None or hindrance.room >= intent.metres - self._settings.position_tolerance > 0:
            return follower.step(intent, seconds, fastest)

        nearly_there = self._long and follower.on_last_run and intent.metres - hindrance.room < _SHORT_BY
        room = hindrance.room - (_HYSTERESIS if waiting else 0.0)
        if not nearly_there and not follower.backwards:
            room = self._room_to_see(hindrance, room, pose, standing)
        braking = self._settings.max_acceleration
        slowest = max(min(self._settings.min_speed, self._settings.max_speed), abs(follower.velocity.linear), 0.01)
        if slowest * lag + slowest**2 / (2 * braking) < room:
            return follower.step(intent, seconds, min(fastest, _speed_within(room, lag, braking / 2)))
        if nearly_there and hindrance.place is not None:
            follower.end_run()
            follower.pause()
            return Velocity()
        # Before it sets off, what is in the way may only be so because it does not yet point along its line.
        if standing and abs(intent.radians) > _AIMED and not lookout.in_turn(intent.radians):
            return follower.step(Intent(0.0, intent.radians), seconds)
        return hindrance

    def patch(self, pose: Pose) -> np.ndarray:
        """The corners of what it has not seen of the way that it is held up on, in the odometry frame."""
        horizon = min(max(self._senses.blind_distance + 0.5, 1.5), _FARTHEST)
        margin = self._body.stop_margin
        course = self.follower.course(pose, self.follower.line, horizon, margin) if self._running else None
        return Lookout(self._senses, pose).patch(course)

    def retreat(self, pose: Pose, hindrance: Hindrance) -> bool:
        """Begin to back up, if that would give it room to turn, or bring what it has not seen into view."""
        if self.retreating or self._retreats >= _MOST_RETREATS or hindrance.place is None:
            return False
        if not self._running:
            return self._back_out(pose)
        if hindrance.kind in (Barrier.NO_FLOOR, Barrier.NO_HEIGHTS):
            return self._back_to_see(pose, hindrance.place)
        return False

    def recoil(self, pose: Pose) -> bool:
        """Begin to back off what it has touched. The motion then ends."""
        here = complex(pose.x, pose.y)
        way = way_back(self._senses, pose, lambda there: abs(complex(there.x, there.y) - here) >= _RECOIL - 1e-6)
        if way is None or self.retreating:
            return False
        self._reverse(way, pose.yaw, "halt")
        return True

    def _back_out(self, pose: Pose) -> bool:
        lookout, before = Lookout(self._senses, pose), self.follower
        rest = before.rest()
        final_yaw = before.yaw if rest else pose.yaw
        turn = 0.0 if rest else before.turn_left(pose)

        def has_room(there: Pose) -> bool:
            # It stops a little short, and not quite on its line.
            near = (compose(there, Pose(x, y)) for x, y in ((0.0, 0.0), (0.05, 0.02), (0.05, -0.02)))
            return not any(lookout.in_turn(math.tau, one) for one in near)

        def go_on(there: Pose) -> PathFollower:
            here = complex(there.x, there.y)
            nearest = int(np.abs(np.array(rest) - here).argmin()) if rest else 0
            return PathFollower([here, *rest[nearest + 1 :]], final_yaw, self._settings, turn)

        way = way_back(self._senses, pose, has_room)
        if way:
            self._reverse(way, cmath.phase(way[-2] - way[-1]), go_on)
        return way is not None

    def _back_to_see(self, pose: Pose, unseen: complex) -> bool:
        needed, before = self._senses.blind_distance + _VIEW_SPARE, self.follower
        way = way_back(self._senses, pose, lambda there: abs(complex(there.x, there.y) - unseen) >= needed)
        if way is None or abs(way[0] - unseen) >= needed:
            return False
        onward = [*way[::-1], *before.rest()[5:]]
        self._reverse(way, cmath.phase(unseen - way[-1]), lambda _: PathFollower(onward, before.yaw, self._settings))
        return True

    def _reverse(self, way: list[complex], yaw: float, then: Callable[[Pose], PathFollower] | Literal["halt"]) -> None:
        self._retreats += 1
        self._senses.backing_up()
        self.follower, self._after_retreat = PathFollower(way, yaw, self._settings, backwards=True), then
        self.follower.line = Line(tight=True)

    def _on_the_way(self, lookout: Lookout, pose: Pose, standing: bool) -> Hindrance | None:
        """What is first in the way. If a line a little to one side is clear, it takes that."""
        follower = self.follower
        speed, margin = abs(follower.velocity.linear), 0.0 if follower.backwards else self._body.stop_margin
        horizon = max(_HORIZON, margin + 0.4 + 0.8 * speed + speed**2 / self._settings.max_acceleration)
        if standing and not follower.backwards:
            horizon = max(horizon, min(self._senses.blind_distance, _FARTHEST))

        def check(line: Line) -> Hindrance | None:
            return lookout.on_course(follower.course(pose, line, horizon, margin), margin)

        hindrance = check(follower.line)
        if not self._long or follower.backwards or self._since_rethink < _RETHINK:
            return hindrance
        if hindrance or follower.line != Line():
            self._since_rethink = 0.0
            for line in _LINES if hindrance else [Line()]:
                if line != follower.line and check(line) is None:
                    follower.line = line
                    return None
        return hindrance

    def _room_to_see(self, hindrance: Hindrance, room: float, pose: Pose, standing: bool) -> float:
        """Less room, where going nearer would only hide what is in the way."""
        if hindrance.place is None:
            return room
        if hindrance.halt is Halt.UNSEEN:
            hidden = abs(hindrance.place - complex(pose.x, pose.y)) < self._senses.blind_distance
            return 0.0 if standing and hidden else room
        if hindrance.kind is Barrier.STRUCK:  # so that it will see a person leave
            return room - max(0.0, self._senses.watching_distance - self._body.front - self._body.stop_margin)
        return room


def _speed_within(room: float, lag: float, braking: float) -> float:
    """The v of v lag + v^2 / (2 braking) = room."""
    return braking * (math.sqrt(lag**2 + 2 * room / braking) - lag)
