"""The driver's logic on a ray-cast base, which counts every touch by its own geometry."""

import math
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.disturbances.hardware import ROUND, WAFFLE, Hardware, as_boxes

from askwise import InputError
from askwise_policies import Pose
from askwise_robot.action_spaces.proposing import FixedSteps
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.control.lock_step import SteppedRobot
from askwise_robot.control.lookout import Halt
from askwise_robot.control.path_follower import Velocity
from askwise_robot.control.senses import LASER, Senses
from askwise_robot.control.settings import DriveSettings
from askwise_robot.control.supervisor import Drive
from askwise_robot.perception.readings import DepthReading
from askwise_robot.perception.sensors import OPTICAL, parse_mount

ROOM = [(3, -2, 3.1, 2, 2.5), (-2.1, -2, -2, 2, 2.5), (-2, 2, 3, 2.1, 2.5), (-2, -2.1, 3, -2, 2.5)]
WALL = (1.0, -2, 1.1, 2, 2.5)
AHEAD, LEFT = [Pose(1.6)], [Pose(yaw=math.pi / 2)]
WITH_LASER = replace(ROUND, laser=(0, 0, 0.2))


def robot_in(*solids, build=ROUND, settings=(), **faults):
    base = Hardware([*ROOM, *solids], Pose(), build)
    base.settings = DriveSettings(**{**build.parameters, "blocked_timeout": 0.5, **dict(settings)})
    vars(base).update(faults)
    return SteppedRobot(base, base.settings)


def stops(robot, path, halt, phrase):
    _, message = robot.drive(path)
    assert robot.halt is halt and phrase in message and not robot.base.collisions, (robot.halt, message)
    return robot.base.pose


def dark_ahead(depth):
    depth[:, 28:36] = np.nan
    return depth


@pytest.mark.parametrize(
    ("spoil", "halt", "phrase"),
    [
        (lambda depth: depth * np.inf, Halt.OBSTACLE, "dead"),  # as with someone very near, so it waits and asks
        (lambda depth: depth * 0, Halt.OBSTACLE, "too close"),
        (lambda depth: depth * 1000, Halt.STALE_SENSOR, "millimetres"),
        (lambda depth: depth / 1000, Halt.STALE_SENSOR, "units"),
        (lambda depth: depth * 3.28, Halt.SENSOR_FAULT, "units"),
        (lambda depth: depth * 0 + 9, Halt.SENSOR_FAULT, "lower than its mount"),
        (lambda depth: depth * 1.5, Halt.SENSOR_FAULT, "camera_mount"),
        (dark_ahead, Halt.OBSTACLE, "no floor ahead"),
    ],
)
def test_a_camera_that_does_not_show_the_floor_never_moves_it(spoil, halt, phrase):
    assert stops(robot_in(WALL, spoil_depth=spoil), AHEAD, halt, phrase) == Pose()


def test_a_base_frame_above_the_floor_is_named():
    robot = robot_in((1.0, -1, 1.3, 1, 0.3))
    robot.base.camera = robot.base.camera._replace(mount=parse_mount("0 0 0.57 0 0 0") @ OPTICAL)
    robot.senses.forget()
    assert stops(robot, AHEAD, Halt.SENSOR_FAULT, "0.31 m lower") == Pose()


@pytest.mark.parametrize(
    ("mount", "phrase"),
    [
        (f"0 0 1 {math.pi / 2} {-math.pi / 2} 0", "not an optical"),
        ("0 0 1 0 0 3", "no floor"),
        ("0 0 0 0 0 0", "below"),
    ],
)
def test_a_mount_that_cannot_be_right_is_named(mount, phrase):
    _, depth, camera = Hardware(ROOM, Pose()).sight()
    with pytest.raises(InputError, match=phrase):
        DepthReading(depth, camera._replace(mount=parse_mount(mount) @ OPTICAL), DriveSettings())


@pytest.mark.parametrize("nothing", [np.inf, np.nan, 0.0, 12.0])
@pytest.mark.parametrize("degrees", [33, 181])
def test_a_laser_must_return_from_ahead(nothing, degrees):
    base = Hardware([*ROOM, WALL], Pose(), WITH_LASER)
    base.spoil_scan = lambda ranges: np.where(abs((np.arange(360) + 180) % 360 - 180) < degrees, nothing, ranges)

    base.settings = DriveSettings(no_drops=True, laser_is_enough=True)

    def first_command():
        senses = Senses(base.settings, [LASER])
        senses.odometry(Pose(), "odom", 0.0)
        senses.sense(LASER, base.scan(), 0.0)
        drive = Drive(senses, Pose(), "odom", AHEAD, 0.0)
        return drive.step(0.05).linear, drive.waiting

    speed, why = first_command()
    assert speed == 0 and "returns" in why
    base.settings = DriveSettings(no_drops=True, laser_is_enough=True, open_space=True)
    assert (first_command()[0] > 0) == (nothing > 1)


