"""The look from which a robot makes one observation. The perceiver and the lock-step robot both run it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from askwise.errors import InputError
from askwise_policies import Candidate, View
from askwise_policies.geometry import Pose, wrap_angle
from askwise_robot.action_spaces.proposing import Proposer
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.perception.memory import seen_from
from askwise_robot.perception.sensors import Camera, Sight, require_optical
from askwise_robot.trip.codes import MotionEnd

_MOST_STOPS = 12
_FARTHEST = 50.0  # metres
_OVERLAP = 0.03  # share of the image's width, at each side, given up because no turn is exact


class Seen(NamedTuple):
    """What one look gives. All is relative to `pose`, which has the heading that the robot arrived with."""

    candidates: tuple[Candidate, ...]
    views: tuple[View, ...]
    pose: Pose
    sights: list[Sight]
    obstacles: np.ndarray | None  # those that the driver remembers, where the candidates avoid them


class LookAround:
    """Give it what the cameras see at each stop, and make each turn that it asks for, until it asks for none.

    Waypoints need the view all round, so a robot whose cameras do not give that turns on the spot, and not back. The
    other action spaces need only the view ahead.
    """

    def __init__(self, propose: Proposer) -> None:
        self._all_round = isinstance(propose, Waypoints)
        self._seen: list[tuple[Pose, Sequence[Sight]]] = []
        self._stops = 0

    def add(self, pose: Pose, sights: Sequence[Sight]) -> float | None:
        """The next turn, anticlockwise from `pose`. Raises `InputError` if the cameras were blind at every stop."""
        if not self._all_round:
            self._seen = [(pose, sights)]
            return None
        self._stops = self._stops or stops_needed([sight.camera for sight in sights])
        self._seen.append((pose, sights))
        if len(self._seen) < self._stops:
            return wrap_angle(self._seen[0][0].yaw + len(self._seen) * math.tau / self._stops - pose.yaw)
        depths = [sight.depth for _, seen in self._seen for sight in seen if sight.depth is not None]
        if depths and not any(((depth > 0) & (depth < _FARTHEST)).mean() > 0.01 for depth in depths):
            raise InputError("the depth camera shows nothing in any direction. It is dead, covered or in other units")
        return None

    def turned(self, how: MotionEnd, message: str) -> None:
        """Say how the turn ended. With no room to turn further, the next stop is the last. A fault raises."""
        if how == "blocked":
            self._stops = len(self._seen) + 1
        elif how != "arrived":
            raise InputError(f"a turn to look around was stopped: {message or 'it failed'}")

    def seen(self, propose: Proposer, remembered: np.ndarray) -> Seen:
        """The result of the look. `remembered` are the driver's obstacles, in the odometry frame."""
        pose = self.pose()
        if not isinstance(propose, Waypoints):
            sights = list(self._seen[0][1])
            return Seen(*propose(sights), pose, sights, None)
        sights, obstacles = self.sights(), seen_from(pose, remembered)
        return Seen(*propose(sights, obstacles), pose, sights, obstacles)

    def pose(self) -> Pose:
        """Where the robot stands, with the heading that it arrived with."""
        return self._seen[-1][0]._replace(yaw=self._seen[0][0].yaw)

    def sights(self) -> list[Sight]:
        """As if from cameras on a robot at `pose`, the forward one first."""
        now = self.pose()
        return [s._replace(camera=_moved(s.camera, then.relative_to(now))) for then, seen in self._seen for s in seen]


def stops_needed(cameras: Sequence[Camera]) -> int:
    """The fewest evenly spaced headings from which the cameras see the whole horizon."""
    require_optical(cameras[0])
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
