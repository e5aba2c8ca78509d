"""One step of a trip: the candidates, the decision, and what was chosen."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from askwise.conformal.asking.gate import Decision
from askwise.distribution import from_logits
from askwise_client.proposals import Ballot
from askwise_policies import Candidate
from askwise_policies.geometry import Pose, compose
from askwise_policies.policy import Inference
from askwise_robot.memory.places import Spot
from askwise_robot.memory.recall import Likely
from askwise_robot.pointing.ways import Leg
from askwise_robot.trip.codes import Cause, Source

Patch = Sequence[Sequence[float]]  # the x and y of a polygon's corners, as the driver gave them


class Destination(NamedTuple):
    """Where a robot with a memory is going. It is in the lasting frame, so that the way can be planned again."""

    spot: Spot
    stop: bool
    place: int = 0  # the id of a remembered place, if it is one
    recalled: bool = False  # nobody was asked


class Step(NamedTuple):
    """A decision on one observation. An answer makes a new `Step`, so an event's step never changes."""

    number: int  # of the steps that were executed before it
    observation_id: str
    candidates: tuple[Candidate, ...]
    inference: Inference
    decision: Decision
    action: int | None  # None while the robot asks, and after an abort
    source: Source = "policy"
    cause: Cause | None = None  # why the robot asked, if it did
    request_id: str = ""  # fresh for each request, so that no late answer can match another
    responder: str = ""  # who answered
    leg: Leg | None = None  # of the way to a place. Its move is carried out in place of the candidate at `action`
    destination: Destination | None = None  # of that way, if the robot has a memory
    places: tuple[Likely, ...] = ()  # that a request offers
    patch: Patch = ()  # that a request is about

    @property
    def chosen(self) -> Candidate:
        """What the robot carries out."""
        assert self.action is not None
        if self.leg:
            return self.leg.move
        own = self.own_move if self.source == "policy" else None
        return own or self.candidates[self.action]

    @property
    def own_move(self) -> Candidate | None:
        """The proposal that won the vote for the policy's best candidate. An operator's choice is driven as shown."""
        return self.candidates.moves[self.decision.best] if isinstance(self.candidates, Ballot) else None


def whereabouts(candidates: Sequence[Candidate], odometry: Pose) -> tuple[list[int], np.ndarray, np.ndarray]:
    """The candidates that stop, the robot's position, and where each candidate ends, in the episode's frame."""
    ends = [compose(odometry, candidate.path[-1]) if candidate.path else odometry for candidate in candidates]
    stop = [index for index, candidate in enumerate(candidates) if candidate.stop]
    return stop, np.array(odometry[:3], float), np.array([end[:3] for end in ends], float)


def own_choices(rows: Sequence[Any]) -> list[Decision]:
    """With no gate, each step's decision is its best action. `rows` are from `as_row`."""
    counts = [*map(len, rows)]
    logits = np.full((len(rows), max(counts)), -np.inf)
    logits[np.arange(logits.shape[1]) < np.array(counts)[:, None]] = np.concatenate(rows)
    probabilities, valid = from_logits(logits)
    return [
        Decision([best], best, False, "", probabilities[row, :count], valid[row, :count])
        for row, (best, count) in enumerate(zip(probabilities.argmax(axis=1).tolist(), counts, strict=True))
    ]
