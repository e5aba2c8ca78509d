"""A stand-in for AMCL: the simulator's ground truth, with 5 cm of noise and an occasional jump of 30 cm."""

import math
import random

from askwise_policies.geometry import Pose, compose

NOISE = 0.05  # metres; the standard deviation in each axis
JUMP = 0.3  # metres
_TURN_NOISE = 0.01  # radians
_BETWEEN_JUMPS = 45.0  # seconds, on average
_JUMP_LASTS = 5.0  # seconds


class StandInLocaliser:
    def __init__(self, seed: int) -> None:
        self._rng = random.Random(seed)
        self._next_jump: float | None = None
        self._jumped_at = -math.inf
        self._direction = 0.0
        self.jumps = 0

    def odometry_in_map(self, truth: Pose, odometry: Pose, now: float) -> Pose:
        """The link from `map` to `odom`, given the robot's true pose and its odometry at one time, in seconds."""
        rng = self._rng
        if self._next_jump is None or now >= self._next_jump:
            if self._next_jump is not None:
                self._jumped_at, self._direction = now, rng.uniform(0, math.tau)
                self.jumps += 1
            self._next_jump = now + _JUMP_LASTS + rng.expovariate(1 / (_BETWEEN_JUMPS - _JUMP_LASTS))
        off = JUMP if now < self._jumped_at + _JUMP_LASTS else 0.0
        believed = Pose(
            truth.x + rng.gauss(0, NOISE) + off * math.cos(self._direction),
            truth.y + rng.gauss(0, NOISE) + off * math.sin(self._direction),
            0.0,
            truth.yaw + rng.gauss(0, _TURN_NOISE),
        )
        return compose(believed, Pose().relative_to(odometry))
