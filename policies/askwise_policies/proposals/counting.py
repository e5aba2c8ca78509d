"""Proposals vote for the candidates that they set out along (LofreeCP, arXiv 2403.01216)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from askwise_client.proposals import Proposals, Voting
from askwise_policies.geometry import distance, wrap_angle
from askwise_policies.observation import Candidate, Observation
from askwise_policies.proposals.paths import direction, is_turn
from askwise_policies.proposals.reading import Unreadable, read_proposal

_WIDEST = math.radians(60)  # between a proposal and a move that it may vote for


class Count(NamedTuple):
    """The result of one step's vote.

    Attributes:
        votes: The votes for each candidate. With the spoiled ones, they add up to the number of samples.
        leaders: For each candidate, the best of the proposals that voted for it, if any did.
        spoiled: The votes of the proposals that could not be read.
        fault: What was wrong with the first of those.
    """

    votes: np.ndarray
    leaders: list[Candidate | None]
    spoiled: float
    fault: str


def count_votes(answer: Proposals, observation: Observation, voting: Voting) -> Count:
    """Count the votes of an `answer`, from `checked_proposals`, on the `observation`'s candidates, as `voting` says."""
    candidates = observation.candidates
    directions = [None if candidate.stop else direction(candidate.path) for candidate in candidates]
    votes = np.zeros(len(candidates))
    voters: list[list[tuple[float, Candidate]]] = [[] for _ in candidates]
    faults = [] if answer.proposals else ["it proposed nothing"]
    for proposal, weight in zip(answer.proposals, _weights(answer, voting), strict=True):
        try:
            move = read_proposal(proposal, observation, voting)
            chosen = _candidate_for(move, candidates, directions)
        except Unreadable as fault:
            faults.append(str(fault))
        else:
            votes[chosen] += weight
            voters[chosen].append((weight, move))
    spoiled = max(voting.samples - votes.sum(), 0.0) if faults else 0.0
    return Count(votes, [*map(_leader, voters)], spoiled, faults[0] if faults else "")


def _weights(answer: Proposals, voting: Voting) -> list[float]:
    if not answer.values:
        return [1.0] * len(answer.proposals)
    values = np.array(answer.values, float)
    weights = np.exp((values - values.max()) / voting.temperature)
    return list(weights * len(weights) / weights.sum())


def _candidate_for(move: Candidate, candidates: Sequence[Candidate], directions: Sequence[float | None]) -> int:
    for index, candidate in enumerate(candidates):
        if candidate is move or (candidate.stop and move.stop):
            return index
    if move.stop:
        raise Unreadable("it proposed to stop, which is not on offer")
    bearing = direction(move.path)
    fitting = []
    for index, (candidate, heading) in enumerate(zip(candidates, directions, strict=True)):
        if heading is not None:
            apart = abs(wrap_angle(bearing - heading))
            # However far round a proposal goes, it begins with a turn to that side.
            if apart <= _WIDEST or (is_turn(candidate.path) and bearing * heading > 0):
                fitting.append((round(apart, 6), distance(move.path[-1], candidate.path[-1]), index))
    if not fitting:
        raise Unreadable(f"no way on offer leads where it proposed, {move.label}")
    return min(fitting)[-1]


def _leader(voters: list[tuple[float, Candidate]]) -> Candidate | None:
    """The one of the highest value. Among equals, the most typical, since a mean of paths may be one that none is."""
    if not voters:
        return None
    top = max(weight for weight, _ in voters)
    best = [move for weight, move in voters if weight == top]
    if len(best) == 1 or best[0].stop:
        return best[0]
    ends = np.array([(end.x, end.y, math.cos(end.yaw), math.sin(end.yaw)) for end in (one.path[-1] for one in best)])
    return best[int(np.linalg.norm(ends - np.median(ends, axis=0), axis=1).argmin())]
