"""The shortest safe ways from the robot over the floor that it has sensed."""

import math
from functools import cached_property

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
_WHY_NOT = {FREE: "no way to it is wide enough", OBSTACLE: "it is on an obstacle"}
_Cell = tuple[np.ndarray, np.ndarray]  # a row and a column


class Reachable:
    """The places that a robot can get to on its map, and the ways there.

    Every way keeps `clearance` from obstacles and from floor that was not sensed, and more where there is room. A robot
    that already stands nearer than that to something may set out, but goes no nearer.

    Args:
        floor: The map.
        pose: Where the robot stands on it.
        clearance: Metres from the base frame to anything that a way passes.
        reach: Metres of way, at most.
        hopeful: Whether ways may lead over what is in line of sight and has not been seen well enough.
    """

    def __init__(self, floor: FloorMap, pose: Pose, clearance: float, reach: float, hopeful: bool = False) -> None:
        self._whole = floor
        self._pose = pose
        self._here = np.array(pose[:2])
        self._clearance = clearance
        self._reach = reach
        self._hopeful = hopeful

        self._floor = self._part_within_reach()
        self._unsure = self._floor.cells == UNSURE
        open_floor = (self._floor.cells == FREE) | (self._unsure & hopeful)
        self._room = _metres_to_the_edge(open_floor, floor.cell)
        start = self._floor.index(self._here)
        self._passable = (self._room >= clearance) | (open_floor & self._may_set_out(start))
        self._passable[start] = True

        # From here on, the passable cells are numbered.
        self._points = self._floor.centres(*np.nonzero(self._passable))
        costs, self._before = self._search(start)
        self._ends = np.flatnonzero(np.isfinite(costs) & self._may_stand()[self._passable])

    @property
    def places(self) -> np.ndarray:
        """Where the robot can get to and stand, however long the way, as rows of x and y."""
        return np.asarray(self._points[self._ends])

    def way_to(self, place: Pose, stop: bool) -> Legs:
        """The way to the nearest place where the robot can stand, and then to `stop` or not. Raises `Unreachable`.

        Only if there is no way over known floor does it lead over unseen space, which the driver will not enter
        until it has seen it, or a person has said that it is clear.
        """
        away = math.dist(place[:2], self._here)
        if away > self._reach + SNAP:
            raise Unreachable(f"it is {away:.3g} m away, and the limit is {self._reach:g} m")
        short = self._falls_short_of(place)
        if short > _NEAR_ENOUGH and self._over_unseen._falls_short_of(place) < min(short - _NEAR_ENOUGH, SNAP):
            return self._over_unseen.way_to(place, stop)
        if away <= max(min(short, SNAP), _STANDOFF):
            return Legs((), stop)
        corners = self.known_way(place, SNAP)
        if corners is None:
            state = int(self._floor.at(np.array(place[:2])))
            raise Unreachable(_WHY_NOT.get(state, "the robot has not sensed the floor there"))
        way = Legs(tuple(Pose(x, y, self._pose.z) for x, y in corners.tolist()), stop)
        if way.length > self._reach:
            raise Unreachable(f"the way is {way.length:.1f} m long, and the limit is {self._reach:g} m")
        return way

    def known_way(self, place: Pose, within: float) -> np.ndarray | None:
        """The corners of a way from the robot that ends `within` so many metres of `place`, if there is one."""
        apart = np.linalg.norm(self.places - place[:2], axis=-1)
        if apart.min(initial=math.inf) > within:
            return None
        cells = []
        cell = self._ends[apart.argmin()]
        while self._before[cell] >= 0:
            cells.append(cell)
            cell = self._before[cell]
        return self._straightened(np.vstack([self._here, self._points[cells[::-1]]]))

    @cached_property
    def _over_unseen(self) -> "Reachable":
        if self._hopeful or not self._unsure.any():
            return self
        return Reachable(self._whole, self._pose, self._clearance, self._reach, hopeful=True)

    def _falls_short_of(self, place: Pose) -> float:
        return float(np.linalg.norm(self.places - place[:2], axis=-1).min(initial=math.inf))

    def _part_within_reach(self) -> FloorMap:
        whole, farthest = self._whole, self._reach + 2 * SNAP
        sensed = whole.centres(*np.nonzero(np.isin(whole.cells, (FREE, UNSURE))))
        sensed = np.vstack([sensed, self._here]).clip(self._here - farthest, self._here + farthest)
        return whole.window(sensed.min(0) - self._clearance, sensed.max(0) + self._clearance)

    def _may_set_out(self, start: _Cell) -> np.ndarray:
        """The cells close to the robot that are no nearer to anything solid than it may be, or already is."""
        floor = self._floor
        near = np.linalg.norm(floor.centres(*np.indices(floor.cells.shape)) - self._here, axis=-1) < _SETTING_OUT
        solid = (floor.cells == OBSTACLE) | (self._unsure & (not self._hopeful))
        if not solid.any():
            return np.asarray(near)
        from_solid = _metres_to_the_edge(~solid, floor.cell)
        return np.asarray(near & (from_solid >= min(self._clearance, from_solid[start])))

    def _may_stand(self) -> np.ndarray:
        """The cells at which a way may end. The standoff is needed only ahead, so a narrow hall's middle will do."""
        from scipy.ndimage import maximum_filter

        cell = self._floor.cell
        roomiest = maximum_filter(self._room, 2 * round(_NARROWS / cell) + 1)
        wanted = np.clip(roomiest - cell / 2, self._clearance, self._clearance + _STANDOFF)
        return np.asarray(self._room >= wanted)

    def _search(self, start: _Cell) -> tuple[np.ndarray, np.ndarray]:
        """For each passable cell, the cost of the best way there, and the cell before it on that way."""
        from scipy.sparse import coo_matrix
        from scipy.sparse.csgraph import dijkstra

        rows, columns = np.nonzero(self._passable)
        count = len(rows)
        numbers = np.full(np.add(self._passable.shape, 1), -1)  # the spare row and column also stand for index -1
        numbers[rows, columns] = np.arange(count)
        tightness = (1 - (self._room[rows, columns] - self._clearance) / _STANDOFF).clip(0, 1)
        price = 1 + (_SQUEEZE - 1) * tightness + (_UNSEEN_PRICE - 1) * self._unsure[rows, columns]
        edges = []
        for down, across in _NEIGHBOURS:
            neighbours = numbers[rows + down, columns + across]
            froms = np.flatnonzero(neighbours >= 0)
            tos = neighbours[froms]
            edges.append((math.hypot(down, across) * (price[froms] + price[tos]), froms, tos))
        weights, froms, tos = map(np.concatenate, zip(*edges, strict=True))
        graph = coo_matrix((weights, (froms, tos)), (count, count))
        return dijkstra(graph, directed=False, indices=numbers[start], return_predecessors=True)

    def _straightened(self, path: np.ndarray) -> np.ndarray:
        """As few corners as will do, with no straight line passing much nearer to anything than the path did."""
        room = np.minimum(self._room[self._floor.index(path)], self._clearance + _STANDOFF) - self._floor.cell
        corners = [0]
        while (start := corners[-1]) < len(path) - 1:
            end = len(path) - 1
            while end > start + 1 and not self._is_clear(path[start], path[end], room[start : end + 1]):
                end -= 1
            corners.append(end)
        return np.asarray(path[corners])

    def _is_clear(self, start: np.ndarray, end: np.ndarray, room: np.ndarray) -> bool:
        """Whether a straight line is passable, and has about that much room along it."""
        count = 2 + int(2 * math.dist(start, end) / self._floor.cell)
        line = self._floor.index(np.linspace(start, end, count))
        wanted = np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(room)), room)
        return bool((self._passable[line] & (self._room[line] >= wanted - self._floor.cell)).all())


def _metres_to_the_edge(area: np.ndarray, cell: float) -> np.ndarray:
    """From the centre of each cell to the nearest cell outside an area."""
    from scipy.ndimage import distance_transform_edt

    return np.asarray((distance_transform_edt(area) - 0.5) * cell)
