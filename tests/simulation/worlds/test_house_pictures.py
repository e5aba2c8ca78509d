"""The pictures and the plan that a person is shown of a generated house."""

import math

import numpy as np
import pytest

from askwise_policies import Pose
from askwise_robot.perception.panorama import stitch_whole
from askwise_robot.perception.sensors import OPTICAL, Camera, Sight, parse_mount
from askwise_sim.worlds.houses.camera import AROUND, HORIZON, ROWS, look_around
from askwise_sim.worlds.houses.generate import generate_house
from askwise_sim.worlds.houses.house import Furniture
from askwise_sim.worlds.houses.sightlines import CELL, SeenPlan
from askwise_sim.worlds.houses.viewpoints import EYE_HEIGHT, blocked

MADE = generate_house("test", 2, 1)


def test_a_thing_on_the_left_is_drawn_where_a_click_would_point_at_it():
    room = max(MADE.house.rooms, key=lambda room: min(room.box.size))
    x, y = room.box.centre
    box = (x - 0.2, y + 1.2, x + 0.2, y + 1.4)
    crate = Furniture(kind="crate", colour="blue", room=0, box=box, height=0.5, yaw=0)
    pixels = look_around(MADE.house.model_copy(update={"furniture": (crate,)}), Pose(x, y, 0, 0)).astype(int)
    rows, columns = np.nonzero(pixels[..., 2] > 3 * pixels[..., 0])
    assert math.pi - (columns.mean() + 0.5) * math.tau / AROUND == pytest.approx(math.pi / 2, abs=0.01)
    assert EYE_HEIGHT / ((rows.max() - HORIZON * ROWS) * math.tau / AROUND) == pytest.approx(1.2, abs=0.03)


def test_the_plan_shows_only_what_is_in_sight():
    plan, here = SeenPlan(MADE.house), np.array(MADE.building.positions[0][:2])
    plan.look_from(here)
    centres = (np.argwhere(plan.grid == 0)[:, ::-1] + 0.5) * CELL + plan.corner
    thinned = [wall.grown(-CELL) for wall in MADE.house.walls]
    assert len(centres) > 3000 and blocked(np.broadcast_to(here, centres.shape), centres, thinned).mean() < 0.001
    assert (plan.grid == 100).any() and (plan.grid == -1).mean() > 0.5
    things = np.array([mark[1:3] for mark in plan.landmarks if mark.z])
    assert not blocked(np.broadcast_to(here, things.shape), things, MADE.house.walls).any()


def test_a_persons_panorama_keeps_the_cameras_resolution():
    rgb = np.zeros((480, 640, 3), np.uint8)
    rgb[240:] = 200
    pixels, horizon = stitch_whole(
        [Sight(rgb, None, Camera(0.8, 16 / 15, 0.5, 0.5, parse_mount("0 0 1 0 0 0") @ OPTICAL))]
    )
    assert pixels.shape[1] == pytest.approx(512 * math.tau, abs=1) and len(pixels) == pytest.approx(480, abs=1)
    assert (pixels[:, pixels.shape[1] // 2, 0] == 0).mean() == pytest.approx(horizon, abs=0.01)
