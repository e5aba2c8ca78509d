"""The limits of a trip, and the time that they are measured in."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from askwise_robot.trip.codes import Outcome, Phase

MAX_STEPS = 15  # the ENCP paper's limit on R2R
_SMALL_STEPS = {"vln-ce": 500}  # VLN-CE's own limit, for steps of 0.25 m
RETRIES = 1  # a robot's default for `TripSettings.retries`
STUCK_ASKS = 3  # a robot's default for `TripSettings.stuck_asks`


def default_max_steps(action_space: str | None) -> int:
    """The step limit that suits an action space."""
    return _SMALL_STEPS.get(action_space or "", MAX_STEPS)


class Now(NamedTuple):
    """A moment on two clocks, in seconds.

    Attributes:
        real: The time that people and models take.
        robot: The robot's clock, which may be a simulator's and may stand still.
        robot_stalled_for: For how many real seconds the robot's clock has stood still.
    """

    real: float = 0.0
    robot: float = 0.0
    robot_stalled_for: float = 0.0


@dataclass(frozen=True)
class TripSettings:
    """When a trip asks whatever its gate says, and when it gives up.

    Attributes:
        max_steps: The step limit for each instruction.
        always_ask: Whether it asks at every step.
        retries: How often a blocked step is observed and decided again without asking.
        stuck_asks: How often the robot then asks. If this is above 0, it also asks when it sees nowhere to go.
        pacing: After this many steps that reach no new place, it asks until a step does. 0 means never.
        help_timeout: The seconds that it waits for an answer.
        inference_timeout: The seconds that it waits for the policy.
        observation_timeout: The seconds that it waits for an observation, or for each turn of a look round.
        motion_timeout: The seconds that it waits for the end of a motion.
        on_robot: Whether the way to a place is driven as one motion, which counts as one step of the limit.
        goes_on: Whether it asks at the step limit. An answer renews the limit, up to `stuck_asks` times.
    """

    max_steps: int = MAX_STEPS
    always_ask: bool = False
    retries: int = 0
    stuck_asks: int = 0
    pacing: int = 0
    help_timeout: float = math.inf
    inference_timeout: float = math.inf
    observation_timeout: float = math.inf
    motion_timeout: float = math.inf
    on_robot: bool = False
    goes_on: bool = False

    def overdue(self, phase: Phase, since: Now, now: Now) -> tuple[Outcome, float] | None:
        """If a `phase` that began at `since` is overdue `now`, return the trip's outcome and the limit in seconds.

        People and models are timed in real seconds. Looks and motions are timed on the robot's clock, unless that
        stands still.
        """
        real = now.real - since.real
        on_the_robot = max(now.robot - since.robot, min(now.robot_stalled_for, real))
        if phase in (Phase.RESETTING, Phase.DECIDING):
            waited, limit, outcome = real, self.inference_timeout, Outcome.POLICY_FAILED
        elif phase is Phase.ASKING:
            waited, limit, outcome = real, self.help_timeout, Outcome.HELP_TIMEOUT
        elif phase is Phase.OBSERVING:
            waited, limit, outcome = on_the_robot, self.observation_timeout, Outcome.OBSERVATION_FAILED
        elif phase in (Phase.MOVING, Phase.HALTING):
            waited, limit, outcome = on_the_robot, self.motion_timeout, Outcome.MOTION_FAILED
        else:
            return None
        return (outcome, limit) if waited >= limit else None
