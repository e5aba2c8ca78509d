"""Places to go next: through each opening, and across open floor. A robot finds them on its map."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from askwise_policies import Pose
from askwise_policies.geometry import compose
from askwise_policies.observation import STOP, Candidate, View, describe_move
from askwise_robot.control.footprint import free_run
from askwise_robot.mapping.floor_map import OBSTACLE, UNSURE, FloorMap
from askwise_robot.mapping.planning import Reachable
from askwise_robot.perception.panorama import picture_at, stitch
from askwise_robot.perception.ranges import BINS, RANGE, free_ranges
from askwise_robot.perception.sensors import Sight, seen_from

VIEWS = 6
_ANGLES = (np.arange(BINS) + 0.5) * math.tau / BINS
_RAYS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_JUMP = 0.45  # a change of range between neighbouring directions that marks an edge
_WIDEST_OPENING, _FARTHEST_OPENING = 1.7, 4.5
_THRESHOLD = 0.7  # metres before and beyond an opening at which its path lines up and ends
_SHORTEST = 0.7
_APART = math.radians(50)
_MOST = 8
_STRIDE = 0.1  # metres that must be in sight beyond a path's end
_GIVE = 0.03  # metres of the clearance that a path gives up, to get away from something that is near already
_SLACK = 0.045  # metres of the clearance that are for imperfect steering, and not the driver's own margin
_SAME_PLACE = 0.4  # metres from a path's end at which a way round may end
_DETOUR = 1.5  # metres that a way round may add
_OPENING = ", through the opening"


@dataclass(frozen=True)
class Waypoints:
    """Proposes places to go next. Each path keeps `clearance` from all that was seen, and `standoff` more ahead.

    Unless it is `cautious`, a path through an opening goes on as far as the floor is in sight, and may then graze a
    wall that a shadow hid. That suits only a simulated agent that slides.
    """

    clearance: float = 0.28
    standoff: float = 0.2
    reach: float = 2.5  # metres across open floor
    cautious: bool = True

    def __call__(self, sights: Sequence[Sight]) -> tuple[tuple[Candidate, ...], tuple[View, ...]]:
        """The candidates and the panorama from one look, for an agent that keeps no map."""
        paths = self.paths(free_ranges(sights))
        return _offer(sights, [(path, aim, _OPENING if len(path) > 1 else "") for path, aim in paths])

    def on_map(
        self, sights: Sequence[Sight], floor: FloorMap, pose: Pose
    ) -> tuple[tuple[Candidate, ...], tuple[View, ...]]:
        """The candidates and the panorama for a robot at `pose` on `floor`. The sights give only the pictures.

        A path that would cross unseen space goes round it, or else ends before it. Only where neither can be done is it
        offered as it is, and the driver then tries to see that space, or the robot asks about it.
        """
        unsure, reachable, offers = floor.edges(pose, UNSURE), None, []
        for path, aim in self.paths(floor.ranges(pose), floor.edges(pose, OBSTACLE)):
            remark = _OPENING if len(path) > 1 else ""
            corners = np.array([(0.0, 0.0), *(one[:2] for one in path)])
            known = self._known_part(corners, unsure)
            if known is not corners:
                reachable = reachable or Reachable(floor, pose, self.clearance, RANGE)
                detour = reachable.known_way(compose(pose, path[-1]), _SAME_PLACE)
                if detour is not None and _length(detour) < _length(corners) + _DETOUR:
                    path = _poses(list(seen_from(pose, detour)[1:]))
                elif _length(known) >= _SHORTEST:
                    path, remark = _poses(list(known[1:])), ""
                else:
                    remark += ", over what it has not seen"
            offers.append((path, aim, remark))
        return _offer(sights, offers)

    def _known_part(self, corners: np.ndarray, unsure: np.ndarray) -> np.ndarray:
        """The line as far as it keeps the driver's margins from these points. If it all does, `corners` itself."""
        for number, (start, end) in enumerate(pairwise(corners), 1):
            length = math.dist(start, end)
            along, (x, y) = (end - start) / max(length, 1e-9), (unsure - start).T
            runs = free_run(along[0] * x + along[1] * y, along[0] * y - along[1] * x, self.clearance - _SLACK)
            run = float(runs.min(initial=math.inf))
            if run < length + (self.standoff if number == len(corners) - 1 else 0.0):
                stop = run - self.standoff
                return np.vstack([corners[:number], *([start + along * stop] if stop > _STRIDE else [])])
        return corners

    def paths(self, ranges: np.ndarray, known: np.ndarray | None = None) -> list[tuple[tuple[Pose, ...], float]]:
        """Each path with the heading in which to picture it, from left to right."""
        walls = (_RAYS * ranges[:, None])[(ranges > 0) & (ranges < RANGE)]
        walls = walls if known is None else np.concatenate([walls, known])
        found = self._openings(ranges, walls)[: _MOST // 2]
        free = np.minimum(self._free(np.zeros(2), _RAYS, walls), ranges)
        # Prefer the middle of a free sector to a line that grazes its side.
        worth = np.minimum(free, 4.0) + 0.6 * sum(np.roll(free.clip(max=4), shift) for shift in range(-8, 9)) / 17
        lengths = np.minimum(free - self.standoff, self.reach)
        for _, aim in found:
            worth[_turns_from(aim) < _APART / 2] = 0
        worth[lengths < _SHORTEST] = 0
        while len(found) < _MOST and worth.max() > 0:
            best = int(worth.argmax())
            found.append(([_RAYS[best] * lengths[best]], _ANGLES[best]))
            worth[_turns_from(_ANGLES[best]) < _APART] = 0
        posed = [(_poses(points), math.remainder(aim, math.tau)) for points, aim in found]
        return sorted(posed, key=lambda pair: -pair[1])

    def _free(self, start: np.ndarray, directions: np.ndarray, walls: np.ndarray) -> np.ndarray:
        """How far the robot can go each way. One that already stands too near something may move along it."""
        x, y = (walls - start).T
        along = directions[:, :1] * x + directions[:, 1:] * y
        aside = directions[:, :1] * y - directions[:, 1:] * x
        keep = np.clip(np.hypot(x, y) - _GIVE, self.clearance - _GIVE, self.clearance)
        return np.asarray(free_run(along, aside, keep).min(1, initial=RANGE))

    def _free_towards(self, start: np.ndarray, end: np.ndarray, walls: np.ndarray) -> float:
        """The room left beyond `end`; negative if the way there is not free."""
        length = math.dist(start, end)
        return float(self._free(start, (end - start)[None] / max(length, 1e-9), walls)[0]) - length

    def _openings(self, ranges: np.ndarray, walls: np.ndarray) -> list[tuple[list[np.ndarray], float]]:
        """Gaps between an edge and the nearest obstacle on its open side, nearest first."""
        points, gaps = _RAYS * ranges[:, None], []
        for side in (1, -1):
            edges = (np.roll(ranges, -side) - ranges > _JUMP + 0.06 * ranges) & (ranges > 0) & (ranges < RANGE - 1)
            for edge in np.flatnonzero(edges):
                across = points[(edge + side * np.arange(2, BINS // 2)) % BINS]
                other = across[np.hypot(*(across - points[edge]).T).argmin()]
                if 2 * self.clearance + 0.15 < math.dist(other, points[edge]) < _WIDEST_OPENING:
                    gaps.append((points[edge], other))
        found: list[tuple[list[np.ndarray], float]] = []
        middles: list[np.ndarray] = []
        for one, other in sorted(gaps, key=lambda gap: math.hypot(*(gap[0] + gap[1]))):
            middle, onward = (one + other) / 2, (other - one)[::-1] * (1, -1) / math.dist(one, other)
            onward *= math.copysign(1, onward @ middle)
            if not 0.4 < math.hypot(*middle) < (_FARTHEST_OPENING if self.cautious else math.inf) or any(
                math.dist(middle, taken) < _THRESHOLD for taken in middles
            ):
                continue
            before, origin = middle - onward * min(_THRESHOLD, onward @ middle), np.zeros(2)
            beyond = min(_THRESHOLD, self._free_towards(before, middle, walls) - self.standoff)
            if beyond <= 0 or self._free_towards(origin, before, walls) <= self.standoff / 2:
                continue
            if not self.cautious:
                end = middle + onward * beyond
                while not _in_sight(end, ranges) and (end - middle) @ onward > 0:
                    end = end - _STRIDE * onward
                if _in_sight(end, ranges):
                    found.append(([before, end], math.atan2(middle[1], middle[0])))
                    middles.append(middle)
                continue
            # Any shadow may hide a wall. Where little is seen through the opening, the path ends in it or before it.
            line = before + onward * np.arange(0, math.dist(before, middle) + beyond + _STRIDE, _STRIDE / 2)[:, None]
            needed = self.clearance - _GIVE + math.hypot(*middle) * math.tau / BINS  # what is far is placed less well
            clear = np.append(_depths_in_sight(line, ranges) >= needed, False).argmin()
            if clear > 4 and _depths_in_sight(middle[None], ranges)[0] > _STRIDE:
                found.append(([before, line[clear - 1] - onward * _STRIDE], math.atan2(middle[1], middle[0])))
                middles.append(middle)
        return found


def _offer(
    sights: Sequence[Sight], offers: Sequence[tuple[tuple[Pose, ...], float, str]]
) -> tuple[tuple[Candidate, ...], tuple[View, ...]]:
    """Each offer is a path, the heading in which to picture it, and what to add to its label."""
    panorama = stitch(sights)
    candidates = [
        Candidate(f"waypoint{number}", describe_move(path[-1]) + remark, path, picture=picture_at(panorama, aim))
        for number, (path, aim, remark) in enumerate(offers)
    ]
    headings = [math.remainder(view * math.tau / VIEWS, math.tau) for view in range(VIEWS)]
    return (*candidates, STOP), tuple(View(heading, picture=picture_at(panorama, heading)) for heading in headings)


def _length(corners: np.ndarray) -> float:
    return sum(math.dist(a, b) for a, b in pairwise(corners))


def _turns_from(heading: float) -> np.ndarray:
    return np.abs((_ANGLES - heading + math.pi) % math.tau - math.pi)


def _in_sight(point: np.ndarray, ranges: np.ndarray) -> bool:
    return bool(math.hypot(*point) < ranges[int(math.atan2(point[1], point[0]) % math.tau / math.tau * BINS) % BINS])


def _depths_in_sight(points: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Metres from each point to the nearest place that is not in sight."""
    x, y = points[:, :1], points[:, 1:]
    along = np.maximum(_RAYS[:, 0] * x + _RAYS[:, 1] * y, ranges)
    return np.asarray(np.hypot(_RAYS[:, 0] * along - x, _RAYS[:, 1] * along - y).min(1))


def _poses(points: Sequence[np.ndarray]) -> tuple[Pose, ...]:
    """The points as poses, each of which faces the way in which it was reached."""
    legs = pairwise([np.zeros(2), *points])
    return tuple(Pose(float(b[0]), float(b[1]), 0.0, math.atan2(b[1] - a[1], b[0] - a[0])) for a, b in legs)
