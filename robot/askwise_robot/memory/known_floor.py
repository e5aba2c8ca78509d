"""The lasting map of a floor, in the map frame. It is for planning: the driver checks the way with live sensors."""

import math
import struct
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from askwise_policies import Pose
from askwise_policies.geometry import compose
from askwise_robot.mapping.floor_map import FREE, OBSTACLE, UNKNOWN, UNSURE, FloorMap, bordering
from askwise_robot.mapping.zones import Zone
from askwise_robot.memory.floor_ways import shrunk, way_over
from askwise_robot.memory.known_zones import Corners
from askwise_robot.memory.places import Spot
from askwise_robot.pointing.legs import Legs
from askwise_robot.pointing.ways import Unreachable

CELL = 0.05  # metres
MAX_CELLS = 16_000_000  # 200 m by 200 m
_PASSING = 101  # an obstacle where the floor was once free, such as a door or a person
_HEADER = struct.Struct("<ddqq")  # the corner's x and y, the rows and the columns
_NEAR = 1.5  # metres within which two places that see each other are as good as one
_SHOWN_CELLS = 250_000
_CLOSE = 3  # cells within which two obstacles are the same
_JITTER = 2  # cells by which a wall moves with the noise of localisation
_JUMP = 8  # cells by which localisation may be off in each direction
# These two are shares of agreeing obstacles, and were chosen on generated houses.
_SAME_BUILDING = 0.75
_WELL_PLACED = 0.05  # by which no shift may do better
_EVIDENCE = 100  # cells of obstacle, under which nothing is concluded


def turned(floor: FloorMap, origin: Pose, cell: float = CELL) -> FloorMap:
    """The known part of a map whose frame lies at `origin`, on a grid whose corner is a whole number of cells."""
    known = floor.cells != UNKNOWN
    rows, columns = np.flatnonzero(known.any(1)), np.flatnonzero(known.any(0))
    if not len(rows):
        return FloorMap()
    xs, ys = (
        floor.corner[0] + floor.cell * (columns[[0, -1]] + [0, 1]),
        floor.corner[1] + floor.cell * (rows[[0, -1]] + [0, 1]),
    )
    corners = np.array([compose(origin, Pose(x, y))[:2] for x in xs for y in ys]) / cell
    low, high = np.floor(corners.min(0) + 1e-6), np.ceil(corners.max(0) - 1e-6)
    _check_size(high - low)
    x, y = (((np.arange(low[axis], high[axis]) + 0.5) * cell - origin[axis]) / floor.cell for axis in (0, 1))
    cos, sin = math.cos(origin.yaw), math.sin(origin.yaw)
    height, width = floor.cells.shape
    from_column = np.add.outer(sin * y + 1 - floor.corner[0] / floor.cell, cos * x).clip(0, width + 1).astype(np.intp)
    from_row = np.add.outer(cos * y + 1 - floor.corner[1] / floor.cell, -sin * x).clip(0, height + 1).astype(np.intp)
    cells = np.pad(floor.cells, 1, constant_values=UNKNOWN).take(from_row * (width + 2) + from_column)
    made = FloorMap(cells, (float(low[0] * cell), float(low[1] * cell)), cell)
    # Sampling can miss a thin obstacle, so each is also carried across.
    solid = floor.centres(*np.nonzero(floor.cells == OBSTACLE)) @ np.array([[cos, sin], [-sin, cos]]) + origin[:2]
    rows, columns = made.index(solid)
    cells[rows.clip(0, cells.shape[0] - 1), columns.clip(0, cells.shape[1] - 1)] = OBSTACLE
    return made


def _check_size(size: np.ndarray) -> None:
    if not np.prod(size, dtype=float) <= MAX_CELLS:
        raise Unreachable(f"the map would cover more than {MAX_CELLS * CELL**2:,.0f} square metres, which is the limit")


def _first_cell(floor: FloorMap) -> np.ndarray:
    return np.round(np.array(floor.corner[::-1]) / CELL).astype(int)


