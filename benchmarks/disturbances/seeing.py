"""Whether a layout has a way that its robot's camera can see, judged from the true geometry and not by the map."""

import math

import numpy as np

from askwise_robot.control.settings import DriveSettings
from benchmarks.disturbances.hardware import LOWEST, as_boxes
from benchmarks.disturbances.layouts import ARRIVAL, Layout, Robot
from benchmarks.disturbances.ray_casting import cast
from benchmarks.disturbances.ways import Ways

_MARGIN = 0.1  # metres that a way leaves beside the circle in which the robot turns
_CELL = 0.05


def blind_distance(robot: Robot) -> float:
    """Metres from the base at which its level camera first shows both the floor and the top of what must be free."""
    lens, top = robot.camera, DriveSettings(**robot.parameters).max_obstacle_height
    slope = math.tan(math.radians(lens.hfov) / 2) * lens.pixels[0] / lens.pixels[1]
    return lens.mount[0] + max(lens.mount[2] / slope, (top - lens.mount[2]) / slope, lens.near)


def has_a_way_in_sight(layout: Layout) -> bool:
    """Whether the shortest way past all hazards is wide enough, and all of it can be seen from earlier on it.

    The robot may turn on the spot anywhere to look. What lies within its clear start need not be seen.
    """
    settings = DriveSettings(**layout.robot.parameters)
    radius, top = settings.body().radius, settings.max_obstacle_height
    solids = as_boxes([*layout.walls, *layout.things])
    flat = as_boxes([(*area, 1.0) for area in (*layout.drops, *layout.dark)])
    hazards = np.vstack([solids[(solids[:, 2] < top) & (solids[:, 5] > LOWEST)], flat])
    route = np.array(Ways(hazards, layout.goal, radius + _MARGIN + _CELL, _CELL).route(layout.start))[:, :2]
    gaps = np.linalg.norm(route[:, None] - route[:, None].clip(hazards[:, :2], hazards[:, 3:5]), axis=-1).min(1)
    needed = np.flatnonzero(np.linalg.norm(route - layout.goal, axis=1) > ARRIVAL - 0.2)
    if gaps[needed].min(initial=math.inf) < radius + _MARGIN:
        return False
    clear, blind = settings.body().front + settings.clear_start, blind_distance(layout.robot)
    for index in needed[::2]:
        onward = route[min(index + 3, len(route) - 1)] - route[index]
        heading = math.atan2(onward[1], onward[0])
        for angle in heading + np.array([-1, 0, 1]) * math.pi / 2:
            spot = route[index] + radius * np.array([math.cos(angle), math.sin(angle)])
            if math.dist(spot, layout.start[:2]) > clear and not _seen(layout, spot, route[:index], blind, top, solids):
                return False
    return True


def _seen(layout: Layout, spot: np.ndarray, earlier: np.ndarray, blind: float, top: float, solids: np.ndarray) -> bool:
    """Whether the floor at a spot, and the top above it, are each in plain view from one of the earlier places."""
    forward, _, height = layout.robot.camera.mount
    away = np.linalg.norm(spot - earlier, axis=1)
    places, away = earlier[away >= blind], away[away >= blind, None]
    eyes = np.column_stack([places + (spot - places) * forward / away, np.full(len(places), height)]).T
    return all((cast(eyes, np.array([*spot, z])[:, None] - eyes, solids) > 1).any() for z in (0.001, top))
