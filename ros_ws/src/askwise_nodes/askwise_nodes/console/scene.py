"""What a robot has sensed in one episode, as plain JSON for a page to draw. It holds nothing about the goal."""

import cmath
import io
import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from askwise.errors import InputError
from askwise.io import limits
from askwise.journal.messages import SOURCES
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.surroundings import sensed_from_message
from askwise_robot.pointing.viewpoints import SeenGraph

Point = tuple[float, float]
_STOREY = 1.5  # metres up or down from which a place that is out of sight is on another floor
_UNSURE, _OCCUPIED = 50, 65  # of a cell
_INKS = (0, 0, 0, 255, 255, 255, 240, 232, 205, 62, 72, 82)  # unseen, which is transparent; floor; unsure; obstacle
_FARTHEST = 20.0  # metres to which a line of sight is followed
_BESIDE = 3.0  # metres from a click, within which a viewpoint may be meant


def points(given: Any) -> list[Point]:
    """Point messages from above."""
    return [(round(p.x, 3), round(p.y, 3)) for p in given if math.isfinite(p.x) and math.isfinite(p.y)]


def _kind_of(zone: Any) -> str:
    return {zone.CLEAR: "clear", zone.UNCONFIRMED: "unconfirmed"}.get(zone.kind, "keep-out")


def plan(candidate: Any) -> list[Point]:
    """A candidate message's path from above: metres ahead and to the left."""
    return points(pose.position for pose in candidate.path)


def yaw_of(pose: Any) -> float:
    q = pose.orientation
    return math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2)


def level(pose: Any) -> list[float]:
    """x, y and yaw."""
    return [
        round(value, 4) if math.isfinite(value) else 0.0 for value in (pose.position.x, pose.position.y, yaw_of(pose))
    ]


class Floor:
    """An OccupancyGrid, cut to the part that has been sensed."""

    def __init__(self, grid: Any) -> None:
        info = grid.info
        if len(grid.data) != info.width * info.height or not 0 < info.resolution < math.inf:
            raise InputError(
                f"a map of {info.width}x{info.height} cells of {info.resolution:g} m has {len(grid.data)}."
            )
        cells = np.asarray(grid.data, np.int8).reshape(info.height, info.width)
        rows, columns = (np.flatnonzero((cells >= 0).any(axis)) for axis in (1, 0))
        bottom, top, left, right = (rows[0], rows[-1] + 1, columns[0], columns[-1] + 1) if len(rows) else (0, 0, 0, 0)
        self.cells, self.resolution = cells[bottom:top, left:right], float(info.resolution)
        self.origin = level(info.origin)
        self.box = [round(float(edge) * self.resolution, 3) for edge in (left, bottom, right - left, top - bottom)]

    def at(self, x: float, y: float) -> int:
        """The cell at a point of the odometry frame."""
        return int(self._cells_at(np.array([complex(x, y)]))[0])

    def first_obstacle(self, start: complex, end: complex) -> complex | None:
        """On the straight line between two points of the odometry frame."""
        line = np.linspace(start, end, 2 + int(2 * abs(end - start) / self.resolution))
        hits = line[self._cells_at(line) >= _OCCUPIED]
        return complex(hits[0]) if len(hits) else None

    def _cells_at(self, spots: np.ndarray) -> np.ndarray:
        on_grid = (spots - complex(*self.origin[:2])) * cmath.rect(1, -self.origin[2]) - complex(*self.box[:2])
        rows, columns = np.floor(np.array([on_grid.imag, on_grid.real]) / self.resolution)
        inside = (rows >= 0) & (rows < self.cells.shape[0]) & (columns >= 0) & (columns < self.cells.shape[1])
        found = np.full(len(spots), -1)
        found[inside] = self.cells[rows[inside].astype(int), columns[inside].astype(int)]
        return found

    @cached_property
    def has_unsure_cells(self) -> bool:
        return bool(((self.cells >= _UNSURE) & (self.cells < _OCCUPIED)).any())

    @cached_property
    def outline(self) -> list[Point]:
        """The sensed floor's farthest points in 16 directions, in the odometry frame, so that a page can fit it."""
        rows, columns = np.nonzero((self.cells[::2, ::2] >= 0) & (self.cells[::2, ::2] < _OCCUPIED))
        cells = complex(*self.box[:2]) + 2 * self.resolution * (columns + 1j * rows)
        turns = np.exp(1j * math.tau * np.arange(16 if len(cells) else 0) / 16)
        ends = [
            complex(*self.origin[:2]) + cells[(cells * turn).real.argmax()] * np.exp(1j * self.origin[2])
            for turn in turns
        ]
        return [(round(float(end.real), 2), round(float(end.imag), 2)) for end in ends]

    @cached_property
    def png(self) -> bytes:
        image = Image.fromarray(np.digitize(self.cells, (0, _UNSURE, _OCCUPIED)).astype(np.uint8))
        packed = io.BytesIO()
        image.putpalette(_INKS)
        image.save(packed, "PNG", transparency=0)
        return packed.getvalue()


