"""The interface between Askwise and any navigation policy."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from askwise.conditions import Conditions
from askwise.distribution import as_row
from askwise.errors import InputError
from askwise_policies.observation import Candidate, Observation


class Inference(NamedTuple):
    """One logit per candidate (-inf masks it), and the state for the next step.

    A policy that keeps a map may score `candidates` of its own in place of the observation's.
    """

    logits: ArrayLike
    state: Any = None
    candidates: tuple[Candidate, ...] | None = None


class Policy(ABC):
    """Implement `reset` and `infer`. An episode's memory lives in its state, never in the policy.

    `infer` must leave the state that it is given unchanged: many episodes run side by side, and a robot
    that was moved while it waited repeats a step from the old state.
    """

    fingerprint: str | None = None  # ties a calibration to this model; `load_policy` sets it
    action_space: str | None = None
    training_scenes: frozenset[str] = frozenset()
    provider: str = "python"  # what runs the model
    precision: str | None = None  # of its arithmetic, such as "fp32"
    forks: bool = True  # False if it keeps one episode's memory in itself after all, so only its newest state is good

    @abstractmethod
    def reset(self, instruction: str) -> Any:
        """Begin an episode and return its first state."""

    @abstractmethod
    def infer(self, state: Any, observation: Observation) -> Inference: ...

    def check_instructions(self, instructions: Sequence[str]) -> None:  # noqa: B027
        """Called before a run, to warn once of what the model would lose of these, such as their ends."""

    def reset_batch(self, instructions: Sequence[str]) -> list[Any]:
        return [self.reset(instruction) for instruction in instructions]

    def infer_batch(self, states: Sequence[Any], observations: Sequence[Observation]) -> list[Inference]:
        return [self.infer(state, seen) for state, seen in zip(states, observations, strict=True)]


def policy_conditions(policy: Policy) -> Conditions:
    return Conditions(policy=policy.fingerprint or None, provider=policy.provider, precision=policy.precision)


def scored_candidates(inference: Inference, observation: Observation) -> tuple[Candidate, ...]:
    """The candidates that the logits belong to, after checking that there is one logit for each."""
    candidates = observation.candidates if inference.candidates is None else inference.candidates
    if (count := len(as_row(inference.logits))) != len(candidates):
        raise InputError(f"the policy gave {count} logits for {len(candidates)} candidates.")
    return candidates
