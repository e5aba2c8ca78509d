"""Blind zones against the trigonometry of a level camera with a RealSense's field of view."""

import math
import re

import numpy as np
import pytest

from askwise_policies import Pose
from askwise_robot.control.senses import CAMERA, Senses
from askwise_robot.control.settings import DriveSettings
from askwise_robot.perception.blind_zones import BlindZones
from askwise_robot.perception.readings import DepthReading
from askwise_robot.perception.sensors import OPTICAL, Camera, parse_mount

HALF = math.tan(math.radians(28))


def camera(height, degrees=0):
    return Camera(0.53, 0.5 / HALF, 0.5, 0.5, parse_mount(f"0.1 0 {height} 0 {math.radians(degrees)} 0") @ OPTICAL)


def test_where_the_floor_and_the_top_come_into_view():
    zones = BlindZones([camera(0.4)], None, DriveSettings(max_obstacle_height=1.2))
    assert zones.floor_from == pytest.approx(0.1 + 0.4 / HALF - 0.2, abs=0.021)
    assert zones.height_from == pytest.approx(0.1 + 0.8 / HALF - 0.2, abs=0.021)
    top, *_, floor, scale = zones.side_view()
    assert floor.index(".", 8) - scale.index("|") == pytest.approx((0.1 + 0.4 / HALF) / 0.05, abs=1)
    assert re.fullmatch(r" *1.20 m X*o+#+o+X+\.+", top) and not zones.closed


def test_each_remedy_that_it_names_closes_them():
    settings = DriveSettings(max_obstacle_height=0.9)
    remedies = "; ".join(BlindZones([camera(0.8)], 0.2, settings).remedies())
    tilt = int(re.search(r"0.8 m above the floor and tilted (\d+) degrees further down", remedies)[1])
    assert BlindZones([camera(0.8), camera(0.8, tilt)], 0.2, settings).closed
    assert not BlindZones([camera(0.8), camera(0.8, tilt - 5)], 0.2, settings).closed
    wider = DriveSettings(max_obstacle_height=0.9, clear_start=re.search(r"clear_start to (\d\.\d)", remedies)[1])
    assert BlindZones([camera(0.8)], 0.2, wider).remedies() == []
    assert "no_drops" in remedies and "laser_is_enough" in remedies


@pytest.mark.parametrize(
    ("height", "degrees", "top"), [(0.15, 0, 0.3), (0.3, 0, 0.5), (0.4, 10, 0.5), (0.5, 0, 0.9), (0.8, 20, 0.85)]
)
def test_the_driver_can_set_off_with_the_clear_start_that_it_names(height, degrees, top):
    lens = camera(height, degrees)
    needed = BlindZones([lens], None, DriveSettings(max_obstacle_height=top)).needed
    right, down = np.meshgrid((np.arange(160) - 79.5) / 160 / lens.fx, (np.arange(120) - 59.5) / 120 / lens.fy)
    rise = lens.mount[2, 0] * right + lens.mount[2, 1] * down + lens.mount[2, 2]
    depth = np.minimum(height / np.maximum(-rise, 1e-6), 5.0)

    def unseen_in_the_way(clear_start):
        settings = DriveSettings(max_obstacle_height=top, clear_start=clear_start)
        senses = Senses(settings, [CAMERA])
        senses.odometry(Pose(), "odom", 0.0)
        senses.sense(CAMERA, DepthReading(depth, lens, settings), 0.0)
        points = senses.map.barriers(np.array([0.0, -0.5]), np.array([needed + 0.35, 0.5])).points
        return int(((np.abs(points[:, 1]) < 0.23) & (points[:, 0] < needed + 0.3)).sum())

    assert not unseen_in_the_way(needed) and unseen_in_the_way(needed - 0.2)


def test_a_laser_alone_needs_both_declarations():
    assert not BlindZones([], 0.2, DriveSettings(no_drops=True)).closed
    assert BlindZones([], 0.2, DriveSettings(no_drops=True, laser_is_enough=True)).closed
