"""What has happened in a trip. Each event carries its own facts, so a subscriber never needs to read the machine."""

from dataclasses import dataclass

from askwise_policies import Observation
from askwise_robot.pointing.ways import Way
from askwise_robot.trip.codes import Outcome
from askwise_robot.trip.steps import Step


@dataclass(frozen=True, slots=True)
class Started:
    """The trip has begun, with this `instruction`."""

    instruction: str


@dataclass(frozen=True, slots=True)
class Decided:
    """The trip has decided `step` on this `observation`, and will act or ask.

    The step is later executed or discarded.
    """

    step: Step
    observation: Observation


@dataclass(frozen=True, slots=True)
class Answered:
    """An operator has answered a request.

    Attributes:
        step: The step with the operator's action. After an abort, it has no action.
        way: The way to the place, if the answer was a place.
    """

    step: Step
    way: Way | None = None


@dataclass(frozen=True, slots=True)
class Executed:
    """The motion of `step` has arrived, so the step is now one of the trip's."""

    step: Step


@dataclass(frozen=True, slots=True)
class Discarded:
    """The `step` was not carried out, because it was blocked, or because a person moved or interrupted the robot."""

    step: Step


@dataclass(frozen=True, slots=True)
class Paused:
    """The trip has been paused.

    Attributes:
        steps: The number of steps executed so far.
        reason: Why it was paused.
        responder: Who paused it, if they gave their name.
    """

    steps: int
    reason: str
    responder: str = ""


@dataclass(frozen=True, slots=True)
class Resumed:
    """The trip has been resumed by `responder`, after this many executed `steps`."""

    steps: int
    responder: str = ""


@dataclass(frozen=True, slots=True)
class Instructed:
    """The `responder` has given a new `instruction`, after this many executed `steps`."""

    steps: int
    instruction: str
    responder: str


@dataclass(frozen=True, slots=True)
class Ended:
    """The trip has ended.

    Attributes:
        outcome: How it ended.
        message: The same as a sentence, with any detail.
        steps: The number of executed steps.
        asks: How often the robot asked, including about steps that were then discarded.
        taken_over: Whether a person paused the trip or replaced its instruction.
    """

    outcome: Outcome
    message: str
    steps: int
    asks: int
    taken_over: bool

    @property
    def may_have_arrived(self) -> bool:
        """Whether the robot finished by itself, so that only a verdict can tell if it failed."""
        return self.outcome in (Outcome.STOPPED, Outcome.WORLD_ENDED) and not self.taken_over


Event = Started | Decided | Answered | Executed | Discarded | Paused | Resumed | Instructed | Ended