class Panorama:
    def __init__(self, message: Any) -> None:
        self.id, self.jpeg = str(message.observation_id), bytes(message.image[0].data) if message.image else b""
        self.landmarks = [
            {"name": name, "at": at, "room": position.z == 0}
            for name, position in zip(message.landmarks, message.positions, strict=False)
            for at in points([position])
        ]
        self.shape: dict[str, Any] | None = None
        if not self.jpeg:
            return
        try:
            width, height = Image.open(io.BytesIO(self.jpeg), formats=("JPEG",)).size  # from the header alone
        except (OSError, Image.DecompressionBombError):
            raise InputError("its panorama is not a JPEG.") from None
        if width * height > limits.MAX_PIXELS or not (0 <= message.horizon <= 1 and 0 < message.eye_height < math.inf):
            raise InputError("its panorama is too large, or lacks its horizon or the camera's height.")
        self.shape = {"width": width, "height": height, "horizon": message.horizon, "eye_height": message.eye_height}


class Scene:
    """The map of a HelpRequest or a RunState, either of which holds its pose, surroundings, views and steps."""

    def __init__(self, message: Any) -> None:
        self.message = message
        self.observation_id = str(message.observation_id)
        floor = Floor(message.surroundings.floor[0]) if message.surroundings.floor else None
        self.floor = floor if floor and floor.cells.size else None

    def viewpoint_for(self, position: Sequence[float] | None, direction: Sequence[float] | None) -> str | None:
        """The viewpoint nearest to a click, on the robot's side of whatever was clicked, such as a piece of furniture.

        The click is given as to `point_at`. None leaves the choice to the navigator, which knows no floor here.
        """
        around, floor = self.message.surroundings, self.floor
        if not (floor and around.places):
            return None
        x, y, yaw = level(self.message.pose)
        here = complex(x, y)
        if direction:
            heading, rise, eye_height = direction
            metres = min(abs(eye_height / rise), _FARTHEST) if rise < 0 else _FARTHEST
            end = here + cmath.rect(metres, yaw + heading)
            hit = floor.first_obstacle(here, end)
            target = end if hit is None else hit - cmath.rect(2 * floor.resolution, yaw + heading)
        elif position:
            target = here + complex(*position) * cmath.rect(1, yaw)
        else:
            return None
        places = {p.id: complex(p.position.x, p.position.y) for p in around.places if p.id in self._reachable}
        near = sorted((abs(at - target), name) for name, at in places.items() if abs(at - target) < _BESIDE)
        in_the_open = (name for _, name in near if floor.first_obstacle(places[name], target) is None)
        return next(in_the_open, near[0][1] if near else None)

    def describe(self, panorama: Panorama | None, way: Any = ()) -> dict[str, Any]:
        """`panorama` is this observation's, if it has come."""
        message, around, floor = self.message, self.message.surroundings, self.floor
        places = {
            index: {
                "id": p.id,
                "at": at,
                "caption": p.caption,
                "in_sight": p.in_sight and p.id in self._reachable,
                "in_view": p.id in self._in_view,
                "visited": p.visited,
            }
            for index, p in enumerate(around.places)
            for at in points([p.position])
            if p.in_sight or abs(p.position.z - message.pose.position.z) < _STOREY
        }
        edges = zip(around.edges[::2], around.edges[1::2], strict=False)
        view = {"url": f"scenes/{panorama.id}/panorama", **panorama.shape} if panorama and panorama.shape else None
        return {
            "pose": level(message.pose),
            "floor": floor
            and {
                "url": f"scenes/{self.observation_id}/floor",
                "origin": floor.origin,
                "box": floor.box,
                "outline": floor.outline,
                "unsure": floor.has_unsure_cells,
            },
            "panorama": view,
            "landmarks": panorama.landmarks if panorama else [],
            "places": list(places.values()),
            "edges": [(places[a]["at"], places[b]["at"]) for a, b in edges if a in places and b in places],
            "views": [
                {"heading": one.heading, "caption": one.caption}
                for one in message.views
                if one.caption and abs(one.elevation) < 0.1 and math.isfinite(one.heading)
            ],
            "trail": [{"source": source_of(step), "path": points(step.path)} for step in message.steps],
            "way": points(way),
            "zones": [
                {"id": zone.id, "kind": _kind_of(zone), "corners": corners}
                for zone in around.zones
                if (corners := points(zone.corners))
            ],
        }

    @cached_property
    def _reachable(self) -> Collection[str]:
        """A viewpoint can be in sight when the way to it is not, and is then not offered."""
        around = self.message.surroundings
        with suppress(InputError):
            if around.places and isinstance(graph := sensed_from_message(around), SeenGraph):
                return graph.in_sight(pose_from_message(self.message.pose)).lengths
        return ()

    @cached_property
    def _in_view(self) -> Collection[str]:
        """The viewpoints to mark on the panorama. A lasting map also offers those behind walls."""
        here = complex(*level(self.message.pose)[:2])
        offered = (one for one in self.message.surroundings.places if one.in_sight and one.id in self._reachable)
        return {
            one.id
            for one in offered
            if abs((there := complex(one.position.x, one.position.y)) - here) < _FARTHEST
            and not (self.floor and self.floor.first_obstacle(here, there) is not None)
        }


def source_of(step: Any) -> str:
    return SOURCES[step.source] if step.source < len(SOURCES) else "policy"
