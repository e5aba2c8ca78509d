"""Whether odometry shows the base doing as it is told: neither much less, nor something else."""

from collections import deque
from itertools import pairwise

from askwise_policies.geometry import Pose
from askwise_robot.control.path_follower import Velocity

_DUE = 0.6  # the share of a command that odometry must show
_LAG = 0.2  # seconds that a base may take to obey
_RECENT = 1.0  # seconds for which a command may still explain a movement
_LEEWAY = 1.5  # times the fastest of those commands
_SILENCE = 0.25  # seconds between two poses that mean a hitch
_FORGIVEN = 0.02  # metres or radians a second


class _Axis:
    def __init__(self, slack: float, foreign: float, slowest: float) -> None:
        self._slack, self._foreign, self._slowest = slack, foreign, slowest
        self._recent: deque[tuple[float, float]] = deque()
        self._owed = self._strayed = self._speed = 0.0
        self.commanded = 0.0

    def command(self, speed: float, now: float, seconds: float) -> None:
        if abs(self._speed) >= self._slowest:  # a slower one may fall in the base's dead band
            self.commanded += abs(self._speed) * seconds
            self._owed += _DUE * abs(self._speed) * seconds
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

    def commanded_between(self, since: float, until: float) -> float:
        spans = pairwise([*self._recent, (until, 0.0)])
        return sum(speed * max(0.0, min(end, until) - max(start, since)) for (start, speed), (end, _) in spans)

    def lags(self, age: float) -> bool:
        return self._owed > self._slack + _DUE * abs(self._speed) * (age + _LAG)

    @property
    def strays(self) -> bool:
        return self._strayed > self._foreign


class Obedience:
    """Of one motion. A base that slips or has a dead band still passes."""

    def __init__(self, pose: Pose, at: float, min_speed: float, min_turn_rate: float) -> None:
        self._pose, self._at = pose, at
        self.linear, self.angular = _Axis(0.1, 0.1, min_speed), _Axis(0.15, 0.3, min_turn_rate)

    def command(self, velocity: Velocity, now: float, seconds: float) -> None:
        """`seconds` have passed under the command before."""
        self.linear.command(velocity.linear, now, seconds)
        self.angular.command(velocity.angular, now, seconds)

    def measure(self, pose: Pose, at: float) -> None:
        if at > self._at:
            moved = pose.relative_to(self._pose)
            self.linear.measure(moved.x, self._at, at)
            self.angular.measure(moved.yaw, self._at, at)
            self._pose, self._at = pose, at
