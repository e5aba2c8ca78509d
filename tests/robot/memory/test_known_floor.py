"""On the plans of generated houses, whose true geometry judges the ways."""

import math
import random
from itertools import pairwise

import numpy as np
import pytest
from scipy import ndimage

from askwise_policies import Pose
from askwise_policies.geometry import compose
from askwise_robot.mapping.floor_map import FREE, OBSTACLE, UNSURE, FloorMap
from askwise_robot.memory.building import Memory
from askwise_robot.memory.floor_ways import shrunk
from askwise_robot.memory.known_floor import KnownFloor, turned
from askwise_robot.memory.known_zones import KnownZones
from askwise_robot.memory.trip_memory import TripMemory
from askwise_robot.pointing.ways import Unreachable
from askwise_sim.worlds.houses.generate import generate_house
from askwise_sim.worlds.houses.sightlines import SeenPlan

CLEARANCE = 0.28


def seen_from(house, points):
    plan = SeenPlan(house)
    for point in points:
        plan.look_from(point)
    return FloorMap(plan.grid, plan.corner)


@pytest.fixture(scope="module")
def houses():
    made = [generate_house("floors", index, 1) for index in range(3)]
    return [(one.house, one.building.positions, seen_from(one.house, one.building.positions[::2])) for one in made]


def remembering(floor, origin=None):
    known = KnownFloor()
    assert known.add(floor, origin or Pose())
    return KnownFloor(known.saved())


def room_along(house, points):
    line = np.concatenate([np.linspace(a[:2], b[:2], 100) for a, b in pairwise(points)])
    boxes = np.array([*house.walls, *(piece.box for piece in house.furniture)])[:, None]
    return np.hypot(*np.maximum(np.maximum(boxes[..., :2] - line, line - boxes[..., 2:]), 0).T).min()


def two_rooms(door):
    cells = np.full((100, 200), OBSTACLE, np.int8)
    cells[2:-2, 2:99] = cells[2:-2, 101:-2] = FREE
    cells[40 : 40 + round(door / 0.05), 99:101] = FREE
    return FloorMap(cells)


def test_shrinking_is_the_distance_transform():
    mask = np.random.default_rng(0).random((60, 70)) > 0.01
    for radius in (0.5, 1.0, 3.3, 6.1):
        assert (shrunk(mask, radius) == (ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1] > radius)).all()


def test_ways_after_a_restart_keep_clear_and_are_short_however_the_map_frame_lies(houses):
    rng = random.Random(0)
    for index, (house, points, floor) in enumerate(houses):
        origin, distances = Pose(-7.0, 3.0, 0.0, 0.6 * index), generate_house("floors", index, 1).building.distances
        known = remembering(floor, origin)
        for _ in range(8):
            start, end = rng.sample(range(len(points)), 2)
            way = known.way(*(compose(origin, Pose(*points[one][:2])) for one in (start, end)), True, CLEARANCE)
            corners = way.relative_to(origin).points
            assert room_along(house, corners) > CLEARANCE - 0.05 and math.dist(corners[-1][:2], points[end][:2]) < 0.4
            assert way.length < 1.15 * distances[start, end] + 0.5


def test_no_way_leads_through_a_narrow_gap_or_ends_behind_a_wall():
    start, end = Pose(1.0, 1.0), Pose(5.2, 4.0)
    assert remembering(two_rooms(0.7)).way(start, end, True, CLEARANCE).points[-1].x > 5.2
    with pytest.raises(Unreachable, match="no open way"):
        remembering(two_rooms(0.5)).way(start, end, True, CLEARANCE)


def test_a_door_that_was_shut_is_tried_again_only_when_it_is_out_of_view():
    known, start, end = remembering(two_rooms(0.9)), Pose(1.0, 1.0), Pose(9.0, 1.0)
    assert known.add(two_rooms(0.0), Pose())
    with pytest.raises(Unreachable):
        known.way(start, end, True, CLEARANCE)
    assert KnownFloor(known.saved()).way(start, end, True, CLEARANCE).length < 9


