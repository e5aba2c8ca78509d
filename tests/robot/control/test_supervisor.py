"""The motion controller and the stop logic, on a clock that the test turns."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askwise_policies import Pose
from askwise_robot.control.lookout import Halt
from askwise_robot.control.running_clock import RunningClock
from askwise_robot.control.senses import LASER, Senses
from askwise_robot.control.settings import DriveSettings
from askwise_robot.control.supervisor import Drive
from askwise_robot.perception.readings import ScanReading

PERIOD = 0.05


class Trial:
    """A unicycle in the complex plane, whose commands take `delay` cycles to act. Its laser has a ray a degree."""

    def __init__(self, path, origin=(0, 0, 0, 0), delay=0, obstacles=None, dead_band=(0, 0), **settings):
        self.now, self.place, self.yaw = 1.0, complex(*origin[:2]), origin[3]
        self.commands, self._delay, self._dead_band = [(0.0, 0.0)] * (delay + 1), delay, dead_band
        self._obstacles, self._rng = obstacles, np.random.default_rng(0)
        self.senses = Senses(
            DriveSettings(no_drops=True, laser_is_enough=True, **settings), [] if obstacles is None else [LASER]
        )
        self.drive = Drive(self.senses, Pose(*origin), "odom", path, self.now)

    def scan(self):
        seen, ranges = (np.array(self._obstacles) - self.place) * np.exp(-1j * self.yaw), self._rng.uniform(9, 9.1, 360)
        np.minimum.at(ranges, np.round(np.angle(seen, deg=True)).astype(int), abs(seen))
        return ScanReading(ranges, (0, math.tau / 360), (0.05, 12), np.eye(4), self.senses.settings)

    def run(self, spoil=dict):
        while not self.drive.halt:
            self.now += PERIOD
            assert self.now < 200
            inputs = {"pose": Pose(self.place.real, self.place.imag, 0, self.yaw), "frame": "odom", "at": self.now}
            inputs |= {"beat": self.now} | spoil()
            if inputs["pose"]:
                self.senses.odometry(inputs["pose"], inputs["frame"], inputs["at"])
            if self._obstacles is not None:
                self.senses.sense(LASER, inputs.get("scan") or self.scan(), self.now)
            self.commands.append(self.drive.step(self.now, hold=not self.drive.vouched_for(self.now, inputs["beat"])))
            command = np.array(self.commands[-1 - self._delay])
            linear, angular = command * (abs(command) > self._dead_band)
            self.place += linear * PERIOD * np.exp(1j * self.yaw)
            self.yaw += angular * PERIOD
        return self


poses = st.builds(Pose, st.floats(-1, 1), st.floats(-1, 1), st.just(0.0), st.floats(-math.pi, math.pi))


@settings(max_examples=60)
@given(poses, st.lists(poses, min_size=1, max_size=3), st.integers(0, 3), st.sampled_from([(0, 0), (0.1, 0.15)]))
def test_any_path_is_followed_within_the_limits(origin, path, delay, dead_band):
    trial = Trial(path, origin, delay=delay, dead_band=dead_band).run()
    goal = complex(*origin[:2]) + complex(*path[-1][:2]) * np.exp(1j * origin.yaw)
    assert trial.drive.halt is Halt.ARRIVED and trial.commands[-1] == (0, 0)
    assert abs(trial.place - goal) < 0.08 and abs(np.angle(np.exp(1j * (trial.yaw - origin.yaw - path[-1].yaw)))) < 0.05
    commands = np.array(trial.commands)
    assert (commands[:, 0] >= 0).all() and (np.abs(commands) <= (0.3, 0.8)).all()
    assert (np.abs(np.diff(commands, axis=0)) / PERIOD <= (0.5 + 1e-9, 1.5 + 1e-9)).all()


@pytest.mark.parametrize("dead_band", [(0.06, 0.1), (0.1, 0.15)])
@pytest.mark.parametrize("move", [Pose(0.25), Pose(yaw=math.radians(15)), Pose(1.0, 1.0, 0, 2.0)])
def test_a_base_with_a_dead_band_arrives_within_tolerance(dead_band, move):
    trial = Trial([move], dead_band=dead_band).run()
    assert trial.drive.halt is Halt.ARRIVED
    assert abs(trial.place - complex(*move[:2])) <= 0.02 and abs(trial.yaw - move.yaw) <= 0.02


def _late_turn(lateness):
    """A turn of 15 degrees, on odometry that is `lateness(now)` cycles old."""
    trial, past = Trial([Pose(yaw=0.26)]), []

    def spoil():
        past.append({"pose": Pose(yaw=trial.yaw), "at": trial.now})
        return past[max(0, len(past) - 1 - lateness(trial.now))]

    return trial.run(spoil)


@pytest.mark.parametrize("until", [1.9, 2.0, 2.1, 2.2])
def test_an_overshoot_that_late_odometry_hid_is_turned_back(until):
    trial = _late_turn(lambda now: 5 if now < until else 0)
    assert trial.drive.halt is Halt.ARRIVED and abs(trial.yaw - 0.26) <= 0.02


@pytest.mark.parametrize("cycles", range(1, 10))
def test_odometry_that_is_always_late_does_not_make_it_hunt(cycles):
    trial = _late_turn(lambda _: cycles)
    assert trial.drive.halt is Halt.ARRIVED and trial.now < 5 and abs(trial.yaw - 0.26) < 0.1


@pytest.mark.parametrize("speed", [0.1, 0.5, 1.5])
def test_it_slows_and_stops_with_room_to_brake(speed):
    trial = Trial([Pose(8.0)], max_speed=speed, obstacles=[5 - 0.1j, 5 + 0.1j, 5 + 0.15j], blocked_timeout=1).run()
    assert trial.drive.halt is Halt.OBSTACLE and trial.commands[-1] == (0, 0)
    last = next(linear for linear, _ in reversed(trial.commands) if linear)
    assert last < 0.2 and 0.15 <= 5 - trial.place.real - last**2 / (2 * 0.5) - math.sqrt(0.2**2 - 0.1**2) < 0.3


@pytest.mark.parametrize(
    ("path", "obstacles"),
    [
        ([Pose(1.0)], [0.5 + 0.25j, 0.5 - 0.25j, -0.3, -0.31]),
        ([Pose(1.0)], 1.36 + 0.02j * np.arange(-20, 20)),
        ([Pose(yaw=1.0)], [0.25, 0.26]),
    ],
    ids=["beside and behind", "a wall beyond the end", "turning before a wall"],
)
def test_what_is_not_in_the_way_does_not_stop_it(path, obstacles):
    assert Trial(path, obstacles=obstacles).run().drive.halt is Halt.ARRIVED


def test_one_stray_return_is_noise_and_one_that_stays_is_a_pole():
    trial = Trial([Pose(1.0)], obstacles=[8.0])
    stray = Trial([Pose(1.0)], obstacles=[0.3]).scan()
    trial.run(lambda: {"scan": stray} if len(trial.commands) == 20 else {})
    assert trial.drive.halt is Halt.ARRIVED and trial.commands[20][0] == 0.3
    assert Trial([Pose(1.0)], obstacles=[0.5], blocked_timeout=0).run().drive.halt is Halt.OBSTACLE


@pytest.mark.parametrize(
    ("spoilt", "halt", "within", "ends_after"),
    [
        ({"beat": 2.0}, Halt.NAVIGATOR_LOST, 0.35, 0),
        ({"pose": None}, Halt.STALE_SENSOR, 0.5, 1.5),
        ({"pose": Pose(math.nan)}, Halt.STALE_SENSOR, 0, 1.5),
        ({"frame": "map"}, Halt.STALE_SENSOR, 0, 0),
        ({"scan": "malformed"}, Halt.STALE_SENSOR, 0, 1.5),
        ({"pose": Pose(-3.0)}, Halt.NO_PROGRESS, 0, 0),
    ],
)
def test_a_fault_gives_zero_within_its_time_out_and_one_cycle(spoilt, halt, within, ends_after):
    trial = Trial([Pose(5.0)], obstacles=[8.0])
    trial.run(lambda: spoilt if trial.now > 2 + 1e-9 else {})
    last = max(index for index, command in enumerate(trial.commands) if any(command))
    assert trial.drive.halt is halt and trial.commands[last][0] == 0.3
    assert last * PERIOD - 1 == pytest.approx(within - PERIOD / 2, abs=PERIOD / 2 + 1e-9)
    assert trial.now - 2 == pytest.approx(within + ends_after, abs=2 * PERIOD)


def test_it_never_starts_without_odometry():
    trial = Trial([Pose(1.0)]).run(lambda: {"pose": None})
    assert trial.drive.halt is Halt.STALE_SENSOR and not np.any(trial.commands)


@pytest.mark.parametrize("move", [Pose(0.25), Pose(5.0), Pose(yaw=0.26), Pose(yaw=3.0)])
def test_frozen_odometry_bounds_what_is_commanded(move):
    trial = Trial([move]).run(lambda: {"pose": Pose()})
    assert trial.drive.halt is Halt.NO_PROGRESS and "odometry is stuck" in trial.drive.message
    assert abs(trial.place) < 0.3 and trial.yaw < 0.5


def test_the_running_clock_counts_neither_a_late_start_nor_a_jump_back():
    source, steady = [0.0], [0.0]
    clock, readings = RunningClock(lambda: source[0], lambda: steady[0]), []
    for source[0] in (0, 5000, 5000.5, 3, 3.25, 3.25, 3.25):
        steady[0] += 1
        readings.append(clock())
    assert readings == [0, 0, 0.5, 0.5, 0.75, 0.75, 0.75] and clock.stalled_for() == 2
