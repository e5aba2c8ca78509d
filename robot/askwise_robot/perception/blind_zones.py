"""What a robot's sensors cannot see from where they are mounted, and what would close that."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from askwise_robot.control.settings import DriveSettings
from askwise_robot.perception.sensors import Camera, parse_mount

_AHEAD = np.arange(0, 4, 0.02)  # metres from the base frame at which the way ahead is sampled
_TILTS = sorted(range(-45, 76, 5), key=abs)  # degrees downwards, the smallest change first
_DRAWN = (-0.8, 2.4)  # metres behind and ahead
_COARSE = 0.06  # metres
_COLUMN, _ROWS = 0.05, 10


class BlindZones:
    """The robot drives only where it has seen the floor and all of its height, or where it was put down.

    So both must come into view within `clear_start` of its front. From there on it remembers what it has seen.

    Args:
        cameras: The depth cameras that the driver reads.
        laser_height: Metres above the floor, or None if it has no laser.
        settings: Its shape, the cameras' least range, and what its owner has declared.
    """

    def __init__(self, cameras: Sequence[Camera], laser_height: float | None, settings: DriveSettings) -> None:
        self._cameras = list(cameras)
        self._laser_height = laser_height
        self._settings = settings
        self._body = settings.body()
        self._heights = np.linspace(settings.min_obstacle_height, settings.max_obstacle_height, 12)
        self.floor_from, self.height_from = self._seen_from(0.0)  # metres from its front
        # The way is as wide as the body, and the map's cells and the camera's pixels each cost a little at its edges.
        edge = self._body.half_width + settings.side_margin
        self._floor_gap, self._height_gap = np.max([self._seen_from(y) for y in (-edge, 0.0, edge)], 0) + _COARSE

    @property
    def needed(self) -> float:
        """Metres from its body that must be clear for it to set off, given what has been declared."""
        scanned = self._settings.laser_is_enough and self._laser_height is not None
        return float(max(0.0 if self._settings.no_drops else self._floor_gap, 0.0 if scanned else self._height_gap))

    @property
    def closed(self) -> bool:
        """Whether the clear space at the start reaches what the sensors see, so that the robot can set off."""
        return self.needed <= self._settings.clear_start

    def remedies(self) -> list[str]:
        """Changes of which each alone would let it set off. Each has been tried on this geometry."""
        if self.closed:
            return []
        found = [*self._other_mounts(), *self._declarations()]
        if math.isfinite(self.needed):
            metres = math.ceil(10 * self.needed) / 10
            found.append(f"raise clear_start to {metres:.1f}, and always start it with that much clear floor all round")
        return found

    def side_view(self) -> list[str]:
        """Lines of text, with the robot facing right. The last rows are the floor and a scale."""
        x, top = self._columns(), self._settings.max_obstacle_height
        gaps, lines = self._body.gaps(np.column_stack([x, 0 * x])), []
        for z in np.linspace(top, 0, _ROWS + 1):
            scanned = self._laser_height is not None and z > 0 and abs(z - self._laser_height) <= top / _ROWS / 2
            marks = np.where(self._seen(x, 0.0, z), ".", "-" if scanned else self._unseen_marks(gaps))
            lines.append(f"{f'{z:.2f} m' if z else 'floor':>7} " + "".join(np.where(gaps <= 0, "#", marks)))
        return [*lines, self._scale()]

    def top_view(self) -> list[str]:
        """The same from above, where a place counts as seen only with its floor and all of the robot's height."""
        x, lines = self._columns(), []
        for y in np.linspace(0.75, -0.75, _ROWS + 1):
            gaps = self._body.gaps(np.column_stack([x, y + 0 * x]))
            seen = self._seen(x, y, np.append(self._heights, 0.0)[:, None]).all(0)
            lines.append(
                f"{y:+5.2f} m " + "".join(np.where(gaps <= 0, "#", np.where(seen, ".", self._unseen_marks(gaps))))
            )
        return [*lines, self._scale()]

    def _seen_from(self, y: float) -> tuple[float, float]:
        """On the line at `y`, the metres from the body at which the floor, and all heights, come into view."""
        gaps = self._body.gaps(np.column_stack([_AHEAD, y + 0 * _AHEAD])).clip(0)
        floor = gaps[self._seen(_AHEAD, y, 0.0)].min(initial=math.inf)
        height = np.where(self._seen(_AHEAD, y, self._heights[:, None]), gaps, math.inf).min(1).max()
        return float(floor), float(height)

    def _seen(self, x: np.ndarray, y: float, z: np.ndarray | float) -> np.ndarray:
        points = np.stack(np.broadcast_arrays(x, y, z), axis=-1)
        seen = np.zeros(points.shape[:-1], bool)
        for camera in self._cameras:
            right, down, depth = np.moveaxis((points - camera.mount[:3, 3]) @ camera.mount[:3, :3], -1, 0)
            column = camera.cx + camera.fx * right / np.maximum(depth, 1e-6)
            row = camera.cy + camera.fy * down / np.maximum(depth, 1e-6)
            seen |= (depth > self._settings.blind_range) & (np.abs(column - 0.5) < 0.5) & (np.abs(row - 0.5) < 0.5)
        return seen

    def _other_mounts(self) -> Iterator[str]:
        if not self._cameras:
            yield "give the driver a depth camera"
            return
        camera, *others = self._cameras
        height, top = camera.mount[2, 3], self._settings.max_obstacle_height
        if tilt := next((one for one in _TILTS if self._closed_by([_moved(camera, height, one), *others])), None):
            yield f"tilt the camera {abs(tilt)} degrees further {'down' if tilt > 0 else 'up'}"
        heights = sorted(np.arange(0.1, top + 0.01, 0.1), key=lambda other: abs(other - height))
        for other in heights:
            if self._closed_by([_moved(camera, other, 0), *others]):
                yield f"mount the camera {other:.1f} m above the floor"
                break
        for other, tilt in ((other, tilt) for other in (height, *heights) for tilt in _TILTS):
            if self._closed_by([*self._cameras, _moved(camera, other, tilt)]):
                way = f"tilted {abs(tilt)} degrees further {'down' if tilt > 0 else 'up'}" if tilt else "tilted alike"
                yield f"add a second such camera in other_cameras, {other:.1f} m above the floor and {way}"
                break

    def _declarations(self) -> Iterator[str]:
        clear, settings, needs = self._settings.clear_start, self._settings, []
        if self._floor_gap > clear and not settings.no_drops:
            needs.append("no_drops, if the building has no stairs or steps down")
        if self._height_gap > clear and not (settings.laser_is_enough and self._laser_height is not None):
            if self._laser_height is None:
                return
            needs.append("laser_is_enough, if all that it could hit crosses the laser's plane")
        yield f"declare {', and '.join(needs)}"

    def _closed_by(self, cameras: Sequence[Camera]) -> bool:
        return BlindZones(cameras, self._laser_height, self._settings).closed

    def _unseen_marks(self, gaps: np.ndarray) -> np.ndarray:
        return np.where(gaps <= self._settings.clear_start, "o", "X")

    def _columns(self) -> np.ndarray:
        return np.arange(*_DRAWN, _COLUMN)

    def _scale(self) -> str:
        return " " * (8 + round(-_DRAWN[0] / _COLUMN)) + "".join(f"{f'|{x:g} m':10}" for x in np.arange(0, 2.1, 0.5))


def _moved(camera: Camera, height: float, degrees: float) -> Camera:
    """At another height, and tilted further down."""
    mount = parse_mount(f"0 0 0 0 {math.radians(degrees)} 0") @ camera.mount
    mount[:3, 3] = *camera.mount[:2, 3], height
    return camera._replace(mount=mount)
