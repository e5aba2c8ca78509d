"""Ways over a graph of viewpoints."""

import heapq
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from askwise_policies import Candidate, Observation, Pose
from askwise_robot.pointing.ways import SNAP, Leg, Unreachable, Way

_ASIDE = math.radians(20)  # from a click, within which a viewpoint lies that way
_FAR = 1e3  # metres, at which a click above the horizon lands


@dataclass(frozen=True)
class Hops(Way):
    """A way over a graph. Each leg is the candidate whose id is the next viewpoint."""

    ids: tuple[str, ...]

    def _onward(self, candidates: Sequence[Candidate], valid: np.ndarray, observation: Observation) -> Leg:
        for action, candidate in enumerate(candidates):
            if candidate.id == self.ids[0] and valid[action]:
                return Leg(action, candidate, replace(self, points=self.points[1:], ids=self.ids[1:]))
        raise Unreachable("the policy does not allow the next viewpoint on the way")


class InSight:
    """The viewpoints in sight from the one named `here`, with the shortest way to each that passes only those."""

    def __init__(self, here: str, positions: Mapping[str, Pose], neighbours: Mapping[str, Collection[str]]) -> None:
        self.positions = positions
        self.lengths: dict[str, float] = {}  # in metres, nearest first
        self._routes: dict[str, tuple[str, ...]] = {}
        waiting: list[tuple[float, str, tuple[str, ...]]] = [(0.0, here, ())]
        while waiting:
            length, name, route = heapq.heappop(waiting)
            if name in self.lengths:
                continue
            self.lengths[name], self._routes[name] = length, route
            for other in neighbours[name]:
                if other in positions and other not in self.lengths:
                    further = length + math.dist(positions[name][:3], positions[other][:3])
                    heapq.heappush(waiting, (further, other, (*route, other)))

    def nearest(self, place: Pose) -> str:
        """The viewpoint that a place on the map means."""
        apart, name = min((math.dist(place[:2], at[:2]), name) for name, at in self.positions.items())
        if apart > SNAP:
            raise Unreachable(f"no viewpoint in sight lies within {SNAP:g} m of it")
        return name

    def looked_at(self, pose: Pose, heading: float, rise: float, eye_height: float) -> str:
        """The viewpoint that a click on a picture means: of those in that direction, the nearest to where it lands."""
        away, options = min(eye_height / -rise if rise < 0 else math.inf, _FAR), []
        for name, position in self.positions.items():
            x, y, _, _ = position.relative_to(pose._replace(yaw=pose.yaw + heading))
            if (x > 0 and abs(math.atan2(y, x)) < _ASIDE) or math.hypot(x - away, y) < SNAP:
                options.append((math.hypot(x - away, y), name))
        if not options:
            raise Unreachable("no viewpoint is in sight that way")
        return min(options)[1]

    def way_to(self, name: str, stop: bool, reach: float) -> Hops:
        """The way to the viewpoint of this name.

        Raises `Unreachable` if it is out of sight or beyond `reach` metres.
        """
        if name not in self.positions:
            raise Unreachable("it is not in sight")
        if name not in self.lengths:
            raise Unreachable("the way to it is not in sight")
        route = self._routes[name]
        if len(route) > 1 and self.lengths[name] > reach:  # one hop is no more than choosing a candidate
            raise Unreachable(f"the way is {self.lengths[name]:.1f} m long, and the limit is {reach:g} m")
        return Hops(tuple(self.positions[hop] for hop in route), stop, route)


class Viewpoint(NamedTuple):
    """A viewpoint on the map that an operator is shown."""

    id: str
    position: Pose
    caption: str
    in_sight: bool
    visited: bool


class SeenGraph(NamedTuple):
    """The part of a graph that the robot has had in sight so far."""

    viewpoints: Sequence[Viewpoint]
    edges: Sequence[tuple[int, int]]

    def in_sight(self, pose: Pose) -> InSight:
        """The part of it that is in sight from the viewpoint nearest to `pose`."""
        names = [viewpoint.id for viewpoint in self.viewpoints]
        neighbours: dict[str, list[str]] = {name: [] for name in names}
        for one, other in self.edges:
            neighbours[names[one]].append(names[other])
            neighbours[names[other]].append(names[one])
        here = min(self.viewpoints, key=lambda one: (math.dist(one.position[:3], pose[:3]), not one.visited))
        positions = {one.id: one.position for one in self.viewpoints if one.in_sight or one is here}
        return InSight(here.id, positions, neighbours)
