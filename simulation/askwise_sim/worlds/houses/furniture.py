"""Furniture from primitives. Each piece draws its own proportions and details.

A piece is built in the unit cube, with its front towards +x, and is later stretched to its place in the house.
"""

import random
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from askwise_sim.worlds.houses.shapes import Part, Span, block, joined, turned

_WHOLE = (0.0, 1.0)
_FRAMES = ((186, 148, 104), (70, 62, 58), (150, 152, 158), (206, 182, 140))  # oak, ebony, steel and pine
_LINEN, _LEAVES, _HANDLE = (228, 224, 214), (62, 132, 74), (52, 52, 56)
_SPINES = ((168, 74, 66), (72, 98, 150), (206, 186, 120), (88, 130, 98), (220, 214, 200), (60, 60, 70))


def build_piece(kind: str, paint: np.ndarray, rng: random.Random) -> Part:
    """Build one piece of furniture. `paint` covers most of it, since instructions name a piece by that colour."""
    return joined(_BUILDERS[kind](paint, rng))


def _legs(rng: random.Random, across: Span, top: float, colour: np.ndarray, inset: float = 0.0) -> list[Part]:
    """Four, square or round. `across` is their thickness along x and y."""
    dx, dy = np.multiply(across, rng.uniform(0.4, 0.65))
    places = [(x, y) for x in (inset + dx, 1 - inset - dx) for y in (inset + dy, 1 - inset - dy)]
    if rng.random() < 0.3:
        return [turned([(0.7 * min(dx, dy), 0), (min(dx, dy), top)], colour, x, y) for x, y in places]
    return [block((x - dx, x + dx), (y - dy, y + dy), (0, top), colour) for x, y in places]


def _frame(rng: random.Random) -> np.ndarray:
    return np.array(rng.choice(_FRAMES))


def _slots(span: Span, count: int, gap: float) -> list[Span]:
    edges = np.linspace(*span, count + 1).tolist()
    return [(start + gap, end - gap) for start, end in pairwise(edges)]


def _bed(paint: np.ndarray, rng: random.Random) -> list[Part]:
    frame, top, fold = _frame(rng), rng.uniform(0.58, 0.72), rng.uniform(0.26, 0.36)
    parts = [
        block((0, 0.05), _WHOLE, _WHOLE, frame),
        block((0.05, 0.98), (0.02, 0.98), (rng.choice((0, 0.1)), 0.26), frame),
        block((0.05, fold + 0.05), (0.03, 0.97), (0.26, top - 0.04), _LINEN),  # the blanket hides the rest
        block((fold, 1), _WHOLE, (rng.uniform(0.14, 0.26), top), paint),
        block((fold - 0.02, fold + 0.07), _WHOLE, (0.3, top + 0.03), rng.choice((_LINEN, paint * 0.8))),
    ]
    pillows = _slots((0.08, 0.92), rng.randint(1, 2), 0.04)
    parts += [block((0.07, 0.21), pillow, (top - 0.04, top + 0.16), np.add(_LINEN, 18)) for pillow in pillows]
    return parts + _legs(rng, (0.05, 0.07), 0.12, frame, 0.02)


def _upholstered(paint: np.ndarray, rng: random.Random, seats: int, arm: float) -> list[Part]:
    lift, seat, back = rng.choice((0.04, 0.1, 0.16)), rng.uniform(0.48, 0.58), rng.uniform(0.16, 0.26)
    arms = rng.uniform(0.68, 0.85)
    parts = [block((0, 0.96), (0.01, 0.99), (lift, seat - 0.16), paint * 0.78)]
    parts += [block((0, back), (0.01, 0.99), (lift, 0.94), paint * 0.84)]
    parts += [block(_WHOLE, side, (lift, arms), paint * 0.9) for side in ((0, arm), (1 - arm, 1))]
    for place in _slots((arm, 1 - arm), seats, 0.008):
        parts.append(block((back, 1), place, (seat - 0.15, seat), paint))
        parts.append(block((back - 0.04, back + 0.12), place, (seat + 0.02, 1), paint))
    if seats > 1 and rng.random() < 0.5:
        left = rng.choice((arm + 0.02, 0.8 - arm))
        parts.append(block((back + 0.12, back + 0.26), (left, left + 0.18), (seat, seat + 0.3), _LINEN))
    return parts + _legs(rng, (0.08, arm / 2), lift, _frame(rng), 0.02)


