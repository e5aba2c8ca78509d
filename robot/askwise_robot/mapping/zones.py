"""What people say about a part of the floor: keep out of it, or it is clear although no sensor has shown that."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from askwise.errors import InputError

_SPACING = 0.025  # metres between the points of an outline
_MOST_CORNERS = 100
_LONGEST_OUTLINE = 400.0  # metres
_MOST_ZONES = 1000


@dataclass(frozen=True, eq=False)
class Zone:
    """A part of the floor, in the odometry frame. Make one with `polygon` or `of_points`.

    Attributes:
        corners: Of its polygon, as rows of x and y. A zone that was made of points has none.
        outline: Points along its edge, so that even a zone as thin as a pane of glass is in the way.
        clear: True if a person has said that it is clear, and false if the robot must keep out.
    """

    corners: np.ndarray
    outline: np.ndarray
    clear: bool = False

    @classmethod
    def polygon(cls, corners: ArrayLike, clear: bool = False) -> "Zone":
        """Raises `InputError` unless `corners` are those of a polygon that could lie in a building."""
        points = np.array(corners, float)
        if points.ndim != 2 or points.shape[1] != 2 or not 3 <= len(points) <= _MOST_CORNERS:
            raise InputError(f"a zone needs 3 to {_MOST_CORNERS} corners, each with an x and a y.")
        if not np.isfinite(points).all():
            raise InputError("a zone's corners must be finite numbers.")
        edges = list(zip(points, np.roll(points, -1, axis=0), strict=True))
        if sum(math.dist(a, b) for a, b in edges) > _LONGEST_OUTLINE:
            raise InputError(f"a zone may be at most {_LONGEST_OUTLINE:g} m round.")
        outline = [np.linspace(a, b, 2 + int(math.dist(a, b) / _SPACING)) for a, b in edges]
        return cls(points, np.concatenate(outline), clear)

    @classmethod
    def of_points(cls, points: ArrayLike) -> "Zone":
        """A zone to keep out of, from the centres of a mask's cells."""
        return cls(np.zeros((0, 2)), np.array(points, float).reshape(-1, 2))

    @property
    def is_drawn_keep_out(self) -> bool:
        """Whether it is a polygon to keep out of. A mask's zone is not, and is placed anew by its own frame."""
        return bool(len(self.corners)) and not self.clear

    def near(self, place: np.ndarray, metres: float) -> bool:
        """Whether any of it may lie within a square of that half-width about `place`."""
        extent = self.corners if len(self.corners) else self.outline
        if not len(extent):
            return False
        return bool((extent.min(0) < place + metres).all() and (extent.max(0) > place - metres).all())

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Which points lie inside its polygon, by the even-odd rule."""
        inside = np.zeros(np.broadcast(x, y).shape, bool)
        for (x0, y0), (x1, y1) in zip(self.corners, np.roll(self.corners, -1, axis=0), strict=True):
            if y0 != y1:
                inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
        return inside


class Zones:
    """The zones in force, by name.

    Attributes:
        unconfirmed: Keep-out zones that may no longer lie where they were meant to, and are not in force. The robot
            drives nowhere until each has been put again or removed.
    """

    def __init__(self) -> None:
        self.unconfirmed: dict[str, Zone] = {}
        self._zones: dict[str, Zone] = {}
        self._travelled: dict[str, float] = {}  # metres, since each zone that is clear was given

    def __iter__(self) -> Iterator[tuple[str, Zone]]:
        return iter(self._zones.items())

    def put(self, name: str, zone: Zone) -> None:
        """Add a zone, or replace the one of that name."""
        names = self._zones.keys() | self.unconfirmed.keys()
        if name not in names and len(names) >= _MOST_ZONES:
            raise InputError(f"there are already {_MOST_ZONES} zones. Remove one first.")
        self.remove(name)
        self._zones[name] = zone
        if zone.clear:
            self._travelled[name] = 0.0

    def remove(self, name: str) -> bool:
        """False if there was no zone of that name."""
        self._travelled.pop(name, None)
        return (self._zones.pop(name, None) or self.unconfirmed.pop(name, None)) is not None

    def lose_frame(self) -> None:
        """Odometry has lost track of the building. No word that floor is clear holds, and no keep-out zone is sure."""
        for name, zone in list(self._zones.items()):
            if zone.clear:
                self.remove(name)
            elif zone.is_drawn_keep_out:
                self.unconfirmed[name] = self._zones.pop(name)

    @property
    def doubt(self) -> str:
        """Why the robot must not drive, or "" if no zone is unconfirmed."""
        if not self.unconfirmed:
            return ""
        return (
            "odometry has restarted or the robot was carried, so its keep-out zones may be in the wrong place. "
            "Confirm or remove each one in the console's Zones tab, or with set_zone"
        )

    def age(self, metres: float, limit: float) -> None:
        """The robot has travelled on. Odometry drifts, so a word that floor is clear lapses after `limit` metres."""
        for name in list(self._travelled):
            self._travelled[name] += metres
            if self._travelled[name] >= limit:
                self.remove(name)
