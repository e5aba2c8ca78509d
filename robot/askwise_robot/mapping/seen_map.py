"""The one map: what has been seen of each cell of floor, and of the heights above it. What is not seen is not free."""

import math
from collections.abc import Iterator

import numpy as np

from askwise_policies.geometry import Pose, compose, distance
from askwise_robot.control.settings import DriveSettings
from askwise_robot.mapping import evidence as seen
from askwise_robot.mapping.barriers import Barrier, Barriers
from askwise_robot.mapping.evidence import Evidence
from askwise_robot.mapping.floor_map import FREE, OBSTACLE, UNKNOWN, UNSURE, FloorMap, bordering
from askwise_robot.mapping.grid import CELL, Cells, Grid, Window
from askwise_robot.mapping.zones import Zone, Zones
from askwise_robot.perception.sensors import placed_at, seen_from

_FRESH = 6.0  # metres of travel for which a cell may be entered. Odometry drifts, so it is then only good for planning
_KEPT = 30.0  # metres of travel after which it is forgotten
_FADE_EVERY = 0.5  # metres of travel
_AROUND = 10.0  # metres to each side of the robot that the map holds
_EVERY_BIT = seen.HEIGHTS | seen.PLANE
_LOWEST_LAYER = 1


class SeenMap:
    """Cells of 5 cm around the robot, in the odometer's steady frame.

    The body may enter a cell only if its floor is known to bear it, and all of the body's height is known to be free.
    That is known from a sensor, from having been there, from a zone that a person has called clear, or from what the
    settings declare.

    Args:
        settings: The body, and the declarations.
        zones: Those in force, which are in the odometry frame.
        clear_start: Metres from the body within which unseen space is clear, where it first stands.

    Attributes:
        origin: The pose of the steady frame in the odometry frame. Its owner keeps this up to date.
    """

    def __init__(self, settings: DriveSettings, zones: Zones, clear_start: float) -> None:
        self.origin = Pose()
        self._settings = settings
        self._body = settings.body()
        self._zones = zones
        self._clear_start = clear_start
        self._grid = Grid()
        self._stood: Pose | None = None
        self._travelled = 0.0
        self._faded_at = 0.0

    # What it is told.

    def stand(self, pose: Pose) -> None:
        """The body is here, so the floor bears it and its height is free."""
        if self._stood is None:
            self._clear_around(pose, self._clear_start)
        elif (moved := distance(pose, self._stood)) >= CELL / 2:
            self._travel(moved, pose)
            self._clear_around(pose, 0.0)

    def add(self, evidence: Evidence, pose: Pose, blur: float = 0.0) -> None:
        """Take in a reading that was made at `pose`, whose yaw may be wrong by `blur` radians."""
        window, eye = self._under(evidence, pose)
        cells = window.cells

        # A thing has gone only if the reading passes through the very point that was struck.
        taken = cells.taken != 0
        x, y = (window.struck(taken) - eye).T
        cells.taken[taken] = _still_taken(cells.taken[taken], evidence.surely_free(x, y, pose.yaw, blur))

        free, floor = evidence.at(window.x - eye[0], window.y - eye[1], pose.yaw, blur)
        # Floor that is known to bear the body stays fresh only by being seen itself.
        renewed = (floor != seen.UNSEEN) | ((free != 0) & (cells.floor != seen.LEVEL))
        np.copyto(cells.seen_at, self._travelled, where=renewed)
        cells.free[...] |= free
        cells.once_free[...] |= free
        if evidence.floor is not None:
            cells.floor[...] = _FLOOR_AFTER.take(cells.floor * seen.FLOOR_STATES + floor)

        self._take(placed_at(pose, evidence.hits), evidence.hit_bits)

    def take_back(self, evidence: Evidence, pose: Pose) -> None:
        """The reverse of `add`: the heights that `evidence` calls free are no longer known to be."""
        window, eye = self._under(evidence, pose)
        free, _ = evidence.at(window.x - eye[0], window.y - eye[1], pose.yaw, 0.0)
        window.cells.free[...] &= ~free
        window.cells.once_free[...] &= ~free

    def feel(self, points: np.ndarray) -> None:
        """A bumper or a cliff sensor has found something at these points. No other sensor can take that back."""
        self._take(points, np.full(len(points), seen.FELT, np.uint16))

    def _under(self, evidence: Evidence, pose: Pose) -> tuple[Window, np.ndarray]:
        """The cells that a reading from `pose` may show, and where its sensor was."""
        eye = np.array(compose(pose, Pose(*evidence.eye.tolist()))[:2])
        low, high = evidence.extent(pose.yaw)
        return self._grid.window(eye + low - 2 * CELL, eye + high + 2 * CELL), eye

    def _clear_around(self, pose: Pose, margin: float) -> None:
        self._stood = pose
        here, reach = np.array(pose[:2]), self._body.radius + margin
        cells, x, y = self._grid.window(here - reach, here + reach)
        cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
        x, y = x - pose.x, y - pose.y
        under = self._body.distances(cos * x + sin * y, cos * y - sin * x) <= margin
        cells.floor[under] = seen.LEVEL
        cells.free[under] = _EVERY_BIT
        cells.once_free[under] = _EVERY_BIT
        cells.seen_at[under] = self._travelled

    def _take(self, points: np.ndarray, bits: np.ndarray) -> None:
        if not len(points):
            return
        rows, columns = self._grid.index(points)
        cells = self._grid.cells
        index = rows * cells.taken.shape[1] + columns
        np.bitwise_or.at(cells.taken.reshape(-1), index, bits)
        offsets = points - (np.floor(points / CELL) + 0.5) * CELL
        cells.struck_x.put(index, offsets[:, 0])
        cells.struck_y.put(index, offsets[:, 1])
        cells.seen_at.put(index[cells.floor.take(index) != seen.LEVEL], self._travelled)

    def _travel(self, metres: float, pose: Pose) -> None:
        """The odometry frame drifts, so what was seen long ago is first only good for planning, and then forgotten."""
        self._travelled += metres
        self._zones.age(metres, _KEPT)
        if self._travelled <= self._faded_at + _FADE_EVERY:
            return
        self._faded_at = self._travelled
        here = np.array(pose[:2])
        self._grid.crop(here - _AROUND, here + _AROUND)
        cells = self._grid.cells
        stale = cells.seen_at < self._travelled - _FRESH
        cells.free[stale] = 0
        cells.floor[stale & (cells.floor == seen.LEVEL)] = seen.GLIMPSED
        lost = cells.seen_at < self._travelled - _KEPT
        cells.floor[lost] = seen.UNSEEN
        cells.once_free[lost] = 0
        cells.taken[lost] = 0

    # What it says.

    def barriers(self, low: np.ndarray, high: np.ndarray, doubts: bool = True) -> Barriers:
        """The points between two corners that the body must not touch.

        With `doubts`, these include the cells that are not known to be clear and border on some that are.
        """
        window = self._grid.window(low, high)
        cells = window.cells
        taken = cells.taken != 0
        drops = (cells.floor == seen.DROP) & ~taken
        found = [Barriers(window.struck(taken), _BARRIER_OF_BITS[cells.taken[taken]])]
        if drops.any():
            found.append(Barriers.of_kind(window.centres(drops), Barrier.DROP))
        clear = self._is_clear(cells)
        for zone, inside, outline in self._zones_in(window, low, high):
            if zone.clear:
                clear |= inside
            else:
                found.append(Barriers.of_kind(np.concatenate([outline, window.centres(inside)]), Barrier.KEPT_OUT))
        if doubts:
            rim = bordering(clear) & ~(clear | taken | drops)
            found.append(Barriers(window.centres(rim), self._doubts_about(cells.floor[rim])))
        return Barriers.joined(found)

    def doubts(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The centres of all cells between two corners that are known neither to be clear nor to be in the way."""
        window = self._grid.window(low, high)
        points = window.centres(~self._is_clear(window.cells) & ~_in_the_way(window.cells))
        return np.asarray(points[~self.vouched_for(points)])

    def floor_map(self, pose: Pose, blind: float) -> FloorMap:
        """The map as planners and people read it, in the odometry frame, for a robot at `pose`.

        Floor that was only glimpsed is free for a plan, since the robot sees it well on the way. That does not hold
        within `blind` metres, where the sensors show too little.
        """
        window = self._grid.whole()
        cells = window.cells
        low, high = self._grid.corners()
        glimpsed = (cells.floor == seen.LEVEL) | (cells.floor == seen.GLIMPSED) | self._settings.no_drops
        can_be_seen = (window.x - pose.x) ** 2 + (window.y - pose.y) ** 2 > blind**2
        free = self._is_clear(cells) | (glimpsed & self._has_headroom(cells.once_free) & can_be_seen)
        in_the_way = _in_the_way(cells)
        outlines = []
        for zone, inside, outline in self._zones_in(window, low, high):
            if zone.clear:
                free |= inside
            else:
                in_the_way |= inside
                outlines.append(outline)

        states = np.full(free.shape, UNKNOWN, np.int8)
        # A ray that ends at the foot of a wall looks like one that ends on the floor, so the lowest layer says little.
        states[(cells.once_free > _LOWEST_LAYER) | (cells.floor == seen.DARK)] = UNSURE
        states[free] = FREE
        states[in_the_way] = OBSTACLE
        floor = FloorMap(states, (float(low[0]), float(low[1])), CELL)
        for outline in outlines:
            floor.block(outline)
        return floor.trimmed().placed_at(self.origin)

    def floor_at(self, points: np.ndarray) -> np.ndarray:
        """The state of the floor at (..., 2) points."""
        index = self._grid.index(points)
        return np.asarray(self._grid.cells.floor[index])

    def taken_at(self, points: np.ndarray) -> np.ndarray:
        """Whether something is known to be at (..., 2) points."""
        index = self._grid.index(points)
        return np.asarray(self._grid.cells.taken[index] != 0)

    def vouched_for(self, points: np.ndarray) -> np.ndarray:
        """Which of (count, 2) points lie in a zone that a person has called clear."""
        x, y = placed_at(self.origin, points).T
        vouched = np.zeros(len(points), bool)
        for _, zone in self._zones:
            if zone.clear:
                vouched |= zone.holds(x, y)
        return vouched

    def _is_clear(self, cells: Cells) -> np.ndarray:
        """The map's rule: the floor is known to bear the body, and all of the body's height is known to be free."""
        bears = (cells.floor == seen.LEVEL) | self._settings.no_drops
        return np.asarray(bears & self._has_headroom(cells.free))

    def _has_headroom(self, free: np.ndarray) -> np.ndarray:
        shown = (free & seen.HEIGHTS) == seen.HEIGHTS
        if self._settings.laser_is_enough:
            shown |= (free & seen.PLANE) != 0
        return np.asarray(shown)

    def _doubts_about(self, floor: np.ndarray) -> np.ndarray:
        """Why cells with such floor are not clear."""
        if self._settings.no_drops:
            return np.full(len(floor), Barrier.NO_HEIGHTS.value)
        return np.asarray(_DOUBT_OF_FLOOR[floor])

    def _zones_in(
        self, window: Window, low: np.ndarray, high: np.ndarray
    ) -> Iterator[tuple[Zone, np.ndarray, np.ndarray]]:
        """Each zone near a window, with the cells that it holds and the points of its outline that lie there."""
        origin = self.origin
        cos, sin = math.cos(origin.yaw), math.sin(origin.yaw)
        for _, zone in self._zones:
            if zone.near(placed_at(origin, (low + high)[None] / 2)[0], math.dist(low, high) / 2):
                x = origin.x + cos * window.x - sin * window.y
                y = origin.y + sin * window.x + cos * window.y
                outline = seen_from(origin, zone.outline)
                yield zone, zone.holds(x, y), outline[((outline >= low) & (outline <= high)).all(1)]


def _in_the_way(cells: Cells) -> np.ndarray:
    return np.asarray((cells.taken != 0) | (cells.floor == seen.DROP))


def _still_taken(taken: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The bits that are left when a reading has seen through some.

    When a tall thing has gone, so have its feet, which may be under the view. If it only seems to have gone, the
    heights that it hid were never seen to be free, and still keep the robot out.
    """
    gone = taken & free
    layers = gone & seen.HEIGHTS
    several = (layers & (layers - np.uint16(1))) != 0
    gone[several] |= seen.HEIGHTS
    return np.asarray(taken & ~gone)


def _floor_after(before: int, now: int) -> int:
    """The newest good view stands. A poor one only fills in."""
    if now == seen.UNSEEN:
        return before
    if now == seen.GLIMPSED:
        return now if before == seen.UNSEEN else before
    if now == seen.FAR_DROP:
        return before if before == seen.LEVEL else seen.DROP
    if now == seen.DARK and before == seen.DROP:
        return before
    return now


def _barrier_of(bits: int) -> Barrier:
    if bits & seen.FELT:
        return Barrier.FELT
    return Barrier.STRUCK if bits & seen.HEIGHTS else Barrier.SCANNED


def _doubt_of(floor: int) -> Barrier:
    if floor == seen.DARK:
        return Barrier.DARK
    return Barrier.NO_HEIGHTS if floor == seen.LEVEL else Barrier.NO_FLOOR


# The three rules above as tables, for whole arrays.
_STATES = range(seen.FLOOR_STATES)
_FLOOR_AFTER = np.array([_floor_after(before, now) for before in _STATES for now in _STATES], np.uint8)
_BARRIER_OF_BITS = np.array([_barrier_of(bits) for bits in range(2 * seen.FELT)])
_DOUBT_OF_FLOOR = np.array([_doubt_of(floor) for floor in _STATES])