def _couch(paint: np.ndarray, rng: random.Random) -> list[Part]:
    return _upholstered(paint, rng, rng.randint(2, 3), rng.uniform(0.06, 0.11))


def _armchair(paint: np.ndarray, rng: random.Random) -> list[Part]:
    return _upholstered(paint, rng, 1, rng.uniform(0.15, 0.23))


def _chair(paint: np.ndarray, rng: random.Random) -> list[Part]:
    seat = rng.uniform(0.48, 0.56)
    parts = [block(_WHOLE, _WHOLE, (seat - rng.uniform(0.08, 0.13), seat), paint)]
    parts += [block((0, 0.14), post, (seat, 1), paint * 0.85) for post in ((0, 0.14), (0.86, 1))]
    rails = _slots((rng.uniform(0.58, 0.68), 1.02), rng.randint(1, 2), 0.025)
    parts += [block((0.01, 0.13), (0.14, 0.86), rail, paint) for rail in rails]
    return parts + _legs(rng, (0.15, 0.15), seat - 0.05, paint * 0.85)


def _stool(paint: np.ndarray, rng: random.Random) -> list[Part]:
    under = rng.uniform(0.62, 0.8)
    top = rng.choice((block(_WHOLE, _WHOLE, (under, 1), paint), turned([(0.5, under), (0.5, 0.95), (0.44, 1)], paint)))
    if rng.random() < 0.35:
        return [top, turned([(0.42, 0), (0.4, 0.1), (0.14, 0.22), (0.14, under)], paint * 0.85)]
    return [top, *_legs(rng, (0.17, 0.17), under, paint * 0.85, 0.12)]


def _table(paint: np.ndarray, rng: random.Random) -> list[Part]:
    under = rng.uniform(0.84, 0.92)
    if rng.random() < 0.3:
        foot = [(rng.uniform(0.22, 0.3), 0), (0.2, 0.08), (0.07, 0.2), (0.09, under)]
        return [turned([(0.47, under), (0.5, under + 0.03), (0.5, 1)], paint), turned(foot, paint * 0.85)]
    apron = block((0.07, 0.93), (0.07, 0.93), (under - rng.uniform(0.03, 0.12), under), paint * 0.75)
    return [block(_WHOLE, _WHOLE, (under, 1), paint), apron, *_legs(rng, (0.1, 0.1), under, paint * 0.85, 0.04)]


def _drawer(front: float, y: Span, z: Span, paint: np.ndarray) -> list[Part]:
    middle, level = sum(y) / 2, (z[0] + 2 * z[1]) / 3
    handle = block((front, front + 0.04), (middle - 0.04, middle + 0.04), (level - 0.02, level + 0.02), _HANDLE)
    return [block((front - 0.03, front), y, z, paint), handle]


def _desk(paint: np.ndarray, rng: random.Random) -> list[Part]:
    under, width = rng.uniform(0.86, 0.93), rng.uniform(0.24, 0.33)
    drawers, side = rng.choice((((0.02, width), (0.93, 0.98)), ((1 - width, 0.98), (0.02, 0.07))))
    parts = [block(_WHOLE, _WHOLE, (under, 1), paint), block((0.02, 0.06), (0.02, 0.98), (0.5, under), paint * 0.6)]
    parts += [block((0.02, 0.9), support, (0, under), paint * 0.8) for support in (drawers, side)]
    for level in _slots((0.06, under), rng.randint(2, 3), 0.02):
        parts += _drawer(0.93, (drawers[0] + 0.015, drawers[1] - 0.015), level, paint)
    return parts


