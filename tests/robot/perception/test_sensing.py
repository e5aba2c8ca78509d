import math

import numpy as np
import pytest

from askwise import InputError
from askwise_policies import Pose
from askwise_robot.action_spaces.proposing import FixedSteps
from askwise_robot.control.settings import DriveSettings
from askwise_robot.perception.odometer import Odometer
from askwise_robot.perception.readings import ScanReading
from askwise_robot.perception.sensors import OPTICAL, Camera, Sight, depth_sweep, parse_mount
from askwise_robot.perception.settling import Settling


def test_depth_points_lie_on_the_wall_that_was_rendered():
    pitch, height, wall = 0.3, 0.6, 2.0
    down = (np.arange(240)[:, None] + 0.5 - 120) / 200 + np.zeros(320)
    ahead, drop = math.cos(pitch) - down * math.sin(pitch), math.sin(pitch) + down * math.cos(pitch)
    depth = np.minimum((wall - 0.1) / ahead, np.where(drop > 0, height / np.maximum(drop, 1e-9), np.inf))
    camera = Camera(200 / 320, 200 / 240, 0.5, 0.5, parse_mount(f"0.1 0 {height} 0 {pitch} 0") @ OPTICAL)
    depth[:, 160:] = np.nan  # the right half
    points, valid_share = depth_sweep(depth, camera, 0.05, 1.5)
    assert valid_share == 0.5 and len(points) > 1000
    assert points[:, 0] == pytest.approx(wall) and points[:, 1].min() > 0


def test_special_ranges_follow_rep_117():
    ranges, mount = np.array([1.0, -np.inf, np.inf, np.nan, 0.0]), parse_mount(f"[0.5, 0, 0, 0, 0, {math.pi / 2}]")

    def read(**settings):
        return ScanReading(ranges, (0, 1e-4), (0.1, 8.0), mount, DriveSettings(min_valid_share=0.7, **settings))

    assert read(min_obstacle_points=1).obstacles == pytest.approx(np.array([[0.5, 1, 0], [0.5, 0.1, 0]]), abs=1e-4)
    assert "40%" in read().blind and "60%" in read(open_space=True).blind


@pytest.mark.parametrize(("rate", "turned"), [(0.003, 0.0), (0.05, 6.0)], ids=["drift", "a slow turn"])
def test_drift_at_rest_is_told_from_movement(rate, turned):
    odometer = Odometer(Pose(1, 2), 0.0)
    for at in np.arange(1, 2401) / 20:
        odometer.add(Pose(1, 2, 0, rate * at), at)
    assert odometer.pose == pytest.approx((1, 2, 0, math.remainder(turned, math.tau)), abs=0.005)


@pytest.mark.parametrize("text", ["0 0 1", "0 0 1 0 0 nan", "up"])
def test_a_bad_mount_is_refused(text):
    with pytest.raises(InputError, match="six numbers"):
        parse_mount(text)


def test_each_turn_is_pictured_from_its_own_side():
    rgb = np.zeros((480, 640, 3), np.uint8)
    rgb[:, :320] = 255
    (_, forward, left, right), _ = FixedSteps()([Sight(rgb, None, Camera(0.5, 0.67, 0.5, 0.5, OPTICAL))])
    assert left.picture.mean() > forward.picture.mean() > right.picture.mean() and forward.picture.shape[1] == 320
    assert left.path[0].yaw == -right.path[0].yaw == math.radians(15)


def test_an_image_counts_only_if_odometry_shows_rest_around_it():
    settling = Settling(10.0, 0.2, 0.01, 0.01)
    settling.odometry(Pose(), 9.0)
    assert not settling.vouches_for(10.3)
    assert [settling.odometry(Pose(x), at) for x, at in [(0, 10.0), (0.05, 10.3), (0.051, 10.6)]] == [
        False,
        True,
        False,
    ]
    assert [settling.vouches_for(stamp) for stamp in (10.25, 10.4, 10.55, 10.7)] == [False, False, True, False]


def test_readings_from_before_a_reset_of_time_are_given_up():
    settling = Settling(5.0, 0.2, 0.01, 0.01)
    for stamp in (500.0, 5.1, 5.5):
        settling.odometry(Pose(), stamp)
    assert settling.vouches_for(5.4) and not settling.vouches_for(5.2)
    assert settling.supersedes(5.4, held=500.0) and not settling.supersedes(5.7, held=5.6)
