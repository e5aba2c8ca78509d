"""The tasks. All but MAWPS's wording and MNIST's digits is generated."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from torch import nn

from askwise.concepts.data import ConceptData

SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)  # of the concepts that are corrected


@dataclass(frozen=True)
class Task:
    train: ConceptData
    test: ConceptData
    settings: dict[str, Any]  # of the mixture
    encoder: Callable[[], nn.Module | None] = lambda: None
    steps: int = 1200
    truths: list[str] = field(default_factory=list)
    original: ConceptData | None = None  # the test problems with their own numbers


def _drawn(size: int, draw: Callable[..., None], *details: Any) -> np.ndarray:
    """Drawn at 96 pixels and shrunk, so that edges show positions finer than a pixel."""
    image = Image.new("L", (96, 96))
    draw(ImageDraw.Draw(image), *details)
    return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR), dtype=np.float32)[None] / 255


def _pixels(size: int) -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(size * size, 96), nn.SiLU())


def pendulum(seed: int, rows: int = 3000) -> Task:
    """A pendulum at the angle theta, and a lamp at the angle phi, which does not matter."""

    def draw(pen: ImageDraw.ImageDraw, theta: float, phi: float) -> None:
        x, y = 48 + 38 * math.sin(theta), 44 + 38 * math.cos(theta)
        pen.line((48, 44, x, y), 160, 4)
        pen.ellipse((x - 8, y - 8, x + 8, y + 8), 255)
        x, y = 48 + 38 * math.sin(phi), 44 - 38 * math.cos(phi)
        pen.ellipse((x - 6, y - 6, x + 6, y + 6), 200)

    angles = np.random.default_rng(seed).uniform((-1.5, -0.9), (1.5, 0.9), (rows, 2))
    images = np.stack([_drawn(16, draw, *pair) for pair in angles])
    data = ConceptData(images, angles, 8 * np.sin(angles[:, 0]) + 10, ("theta", "phi"))
    settings = {"experts": 1, "form": "symbolic", "operators": ("add", "sub", "mul", "sin", "cos")}
    return Task(*data.split(0.2, seed), settings, lambda: _pixels(16), 800, ["8*sin(theta) + 10"])


def dsprites(seed: int, rows: int = 4000) -> Task:
    """Sprites in the manner of dSprites: three shapes, at any size, angle and place."""

    def draw(pen: ImageDraw.ImageDraw, x: float, y: float, sides: int, radius: float, angle: float) -> None:
        pen.regular_polygon((16 + 64 * x, 16 + 64 * y, radius), int(sides), int(angle), 255)

    rng = np.random.default_rng(seed)
    places = rng.random((rows, 2))
    looks = zip(rng.choice((3, 4, 24), rows), rng.uniform(9, 15, rows), rng.uniform(0, 360, rows), strict=True)
    images = np.stack([_drawn(16, draw, *place, *look) for place, look in zip(places.tolist(), looks, strict=True)])
    target = np.exp(np.sin(math.tau * places[:, 0]) + np.cos(math.tau * places[:, 1]))
    operators = ("add", "mul", "sin", "cos", "exp")
    settings = {"experts": 1, "form": "symbolic", "operators": operators, "effort": 5.0}
    data = ConceptData(images, places, target, ("x", "y"), "value")
    return Task(*data.split(0.2, seed), settings, lambda: _pixels(16), 1000, ["exp(sin(2*pi*x) + cos(2*pi*y))"])


def arithmetic(seed: int, digits: np.ndarray, labels: np.ndarray, rows: int = 8000) -> Task:
    """Two digits (rows, side, side) with a drawn sign between them. No digit's image is in both parts."""
    strokes = ([(-1, 0, 1, 0), (0, -1, 0, 1)], [(-1, 0, 1, 0)], [(-1, -1, 1, 1), (-1, 1, 1, -1)], [(-0.6, 1, 0.6, -1)])
    rng, side = np.random.default_rng(seed), digits.shape[-1]

    def draw(pen: ImageDraw.ImageDraw, sign: int) -> None:
        centre, reach = np.tile(rng.uniform(42, 54, 2), 2), rng.uniform(20, 32)
        for stroke in strokes[sign]:
            pen.line((centre + reach * np.array(stroke) + rng.normal(0, 2, 4)).tolist(), 255, int(rng.integers(7, 12)))

    def part(pool: np.ndarray, count: int) -> ConceptData:
        pairs, signs = rng.choice(pool, (count, 2)), rng.integers(4, size=count)
        drawn = np.concatenate([_drawn(side, draw, sign) for sign in signs])
        a, b = labels[pairs].T.astype(float)
        images = np.stack([digits[pairs[:, 0]], drawn, digits[pairs[:, 1]]], axis=1).astype(np.float32)
        return ConceptData(images, np.column_stack([a, b]), np.choose(signs, [a + b, a - b, a * b, a / b]), ("a", "b"))

    def panels() -> nn.Module:
        return nn.Sequential(nn.Flatten(2), nn.Linear(side * side, 96), nn.SiLU(), nn.Linear(96, 32), nn.SiLU())

    held, rest = np.split(rng.permutation(np.flatnonzero(labels > 0)), [np.count_nonzero(labels) // 5])
    settings = {"experts": 4, "form": "symbolic"}
    return Task(part(rest, rows), part(held, rows // 4), settings, panels, 2000, ["a + b", "a - b", "a*b", "a/b"])


def mnist_arithmetic(seed: int, folder: Path) -> Task:
    table = np.loadtxt(folder / "mnist_5k.csv.gz", delimiter=",", dtype=np.float32)
    return arithmetic(seed, table[:, :-1].reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)) / 255, table[:, -1])


def attributes(seed: int, known: int = 112, rows: int = 6000) -> Task:
    """40 classes, each with its own 112 binary attributes, seen through a noisy random layer. `known` are named."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(40, size=rows)
    concepts = ((rng.random((40, 112)) < 0.3)[classes] ^ (rng.random((rows, 112)) < 0.02)).astype(float)
    inputs = np.tanh((concepts - 0.3) @ rng.normal(0, 0.2, (112, 64))) + rng.normal(0, 0.7, (rows, 64))
    names = tuple(f"has_{index}" for index in range(112))
    data = ConceptData(inputs, concepts, classes, names, "kind", tuple(map(str, range(40))))
    data = replace(data, concepts=concepts[:, :known], concept_names=names[:known])
    return Task(*data.split(0.25, seed), {"experts": 4, "form": "linear"}, steps=600)
