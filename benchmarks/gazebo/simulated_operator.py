"""A simulated operator, who knows the map and where the robot truly is."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from askwise_policies.geometry import Pose, compose, distance
from benchmarks.gazebo.house import ARRIVAL, House

_APART = 0.4  # metres between the places that are tried, and the least that is worth pointing at


class Pointing(NamedTuple):
    place: Pose  # in the robot's frame
    stop: bool


def places_to_point_at(house: House, robot: Pose, goal: str, reach: float) -> Iterator[Pointing]:
    """Those on the way that can be seen from where the robot stands, the furthest first."""
    way, stride = house.way(robot, goal), max(1, round(_APART / house.resolution))
    for index in range(len(way) - 1, 0, -stride):
        place = Pose(*way[index])
        if _APART <= distance(robot, place) <= reach and house.in_sight(robot, place):
            yield Pointing(place.relative_to(robot), stop=index == len(way) - 1)


def best_candidate(house: House, robot: Pose, goal: str, ends: Sequence[Pose | None]) -> int | None:
    """`ends` are in the robot's frame, with None for STOP. With nowhere to go, the operator gives up."""
    if None in ends and house.metres(robot, goal) <= ARRIVAL:
        return ends.index(None)
    left = {index: house.metres(compose(robot, end), goal) for index, end in enumerate(ends) if end}
    return min(left, key=left.__getitem__, default=None)
