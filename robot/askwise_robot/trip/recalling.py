"""Recall as a decision in a trip: go to a remembered place, ask which is meant, or leave it to the policy."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from askwise_policies import Observation
from askwise_robot.memory.recall import Likely, Recalled
from askwise_robot.pointing.ways import Leg, Unreachable, Way
from askwise_robot.trip.codes import Cause
from askwise_robot.trip.steps import Destination, Step

Question = tuple[Cause, object]  # why to ask, and the detail that goes into its sentence

_PLANS = 8  # the most for one destination, so that two closed doors cannot keep the robot going to and fro
_BLOCKS = 2  # blocked motions in a row, after which a person is told


class Remembering(Protocol):
    """What a trip needs from a memory. `askwise_robot.memory.trip_memory.TripMemory` implements it."""

    def recall(self, instruction: str) -> Recalled:
        """The remembered places that an instruction may mean."""

    def is_sure(self, recalled: Recalled) -> bool:
        """Whether the robot may go to the likeliest of those places without asking."""

    def place(self, number: int) -> Destination | None:
        """The remembered place with this id, or None if there is none."""

    def end_of(self, way: Way) -> Destination | None:
        """Where a way ends, in the lasting frame. None if that cannot be told."""

    def is_at(self, destination: Destination) -> bool:
        """Whether the robot has reached a destination."""

    def way_to(self, destination: Destination, offered: Collection[str] | None = None) -> Way:
        """Plan a way in the episode's frame, or raise `Unreachable`. In a graph, its first hop is one of `offered`."""


class Advice(NamedTuple):
    """What memory advises at one step. With neither a leg nor a question, the policy drives.

    Attributes:
        course: The course from this step on.
        leg: The leg to drive, if memory knows the way.
        question: Why to ask, if memory needs an answer.
        places: The places to offer with that question.
    """

    course: "Course"
    leg: Leg | None = None
    question: Question | None = None
    places: tuple[Likely, ...] = ()


@dataclass(frozen=True)
class Course:
    """A trip's progress towards a remembered place. It is immutable, so forks of a trip can share it.

    Attributes:
        memory: What the robot remembers.
        recall_due: Whether it is still open which place the instruction means.
        destination: Where the robot is going, or None if the policy drives.
        plans: How often a way to that destination has been planned.
        on_robot: Whether each way is driven as one motion.
    """

    memory: Remembering
    recall_due: bool = True
    destination: Destination | None = None
    plans: int = 0
    on_robot: bool = False

    def heading_for(self, destination: Destination | None) -> "Course":
        """The course once it is settled that the robot goes to `destination`. With None, the policy drives."""
        return replace(self, recall_due=False, destination=destination, plans=0)

    def first_advice(self, instruction: str, careful: bool) -> Advice:
        """Recall what `instruction` means. The advice is to go there, to ask which place, or to let the policy drive.

        A `careful` trip asks however sure recall is. Recall stays due until its question has been answered.
        """
        recalled = self.memory.recall(instruction)
        if self.memory.is_sure(recalled) and not careful and (place := self.memory.place(recalled.places[0].place)):
            return Advice(self.heading_for(place._replace(recalled=True)))
        if recalled.places or recalled.went_wrong:
            cause = Cause.WENT_WRONG if recalled.went_wrong else Cause.WHICH_PLACE
            return Advice(self, question=(cause, ""), places=recalled.places)
        return Advice(self.heading_for(None))

    def onward(
        self, step: Step, observation: Observation, leg: Leg | None, failure: Question | None, blocked: int
    ) -> Advice:
        """Advise on one step towards the destination.

        The way is planned again if it has failed, or if it has ended short, as after a correction in localisation.

        Args:
            step: The step that is being decided.
            observation: What it is decided on.
            leg: The next leg of the way that the robot follows, if there is one.
            failure: Why that way cannot be followed, if it cannot.
            blocked: The number of blocked motions in a row.
        """
        destination = self.destination
        if destination is None or (leg and not leg.move.stop):
            return Advice(self, leg, failure)
        if self.memory.is_at(destination) and (leg or not destination.stop):
            return Advice(self if leg else self.heading_for(None), leg)
        try:
            if self.plans >= _PLANS or blocked > _BLOCKS:
                raise Unreachable("every way that it has tried was blocked")
            leg = self.way_to(destination, step).leg(step.candidates, step.decision.valid, observation)
        except Unreachable as error:
            if failure and failure[0] is Cause.UNSEEN:  # it goes on once a person has said whether the patch is clear
                return Advice(replace(self, plans=0), question=failure)
            question = (Cause.NO_KNOWN_WAY, error) if destination.place else failure or (Cause.UNREACHABLE, error)
            return Advice(self.heading_for(None), question=question)
        return Advice(replace(self, plans=self.plans + 1) if leg else self.heading_for(None), leg)

    def way_to(self, destination: Destination, step: Step) -> Way:
        """Plan a way to `destination` that starts with one of the unmasked candidates of `step`."""
        offered = {one.id for one, valid in zip(step.candidates, step.decision.valid, strict=True) if valid}
        way = self.memory.way_to(destination, offered)
        return way.in_one_motion() if self.on_robot else way
