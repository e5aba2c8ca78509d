"""A panorama of a house for a person to look at, ray cast from boxes, so that it needs no renderer.

It is a cylinder with square pixels, whose columns run clockwise from straight behind. No policy is trained on it.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageColor, ImageDraw, ImageFont

from askwise_policies import Pose
from askwise_sim.worlds.houses.house import Box, Furniture, House
from askwise_sim.worlds.houses.sightlines import Landmark, crossings, in_sight
from askwise_sim.worlds.houses.viewpoints import EYE_HEIGHT

AROUND, ROWS, HORIZON = 1800, 440, 0.3  # pixels, and the share of the rows that is above the horizon
_RISES = ((HORIZON * ROWS - np.arange(ROWS) - 0.5) * math.tau / AROUND).astype(np.float32)[:, None]
_COLOURS = {
    "red": "#d0342c", "blue": "#3564d4", "green": "#37a546", "yellow": "#f0cd2d", "white": "#fafafa",
    "brown": "#7d4e2a", "cream": "#ece2c4", "grey": "#c2c4c8", "pink": "#e8c2c8", "teal": "#a2ccca",
    "orange": "#eec398",
}  # fmt: skip
_FLOORS = {"hallway": "#c9a878", "kitchen": "#d8d8d0", "bedroom": "#b4abc0", "storeroom": "#a4a49e"}
_BOARDS, _CEILING, _TRIM, _LINEN, _BOOKS = "#b8966e", "#f2f2ee", "#fffdf6", "#e9e4da", "#6b6f80"
_TILE = 0.6
_LIGHTS = (1.0, 0.93, 0.82)  # on a top, on a side that faces east or west, and on the others


def _legs(top: float) -> list[tuple[tuple[float, ...], str]]:
    return [((a, b, 0, a + 0.1, b + 0.1, top), "") for a in (0.03, 0.87) for b in (0.03, 0.87)]


# Each part's corners as shares of the piece's depth (back to front), width and height, and any colour of its own.
_SEAT: list[tuple[tuple[float, ...], str]] = [((0, 0, 0.05, 1, 1, 0.5), ""), ((0, 0, 0, 0.25, 1, 1), "")]
_SEAT += [((0, side, 0, 1, side + 0.12, 0.72), "") for side in (0, 0.88)]
_SHAPES: dict[str, list[tuple[tuple[float, ...], str]]] = {
    "bed": [((0, 0, 0, 1, 1, 0.7), ""), ((0, 0, 0, 0.05, 1, 1.5), ""), ((0.06, 0.1, 0.7, 0.28, 0.9, 0.9), _LINEN)],
    "couch": _SEAT,
    "armchair": _SEAT,
    "chair": [*_legs(0.5), ((0, 0, 0.5, 1, 1, 0.58), ""), ((0, 0, 0.58, 0.12, 1, 1.1), "")],
    "stool": [*_legs(0.8), ((0, 0, 0.8, 1, 1, 1), "")],
    "table": [*_legs(0.9), ((0, 0, 0.9, 1, 1, 1), "")],
    "desk": [*_legs(0.9), ((0, 0, 0.9, 1, 1, 1), ""), ((0, 0, 0.1, 0.95, 0.3, 0.9), "")],
    "cabinet": [((0, 0, 0, 0.95, 1, 1), ""), *(((0.95, at, 0.5, 1, at + 0.03, 0.75), _BOOKS) for at in (0.43, 0.54))],
    "shelf": [
        ((0, 0, 0, 0.1, 1, 1), ""),
        *(((0, at, 0, 1, at + 0.04, 1), "") for at in (0, 0.96)),
        *(((0, 0, at, 1, 1, at + 0.04), "") for at in (0, 0.32, 0.64, 0.96)),
        *(((0.1, at, at, 0.8, at + 0.3, at + 0.2), _BOOKS) for at in (0.04, 0.36, 0.66)),
    ],
    "lamp": [
        ((at, at, low, 1 - at, 1 - at, high), "") for at, low, high in ((0.2, 0, 0.04), (0.44, 0, 1), (0.1, 0.8, 1))
    ],
    "cactus": [
        ((0.1, 0.1, 0, 0.9, 0.9, 0.5), ""),
        ((0.36, 0.36, 0.5, 0.64, 0.64, 1.4), "#2f7d4a"),
        ((0.42, 0.1, 0.85, 0.58, 0.9, 1.0), "#2f7d4a"),
    ],
}  # fmt: skip


class _Block(NamedTuple):
    box: Box
    bottom: float
    top: float
    colour: str


def _parts(piece: Furniture) -> Iterator[_Block]:
    cos, sin = round(math.cos(piece.yaw)), round(math.sin(piece.yaw))
    for shares, colour in _SHAPES.get(piece.kind, [((0, 0, 0, 1, 1, 1), "")]):
        corners = (np.reshape(shares, (2, 3))[:, :2] - 0.5) @ [[cos, sin], [-sin, cos]] * piece.box.size
        low, high = corners.min(0) + piece.box.centre, corners.max(0) + piece.box.centre
        yield _Block(Box(*low, *high), shares[2] * piece.height, shares[5] * piece.height, colour or piece.colour)


def _blocks(house: House) -> Iterator[_Block]:
    for room in house.rooms:  # each room paints its own half of a wall
        for box, bottom in (*((wall, 0.0) for wall in house.walls), *((d.box, house.door_height) for d in house.doors)):
            if box.overlaps(room.box):
                half = Box(*np.maximum(box[:2], room.box[:2]), *np.minimum(box[2:], room.box[2:]))
                yield _Block(half, bottom, house.wall_height, room.wall_colour)
    for door in house.doors:
        a, b, c, d = door.box
        for jamb in (Box(a, b, a, d), Box(c, b, c, d)) if c - a > d - b else (Box(a, b, c, b), Box(a, d, c, d)):
            yield _Block(jamb.grown(0.04), 0, house.door_height, _TRIM)
        yield _Block(door.box.grown(0.04), house.door_height - 0.02, house.door_height + 0.06, _TRIM)
    for piece in house.furniture:
        yield from _parts(piece)


def _rgb(colour: str) -> np.ndarray:
    return np.array(ImageColor.getrgb(_COLOURS.get(colour, colour)), np.float32)


def _floor_and_ceiling(house: House, eye: Pose, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By column and row: the colour, as 0 for the ceiling and then two a room, and the level distance to it."""
    below = _RISES[:, 0] < 0
    reach = np.where(_RISES < 0, -EYE_HEIGHT, np.float32(house.wall_height - EYE_HEIGHT)) / _RISES
    x, y = (np.float32(eye[axis]) + reach[below] * rays[:, axis].astype(np.float32) for axis in (0, 1))
    rooms = np.zeros(x.shape, np.uint8)
    for index, (x0, y0, x1, y1) in enumerate(room.box for room in house.rooms):
        rooms[(x >= x0) & (x < x1) & (y >= y0) & (y < y1)] = index
    dark = (np.floor(x / _TILE) + np.floor(y / _TILE)).astype(np.int32) & 1
    paint = np.zeros((AROUND, ROWS), np.int16)
    paint[:, below] = (1 + 2 * rooms + dark).T
    return paint, np.repeat(reach.T, AROUND, axis=0)


