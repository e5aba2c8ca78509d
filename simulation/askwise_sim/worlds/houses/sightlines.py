"""What can be seen of a house from the places where an agent has stood, and no more."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from askwise_sim.worlds.houses.house import Box, House, Point
from askwise_sim.worlds.houses.viewpoints import SIGHT, blocked

CELL = 0.05  # metres
_RANGE = 9.0
_RAYS = 1440
_ROOM_SHOWS = 4.0  # metres at which a doorway shows what room is behind it, as in the captions


class Landmark(NamedTuple):
    """A thing, at the height of its top, or a room, at height 0."""

    name: str
    x: float
    y: float
    z: float


class Crossings(NamedTuple):
    """Where rays pass through boxes. Each array has the shape (boxes, rays)."""

    enter: np.ndarray  # metres; infinite for a miss
    leave: np.ndarray
    faces_x: np.ndarray  # whether it enters by a side that faces east or west


def crossings(start: Sequence[float], rays: np.ndarray, boxes: Sequence[Box]) -> Crossings:
    """Where level rays of unit length pass through boxes (the slab test)."""
    corners = np.reshape(boxes, (-1, 2, 2, 1)) - np.reshape(start, (2, 1))
    sides = corners / np.where(rays == 0, 1e-12, rays).T
    near, leave = sides.min(1), sides.max(1).min(1)
    enter = near.max(1).clip(0)
    return Crossings(np.where(enter < leave, enter, np.inf), leave, near[:, 0] > near[:, 1])


def in_sight(house: House, point: Sequence[float]) -> list[Landmark]:
    """The room, and the furniture and doors that a caption from here could name."""
    here = (point[0], point[1])
    room = house.room_at(here)
    marks = [Landmark(f"{p.colour} {p.kind}", *p.box.centre, p.height) for p in house.furniture]
    marks = [mark for mark in marks if math.dist(mark[1:3], here) < SIGHT]
    marks += [
        Landmark(f"to the {house.rooms[sum(door.rooms) - room].kind}", *door.box.centre, house.door_height)
        for door in house.doors
        if room in door.rooms and math.dist(door.box.centre, here) < _ROOM_SHOWS
    ]
    ends = np.reshape([mark[1:3] for mark in marks], (-1, 2))
    hidden = blocked(np.broadcast_to(here, ends.shape), ends, house.walls)
    seen = [mark for mark, behind in zip(marks, hidden, strict=True) if not behind]
    return [Landmark(house.rooms[room].kind, *house.rooms[room].box.centre, 0.0), *seen]


class SeenPlan:
    """A grid whose rows go north from `corner`: 0 for floor, 100 for a wall or furniture, and -1 for what is unseen."""

    def __init__(self, house: House) -> None:
        self._house, walls = house, np.array(house.walls)
        self.corner: Point = (float(walls[:, 0].min()) - CELL, float(walls[:, 1].min()) - CELL)
        self._plan = np.zeros(self._cells(walls[:, 2].max(), walls[:, 3].max()) + 2, np.int8)
        for box in (*house.walls, *(piece.box for piece in house.furniture)):
            (bottom, left), (top, right) = self._cells(*box[:2]), self._cells(*box[2:])
            self._plan[bottom : top + 1, left : right + 1] = 100
        self.grid = np.full_like(self._plan, -1)
        self.landmarks: dict[Landmark, None] = {}  # in the order of their finding

    def _cells(self, x: "float | np.ndarray", y: "float | np.ndarray") -> np.ndarray:
        return (np.array([y - self.corner[1], x - self.corner[0]]) / CELL).astype(int)

    def look_from(self, point: Sequence[float]) -> None:
        """Add what is in sight from a point to the grid and to the landmarks."""
        angles = np.arange(_RAYS) * math.tau / _RAYS
        rays = np.column_stack([np.cos(angles), np.sin(angles)])
        hits = crossings(point[:2], rays, self._house.walls)
        first = hits.enter.argmin(0), np.arange(_RAYS)
        ends = np.minimum(hits.leave[first], hits.enter[first] + 0.1)  # into the wall, and not through it
        along = np.minimum(np.arange(0, _RANGE, CELL / 1.5)[:, None], ends)
        rows, columns = self._cells(point[0] + along * rays[:, 0], point[1] + along * rays[:, 1])
        rows, columns = rows.clip(0, self.grid.shape[0] - 1), columns.clip(0, self.grid.shape[1] - 1)
        self.grid[rows, columns] = self._plan[rows, columns]
        self.landmarks |= dict.fromkeys(m for m in in_sight(self._house, point) if m.z != self._house.door_height)
