"""Whether odometry shows the base doing as it is told: neither much less, nor something else."""

import math
from collections import deque

from askwise_policies.geometry import Pose, compose
from askwise_robot.control.path_follower import Velocity

_DUE = 0.6  # the share of a command that odometry must show
_LAG = 0.2  # seconds that a base may take to obey, beyond the latency that it has shown
_RECENT = 1.0  # seconds for which a command may still explain a movement
_LEEWAY = 1.5  # times the fastest of those commands
_SILENCE = 0.25  # seconds between two poses that mean a hitch
_FORGIVEN = 0.02  # metres or radians a second
_LATENCIES = [0.025 * step for step in range(25)]  # seconds
_PROMPT = 0.07  # seconds of latency that cannot be told from slip or a dead band


class _Axis:
    def __init__(self, slack: float, foreign: float, slowest: float, telling: float) -> None:
        self._telling, self._moved = telling, 0.0  # the movement by which its latency shows, and how much it has made
        self.latency: float | None = None
        self._slack, self._foreign, self._slowest = slack, foreign, slowest
        self._recent: deque[tuple[float, float]] = deque()
        self._owed = self._strayed = self._speed = self._sent = 0.0
        self.commanded = 0.0

    def command(self, speed: float, now: float, seconds: float) -> None:
        if abs(self._speed) >= self._slowest:  # a slower one may fall in the base's dead band
            self.commanded += abs(self._speed) * seconds
            self._owed += _DUE * abs(self._speed) * seconds
        self._sent += self._speed * seconds
        self._speed = speed
        self._recent.append((now, speed))

    def measure(self, moved: float, since: float, until: float) -> None:
        while len(self._recent) > 1 and self._recent[1][0] < since - _RECENT:
            self._recent.popleft()
        speeds, seconds = [0.0, *(speed for _, speed in self._recent)], until - since
        beyond = max(moved - _LEEWAY * max(speeds) * seconds, _LEEWAY * min(speeds) * seconds - moved, 0.0)
        self._strayed = max(0.0, self._strayed + beyond - _FORGIVEN * seconds)
        self._owed = max(0.0, self._owed - abs(moved))
        if moved and seconds > _SILENCE:  # it is alive, and may have missed commands as we missed its odometry
            self._owed, self.commanded = 0.0, self.commanded - max(0.0, abs(self._speed) * seconds - abs(moved))
        self._time_response(moved, until)

    def _time_response(self, moved: float, until: float) -> None:
        """The latency is how long ago the commands added up to what the base has done by now."""
        self._moved += moved
        if self.latency is None and abs(self._moved) > self._telling:
            in_all = self._sent + self._speed * (until - self._recent[-1][0]) if self._recent else 0.0
            sums = ((lag, in_all - self.commanded_between(until - lag, until)) for lag in _LATENCIES)
            latency = next((lag for lag, then in sums if abs(then) <= abs(self._moved) + 1e-6), _LATENCIES[-1])
            self.latency = latency if latency > _PROMPT else 0.0

    def commanded_between(self, since: float, until: float) -> float:
        total, end = 0.0, until
        for start, speed in reversed(self._recent):
            if end <= since:
                break
            total += speed * max(0.0, end - max(start, since))
            end = min(end, start)
        return total

    def lags(self, age: float) -> bool:
        return self._owed > self._slack + _DUE * abs(self._speed) * (age + _LAG)

    @property
    def strays(self) -> bool:
        return self._strayed > self._foreign


class Obedience:
    """Compares one motion's commands with its odometry. A base that slips or has a dead band still passes."""

    def __init__(self, pose: Pose, at: float, min_speed: float, min_turn_rate: float) -> None:
        self._pose, self._at = pose, at
        self._drove = False
        self.linear, self.angular = _Axis(0.1, 0.1, min_speed, 0.06), _Axis(0.15, 0.3, min_turn_rate, 0.12)

    def command(self, velocity: Velocity, now: float, seconds: float) -> None:
        """Note a new command. The one before it was in force for `seconds`."""
        self._drove |= bool(velocity.linear)
        self.linear.command(velocity.linear, now, seconds)
        self.angular.command(velocity.angular, now, seconds)

    def measure(self, pose: Pose, at: float) -> None:
        """Note a pose from odometry, and its time."""
        if at > self._at:
            moved = pose.relative_to(self._pose)
            self.linear.measure(moved.x, self._at, at)
            self.angular.measure(moved.yaw, self._at, at)
            self._pose, self._at = pose, at

    @property
    def latency(self) -> float | None:
        """Seconds by which the base follows its commands, once this motion has shown that.

        Steering does not show it, since a gentle turn may be lost in the base's dead band.
        """
        return self.linear.latency if self._drove else self.angular.latency

    def foreseen(self, pose: Pose, since: float, until: float) -> Pose:
        """Where the commands between two times take a base that is at `pose`."""
        stride, turn = self.linear.commanded_between(since, until), self.angular.commanded_between(since, until)
        return compose(pose, Pose(stride * math.cos(turn / 2), stride * math.sin(turn / 2), 0.0, turn))
