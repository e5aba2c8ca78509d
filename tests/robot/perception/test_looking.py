"""Looking while turning, and from what was seen on the way."""

import math

import numpy as np
import pytest

from askwise_policies import Pose
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.control.path_follower import turn_along
from askwise_robot.mapping.floor_map import FREE, OBSTACLE, FloorMap
from askwise_robot.perception.looking_around import LookAround
from askwise_robot.perception.panorama import stitch
from askwise_robot.perception.recent_views import RecentViews
from ray_casting import all_round, camera, cast, room_with_a_door

BOXES = room_with_a_door()


def sights_at(pose):
    return [cast(BOXES, pose.x, pose.y, pose.yaw, camera())]


def look(pose, recent, floor=None, brief=False):
    """The panorama, and the radians of each turn."""
    around, turns = LookAround(Waypoints(), "turning", recent, brief), []
    while True:
        recent.add(pose, sights_at(pose), 0.0)
        path = around.add(pose, sights_at(pose), floor)
        if path is None:
            return stitch(around.sights()), turns
        turns.append(turn_along(path))
        for yaw in pose.yaw + np.linspace(0, turns[-1], 30):
            if recent.wants(pose := pose._replace(yaw=yaw)):
                recent.add(pose, sights_at(pose), 0.0)
                around.passing(pose, sights_at(pose))


def agreement(panorama, pose):
    """The share of the floor's and the walls' pixels that have their true colour."""
    return (panorama == stitch(all_round(BOXES, pose.x, pose.y, pose.yaw)))[20:].all(-1).mean()


def test_one_turn_of_three_quarters_shows_all_round():
    panorama, turns = look(Pose(), RecentViews())
    assert np.abs(turns) == pytest.approx([1.5 * math.pi], abs=0.15) and agreement(panorama, Pose()) > 0.98


def test_it_turns_less_in_a_room_that_it_has_seen_and_the_picture_is_still_true():
    recent, there = RecentViews(), Pose(0.6, -0.5)
    look(Pose(0.2, -0.2), recent)
    panorama, turns = look(there, recent)
    assert sum(map(abs, turns)) < math.pi / 2 + 0.5 and agreement(panorama, there) > 0.95


def test_beyond_a_door_it_does_not_take_the_far_side_of_a_wall_for_the_near_one():
    recent, there = RecentViews(), Pose(0.5, 3.0, 0, math.pi / 2)
    look(Pose(0.5, 1.0, 0, math.pi / 2), recent)
    panorama, turns = look(there, recent)
    assert sum(map(abs, turns)) > math.pi and agreement(panorama, there) > 0.95


@pytest.mark.parametrize("side", [1, -1])
def test_the_turn_ends_on_the_side_of_the_open_floor(side):
    cells = np.full((160, 160), FREE, np.int8)
    cells[80 - 10 * side] = OBSTACLE
    _, [turn] = look(Pose(), RecentViews(), FloorMap(cells, (-4, -4)))
    assert math.sin(turn) * side > 0.9


def test_a_brief_look_makes_no_turn():
    assert look(Pose(), RecentViews(), brief=True)[1] == []
