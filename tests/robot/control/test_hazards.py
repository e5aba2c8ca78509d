"""The hazards of an ordinary building, on a ray-cast base that counts every touch and fall by its own geometry."""

import math
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.disturbances.generated import generate
from benchmarks.disturbances.hardware import ROUND, WAFFLE, Build, Hardware, as_boxes
from benchmarks.disturbances.hazards import run_layout
from benchmarks.disturbances.stepped import DisturbedRobot

from askwise_policies import Pose
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.control.lookout import Halt
from askwise_robot.control.path_follower import Velocity
from askwise_robot.mapping.planning import Reachable
from askwise_robot.mapping.zones import Zone

ROOM = [(4, -2, 4.1, 2, 2.5), (-2.1, -2, -2, 2, 2.5), (-2, 2, 4, 2.1, 2.5), (-2, -2.1, 4, -2, 2.5)]
LOW = Build((0.15, 0, 0.25), 87, (54, 96), height=0.35, near=0.28, declares=(("max_obstacle_height", 0.4),))
HIGH = Build((0.1, 0, 1.0), 87, (54, 96), height=1.1, near=0.28, declares=(("max_obstacle_height", 1.15),))
AHEAD = [Pose(1.5)]


def robot_in(*solids, build=LOW, declares=(), **hardware):
    declared = (*build.declares, ("blocked_timeout", 1.0), *dict(declares).items())
    base = Hardware(solids or ROOM, Pose(), replace(build, declares=declared))
    vars(base).update(hardware)
    return DisturbedRobot(base)


def drive(robot, path):
    _, message = robot.drive(path)
    assert not robot.base.collisions
    return robot.halt, message


def test_a_robot_that_is_blind_beyond_its_start_stays_still_and_names_the_parameter():
    robot = robot_in(build=HIGH)
    halt, message = drive(robot, AHEAD)
    assert halt is Halt.UNSEEN and "clear_start" in message and robot.base.pose == Pose()
    assert robot.patch[:, 0].min() < 0.75 and robot.patch[:, 0].max() > 1.6 and np.abs(robot.patch[:, 1]).max() < 0.45
    robot.senses.zones.put("answer", Zone.polygon(robot.patch, clear=True))
    assert drive(robot, AHEAD)[0] is Halt.ARRIVED


def test_a_second_camera_that_looks_down_closes_the_blind_zone_and_sees_the_stairs():
    build = replace(HIGH, others=("0.1 0 1.0 0 0.8 0",))
    assert drive(robot_in(build=build), AHEAD)[0] is Halt.ARRIVED
    floors = as_boxes([(-9, -9, -9, 1.1, 9, 0), (1.1, -9, -9, 1.8, 9, -0.2), (1.8, -9, -9, 9, 9, 0)])
    halt, message = drive(robot_in(build=build, floors=floors, drops=[(1.1, -9, 1.8, 9)]), AHEAD)
    assert halt is Halt.OBSTACLE and "a drop" in message


def test_it_backs_up_a_little_to_see_the_floor_before_it():
    robot = robot_in(build=replace(LOW, lens=(0.15, 0, 0.34)))
    assert drive(robot, AHEAD)[0] is Halt.ARRIVED
    assert -0.45 < min(x for _, x, _, _ in robot.base.track) < -0.1
    robot = robot_in(build=replace(LOW, lens=(0.15, 0, 0.34)), declares={"max_reverse": 0})
    assert drive(robot, AHEAD)[0] is Halt.UNSEEN


def test_it_does_not_drive_under_what_is_above_its_view():
    tall = replace(LOW, height=1.0, declares=(("max_obstacle_height", 1.05),))
    halt, message = drive(robot_in(*ROOM, (0.6, -0.9, 0.72, 1.4, 0.9, 0.75), build=tall), AHEAD)
    assert halt is Halt.UNSEEN and "max_obstacle_height" in message


