"""The robot's outline, and how far it can go among points. The waypoint finder and the driver both measure here."""

import json
import math

import numpy as np
from scipy.spatial import ConvexHull, QhullError

_SLACK = 0.05  # metres that a planned path leaves for noise and imperfect steering, beyond the driver's margin
_LEAST_MARGIN = 0.005
_TURN_STEP = math.radians(2)
_NEXT_FEW = 4  # poses


def free_run(along: np.ndarray, aside: np.ndarray, radius: float | np.ndarray) -> np.ndarray:
    """For each point, the metres that a circle can go before it touches that point; infinite if it never does."""
    margin = radius**2 - aside**2
    return np.where((along > 0) & (margin > 0), along - np.sqrt(margin.clip(0)), math.inf)


class Footprint:
    """A circle, or the convex hull of `corners`. Points are rows of x and y in the base frame."""

    def __init__(self, radius: float, corners: str, side_margin: float, stop_margin: float) -> None:
        self._side = side_margin
        self._ahead = self._short = max(stop_margin, side_margin)
        self._edges: np.ndarray | None = None  # rows of an outward normal and an offset
        self._corners = np.zeros(0, complex)
        self.front = self.half_width = radius
        self.radius = radius  # of the circle that it sweeps as it turns
        if corners.strip():
            try:
                hull = ConvexHull(np.array(json.loads(corners), float))
            except (ValueError, TypeError, IndexError, QhullError):
                hull = None
            if hull is None or hull.ndim != 2 or hull.equations[:, 2].max() >= 0:
                raise ValueError(f"footprint must be corners around the base frame, as [[x, y], ...], not {corners!r}")
            self._edges, self.radius = hull.equations, float(np.hypot(*hull.points.T).max())
            self._corners = hull.points[hull.vertices] @ (1, 1j)
            self.front, self.half_width = float(self._corners.real.max()), float(np.abs(self._corners.imag).max())
            # It stops where its furthest corner can still swing round.
            self._short = max(self._ahead, self.radius + side_margin + _SLACK / 2 - self.front)

    @property
    def round(self) -> bool:
        """Whether the outline is a circle."""
        return self._edges is None

    @property
    def stop_margin(self) -> float:
        """The metres that it keeps free ahead, beyond the margin that it keeps all round."""
        return self._short - self._side

    @property
    def clearance(self) -> float:
        """Metres from obstacles at which a planned path can be driven, and the robot can turn anywhere on it."""
        return round(self.radius + self._side + _SLACK, 6)

    @property
    def standoff(self) -> float:
        """The further metres that such a path leaves free ahead of its end."""
        return round(self._ahead + _SLACK, 6)

    def gaps(self, points: np.ndarray) -> np.ndarray:
        """Metres from the outline to each point; negative inside it."""
        if self._edges is None:
            return np.asarray(np.hypot(points[:, 0], points[:, 1]) - self.radius)
        return np.asarray(self._beyond_edges(points[:, 0], points[:, 1]).max(-1))

    def distances(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Like `gaps`, but exact round a corner too, where that gives less. Inside the outline it is zero."""
        if self._edges is None:
            return np.asarray(np.maximum(np.hypot(x, y) - self.radius, 0.0))
        sides, apart = np.roll(self._corners, -1) - self._corners, (x + 1j * y)[..., None] - self._corners
        nearest = np.abs(apart - sides * (apart / sides).real.clip(0, 1)).min(-1)
        return np.where(self._beyond_edges(x, y).max(-1) > 0, nearest, 0.0)

    def reach_towards(self, bearing: float) -> float:
        """Metres from the base frame to the outline."""
        if self._edges is None:
            return self.radius
        closing = self._edges[:, 0] * math.cos(bearing) + self._edges[:, 1] * math.sin(bearing)
        return float((-self._edges[closing > 1e-9, 2] / closing[closing > 1e-9]).min())

    def touches(self, points: np.ndarray, places: np.ndarray, facings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each point, the first pose at which the body's margin touches it, and its gap from the next few poses.

        The poses are complex `places` and `facings` in the points' frame, from where it stands. For a point that
        is never touched, the first is their count.
        """
        apart = (points[:, 0] + 1j * points[:, 1])[:, None] - places
        if self._edges is None:
            gaps = np.abs(apart) - self.radius
        else:
            apart *= facings.conj()
            gaps = np.max([x * apart.real + y * apart.imag + offset for x, y, offset in self._edges], axis=0)
        touched = gaps < np.minimum(self._margin_at(float(gaps[:, 0].min())), gaps[:, :1] - 1e-3)
        return np.where(touched.any(1), touched.argmax(1), len(places)), gaps[:, :_NEXT_FEW].min(1)

    def room_ahead(self, points: np.ndarray) -> tuple[float, int]:
        """Metres that it can drive straight on and keep its margins, and the point that limits them."""
        if not len(points):
            return math.inf, -1
        x, y, side = points[:, 0], points[:, 1], self._margin(points)
        if self._edges is None:
            runs = free_run(x, y, self.radius + side)
        else:
            beyond, forward = self._beyond_edges(x, y) - side, self._edges[:, 0]
            runs = (beyond[:, forward > 1e-9] / forward[forward > 1e-9]).max(1)
            touches = (beyond - runs[:, None] * forward).max(1) < 1e-9
            runs = np.where(touches & ((runs > 0) | (x > 0)), runs, math.inf)
        nearest = int(runs.argmin())
        return float(runs[nearest]) - (self._short - side), nearest

    def in_turn(self, points: np.ndarray, angle: float) -> int:
        """A point that a turn on the spot would touch, or -1. What lies inside a circle may be beside any corner."""
        reach = np.hypot(points[:, 0], points[:, 1])
        near = np.flatnonzero(reach < self.radius + (0 if self._edges is None else self._side))
        if len(near) and self._edges is not None:
            turns = np.linspace(0, angle, 2 + int(abs(angle) / _TURN_STEP))[1:, None]
            cos, sin, x, y = np.cos(turns), np.sin(turns), points[near, 0], points[near, 1]
            gaps = self._beyond_edges(cos * x + sin * y, cos * y - sin * x).max(-1).min(0)
            near = near[gaps < self._margin(points[near])]
        return int(near[reach[near].argmin()]) if len(near) else -1

    def _margin(self, points: np.ndarray) -> float:
        return self._margin_at(float(self.gaps(points).min()))

    def _margin_at(self, gap: float) -> float:
        """A robot that already stands too near something may move along it."""
        return min(self._side, max(gap - 2 * _LEAST_MARGIN, _LEAST_MARGIN))

    def _beyond_edges(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        assert self._edges is not None
        return np.asarray(x[..., None] * self._edges[:, 0] + y[..., None] * self._edges[:, 1] + self._edges[:, 2])
