"""A house rendered once, so that training need not run Habitat.

Starting from the episodes' starts, every waypoint is followed. One that ends near a place already rendered, in the
same room, is taken to lead there. Only training uses this approximation.
"""

import math
import random
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from askwise.io.files import atomic_write
from askwise_policies import Pose
from askwise_robot.action_spaces.waypoints import Waypoints, free_ranges
from askwise_robot.perception.panorama import stitch
from askwise_robot.perception.sensors import Sight
from askwise_sim.worlds.habitat.episodes import HabitatEpisode
from askwise_sim.worlds.habitat.process import HabitatProcess
from askwise_sim.worlds.habitat.world import ALL_ROUND, strides_along
from askwise_sim.worlds.houses.house import House

_SAME_PLACE = 0.9  # metres
_SHRINK = 2
_HEIGHTS = (0.55, 0.88, 1.25)  # of the camera: the least, the commonest and the greatest
_FORMAT = "askwise.survey 2"


class Survey(NamedTuple):
    """The rendered places of one house, and the moves between them.

    Every place faces +x. The moves of place i are those from `first_move[i]` to `first_move[i + 1]`.
    """

    places: np.ndarray  # (places, 3)
    panoramas: np.ndarray  # (places, rows, columns, 3)
    first_move: np.ndarray
    ends: np.ndarray  # (moves, 4): the last pose of the path, relative to its place
    aims: np.ndarray  # the heading of its picture
    lengths: np.ndarray
    leads_to: np.ndarray
    starts: np.ndarray  # each episode's place
    goals: np.ndarray  # each episode's column in the two tables of geodesic distances
    from_places: np.ndarray
    from_ends: np.ndarray

    def save(self, path: Path) -> None:
        """Write it as an .npz file."""
        with atomic_write(path) as stream:
            np.savez_compressed(stream, format=_FORMAT, **self._asdict())

    @classmethod
    def load(cls, path: Path) -> "Survey | None":
        """Read a saved survey. None if the file is missing, damaged or of another version."""
        try:
            with np.load(path) as arrays:
                return cls(*(arrays[name] for name in cls._fields)) if arrays["format"] == _FORMAT else None
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return None


def look_round(sim: HabitatProcess, house: House, place: Sequence[float]) -> tuple[list[Sight], np.ndarray]:
    """The sights, and their panorama at the network's size. Each house is seen from a camera height of its own."""
    least, commonest, greatest = _HEIGHTS
    rig = sim.rig._replace(height=random.Random(f"{house.name}/camera").triangular(least, greatest, commonest))
    lifted = sim.look(np.add(place, (0, 0, rig.height - sim.rig.height)), 0.0, ALL_ROUND)
    sights = [sight._replace(camera=rig.camera(turn)) for sight, turn in zip(lifted, ALL_ROUND, strict=True)]
    return sights, np.asarray(Image.fromarray(stitch(sights)).reduce(_SHRINK))


def survey_house(sim: HabitatProcess, house: House, episodes: list[HabitatEpisode]) -> Survey:
    """Render every place that the waypoints lead to from the episodes' starts. `sim` must have the house loaded."""
    start_points, starts = np.unique([episode.start for episode in episodes], axis=0, return_inverse=True)
    goal_points, goals = np.unique([episode.goal for episode in episodes], axis=0, return_inverse=True)
    places = sim.snap(start_points).tolist()
    rooms = [house.room_at((x, y)) for x, y, _ in places]
    panoramas, first_move, moves, arrivals = [], [0], [], []
    for here, place in enumerate(places):  # the list grows
        sights, panorama = look_round(sim, house, place)
        panoramas.append(panorama)
        found = Waypoints().paths(free_ranges(sights))
        strides = strides_along(Pose(*place), [path for path, _ in found] or [()])
        for (path, aim), walk, end in zip(found, strides, sim.walk(place, strides)[:, -1].tolist(), strict=False):
            room = house.room_at((end[0], end[1]))
            gaps = [math.dist(end, p) if rooms[i] == room and i != here else math.inf for i, p in enumerate(places)]
            if min(gaps) > _SAME_PLACE:
                places.append(end)
                rooms.append(room)
                gaps.append(0.0)
            moves.append((path[-1], aim, np.linalg.norm(walk, axis=1).sum(), gaps.index(min(gaps))))
            arrivals.append(end)
        first_move.append(len(moves))
    targets = sim.snap(goal_points)
    ends, aims, lengths, leads_to = map(np.array, zip(*moves, strict=True))
    return Survey(
        np.array(places), np.array(panoramas), np.array(first_move), ends, aims, lengths, leads_to,
        starts.ravel(), goals.ravel(), sim.distances(places, targets), sim.distances(arrivals, targets),
    )  # fmt: skip
