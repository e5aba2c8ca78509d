"""The map, against the boxes that were rendered."""

import math
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.disturbances.hardware import ROUND, WAFFLE, Build, Hardware, as_boxes

from askwise import InputError
from askwise_policies import Pose
from askwise_robot.control.senses import CAMERA, Senses
from askwise_robot.mapping.floor_map import FREE, OBSTACLE, UNKNOWN, UNSURE, FloorMap
from askwise_robot.mapping.zones import Zone
from askwise_robot.perception.readings import DepthReading

LOW = Build((0.15, 0, 0.25), 87, (54, 96), height=0.35, near=0.28, declares=(("max_obstacle_height", 0.4),))
FAR_WALL = (7, -9, 7.1, 9, 2.5)


def seen_by(base, *poses):
    senses = Senses(base.settings, [CAMERA])
    for at, pose in enumerate(poses or [Pose()]):
        base.pose = pose
        senses.odometry(pose, "odom", 10.0 * at)
        senses.sense(CAMERA, DepthReading(*base.sight()[1:], base.settings), 10.0 * at)
    return senses


def states(senses, *places):
    return senses.floor_map().at(np.array(places)).tolist()


@pytest.mark.parametrize("build", [LOW, ROUND, WAFFLE], ids=["low", "high", "waffle"])
def test_nothing_that_the_body_would_touch_is_ever_free(build):
    rng = np.random.default_rng(0)
    for _ in range(12):
        corners = np.column_stack([rng.uniform(1.2, 3, 4), rng.uniform(-1.5, 1.5, 4), rng.uniform(0, build.height, 4)])
        corners[:2, 2] = 0
        pixel = 2 / (build.camera().fy * build.pixels[0])  # metres, at 2 m. A thinner slab can lie between two rays
        boxes = np.hstack([corners, corners + rng.uniform((0.12, 0.12, pixel), (0.6, 0.6, 0.3), (4, 3))])
        boxes[:2, 5] += 0.05
        base = Hardware([FAR_WALL, *boxes], Pose(), build)
        senses = seen_by(base, *(Pose(yaw=yaw) for yaw in (-0.5, 0, 0.5)))
        floor = senses.floor_map()
        free = floor.centres(*np.nonzero(floor.cells == FREE))
        free = free[np.hypot(*free.T) < 1.5 * senses.blind_distance + 0.6][:, None]
        assert len(free) > 400
        assert not ((free > boxes[:, :2] + 0.04) & (free < boxes[:, 3:5] - 0.04)).all(-1).any()


def test_what_is_under_or_above_the_view_or_behind_is_not_free():
    high = Build((0, 0, 1.0), 87, (54, 96), declares=(("max_obstacle_height", 1.1),))
    places = (0.6, 0), (1.2, 0), (2.5, 0), (-1, 0)
    assert states(seen_by(Hardware([FAR_WALL], Pose(), high)), *places) == [FREE, UNSURE, FREE, UNKNOWN]
    tall = replace(LOW, declares=(("max_obstacle_height", 1.1),))
    assert states(seen_by(Hardware([FAR_WALL], Pose(), tall)), *places) == [FREE, UNSURE, FREE, UNKNOWN]


@pytest.mark.parametrize(("down", "declared", "state"), [(0.02, 0.03, FREE), (0.07, 0.03, OBSTACLE), (0.07, 0.1, FREE)])
def test_a_step_down_is_floor_only_if_the_base_can_take_it(down, declared, state):
    base = Hardware([FAR_WALL], Pose(), replace(ROUND, declares=(*ROUND.declares, ("max_step_down", declared))))
    base.floors = as_boxes([(-9, -9, -9, 1.5, 9, 0), (1.5, -9, -9, 9, 9, -down)])
    assert states(seen_by(base), (1.3, 0), (1.7, 0)) == [FREE, state]


