"""The look from which a robot makes one observation. The perceiver and the lock-step robot both run it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from askwise.conditions import Looking
from askwise.errors import InputError
from askwise_policies import Candidate, View
from askwise_policies.geometry import Pose, distance, wrap_angle
from askwise_robot.action_spaces.proposing import Proposer
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.mapping.floor_map import FloorMap
from askwise_robot.perception.recent_views import SECTORS, Recalled, RecentViews
from askwise_robot.perception.sensors import Camera, Sight, moved_camera, require_optical
from askwise_robot.trip.codes import MotionEnd

_MOST_STOPS = 12
_MOST_SWEEPS = 4
_FARTHEST = 50.0  # metres
_OVERLAP = 0.03  # share of the image's width, at each side, given up because no turn is exact
_SAME_PLACE = 0.3  # metres; sights from further off, as before it backed out of a gap, are no part of the look
_REVERSAL = 0.6  # radians that could be turned in the time that it takes to stop and turn back
_PAST = 0.04  # radians that a sweep goes beyond what it needs
_NEAR = 1.0  # metres from which two sights must overlap, since a lens ahead of the axle leaves a gap close by
_PIECE = math.tau / 3  # radians between two poses of a turn, at most
_HEADINGS = np.radians(np.arange(360) + 0.5)
_SECTOR_OF = np.round(_HEADINGS * SECTORS / math.tau).astype(int) % SECTORS


class Seen(NamedTuple):
    """What one look gives. All is relative to `pose`, which has the heading that the robot arrived with."""

    candidates: tuple[Candidate, ...]
    views: tuple[View, ...]
    pose: Pose
    sights: list[Sight]


class LookAround:
    """Give it what the cameras see at rest, and make each turn that it asks for, until it asks for none.

    Waypoints need the view all round, so a robot whose cameras do not give that turns on the spot, and not back. The
    other action spaces need only the view ahead.

    Args:
        propose: The action space.
        looking: With "turning" it takes its sights as it turns, and turns only towards what `recent` does not show.
            With "stops" it stands still for each.
        recent: The views that were gathered on the way here.
        brief: Whether an earlier answer settles the step, so that it need not turn at all.
    """

    def __init__(
        self, propose: Proposer, looking: Looking = "stops", recent: RecentViews | None = None, brief: bool = False
    ) -> None:
        self._all_round = isinstance(propose, Waypoints)
        self._looking, self._recent = looking, recent
        self._seen: list[tuple[Pose, Sequence[Sight]]] = []
        self._heading = 0.0  # that it arrived with
        self._recalled: tuple[Pose, Recalled] | None = None
        self._turns = 0
        self._finished = brief
        self._held_up = False

    def add(self, pose: Pose, sights: Sequence[Sight], floor: FloorMap | None = None) -> tuple[Pose, ...] | None:
        """The next turn, as a path from `pose`. Raises `InputError` if the cameras were blind all round."""
        if not self._seen:
            self._heading = pose.yaw
        if not self._all_round:
            self._seen = [(pose, sights)]
            return None
        stops = stops_needed([sight.camera for sight in sights])
        self._seen = [*(one for one in self._seen if distance(one[0], pose) < _SAME_PLACE), (pose, sights)]
        if self._looking == "turning":
            turn = self._sweep(pose, sights, floor) if stops > 1 else 0.0
        else:
            turn = wrap_angle(self._heading + (self._turns + 1) * math.tau / stops - pose.yaw)
        if turn and not self._finished and self._turns < (_MOST_SWEEPS if self._looking == "turning" else stops - 1):
            self._turns += 1
            pieces = math.ceil(abs(turn) / _PIECE)
            return tuple(Pose(yaw=wrap_angle(turn * piece / pieces)) for piece in range(1, pieces + 1))
        depths = [sight.depth for _, seen in self._seen for sight in seen if sight.depth is not None]
        shows = any(((depth > 0) & (depth < _FARTHEST)).mean() > 0.01 for depth in depths)
        if depths and not shows and not self._finished:
            raise InputError("the depth camera shows nothing in any direction. It is dead, covered or in other units")
        return None

    def passing(self, pose: Pose, sights: Sequence[Sight]) -> None:
        """Take sights that were made during a turn."""
        if self._seen:
            self._seen.append((pose, sights))

    def turned(self, how: MotionEnd, message: str) -> None:
        """Say how the turn ended. With no room to turn further, the next stop is the last. A fault raises."""
        if how == "blocked":
            self._finished = self._held_up = True
        elif how != "arrived":
            raise InputError(f"a turn to look around was stopped: {message or 'it failed'}")

    def seen(self, propose: Proposer, floor: FloorMap | None) -> Seen:
        """The result of the look. `floor` is the driver's map in the odometry frame, if it keeps one."""
        pose = self.pose()
        if not isinstance(propose, Waypoints):
            sights = list(self._seen[0][1])
            return Seen(*propose(sights), pose, sights)
        sights = self.sights()
        if floor is None:
            candidates, views = propose([sight for sight in sights if sight.depth is not None])
        else:
            candidates, views = propose.on_map(sights, floor, pose)
        if self._held_up and len(candidates) == 1:  # a person who is asked can then turn it away from a wall
            behind = views[len(views) // 2].picture
            candidates = (Candidate("turn", "turn round", (Pose(yaw=math.pi),), picture=behind), *candidates)
        return Seen(candidates, views, pose, sights)

    def pose(self) -> Pose:
        """Where the robot stands, with the heading that it arrived with."""
        return self._seen[-1][0]._replace(yaw=self._heading)

    def sights(self) -> list[Sight]:
        """The sights so far, as if from cameras on a robot at `pose`, with the forward one first."""
        now = self.pose()
        first = min(self._seen, key=lambda one: abs(wrap_angle(one[0].yaw - now.yaw)))
        taken = [
            sight._replace(camera=moved_camera(sight.camera, then.relative_to(now)))
            for then, sights in (first, *(one for one in self._seen if one is not first))
            for sight in sights
        ]
        if self._recalled is None:
            return taken
        recalled, missing = self._recalled[1], ~_shown([sight.camera for sight in taken], 0.0)
        return taken + [recalled.sight(sector) for sector in np.unique(_SECTOR_OF[missing]) if recalled.known[sector]]

    def _sweep(self, pose: Pose, sights: Sequence[Sight], floor: FloorMap | None) -> float:
        """Radians of the first of the turns that show all that is missing soonest, and end nearest to open floor."""
        here = self.pose()
        if self._recent and (self._recalled is None or distance(self._recalled[0], here) > _SAME_PLACE / 3):
            self._recalled = (here, self._recent.recall(here))
        cameras = [moved_camera(s.camera, then.relative_to(here)) for then, seen in self._seen for s in seen]
        missing = ~_shown(cameras, 0.0, _NEAR)
        if self._recalled:
            missing &= ~self._recalled[1].known[_SECTOR_OF]
        if missing.sum() < 3:
            return 0.0
        now = pose.relative_to(here)
        shown = np.flatnonzero(_shown([moved_camera(sight.camera, now) for sight in sights], _OVERLAP / 2, _NEAR))
        # For each missing heading, the turn to the left and the turn to the right that would show it.
        apart = np.flatnonzero(missing)[:, None] - shown
        lefts, rights = np.radians((apart % 360).min(1)), np.radians((-apart % 360).min(1))
        order = np.argsort(lefts)
        lefts = np.append(0.0, lefts[order])
        rights = np.append(np.maximum.accumulate(rights[order][::-1])[::-1], 0.0)
        firsts, ends = np.concatenate([lefts, -rights]), np.concatenate([-rights, lefts])
        both = (firsts != 0) & (ends != 0)
        firsts, ends = np.where(firsts != 0, firsts, ends), np.where(ends != 0, ends, firsts)
        costs = np.abs(firsts) + np.abs(ends - firsts) + _REVERSAL * both
        headings, chances = _likely_ways(here, floor, missing)
        onward = np.abs((headings - (now.yaw + ends)[:, None] + math.pi) % math.tau - math.pi)
        turn = float(firsts[(costs + (onward * chances).sum(1)).argmin()])
        return turn and turn + math.copysign(_PAST, turn)


def _likely_ways(pose: Pose, floor: FloorMap | None, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Headings from `pose`, and the chance that the way leads along each: over open floor, and seldom back."""
    ranges = floor.ranges(pose) if floor and floor.cells.size else np.full(240, 3.0)
    headings = (np.arange(len(ranges)) + 0.5) * math.tau / len(ranges)
    unseen = missing[np.degrees(headings).astype(int)]
    weights = (np.maximum(ranges, 2.0 * unseen).clip(0.8, 4.0) - 0.7) * (1.2 + np.cos(headings))
    return headings, weights / weights.sum()


def stops_needed(cameras: Sequence[Camera]) -> int:
    """The fewest evenly spaced headings from which the cameras see the whole horizon."""
    require_optical(cameras[0])
    for stops in range(1, _MOST_STOPS + 1):
        turned = [moved_camera(one, Pose(yaw=stop * math.tau / stops)) for stop in range(stops) for one in cameras]
        if _shown(turned, _OVERLAP if stops > 1 else 0.0).all():
            return stops
    raise InputError(f"the cameras are too narrow to see all round in {_MOST_STOPS} turns. Check CameraInfo and mounts")


def _shown(cameras: Sequence[Camera], overlap: float, metres: float = math.inf) -> np.ndarray:
    """For each degree round the robot, whether a camera sees what lies that way, so many metres off."""
    horizon, seen = np.column_stack([np.cos(_HEADINGS), np.sin(_HEADINGS), np.zeros(360)]), np.zeros(360, bool)
    for camera in cameras:
        right, _, forward = ((horizon - camera.mount[:3, 3] * (1, 1, 0) / metres) @ camera.mount[:3, :3]).T
        off_centre = np.abs(camera.cx + camera.fx * right / np.maximum(forward, 1e-9) - 0.5)
        seen |= (forward > 0) & (off_centre <= 0.5 - overlap)
    return seen
