"""Furniture from a user's folder of glTF models."""

import hashlib
import random
import re
from pathlib import Path

import numpy as np

from askwise.errors import InputError, import_extra, warn
from askwise.io.files import PathLike
from askwise_sim.worlds.houses.catalogue import PIECES
from askwise_sim.worlds.houses.furniture import build_piece
from askwise_sim.worlds.houses.shapes import Part

_KINDS = {name: kind for kind, piece in PIECES.items() for name in piece.names} | {kind: kind for kind in PIECES}


def _in_colour(model: Part, paint: np.ndarray) -> Part:
    """Paint a model, so that its own light and dark parts still show."""
    brightness = model.colours.mean(1, keepdims=True)
    return model._replace(colours=paint * (0.65 + 0.35 * brightness / brightness.max(initial=1)))


class FurnitureModels:
    """The glTF models in a `folder`. A file's first word is its kind, as in `bed.glb` or `sofa_2.gltf`.

    Kinds with no file are built from primitives. `look` names these models by their content.
    """

    def __init__(self, folder: PathLike) -> None:
        if not Path(folder).is_dir():
            raise InputError(f"{folder}: is not a folder. Name one that holds .gltf or .glb models.")
        listed = sorted(Path(folder).iterdir())
        files = {path.stem: path for path in listed if path.suffix.lower() in (".gltf", ".glb") and path.name[0] != "."}
        chosen = _by_kind(folder, files)
        self._models = {kind: [_read(files[name]) for name in chosen[kind]] for kind in sorted(chosen)}
        digest = hashlib.sha256()
        for kind, models in self._models.items():
            for part in models:
                numbers = np.concatenate([1000 * part.vertices, part.faces, part.colours])
                digest.update(kind.encode() + numbers.round().astype("<i4").tobytes())
        self.look = f"models {digest.hexdigest()[:12]}"

    def __call__(self, kind: str, paint: np.ndarray, rng: random.Random) -> Part:
        if kind not in self._models:
            return build_piece(kind, paint, rng)
        return _in_colour(rng.choice(self._models[kind]), paint)


def _by_kind(folder: PathLike, files: dict[str, Path]) -> dict[str, tuple[str, ...]]:
    kinds = {name: _KINDS.get(re.split("[^a-z]", name.lower())[0]) for name in files}
    rule = f"A model's name begins with its kind: {', '.join(PIECES)}."
    if not any(kinds.values()):
        raise InputError(f"{folder}: holds no .gltf or .glb file that is named after a kind of furniture. {rule}")
    if unused := [files[name].name for name, kind in kinds.items() if not kind]:
        warn(f"{folder}: {len(unused)} of the models are left out, such as {unused[0]}. {rule}", "unused_models")
    return {kind: tuple(name for name in kinds if kinds[name] == kind) for kind in filter(None, kinds.values())}


def _read(path: Path) -> Part:
    """Read a model, and fit it into the unit cube with its front towards +x."""
    trimesh = import_extra("trimesh", "habitat")
    try:
        mesh = trimesh.load(path, force="mesh")
        vertices, normals = mesh.vertices[:, [2, 0, 1]], mesh.vertex_normals[:, [2, 0, 1]]  # glTF: front +z, up +y
        colours = (mesh.visual.to_color() if mesh.visual.kind == "texture" else mesh.visual).vertex_colors[..., :3]
    except Exception as error:  # trimesh raises whatever its parser meets
        raise InputError(f"{path}: cannot be read as a glTF model, with the files that it names: {error!r}") from None
    if not len(mesh.faces) or not np.isfinite(vertices).all() or not np.ptp(vertices, axis=0).all():
        raise InputError(f"{path}: holds no solid shape. A model needs triangles, and a width, a depth and a height.")
    unit = (vertices - vertices.min(0)) / np.ptp(vertices, axis=0)
    colours = np.broadcast_to(colours, unit.shape).astype(float)
    return Part(np.array(unit), np.array(mesh.faces), colours, np.array(normals))
