"""A house as a glb that Habitat renders: Z up, with colours and lighting baked into the vertices.

The models in furniture/ are from KayKit Furniture Bits by Kay Lousberg (CC0).
"""

import math
import random
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from askwise.errors import import_extra
from askwise.io.files import PathLike, atomic_write
from askwise_sim.worlds.houses.house import Box, Furniture, House, Room

_MODELS = {
    "bed": ("bed_single_A", "bed_single_B"),
    "couch": ("couch", "couch_pillows"),
    "armchair": ("armchair",),
    "chair": ("chair_A",),
    "stool": ("chair_stool",),
    "table": ("table_medium",),
    "desk": ("table_medium_long",),
    "cabinet": ("cabinet_medium",),
    "lamp": ("lamp_standing",),
    "cactus": ("cactus_medium_A", "cactus_medium_B"),
}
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
_SWATCHES = (8, 4)  # the furniture's texture is a grid of colours
_FABRIC_ROW, _LEAVES = 1, (7, 2)
_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


class _Part(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray
    colours: np.ndarray  # 0 to 255, before lighting
    normals: np.ndarray


def write_scene(house: House, path: PathLike) -> None:
    trimesh = import_extra("trimesh", "habitat")
    rng = random.Random(f"{house.name}/looks")
    meshes = []
    for index, room in enumerate(house.rooms):  # one mesh a room, so that Habitat can cull those out of sight
        parts = [*_floor(room, rng), *_shell(house, index)]
        parts += [part for piece in house.furniture if piece.room == index for part in _piece(piece, rng)]
        offsets = np.cumsum([0, *(len(part.vertices) for part in parts)])
        faces = np.concatenate([part.faces + offset for part, offset in zip(parts, offsets, strict=False)])
        vertices, colours, normals = (np.concatenate([part[field] for part in parts]) for field in (0, 2, 3))
        lit = colours * (0.84 + 0.18 * normals @ _LIGHT)[:, None] * rng.uniform(0.9, 1.0)
        meshes.append(trimesh.Trimesh(vertices, faces, vertex_colors=lit.clip(0, 255).astype(np.uint8), process=False))
    with atomic_write(path) as stream:
        stream.write(trimesh.Scene(meshes).export(file_type="glb", tree_postprocessor=_unlit))


def _unlit(tree: dict[str, Any]) -> None:
    """Without a material, Habitat shows vertex colours at a tenth of their brightness."""
    tree["materials"] = [{"pbrMetallicRoughness": {"metallicFactor": 0}, "extensions": {"KHR_materials_unlit": {}}}]
    tree["extensionsUsed"] = ["KHR_materials_unlit"]
    for mesh in tree["meshes"]:
        for primitive in mesh["primitives"]:
            primitive["material"] = 0


def _face(low: np.ndarray, high: np.ndarray, axis: int, side: int, colour: tuple[int, ...]) -> _Part:
    """One face of a box. `side` is 1 for the face that looks along the axis, and 0 for its opposite."""
    picks = np.full((4, 3), side)
    picks[:, [(axis + 1) % 3, (axis + 2) % 3]] = _CORNERS if side else _CORNERS[::-1]
    normals = np.tile(np.eye(3)[axis] * (2 * side - 1), (4, 1))
    return _Part(np.where(picks, high, low), np.array([(0, 1, 2), (0, 2, 3)]), np.tile(colour, (4, 1)), normals)


def _block(box: Box, bottom: float, top: float, colour: tuple[int, ...]) -> list[_Part]:
    low, high = np.array([box.x0, box.y0, bottom]), np.array([box.x1, box.y1, top])
    return [_face(low, high, axis, side, colour) for axis in range(3) for side in (0, 1)]


def _floor(room: Room, rng: random.Random) -> list[_Part]:
    *tones, (width, depth) = _FLOORS[rng.choice(_FLOORS_OF[room.kind])]
    box = room.box
    return [
        _face(
            np.array([x, y, 0]), np.array([min(x + width, box.x1), min(y + depth, box.y1), 0]), 2, 1, tones[(i + j) % 2]
        )
        for i, x in enumerate(np.arange(box.x0, box.x1, width))
        for j, y in enumerate(np.arange(box.y0, box.y1, depth))
    ]


def _shell(house: House, index: int) -> list[_Part]:
    """The ceiling, and this room's half of each wall and door frame."""
    room, height = house.rooms[index], house.wall_height
    paint, (x0, y0, x1, y1) = _PAINT[room.wall_colour], room.box

    def inside(box: Box) -> Box:
        return Box(max(box.x0, x0), max(box.y0, y0), min(box.x1, x1), min(box.y1, y1))

    parts = [_face(np.array([x0, y0, height]), np.array([x1, y1, height]), 2, 0, _CEILING)]
    parts += [
        part for wall in house.walls if wall.overlaps(room.box) for part in _block(inside(wall), 0, height, paint)
    ]
    for door in house.doors:
        if index in door.rooms:
            parts += _block(inside(door.box), house.door_height, height, paint)
            a, b, c, d = door.box
            along_x = c - a > d - b
            for jamb in (Box(a, b, a, d), Box(c, b, c, d)) if along_x else (Box(a, b, c, b), Box(a, d, c, d)):
                parts += _block(inside(jamb.grown(0.04)), 0, house.door_height, _TRIM)
    return parts


@cache
def _model(name: str) -> tuple[_Part, np.ndarray]:
    """A model in the unit cube with its front towards +x, and which of its vertices take the piece's colour."""
    mesh = import_extra("trimesh", "habitat").load(Path(__file__).parent / "furniture" / f"{name}.gltf", force="mesh")
    texture = np.asarray(mesh.visual.material.baseColorTexture.convert("RGB"))
    spot = np.column_stack([mesh.visual.uv[:, 0], 1 - mesh.visual.uv[:, 1]]).clip(0, 0.999)
    across, down = (spot * texture.shape[1::-1]).astype(int).T
    column, row = (spot * _SWATCHES).astype(int).T
    fabric = (row == _FABRIC_ROW) & (column < 4)
    painted = fabric if name.startswith(("bed", "couch", "armchair")) else (column != _LEAVES[0]) | (row != _LEAVES[1])
    vertices, normals = mesh.vertices[:, [2, 0, 1]], mesh.vertex_normals[:, [2, 0, 1]]  # glTF: front +z, up +y
    unit = (vertices - vertices.min(0)) / np.ptp(vertices, axis=0)
    return _Part(unit, np.array(mesh.faces), texture[down, across].astype(float), np.array(normals)), painted


def _piece(piece: Furniture, rng: random.Random) -> list[_Part]:
    cos, sin = round(math.cos(piece.yaw)), round(math.sin(piece.yaw))
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])

    def place(name: str, low: tuple[float, ...] = (0, 0, 0), high: tuple[float, ...] = (1, 1, 1)) -> _Part:
        """Fit a model between two corners of the piece, given as shares of its depth, width and height."""
        model, painted = _model(name)
        shares = (low + model.vertices * np.subtract(high, low) - (0.5, 0.5, 0)) @ turn
        vertices = shares * (*piece.box.size, piece.height) + (*piece.box.centre, 0)
        colours = model.colours.copy()
        if name != "book_set":
            brightness = colours[painted].mean(1, keepdims=True)
            colours[painted] = _PAINT[piece.colour] * (0.65 + 0.35 * brightness / brightness.max())
        return _Part(vertices, model.faces, colours, model.normals @ turn)

    if piece.kind != "shelf":
        return [place(rng.choice(_MODELS[piece.kind]))]
    parts = [place("shelf_B_large", (0, 0, level), (1, 1, level + 0.2)) for level in (0.0, 0.4, 0.8)]
    for level in (0.06, 0.46):
        left = rng.uniform(0.08, 0.5)
        parts.append(place("book_set", (0.1, left, level), (0.9, left + 0.42, level + 0.26)))
    return parts
