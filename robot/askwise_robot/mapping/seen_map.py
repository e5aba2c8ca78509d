"""The one map: what has been seen of each cell of floor, and of the heights above it. What is not seen is not free."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from askwise_policies.geometry import Pose, compose, distance
from askwise_robot.control.settings import DriveSettings
from askwise_robot.mapping import evidence as seen
from askwise_robot.mapping.evidence import Evidence, agreed
from askwise_robot.mapping.floor_map import FREE, OBSTACLE, UNKNOWN, UNSURE, FloorMap, bordering
from askwise_robot.mapping.zones import Zone, Zones
from askwise_robot.perception.sensors import placed_at

CELL = 0.05  # metres
_FRESH = 6.0  # metres of travel for which a cell may be entered. Odometry drifts, so it is then only good for planning
_KEPT = 30.0  # metres of travel after which it is forgotten
_FADE_EVERY = 0.5  # metres of travel
_AROUND = 10.0  # metres to each side of the robot that the map holds
_SPARE = 32  # cells that are added to each side as the map grows
_ALL = seen.HEIGHTS | seen.PLANE
_LAYERS = {
    "floor": np.uint8,
    "free": np.uint16,  # the bits that were seen to be free within the last `_FRESH` metres
    "once_free": np.uint16,  # and within the last `_KEPT`
    "taken": np.uint16,
    "x": np.float16,  # metres from the cell's corner to what takes it
    "y": np.float16,
    "seen_at": np.float32,  # metres that the robot had travelled
}
Window = tuple[slice, slice]

# Why the body may not be at a point.
STRUCK, SCANNED, FELT, DROP, KEPT_OUT, DARK, NO_FLOOR, NO_HEIGHTS = range(8)
DOUBTS = (DARK, NO_FLOOR, NO_HEIGHTS)  # nothing is known to be there


class Barriers(NamedTuple):
    points: np.ndarray  # (count, 2)
    kinds: np.ndarray  # (count,)


class SeenMap:
    """Cells of 5 cm around the robot, in the odometer's steady frame.

    The body may enter a cell only if its floor is known to bear it, and all of the body's height is known to be free.
    That is known from a sensor, from having been there, from a zone that a person has called clear, or from what the
    settings declare.

    Args:
        settings: The body, and the declarations.
        zones: Those in force, which are in the odometry frame.
        clear_start: Metres from the body within which unseen space is clear, where it first stands.
    """

    floor: np.ndarray
    free: np.ndarray
    once_free: np.ndarray
    taken: np.ndarray
    x: np.ndarray
    y: np.ndarray
    seen_at: np.ndarray

    def __init__(self, settings: DriveSettings, zones: Zones, clear_start: float) -> None:
        self._clear_start = clear_start
        self._settings, self._body, self._zones = settings, settings.body(), zones
        self.origin = Pose()  # of the steady frame, in the odometry frame
        self._corner = np.zeros(2, int)  # the first column and row, counted from the frame's origin
        self._stood: Pose | None = None
        self._travelled = self._faded_at = 0.0
        for name, kind in _LAYERS.items():
            setattr(self, name, np.zeros((0, 0), kind))

    # What it is told.

    def stand(self, pose: Pose) -> None:
        """The body is here, so the floor bears it and its height is free."""
        moved = distance(pose, self._stood) if self._stood else 0.0
        if self._stood and moved < CELL / 2:
            return
        margin = 0.0 if self._stood else self._clear_start
        self._stood = pose
        self._travelled += moved
        self._zones.age(moved, _KEPT)
        if self._travelled > self._faded_at + _FADE_EVERY:
            self._fade(pose)
        here = np.array(pose[:2])
        window = self._window(here - self._body.radius - margin, here + self._body.radius + margin)
        x, y = self._centres(window)
        cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
        x, y = x - pose.x, y - pose.y
        under = self._body.distances(cos * x + sin * y, cos * y - sin * x) <= margin
        self.floor[window][under] = seen.LEVEL
        self.free[window][under] = _ALL
        self.once_free[window][under] = _ALL
        self.seen_at[window][under] = self._travelled

    def add(self, evidence: Evidence, pose: Pose, blur: float = 0.0) -> None:
        """Take in a reading that was made at `pose`, whose yaw may be wrong by `blur` radians."""
        eye = np.array(compose(pose, Pose(*evidence.eye.tolist()))[:2])
        low, high = evidence.extent(pose.yaw)
        window = self._window(eye + low - 2 * CELL, eye + high + 2 * CELL)
        x, y = self._centres(window)
        x, y = (x - eye[0]).astype(np.float32), (y - eye[1]).astype(np.float32)
        blurred = round(blur / evidence.step)
        self._see_through(evidence, window, x, y, pose.yaw, 1 + blurred)

        table = evidence.free
        if evidence.floor is not None:
            table = table | (_less_sure(evidence, blurred).astype(np.uint16) << 12)
        codes = _looked_up(table, *evidence.cells(x, y, pose.yaw))
        free, floor = codes & _ALL, (codes >> 12).astype(np.uint8)
        before = self.floor[window]
        self.free[window] |= free
        self.once_free[window] |= free
        renewed = (floor != seen.UNSEEN) | ((free != 0) & (before != seen.LEVEL))
        np.copyto(self.seen_at[window], self._travelled, where=renewed)
        if evidence.floor is not None:
            before[...] = _FLOOR_AFTER.take(before * 6 + floor)
        self._take(placed_at(pose, evidence.hits), evidence.hit_bits)

    def feel(self, points: np.ndarray) -> None:
        """A bumper or a cliff sensor has found something at these points. No other sensor can take that back."""
        self._take(points, np.full(len(points), seen.FELT, np.uint16))

    def _see_through(
        self, evidence: Evidence, window: Window, x: np.ndarray, y: np.ndarray, yaw: float, bearings: int
    ) -> None:
        """Clear what the reading has seen through, judged at the very point that was struck."""
        taken = self.taken[window]
        rows, columns = np.divmod(np.flatnonzero(taken != 0), taken.shape[1])
        at_x = x[0, columns] + self.x[window][rows, columns] - np.float32(CELL / 2)
        at_y = y[rows, 0] + self.y[window][rows, columns] - np.float32(CELL / 2)
        bits = taken[rows, columns]
        gone = bits & _looked_up(agreed(evidence.free, bearings), *evidence.cells(at_x, at_y, yaw))
        # When a tall thing has gone, so have its feet, which may be under the view. If that is wrong, the heights
        # that it hid were never seen to be free, and still keep the robot out.
        layers = gone & seen.HEIGHTS
        gone[(layers & (layers - np.uint16(1))) != 0] |= seen.HEIGHTS
        taken[rows, columns] = bits & ~gone

    def _take(self, points: np.ndarray, bits: np.ndarray) -> None:
        if not len(points):
            return
        x, y = points[:, 0], points[:, 1]
        self._window(np.array([x.min(), y.min()]), np.array([x.max(), y.max()]))
        columns, rows = np.floor(x / CELL), np.floor(y / CELL)
        cells = ((rows - self._corner[1]) * self.taken.shape[1] + columns - self._corner[0]).astype(np.intp)
        np.bitwise_or.at(self.taken.reshape(-1), cells, bits)
        self.x.reshape(-1)[cells] = x - columns * CELL
        self.y.reshape(-1)[cells] = y - rows * CELL
        self.seen_at.reshape(-1)[cells[self.floor.reshape(-1)[cells] != seen.LEVEL]] = self._travelled

    def _fade(self, pose: Pose) -> None:
        self._faded_at = self._travelled
        here, (first, last) = np.array(pose[:2]), self._bounds()
        low = np.maximum(first, np.floor((here - _AROUND) / CELL).astype(int) - _SPARE)
        high = np.minimum(last, np.floor((here + _AROUND) / CELL).astype(int) + _SPARE)
        self._resize(low, np.maximum(high, low))
        stale = self.seen_at < self._travelled - _FRESH
        self.free[stale] = 0
        self.floor[stale & (self.floor == seen.LEVEL)] = seen.GLIMPSED
        lost = self.seen_at < self._travelled - _KEPT
        for layer in (self.floor, self.once_free, self.taken):
            layer[lost] = 0

    # What it says.

    def barriers(self, low: np.ndarray, high: np.ndarray, doubts: bool = True) -> Barriers:
        """The points between two corners that the body must not touch.

        With `doubts`, these include the cells that are not known to be clear and border on some that are.
        """
        window = self._window(low, high)
        x, y = self._centres(window)
        taken, floor = self.taken[window], self.floor[window]
        solid = (taken != 0) | (floor == seen.DROP)
        rows, columns = np.nonzero(solid)
        bits = taken[rows, columns]
        points = np.column_stack([x[0, columns], y[rows, 0]])
        struck = np.column_stack([self.x[window][rows, columns], self.y[window][rows, columns]])
        points = np.where(bits[:, None] != 0, points + struck - CELL / 2, points)
        found = [(points, _KIND_OF_BITS[bits])]
        vouched = np.zeros(solid.shape, bool)
        for zone, inside, outline in self._zones_in(low, high, x, y):
            if zone.clear:
                vouched |= inside
            else:
                rows, columns = np.nonzero(inside)
                points = np.concatenate([outline, np.column_stack([x[0, columns], y[rows, 0]])])
                found.append((points, np.full(len(points), KEPT_OUT)))
        if doubts:
            bears = (floor == seen.LEVEL) | self._settings.no_drops
            known = (bears & self._headroom(self.free[window])) | vouched
            rows, columns = np.nonzero(~known & ~solid & bordering(known))
            kinds = np.where(bears[rows, columns], NO_HEIGHTS, NO_FLOOR)
            kinds[floor[rows, columns] == seen.DARK] = DARK
            found.append((np.column_stack([x[0, columns], y[rows, 0]]), kinds))
        return Barriers(*map(np.concatenate, zip(*found, strict=True)))

    def doubts(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The centres of all cells between two corners that hold nothing known, and are not known to be clear."""
        window = self._window(low, high)
        x, y = self._centres(window)
        floor = self.floor[window]
        known = ((floor == seen.LEVEL) | self._settings.no_drops) & self._headroom(self.free[window])
        rows, columns = np.nonzero(~known & (self.taken[window] == 0) & (floor != seen.DROP))
        points = np.column_stack([x[0, columns], y[rows, 0]])
        return np.asarray(points[~self.vouched_for(points)])

    def floor_map(self, pose: Pose, blind: float) -> FloorMap:
        """The map as planners and people read it, in the odometry frame, for a robot at `pose`.

        Floor that was only glimpsed is free for a plan, since the robot sees it well on the way. That does not hold
        within `blind` metres, where the sensors show too little.
        """
        first, last = self._bounds()
        window = (slice(0, self.floor.shape[0]), slice(0, self.floor.shape[1]))
        x, y = self._centres(window)
        no_drops = self._settings.no_drops
        known = ((self.floor == seen.LEVEL) | no_drops) & self._headroom(self.free)
        likely = (self.floor == seen.LEVEL) | (self.floor == seen.GLIMPSED) | no_drops
        likely &= self._headroom(self.once_free) & ((x - pose.x) ** 2 + (y - pose.y) ** 2 > blind**2)
        solid = (self.taken != 0) | (self.floor == seen.DROP)
        for zone, inside, outline in self._zones_in(first * CELL, last * CELL, x, y):
            if zone.clear:
                known |= inside
            else:
                solid |= inside
                columns, rows = (np.floor(outline / CELL).astype(int) - first).clip(0, last - first - 1).T
                solid[rows, columns] = True
        cells = np.full(solid.shape, UNKNOWN, np.int8)
        # A ray that ends at the foot of a wall looks like one that ends on the floor, so the lowest layer says little.
        cells[(self.once_free > 1) | (self.floor == seen.DARK)] = UNSURE
        cells[known | likely] = FREE
        cells[solid] = OBSTACLE
        return FloorMap(cells, (first[0] * CELL, first[1] * CELL), CELL).trimmed().placed_at(self.origin)

    def floor_at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (..., 2) points, the state of the floor, and whether something is known to be there."""
        flat = points.reshape(-1, 2)
        self._window(flat.min(0), flat.max(0))
        cells = np.floor(points / CELL).astype(int) - self._corner
        return self.floor[cells[..., 1], cells[..., 0]], self.taken[cells[..., 1], cells[..., 0]] != 0

    def vouched_for(self, points: np.ndarray) -> np.ndarray:
        """Which of (count, 2) points lie in a zone that a person has called clear."""
        x, y = placed_at(self.origin, points).T
        return np.asarray(np.any([x < -math.inf, *(zone.holds(x, y) for _, zone in self._zones if zone.clear)], axis=0))

    def _headroom(self, free: np.ndarray) -> np.ndarray:
        shown = (free & seen.HEIGHTS) == seen.HEIGHTS
        return np.asarray(shown | ((free & seen.PLANE) != 0) if self._settings.laser_is_enough else shown)

    def _zones_in(
        self, low: np.ndarray, high: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> Iterator[tuple[Zone, np.ndarray, np.ndarray]]:
        """Each zone near a window, with the cells that it holds and the points of its outline that lie there."""
        middle = np.array(compose(self.origin, Pose(*((low + high) / 2).tolist()))[:2])
        cos, sin = math.cos(self.origin.yaw), math.sin(self.origin.yaw)
        for _, zone in self._zones:
            if zone.near(middle, math.dist(low, high) / 2):
                inside = zone.holds(self.origin.x + cos * x - sin * y, self.origin.y + sin * x + cos * y)
                outline = placed_at(Pose().relative_to(self.origin), zone.outline)
                yield zone, inside, outline[((outline >= low) & (outline <= high)).all(1)]

    # The cells.

    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self._corner, self._corner + self.floor.shape[::-1]

    def _window(self, low: np.ndarray, high: np.ndarray) -> Window:
        """The rows and columns between two corners. The map grows to hold them."""
        left, top = math.floor(low[0] / CELL), math.floor(low[1] / CELL)
        right, bottom = math.floor(high[0] / CELL) + 1, math.floor(high[1] / CELL) + 1
        (column, row), (height, width) = self._corner.tolist(), self.floor.shape
        if left < column or top < row or right > column + width or bottom > row + height:
            first, last = np.array([left, top]) - _SPARE, np.array([right, bottom]) + _SPARE
            if self.floor.size:
                first, last = np.minimum(first, self._bounds()[0]), np.maximum(last, self._bounds()[1])
            self._resize(first, last)
            column, row = first.tolist()
        return slice(top - row, bottom - row), slice(left - column, right - column)

    def _resize(self, first: np.ndarray, last: np.ndarray) -> None:
        old_first, old_last = self._bounds()
        if (first == old_first).all() and (last == old_last).all():
            return
        low, high = np.maximum(first, old_first), np.minimum(last, old_last)
        for name, kind in _LAYERS.items():
            cells = np.zeros((last - first)[::-1], kind)
            if (high > low).all():
                cells[_slices(low - first, high - first)] = getattr(self, name)[
                    _slices(low - old_first, high - old_first)
                ]
            setattr(self, name, cells)
        self._corner = first

    def _centres(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The x of each column as a row, and the y of each row as a column."""
        rows, columns = window
        x = (np.arange(columns.start, columns.stop) + (self._corner[0] + 0.5)) * CELL
        y = (np.arange(rows.start, rows.stop) + (self._corner[1] + 0.5)) * CELL
        return x[None, :], y[:, None]


