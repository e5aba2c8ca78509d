"""What a trip wants done. One command is in force at a time, and a new one withdraws the one before."""

from typing import Any, NamedTuple

from askwise_policies import Observation
from askwise_robot.trip.steps import Step


class Reset(NamedTuple):
    """Give the policy this `instruction`, and then call `policy_ready` with this `id`."""

    id: str
    instruction: str


class Observe(NamedTuple):
    """Take an observation, and then call `observed`.

    Attributes:
        id: The id to report the observation with.
        instruction: The instruction in force.
        step: The number of steps that have been executed.
        previous: The last executed step, if there is one.
        first: Whether no step has been executed under this instruction. The episode's frame then begins here.
        brief: Whether an earlier answer settles this step, so that the robot need not turn to look round.
    """

    id: str
    instruction: str
    step: int
    previous: Step | None
    first: bool
    brief: bool = False


class Infer(NamedTuple):
    """Run the policy, and then call `scored`.

    Attributes:
        id: The id of the observation.
        state: The policy's state after the last executed step.
        observation: What the policy is shown.
    """

    id: str
    state: Any
    observation: Observation


class Ask(NamedTuple):
    """Show this `step` to an operator, and then call `answer`, `point` or `choose_place`."""

    step: Step


class Move(NamedTuple):
    """Carry out the chosen candidate of this `step`, and then call `moved`. STOP arrives at once."""

    step: Step


class Halt(NamedTuple):
    """Stop the motion of this `step`. Still call `moved`, because the motion may just have arrived."""

    step: Step


Command = Reset | Observe | Infer | Ask | Move | Halt
