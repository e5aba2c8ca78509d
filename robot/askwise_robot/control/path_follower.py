"""Following a path on odometry, steering as it drives: pure pursuit (Coulter, 1992), slowed in curves and at the end.

Places are complex numbers here, with x as the real part.
"""

import cmath
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from askwise_policies.geometry import Pose, wrap_angle
from askwise_robot.control.settings import DriveSettings

_GAIN, _TURN_GAIN = 2.5, 4.0  # per second, close to the target
_STEERING = 3.0  # per second, at most, while it drives
_BRAKING, _TURN_BRAKING = 0.5, 0.7  # shares of the acceleration limits; the rest is kept in reserve
_AIMED, _ASKEW = 0.85, 1.1  # radians from the point that it steers for, at which it sets off, and stops to aim again
_LOOKAHEAD = 0.45  # metres along the path to that point, at least
_LOOKAHEAD_TIME = 1.5  # seconds, for a fast robot
_TIGHT = 0.45  # the share of the lookahead that is left where there is no room to cut a corner
_HAIRPIN = math.radians(100)  # at a sharper corner it stops, and turns on the spot
_LEVER = 0.3  # metres that count as much as one radian, when judging progress
_NEAR = 3  # position tolerances, within which the bearing is too noisy to steer by
_SPACING = 0.03  # metres between the points of a path


class Velocity(NamedTuple):
    """A command for the base, in m/s and rad/s."""

    linear: float = 0.0  # m/s forward
    angular: float = 0.0  # rad/s anticlockwise


class Intent(NamedTuple):
    """What is left of the present run, or else of the present turn on the spot."""

    metres: float
    radians: float  # during a run, the bearing of the point that it steers for
    aim: float = 0.0  # metres to that point


class Line(NamedTuple):
    """How a run keeps to its path."""

    aside: float = 0.0  # metres to the left of it
    tight: bool = False  # it cuts corners less


class Course(NamedTuple):
    """The poses that a run will pass, from where the robot stands."""

    places: np.ndarray
    facings: np.ndarray  # of length one
    metres: np.ndarray  # driven by each


class _Run:
    """A part of a path that is driven without a stop."""

    def __init__(self, corners: Sequence[complex]) -> None:
        lines = [np.linspace(a, b, 1 + math.ceil(abs(b - a) / _SPACING))[1:] for a, b in pairwise(corners)]
        self.places = np.concatenate([corners[:1], *lines])
        self.metres = np.concatenate([[0.0], np.cumsum(np.abs(np.diff(self.places)))])
        numbers = np.arange(len(self.places))
        chords = self.places.take(numbers + 4, mode="clip") - self.places.take(numbers - 4, mode="clip")
        self.facings = np.exp(1j * np.angle(chords))

    def index(self, metres: float) -> int:
        return min(int(self.metres.searchsorted(metres)), len(self.metres) - 1)

    def beside(self, index: int | slice, aside: float) -> np.ndarray:
        return np.asarray(self.places[index] + 1j * aside * self.facings[index])


