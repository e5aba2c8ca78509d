"""A way over the floor, cut into actions like those that the policy is offered."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from askwise_policies import Candidate, Observation, Pose
from askwise_policies.geometry import distance, wrap_angle
from askwise_policies.observation import describe_move
from askwise_robot.perception.panorama import FIELD
from askwise_robot.pointing.ways import Leg, Unreachable, Way

_LEG = 2.5  # metres, at most: as far as a waypoint across open floor
_MOTION = 9.5  # metres, at most, of a way that is one motion: just under the driver's max_path_length
_STRAYED = 0.4  # metres from the way, beyond which what was found free says nothing
_THERE = 0.15  # metres
_AIM = 1.6  # forward steps ahead on the way, at which fixed steps aim


@dataclass(frozen=True)
class Legs(Way):
    """A way of straight lines between `points`. The first point is where the robot should now be."""

    longest: float = _LEG  # metres of one leg

    def in_one_motion(self) -> "Legs":
        return replace(self, longest=_MOTION)

    @property
    def length(self) -> float:
        """Its length in metres."""
        return _length(self.points)

    def _onward(self, candidates: Sequence[Candidate], valid: np.ndarray, observation: Observation) -> Leg | None:
        moves = {action: one for action, one in enumerate(candidates) if one.path}
        turns = any(distance(one.path[-1], Pose()) == 0 for one in moves.values())
        if distance(observation.odometry, self.points[0]) > _STRAYED:
            raise Unreachable("the robot has come off the way to it")
        if turns:
            return self._fixed_step(moves, valid, observation.odometry)
        line = (observation.odometry, *self.points[1:])
        if (left := _length(line)) < _THERE:
            return None
        passed, rest = _cut(line, left / math.ceil(left / self.longest))
        if self.longest > _LEG and len(rest) == 1:  # the driver may end a little short of the place, or beside it
            rest = ()
        if not (allowed := [action for action in moves if valid[action]]):
            raise Unreachable("the policy allows no move here")
        path = _facing_on([point.relative_to(observation.odometry) for point in passed])
        action = min(allowed, key=lambda one: distance(moves[one].path[-1], path[-1]))
        picture = _picture(observation, math.atan2(path[-1].y, path[-1].x))
        like = moves[action] if picture is None else replace(moves[action], picture=picture)
        leg = replace(like, id="leg", label=f"{describe_move(path[-1])}, as pointed", path=path)
        return Leg(action, leg, replace(self, points=rest))

    def _fixed_step(self, moves: dict[int, Candidate], valid: np.ndarray, here: Pose) -> Leg | None:
        """The turn that aims best along the way, or a step forward once none aims better."""
        stride = max(distance(move.path[-1], Pose()) for move in moves.values())
        if _length(self.points) < 2 * stride and distance(here, self.points[-1]) < 0.75 * stride:
            return None
        aim = _cut(self.points, _AIM * stride)[0][-1].relative_to(here)
        action = min(moves, key=lambda one: abs(wrap_angle(math.atan2(aim.y, aim.x) - moves[one].path[-1].yaw)))
        if not valid[action]:
            raise Unreachable(f"the policy does not allow '{moves[action].label}'")
        rest = _cut(self.points, distance(moves[action].path[-1], Pose()))[1]
        return Leg(action, moves[action], replace(self, points=rest))


def _length(line: Sequence[Pose]) -> float:
    return sum(distance(a, b) for a, b in pairwise(line))


def _cut(line: Sequence[Pose], metres: float) -> tuple[tuple[Pose, ...], tuple[Pose, ...]]:
    """The line up to that length, and from there on. Both hold the point of the cut."""
    for number, (a, b) in enumerate(pairwise(line), 1):
        if metres < (length := distance(a, b)) - 1e-6:
            cut = Pose(a.x + (b.x - a.x) * metres / length, a.y + (b.y - a.y) * metres / length, a.z)
            return (*line[:number], cut), (cut, *line[number:])
        metres -= length
    return tuple(line), (line[-1],)


def _facing_on(line: Sequence[Pose]) -> tuple[Pose, ...]:
    """The points after the first, each facing the way it was reached."""
    legs = [(a, b) for a, b in pairwise(line) if distance(a, b) > 1e-3]
    return tuple(Pose(b.x, b.y, 0.0, math.atan2(b.y - a.y, b.x - a.x)) for a, b in legs)


def _picture(observation: Observation, heading: float) -> np.ndarray | None:
    """The view that way, as a waypoint would show it, if the views join up into a panorama."""
    views = sorted(observation.views, key=lambda view: -view.heading)
    pictures = [view.picture for view in views if view.picture is not None]
    if not math.isclose(len(pictures) * FIELD, math.tau) or len({picture.shape for picture in pictures}) > 1:
        return None
    width = pictures[0].shape[1]
    left = round((views[0].heading - heading) / FIELD * width)
    return np.hstack(pictures).take(np.arange(left, left + width), axis=1, mode="wrap")
