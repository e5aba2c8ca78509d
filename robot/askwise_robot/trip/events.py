"""What has happened in a trip. Each event carries its facts, so its reader needs no look at the machine."""

from dataclasses import dataclass

from askwise_policies import Observation
from askwise_robot.pointing.ways import Way
from askwise_robot.trip.codes import Outcome
from askwise_robot.trip.steps import Step


@dataclass(frozen=True, slots=True)
class Started:
    instruction: str


@dataclass(frozen=True, slots=True)
class Decided:
    """The robot will act or ask. The step is not yet one of the trip's: it is next executed or discarded."""

    step: Step
    observation: Observation


@dataclass(frozen=True, slots=True)
class Answered:
    """An operator has chosen an action, pointed at a place, or aborted, in which case the step has no action."""

    step: Step
    way: Way | None = None  # to the place that was pointed at


@dataclass(frozen=True, slots=True)
class Executed:
    """The step's motion has arrived."""

    step: Step


@dataclass(frozen=True, slots=True)
class Discarded:
    """The step was not carried out, because it was blocked, or a person moved or interrupted the robot."""

    step: Step


@dataclass(frozen=True, slots=True)
class Paused:
    steps: int  # executed so far
    reason: str
    responder: str = ""  # empty unless a person gave their name


@dataclass(frozen=True, slots=True)
class Resumed:
    steps: int
    responder: str = ""


@dataclass(frozen=True, slots=True)
class Instructed:
    """A person has replaced the instruction."""

    steps: int
    instruction: str
    responder: str


@dataclass(frozen=True, slots=True)
class Ended:
    outcome: Outcome
    message: str
    steps: int  # executed
    asks: int  # also those about steps that were then discarded
    taken_over: bool  # a person paused the trip or replaced its instruction

    @property
    def may_have_arrived(self) -> bool:
        """Whether the robot finished by itself, so that only a verdict can tell if it failed."""
        return self.outcome in (Outcome.STOPPED, Outcome.WORLD_ENDED) and not self.taken_over


Event = Started | Decided | Answered | Executed | Discarded | Paused | Resumed | Instructed | Ended
