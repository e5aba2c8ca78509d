"""A policy that gives proposals, as one that gives logits."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from askwise.errors import InputError
from askwise_client.policy import Inference, Policy
from askwise_client.proposals import Ballot, checked_proposals
from askwise_policies.observation import Candidate, Observation, describe_move
from askwise_policies.proposals.counting import Count, count_votes
from askwise_policies.proposals.doubt import Past, lone_doubt
from askwise_policies.proposals.paths import split, thinned
from askwise_policies.replaying import Replaying, replaying

_METHOD = 1  # in the fingerprint. Raise it with any change to how proposals are read, counted or doubted
_FREE_MOTION = ("waypoints", "vln-ce")  # the action spaces in which a robot can drive any path
_LEAST_DOUBT, _MOST_DOUBT = 1e-3, 0.999  # so that nothing is masked, and the proposal still wins


class _State(NamedTuple):
    own: Any  # the proposer's
    past: Past = Past()


class VotedPolicy(Replaying):
    """A policy whose logits come from the votes of another's proposals. Its candidates are a `Ballot`.

    Args:
        proposer: The policy that gives the proposals, and whose `voting` says how they are counted.
    """

    def __init__(self, proposer: Policy) -> None:
        assert proposer.voting
        if not proposer.action_space:
            raise InputError("a policy that gives proposals must name its action_space, such as 'vln-ce' or 'graph'.")
        self.proposer = replaying(proposer)
        self.counting = proposer.voting
        self.action_space = proposer.action_space
        self.training_scenes = proposer.training_scenes
        self.provider = proposer.provider
        self.precision = proposer.precision
        self.forks = proposer.forks
        if proposer.fingerprint:
            shaping = {"model": proposer.fingerprint, "method": _METHOD, **asdict(self.counting)}
            self.fingerprint = f"sha256:{hashlib.sha256(json.dumps(shaping, sort_keys=True).encode()).hexdigest()}"

    def check_instructions(self, instructions: Sequence[str]) -> None:
        self.proposer.check_instructions(instructions)

    def reset(self, instruction: str) -> _State:
        return self.reset_batch([instruction])[0]

    def infer(self, state: _State, observation: Observation) -> Inference:
        return self.infer_batch([state], [observation])[0]

    def reset_batch(self, instructions: Sequence[str]) -> list[_State]:
        return [_State(own) for own in self.proposer.reset_batch(instructions)]

    def infer_batch(self, states: Sequence[_State], observations: Sequence[Observation]) -> list[Inference]:
        answers = self.proposer.infer_batch([state.own for state in states], observations)
        return [
            self._inference(answer, seen, state.past)
            for answer, seen, state in zip(answers, observations, states, strict=True)
        ]

    def _inference(self, answer: Any, seen: Observation, past: Past) -> Inference:
        if not seen.candidates:
            raise InputError("the observation has no candidates for the proposals to vote on.")
        answer = checked_proposals(answer, self.counting)
        count = count_votes(answer, seen, self.counting)
        winner = int(count.votes.argmax())
        doubt = answer.doubt
        if self.counting.samples > 1:
            # A vote's worth is shared out, so that a move which nobody sampled can still be in the set.
            shares = (count.votes + (1 + count.spoiled) / len(count.votes)) / (self.counting.samples + 1)
        else:
            shares = count.votes + count.spoiled / len(count.votes)
            past = past.at(seen.odometry)
            move = count.leaders[winner]
            if doubt is None:
                doubt = lone_doubt(move, seen, past) if move else 1.0
            past = past.proposing(move, winner if move else -1, seen.odometry)
        if doubt is not None:
            doubt = min(max(doubt, _LEAST_DOUBT), _MOST_DOUBT)
            shares = (1 - doubt) * shares + doubt / len(shares)
        return Inference(np.log(shares), _State(answer.state, past), self._ballot(count, seen.candidates))

    def _ballot(self, count: Count, candidates: tuple[Candidate, ...]) -> Ballot:
        ballot = Ballot(candidates)
        ballot.moves = tuple(map(self._own_move, count.leaders, candidates))
        if count.spoiled > count.votes.max():
            ballot.spoiled = count.fault
        return ballot

    def _own_move(self, leader: Candidate | None, candidate: Candidate) -> Candidate | None:
        if leader is None or leader is candidate or leader.stop or self.action_space not in _FREE_MOTION:
            return None
        driven, rest = split(leader.path, self.counting.reach)
        label = describe_move(driven[-1]) if rest else leader.label
        # It keeps the candidate's view, which the policy may read in `observation.previous` at the next step.
        return replace(candidate, id=leader.id, label=label, path=thinned(driven))


def voted(policy: Policy) -> Policy:
    """Return `policy` itself if it gives logits, or else a policy whose logits are the votes of its proposals."""
    return VotedPolicy(policy) if policy.voting else policy
