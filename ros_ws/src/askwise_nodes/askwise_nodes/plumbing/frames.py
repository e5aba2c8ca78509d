"""The tree of frames that TF describes: fixed links, and moving ones with their recent past."""

import math
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from askwise.errors import InputError
from askwise_robot.perception.sensors import transform

_SAME = 0.02  # metres, and radians, within which two links are one
_KEPT = 1000  # values of a moving link
_RESET = 2.0  # seconds by which a stamp goes back when the clock has been reset
_PROMPT = 0.05  # seconds by which any link may lag


class _Link(NamedTuple):
    parent: str
    stamp: float
    place: np.ndarray
    turn: np.ndarray  # a quaternion

    def distance_to(self, other: "_Link") -> float:
        """The larger of the metres and the radians between the two."""
        cosine = abs(self.turn @ other.turn) / max(math.hypot(*self.turn) * math.hypot(*other.turn), 1e-12)
        return max(math.dist(self.place, other.place), 2 * math.acos(min(cosine, 1.0)))

    def differs_from(self, other: "_Link") -> bool:
        return self.parent != other.parent or self.distance_to(other) > _SAME

    def __str__(self) -> str:
        place, turn = (" ".join(f"{value:.2f}" for value in values) for values in (self.place, self.turn))
        return f"from {self.parent!r} at {place} with the quaternion {turn}"


@dataclass
class _Frame:
    own: bool
    fixed: _Link | None = None
    moving: deque[_Link] = field(default_factory=lambda: deque(maxlen=_KEPT))
    rivals: tuple[_Link, _Link] | None = None

    @property
    def newest(self) -> _Link:
        return self.fixed or self.moving[-1]


class Frames:
    """Only the links that lie between two frames matter to them, so a fault elsewhere in the tree does no harm."""

    def __init__(self) -> None:
        self._frames: dict[str, _Frame] = {}

    def add(self, message: Any, fixed: bool, own: bool = False) -> None:
        """Links from the robot's `own` namespace stand against the global topics, where others may use its names."""
        for one in message.transforms:
            child, t, q = one.child_frame_id.lstrip("/"), one.transform.translation, one.transform.rotation
            stamp = one.header.stamp.sec + one.header.stamp.nanosec / 1e9
            link = _Link(
                one.header.frame_id.lstrip("/"), stamp, np.array([t.x, t.y, t.z]), np.array([q.x, q.y, q.z, q.w])
            )
            if child not in self._frames or own > self._frames[child].own:
                self._frames[child] = _Frame(own)
            if own == self._frames[child].own:
                _add(self._frames[child], link, fixed)

    def between(self, target: str, source: str, stamp: float | None, timeout: float) -> np.ndarray | None:
        """From the source's frame to the target's at that time, if links join them. No stamp takes the newest links.

        Raises `InputError` if one of them is given twice, or has no value within `timeout` seconds of the stamp.
        """
        paths = self._paths(target, source)
        if paths is None:
            return None
        from_target, from_source = np.eye(4), np.eye(4)
        for matrix, path in zip((from_target, from_source), paths, strict=True):
            for child in path:
                matrix[:] = self._link_at(child, stamp, timeout) @ matrix
        return np.asarray((np.linalg.inv(from_target) @ from_source).round(6) + 0.0)

    def oldest_link(self, target: str, source: str) -> float:
        """The earliest stamp among the newest values of the moving links between them; infinite if none moves."""
        frames = [self._frames[child] for path in self._paths(target, source) or () for child in path]
        return min((frame.newest.stamp for frame in frames if not frame.fixed), default=math.inf)

    def _paths(self, target: str, source: str) -> tuple[list[str], list[str]] | None:
        """The frames from each up to the nearest one that they share, without that one."""
        first, second = self._ancestry(target), self._ancestry(source)
        shared = next((frame for frame in first if frame in second), None)
        if shared:
            return first[: first.index(shared)], second[: second.index(shared)]
        for child in (*first[:-1], *second[:-1]):  # its other parent may be the one that joins them
            self._require_one_link(child)
        return None

    def _ancestry(self, frame: str) -> list[str]:
        line = [frame.lstrip("/")]
        while line[-1] in self._frames:
            parent = self._frames[line[-1]].newest.parent
            if parent in line:
                raise InputError(f"TF has a loop through {parent!r}")
            line.append(parent)
        return line

    def _require_one_link(self, child: str) -> None:
        if rivals := self._frames[child].rivals:
            raise InputError(
                f"TF has two links for the frame {child!r}: one {rivals[0]}, and one {rivals[1]}. "
                "Remove the wrong one, and start Askwise again"
            )

    def _link_at(self, child: str, stamp: float | None, timeout: float) -> np.ndarray:
        self._require_one_link(child)
        frame = self._frames[child]
        link = frame.newest if frame.fixed or stamp is None else _value_at(child, frame.moving, stamp, timeout)
        return transform(tuple(link.place), link.turn)


def _add(frame: _Frame, link: _Link, fixed: bool) -> None:
    earlier = frame.fixed or (frame.moving[-1] if frame.moving else None)
    if earlier and (link.differs_from(earlier) if fixed or frame.fixed else link.parent != earlier.parent):
        frame.rivals = frame.rivals or (earlier, link)
    if fixed:
        frame.fixed = link
        return
    if frame.moving and link.stamp < frame.moving[-1].stamp - _RESET:
        frame.moving.clear()
    if frame.moving and link.stamp == frame.moving[-1].stamp:
        frame.moving.pop()
    if not frame.moving or link.stamp > frame.moving[-1].stamp:
        frame.moving.append(link)


def _value_at(child: str, links: deque[_Link], stamp: float, timeout: float) -> _Link:
    index = bisect_right(links, stamp, key=lambda link: link.stamp)
    before, after = links[max(index - 1, 0)], links[min(index, len(links) - 1)]
    if (gap := min(abs(stamp - before.stamp), abs(stamp - after.stamp))) > timeout:
        raise InputError(
            f"TF's moving link for the frame {child!r} has no value within {timeout:g} s of the reading. "
            "Check that its publisher runs on the same clock, or put a fixed link on tf_static"
        )
    if before is not after:
        share = (stamp - before.stamp) / (after.stamp - before.stamp)
        turn = (1 - share) * before.turn + share * math.copysign(1, before.turn @ after.turn) * after.turn
        return _Link(before.parent, stamp, before.place + share * (after.place - before.place), turn)
    if index == len(links) > 1:  # the newest value will do only if the link has hardly moved since
        speed = before.distance_to(links[-2]) / (before.stamp - links[-2].stamp)
        if speed * gap > _SAME and gap > _PROMPT:
            raise InputError(f"TF's link for the frame {child!r} is moving, and lags {gap:.2f} s behind the reading")
    return before
