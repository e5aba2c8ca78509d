"""A house as a glb that Habitat renders: Z up, with colours and lighting baked into the vertices."""

import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from askwise.errors import import_extra
from askwise.io.files import PathLike, atomic_write
from askwise_sim.worlds.houses.furniture import build_piece
from askwise_sim.worlds.houses.house import Box, Furniture, House, Room
from askwise_sim.worlds.houses.shapes import Part, block, face, joined

VARIED_LOOK = "varied"  # calibrations record it, so houses that are drawn otherwise need another name
# From a kind and its paint to a piece in the unit cube, with its front towards +x.
Furnisher = Callable[[str, np.ndarray, random.Random], Part]

_PAINT = {
    "red": (205, 45, 40), "blue": (50, 95, 210), "green": (55, 165, 70), "yellow": (240, 205, 45),
    "white": (245, 245, 245), "brown": (125, 78, 42),
    "cream": (236, 226, 196), "grey": (178, 180, 184), "pink": (232, 186, 194), "teal": (140, 194, 192),
    "orange": (236, 182, 126),
}  # fmt: skip
# Two tones, and the size of a tile or plank.
_FLOORS = {
    "boards": ((176, 138, 96), (162, 124, 84), (0.4, 100.0)),
    "parquet": ((112, 88, 72), (96, 74, 60), (0.8, 0.8)),
    "tiles": ((214, 214, 206), (128, 132, 138), (0.7, 0.7)),
    "carpet": ((140, 128, 156), (140, 128, 156), (100.0, 100.0)),
    "concrete": ((134, 134, 128), (124, 124, 120), (1.6, 1.6)),
}
# As in real houses, a floor hints at the room and does not name it.
_FLOORS_OF = {
    "hallway": ("boards", "tiles"), "bedroom": ("carpet", "boards"), "lounge": ("carpet", "parquet"),
    "kitchen": ("tiles", "concrete"), "dining room": ("parquet", "tiles"), "study": ("boards", "carpet"),
    "library": ("parquet", "boards"), "storeroom": ("concrete",),
}  # fmt: skip
_TRIM, _CEILING = (250, 248, 240), (236, 236, 232)
_LIGHT = np.array([0.5, 0.28, 0.82])


class _Decorator:
    """Chooses one house's shades and lights. Unless they are `varied`, they are the tables' own."""

    def __init__(self, name: str, varied: bool) -> None:
        self._rng, self._varied = random.Random(f"{name}/shades"), varied

    def spread(self, most: float) -> float:
        return 1 + self._rng.uniform(-most, most) * self._varied

    def shade(self, colour: ArrayLike, hue: float = 9.0, brightness: float = 0.1) -> np.ndarray:
        """A random shade that is near enough to keep the colour's name."""
        tinge = [hue * (self.spread(1) - 1) for _ in range(3)]
        return np.asarray(np.add(colour, tinge) * self.spread(brightness)).clip(0, 255)

    def light(self, room: Part) -> np.ndarray:
        """The room's colours under a light of its own direction, hardness and warmth."""
        turn, hardness, warmth = math.pi * (self.spread(1) - 1), self.spread(0.45), self.spread(0.05)
        cos, sin = math.cos(turn), math.sin(turn)
        light = _LIGHT @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        lit = room.colours * (0.84 + 0.18 * hardness * room.normals @ light)[:, None]
        return np.asarray(lit * (warmth, 1, 1 / warmth) * self.spread(0.1))


def write_scene(house: House, path: PathLike, models: Furnisher | None = None) -> None:
    """Write a house as a glb file.

    Its name seeds every choice. With a user's `models`, shades and lights do not vary.
    """
    trimesh = import_extra("trimesh", "habitat")
    rng, decorator = random.Random(f"{house.name}/looks"), _Decorator(house.name, varied=models is None)
    meshes = []
    for index, room in enumerate(house.rooms):  # one mesh a room, so that Habitat can cull those out of sight
        parts = [*_floor(room, rng, decorator), *_shell(house, index, decorator)]
        for piece in house.furniture:
            if piece.room == index:
                paint = decorator.shade(_PAINT[piece.colour])
                parts.append(_placed((models or build_piece)(piece.kind, paint, rng), piece))
        whole = joined(parts)
        lit = (decorator.light(whole) * rng.uniform(0.9, 1.0)).clip(0, 255).astype(np.uint8)
        meshes.append(trimesh.Trimesh(whole.vertices, whole.faces, vertex_colors=lit, process=False))
    with atomic_write(path) as stream:
        stream.write(trimesh.Scene(meshes).export(file_type="glb", tree_postprocessor=_unlit))


def _unlit(tree: dict[str, Any]) -> None:
    """Without a material, Habitat shows vertex colours at a tenth of their brightness."""
    tree["materials"] = [{"pbrMetallicRoughness": {"metallicFactor": 0}, "extensions": {"KHR_materials_unlit": {}}}]
    tree["extensionsUsed"] = ["KHR_materials_unlit"]
    for mesh in tree["meshes"]:
        for primitive in mesh["primitives"]:
            primitive["material"] = 0


def _floor(room: Room, rng: random.Random, decorator: _Decorator) -> list[Part]:
    first, second, size = _FLOORS[rng.choice(_FLOORS_OF[room.kind])]
    shade = decorator.shade(first, 8, 0.08)
    tones, (width, depth) = (shade, shade + np.subtract(second, first)), np.multiply(size, decorator.spread(0.3))
    box = room.box
    return [
        face((x, y, 0), (min(x + width, box.x1), min(y + depth, box.y1), 0), 2, 1, tones[(i + j) % 2])
        for i, x in enumerate(np.arange(box.x0, box.x1, width))
        for j, y in enumerate(np.arange(box.y0, box.y1, depth))
    ]


def _shell(house: House, index: int, decorator: _Decorator) -> list[Part]:
    """The ceiling, and this room's half of each wall and door frame."""
    room, height = house.rooms[index], house.wall_height
    paint, trim = decorator.shade(_PAINT[room.wall_colour], 14), decorator.shade(_TRIM, 6, 0.06)
    x0, y0, x1, y1 = room.box

    def inside(box: Box, bottom: float, top: float, colour: np.ndarray) -> Part:
        return block((max(box.x0, x0), min(box.x1, x1)), (max(box.y0, y0), min(box.y1, y1)), (bottom, top), colour)

    parts = [face((x0, y0, height), (x1, y1, height), 2, 0, decorator.shade(_CEILING, 6))]
    parts += [inside(wall, 0, height, paint) for wall in house.walls if wall.overlaps(room.box)]
    for door in house.doors:
        if index in door.rooms:
            parts.append(inside(door.box, house.door_height, height, paint))
            a, b, c, d = door.box
            jambs = (Box(a, b, a, d), Box(c, b, c, d)) if c - a > d - b else (Box(a, b, c, b), Box(a, d, c, d))
            parts += [inside(jamb.grown(0.04), 0, house.door_height, trim) for jamb in jambs]
    return parts


def _placed(unit: Part, piece: Furniture) -> Part:
    cos, sin = round(math.cos(piece.yaw)), round(math.sin(piece.yaw))
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    vertices = (unit.vertices - (0.5, 0.5, 0)) @ turn * (*piece.box.size, piece.height) + (*piece.box.centre, 0)
    return unit._replace(vertices=vertices, normals=unit.normals @ turn)