def look_around(house: House, eye: Pose) -> np.ndarray:
    """Draw the RGB panorama from `eye`, a pose in the house's frame. Things that a caption could name are labelled."""
    headings = eye.yaw + math.pi - (np.arange(AROUND) + 0.5) * math.tau / AROUND
    rays, blocks = np.column_stack([np.cos(headings), np.sin(headings)]), list(_blocks(house))
    palette = [
        _rgb(_CEILING),
        *(_rgb(_FLOORS.get(room.kind, _BOARDS)) * tone for room in house.rooms for tone in (1, 0.94)),
    ]
    paint, depth = _floor_and_ceiling(house, eye, rays)
    walled = crossings(eye[:2], rays, house.walls).enter.min(0)
    hits = crossings(eye[:2], rays, [block.box for block in blocks])
    for block, enter, leave, faces_x in zip(blocks, *hits, strict=True):
        if not len(columns := np.flatnonzero(enter <= walled + 1e-6)):
            continue
        near, far = enter[columns, None].astype(np.float32), leave[columns, None].astype(np.float32)
        low, high = (np.float32(height - EYE_HEIGHT) / _RISES for height in (block.bottom, block.top))
        first, last = np.minimum(low, high).T, np.maximum(low, high).T
        reach, before = np.maximum(near, first), depth[columns]
        hit = (reach <= np.minimum(far, last)) & (reach < before)
        shade = np.where(reach > near, 0, np.where(faces_x[columns, None], 1, 2)) + len(palette)
        palette += [_rgb(block.colour) * light for light in _LIGHTS]
        depth[columns], paint[columns] = np.where(hit, reach, before), np.where(hit, shade, paint[columns])
    pixels = np.array(palette, np.uint8).take(paint.T, axis=0)
    return _named(pixels, eye, [mark for mark in in_sight(house, eye[:2]) if mark.z])


@cache
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(findfont("DejaVu Sans"), 20)


def _named(pixels: np.ndarray, eye: Pose, landmarks: list[Landmark]) -> np.ndarray:
    picture = Image.fromarray(pixels)
    pen, taken = ImageDraw.Draw(picture), list[Box]()
    for mark in sorted(landmarks, key=lambda mark: math.dist(mark[1:3], eye[:2])):
        east, north = mark.x - eye.x, mark.y - eye.y
        column = (0.5 - (math.atan2(north, east) - eye.yaw) / math.tau) % 1 * AROUND
        row = HORIZON * ROWS - (mark.z - EYE_HEIGHT) / max(math.hypot(east, north), 0.1) * AROUND / math.tau - 18
        half, row = _font().getlength(mark.name) / 2 + 6, min(max(row, 16), ROWS - 16)
        while any((box := Box(column - half, row - 13, column + half, row + 13)).overlaps(other) for other in taken):
            row -= 9
        taken.append(box := Box(column - half, row - 13, column + half, row + 13))
        for turn in (-AROUND, 0, AROUND):
            pen.rounded_rectangle((box.x0 + turn, box.y0, box.x1 + turn, box.y1), 6, "#263038")
            pen.text((column + turn, row), mark.name, "white", _font(), "mm")
    return np.asarray(picture)
