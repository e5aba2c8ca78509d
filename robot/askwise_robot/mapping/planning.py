"""The shortest safe ways from the robot over the floor that it has sensed."""

import math
from itertools import pairwise

import numpy as np

from askwise_policies import Pose
from askwise_robot.mapping.floor_map import FREE, OBSTACLE, UNSURE, FloorMap
from askwise_robot.pointing.legs import Legs
from askwise_robot.pointing.ways import SNAP, Unreachable

CLEARANCE = 0.28  # metres; the default robot's
_STANDOFF = 0.2  # metres that a way keeps besides the clearance, where there is room
_NARROWS = 0.35  # metres to each side within which a narrow place has no more room than in its middle
_UNSEEN_PRICE = 3.0  # of a metre over what has not been seen, in metres of open floor
_NEAR_ENOUGH = 0.6  # metres from a place at which a way over known floor is better than any other
_SETTING_OUT = 0.8  # metres in which a way may pass beside unseen floor, as one camera shows only a wedge
_SQUEEZE = 6.0  # the cost of a metre at the least clearance, in metres of open floor
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))


class Reachable:
    """Every way keeps `clearance` from obstacles and from floor that was not sensed, and more where there is room.

    A robot that already stands nearer than that to something may set out, but goes no nearer.

    Args:
        floor: The map.
        pose: Where the robot stands on it.
        clearance: Metres from the base frame to anything that a way passes.
        reach: Metres of way, at most.
        hopeful: Whether ways may lead over what is in line of sight and has not been seen well enough.
    """

    def __init__(self, floor: FloorMap, pose: Pose, clearance: float, reach: float, hopeful: bool = False) -> None:
        from scipy.ndimage import distance_transform_edt, maximum_filter

        self._whole = floor
        self._pose, self._clearance, self._reach = pose, clearance, reach
        self._here = here = np.array(pose[:2])
        free = np.vstack([floor.centres(*np.nonzero(np.isin(floor.cells, (FREE, UNSURE)))), here])
        free = free.clip(here - reach - 2 * SNAP, here + reach + 2 * SNAP)
        self._floor = floor = floor.window(free.min(0) - clearance, free.max(0) + clearance)
        start = floor.index(here)
        self._unsure = floor.cells == UNSURE
        open_floor = (floor.cells == FREE) | (self._unsure & hopeful)
        self._room = (distance_transform_edt(open_floor) - 0.5) * floor.cell
        solid = (floor.cells == OBSTACLE) | (self._unsure & (not hopeful))
        from_solid = (distance_transform_edt(~solid) - 0.5) * floor.cell if solid.any() else np.inf + self._room
        near = np.linalg.norm(floor.centres(*np.indices(solid.shape)) - here, axis=-1) < _SETTING_OUT
        leaving = near & open_floor & (from_solid >= min(clearance, from_solid[start]))
        self._passable = (self._room >= clearance) | leaving
        self._passable[start] = True
        self._rows, self._columns = np.nonzero(self._passable)
        costs, self._before = self._search(start)
        self._points = floor.centres(self._rows, self._columns)
        # The standoff is needed only ahead, so in a narrow hall a way may end along its middle.
        roomiest = maximum_filter(self._room, 2 * round(_NARROWS / floor.cell) + 1)
        wanted = np.maximum(clearance, np.minimum(clearance + _STANDOFF, roomiest - floor.cell / 2))
        self._ends = np.flatnonzero(np.isfinite(costs) & (self._room >= wanted)[self._passable])
        self._hopeful: Reachable | None = self if hopeful or not self._unsure.any() else None

    @property
    def places(self) -> np.ndarray:
        """(count, 2): where the robot can get to and stand, however long the way."""
        return np.asarray(self._points[self._ends])

    def _search(self, start: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        from scipy.sparse import coo_matrix
        from scipy.sparse.csgraph import dijkstra

        count, rows, columns = len(self._rows), self._rows, self._columns
        numbers = np.full(np.add(self._passable.shape, 1), -1)  # the spare row and column also stand for index -1
        numbers[rows, columns] = np.arange(count)
        tight = (1 - (self._room[rows, columns] - self._clearance) / _STANDOFF).clip(0, 1)
        price, edges = 1 + (_SQUEEZE - 1) * tight + (_UNSEEN_PRICE - 1) * self._unsure[rows, columns], []
        for down, across in _NEIGHBOURS:
            others = numbers[rows + down, columns + across]
            ones = np.flatnonzero(others >= 0)
            edges.append((math.hypot(down, across) * (price[ones] + price[others[ones]]), ones, others[ones]))
        weights, ones, others = map(np.concatenate, zip(*edges, strict=True))
        graph = coo_matrix((weights, (ones, others)), (count, count))
        return dijkstra(graph, directed=False, indices=numbers[start], return_predecessors=True)

    def way_to(self, place: Pose, stop: bool) -> Legs:
        """To the nearest place where the robot can stand. Raises `Unreachable`.

        Only if there is no way over known floor does it lead over unseen space, which the driver will not enter
        until it has seen it, or a person has said that it is clear.
        """
        if (length := math.dist(place[:2], self._here)) > self._reach + SNAP:
            raise Unreachable(f"it is {length:.3g} m away, and the limit is {self._reach:g} m")
        apart = self._apart(place)
        if apart > _NEAR_ENOUGH:
            self._hopeful = self._hopeful or Reachable(self._whole, self._pose, self._clearance, self._reach, True)
            if self._hopeful._apart(place) < min(apart - _NEAR_ENOUGH, SNAP):
                return self._hopeful.way_to(place, stop)
        if length <= max(min(apart, SNAP), _STANDOFF):
            return Legs((), stop)
        corners = self.known_way(place, SNAP)
        if corners is None:
            seen = self._floor.at(np.array(place[:2]))
            why = {FREE: "no way to it is wide enough", OBSTACLE: "it is on an obstacle"}
            raise Unreachable(why.get(int(seen), "the robot has not sensed the floor there"))
        if (length := sum(math.dist(a, b) for a, b in pairwise(corners))) > self._reach:
            raise Unreachable(f"the way is {length:.1f} m long, and the limit is {self._reach:g} m")
        return Legs(tuple(Pose(float(x), float(y), self._pose.z) for x, y in corners), stop)

    def known_way(self, place: Pose, within: float) -> np.ndarray | None:
        """The corners of a way from the robot that ends so near `place`, if there is one."""
        apart = np.linalg.norm(self.places - place[:2], axis=-1)
        if apart.min(initial=math.inf) > within:
            return None
        cells = [int(self._ends[apart.argmin()])]
        while self._before[cells[-1]] >= 0:
            cells.append(int(self._before[cells[-1]]))
        return np.array(self._straightened(np.vstack([self._here, self._points[cells[-2::-1]]])))

    def _apart(self, place: Pose) -> float:
        return float(np.linalg.norm(self.places - place[:2], axis=-1).min(initial=math.inf))

    def _straightened(self, path: np.ndarray) -> list[np.ndarray]:
        """As few corners as will do, with no straight line passing much nearer to anything than the path did."""
        room = np.minimum(self._room[self._floor.index(path)], self._clearance + _STANDOFF) - self._floor.cell
        corners, at = [path[0]], 0
        while at < len(path) - 1:
            lines = (
                to for to in range(len(path) - 1, at + 1, -1) if self._clear(path[at], path[to], room[at : to + 1])
            )
            at = next(lines, at + 1)
            corners.append(path[at])
        return corners

    def _clear(self, start: np.ndarray, end: np.ndarray, room: np.ndarray) -> bool:
        length = math.dist(start, end)
        line = self._floor.index(np.linspace(start, end, 2 + int(2 * length / self._floor.cell)))
        wanted = np.interp(np.linspace(0, 1, len(line[0])), np.linspace(0, 1, len(room)), room)
        return bool((self._passable[line] & (self._room[line] >= wanted - self._floor.cell)).all())
