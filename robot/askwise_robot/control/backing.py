"""Where a robot can back to: straight over floor that it knows, or along its own track."""

import cmath
import math
from collections.abc import Callable, Iterator

import numpy as np

from askwise_policies.geometry import Pose
from askwise_robot.control.lookout import Lookout
from askwise_robot.control.path_follower import Course
from askwise_robot.control.senses import Senses

_STRIDE = 0.05  # metres
_SPARE = 2  # strides that must be clear beyond the place


def way_back(senses: Senses, pose: Pose, will_do: Callable[[Pose], bool]) -> list[complex] | None:
    """The shortest way backwards, from `pose` to the first pose that `will_do`. None if no way is known to be clear."""
    lookout, ways = Lookout(senses, pose), []
    for course in _courses(senses, pose):
        hindrance = lookout.on_course(course, 0.0)
        clear = course.metres <= (hindrance.room - _SPARE * _STRIDE if hindrance else math.inf)
        clear &= course.metres <= senses.settings.max_reverse
        for index in np.flatnonzero(clear)[2:]:
            place = course.places[index]
            if will_do(Pose(place.real, place.imag, 0.0, cmath.phase(course.facings[index]))):
                ways.append(course.places[: index + 1].tolist())
                break
    return min(ways, key=len, default=None)


def _courses(senses: Senses, pose: Pose) -> Iterator[Course]:
    here, facing = complex(pose.x, pose.y), cmath.rect(1, pose.yaw)
    metres = np.arange(0, senses.settings.max_reverse + (_SPARE + 1) * _STRIDE, _STRIDE)
    yield Course(here - facing * metres, np.full(len(metres), facing), metres)
    track = [one for one in reversed(senses.track) if abs(complex(one.x, one.y) - here) > _STRIDE / 2]
    if track:
        places = np.array([here, *(complex(one.x, one.y) for one in track)])
        facings = np.exp(1j * np.array([pose.yaw, *(one.yaw for one in track)]))
        yield Course(places, facings, np.concatenate([[0.0], np.cumsum(np.abs(np.diff(places)))]))
