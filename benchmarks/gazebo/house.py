"""A building's map and named places, which only the simulated operator and the judge know."""

import math
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from PIL import Image
from pydantic import BaseModel, PositiveFloat, RootModel
from scipy import ndimage, sparse

from askwise import InputError
from askwise.io.files import open_bytes, read_json, validate

ARRIVAL = 1.0  # metres from the place, by the shortest way
_SHORTEST_TRIP = 4.0  # metres
_PASSABLE, _ROOMY = 0.3, 0.7  # metres from obstacles: what a way needs, and what a person would leave
Point = Sequence[float]


class _MapFile(BaseModel):
    """As Nav2's map server saves it."""

    image: str
    resolution: PositiveFloat
    origin: tuple[float, float, float]
    negate: bool = False
    free_thresh: float


class Place(BaseModel):
    x: float
    y: float
    yaw: float = 0.0
    room: str = ""

    @property
    def point(self) -> Point:
        return self.x, self.y


class Errand(NamedTuple):
    start: str
    goal: str
    instruction: str


class House:
    def __init__(self, folder: Path) -> None:
        with open_bytes(folder / "map.yaml") as stream:
            saved = validate(_MapFile, yaml.safe_load(stream), folder / "map.yaml")
        if saved.origin[2]:
            raise InputError(f"{folder / 'map.yaml'}: its origin is turned, and must have a yaw of 0.")
        with open_bytes(folder / saved.image) as stream:
            light = np.flipud(np.asarray(Image.open(stream).convert("L"))).T / 255
        self.free = (light if saved.negate else 1 - light) < saved.free_thresh  # by x, then y
        self.origin, self.resolution = np.array(saved.origin[:2]), saved.resolution
        self._room = ndimage.distance_transform_edt(self.free) * saved.resolution
        self._graph = self._joined()
        self._trees: dict[str, np.ndarray] = {}
        file = folder / "places.json"
        self.places = validate(RootModel[dict[str, Place]], read_json(file), file).root
        for name, place in self.places.items():
            if not self._open(place.point):
                raise InputError(f"{file}: {name!r} is off the map, or within {_PASSABLE} m of an obstacle.")

    def _cell(self, point: Point) -> tuple[int, int]:
        x, y = np.clip((np.asarray(point[:2]) - self.origin) // self.resolution, 0, np.array(self.free.shape) - 1)
        return int(x), int(y)

    def _open(self, point: Point) -> bool:
        return bool(self._room[self._cell(point)] >= _PASSABLE)

    def _joined(self) -> sparse.csr_array:
        """Neighbouring free cells. A cramped one is dear, so that a way leaves it at once and never squeezes by."""
        price = 1 + 4 * np.maximum(1 - self._room / _ROOMY, 0) + 200 * (self._room < _PASSABLE)
        numbers, free = np.arange(self.free.size).reshape(self.free.shape), np.pad(self.free[1:-1, 1:-1], 1)
        parts = []
        for shift in ((1, 0), (0, 1), (1, 1), (1, -1)):
            both = free & np.roll(free, shift, (0, 1))
            parts.append((math.hypot(*shift) * price[both], numbers[both], np.roll(numbers, shift, (0, 1))[both]))
        prices, rows, columns = map(np.concatenate, zip(*parts, strict=True))
        return sparse.csr_array((prices, (rows, columns)), shape=(self.free.size,) * 2)

    def way(self, start: Point, place: str) -> np.ndarray:
        """Points a cell apart, from `start` to the place. It is empty if there is no way."""
        goal, cell = (
            int(np.ravel_multi_index(self._cell(p), self.free.shape)) for p in (self.places[place].point, start)
        )
        if place not in self._trees:
            self._trees[place] = sparse.csgraph.dijkstra(self._graph, False, goal, return_predecessors=True)[1]
        cells = [cell]
        while cells[-1] != goal:
            if (cell := self._trees[place][cell]) < 0:
                return np.empty((0, 2))
            cells.append(cell)
        return self.origin + (np.stack(np.unravel_index(cells, self.free.shape), 1) + 0.5) * self.resolution

    def metres(self, start: Point, place: str) -> float:
        way = self.way(start, place)
        return float(np.hypot(*np.diff(way, axis=0).T).sum()) if len(way) else math.inf

    def in_sight(self, a: Point, b: Point) -> bool:
        line = np.linspace(a[:2], b[:2], 2 + int(2 * math.dist(a[:2], b[:2]) / self.resolution))
        return all(self.free[self._cell(point)] for point in line)

    def errands(self, seed: int) -> Iterator[Errand]:
        """Each starts where the last was to end, and goes to the least visited of the places that are far enough."""
        rng, names = random.Random(seed), sorted(self.places)
        visits, start = dict.fromkeys(names, 0), rng.choice(names)
        while True:
            visits[start] += 1
            far = [name for name in names if _SHORTEST_TRIP <= self.metres(self.places[start].point, name) < math.inf]
            if not far:
                raise InputError(f"no place can be reached from {start!r} that is {_SHORTEST_TRIP:g} m away or more.")
            goal = min(far, key=lambda name: (visits[name], rng.random()))
            here, there = self.places[start].room, self.places[goal].room
            first = (
                f"Leave the {here} and enter the {there}. Stop" if here and there and here != there else "Go and stop"
            )
            yield Errand(start, goal, f"{first} by the {goal}.")
            start = goal
