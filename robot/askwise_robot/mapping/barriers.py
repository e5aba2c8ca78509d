"""The points that a body must not touch, and why."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Barrier(IntEnum):
    """Why the body may not be at a point."""

    STRUCK = 0  # a camera has seen something there
    SCANNED = 1  # a laser has
    FELT = 2  # a bumper or a cliff sensor has found something
    DROP = 3
    KEPT_OUT = 4  # by a zone
    DARK = 5  # the floor was looked at, and gave no depth
    NO_FLOOR = 6  # the floor has not been seen
    NO_HEIGHTS = 7  # some of the body's height has not been seen

    @property
    def is_doubt(self) -> bool:
        """Whether nothing is known to be there, so that a look or a person's word may open the way."""
        return self >= Barrier.DARK


class Barriers(NamedTuple):
    """Points, each with its reason.

    Attributes:
        points: Rows of x and y.
        kinds: The `Barrier` of each, as a number.
    """

    points: np.ndarray
    kinds: np.ndarray

    @classmethod
    def of_kind(cls, points: np.ndarray, kind: Barrier) -> "Barriers":
        """Points that all have one reason."""
        return cls(points, np.full(len(points), kind.value))

    @classmethod
    def joined(cls, parts: "list[Barriers]") -> "Barriers":
        """All the points of several."""
        return cls(np.concatenate([part.points for part in parts]), np.concatenate([part.kinds for part in parts]))

    @property
    def certain(self) -> np.ndarray:
        """Which of them are no mere doubt."""
        return self.kinds < Barrier.DARK.value
