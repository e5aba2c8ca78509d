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

_PLANS = 8  # for one destination, so that two closed doors cannot keep the robot going to and fro
_BLOCKS = 2  # in a row, after which a person is told


class Remembering(Protocol):
    """What a trip needs of a memory. `askwise_robot.memory.trip_memory` has the one that is used."""

    def recall(self, instruction: str) -> Recalled: ...

    def is_sure(self, recalled: Recalled) -> bool: ...

    def place(self, number: int) -> Destination | None: ...

    def end_of(self, way: Way) -> Destination | None: ...

    def is_at(self, destination: Destination) -> bool: ...

    def way_to(self, destination: Destination, offered: Collection[str] | None = None) -> Way:
        """In the episode's frame. In a graph, its first hop is one of `offered`. Raises `Unreachable`."""


class Advice(NamedTuple):
    """What to do at one step. With neither a leg nor a question, the policy drives."""

    course: "Course"
    leg: Leg | None = None
    question: Question | None = None
    places: tuple[Likely, ...] = ()


@dataclass(frozen=True)
class Course:
    """Where a trip stands with its memory. It never changes, so forks of a trip can share it."""

    memory: Remembering
    recall_due: bool = True
    destination: Destination | None = None
    plans: int = 0
    on_robot: bool = False  # its ways are then each one motion

    def heading_for(self, destination: Destination | None) -> "Course":
        return replace(self, recall_due=False, destination=destination, plans=0)

    def first_advice(self, instruction: str, careful: bool) -> Advice:
        """A `careful` trip asks however sure recall is. A question stays due until it is answered."""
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
        """`leg` is the next of the way in hand, and `failure` why there is none. `blocked` counts blocks in a row.

        The way is planned again if it has failed, or if it has ended short, as after a correction in localisation.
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
        offered = {one.id for one, valid in zip(step.candidates, step.decision.valid, strict=True) if valid}
        way = self.memory.way_to(destination, offered)
        return way.in_one_motion() if self.on_robot else way