def test_it_does_not_swing_a_corner_through_what_it_has_not_seen():
    leg = (-0.12, -0.24, -0.08, -0.2, 0.7)
    robot = robot_in(*ROOM, leg, build=replace(WAFFLE, laser=None), declares={"clear_start": 0.0})
    assert drive(robot, [Pose(yaw=1.5)])[0] is Halt.UNSEEN and len(robot.patch)


def test_it_keeps_out_of_a_zone_and_plans_round_it():
    pane = (1.5, -2, 1.52, 0.5, 2.5)
    robot = robot_in(glass=as_boxes([pane]))
    robot.senses.zones.put("glass", Zone.polygon([(1.5, -2), (1.52, -2), (1.52, 0.5), (1.5, 0.5)]))
    seen = robot.observe(Waypoints())
    way = Reachable(robot.senses.floor_map(), seen.pose, 0.28, 10).way_to(Pose(3, 0), False)
    assert max(point.y for point in way.points) > 0.75
    halt, message = drive(robot, [Pose(2.5)])
    assert halt is Halt.OBSTACLE and "keep out" in message


def test_a_robot_that_was_carried_turns_but_does_not_drive_until_its_zone_is_confirmed():
    robot, glass = robot_in(), Zone.polygon([(3, -2), (3.02, -2), (3.02, 0.5), (3, 0.5)])
    robot.senses.zones.put("glass", glass)
    robot.senses.forget()
    halt, message = drive(robot, AHEAD)
    assert halt is Halt.STALE_SENSOR and "keep-out zones may be in the wrong place" in message
    assert robot.base.pose == Pose() and drive(robot, [Pose(yaw=0.2)])[0] is Halt.ARRIVED
    robot.senses.zones.put("glass", glass)
    assert drive(robot, AHEAD)[0] is Halt.ARRIVED


def test_a_bump_stops_it_backs_it_off_and_stays_on_the_map():
    robot = robot_in()
    base, commands = robot.base, []

    def glass():
        commands.append(base.velocity.linear)
        if base.pose.x > 0.6 and not robot.senses.touches[0]:
            robot.senses.touch("bumper", 0.0)
            commands.clear()

    base.script = glass
    assert drive(robot, AHEAD) == (Halt.OBSTACLE, "the bumper has touched something")
    assert commands[1] == 0 and max(commands[1:]) == 0 and base.pose.x == pytest.approx(0.53, abs=0.04)
    seen = robot.observe(Waypoints())
    assert all(abs(math.atan2(one.path[0].y, one.path[0].x)) > 0.6 for one in seen.candidates[:-1])
    assert "bumper" in drive(robot, AHEAD)[1]


def test_it_waits_for_someone_who_is_too_near_to_read():
    for aside in (0.0, 0.28):  # over the whole view, and over a part of it
        robot = robot_in(visitor=(0.3, aside - 0.25, 0.6, aside + 0.25, 1.7))
        assert drive(robot, AHEAD)[0] is Halt.OBSTACLE and robot.base.pose == Pose()
        robot.base.visitor = None
        assert drive(robot, AHEAD)[0] is Halt.ARRIVED


def test_it_does_not_brush_past_someone_who_is_too_near_to_read():
    person = (0.3, 0.03, 0.6, 0.5, 1.7)
    robot = robot_in(visitor=person, declares={"max_reverse": 0})
    drive(robot, [Pose(yaw=-0.6)])
    robot.observe(Waypoints(), brief=True)
    assert drive(robot, [Pose(1.5, 0.35)])[0] in (Halt.UNSEEN, Halt.OBSTACLE)
    assert robot.base.gap(robot.base.pose, as_boxes([person])) > 0.02


def test_beside_a_wall_that_is_too_near_to_read_it_looks_round_and_sets_off():
    robot = robot_in(*ROOM, (-2, 0.28, 4, 0.4, 2.5))
    seen = robot.observe(Waypoints())
    assert robot.halt is Halt.ARRIVED
    onward = max(seen.candidates[:-1], key=lambda one: one.path[-1].x)
    assert drive(robot, onward.path)[0] is Halt.ARRIVED and robot.base.pose.x > 1


