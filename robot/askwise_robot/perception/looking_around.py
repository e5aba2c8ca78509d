"""Gathering a panorama on a robot whose cameras do not see all round: it turns on the spot, and ends as it began."""

import math
from collections.abc import Sequence

import numpy as np

from askwise.errors import InputError
from askwise_policies.geometry import Pose, wrap_angle
from askwise_robot.perception.sensors import Camera, Sight

_MOST_STOPS = 12
_OVERLAP = 0.03  # share of the image's width, at each side, given up because no turn is exact


class LookAround:
    """Give it what the cameras see at each stop, until it asks for no further turn."""

    def __init__(self) -> None:
        self._seen: list[tuple[Pose, Sequence[Sight]]] = []
        self._stops = 0

    def add(self, pose: Pose, sights: Sequence[Sight]) -> float | None:
        """The next turn, anticlockwise from `pose`."""
        self._stops = self._stops or stops_needed([sight.camera for sight in sights])
        self._seen.append((pose, sights))
        if self._stops == 1 or len(self._seen) > self._stops:
            return None
        return wrap_angle(self._seen[0][0].yaw + len(self._seen) * math.tau / self._stops - pose.yaw)

    def sights(self) -> list[Sight]:
        """As if from cameras on the robot as it stands now, the newest first. Those replace the first stop's."""
        (now, newest), between = self._seen[-1], self._seen[1:-1]
        earlier = [s._replace(camera=_moved(s.camera, then.relative_to(now))) for then, seen in between for s in seen]
        return [*newest, *earlier]


def stops_needed(cameras: Sequence[Camera]) -> int:
    """The fewest evenly spaced headings from which the cameras see the whole horizon."""
    for stops in range(1, _MOST_STOPS + 1):
        turned = [_moved(camera, Pose(yaw=stop * math.tau / stops)) for stop in range(stops) for camera in cameras]
        if _sees_all_round(turned, _OVERLAP if stops > 1 else 0.0):
            return stops
    raise InputError(f"the cameras are too narrow to see all round in {_MOST_STOPS} turns. Check CameraInfo and mounts")


def _moved(camera: Camera, base: Pose) -> Camera:
    cos, sin = math.cos(base.yaw), math.sin(base.yaw)
    move = np.array([[cos, -sin, 0, base.x], [sin, cos, 0, base.y], [0, 0, 1, 0], [0, 0, 0, 1]])
    return camera._replace(mount=move @ camera.mount)


def _sees_all_round(cameras: Sequence[Camera], overlap: float) -> bool:
    headings = np.radians(np.arange(360) + 0.5)
    horizon, seen = np.column_stack([np.cos(headings), np.sin(headings), np.zeros(360)]), np.zeros(360, bool)
    for camera in cameras:
        right, _, forward = (horizon @ camera.mount[:3, :3]).T
        off_centre = np.abs(camera.cx + camera.fx * right / np.maximum(forward, 1e-9) - 0.5)
        seen |= (forward > 0) & (off_centre <= 0.5 - overlap)
    return bool(seen.all())
