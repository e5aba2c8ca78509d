"""Where a simulated operator points in a continuous scene: only at floor that the robot's cameras show now."""

import random
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from askwise_policies import Pose
from askwise_robot.mapping.floor_map import FREE, FloorMap
from askwise_robot.mapping.planning import CLEARANCE, Reachable
from askwise_robot.perception.sensors import Sight
from askwise_robot.pointing.legs import Legs
from askwise_robot.pointing.ways import Unreachable

_HIDDEN = 1.0  # metres for which a route may be out of sight, as behind a door post, and still be followed by eye
_BESIDE = 0.6  # metres from the route within which a place is on it
_SHORTEST = 0.5  # metres to a place
_TRIES = 20


class PlacesInSight:
    """The places at which an operator can point from where the robot stands.

    Args:
        pose: Where the robot stands.
        sights: What its cameras show.
        route: The teacher's route from there on, as (count, 3) points that lie close together.
        reach: How far the operator may point, in metres.
        known: The robot's map, if it keeps one. Without it, ways lead only over what is in sight.
    """

    def __init__(
        self, pose: Pose, sights: Sequence[Sight], route: np.ndarray, reach: float, known: FloorMap | None = None
    ) -> None:
        self._pose, self._route, self._floor = pose, route, FloorMap().sensing(pose, sights)
        self._reachable = Reachable(known or self._floor, pose, CLEARANCE, reach)

    def right_way(self) -> Legs | None:
        """The way to the furthest place in sight along the route, if there is one."""
        route = self._route[:, :2]
        along = np.cumsum(np.linalg.norm(np.diff(route, axis=0, prepend=route[:1]), axis=1))
        level = np.abs(self._route[:, 2] - self._pose.z) < _BESIDE  # not on another storey
        seen = np.flatnonzero((self._floor.at(route) == FREE) & level)
        lost = np.flatnonzero(np.diff(along[seen], prepend=0.0) > _HIDDEN)
        for point in seen[: lost[0] if len(lost) else None][::-1]:
            way = self._way(route[point])
            end = np.array(way.points[-1][:2]) if way else None
            # The robot takes the shortest way, so a place beyond a loop of the route would cut that off.
            if way and np.linalg.norm(end - route[point]) < _BESIDE and along[point] < way.length + 2 * _BESIDE:
                return way
        return None

    def wrong_way(self, rng: random.Random) -> Legs | None:
        """The way to a random place in sight that is off the route, if one is found."""
        places = self._reachable.places
        for _ in range(_TRIES if len(places) else 0):
            place = places[rng.randrange(len(places))]
            if np.linalg.norm(self._route[:, :2] - place, axis=1).min() > _BESIDE and (way := self._way(place)):
                return way
        return None

    def _way(self, place: np.ndarray) -> Legs | None:
        with suppress(Unreachable):
            if (way := self._reachable.way_to(Pose(*place.tolist()), False)).length >= _SHORTEST:
                return way
        return None
