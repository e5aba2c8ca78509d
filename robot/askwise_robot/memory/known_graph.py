"""The lasting map of a graph world: the viewpoints that the robot has seen, and the ways between them."""

import heapq
import json
import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from askwise_policies import Pose
from askwise_policies.geometry import compose
from askwise_robot.memory.places import Spot
from askwise_robot.pointing.viewpoints import Hops, SeenGraph, Viewpoint
from askwise_robot.pointing.ways import SNAP, Unreachable

_MOVED = 0.5  # metres by which a viewpoint may differ from its remembered position
_EXACT = 0.01  # metres
_NEAR = 3.0  # metres of way within which two places are as good as one


class KnownGraph:
    """The viewpoints and edges that have been seen. `saved` is what the method of that name gave."""

    def __init__(self, saved: bytes = b"") -> None:
        self._positions: dict[str, Pose] = {}
        self._neighbours: dict[str, dict[str, float]] = {}  # with the metres to each
        self._visited: set[str] = set()
        self.changed = False
        content = json.loads(saved) if saved else {}
        for name, (position, visited, _) in content.items():
            self._add(name, Pose(*position), visited)
        for name, (_, _, neighbours) in content.items():
            for other in neighbours:
                self._join(name, other)
        self.changed = False

    def __bool__(self) -> bool:
        return bool(self._positions)

    def saved(self) -> bytes:
        """The graph, as the bytes that the constructor takes."""
        content = {
            name: [position[:3], name in self._visited, sorted(self._neighbours[name])]
            for name, position in self._positions.items()
        }
        return json.dumps(content).encode()

    def matches(self, seen: SeenGraph, origin: Pose) -> bool | None:
        """Whether what the robot sees is where it was. None if it sees nothing that it knows."""
        apart = [
            math.dist(compose(origin, one.position)[:3], self._positions[one.id][:3])
            for one in seen.viewpoints
            if one.in_sight and one.id in self._positions
        ]
        return max(apart) < _MOVED if apart else None

    def add(self, seen: SeenGraph, origin: Pose, here: Pose) -> str:
        """Take in what is seen, in a frame that lies at `origin`. Returns the viewpoint that is `here` in it."""
        names = [one.id for one in seen.viewpoints]
        for one in seen.viewpoints:
            if one.id not in self._positions or (one.visited and one.id not in self._visited):
                self._add(one.id, compose(origin, one.position), one.visited)
        own = min(seen.viewpoints, key=lambda one: (math.dist(one.position[:3], here[:3]), not one.visited)).id
        still_open: set[str] = set()
        for one_end, other_end in seen.edges:
            ends = names[one_end], names[other_end]
            if ends[1] not in self._neighbours[ends[0]]:
                self._join(*ends)
            if own in ends:
                still_open.update(ends)
        for closed in self._neighbours[own].keys() - still_open:
            del self._neighbours[own][closed], self._neighbours[closed][own]
            self.changed = True
        return own

    def knows(self, position: Pose) -> bool:
        """Whether a position is that of a known viewpoint."""
        return any(math.dist(position[:3], at[:3]) < _EXACT for at in self._positions.values())

    def spot(self, position: Pose) -> Spot:
        """The viewpoint that a position means. Its height decides only between those that are near."""
        options = [
            (math.dist(position[:3], at[:3]), name)
            for name, at in self._positions.items()
            if math.dist(position[:2], at[:2]) <= SNAP
        ]
        if not options:
            raise Unreachable(f"no viewpoint that the robot has seen lies within {SNAP:g} m of it")
        name = min(options)[1]
        return Spot(self._positions[name], name)

    def way(self, start: str, end: Spot, stop: bool, offered: Collection[str] | None = None) -> Hops:
        """The shortest whose first hop is `offered`. Raises `Unreachable`."""
        goal = end.viewpoint or self.spot(end.position).viewpoint
        before = {}
        for _, name, previous in self._outwards(start, offered):
            before[name] = previous
            if name == goal:
                route = []
                while name != start:
                    route.append(name)
                    name = before[name]
                return Hops(tuple(self._positions[hop] for hop in route[::-1]), stop, tuple(route[::-1]))
        raise Unreachable("the robot has seen no way to it")

    def near(self, spots: Sequence[Spot]) -> np.ndarray:
        """For each pair of spots, whether a short way joins them."""
        together = np.eye(len(spots), dtype=bool)
        for row, spot in enumerate(spots):
            around = set()
            for metres, name, _ in self._outwards(spot.viewpoint) if spot.viewpoint in self._positions else ():
                if metres >= _NEAR:
                    break
                around.add(name)
            together[row] |= [other.viewpoint in around for other in spots]
        return together

    def shown(self, origin: Pose, start: str = "") -> SeenGraph:
        """In a frame that lies at `origin`. Those that can be reached from `start` may be pointed at."""
        reachable = {name for _, name, _ in self._outwards(start)} if start in self._positions else set()
        numbers = {name: number for number, name in enumerate(self._positions)}
        viewpoints = [
            Viewpoint(name, position.relative_to(origin), "", name in reachable, name in self._visited)
            for name, position in self._positions.items()
        ]
        pairs = ((numbers[name], numbers[other]) for name in numbers for other in self._neighbours[name])
        return SeenGraph(viewpoints, [(one, other) for one, other in pairs if one < other])

    def _outwards(self, start: str, offered: Collection[str] | None = None) -> Iterator[tuple[float, str, str]]:
        """Each viewpoint that can be reached, nearest first, with the metres to it and the one before it."""
        waiting, done = [(0.0, start, start)], set()
        while waiting:
            metres, name, _ = entry = heapq.heappop(waiting)
            if name in done:
                continue
            done.add(name)
            yield entry
            for other, further in self._neighbours[name].items():
                if other not in done and (name != start or offered is None or other in offered):
                    heapq.heappush(waiting, (metres + further, other, name))

    def _add(self, name: str, position: Pose, visited: bool) -> None:
        self._positions.setdefault(name, Pose(*position[:3]))
        self._neighbours.setdefault(name, {})
        if visited:
            self._visited.add(name)
        self.changed = True

    def _join(self, one: str, other: str) -> None:
        if one != other:
            metres = math.dist(self._positions[one][:3], self._positions[other][:3])
            self._neighbours[one][other] = self._neighbours[other][one] = metres
            self.changed = True