def _grown(floor: FloorMap, other: FloorMap) -> tuple[FloorMap, np.ndarray]:
    """A copy of `floor` that also covers `other`, and the view of its cells that lies under `other`."""
    parts = [one for one in (floor, other) if one.cells.size] or [floor]
    low = np.min([_first_cell(one) for one in parts], axis=0)
    size = np.max([_first_cell(one) + one.cells.shape for one in parts], axis=0) - low
    _check_size(size)
    cells = np.full(size, UNKNOWN, np.int8)

    def under(one: FloorMap) -> np.ndarray:
        top, left = _first_cell(one) - low
        return cells[top : top + one.cells.shape[0], left : left + one.cells.shape[1]]

    under(floor)[:] = floor.cells
    return FloorMap(cells, (float(low[1] * CELL), float(low[0] * CELL)), CELL), under(other)


def _without(floor: FloorMap, keep_out: Sequence[Corners]) -> FloorMap:
    """A copy in which those polygons are obstacles."""
    cells = floor.cells.copy()
    for corners in keep_out if cells.size else ():
        zone = Zone.polygon(corners, clear=False)
        rows, columns = floor.index(zone.outline)
        inside = (rows >= 0) & (rows < cells.shape[0]) & (columns >= 0) & (columns < cells.shape[1])
        cells[rows[inside], columns[inside]] = OBSTACLE
        low, high = (
            np.clip(ends, 0, cells.shape) for ends in ((rows.min(), columns.min()), (rows.max(), columns.max()))
        )
        x, y = np.moveaxis(floor.centres(*np.mgrid[low[0] : high[0], low[1] : high[1]]), -1, 0)
        cells[low[0] : high[0], low[1] : high[1]][zone.holds(x, y)] = OBSTACLE
    return FloorMap(cells, floor.corner, floor.cell)


