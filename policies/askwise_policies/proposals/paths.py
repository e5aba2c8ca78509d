"""The geometry of a proposed path, which is relative to the robot."""

import math
from collections.abc import Sequence

from askwise_policies.geometry import Pose, distance

_LOOK_AHEAD = 0.5  # metres along a path at which its direction is taken
_ON_THE_SPOT = 0.1  # metres within which a path is a turn
_SHORTEST_LEG = 0.2


def length(path: Sequence[Pose]) -> float:
    """Return the metres along a `path`."""
    return sum(map(distance, (Pose(), *path), path))


def split(path: Sequence[Pose], metres: float) -> tuple[tuple[Pose, ...], tuple[Pose, ...]]:
    """Return the first `metres` of a `path`, and the rest of it."""
    last = Pose()
    for index, pose in enumerate(path):
        leg = distance(last, pose)
        if leg > metres + 1e-9:
            if metres <= 1e-9:
                return tuple(path[:index]), tuple(path[index:])
            share = metres / leg
            x, y, z = (start + share * (end - start) for start, end in zip(last[:3], pose[:3], strict=True))
            heading = math.atan2(pose.y - last.y, pose.x - last.x)
            return (*path[:index], Pose(x, y, z, heading)), tuple(path[index:])
        metres -= leg
        last = pose
    return tuple(path), ()


def is_turn(path: Sequence[Pose]) -> bool:
    """Whether a `path` only turns on the spot."""
    return all(distance(pose, Pose()) < _ON_THE_SPOT for pose in path)


def direction(path: Sequence[Pose]) -> float:
    """Return the bearing along which a `path` sets out. For a turn on the spot, that is where it turns to."""
    if is_turn(path):
        return path[-1].yaw
    ahead = split(path, _LOOK_AHEAD)[0][-1]
    return math.atan2(ahead.y, ahead.x)


def thinned(path: Sequence[Pose]) -> tuple[Pose, ...]:
    """Return `path` with legs that are long enough to steer by. A model's own points may be centimetres apart."""
    kept = [Pose()]
    for pose in path[:-1]:
        if min(distance(pose, kept[-1]), distance(pose, path[-1])) >= _SHORTEST_LEG:
            kept.append(pose)
    return (*kept[1:], path[-1])
