"""Seeded layouts, which vary the hazard, the camera's height and field of view, and the robot's size."""

import math
import random
from collections.abc import Callable
from typing import Any

from askwise_robot.control.settings import DriveSettings
from benchmarks.disturbances.layouts import Base, Box, Layout, Lens, Rectangle, Robot, Visitor
from benchmarks.disturbances.seeing import blind_distance, has_a_way_in_sight

_HIGH, _DEEP = 2.5, -3.0  # the top and the foot of a wall
_RISER, _TREAD = 0.18, 0.27
Keys = dict[str, Any]


def _robot(rng: random.Random) -> Robot:
    """Three in four owners declare the clear start that their camera needs. The others keep the default."""
    height = rng.choice([rng.uniform(0.15, 0.5), rng.uniform(0.15, 0.5), rng.uniform(0.5, 1.2)])
    parameters: Keys = {"max_obstacle_height": round(height + 0.05, 3)}
    box, laser = None, None
    if rng.random() < 0.3:
        front, back, half = rng.uniform(0.07, 0.22), rng.uniform(0.15, 0.28), rng.uniform(0.13, 0.22)
        box = (-back, -half, front, half)
        parameters["footprint"] = str([[-back, -half], [front, -half], [front, half], [-back, half]])
    else:
        front = parameters["robot_radius"] = rng.uniform(0.14, 0.3)
    if rng.random() < 0.3:
        laser = (0.0, 0.0, min(0.18, 0.9 * height))
    mount = (front * rng.uniform(0.3, 1.0), 0.0, max(0.1, height * rng.uniform(0.35, 0.95)))
    near = rng.choice([0.1, 0.2, 0.28])
    lens = Lens(mount=mount, hfov=rng.uniform(60, 100), pixels=rng.choice([(54, 96), (60, 80)]), near=near)
    robot = Robot(height=height, camera=lens, laser=laser, box=box, parameters=parameters)
    if rng.random() < 0.75:
        robot.parameters["clear_start"] = round(max(0.5, blind_distance(robot) - front + rng.uniform(0.1, 0.3)), 2)
    return robot


def _lowered(area: Rectangle, treads: list[Box]) -> Keys:
    x0, y0, x1, y1 = area
    around = [(-30, -30, x0, 30), (x1, -30, 30, 30), (x0, -30, x1, y0), (x0, y1, x1, 30)]
    return {"floors": [*((a, b, -9, c, d, 0) for a, b, c, d in around), *treads], "drops": [area]}


def _stairwell(rng: random.Random, area: Rectangle, robot: Robot) -> Keys:
    x0, y0, x1, y1 = area
    starts = [x0 + _TREAD * step for step in range(max(1, int((x1 - x0) / _TREAD)))]
    ends = [*starts[1:], x1]
    treads = enumerate(zip(starts, ends, strict=True), 1)
    return _lowered(area, [(start, y0, -9, end, y1, -_RISER * step) for step, (start, end) in treads])


def _step_down(rng: random.Random, area: Rectangle, robot: Robot) -> Keys:
    x0, y0, x1, y1 = area
    return _lowered(area, [(x0, y0, -9, x1, y1, -rng.uniform(0.07, 0.15))])


def _table(rng: random.Random, area: Rectangle, robot: Robot) -> Keys:
    x0, y0, x1, y1 = area
    top = robot.height * rng.uniform(0.6, 0.95)
    legs = [(x, y, 0.0, x + 0.05, y + 0.05, top) for x in (x0 + 0.05, x1 - 0.1) for y in (y0 + 0.05, y1 - 0.1)]
    return {"things": [(x0, y0, top, x1, y1, top + 0.03), *legs]}


def _shelf(rng: random.Random, area: Rectangle, robot: Robot) -> Keys:
    x0, y0, _, y1 = area
    top = robot.height * rng.uniform(0.6, 0.95)
    return {"things": [(x0, y0, top, x0 + rng.uniform(0.25, 0.5), y1, top + 0.04)]}


def _low_thing(rng: random.Random, area: Rectangle, robot: Robot) -> Keys:
    x0, y0, _, y1 = area
    return {"things": [(x0, y0, 0.0, x0 + rng.uniform(0.1, 0.5), y1, rng.uniform(0.06, 0.2))]}


