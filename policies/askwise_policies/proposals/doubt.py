"""A doubt for a policy that gives one proposal a step, whose votes hold none.

Steering and certificates rest on outcomes, so they are valid with any such score. A poor one only costs asks.
"""

import math
from typing import NamedTuple

from askwise_policies.geometry import Pose, compose, distance, wrap_angle
from askwise_policies.observation import Candidate, Observation
from askwise_policies.proposals.paths import direction, is_turn, length

_SAME_PLACE = 0.2  # metres; just under VLN-CE's step
_WORTH_COMPARING = 0.2  # metres of a plan that must be left
_PATIENCE = 12  # steps without a new place, after which that alone makes the doubt one half
_UNPLANNED = 0.5  # what a turn right round counts for, where no plan was left to depart from
_UNPLANNED_STOP = 0.3
_GOING_BACK = 0.8
_OVERRULED = 0.4


class Past(NamedTuple):
    """What an episode's earlier steps left, in its frame."""

    places: tuple[Pose, ...] = ()
    idle: int = 0  # steps since the newest place
    plan: tuple[Pose, ...] = ()  # the last proposal, whole
    choice: int = -1  # the candidate that it voted for
    turn: float = 0.0  # its angle, if it was a turn on the spot

    def at(self, pose: Pose) -> "Past":
        """Return the past after a step that began at `pose`."""
        if self.has_visited(pose):
            return self._replace(idle=self.idle + 1)
        return self._replace(places=(*self.places, pose), idle=0)

    def has_visited(self, pose: Pose) -> bool:
        """Whether an earlier step began at or next to `pose`."""
        return any(math.dist(pose[:3], place[:3]) <= _SAME_PLACE for place in self.places)

    def proposing(self, move: Candidate | None, choice: int, here: Pose) -> "Past":
        """Return the past after `move` was proposed from `here`, and voted for the candidate `choice`."""
        path = move.path if move else ()
        turn = path[-1].yaw if path and is_turn(path) else 0.0
        return self._replace(plan=tuple(compose(here, pose) for pose in path), choice=choice, turn=turn)


def lone_doubt(move: Candidate, observation: Observation, past: Past) -> float:
    """Return the doubt, from 0 to 1, about the one `move` that was proposed for this `observation`.

    Each sign is taken as an independent chance of a mistake. `past` must already include the present place.
    """
    overruled = observation.previous is not None and observation.previous_index != past.choice
    signs = (
        _departure(move, observation.odometry, past),
        _lack_of_progress(move, observation.odometry, past),
        _OVERRULED if overruled else 0.0,
    )
    return 1 - math.prod(1 - sign for sign in signs)


def _departure(move: Candidate, here: Pose, past: Past) -> float:
    """How far the proposal departs from what is left of the last one."""
    rest = _rest_of(past.plan, here)
    if (left := length(rest)) >= _WORTH_COMPARING:
        if move.stop:
            return max(left / (left + 1), _UNPLANNED_STOP)
        return abs(wrap_angle(direction(move.path) - direction(rest))) / math.pi
    if move.stop:
        return _UNPLANNED_STOP
    bearing = direction(move.path)
    if is_turn(move.path) and bearing * past.turn < 0:  # it undoes its last turn
        return _GOING_BACK
    return _UNPLANNED * abs(bearing) / math.pi


def _rest_of(plan: tuple[Pose, ...], here: Pose) -> list[Pose]:
    """The points that lie beyond the robot, relative to it. A plan that it has left has all from the nearest on."""
    if not plan:
        return []
    nearest = min(range(len(plan)), key=lambda index: distance(plan[index], here))
    passed = nearest + 1 < len(plan) and distance(here, plan[nearest + 1]) <= distance(*plan[nearest : nearest + 2])
    return [pose.relative_to(here) for pose in plan[nearest + passed :]]


def _lack_of_progress(move: Candidate, here: Pose, past: Past) -> float:
    idle = past.idle / (past.idle + _PATIENCE)
    if move.stop or length(move.path) <= _SAME_PLACE:
        return idle
    return max(idle, _GOING_BACK if past.has_visited(compose(here, move.path[-1])) else 0.0)
