"""The motion controller and the stop logic, on a clock that the test turns."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askwise import InputError
from askwise_policies import Pose
from askwise_robot.action_spaces.proposing import FixedSteps
from askwise_robot.control.path_follower import Limits
from askwise_robot.control.running_clock import RunningClock
from askwise_robot.control.supervisor import Drive, Fix, Halt, Senses, Sighting, StopRules
from askwise_robot.perception.sensors import OPTICAL, Camera, Sight, Sweep, depth_sweep, parse_mount, scan_sweep
from askwise_robot.perception.settling import Settling

PERIOD = 0.05
LIMITS = Limits(0.3, 0.8, 0.5, 1.5, 0.02, 0.02)
RULES = StopRules(0.1, 0.2, 10, 0.2, 0.15, 2, 0.1, 0.5, 0.5, 0.35, 5)


class Trial:
    """A unicycle in the complex plane, whose commands take `delay` cycles to act."""

    def __init__(self, path, origin=(0, 0, 0, 0), limits=LIMITS, delay=0, obstacles=()):
        self.now, self.place, self.yaw = 1.0, complex(*origin[:2]), origin[3]
        self.commands, self._delay, self._obstacles = [(0.0, 0.0)] * (delay + 1), delay, np.array(obstacles, complex)
        clock = RunningClock(lambda: self.now, lambda: self.now)
        self.drive = Drive(Pose(*origin), "odom", path, limits, RULES, clock, lambda: self.now)

    def run(self, spoil=lambda senses: senses):
        while not self.drive.halt:
            self.now += PERIOD
            assert self.now < 200
            seen = (self._obstacles - self.place) * np.exp(-1j * self.yaw)
            sweep = Sweep(np.stack([seen.real, seen.imag, 0 * seen.real], axis=1), 1.0)
            fix = Fix(Pose(self.place.real, self.place.imag, 0, self.yaw), "odom", self.now - 1)
            self.commands.append(self.drive.step(spoil(Senses(fix, {"laser": Sighting(sweep, fix.at)}, self.now))))
            linear, angular = self.commands[-1 - self._delay]
            self.place += linear * PERIOD * np.exp(1j * self.yaw)
            self.yaw += angular * PERIOD
        return self


poses = st.builds(Pose, st.floats(-1, 1), st.floats(-1, 1), st.just(0.0), st.floats(-math.pi, math.pi))


@settings(max_examples=60)
@given(poses, st.lists(poses, min_size=1, max_size=3), st.integers(0, 3))
def test_any_path_is_followed_within_the_limits(origin, path, delay):
    trial = Trial(path, origin, delay=delay).run()
    goal = complex(*origin[:2]) + complex(*path[-1][:2]) * np.exp(1j * origin.yaw)
    assert trial.drive.halt is Halt.ARRIVED and trial.commands[-1] == (0, 0)
    assert abs(trial.place - goal) < 0.08 and abs(np.angle(np.exp(1j * (trial.yaw - origin.yaw - path[-1].yaw)))) < 0.05
    commands = np.array(trial.commands)
    assert (commands[:, 0] >= 0).all() and (np.abs(commands) <= (0.3, 0.8)).all()
    assert (np.abs(np.diff(commands, axis=0)) / PERIOD <= (0.5 + 1e-9, 1.5 + 1e-9)).all()


@pytest.mark.parametrize("speed", [0.1, 0.5, 1.5])
def test_it_stops_with_room_to_brake(speed):
    trial = Trial([Pose(8.0)], limits=Limits(speed, 0.8, 0.5, 1.5, 0.02, 0.02), obstacles=[5 + 0.1j, 5 + 0.15j]).run()
    assert trial.drive.halt is Halt.OBSTACLE and trial.commands[-1] == (0, 0)
    at_rest = trial.place.real + trial.commands[-2][0] ** 2 / (2 * 0.5)
    assert 0.2 + 0.15 <= 5 - at_rest < 0.7


@pytest.mark.parametrize(
    ("path", "obstacles"),
    [
        ([Pose(1.0)], [0.5 + 0.25j, 0.5 - 0.25j, -0.3, -0.31]),
        ([Pose(1.0)], [0.5]),
        ([Pose(yaw=1.0)], [0.25, 0.26]),
    ],
    ids=["beside and behind", "one stray point", "turning before a wall"],
)
def test_what_is_not_in_the_way_does_not_stop_it(path, obstacles):
    assert Trial(path, obstacles=obstacles).run().drive.halt is Halt.ARRIVED


@pytest.mark.parametrize(
    ("spoil", "halt", "within"),
    [
        (lambda s: s._replace(heartbeat_at=2.0), Halt.NAVIGATOR_LOST, 0.35),
        (lambda s: s._replace(odometry=s.odometry._replace(at=1.0)), Halt.STALE_SENSOR, 0.5),
        (lambda s: s._replace(odometry=s.odometry._replace(pose=Pose(math.nan))), Halt.STALE_SENSOR, 0),
        (lambda s: s._replace(odometry=s.odometry._replace(frame="map")), Halt.STALE_SENSOR, 0),
        (lambda s: s._replace(ranges={"laser": "malformed"}), Halt.STALE_SENSOR, 0),
    ],
)
def test_a_fault_gives_zero_within_its_time_out_and_one_cycle(spoil, halt, within):
    trial = Trial([Pose(5.0)])
    trial.run(lambda senses: spoil(senses) if trial.now > 2 else senses)
    assert trial.drive.halt is halt and trial.commands[-1] == (0, 0) and trial.commands[-2][0] == 0.3
    assert trial.now - 2 == pytest.approx(within + PERIOD / 2, abs=PERIOD / 2 + 1e-9)


def test_it_never_starts_without_odometry():
    trial = Trial([Pose(1.0)]).run(lambda senses: senses._replace(odometry="nothing has arrived"))
    assert trial.drive.halt is Halt.STALE_SENSOR and not np.any(trial.commands)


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
    ranges = np.array([1.0, -np.inf, np.inf, np.nan, 0.0])
    points, valid_share = scan_sweep(ranges, np.zeros(5), 0.1, 8.0, parse_mount(f"[0.5, 0, 0, 0, 0, {math.pi / 2}]"))
    assert points == pytest.approx(np.array([[0.5, 1.0, 0], [0.5, 0.1, 0]])) and valid_share == 0.6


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


def test_the_running_clock_counts_neither_a_late_start_nor_a_jump_back():
    source, steady = [0.0], [0.0]
    clock, readings = RunningClock(lambda: source[0], lambda: steady[0]), []
    for source[0] in (0, 5000, 5000.5, 3, 3.25, 3.25, 3.25):
        steady[0] += 1
        readings.append(clock())
    assert readings == [0, 0, 0.5, 0.5, 0.75, 0.75, 0.75] and clock.stalled_for() == 2
