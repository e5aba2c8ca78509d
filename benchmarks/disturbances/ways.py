"""The shortest ways to one goal among boxes, as someone who knows those boxes would take them."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from askwise_policies import Pose

_SQUEEZE = 30.0  # the cost of a metre that is too near a box, in metres


class Ways:
    """`boxes` are rows of x0, y0, z0, x1, y1, z1. A way keeps `narrow` metres from them where it can."""

    def __init__(self, boxes: np.ndarray, goal: Sequence[float], narrow: float = 0.3, cell: float = 0.15) -> None:
        self._corner, self._cell = boxes[:, :2].min(0), cell
        axes = (np.arange(low, high, cell) for low, high in zip(self._corner, boxes[:, 3:5].max(0), strict=True))
        self._places = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
        cells = self._places[:, :, None]
        gaps = np.linalg.norm(cells - cells.clip(boxes[:, :2], boxes[:, 3:5]), axis=-1).min(-1)
        cost = np.where(gaps < narrow, _SQUEEZE, 1.0) + _SQUEEZE**2 * (gaps < cell)
        self._index = np.arange(gaps.size).reshape(gaps.shape)
        here = self._index[1:-1, 1:-1].ravel()
        steps = [(1, 0), (0, 1), (1, 1), (1, -1)]
        there = np.concatenate([here + down * gaps.shape[1] + right for down, right in steps])
        lengths = np.repeat([cell * math.hypot(*step) for step in steps], len(here))
        here = np.tile(here, len(steps))
        weights = lengths * np.minimum(cost.flat[here], cost.flat[there])
        graph = coo_array((weights, (here, there)), (gaps.size, gaps.size))
        metres, self._next = dijkstra(graph, False, self._index[self._at(goal)], return_predecessors=True)
        self._metres = metres.reshape(gaps.shape)

    def left(self, place: Sequence[float]) -> float:
        """Metres of way to the goal."""
        row, column = self._at(place)
        return float(self._metres[row - 1 : row + 2, column - 1 : column + 2].min()) + self._cell

    def route(self, place: Sequence[float]) -> list[Pose]:
        cell, route = self._index[self._at(place)], []
        while cell >= 0:
            route.append(Pose(*self._places.reshape(-1, 2)[cell].tolist()))
            cell = self._next[cell]
        return route

    def _at(self, place: Sequence[float]) -> tuple[int, int]:
        row, column = np.round((np.array(place[:2]) - self._corner) / self._cell).clip(
            1, np.array(self._index.shape) - 2
        )
        return int(row), int(column)
