"""The interface between Askwise and any navigation policy."""

from askwise.conditions import Conditions
from askwise.distribution import as_row
from askwise.errors import InputError
from askwise_client.policy import Inference as Inference
from askwise_client.policy import Policy as Policy
from askwise_policies.observation import Candidate, Observation
from askwise_policies.proposals.voted import VotedPolicy, voted


def policy_conditions(policy: Policy) -> Conditions:
    """Return the conditions of a guarantee that depend on the `policy`, such as its fingerprint."""
    policy = voted(policy)
    return Conditions(
        policy=policy.fingerprint or None,
        provider=policy.provider,
        precision=policy.precision,
        proposals=policy.counting.samples if isinstance(policy, VotedPolicy) else None,
    )


def scored_candidates(inference: Inference, observation: Observation) -> tuple[Candidate, ...]:
    """Return the candidates that an `inference` on this `observation` scores, and check that each has one logit."""
    count = len(as_row(inference.logits))
    candidates = observation.candidates if inference.candidates is None else inference.candidates
    if count != len(candidates):
        raise InputError(f"the policy gave {count} logits for {len(candidates)} candidates.")
    return candidates