def test_a_slams_map_serves_until_the_robot_has_seen_otherwise():
    known, start, end = KnownFloor(), Pose(1.0, 1.0), Pose(9.0, 1.0)
    known.start_from(two_rooms(0.9), Pose())
    assert known.way(start, end, True, CLEARANCE).length < 9 and not known.changed
    assert known.add(two_rooms(0.0), Pose())
    with pytest.raises(Unreachable):
        known.way(start, end, True, CLEARANCE)


def test_floor_that_only_a_laser_has_crossed_is_kept_and_is_planned_over_if_no_seen_way_is_near():
    start, end, floor = Pose(1.0, 2.4), Pose(9.0, 2.4), two_rooms(0.9)
    floor.cells[2:-2, 102:-2] = UNSURE
    assert remembering(floor).way(start, end, True, CLEARANCE).length < 8.2
    floor = two_rooms(0.9)
    floor.cells[35:60, 130:160] = UNSURE
    corners = remembering(floor).way(start, end, True, CLEARANCE).points
    assert (floor.at(np.concatenate([np.linspace(a[:2], b[:2], 100) for a, b in pairwise(corners)])) == FREE).all()


def test_a_laser_does_not_clear_an_obstacle_that_is_lower_than_its_plane():
    known, scanned = remembering(two_rooms(0.0)), two_rooms(0.9)
    scanned.cells[scanned.cells == FREE] = UNSURE
    assert known.add(scanned, Pose()) and not known.changed


def test_a_large_keep_out_zone_is_no_mismatch():
    known, zoned = remembering(two_rooms(0.9)), two_rooms(0.9)
    zoned.cells[20:80, 120:180] = OBSTACLE
    assert known.add(zoned, Pose())


def test_no_way_enters_a_kept_zone_that_is_out_of_sight():
    known, start, end = remembering(two_rooms(0.9)), Pose(1.0, 2.4), Pose(9.0, 2.4)
    corners = known.way(start, end, True, CLEARANCE, [((6.5, -1.0), (7.5, -1.0), (7.5, 3.5), (6.5, 3.5))]).points
    assert max(corner.y for corner in corners) > 3.5 + CLEARANCE - 0.05
    with pytest.raises(Unreachable):
        known.way(start, end, True, CLEARANCE, [((6.0, -1.0), (12.0, -1.0), (12.0, 6.0), (6.0, 6.0))])


def test_what_was_seen_before_odometry_drifted_neither_smears_the_map_nor_makes_a_mismatch():
    true, memory = two_rooms(0.9), Memory()
    assert memory.floor.add(true, Pose())
    drifted = two_rooms(0.9)
    drifted.cells[10:90:8, 130:190] = OBSTACLE  # ghosts of walls, in the room that it has left
    trip = TripMemory(memory, "trip", 0.1)
    for _ in range(2):
        trip.sensed(drifted, Pose(), Pose(4.0, 4.5))
    assert trip.usable and memory.floor.saved() == remembering(true).saved()
    changed = FloorMap(drifted.cells.copy())
    changed.cells[50:52, 110:112] = OBSTACLE  # seen on the way since
    trip.sensed(changed, Pose(), Pose(4.0, 4.5))
    assert not memory.floor.knows(Pose(5.55, 2.55))


def test_a_jump_is_no_mismatch_and_the_way_still_keeps_clear_of_what_the_robot_sees(houses):
    rng = random.Random(1)
    for house, points, floor in houses:
        for _ in range(4):
            known, here, angle = remembering(floor), rng.choice(points), rng.uniform(0, math.tau)
            jump, view = Pose(0.3 * math.cos(angle), 0.3 * math.sin(angle)), seen_from(house, [here])
            assert known.add(view, jump)
            in_view = [one for one in points if view.at(np.array(one[:2])) == FREE and one is not here]
            end = Pose(*max(in_view, key=lambda one: math.dist(one, here))[:2])
            way = known.way(compose(jump, Pose(*here[:2])), end, True, CLEARANCE)
            assert room_along(house, way.relative_to(jump).points) > CLEARANCE - 0.1


