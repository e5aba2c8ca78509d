"""What a trip wants done. It has one command in force at a time, and a new one withdraws the old."""

from typing import Any, NamedTuple

from askwise_policies import Observation
from askwise_robot.trip.steps import Step


class Reset(NamedTuple):
    """Give the policy this instruction, and call `policy_ready`."""

    id: str
    instruction: str


class Observe(NamedTuple):
    """Take an observation, and call `observed`."""

    id: str
    instruction: str
    step: int
    previous: Step | None  # the last one that was executed
    first: bool  # nothing has been executed under this instruction, so the episode's frame begins here
    brief: bool = False  # an earlier answer settles this step, so the robot need not turn to look


class Infer(NamedTuple):
    """Run the policy, and call `scored`."""

    id: str  # the observation's
    state: Any
    observation: Observation


class Ask(NamedTuple):
    """Put the step to an operator, and call `answer` or `point`."""

    step: Step


class Move(NamedTuple):
    """Carry out the step's chosen candidate, and call `moved`. STOP has arrived at once."""

    step: Step


class Halt(NamedTuple):
    """Stop the step's motion, and still call `moved`: it may just have arrived."""

    step: Step


Command = Reset | Observe | Infer | Ask | Move | Halt