def _slices(low: np.ndarray, high: np.ndarray) -> Window:
    return slice(low[1], high[1]), slice(low[0], high[0])


def _looked_up(table: np.ndarray, rings: np.ndarray, bearings: np.ndarray) -> np.ndarray:
    """Zero outside the fan."""
    count, width = table.shape
    framed = np.zeros((count + 1, width + 2), table.dtype)
    framed[:count, 1:-1] = table
    columns = np.minimum(np.maximum(bearings + 1, 0), width + 1)
    return framed.take(np.minimum(rings, count) * (width + 2) + columns)


def _less_sure(evidence: Evidence, bearings: int) -> np.ndarray:
    """The floor, with what lies so few bearings from anything but clear floor taken as only glimpsed."""
    floor, in_view = evidence.floor, evidence.in_view
    assert floor is not None and in_view is not None
    if not bearings:
        return floor
    clear = (floor < seen.DARK) & ((in_view & ~evidence.free) == 0)
    return np.where((floor == seen.LEVEL) & ~agreed(clear, bearings), np.uint8(seen.GLIMPSED), floor)


def _floor_after(before: int, now: int) -> int:
    """The newest good view stands. A poor one only fills in."""
    if now == seen.GLIMPSED:
        return now if before == seen.UNSEEN else before
    if now == seen.FAR_DROP:
        return before if before == seen.LEVEL else seen.DROP
    if now == seen.DARK and before == seen.DROP:
        return before
    return now or before


def _kind_of(bits: int) -> int:
    if bits & seen.FELT:
        return FELT
    if bits & seen.HEIGHTS:
        return STRUCK
    return SCANNED if bits else DROP


_FLOOR_AFTER = np.array([_floor_after(before, now) for before in range(6) for now in range(6)], np.uint8)
_KIND_OF_BITS = np.array([_kind_of(bits) for bits in range(2 * seen.FELT)])
