"""Furniture from a user's folder of glTF models."""

import hashlib
import random
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from askwise.conditions import ORIGINAL_LOOK
from askwise.errors import InputError, import_extra, warn
from askwise.io.files import PathLike
from askwise_sim.worlds.houses.catalogue import PIECES
from askwise_sim.worlds.houses.furniture import build_piece
from askwise_sim.worlds.houses.shapes import Part, joined

_KINDS = {name: kind for kind, piece in PIECES.items() for name in piece.names} | {kind: kind for kind in PIECES}
# The original look's models, by their names in the pack that docs/habitat.md names.
_PACK = {
    "bed": ("bed_single_A", "bed_single_B"), "couch": ("couch", "couch_pillows"), "armchair": ("armchair",),
    "chair": ("chair_A",), "stool": ("chair_stool",), "table": ("table_medium",), "desk": ("table_medium_long",),
    "cabinet": ("cabinet_medium",), "lamp": ("lamp_standing",), "cactus": ("cactus_medium_A", "cactus_medium_B"),
    "shelf": ("shelf_B_large",), "books": ("book_set",),
}  # fmt: skip
_PACK_DIGEST = "2a63cd84799d"
_SWATCHES = (8, 4)  # the pack's texture is a grid of colours
_FABRIC_ROW, _LEAVES = 1, (7, 2)


class _Model(NamedTuple):
    part: Part  # in the unit cube, with its front towards +x
    painted: np.ndarray  # which vertices take the piece's colour

    def in_colour(self, paint: np.ndarray) -> Part:
        """The model's own light and dark show through."""
        colours = self.part.colours.copy()
        brightness = colours[self.painted].mean(1, keepdims=True)
        colours[self.painted] = paint * (0.65 + 0.35 * brightness / brightness.max(initial=1))
        return self.part._replace(colours=colours)


class FurnitureModels:
    """A file's first word is its kind, as in `bed.glb` or `sofa_2.gltf`. Kinds with no file are built from primitives.

    `look` names these models by their content.
    """

    def __init__(self, folder: PathLike) -> None:
        if not Path(folder).is_dir():
            raise InputError(f"{folder}: is not a folder. Name one that holds .gltf or .glb models.")
        listed = sorted(Path(folder).iterdir())
        files = {path.stem: path for path in listed if path.suffix.lower() in (".gltf", ".glb") and path.name[0] != "."}
        self._pack = all(name in files for names in _PACK.values() for name in names)
        chosen = _PACK if self._pack else _by_kind(folder, files)
        self._models = {
            kind: [_read(files[name], kind, self._pack) for name in chosen[kind]] for kind in sorted(chosen)
        }
        digest = hashlib.sha256()
        for kind, models in self._models.items():
            for part, _ in models:
                numbers = np.concatenate([1000 * part.vertices, part.faces, part.colours])
                digest.update(kind.encode() + numbers.round().astype("<i4").tobytes())
        name = digest.hexdigest()[:12]
        self.look = ORIGINAL_LOOK if name == _PACK_DIGEST else f"models {name}"

    def __call__(self, kind: str, paint: np.ndarray, rng: random.Random) -> Part:
        if kind not in self._models:
            return build_piece(kind, paint, rng)
        if kind != "shelf" or not self._pack:
            return rng.choice(self._models[kind]).in_colour(paint)
        board, books = self._models["shelf"][0].in_colour(paint), self._models["books"][0].part
        parts = [board._replace(vertices=board.vertices * (1, 1, 0.2) + (0, 0, level)) for level in (0.0, 0.4, 0.8)]
        for level in (0.06, 0.46):
            corner = (0.1, rng.uniform(0.08, 0.5), level)
            parts.append(books._replace(vertices=books.vertices * (0.8, 0.42, 0.26) + corner))
        return joined(parts)


def _by_kind(folder: PathLike, files: dict[str, Path]) -> dict[str, tuple[str, ...]]:
    kinds = {name: _KINDS.get(re.split("[^a-z]", name.lower())[0]) for name in files}
    rule = f"A model's name begins with its kind: {', '.join(PIECES)}."
    if not any(kinds.values()):
        raise InputError(f"{folder}: holds no .gltf or .glb file that is named after a kind of furniture. {rule}")
    if unused := [files[name].name for name, kind in kinds.items() if not kind]:
        warn(f"{folder}: {len(unused)} of the models are left out, such as {unused[0]}. {rule}", "unused_models")
    return {kind: tuple(name for name in kinds if kinds[name] == kind) for kind in filter(None, kinds.values())}


def _read(path: Path, kind: str, from_pack: bool) -> _Model:
    trimesh = import_extra("trimesh", "habitat")
    try:
        mesh = trimesh.load(path, force="mesh")
        vertices, normals = mesh.vertices[:, [2, 0, 1]], mesh.vertex_normals[:, [2, 0, 1]]  # glTF: front +z, up +y
        painted = np.ones(len(vertices), bool)
        if from_pack and mesh.visual.kind == "texture":
            texture = np.asarray(mesh.visual.material.baseColorTexture.convert("RGB"))
            spot = np.column_stack([mesh.visual.uv[:, 0], 1 - mesh.visual.uv[:, 1]]).clip(0, 0.999)
            across, down = (spot * texture.shape[1::-1]).astype(int).T
            column, row = (spot * _SWATCHES).astype(int).T
            fabric, leaves = (row == _FABRIC_ROW) & (column < 4), (column == _LEAVES[0]) & (row == _LEAVES[1])
            colours, painted = texture[down, across], fabric if kind in ("bed", "couch", "armchair") else ~leaves
        else:
            colours = (mesh.visual.to_color() if mesh.visual.kind == "texture" else mesh.visual).vertex_colors[..., :3]
    except Exception as error:  # trimesh raises whatever its parser meets
        raise InputError(f"{path}: cannot be read as a glTF model, with the files that it names: {error!r}") from None
    if not len(mesh.faces) or not np.isfinite(vertices).all() or not np.ptp(vertices, axis=0).all():
        raise InputError(f"{path}: holds no solid shape. A model needs triangles, and a width, a depth and a height.")
    unit = (vertices - vertices.min(0)) / np.ptp(vertices, axis=0)
    colours = np.broadcast_to(colours, unit.shape).astype(float)
    return _Model(Part(np.array(unit), np.array(mesh.faces), colours, np.array(normals)), painted)
