"""A proposal as a move. What cannot be read raises `Unreadable`, and never becomes one."""

import math
import re
from typing import Any

import numpy as np

from askwise.errors import InputError
from askwise_client.episodes import is_number
from askwise_client.proposals import Voting
from askwise_policies.chunks import chunk
from askwise_policies.geometry import Pose, compose, distance, wrap_angle
from askwise_policies.observation import STOP, Candidate, Observation, describe_move

_OPENING = re.compile(r"(?:the )?next action is:? ")
_FINISHED = "i think i should stop because i have finished the instruction"  # NaVILA's only way to stop
_ARROWS = {"stop": 0, "↑": 1, "←": 2, "→": 3}
_ARROW = re.compile("|".join(_ARROWS))
_LONGEST_TEXT, _MOST_POINTS = 2000, 1000
_FURTHEST = 100.0  # metres. A path that goes further is in other units, or in another frame
_STILL, _UNTURNED = 0.02, math.radians(1)  # a path that stays within these does nothing
_STANDOFF, _BLIND_STEP = 0.3, 0.5  # metres: short of what a pixel shows, and towards one that has no depth


class Unreadable(Exception):
    """A proposal is no move. The message says what is wrong with it."""


def read_proposal(proposal: Any, observation: Observation, voting: Voting) -> Candidate:
    """Return the move that a proposal stands for, or raise `Unreadable`.

    Args:
        proposal: One proposal, as `as_plain` leaves it.
        observation: What the policy saw. A proposal that names one of its candidates gives that very object.
        voting: Gives the sizes of coded moves, and the camera's field of view.
    """
    if isinstance(proposal, str):
        return _sentence(proposal, observation, voting)
    if type(proposal) is int:
        return _codes([proposal], voting)
    if isinstance(proposal, dict) and _are_numbers(proposal.get("pixel"), 2):
        column, row = proposal["pixel"]
        return _pixel(column, row, observation, voting)
    if isinstance(proposal, list) and 0 < len(proposal) <= _MOST_POINTS:
        if all(type(code) is int for code in proposal):
            return _codes(proposal, voting)
        if any(all(_are_numbers(point, width) for point in proposal) for width in (2, 3, 4)):
            return _path(proposal)
    raise Unreadable(f"{proposal!r:.80} is no sentence, action code, path or pixel")


def _are_numbers(values: Any, count: int) -> bool:
    try:
        return isinstance(values, list) and len(values) == count and all(map(is_number, values))
    except OverflowError:
        return False


def _sentence(text: str, observation: Observation, voting: Voting) -> Candidate:
    for candidate in observation.candidates:
        if candidate.id == text.strip():
            return candidate
    words = " ".join(text[:_LONGEST_TEXT].lower().split()).removesuffix(".")
    if opening := _OPENING.match(words):
        words = words[opening.end() :]
    try:
        if len(text) > _LONGEST_TEXT:
            raise InputError("too long")
        if words == _FINISHED:
            return STOP
        if words and not _ARROW.sub("", words).strip(" ,"):
            return _codes([_ARROWS[arrow] for arrow in _ARROW.findall(words)], voting)
        return chunk(words)
    except InputError:
        raise Unreadable(f"it said {text!r:.120}") from None


def _codes(codes: list[int], voting: Voting) -> Candidate:
    """A STOP after moves is left for the next step, at which an operator can still overrule it."""
    turn = math.radians(voting.turn_degrees)
    steps = {1: Pose(voting.forward), 2: Pose(yaw=turn), 3: Pose(yaw=-turn)}
    if not codes or not set(codes) <= {0, *steps}:
        raise Unreadable(f"the action codes {codes!r:.80} are not 0 (stop), 1 (forward), 2 (left) or 3 (right)")
    moves = codes[: codes.index(0)] if 0 in codes else codes
    if not moves:
        return STOP
    path = [Pose()]
    for code in moves:
        path.append(compose(path[-1], steps[code]))
    return as_move(path[1:])


def _path(points: list[list[float]]) -> Candidate:
    """Of (x, y), (x, y, yaw) or (x, y, z, yaw). Without a yaw, the robot faces the way that it came."""
    path = [Pose()]
    for point in points:
        x, y = point[:2]
        last = path[-1]
        if math.hypot(x, y) > _FURTHEST:
            raise Unreadable(f"its path goes further than {_FURTHEST:g} m. Give metres relative to the robot")
        if len(point) > 2:
            path.append(Pose(x, y, point[2] if len(point) == 4 else 0.0, wrap_angle(point[-1])))
        elif math.hypot(x - last.x, y - last.y) > _STILL:
            path.append(Pose(x, y, 0.0, math.atan2(y - last.y, x - last.x)))
    return as_move(path[1:])


def _pixel(column: float, row: float, observation: Observation, voting: Voting) -> Candidate:
    """For a level camera that faces forward from the robot's centre."""
    if voting.field_of_view is None or observation.rgb is None:
        raise InputError("a Pixel needs an observation with `rgb`, and the camera's `field_of_view` in its Voting.")
    height, width = observation.rgb.shape[:2]
    if not (0 <= column < width and 0 <= row < height):
        raise Unreadable(f"its pixel ({column:g}, {row:g}) is outside the picture of {width} by {height}")
    across = (column + 0.5) / width
    bearing = math.atan((1 - 2 * across) * math.tan(math.radians(voting.field_of_view) / 2))
    metres = _BLIND_STEP
    if (depth := observation.depth) is not None:
        ahead = float(depth[int(row / height * depth.shape[0]), int(column / width * depth.shape[1])])
        if np.isfinite(ahead) and ahead > 0:
            metres = max(ahead / math.cos(bearing) - _STANDOFF, 0.0)
    return as_move([Pose(metres * math.cos(bearing), metres * math.sin(bearing), 0.0, bearing)])


def as_move(path: list[Pose]) -> Candidate:
    """Return `path` as a candidate. One that does nothing is unreadable, since STOP would claim an arrival."""
    if all(distance(pose, Pose()) <= _STILL and abs(pose.yaw) <= _UNTURNED for pose in path):
        raise Unreadable("its move goes nowhere")
    end = path[-1]
    if distance(end, Pose()) > _STILL:
        return Candidate("proposal", describe_move(end), tuple(path))
    side = "left" if end.yaw > 0 else "right"
    return Candidate("proposal", f"turn {side} {abs(math.degrees(end.yaw)):.0f} degrees", tuple(path))
