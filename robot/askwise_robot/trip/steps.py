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
    """Where a robot with a memory is going.

    Attributes:
        spot: Its position in the lasting frame, so that the way can be planned again.
        stop: Whether the trip ends there.
        place: The id of the remembered place, or 0 if it is not one.
        recalled: Whether memory chose it, without asking anyone.
    """

    spot: Spot
    stop: bool
    place: int = 0
    recalled: bool = False


class Step(NamedTuple):
    """A decision on one observation. An answer makes a new `Step`, so the step in an event never changes.

    Attributes:
        number: How many steps were executed before it.
        observation_id: The observation that it was decided on.
        candidates: The actions that the policy scored.
        inference: The policy's logits and its next state.
        decision: The prediction set, and whether the robot asks.
        action: The index of the chosen candidate. It is None while the robot asks, and after an abort.
        source: Who chose the action.
        cause: Why the robot asked, if it did.
        request_id: The id of that request. Each is new, so that a late answer cannot match another request.
        responder: Who answered.
        leg: A leg of the way to a place. Its move is carried out instead of the candidate at `action`.
        destination: Where that way leads, if the robot has a memory.
        places: The remembered places that the request offers.
        patch: The unseen floor that the request is about.
    """

    number: int
    observation_id: str
    candidates: tuple[Candidate, ...]
    inference: Inference
    decision: Decision
    action: int | None
    source: Source = "policy"
    cause: Cause | None = None
    request_id: str = ""
    responder: str = ""
    leg: Leg | None = None
    destination: Destination | None = None
    places: tuple[Likely, ...] = ()
    patch: Patch = ()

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
        """If the policy's proposals voted, the one that won for its best candidate. Otherwise None.

        The robot drives that proposal when it acts alone. An operator's choice is driven as it was shown.
        """
        return self.candidates.moves[self.decision.best] if isinstance(self.candidates, Ballot) else None


def whereabouts(candidates: Sequence[Candidate], odometry: Pose) -> tuple[list[int], np.ndarray, np.ndarray]:
    """What a fitted ask rule needs to know about places, in the episode's frame.

    Returns the indices of the `candidates` that stop, the position from `odometry`, and where each candidate ends.
    """
    ends = [compose(odometry, candidate.path[-1]) if candidate.path else odometry for candidate in candidates]
    stop = [index for index, candidate in enumerate(candidates) if candidate.stop]
    return stop, np.array(odometry[:3], float), np.array([end[:3] for end in ends], float)


def own_choices(rows: Sequence[Any]) -> list[Decision]:
    """Decide a batch of steps with no gate: each takes its best action.

    `rows` holds each step's logits from `as_row`.
    """
    counts = [*map(len, rows)]
    logits = np.full((len(rows), max(counts)), -np.inf)
    logits[np.arange(logits.shape[1]) < np.array(counts)[:, None]] = np.concatenate(rows)
    probabilities, valid = from_logits(logits)
    return [
        Decision([best], best, False, "", probabilities[row, :count], valid[row, :count])
        for row, (best, count) in enumerate(zip(probabilities.argmax(axis=1).tolist(), counts, strict=True))
    ]