@pytest.mark.parametrize("declared", ["no_drops", "laser_is_enough"])
def test_a_laser_alone_needs_both_declarations(declared):
    base = Hardware(ROOM, Pose(), WITH_LASER)
    base.settings = DriveSettings(**{declared: True})
    senses = Senses(base.settings, [LASER])
    senses.odometry(Pose(), "odom", 0.0)
    senses.sense(LASER, base.scan(), 0.0)
    drive = Drive(senses, Pose(), "odom", AHEAD, 0.0)
    assert not any(drive.step(0.05)) and "needs no_drops and laser_is_enough" in drive.waiting


def test_a_frozen_camera_is_named_before_the_wall():
    frame = Hardware([*ROOM, WALL], Pose()).sight().depth
    assert stops(robot_in(WALL, spoil_depth=lambda _: frame), AHEAD, Halt.SENSOR_FAULT, "frozen").x < 0.25


def test_a_camera_that_freezes_at_rest_is_named_and_gives_no_panorama():
    robot = robot_in()
    frame = robot.base.sight().depth
    robot.base.spoil_depth = lambda _: frame
    with pytest.raises(InputError, match="frozen"):
        robot.observe(Waypoints())
    robot.base.spoil_depth = lambda depth: depth
    assert len(robot.observe(Waypoints()).candidates) > 1


def test_a_frozen_view_of_a_distant_wall_is_no_licence_to_drive_on():
    base = Hardware([(4.5, -2, 4.6, 2, 2.5)], Pose())
    frame = base.sight().depth
    base.spoil_depth = lambda _: frame
    assert stops(SteppedRobot(base, base.settings), [Pose(6.0)], Halt.SENSOR_FAULT, "frozen").x < 3.5


def test_a_low_box_is_remembered_under_the_camera():
    robot = robot_in((1.3, -0.1, 1.4, 0.1, 0.15))
    assert 0.8 < stops(robot, AHEAD, Halt.OBSTACLE, "an obstacle").x < 1.3 - 0.35
    assert not len(
        robot.senses.body.gaps(seen := robot.senses.rangers["depth camera"].reading.obstacles)[seen[:, 0] < 1]
    )
    candidates = robot.observe(Waypoints()).candidates
    assert min(abs(math.atan2(c.path[0].y, c.path[0].x)) for c in candidates[:-1]) > 0.7
    assert stops(robot, [Pose(1.0)], Halt.OBSTACLE, "an obstacle").x < 1.3 - 0.35


def test_it_stops_before_a_drop():
    base = Hardware([], Pose())
    base.floors, base.drops = as_boxes([(-9, -9, -9, 1.5, 9, 0), (1.5, -9, -9, 99, 9, -0.5)]), [(1.5, -9, 99, 9)]
    robot = SteppedRobot(base, base.settings.model_copy(update={"blocked_timeout": 0.5}))
    assert 0.3 < stops(robot, [Pose(3.0)], Halt.OBSTACLE, "drop").x < 1.5 - 0.35


def test_outliers_are_filtered_and_a_thin_pole_is_not():
    rng = np.random.default_rng(0)
    faults = {"spoil_depth": lambda depth: np.where(rng.random(depth.shape) < 0.002, 0.3, depth)}
    clean, noisy = robot_in(), robot_in(**faults)
    assert len(noisy.observe(Waypoints()).candidates) == len(clean.observe(Waypoints()).candidates) > 5
    assert noisy.drive(AHEAD) == clean.drive(AHEAD) == ("arrived", "") and noisy.seconds == clean.seconds
    assert stops(robot_in((1.0, 0.04, 1.02, 0.06, 1.0), **faults), AHEAD, Halt.OBSTACLE, "obstacle").x < 0.7


@pytest.mark.parametrize(("stays", "how"), [(3, "arrived"), (14, "blocked")])
def test_it_waits_ten_seconds_for_a_person(stays, how):
    robot = robot_in(settings={"blocked_timeout": DriveSettings().blocked_timeout})
    base = robot.base
    base.script = lambda: setattr(base, "visitor", (0.9, -0.2, 1.2, 0.2, 1.7) if 1 < base.seconds < 1 + stays else None)
    assert robot.drive(AHEAD)[0] == how and not base.collisions
    assert how == "arrived" or 12 < robot.seconds < 14


