"""A map of the floor that the robot has sensed, in a fixed frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from askwise_policies import Pose
from askwise_robot.action_spaces.waypoints import free_ranges
from askwise_robot.perception.sensors import Sight, depth_sweep

UNKNOWN, FREE, OBSTACLE = -1, 0, 100  # as in nav_msgs/OccupancyGrid
_KEPT = 20.0  # metres around the robot, beyond which the map is forgotten
_SOLID = (0.1, 1.5)  # what lies between these heights is drawn as an obstacle
_THICK = 0.12  # metres; of a wall as it is drawn
_UNDER = 0.1  # metres around the robot's centre that are free because it stands there


@dataclass(frozen=True, eq=False)
class FloorMap:
    """`cells[row, column]` is a square of side `cell`, whose least x and y are `corner + cell * (column, row)`."""

    cells: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int8))
    corner: tuple[float, float] = (0.0, 0.0)
    cell: float = 0.05

    def index(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of (..., 2) points, which may lie off the map."""
        places = np.floor((np.asarray(points) - self.corner) / self.cell).astype(int)
        return places[..., 1], places[..., 0]

    def centres(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.asarray((np.stack([columns, rows], -1) + 0.5) * self.cell + self.corner)

    def at(self, points: np.ndarray) -> np.ndarray:
        rows, columns = self.index(points)
        height, width = self.cells.shape
        return np.asarray(np.pad(self.cells, 1, constant_values=UNKNOWN)[
            rows.clip(-1, height) + 1, columns.clip(-1, width) + 1
        ])  # fmt: skip

    def window(self, low: np.ndarray, high: np.ndarray) -> "FloorMap":
        """The part between two corners, with what lies off this map unknown."""
        (top, bottom), (left, right) = self.index(np.array([low, high]))
        rows, columns = np.mgrid[top : bottom + 1, left : right + 1]
        corner = (self.corner[0] + left * self.cell, self.corner[1] + top * self.cell)
        return FloorMap(self.at(self.centres(rows, columns)), corner, self.cell)

    def sensing(self, pose: Pose, sights: Sequence[Sight], obstacles: np.ndarray | None = None) -> "FloorMap":
        """The map with one more look, which overrules what was seen before.

        The floor is free in each direction as far as the nearest obstacle, drop or gap in the depth. `obstacles` are
        further points, (count, 2) in the base frame, that something else has sensed.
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
        grown._block(pose, solid[away < far, :2])
        offsets = grown.centres(*np.indices(grown.cells.shape)) - here
        away, bins = polar(offsets[..., 0], offsets[..., 1], pose.yaw)
        beyond = away - ranges[bins]
        grown.cells[(beyond >= 0) & (beyond < _THICK) & walled[bins]] = OBSTACLE
        grown.cells[(beyond < 0) | (away < _UNDER)] = FREE
        if obstacles is not None:
            grown._block(pose, obstacles)
        return grown

    def _block(self, pose: Pose, points: np.ndarray) -> None:
        cos, sin, (x, y) = math.cos(pose.yaw), math.sin(pose.yaw), points.T
        rows, columns = self.index(np.stack([pose.x + cos * x - sin * y, pose.y + sin * x + cos * y], -1))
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
        free = self.at(line) == FREE
        # Floor behind a low obstacle can be in sight, and may have been sensed from elsewhere.
        last = len(line) - 1 if to_floor < _KEPT and free[-1] else int(np.append(free, False).argmin()) - 1
        x, y = line[max(last, 0)].tolist()
        return Pose(x, y, pose.z)
