"""The map as planners and people read it: one value for each cell, in a fixed frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from askwise_policies import Pose
from askwise_robot.perception.ranges import BINS, RANGE, free_ranges
from askwise_robot.perception.sensors import Sight, depth_sweep, placed_at, seen_from

UNKNOWN, FREE, OBSTACLE = -1, 0, 100  # as in nav_msgs/OccupancyGrid
UNSURE = 50  # in line of sight, but its floor or some of the body's height has not been seen
_KEPT = 20.0  # metres around the robot, beyond which the map is forgotten
_SOLID = (0.1, 1.5)  # what lies between these heights is drawn as an obstacle
_THICK = 0.12  # metres; of a wall as it is drawn
_UNDER = 0.1  # metres around the robot's centre that are free because it stands there
_UNTURNED = 1e-4  # radians


@dataclass(frozen=True, eq=False)
class FloorMap:
    """A grid of square cells, each of which is `FREE`, `UNSURE`, `OBSTACLE` or `UNKNOWN`.

    Attributes:
        cells: The least x and y of `cells[row, column]` are `corner + cell * (column, row)`.
        corner: The least x and y of the first cell.
        cell: The side of a cell, in metres.
    """

    cells: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int8))
    corner: tuple[float, float] = (0.0, 0.0)
    cell: float = 0.05

    def index(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of (..., 2) points, which may lie off the map."""
        places = np.floor((np.asarray(points) - self.corner) / self.cell).astype(int)
        return places[..., 1], places[..., 0]

    def centres(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The x and y of cells, which may lie off the map."""
        return np.asarray((np.stack([columns, rows], -1) + 0.5) * self.cell + self.corner)

    def at(self, points: np.ndarray) -> np.ndarray:
        """The values at (..., 2) points. What lies off the map is unknown."""
        rows, columns = self.index(points)
        height, width = self.cells.shape
        framed = np.pad(self.cells, 1, constant_values=UNKNOWN)
        return np.asarray(framed[rows.clip(-1, height) + 1, columns.clip(-1, width) + 1])

    def window(self, low: np.ndarray, high: np.ndarray) -> "FloorMap":
        """The part between two corners, with what lies off this map unknown."""
        (top, bottom), (left, right) = self.index(np.array([low, high]))
        rows, columns = np.mgrid[top : bottom + 1, left : right + 1]
        corner = (self.corner[0] + left * self.cell, self.corner[1] + top * self.cell)
        return FloorMap(self.at(self.centres(rows, columns)), corner, self.cell)

    def trimmed(self) -> "FloorMap":
        """Without the rows and columns at its edges of which nothing is known."""
        known = self.cells != UNKNOWN
        rows, columns = np.flatnonzero(known.any(1)), np.flatnonzero(known.any(0))
        if not len(rows):
            return FloorMap(cell=self.cell)
        corner = (float(self.corner[0] + columns[0] * self.cell), float(self.corner[1] + rows[0] * self.cell))
        return FloorMap(self.cells[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], corner, self.cell)

    def placed_at(self, origin: Pose) -> "FloorMap":
        """The same map, in the frame in which its own frame has the pose `origin`."""
        if abs(origin.yaw) < _UNTURNED or not self.cells.size:
            return FloorMap(self.cells, (self.corner[0] + origin.x, self.corner[1] + origin.y), self.cell)
        size = np.array(self.cells.shape[::-1]) * self.cell
        rim = placed_at(origin, self.corner + size * np.array([(0, 0), (0, 1), (1, 0), (1, 1)]))
        moved = FloorMap(cell=self.cell).window(rim.min(0), rim.max(0))
        centres = moved.centres(*np.indices(moved.cells.shape))
        moved.cells[...] = self.at(seen_from(origin, centres.reshape(-1, 2))).reshape(moved.cells.shape)
        # Sampling can miss a cell, which must not be one that is in the way.
        moved.block(placed_at(origin, self.centres(*np.nonzero(self.cells == OBSTACLE))))
        return moved

    def ranges(self, pose: Pose) -> np.ndarray:
        """In each direction, anticlockwise from the robot's front, the metres to an obstacle or to the unknown."""
        angles = pose.yaw + (np.arange(BINS) + 0.5) * math.tau / BINS
        metres = np.arange(_UNDER, RANGE + self.cell, self.cell / 2)
        rays = np.column_stack([np.cos(angles), np.sin(angles)])[:, None] * metres[:, None]
        cells = self.at(rays + pose[:2])
        ends = (cells == OBSTACLE) | (cells == UNKNOWN)
        return np.where(ends.any(1), metres[ends.argmax(1)], RANGE).clip(max=RANGE)

    def edges(self, pose: Pose, kind: int) -> np.ndarray:
        """The cells of one kind within range that border on floor, as x and y in the frame of a robot at `pose`."""
        floor = (self.cells == FREE) | ((self.cells == UNSURE) & (kind != UNSURE))
        points = seen_from(pose, self.centres(*np.nonzero((self.cells == kind) & bordering(floor))))
        return np.asarray(points[np.hypot(*points.T) < RANGE])

    def sensing(self, pose: Pose, sights: Sequence[Sight]) -> "FloorMap":
        """The map with one more look by an agent that has no body, and so no driver with a map of what it has seen.

        The floor is free in each direction as far as the nearest obstacle, drop or gap in the depth.
        """
        ranges, here = free_ranges(sights), np.array(pose[:2])
        far = ranges.max() + _THICK + self.cell
        low, high = here - far, here + far
        if len(known := self.centres(*np.nonzero(self.cells != UNKNOWN))):
            low = np.maximum(np.minimum(low, known.min(0)), here - _KEPT)
            high = np.minimum(np.maximum(high, known.max(0)), here + _KEPT)
        grown = self.window(low, high)

        def polar(x: np.ndarray, y: np.ndarray, turn: float) -> tuple[np.ndarray, np.ndarray]:
            bins = np.floor((np.arctan2(y, x) - turn) / math.tau * len(ranges)).astype(int) % len(ranges)
            return np.hypot(x, y), bins

        solid = np.concatenate([depth_sweep(s.depth, s.camera, *_SOLID).points for s in sights if s.depth is not None])
        away, bins = polar(solid[:, 0], solid[:, 1], 0.0)
        walled = np.zeros(len(ranges), bool)
        walled[bins[np.abs(away - ranges[bins]) < _THICK]] = True
        grown.block(placed_at(pose, solid[away < far, :2]))
        offsets = grown.centres(*np.indices(grown.cells.shape)) - here
        away, bins = polar(offsets[..., 0], offsets[..., 1], pose.yaw)
        beyond = away - ranges[bins]
        grown.cells[(beyond >= 0) & (beyond < _THICK) & walled[bins]] = OBSTACLE
        grown.cells[(beyond < 0) | (away < _UNDER)] = FREE
        return grown

    def block(self, points: np.ndarray) -> None:
        """Make obstacles of the cells in which (count, 2) points lie."""
        rows, columns = self.index(points)
        inside = (rows >= 0) & (rows < self.cells.shape[0]) & (columns >= 0) & (columns < self.cells.shape[1])
        self.cells[rows[inside], columns[inside]] = OBSTACLE

    def looked_at(self, pose: Pose, heading: float, rise: float, eye_height: float) -> Pose:
        """Where a line of sight meets the floor, or else leaves the free floor: a click on a wall means its foot."""
        to_floor = eye_height / -rise if rise < 0 else math.inf
        direction = np.array([math.cos(pose.yaw + heading), math.sin(pose.yaw + heading)])
        metres = np.arange(0, min(to_floor, _KEPT), self.cell / 2)
        line = np.array(pose[:2]) + metres[:, None] * direction
        if not len(line):
            return pose
        free = np.isin(self.at(line), (FREE, UNSURE))
        # Floor behind a low obstacle can be in sight, and may have been sensed from elsewhere.
        last = len(line) - 1 if to_floor < _KEPT and free[-1] else int(np.append(free, False).argmin()) - 1
        x, y = line[max(last, 0)].tolist()
        return Pose(x, y, pose.z)


def bordering(cells: np.ndarray) -> np.ndarray:
    """The cells that are true, and their eight neighbours."""
    rows = cells.copy()
    rows[1:] |= cells[:-1]
    rows[:-1] |= cells[1:]
    both = rows.copy()
    both[:, 1:] |= rows[:, :-1]
    both[:, :-1] |= rows[:, 1:]
    return both
