"""The primitives that houses and their furniture are built from. Z is up."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Span = tuple[float, float]
_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
_SIDES = 10  # of anything round


class Part(NamedTuple):
    """A triangle mesh with a colour and a normal at each vertex."""

    vertices: np.ndarray
    faces: np.ndarray
    colours: np.ndarray  # 0 to 255, before lighting
    normals: np.ndarray


def joined(parts: Sequence[Part]) -> Part:
    """Join several meshes into one."""
    offsets = np.cumsum([0, *(len(part.vertices) for part in parts)])
    shifted = [part._replace(faces=part.faces + offset) for part, offset in zip(parts, offsets, strict=False)]
    return Part(*map(np.concatenate, zip(*shifted, strict=True)))


def face(low: ArrayLike, high: ArrayLike, axis: int, side: int, colour: ArrayLike) -> Part:
    """One face of a block. `side` is 1 for the face that looks along the axis, and 0 for its opposite."""
    picks = np.full((4, 3), side)
    picks[:, [(axis + 1) % 3, (axis + 2) % 3]] = _CORNERS if side else _CORNERS[::-1]
    normals = np.tile(np.eye(3)[axis] * (2 * side - 1), (4, 1))
    return Part(np.where(picks, high, low), np.array([(0, 1, 2), (0, 2, 3)]), np.tile(colour, (4, 1)), normals)


_CUBE = joined([face(0, 1, axis, side, (0, 0, 0)) for axis in range(3) for side in (0, 1)])


def block(x: Span, y: Span, z: Span, colour: ArrayLike) -> Part:
    """A box that covers these spans."""
    low, high = zip(x, y, z, strict=True)
    return _CUBE._replace(vertices=np.where(_CUBE.vertices, high, low), colours=_CUBE.colours + colour)


def turned(profile: Sequence[tuple[float, float]], colour: ArrayLike, x: float = 0.5, y: float = 0.5) -> Part:
    """A closed solid about the upright through (x, y), as from a lathe. `profile` is (radius, height), upwards."""
    outline = np.array([(0, profile[0][1]), *profile, (0, profile[-1][1])])
    angles = np.arange(_SIDES) * math.tau / _SIDES
    around = np.column_stack([np.cos(angles), np.sin(angles)])
    this, following = np.arange(_SIDES), (np.arange(_SIDES) + 1) % _SIDES
    lower, upper = (this, following, following + _SIDES), (this, following + _SIDES, this + _SIDES)
    faces = np.concatenate([np.column_stack(lower), np.column_stack(upper)])
    bands = []
    for below, above in pairwise(outline):
        rings = [np.column_stack([around * radius + (x, y), np.full(_SIDES, z)]) for radius, z in (below, above)]
        wider, rise = (above - below) / max(math.dist(above, below), 1e-9)
        normals = np.tile(np.column_stack([around * rise, np.full(_SIDES, -wider)]), (2, 1))
        bands.append(Part(np.concatenate(rings), faces, np.tile(colour, (2 * _SIDES, 1)), normals))
    return joined(bands)
