"""The interface between Askwise and any navigation policy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence

from askwise_client.observation import Candidate, Observation
from askwise_client.proposals import Voting

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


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
    voting: Voting | None = None  # given if `infer` returns `Proposals` in place of logits

    @abstractmethod
    def reset(self, instruction: str) -> Any:
        """Begin an episode and return its first state."""

    @abstractmethod
    def infer(self, state: Any, observation: Observation) -> Any:
        """An `Inference`, or `Proposals` from a policy that has `voting`."""

    def check_instructions(self, instructions: Sequence[str]) -> None:  # noqa: B027
        """Called before a run, to warn once of what the model would lose of these, such as their ends."""

    def reset_batch(self, instructions: Sequence[str]) -> list[Any]:
        return [self.reset(instruction) for instruction in instructions]

    def infer_batch(self, states: Sequence[Any], observations: Sequence[Observation]) -> list[Any]:
        return [self.infer(state, seen) for state, seen in zip(states, observations)]
