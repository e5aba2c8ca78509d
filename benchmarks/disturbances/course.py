"""A robot, a goal, and the choices of someone who knows the way."""

import math
from collections.abc import Sequence

import numpy as np

from askwise.conditions import Answers
from askwise_policies import Candidate, Pose
from askwise_policies.geometry import compose
from askwise_sim.worlds.houses.generate import generate_house
from benchmarks.disturbances.hardware import Build, Hardware
from benchmarks.disturbances.ways import Ways

NEAR_ENOUGH = 1.5  # metres of way at which STOP is chosen


class Course:
    """A route through a generated house. Its policy sees all that is there, and asks when no candidate gets nearer."""

    answers: Answers = "step"
    answer_time = 10.0  # seconds that the operator takes
    max_steps = 25

    def __init__(self, seed: int, build: Build, split: str = "disturbed") -> None:
        house, building, _, [episode] = generate_house(split, seed, 1)
        solids = [(*wall, house.wall_height) for wall in house.walls] + [(*p.box, p.height) for p in house.furniture]
        start, self._goal = (building.positions[building.names.index(episode.path[end])][:2] for end in (0, -1))
        self.hardware = Hardware(solids, Pose(start[0], start[1], 0.0, math.pi / 2 - episode.heading), build, seed)
        self._radius = episode.radius
        self.ways = Ways(self.hardware.solids, self._goal)

    def arrived(self) -> bool:
        return self.ways.left(self.hardware.pose) < self._radius

    def is_hopeless(self) -> bool:
        """Whether the operator cancels the trip."""
        return False

    def truly(self, observed: Pose) -> Pose:
        """Where a pose that is near the robot by its odometry really is."""
        return compose(self.hardware.pose, observed.relative_to(self.hardware.odometry()))

    def choice(self, candidates: Sequence[Candidate], observed: Pose) -> tuple[int, bool]:
        """The best, and whether it gets nearer and so is sure. `observed` is their origin in odometry."""
        origin = self.truly(observed)
        ways = self.ways if self.hardware.visitor is None else Ways(self.hardware.boxes(), self._goal)
        stop = -1.0 if self.ways.left(origin) < NEAR_ENOUGH else 1e9
        left = [ways.left(compose(origin, one.path[-1])) if one.path else stop for one in candidates]
        return int(np.argmin(left)), min(left) < ways.left(origin)

    def clear_the_way(self) -> None:
        """What a person who is asked does about a chair or a bystander."""
        if self.hardware.visitor:
            self.hardware.visitor, self.hardware.script = None, lambda: None
