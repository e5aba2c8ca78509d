"""Floor plans: rooms, the doors and walls between them, and furniture."""

import math
import random
from itertools import combinations

from scipy.cluster.hierarchy import DisjointSet

from askwise_sim.worlds.houses.catalogue import COLOURS, HALLWAY, PIECES, ROOMS, WALL_COLOURS, Style
from askwise_sim.worlds.houses.house import Box, Door, Furniture, House, Room

_HALF_WALL = 0.06
_DOOR_WIDTH = 1.1
_DOOR_CLEARANCE = 1.1  # kept free of furniture
_LEAST_SIDE = 3.2
_HALLWAY_WIDTH = 2.2


def draw_house(name: str, style: Style, rng: random.Random) -> House:
    """Draw a random floor plan in this style, and furnish it."""
    rooms = _rooms(style, rng)
    doors = _doors(rooms, style, rng)
    furniture = [piece for index in range(len(rooms)) for piece in _furnish(index, rooms[index], doors, rng)]
    return House(
        name=name, rooms=tuple(rooms), doors=tuple(doors), walls=_walls(rooms, doors), furniture=tuple(furniture)
    )


def _cut(box: Box, axis: int, at: float) -> tuple[Box, Box]:
    at = round(at, 1)
    if axis == 0:
        return box._replace(x1=at), box._replace(x0=at)
    return box._replace(y1=at), box._replace(y0=at)


def _partition(box: Box, rng: random.Random) -> list[Box]:
    axis = int(box.size[1] > box.size[0])
    if box.size[axis] < rng.uniform(2 * _LEAST_SIDE, 2.5 * _LEAST_SIDE):
        return [box]
    halves = _cut(box, axis, rng.uniform(box[axis] + _LEAST_SIDE, box[axis + 2] - _LEAST_SIDE))
    return [part for half in halves for part in _partition(half, rng)]


def _rooms(style: Style, rng: random.Random) -> list[Room]:
    outline = Box(0.0, 0.0, round(rng.uniform(*style.width), 1), round(rng.uniform(*style.depth), 1))
    wings, rooms = [outline], []
    if rng.random() < style.hallway:
        axis = int(rng.random() < 0.7)
        near, rest = _cut(outline, axis, rng.uniform(_LEAST_SIDE, outline[axis + 2] - _LEAST_SIDE - _HALLWAY_WIDTH))
        hallway, far = _cut(rest, axis, rest[axis] + _HALLWAY_WIDTH)
        wings = [near, far]
        rooms.append(Room(kind=HALLWAY, box=hallway, wall_colour=rng.choice(WALL_COLOURS)))
    boxes = [part for wing in wings for part in _partition(wing, rng)]
    if len(boxes) > 6 and rng.random() < 0.5:
        boxes.pop(rng.choice((0, -1)))  # a corner room less makes an L
    kinds: list[str] = []
    for box in boxes:
        kinds = kinds or rng.sample(style.rooms, len(style.rooms))
        rooms.append(Room(kind=kinds.pop(), box=box, wall_colour=rng.choice(WALL_COLOURS)))
    return rooms


def _opening(a: Box, b: Box, rng: random.Random) -> Box | None:
    """A door in the wall that two rooms share, if it is long enough."""
    shared = Box(max(a.x0, b.x0), max(a.y0, b.y0), min(a.x1, b.x1), min(a.y1, b.y1))
    along = int(shared.size[1] > shared.size[0])
    if min(shared.size) != 0 or shared.size[along] < _DOOR_WIDTH + 0.8:
        return None
    start = round(rng.uniform(shared[along] + 0.4, shared[along + 2] - 0.4 - _DOOR_WIDTH), 2)
    if along == 0:
        return Box(start, shared.y0 - _HALF_WALL, start + _DOOR_WIDTH, shared.y0 + _HALF_WALL)
    return Box(shared.x0 - _HALF_WALL, start, shared.x0 + _HALF_WALL, start + _DOOR_WIDTH)


def _doors(rooms: list[Room], style: Style, rng: random.Random) -> list[Door]:
    """A spanning tree that prefers the hallway, and some doors more, so that there are loops."""
    pairs = list(combinations(range(len(rooms)), 2))
    rng.shuffle(pairs)
    pairs.sort(key=lambda pair: rooms[pair[0]].kind != HALLWAY)
    joined, doors = DisjointSet(range(len(rooms))), []
    for a, b in pairs:
        box = _opening(rooms[a].box, rooms[b].box, rng)
        if box and (joined.merge(a, b) or rng.random() < style.spare_doors):
            doors.append(Door(rooms=(a, b), box=box))
    return doors


def _walls(rooms: list[Room], doors: list[Door]) -> tuple[Box, ...]:
    """Every room's sides, merged where they lie on one line, less the doors."""
    lines: dict[tuple[int, float], list[tuple[float, float]]] = {}
    for room in rooms:
        for along in (0, 1):
            for across in (room.box[1 - along], room.box[3 - along]):
                lines.setdefault((along, across), []).append((room.box[along], room.box[along + 2]))
    walls = []
    for (along, across), spans in lines.items():
        gaps = [
            (door.box[along], door.box[along + 2])
            for door in doors
            if door.box.size[along] > door.box.size[1 - along] and abs(door.box.centre[1 - along] - across) < 1e-6
        ]
        merged: list[list[float]] = []
        for start, end in sorted(spans):
            if merged and start <= merged[-1][1]:
                merged[-1][1] = max(merged[-1][1], end)
            else:
                merged.append([start, end])
        ends = [end for start, stop in merged for end in (start - _HALF_WALL, stop + _HALF_WALL)]
        ends = sorted(ends + [end for gap in gaps for end in gap])
        for start, end in zip(ends[::2], ends[1::2], strict=True):
            low, high = across - _HALF_WALL, across + _HALF_WALL
            walls.append(Box(start, low, end, high) if along == 0 else Box(low, start, high, end))
    return tuple(walls)


def _furnish(index: int, room: Room, doors: list[Door], rng: random.Random) -> list[Furniture]:
    kind, floor = ROOMS[room.kind], room.box.grown(-_HALF_WALL - 0.02)
    extras = min(len(kind.sometimes), rng.randint(1, 1 + int(floor.size[0] * floor.size[1] / 10)))
    taken = [door.box.grown(_DOOR_CLEARANCE) for door in doors if index in door.rooms]
    placed = []
    for name in (*kind.always, *rng.sample(kind.sometimes, extras)):
        piece = PIECES[name]
        space = floor if piece.against_wall else floor.grown(-1.1)
        for _ in range(20):
            side = rng.randrange(4)  # the quarter turn that its front faces
            dx, dy = (piece.depth, piece.width) if side % 2 == 0 else (piece.width, piece.depth)
            if dx > space.size[0] or dy > space.size[1]:
                continue
            x, y = rng.uniform(space.x0, space.x1 - dx), rng.uniform(space.y0, space.y1 - dy)
            if piece.against_wall:
                x, y = ((space.x0, y), (x, space.y0), (space.x1 - dx, y), (x, space.y1 - dy))[side]
            box = Box(*(round(edge, 2) for edge in (x, y, x + dx, y + dy)))
            if not any(box.overlaps(other) for other in taken):
                taken.append(box.grown(0.3 if piece.against_wall else 0.8))
                colour, yaw = rng.choice(COLOURS), side * math.pi / 2
                placed.append(Furniture(kind=name, colour=colour, room=index, box=box, height=piece.height, yaw=yaw))
                break
    return placed