def _agreement(old: np.ndarray, new: np.ndarray) -> tuple[float | None, float | None]:
    """The share of either map's obstacles that the other has too: as they lie, and after the best small shift.

    Only their outlines count, so that a new keep-out zone or a large crate does not outweigh the walls.
    """
    margin = _JUMP + _CLOSE
    old, new = (np.pad(cells, margin, constant_values=UNKNOWN) for cells in (old, new))
    steps = np.arange(-_JUMP, _JUMP + 1, 2)
    shifts = np.add.outer(steps * old.shape[1], steps).ravel()
    agreeing, conflicting = np.zeros((2, len(shifts)))
    for one, other, sign in ((old, new, 1), (new, old, -1)):
        close = ~shrunk(other < OBSTACLE, _CLOSE)
        close[:_CLOSE] = close[-_CLOSE:] = close[:, :_CLOSE] = close[:, -_CLOSE:] = False  # the edge is no obstacle
        cells = np.flatnonzero((one >= OBSTACLE) & bordering(one < OBSTACLE)) + sign * shifts[:, None]
        agreeing += close.take(cells).sum(1)
        conflicting += ((other == FREE) & ~close).take(cells).sum(1)
    shares = agreeing / np.maximum(agreeing + conflicting, 1)
    enough = agreeing + conflicting >= _EVIDENCE
    unshifted, best = float(shares[len(shares) // 2]), float(shares[enough].max(initial=0.0))
    # A jump can lay half of the evidence over unknown floor, so a shift that fits well is a conclusion by itself.
    jumped = best >= _SAME_BUILDING and best > unshifted + _WELL_PLACED
    return (unshifted, best) if enough[len(shares) // 2] or jumped else (None, None)


class KnownFloor:
    """Three layers, of which the later overrules: a SLAM's map, what earlier looks have seen, and the latest look."""

    def __init__(self, saved: bytes = b"") -> None:
        self._given = self._kept = self._live = FloorMap()
        self._whole: FloorMap | None = None
        self.changed = False
        self.well_placed = False  # the latest look agreed closely with the map
        if saved:
            x, y, *shape = _HEADER.unpack_from(saved)
            self._kept = FloorMap(np.frombuffer(saved, np.int8, offset=_HEADER.size).reshape(shape), (x, y), CELL)

    def saved(self) -> bytes:
        """What the robot has seen itself, as the bytes that the constructor takes."""
        return _HEADER.pack(*self._kept.corner, *self._kept.cells.shape) + self._kept.cells.tobytes()

    def start_from(self, floor: FloorMap, origin: Pose) -> None:
        """Take the map of a SLAM or a map server. It is not kept, and is no evidence of a mismatch."""
        self._given, self._whole = turned(floor, origin), None

    def add(self, seen: FloorMap, origin: Pose, doubted: bool = False) -> bool:
        """Take in a look, in a frame that lies at `origin`, unless it shows another building. Says whether it did.

        A map that is `doubted` after a mismatch needs better evidence. A look that agrees only loosely, as after a
        jump in localisation, is planned on, and overwrites nothing.
        """
        try:
            live = turned(seen, origin)
            kept, under = _grown(self._kept, live)
        except Unreachable:
            return False
        # A look ends at the walls. After a jump in localisation, the same walls on the map lie just outside it.
        margin = _JUMP + _CLOSE
        height, width = live.cells.shape
        low, high = live.centres(np.array([-margin, height - 1 + margin]), np.array([-margin, width - 1 + margin]))
        closely, loosely = _agreement(kept.window(low, high).cells, live.window(low, high).cells)
        well_placed = self.well_placed = bool(closely and loosely and closely > loosely - _WELL_PLACED)
        if (doubted and not well_placed) or (loosely is not None and loosely < _SAME_BUILDING):
            return False
        written = (under == UNKNOWN) | (under == UNSURE) | (well_placed or closely is None)
        under[(under == UNKNOWN) & (live.cells == UNSURE)] = UNSURE
        away_from_walls = shrunk(np.pad(under != OBSTACLE, _JITTER, constant_values=True), _JITTER)
        was_free = ((under == FREE) & away_from_walls[_JITTER:-_JITTER, _JITTER:-_JITTER]) | (under == _PASSING)
        under[written & (live.cells == FREE)] = FREE
        solid = written & (live.cells == OBSTACLE)
        under[solid] = np.where(was_free[solid], _PASSING, OBSTACLE)
        self.changed |= not np.array_equal(kept.cells, self._kept.cells)
        self._kept, self._live, self._whole = kept, live, None
        return True

    def knows(self, position: Pose) -> bool:
        """Whether a position is on floor that is known to be free."""
        whole = self._layers()
        row, column = whole.index(np.array(position[:2]))
        height, width = whole.cells.shape
        return bool(0 <= row < height and 0 <= column < width and whole.cells[row, column] == FREE)

    def way(self, start: Pose, end: Pose, stop: bool, clearance: float, keep_out: Sequence[Corners] = ()) -> Legs:
        """Failing all else, it tries a way that was once free, and that it cannot see now. Raises `Unreachable`."""
        whole = _without(self._layers(), keep_out)
        try:
            return Legs(way_over(self._with(whole, OBSTACLE), start, end, clearance), stop)
        except Unreachable:
            if not (whole.cells == _PASSING).any():
                raise
        return Legs(way_over(self._with(whole, FREE), start, end, clearance), stop)

    def near(self, spots: Sequence[Spot]) -> np.ndarray:
        """For each pair of spots, whether they are close, with free floor between them."""
        together = np.eye(len(spots), dtype=bool)
        for one, other in combinations(range(len(spots)), 2):
            ends = spots[one].position[:2], spots[other].position[:2]
            if math.dist(*ends) < _NEAR:
                line = np.linspace(*ends, round(2 * _NEAR / CELL))
                together[one, other] = together[other, one] = all(self.knows(Pose(x, y)) for x, y in line)
        return together

    def shown(self, origin: Pose) -> FloorMap:
        """In a frame that lies at `origin`. A large map gets larger cells, so that it can travel in a message."""
        whole = self._with(self._layers(), OBSTACLE)
        cell = CELL * max(math.ceil(math.sqrt(whole.cells.size / _SHOWN_CELLS)), 1)
        return turned(whole, Pose().relative_to(origin), cell)

    @staticmethod
    def _with(whole: FloorMap, passing: int) -> FloorMap:
        return FloorMap(np.where(whole.cells == _PASSING, np.int8(passing), whole.cells), whole.corner, CELL)

    def _layers(self) -> FloorMap:
        if self._whole is None:
            whole = self._given
            for layer in (self._kept, self._live):
                whole, under = _grown(whole, layer)
                settled = (layer.cells != UNKNOWN) & (layer.cells != UNSURE)
                np.copyto(under, layer.cells, where=settled | (under == UNKNOWN))
            self._whole = whole
        return self._whole
