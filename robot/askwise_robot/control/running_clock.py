"""A clock for time-outs, made from one that may start at zero, jump or stand still."""

import time
from collections.abc import Callable

_LONGEST_LEAD = 1.0  # seconds by which a reading may outrun the steady clock; the rest is a jump
_LONGEST_TICK = 0.25  # steady seconds that are saved up for a clock that advances in ticks


class RunningClock:
    """A clock that counts the seconds for which `source` has run forward. Call it several times a second."""

    def __init__(self, source: Callable[[], float], steady: Callable[[], float] = time.monotonic) -> None:
        self._source, self._steady = source, steady
        self._last, self._changed_at, self._elapsed = source(), steady(), 0.0

    def __call__(self) -> float:
        now = self._source()
        if now != self._last:
            wall = self._steady()
            if 0 < self._last < now:
                self._elapsed += min(now - self._last, wall - self._changed_at + _LONGEST_LEAD)
            self._last, self._changed_at = now, wall
        return self._elapsed

    def stalled_for(self) -> float:
        """Steady seconds for which the source has stood still."""
        self()
        return self._steady() - self._changed_at


class SlowerClock:
    """A clock that runs no faster than either of two others, neither of which may go back.

    A watchdog on this clock lets a slowly simulated robot drive on exactly as far as a real one would.
    """

    def __init__(self, robot: Callable[[], float], steady: Callable[[], float] = time.monotonic) -> None:
        self._robot, self._steady = robot, steady
        self._robot_at, self._steady_at = robot(), steady()
        self._elapsed = 0.0

    def __call__(self) -> float:
        robot, steady = self._robot(), self._steady()
        passed = min(robot - self._robot_at, steady - self._steady_at)
        self._elapsed += passed
        self._robot_at = robot
        self._steady_at = max(self._steady_at + passed, steady - _LONGEST_TICK)
        return self._elapsed
