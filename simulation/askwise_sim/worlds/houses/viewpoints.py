"""Where an agent can stand in a house, which hops are free, and what it sees from each place."""

import math
import random
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.sparse.csgraph import connected_components

from askwise_sim.worlds.graph.building import Building
from askwise_sim.worlds.houses.house import Box, House, Point

EYE_HEIGHT = 1.25
SIGHT = 5.5  # metres at which furniture can still be named
_CLEARANCE = 0.2  # the robot's radius
_SPACING = 1.5
_LONGEST_HOP = 3.3
_SECTORS = 8
_HALF_FIELD = math.radians(30)


def blocked(starts: np.ndarray, ends: np.ndarray, boxes: Sequence[Box]) -> np.ndarray:
    """Whether each segment, given by two (n, 2) arrays, crosses any box (the slab test)."""
    corners = np.array(boxes)
    enter, leave = np.zeros((len(starts), len(boxes))), np.ones((len(starts), len(boxes)))
    for axis in (0, 1):
        run = ends[:, axis, None] - starts[:, axis, None]
        run = np.where(run == 0, 1e-12, run)
        low, high = ((corners[:, axis + side] - starts[:, axis, None]) / run for side in (0, 2))
        enter, leave = np.maximum(enter, np.minimum(low, high)), np.minimum(leave, np.maximum(low, high))
    return np.asarray((enter <= leave).any(1))


def _places(house: House, rng: random.Random) -> list[Point]:
    """Both sides of every door, then scattered places in each room."""
    places: list[Point] = []
    for door in house.doors:
        (x, y), (width, depth) = door.box.centre, door.box.size
        for reach in (-0.75, 0.75):
            place = (x, y + reach) if width > depth else (x + reach, y)
            if all(math.dist(place, other) > 0.5 for other in places):
                places.append(place)
    for index, room in enumerate(house.rooms):
        floor = room.box.grown(-0.6)
        solid = [piece.box.grown(2 * _CLEARANCE) for piece in house.furniture if piece.room == index]
        here = [place for place in places if room.box.contains(place)]
        for _ in range(int(3 * room.box.size[0] * room.box.size[1])):
            place = (round(rng.uniform(floor.x0, floor.x1), 2), round(rng.uniform(floor.y0, floor.y1), 2))
            if all(math.dist(place, other) > _SPACING for other in here) and not any(b.contains(place) for b in solid):
                here.append(place)
                places.append(place)
    return places


def lay_graph(house: House, rng: random.Random) -> Building:
    """The largest connected graph of free, straight hops."""
    points = np.array(_places(house, rng))
    gaps = np.linalg.norm(points[:, None] - points, axis=-1)
    solid = [box.grown(_CLEARANCE) for box in (*house.walls, *(piece.box for piece in house.furniture))]
    a, b = np.nonzero(np.triu(gaps < _LONGEST_HOP, 1))
    edges = np.zeros(gaps.shape, dtype=bool)
    edges[a, b] = ~blocked(points[a], points[b], solid)
    edges |= edges.T
    # A hop that brushes past another viewpoint would give two candidates that mean the same.
    hops = np.where(edges, gaps, np.inf)
    edges &= (hops[:, :, None] + hops).min(1) > 1.08 * gaps
    labels = connected_components(edges)[1]
    kept = labels == np.bincount(labels).argmax()
    positions = np.column_stack([points[kept], np.full(kept.sum(), EYE_HEIGHT)])
    names, sees = [f"v{node}" for node in range(len(positions))], partial(_sees, house, points[kept])
    return Building(house.name, names, positions, edges[kept][:, kept], sees)


def _sees(house: House, points: np.ndarray, node: int) -> np.ndarray:
    """The places that neither a wall nor furniture up to the eye hides."""
    tall = [piece.box for piece in house.furniture if piece.height >= EYE_HEIGHT]
    return ~blocked(np.broadcast_to(points[node], points.shape), points, [*house.walls, *tall])


def caption_views(house: House, building: Building) -> list[list[str]]:
    """Eight captions a viewpoint, naming only what is in sight. Sector i faces 45 i degrees from north."""
    points = np.array(building.positions)[:, :2]
    targets = np.array([thing.box.centre for thing in house.furniture] + [door.box.centre for door in house.doors])
    offsets = targets - points[:, None]
    ranges, bearings = np.linalg.norm(offsets, axis=-1), np.arctan2(offsets[..., 0], offsets[..., 1])
    visible = ranges < SIGHT
    nodes, things = np.nonzero(visible)
    visible[nodes, things] = ~blocked(points[nodes], targets[things], house.walls)
    captions = []
    for node, (x, y) in enumerate(points.tolist()):
        room = house.room_at((x, y))
        sectors: list[list[str]] = [[] for _ in range(_SECTORS)]
        for thing in sorted(np.flatnonzero(visible[node]).tolist(), key=ranges[node].__getitem__):
            phrase = _phrase(house, room, thing, float(ranges[node, thing]))
            for sector, phrases in enumerate(sectors):
                if (
                    phrase
                    and abs(math.remainder(bearings[node, thing] - sector * math.tau / _SECTORS, math.tau))
                    < _HALF_FIELD
                ):
                    phrases.append(phrase)
        bare = f"{house.rooms[room].wall_colour} wall"
        captions.append([", ".join(phrases[:3]) or bare for phrases in sectors])
    return captions


def _phrase(house: House, room: int, thing: int, distance: float) -> str:
    near = " nearby" if distance < 1.6 else ""
    if thing < len(house.furniture):
        piece = house.furniture[thing]
        return f"{piece.colour} {piece.kind}{near}"
    rooms = house.doors[thing - len(house.furniture)].rooms
    if room not in rooms:
        return "distant door"
    # From afar a doorway shows too little of the room behind it.
    return f"door to {house.rooms[sum(rooms) - room].kind}{near}" if distance < 4 else "door"
