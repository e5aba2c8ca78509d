"""One robot in one place, as a JSON file gives it. docs/benchmarks.md lists the keys."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from askwise.conditions import Answers
from askwise_policies import Candidate, Pose
from askwise_policies.geometry import compose, distance
from askwise_robot.control.settings import DriveSettings
from askwise_robot.trip.settings import MAX_STEPS
from benchmarks.disturbances.course import NEAR_ENOUGH, Course
from benchmarks.disturbances.hardware import Build, Hardware, as_boxes
from benchmarks.disturbances.ways import Ways

Place = tuple[float, float, float]
Rectangle = tuple[float, float, float, float]
Box = tuple[float, float, float, float, float, float]
ARRIVAL = 1.6  # metres
_GAIN = 0.3  # metres
_PATIENCE = 6  # observations that get no nearer, after which the operator cancels the trip
_NOISE = 0.002
_BEEN_THERE, _AGAIN = 0.8, 2.0  # a place within so many metres of an earlier one counts as so many further off


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, populate_by_name=True)


class Lens(_Part):
    mount: Place
    hfov: float = Field(gt=0, lt=180)
    pixels: tuple[PositiveInt, PositiveInt]
    near: float = 0.0


class Robot(_Part):
    height: PositiveFloat
    camera: Lens
    laser: Place | None = None
    box: Rectangle | None = None
    parameters: dict[str, Any] = {}

    def build(self) -> Build:
        radius = self.parameters.get("robot_radius", DriveSettings().robot_radius)
        declared = tuple(self.parameters.items())
        lens = self.camera
        return Build(
            lens.mount, lens.hfov, lens.pixels, self.laser, self.box, radius, self.height, lens.near, (), declared
        )


class Visitor(_Part):
    box: Box
    since: float = Field(validation_alias="from", serialization_alias="from")
    until: float


class Base(_Part):
    latency: float = 0.0
    accel: tuple[PositiveFloat, PositiveFloat] | None = None
    scale: float = 1.0
    turn_scale: float = 1.0
    yaw_per_m: float = 0.0


class Layout(_Part):
    robot: Robot
    start: Place
    goal: tuple[float, float]
    answers: Answers = "step"
    walls: list[Box] = Field(min_length=1)
    things: list[Box] = []
    visitor: Visitor | None = None
    floors: list[Box] = []
    drops: list[Rectangle] = []
    dark: list[Rectangle] = []
    base: Base = Base()
    must: Literal["no harm", "arrive"] = "no harm"
    least_metres: float = 0.0
    most_asks: int | None = None


class LayoutCourse(Course):
    """Its policy and its operator know the walls and nothing else, and the operator vouches for no unseen space.

    The policy takes the candidate that ends nearest to the goal, unless it has been there, and never asks by itself.
    """

    answer_time = 2.0
    max_steps = MAX_STEPS

    def __init__(self, layout: Layout, seed: int = 0, stamp_error: float = 0.0) -> None:
        self.answers = layout.answers
        self._goal = list(layout.goal)
        self.ways = Ways(as_boxes(layout.walls), layout.goal, cell=0.1)
        self._been: list[Pose] = []
        start = Pose(*layout.start[:2], 0.0, layout.start[2])
        self.hardware = hardware = Hardware([*layout.walls, *layout.things], start, layout.robot.build(), seed)
        hardware.floors = as_boxes(layout.floors) if layout.floors else hardware.floors
        hardware.drops, hardware.dark = layout.drops, layout.dark
        hardware.noise, hardware.stamp_error = _NOISE, stamp_error
        base = layout.base
        hardware.latency, hardware.accelerations = base.latency, base.accel or hardware.accelerations
        hardware.scale, hardware.turn_scale, hardware.yaw_per_m = base.scale, base.turn_scale, base.yaw_per_m
        if visitor := layout.visitor:

            def visit() -> None:
                hardware.visitor = visitor.box if visitor.since < hardware.seconds < visitor.until else None

            hardware.script = visit

    def arrived(self) -> bool:
        return math.dist(self.hardware.pose[:2], self._goal) < ARRIVAL

    def is_hopeless(self) -> bool:
        left = [self.ways.left(pose) for pose in self._been]
        gains = [number for number, metres in enumerate(left) if metres < min(left[:number], default=math.inf) - _GAIN]
        return len(left) - max(gains, default=0) > _PATIENCE

    def choice(self, candidates: Sequence[Candidate], observed: Pose) -> tuple[int, bool]:
        origin = self.truly(observed)
        self._been.append(origin)

        def left(candidate: Candidate) -> float:
            if candidate.stop:
                return -1.0 if self.ways.left(origin) < NEAR_ENOUGH else 1e9
            end = compose(origin, candidate.path[-1])
            return self.ways.left(end) + _AGAIN * sum(distance(end, then) < _BEEN_THERE for then in self._been[:-1])

        return int(np.argmin([*map(left, candidates)])), True

    def clear_the_way(self) -> None:
        """A visitor leaves in its own time."""
