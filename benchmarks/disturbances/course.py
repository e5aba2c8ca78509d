"""A route through a generated house, and the choices of someone who knows the way."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from askwise_policies import Candidate, Pose
from askwise_policies.geometry import compose
from askwise_sim.worlds.houses.generate import generate_house
from benchmarks.disturbances.hardware import Build, Hardware

_CELL = 0.15  # metres
_NARROW, _SQUEEZE = 0.3, 30.0  # cells nearer than that many metres to a box cost this much more
_NEAR_ENOUGH = 1.5  # metres of way at which STOP is chosen


class Course:
    def __init__(self, seed: int, build: Build, split: str = "disturbed") -> None:
        house, building, _, [episode] = generate_house(split, seed, 1)
        solids = [(*wall, house.wall_height) for wall in house.walls] + [(*p.box, p.height) for p in house.furniture]
        start, self._goal = (building.positions[building.names.index(episode.path[end])][:2] for end in (0, -1))
        self.hardware = Hardware(solids, Pose(start[0], start[1], 0.0, math.pi / 2 - episode.heading), build, seed)
        self._radius, self._corner = episode.radius, self.hardware.solids[:, :2].min(0)
        self._as_built = self._ways(self.hardware.solids)

    def arrived(self) -> bool:
        return self._left(self._as_built, self.hardware.pose) < self._radius

    def choice(self, candidates: Sequence[Candidate], observed: Pose) -> tuple[int, bool]:
        """The best, and whether it gets nearer and so is sure. `observed` is their origin in odometry."""
        origin = compose(self.hardware.pose, observed.relative_to(self.hardware.odometry()))
        ways = self._as_built if self.hardware.visitor is None else self._ways(self.hardware.boxes())
        stop = -1.0 if self._left(self._as_built, origin) < _NEAR_ENOUGH else 1e9
        left = [self._left(ways, compose(origin, c.path[-1])) if c.path else stop for c in candidates]
        return int(np.argmin(left)), min(left) < self._left(ways, origin)

    def clear_the_way(self) -> None:
        """What a person who is asked does about a chair or a bystander."""
        if self.hardware.visitor:
            self.hardware.visitor, self.hardware.script = None, lambda: None

    def _cell(self, place: Sequence[float], shape: tuple[int, ...]) -> tuple[int, int]:
        row, column = np.round((np.array(place[:2]) - self._corner) / _CELL).clip(0, np.array(shape) - 1)
        return int(row), int(column)

    def _left(self, ways: np.ndarray, pose: Pose) -> float:
        row, column = self._cell(pose, ways.shape)
        return float(ways[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].min()) + _CELL

    def _ways(self, boxes: np.ndarray) -> np.ndarray:
        """The length of the shortest way from each cell to the goal."""
        axes = (np.arange(low, high, _CELL) for low, high in zip(self._corner, boxes[:, 2:4].max(0), strict=True))
        cells = np.stack(np.meshgrid(*axes, indexing="ij"), -1)[:, :, None]
        gaps = np.linalg.norm(cells - cells.clip(boxes[:, :2], boxes[:, 2:4]), axis=-1).min(-1)
        cost, index = np.where(gaps < _NARROW, _SQUEEZE, 1.0).ravel(), np.arange(gaps.size).reshape(gaps.shape)
        here = index[1:-1, 1:-1].ravel()
        steps = [(1, 0), (0, 1), (1, 1), (1, -1)]
        there = np.concatenate([here + down * gaps.shape[1] + right for down, right in steps])
        lengths = np.repeat([_CELL * math.hypot(*step) for step in steps], len(here))
        here = np.tile(here, len(steps))
        graph = coo_array((lengths * np.minimum(cost[here], cost[there]), (here, there)), (gaps.size, gaps.size))
        goal = index[self._cell(self._goal, gaps.shape)]
        return np.asarray(dijkstra(graph, directed=False, indices=goal).reshape(gaps.shape))