@pytest.mark.parametrize("degrees", [-3, 1, 3])
def test_a_tilt_is_not_taken_for_a_slope_and_hides_no_step(degrees):
    base = Hardware([FAR_WALL], Pose(), ROUND)
    base.pitch, base.noise = math.radians(degrees), 0.002
    assert states(seen_by(base), (1.2, 0), (2.0, 0.5), (3.0, 0)) == [FREE] * 3
    base = Hardware([FAR_WALL], Pose(), ROUND)
    base.pitch, base.floors = math.radians(degrees), as_boxes([(-9, -9, -9, 2, 9, 0), (2, -9, -9, 9, 9, -0.08)])
    assert states(seen_by(base), (1.5, 0), (2.3, 0)) == [FREE, OBSTACLE]


def test_a_floor_that_is_all_lower_is_no_tilt():
    base = Hardware([FAR_WALL], Pose(), ROUND)
    base.floors = as_boxes([(-9, -9, -9, 0.5, 9, 0), (0.5, -9, -9, 9, 9, -0.08)])
    assert states(seen_by(base), (1.2, 0), (2.0, 0)) == [OBSTACLE] * 2


def test_dark_floor_is_not_free_until_a_person_or_a_declaration_says_so():
    base = Hardware([FAR_WALL], Pose(), ROUND)
    base.dark = [(1.3, -0.3, 1.7, 0.3)]
    senses = seen_by(base)
    assert states(senses, (1.1, 0), (1.5, 0), (2.0, 0)) == [FREE, UNSURE, FREE]
    senses.zones.put("mat", Zone.polygon([(1.2, -0.4), (1.8, -0.4), (1.8, 0.4), (1.2, 0.4)], clear=True))
    assert states(senses, (1.5, 0)) == [FREE]
    base.settings = base.settings.model_copy(update={"no_drops": True})
    assert states(seen_by(base), (1.5, 0)) == [FREE]


def test_a_word_that_floor_is_clear_does_not_overrule_a_sensor():
    senses = seen_by(Hardware([(1.5, -0.2, 1.7, 0.2, 0.3)], Pose(), ROUND))
    senses.zones.put("all", Zone.polygon([(0, -1), (3, -1), (3, 1), (0, 1)], clear=True))
    assert states(senses, (1.51, 0)) == [OBSTACLE]


def test_the_map_fades_as_the_robot_travels():
    senses = seen_by(Hardware([FAR_WALL], Pose(), ROUND))

    def pace(metres):
        for number in range(round(metres / 0.1)):
            senses.odometry(Pose(-3 - 0.1 * (number % 2)), "odom", senses.odometer.at + 2)
        doubts = senses.map.doubts(np.array([1.9, -0.1]), np.array([2.1, 0.1]))
        return states(senses, (2, 0))[0], bool(len(doubts))

    assert [pace(1), pace(5), pace(25)] == [(FREE, False), (FREE, True), (UNKNOWN, True)]


def test_a_jump_of_odometry_under_way_declares_nothing_clear():
    senses = seen_by(Hardware([], Pose(), ROUND))
    senses.commanded_at = 0.0
    senses.odometry(Pose(50), "odom", 0.05)
    assert states(senses, (50.5, 0)) == [UNKNOWN]
    senses.forget()
    assert states(senses, (50.5, 0)) == [FREE]


def test_a_turned_map_loses_no_obstacle():
    cells = np.zeros((40, 40), np.int8)
    cells[::3, ::3] = OBSTACLE
    floor, origin = FloorMap(cells), Pose(1, 2, 0, 0.7)
    points = floor.centres(*np.nonzero(cells)) @ (1, 1j) * np.exp(0.7j) + (1 + 2j)
    assert (floor.placed_at(origin).at(np.column_stack([points.real, points.imag])) == OBSTACLE).all()


@pytest.mark.parametrize(
    ("corners", "cause"),
    [
        ([], "3 to 100"),
        ([(0, 0), (1, 1)], "3 to 100"),
        ([(0, 0), (1, 1), (math.nan, 0)], "finite"),
        ([(0, 0), (1e9, 0), (0, 1)], "round"),
    ],
)
def test_a_bad_zone_is_refused(corners, cause):
    with pytest.raises(InputError, match=cause):
        Zone.polygon(corners)
