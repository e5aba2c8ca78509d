import math
import random
from itertools import pairwise

import numpy as np
import pytest

from askwise import InputError
from askwise_policies import Pose
from askwise_policies.geometry import compose
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.perception.looking_around import LookAround, stops_needed
from askwise_sim.worlds.houses.generate import generate_house
from ray_casting import COLOURS, FLOOR, all_round, camera, cast, room_with_a_door


def places_along(origin, path):
    corners = [origin[:2], *(compose(origin, pose)[:2] for pose in path)]
    return np.concatenate([np.linspace(a, b, 40) for a, b in pairwise(corners)])


def openings(candidates):
    return [candidate for candidate in candidates if "opening" in candidate.label]


@pytest.mark.parametrize("yaw", [0.0, 1.0, -2.5])
def test_a_door_is_passed_squarely_through_its_middle(yaw):
    candidates, _ = Waypoints()(all_round(room_with_a_door(), yaw=yaw))
    [door] = openings(candidates)
    before, beyond = (compose(Pose(yaw=yaw), pose) for pose in door.path)
    assert before.x == pytest.approx(0.5, abs=0.15) and beyond.x == pytest.approx(0.5, abs=0.15)
    assert before.y < 2 < 2.4 < beyond.y
    assert candidates[-1].stop and 3 < len(candidates) < 10


def test_each_picture_shows_its_own_direction():
    candidates, views = Waypoints()(all_round(room_with_a_door()))
    centre = {round(math.degrees(view.heading)): tuple(view.picture[30, 48]) for view in views}
    assert [centre[0], centre.get(180) or centre[-180], centre[-60]] == list(map(tuple, COLOURS[1:4]))
    for candidate in candidates[:-1]:
        if abs(math.degrees(candidate.path[-1].yaw) + 90) < 40:
            assert tuple(candidate.picture[30, 48]) == tuple(COLOURS[3])


def test_paths_keep_clear_of_walls_and_furniture_in_generated_houses():
    rng, gaps = random.Random(0), []
    for index in range(2):
        made = generate_house("test", index, 1)
        solids = [(wall, 2.6) for wall in made.house.walls] + [(p.box, p.height) for p in made.house.furniture]
        boxes = [FLOOR, *((b.x0, b.y0, 0, b.x1, b.y1, height) for b, height in solids)]
        footprints = np.array([box for box, _ in solids])
        for x, y, _ in rng.sample(list(made.building.positions), 4):
            origin = Pose(x, y, 0, rng.uniform(-3, 3))
            *moves, _ = Waypoints()(all_round(boxes, x, y, origin.yaw))[0]
            assert moves
            for move in moves:
                places = places_along(origin, move.path)[:, None]
                nearest = np.linalg.norm(places - places.clip(footprints[:, :2], footprints[:, 2:]), axis=-1).min(1)
                assert nearest[:40].min() > 0.2  # the robot's radius, on the leg that is in plain sight
                gaps.append(nearest.min())
    assert min(gaps) > 0.23  # the driver's margin too, and also past an opening, where a side may be hidden


def test_no_path_leads_over_a_drop():
    ledge, below = (-50, -50, -1, 1.2, 50, 0), (-50, -50, -2, 50, 50, -0.5)
    *moves, _ = Waypoints()(all_round([ledge, below]))[0]
    assert len(moves) > 2 and max(places_along(Pose(), move.path)[:, 0].max() for move in moves) < 1.2


def test_no_path_leads_where_there_is_no_depth():
    front, *others = all_round([FLOOR])
    blind = front._replace(depth=np.full_like(front.depth, np.nan))
    *moves, _ = Waypoints()([blind, *others])[0]
    assert moves and all(abs(move.path[-1].yaw) > math.radians(43) for move in moves)
    assert [candidate.stop for candidate in Waypoints()([blind])[0]] == [True]
    with pytest.raises(InputError, match="need depth"):
        Waypoints()([front._replace(depth=None)])


def test_the_turns_follow_from_the_cameras():
    assert stops_needed([camera(quarter * math.pi / 2) for quarter in range(4)]) == 1
    assert [stops_needed([camera(degrees=degrees)]) for degrees in (130, 90, 69)] == [3, 5, 6]
    with pytest.raises(InputError, match="too narrow"):
        stops_needed([camera(degrees=20)])


def test_one_turning_camera_finds_the_same_door_as_four():
    around, pose, rng, turns = LookAround(Waypoints()), Pose(0.3, -0.2, 0, 0.4), random.Random(1), 0
    while (
        turn := around.add(pose, [cast(room_with_a_door(), pose.x, pose.y, pose.yaw, camera(degrees=69))])
    ) is not None:
        pose, turns = compose(pose, Pose(0.01, 0, 0, turn[-1].yaw + rng.uniform(-0.02, 0.02))), turns + 1
    pose = around.pose()
    assert turns == 5 and pose.yaw == 0.4
    [turned], [fixed] = (
        openings(Waypoints()(sights)[0])
        for sights in (around.sights(), all_round(room_with_a_door(), *pose[:2], pose.yaw))
    )
    assert math.dist(turned.path[-1][:2], fixed.path[-1][:2]) < 0.2