@pytest.mark.parametrize("settings", [{}, {"footprint": "", "robot_radius": 0.26}], ids=["corners", "a circle"])
def test_a_rear_corner_is_not_swung_into_a_wall(settings):
    robot = robot_in((-2, -0.3, 3, -0.2, 2.5), build=WAFFLE, settings=settings)
    assert stops(robot, LEFT, Halt.OBSTACLE, "too near to turn") == Pose()
    assert robot_in((-2, -0.4, 3, -0.32, 2.5), build=WAFFLE, settings=settings).drive(LEFT)[0] == "arrived"


def test_where_it_stops_it_has_room_to_turn_away():
    robot = robot_in(WALL, build=WAFFLE)
    stops(robot, AHEAD, Halt.OBSTACLE, "obstacle")
    stood = robot.base.pose[:2]
    assert len(robot.observe(Waypoints()).candidates) > 2 and robot.halt is Halt.ARRIVED
    assert robot.base.pose[:2] == stood


def test_corners_let_it_pass_where_their_circle_would_not():
    door = [(1.0, -2, 1.1, -0.225, 2.5), (1.0, 0.225, 1.1, 2, 2.5)]
    robot = robot_in(*door, build=WAFFLE)
    assert robot.drive(AHEAD)[0] == "arrived" and not robot.base.collisions


def test_a_footprint_agrees_with_the_bodys_own_geometry():
    base, rng = Hardware([], Pose(), WAFFLE), np.random.default_rng(0)
    body, touches = base.settings.body(), 0
    for point in rng.uniform(-0.5, 0.5, (150, 1, 2)):
        speck, angle = as_boxes([[*(point[0] - 0.01), *(point[0] + 0.01), 1]]), rng.uniform(-3, 3)
        if body.gaps(point)[0] > 0.04:
            turning = min(base.gap(Pose(yaw=yaw), speck) for yaw in np.linspace(0, angle, 40))
            driving = min(base.gap(Pose(x), speck) for x in np.linspace(0, 0.6, 30))
            assert turning > 0 if body.in_turn(point, angle) < 0 else turning < 0.045
            assert driving > 0 if math.isinf(body.room_ahead(point)[0]) else driving < 0.045
            line = np.linspace(0, 0.6, 21)
            [first], _ = body.touches(point, line + 0j, np.ones(21, complex))
            assert driving > 0 if first == 21 else driving < 0.045
            touches += min(turning, driving) <= 0
    assert touches > 10


@pytest.mark.parametrize("text", ["0.2", "[[1, 1], [2, 1], [2, 2]]", "[[0, 0], [1, 1]]", "square"])
def test_a_bad_footprint_is_refused(text):
    with pytest.raises(ValueError, match="corners around the base frame"):
        DriveSettings(footprint=text)


def test_inside_the_blind_range_it_turns_only_with_another_sensor_or_a_persons_word():
    near = {"spoil_depth": lambda depth: np.where(depth < 0.5, np.nan, depth)}
    wall = (0.3, -2, 0.4, 2, 2.5)
    assert robot_in(wall, build=WITH_LASER, **near).drive(LEFT)[0] == "arrived"
    robot = robot_in(wall, **near)
    assert stops(robot, LEFT, Halt.OBSTACLE, "dead or covered, or too close") == Pose()
    for path, moves in ((LEFT, True), (AHEAD, False)):
        drive = Drive(robot.senses, Pose(), "odom", path, robot.seconds)
        drive.may_turn_blind = True
        assert any(drive.step(robot.seconds + 0.05)) == moves


def test_a_look_takes_at_most_7_seconds_and_its_paths_keep_the_heading_of_arrival():
    robot = robot_in()
    seen = robot.observe(Waypoints())
    assert robot.seconds <= 7 and seen.pose == Pose() and abs(robot.base.pose.yaw) > 1
    robot.base.drift = 0.003  # as it waits for a slow answer
    robot.rest(100)
    path = seen.candidates[0].path
    assert robot.drive(path)[0] == "arrived" and math.dist(robot.base.pose[:2], path[-1][:2]) < 0.08


def test_a_robot_that_someone_has_turned_refuses_the_old_observation():
    robot = robot_in()
    robot.observe(FixedSteps())
    robot.base.joystick = Velocity(0, 0.5)
    robot.rest(1)
    robot.base.joystick = None
    stops(robot, AHEAD, Halt.REFUSED, "no longer where")


@pytest.mark.parametrize("joystick", [Velocity(-0.2, 0), Velocity(0, 0.6), Velocity(0.3, -0.5)])
def test_teleoperation_is_noticed_from_odometry(joystick):
    robot = robot_in()
    robot.base.script = lambda: setattr(robot.base, "joystick", joystick if robot.base.seconds > 1 else None)
    stops(robot, AHEAD, Halt.TAKEN_OVER, "someone else")
    assert robot.base.pose.x < 0.6