class PathFollower:
    """Drives along the lines between `corners`, and then turns to `yaw`.

    Args:
        corners: The path, from where the robot should now be. With one corner it only turns.
        yaw: The heading at the end. With `turn`, the heading from which that is counted.
        settings: The limits on speed.
        turn: Radians of a turn on the spot that may be more than half a circle.
        backwards: Whether it reverses along the path, which it does at its slowest.
    """

    def __init__(
        self,
        corners: Sequence[complex],
        yaw: float,
        settings: DriveSettings,
        turn: float = 0.0,
        backwards: bool = False,
    ) -> None:
        self._settings, self.yaw, self.backwards = settings, yaw, backwards
        self._runs = [_Run(run) for run in _runs(corners, settings.position_tolerance)]
        self._turn = turn
        self._yaw_before: float | None = None
        self._at = 0  # the point of the run that is nearest
        self._running = False
        self._on_heading = False
        self.length = sum(float(run.metres[-1]) for run in self._runs)
        self.line = Line()
        self.velocity = Velocity()
        self.leg = 0  # counts the runs that are finished
        self.error = math.inf  # of this run, in metres; it falls while there is progress

    @property
    def on_last_run(self) -> bool:
        """Whether it is on the path's last stretch."""
        return self.leg == len(self._runs) - 1

    def distance_left(self) -> float:
        """The metres that are still to be driven."""
        runs = self._runs[self.leg :]
        return sum(float(run.metres[-1]) for run in runs) - (float(runs[0].metres[self._at]) if runs else 0.0)

    def rest(self) -> list[complex]:
        """The points that are still to pass."""
        return np.concatenate([[], *(run.places for run in self._runs[self.leg :])])[self._at :].tolist()

    def turn_left(self, pose: Pose) -> float:
        """Radians from `pose` to the heading at the end."""
        if not self._turn:
            return wrap_angle(self.yaw - pose.yaw)
        before, self._yaw_before = self._yaw_before, pose.yaw
        self._turn -= wrap_angle(pose.yaw - (self.yaw if before is None else before))
        self._turn = self._turn or 1e-12
        return self._turn

    def pause(self) -> None:
        """Note that the base has been stopped, so that it gathers speed again from rest."""
        self.velocity = Velocity()

    def end_run(self) -> None:
        """Finish this stretch, and go on to the next."""
        self.leg, self._at, self._running, self.line = self.leg + 1, 0, False, Line()

    def intent(self, pose: Pose) -> Intent:
        """What it wants to do next from `pose`. All of it is zero once it has arrived."""
        tolerance = self._settings.position_tolerance
        here, facing = self._travelling(pose)
        while self.leg < len(self._runs):
            run = self._runs[self.leg]
            ahead = run.beside(slice(self._at, self._aim_index(run, self.line) + 1), self.line.aside)
            self._at += int(np.abs(ahead - here).argmin())
            index = self._aim_index(run, self.line)
            target = (complex(run.beside(index, self.line.aside)) - here) / facing
            left = abs(target) + float(run.metres[-1] - run.metres[index])
            if left > _NEAR * tolerance:
                bearing = cmath.phase(target)
                # Close to the end, there is no room left to steer in.
                limit = _ASKEW if self._running else _AIMED * min(1.0, 0.25 + left)
                self._running = abs(bearing) < limit
                self.error = left + _LEVER * abs(bearing)
                return Intent(left if self._running else 0.0, bearing, abs(target))
            if target.real > tolerance:
                self.error = left
                return Intent(target.real, 0.0, target.real)
            self.end_run()
        turn = self.turn_left(pose)
        self.error = _LEVER * abs(turn)
        # It comes to rest before it turns again, or it could hover at the tolerance within the base's dead band.
        self._on_heading = abs(turn) <= self._settings.angle_tolerance or (self._on_heading and any(self.velocity))
        return Intent(0.0, 0.0 if self._on_heading else turn)

    def course(self, pose: Pose, line: Line, horizon: float, beyond: float) -> Course:
        """An arc to the point that it would steer for on that line, and then the run.

        It reaches for `horizon` metres, and at the end of the path goes straight on for `beyond`.
        """
        run, (here, facing) = self._runs[self.leg], self._travelling(pose)
        index = self._aim_index(run, line)
        target = (complex(run.beside(index, line.aside)) - here) / facing
        bearing = cmath.phase(target) if abs(target) > _NEAR * self._settings.position_tolerance else 0.0
        bearing = min(max(bearing, -_ASKEW), _ASKEW)
        length = abs(target) / np.sinc(bearing / math.pi)
        shares = np.linspace(0, 1, 2 + int(length / _SPACING))
        turns = bearing * shares
        places = [here + facing * length * shares * np.sinc(turns / math.pi) * np.exp(1j * turns)]
        facings, metres = [facing * np.exp(2j * turns)], [length * shares]
        onward = slice(index + 1, run.index(run.metres[index] + horizon - length) + 1)
        places.append(run.beside(onward, line.aside))
        facings.append(run.facings[onward])
        metres.append(run.metres[onward] - run.metres[index] + length)
        course = Course(*map(np.concatenate, (places, facings, metres)))
        if self.on_last_run and max(index + 1, onward.stop) == len(run.places) and beyond > 0:
            further = np.linspace(0, beyond, 2 + int(beyond / _SPACING))[1:]
            end, way = course.places[-1], run.facings[-1]
            more = (end + way * further, np.full(len(further), way), course.metres[-1] + further)
            course = Course(*map(np.concatenate, zip(course, more, strict=True)))
        return course._replace(facings=-course.facings) if self.backwards else course

    def step(self, intent: Intent, seconds: float, fastest: float = math.inf) -> Velocity:
        """The command for now, `seconds` after the last one."""
        s, (metres, radians, aim) = self._settings, intent
        speed = 0.0
        rate = min(_TURN_GAIN * abs(radians), math.sqrt(2 * _TURN_BRAKING * s.max_turn_acceleration * abs(radians)))
        if metres:
            curvature = 2 * abs(math.sin(radians)) / aim
            speed = min(fastest, _GAIN * metres, math.sqrt(2 * _BRAKING * s.max_acceleration * metres))
            speed = min(speed, s.max_turn_rate / max(curvature, 1e-9), 0.0 if self.backwards else math.inf)
            speed = min(max(speed, s.min_speed, 0.05), s.max_speed)
            # As it gathers speed it already turns as it would at speed, which keeps it inside the arc.
            rate = min(curvature * max(speed, abs(self.velocity.linear)), _STEERING * abs(radians))
        elif radians:
            rate = max(rate, s.min_turn_rate)
        rate = math.copysign(min(rate, s.max_turn_rate), radians)
        self.velocity = Velocity(
            _towards(self.velocity.linear, -speed if self.backwards else speed, s.max_acceleration * seconds),
            _towards(self.velocity.angular, rate, s.max_turn_acceleration * seconds),
        )
        return self.velocity

    def _travelling(self, pose: Pose) -> tuple[complex, complex]:
        """The robot's place, and the way in which it travels."""
        return complex(pose.x, pose.y), cmath.rect(-1 if self.backwards else 1, pose.yaw)

    def _aim_index(self, run: _Run, line: Line) -> int:
        lookahead = max(_LOOKAHEAD, _LOOKAHEAD_TIME * abs(self.velocity.linear))
        return run.index(run.metres[self._at] + lookahead * (_TIGHT if line.tight else 1.0))


def _runs(corners: Sequence[complex], shortest: float) -> list[list[complex]]:
    """A turn on the spot has none, so that it never drives to mend a small offset from its origin."""
    runs: list[list[complex]] = []
    last = corners[0]
    for corner in corners[1:]:
        if abs(corner - last) <= shortest:
            continue
        if not runs or abs(cmath.phase((corner - last) / (last - runs[-1][-2]))) > _HAIRPIN:
            runs.append([last])
        runs[-1].append(corner)
        last = corner
    return runs


def turn_along(path: Sequence[Pose]) -> float:
    """Radians that a path turns in all, taking the shorter way from each pose to the next."""
    return sum(wrap_angle(b.yaw - a.yaw) for a, b in pairwise([Pose(), *path]))


def _towards(value: float, wanted: float, stride: float) -> float:
    return wanted if abs(wanted - value) <= stride else value + math.copysign(stride, wanted - value)