def test_against_a_wall_it_offers_a_turn_for_a_person_to_choose():
    robot = robot_in(*ROOM, (0.28, -2, 0.4, 2, 2.5))
    turn, stop = robot.observe(Waypoints()).candidates
    assert (turn.id, stop.id) == ("turn", "stop")
    assert robot.drive(turn.path)[0] == "blocked" and robot.drive(turn.path, answered=True)[0] == "arrived"


def test_a_threshold_that_pitches_a_high_camera_does_not_block_it():
    robot = robot_in((7, -3, 7.1, 3, 2.5), build=HIGH, declares={"clear_start": 2.0}, noise=0.002)
    base = robot.base
    base.script = lambda: setattr(
        base, "pitch", math.radians(-3 * (1 < base.pose.x < 1.2) + 3 * (1.2 < base.pose.x < 1.4))
    )
    assert drive(robot, [Pose(4.0)])[0] is Halt.ARRIVED and robot.seconds < 16


@pytest.mark.parametrize("path", [AHEAD, [Pose(0.25)], [Pose(yaw=0.26)], [Pose(yaw=3.0)]])
def test_a_slow_base_arrives(path):
    robot = robot_in(latency=0.3, accelerations=(0.5, 1.5))
    assert drive(robot, path)[0] is Halt.ARRIVED
    robot.rest(1)
    assert robot.base.pose == pytest.approx(path[0], abs=0.05)


def test_it_backs_out_of_a_gap_in_which_it_cannot_turn():
    gap = [(0.9, 0.225, 2.5, 2, 2.5), (0.9, -2, 2.5, -0.225, 2.5)]
    robot = robot_in(*ROOM, *gap, build=WAFFLE)
    assert drive(robot, AHEAD)[0] is Halt.ARRIVED
    seen = robot.observe(Waypoints(robot.senses.body.clearance))
    assert robot.halt is Halt.ARRIVED and 0.4 < seen.pose.x < 0.9
    back = min(seen.candidates[:-1], key=lambda one: one.path[-1].x)
    assert drive(robot, back.path)[0] is Halt.ARRIVED and robot.base.pose.x < 0


def test_a_place_in_a_narrow_hall_can_be_pointed_at():
    hall = [(-1, -0.6, 5, -0.5, 2.5), (-1, 0.5, 5, 0.6, 2.5), (5, -0.5, 5.1, 0.5, 2.5)]
    robot = robot_in(*hall, build=WAFFLE)
    reachable = Reachable(robot.senses.floor_map(), Pose(), robot.senses.body.clearance, 10)
    assert reachable.way_to(Pose(3, 0), False).points[-1][:2] == pytest.approx((3, 0), abs=0.1)


def test_it_steers_round_a_corner_without_stopping():
    robot, speeds = robot_in(build=ROUND), []
    robot.observe(Waypoints())
    robot.base.script = lambda: speeds.append(robot.base.velocity.linear)
    assert drive(robot, [Pose(1.5), Pose(1.5, 1.3, 0, math.pi / 2)])[0] is Halt.ARRIVED
    assert min(np.trim_zeros(speeds)[15:-25]) > 0.2


def test_someone_else_who_drives_it_is_still_noticed_on_a_slow_base():
    robot = robot_in(latency=0.3)
    robot.base.script = lambda: setattr(robot.base, "joystick", Velocity(0, 0.6) if robot.base.seconds > 2 else None)
    assert drive(robot, AHEAD)[0] is Halt.TAKEN_OVER


@pytest.mark.parametrize("seed", [2000, 2002, 2005])
def test_a_generated_layout_passes_with_stamps_that_are_off(seed):
    _, layout = generate(seed)
    result = run_layout(layout, 0.05)
    assert result["passed"] and len(result["track"]) == round(result["seconds"] / 0.05) + 1, result["message"]
