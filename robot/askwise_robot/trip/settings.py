"""The limits of a trip, and the time that they are measured in."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from askwise_robot.trip.codes import Outcome, Phase

MAX_STEPS = 15  # the ENCP paper's limit on R2R
_SMALL_STEPS = {"vln-ce": 500}  # VLN-CE's own limit, for steps of 0.25 m
RETRIES = 1  # these two are a robot's defaults
STUCK_ASKS = 3


def default_max_steps(action_space: str | None) -> int:
    """The step limit that suits an action space."""
    return _SMALL_STEPS.get(action_space or "", MAX_STEPS)


class Now(NamedTuple):
    """A moment on two clocks, in seconds. The robot's clock may be a simulator's, and may stand still."""

    real: float = 0.0
    robot: float = 0.0
    robot_stalled_for: float = 0.0  # real seconds


@dataclass(frozen=True)
class TripSettings:
    """When a trip asks whatever its gate says, and when it gives up."""

    max_steps: int = MAX_STEPS  # for each instruction
    always_ask: bool = False
    retries: int = 0  # times that a blocked step is observed and decided afresh, unasked
    stuck_asks: int = 0  # times that the robot then asks. With any, it also asks when STOP is all that it is offered
    pacing: int = 0  # after this many steps that reach no new place, it asks until one does; 0 is never
    help_timeout: float = math.inf  # these four are seconds
    inference_timeout: float = math.inf
    observation_timeout: float = math.inf
    motion_timeout: float = math.inf
    on_robot: bool = False  # a way that was pointed at is then one motion, and one step of the limit
    goes_on: bool = False  # at the step limit it asks, and an answer renews the limit, up to `stuck_asks` times

    def overdue(self, phase: Phase, since: Now, now: Now) -> tuple[Outcome, float] | None:
        """The outcome and the limit, if a phase that began at `since` has taken too long.

        People and models take real seconds. Looks and motions take the robot's, unless its clock stands still.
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