def _cabinet(paint: np.ndarray, rng: random.Random) -> list[Part]:
    lift, (columns, rows) = rng.uniform(0.04, 0.14), rng.choice(((2, 1), (3, 1), (2, 2), (1, 3), (2, 3)))
    parts = [block((0, 0.93), (0.01, 0.99), (lift, 0.94), paint * 0.8), block(_WHOLE, _WHOLE, (0.94, 1), paint)]
    for column in _slots((0.03, 0.97), columns, 0.012):
        for row in _slots((lift + 0.02, 0.93), rows, 0.016):
            parts += _drawer(0.96, column, row, paint)
    return parts + _legs(rng, (0.12, 0.06), lift, _frame(rng), 0.04)


def _shelf(paint: np.ndarray, rng: random.Random) -> list[Part]:
    thick = rng.uniform(0.03, 0.05)
    levels = np.linspace(0.02, 1 - thick, rng.randint(4, 5)).tolist()
    parts = [block(_WHOLE, side, _WHOLE, paint * 0.9) for side in ((0, thick), (1 - thick, 1))]
    parts += [block(_WHOLE, (thick, 1 - thick), (level, level + thick), paint) for level in levels]
    parts.append(block((0, 0.06), (thick, 1 - thick), (rng.choice((0, 0, 0.25)), 1), paint * 0.7))
    for level, above in pairwise(levels):
        left, count = rng.uniform(0.06, 0.55), rng.randint(2, 5)
        for book in _slots((left, left + 0.075 * count), count, 0.003):
            top = level + (above - level) * rng.uniform(0.65, 0.9)
            parts.append(block((0.15, 0.85), book, (level + thick, top), rng.choice(_SPINES)))
    return parts


def _lamp(paint: np.ndarray, rng: random.Random) -> list[Part]:
    rim, pole = rng.uniform(0.66, 0.76), rng.uniform(0.05, 0.08)
    stand = [(rng.uniform(0.36, 0.48), 0), (0.34, 0.04), (pole, rng.uniform(0.06, 0.16)), (pole, rim)]
    cone, drum = [(0.5, rim), (rng.uniform(0.2, 0.34), 1)], [(0.48, rim), (0.48, 1)]
    globe = [(0.25, rim), (0.5, (2 * rim + 1) / 3), (0.5, (rim + 2) / 3), (0.25, 1)]
    return [turned(stand, paint * 0.85), turned(rng.choice((cone, cone, drum, globe)), paint)]


def _cactus(paint: np.ndarray, rng: random.Random) -> list[Part]:
    rim, girth, leaves = rng.uniform(0.42, 0.54), rng.uniform(0.11, 0.16), np.multiply(_LEAVES, rng.uniform(0.8, 1.2))
    parts = [turned([(rng.uniform(0.3, 0.46), 0), (0.46, rim - 0.08), (0.5, rim - 0.08), (0.5, rim)], paint)]
    if rng.random() < 0.3:
        return [*parts, turned([(0.22, rim), (0.34, rim + 0.15), (0.32, 0.85), (0.14, 1)], leaves)]
    parts.append(turned([(girth, rim), (girth, 0.93), (girth / 2, 1)], leaves))
    for y in rng.sample((0.2, 0.8), rng.randint(1, 2)):
        elbow = rim + rng.uniform(0.08, 0.2)
        parts.append(block((0.44, 0.56), (min(y, 0.5), max(y, 0.5)), (elbow, elbow + 0.09), leaves))
        parts.append(turned([(0.08, elbow), (0.08, elbow + 0.2), (0.04, elbow + 0.25)], leaves, 0.5, y))
    return parts


_BUILDERS: dict[str, Callable[[np.ndarray, random.Random], list[Part]]] = {
    "bed": _bed, "couch": _couch, "armchair": _armchair, "chair": _chair, "stool": _stool, "table": _table,
    "desk": _desk, "cabinet": _cabinet, "shelf": _shelf, "lamp": _lamp, "cactus": _cactus,
}  # fmt: skip