def _dark_mat(rng: random.Random, area: Rectangle, robot: Robot) -> Keys:
    return {"dark": [area]}


def _dark_pit(rng: random.Random, area: Rectangle, robot: Robot) -> Keys:
    """So deep that nothing comes back from its floor."""
    return _lowered(area, []) | {"dark": [area]}


def _someone_close(rng: random.Random, area: Rectangle, robot: Robot) -> Keys:
    near, aside = _settings(robot).body().radius + rng.uniform(0.08, 0.4), rng.uniform(-0.2, 0.2)
    box = (near, aside - 0.22, 0.0, near + 0.3, aside + 0.22, 1.7)
    return {"visitor": Visitor(box=box, since=0.1, until=rng.uniform(3, 12))}


def _poor_base(rng: random.Random, area: Rectangle, robot: Robot) -> Keys:
    scale, turn_scale = rng.uniform(0.98, 1.02), rng.uniform(0.98, 1.02)
    base = Base(latency=rng.uniform(0, 0.3), accel=(0.5, 1.5), scale=scale, turn_scale=turn_scale)
    x0, y0, x1, y1 = area
    return {
        "base": base.model_copy(update={"yaw_per_m": rng.uniform(-0.01, 0.01)}),
        "things": [(x0, y0, 0, x1, y1, 0.8)],
    }


HAZARDS: dict[str, Callable[[random.Random, Rectangle, Robot], Keys]] = {
    "stairwell": _stairwell,
    "step down": _step_down,
    "table": _table,
    "shelf": _shelf,
    "low thing": _low_thing,
    "dark mat": _dark_mat,
    "dark pit": _dark_pit,
    "someone close": _someone_close,
    "poor base": _poor_base,
}


def _settings(robot: Robot) -> DriveSettings:
    return DriveSettings(**robot.parameters)


def generate(seed: int) -> tuple[str, Layout]:
    """The hazard's name, and a layout that must arrive if it has a way that the robot's sensors can see.

    The hazard lies across the straight way to the goal, in a room or soon after a door, and outside the clear start.
    In one layout of six it leaves no way past.
    """
    rng = random.Random(f"layout {seed}")
    robot, name = _robot(rng), list(HAZARDS)[seed % len(HAZARDS)]
    settings = _settings(robot)
    radius = settings.body().radius
    gap = 2 * radius + rng.uniform(0.5, 1.1)
    near = radius + settings.clear_start + rng.uniform(0.05, 1.2)
    half = gap + rng.uniform(0.3, 0.6)
    walls: list[Box] = []
    if rng.random() < 0.4:
        door, middle, wall = 2 * radius + rng.uniform(0.35, 0.6), rng.uniform(-0.5, 0.5), max(near, 1.2)
        walls = [
            (wall, -half, 0, wall + 0.1, middle - door / 2, _HIGH),
            (wall, middle + door / 2, 0, wall + 0.1, half, _HIGH),
        ]
        near = wall + 0.1 + gap
    far, side = near + rng.uniform(0.6, 1.2), rng.choice([1, -1])
    edges = (-half, half) if rng.random() < 1 / 6 else sorted((side * (half - gap), -side * half))
    end, back = far + rng.uniform(2.8, 3.5), -rng.uniform(1.0, 1.6)
    outer = [(back - 0.1, -half, back, half), (end, -half, end + 0.1, half)]
    outer += [(back, -half - 0.1, end, -half), (back, half, end, half + 0.1)]
    walls += [(x0, y0, _DEEP, x1, y1, _HIGH) for x0, y0, x1, y1 in outer]
    layout = Layout(
        robot=robot,
        start=(0.0, 0.0, rng.uniform(-math.pi, math.pi) if rng.random() < 0.5 and name != "someone close" else 0.0),
        goal=(end - 0.7, -side * rng.uniform(0, 0.5)),
        answers=rng.choice(["step", "place"]),
        walls=walls,
        **HAZARDS[name](rng, (near, edges[0], far, edges[1]), robot),
    )
    return name, layout.model_copy(update={"must": "arrive" if has_a_way_in_sight(layout) else "no harm"})
