"""A building as a graph of viewpoints, and Matterport's connectivity files."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field
from scipy.sparse.csgraph import dijkstra

from askwise.errors import InputError
from askwise.io.files import Name, PathLike, read_json, validate
from askwise.io.limits import MAX_METRES
from askwise_sim.metrics import path_metrics


class Building:
    """A graph of the viewpoints in one building.

    Args:
        scene: The building's name.
        names: Each viewpoint's name. Its index is called a node.
        positions: Each viewpoint's x, y and z in metres, with z up.
        edges: A symmetric matrix that says which viewpoints are neighbours.
        sees: Gives a mask of the viewpoints that are in sight from a node. Without it, only neighbours are.
    """

    def __init__(
        self,
        scene: str,
        names: Sequence[str],
        positions: np.ndarray,
        edges: np.ndarray,
        sees: Callable[[int], np.ndarray] | None = None,
    ) -> None:
        self.scene = scene
        self.names = list(names)
        self.positions: list[list[float]] = positions.tolist()
        self.neighbours: list[list[int]] = [np.flatnonzero(row).tolist() for row in edges]
        self._index = {name: node for node, name in enumerate(names)}
        self._sees = sees

    def in_sight(self, node: int) -> list[int]:
        """The nodes that are in sight from one, which include itself and its neighbours."""
        further = np.flatnonzero(self._sees(node)).tolist() if self._sees else []
        return sorted({node, *self.neighbours[node], *further})

    def node(self, name: str) -> int:
        """The index of the viewpoint with this name."""
        if name not in self._index:
            raise InputError(f"scene {self.scene} has no included viewpoint {name!r}.")
        return self._index[name]

    @cached_property
    def _shortest(self) -> tuple[np.ndarray, np.ndarray]:
        lengths = np.zeros((len(self.names), len(self.names)))
        for node, neighbours in enumerate(self.neighbours):
            for other in neighbours:  # SciPy takes a length near zero for no edge
                lengths[node, other] = max(math.dist(self.positions[node], self.positions[other]), 1e-6)
        return dijkstra(lengths, return_predecessors=True)

    @property
    def distances(self) -> np.ndarray:
        """The length of the shortest path between each pair of nodes."""
        return self._shortest[0]

    def shortest_path(self, start: int, goal: int) -> list[int]:
        """The nodes from `start` to `goal`. Raises `InputError` if no path joins them."""
        if math.isinf(self.distances[start, goal]):
            raise InputError(f"in scene {self.scene}, no path leads from {self.names[start]} to {self.names[goal]}.")
        path = [goal]
        while path[-1] != start:
            path.append(int(self._shortest[1][start, path[-1]]))
        return path[::-1]

    def heading(self, start: int, end: int) -> float:
        """Matterport's heading: clockwise from +y, from 0 to 2 pi."""
        (x0, y0, _), (x1, y1, _) = self.positions[start], self.positions[end]
        return math.atan2(x1 - x0, y1 - y0) % math.tau

    def score(self, path: Sequence[int], reference: Sequence[int], radius: float) -> dict[str, float]:
        """The metrics of a path of nodes, against a reference and its success radius."""
        length = float(sum(self.distances[a, b] for a, b in pairwise(path)))
        shortest = float(self.distances[reference[0], reference[-1]])
        return path_metrics(self.distances[np.ix_(path, reference)], length, shortest, radius)


class _Viewpoint(BaseModel):
    image_id: Name
    included: bool
    pose: list[float] = Field(min_length=16, max_length=16)
    unobstructed: list[bool]
    visible: list[bool] | None = None


def read_building(graphs: PathLike, scene: str) -> Building:
    """Read a scene's Matterport connectivity file from the folder `graphs`."""
    path = Path(graphs) / f"{scene}_connectivity.json"
    if not isinstance(content := read_json(path), list):
        raise InputError(f"{path}: is not a Matterport connectivity file, which is a JSON list of viewpoints.")
    viewpoints = [validate(_Viewpoint, one, f"{path}, viewpoint {number}") for number, one in enumerate(content, 1)]
    for viewpoint in viewpoints:
        if len(viewpoint.unobstructed) != len(viewpoints):
            raise InputError(f"{path}: {viewpoint.image_id} needs an unobstructed flag for each of the viewpoints.")
        if viewpoint.visible and len(viewpoint.visible) != len(viewpoints):
            raise InputError(f"{path}: {viewpoint.image_id} needs a visible flag for each of the viewpoints, or none.")
    included = [node for node, viewpoint in enumerate(viewpoints) if viewpoint.included]
    names = [viewpoints[node].image_id for node in included]
    if not names or len({*names}) < len(names):
        raise InputError(f"{path}: needs at least one included viewpoint, and each an image_id of its own.")
    positions = np.array([viewpoints[node].pose for node in included])[:, [3, 7, 11]]
    if not (np.abs(positions) < MAX_METRES).all():
        raise InputError(f"{path}: a viewpoint's pose is not finite, or not in metres.")
    edges = np.array([viewpoints[node].unobstructed for node in included])[:, included]
    np.fill_diagonal(edges, False)
    visible = np.array([viewpoints[node].visible or viewpoints[node].unobstructed for node in included])[:, included]
    return Building(scene, names, positions, edges | edges.T, visible.__getitem__)