def test_another_building_or_a_new_slam_frame_is_a_mismatch_and_changes_nothing(houses):
    for (house, points, floor), (other, elsewhere, _) in pairwise(houses):
        known = remembering(floor)
        before, view = known.saved(), seen_from(house, points[:1])
        assert not known.add(seen_from(other, elsewhere[:1]), Pose())
        assert not known.add(view, Pose(2.0, 1.0, 0.0, 0.5)) and not known.add(view, Pose(1e4, 1e4))
        assert not known.add(view, Pose(60.0), doubted=True) and known.saved() == before
        assert known.add(view, Pose(), doubted=True)


def test_a_turned_map_loses_no_obstacle():
    cells = np.zeros((50, 50), np.int8)
    cells[::7, ::5] = OBSTACLE
    origin = Pose(1.0, -2.0, 0.0, 0.7)
    points = [compose(origin, Pose(*one))[:2] for one in FloorMap(cells).centres(*np.nonzero(cells))]
    assert (turned(FloorMap(cells), origin, 0.2).at(np.array(points)) == OBSTACLE).all()


def test_zones_come_back_after_a_restart_and_no_jump_moves_one():
    stairs, zones = ((1.0, 0.0), (2.0, 0.0), (2.0, 1.0)), KnownZones()
    assert not zones.reconcile({"stairs": stairs}, "first", Pose(5.0), True)
    assert not zones.reconcile({"stairs": stairs}, "first", Pose(5.3), False)
    zones = KnownZones(zones.saved())
    held = zones.reconcile({}, "second", Pose(4.0), False)
    assert held == {"stairs": ((2.0, 0.0), (3.0, 0.0), (3.0, 1.0))}
    held = zones.reconcile(held, "second", Pose(3.0), True)
    assert held["stairs"][0] == (3.0, 0.0) and not zones.reconcile(held, "second", Pose(3.0), True)
    assert not zones.reconcile({}, "second", Pose(3.0), True) and zones.saved() == b"{}", "a person removed it"


def test_a_zone_that_the_driver_can_no_longer_place_is_put_back_and_not_forgotten():
    stairs, zones = ((1.0, 0.0), (2.0, 0.0), (2.0, 1.0)), KnownZones()
    zones.reconcile({"stairs": stairs}, "driver", Pose(5.0), True)
    due = zones.reconcile({}, "driver", Pose(4.0), True, unconfirmed=["stairs"])
    assert due == {"stairs": ((2.0, 0.0), (3.0, 0.0), (3.0, 1.0))}
    assert not zones.reconcile(due, "driver", Pose(4.0), True) and zones.outlines()[0][0] == (6.0, 0.0)


def test_a_wall_at_the_edge_of_a_look_still_matches_after_a_jump():
    cells = np.full((160, 60), FREE, np.int8)
    cells[:, -1] = OBSTACLE
    hall = FloorMap(cells, (0.0, 0.0), 0.05)
    known = remembering(hall)
    before = known.saved()
    assert known.add(hall, Pose(-0.3)) and not known.well_placed
    assert KnownFloor(known.saved()).knows(Pose(2.675, 4.0)) and KnownFloor(before).knows(Pose(2.675, 4.0))
    assert not known.add(hall, Pose(-1.5))


def test_a_short_wall_that_matches_only_after_a_shift_is_not_overwritten():
    cells = np.full((80, 60), FREE, np.int8)
    cells[:, -1] = OBSTACLE
    hall = FloorMap(cells, (0.0, 0.0), 0.05)
    known = remembering(hall)
    assert known.add(hall, Pose(0.3)) and not known.well_placed
    assert not KnownFloor(known.saved()).knows(Pose(2.975, 2.0)), "the wall has become floor"
