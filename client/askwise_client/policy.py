"""The interface between Askwise and any navigation policy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence

from askwise_client.observation import Candidate, Observation
from askwise_client.proposals import Voting

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Inference(NamedTuple):
    """A policy's answer at one step.

    Attributes:
        logits: One number for each candidate, as a list, an array or a tensor. -inf masks a candidate.
        state: The state for the next step.
        candidates: The candidates that the logits belong to, if they are not the observation's. A policy that keeps a
            map, or emits several moves at once, may offer its own.
    """

    logits: ArrayLike
    state: Any = None
    candidates: tuple[Candidate, ...] | None = None


class Policy(ABC):
    """A navigation policy. Subclass it, and implement `reset` and `infer`.

    Keep an episode's memory in its state, and never in the policy. `infer` must leave the state that it is given
    unchanged: many episodes run side by side, and a robot that was moved while it waited repeats a step from the old
    state.

    Attributes:
        fingerprint: A name for the model, which ties a calibration to it. `load_policy` sets it.
        action_space: The kind of candidates that it takes: "graph", "waypoints" or "vln-ce". None takes any.
        training_scenes: The scenes that it was trained in. Calibrating in them gives a warning.
        provider: What runs the model.
        precision: The precision of its arithmetic, such as "fp32".
        forks: Set it to False if the model keeps an episode's memory in itself after all. It is then given one episode
            at a time, and an earlier state is reached by repeating the episode from its start.
        voting: Set it if `infer` returns `Proposals` in place of logits.

    Example:
        >>> from askwise_client import STOP, Pose
        >>> class WordMatcher(Policy):
        ...     def reset(self, instruction):
        ...         return set(instruction.split())
        ...
        ...     def infer(self, words, observation):
        ...         logits = [len(words & set(one.caption.split())) for one in observation.candidates]
        ...         return Inference(logits, words)
        >>> policy = WordMatcher()
        >>> door = Candidate("door", "2.0 m ahead", (Pose(2.0),), caption="kitchen door")
        >>> policy.infer(policy.reset("go to the kitchen"), Observation((door, STOP))).logits
        [1, 0]
    """

    fingerprint: str | None = None
    action_space: str | None = None
    training_scenes: frozenset[str] = frozenset()
    provider: str = "python"
    precision: str | None = None
    forks: bool = True
    voting: Voting | None = None

    @abstractmethod
    def reset(self, instruction: str) -> Any:
        """Begin an episode with this `instruction`, and return its first state."""

    @abstractmethod
    def infer(self, state: Any, observation: Observation) -> Any:
        """Take one step from `state` with this `observation`. Return an `Inference`, or with `voting`, `Proposals`."""

    def check_instructions(self, instructions: Sequence[str]) -> None:  # noqa: B027
        """Warn of what the model would lose of these `instructions`, such as their ends. It is called before a run."""

    def reset_batch(self, instructions: Sequence[str]) -> list[Any]:
        """Return a first state for each of the `instructions`. Override it if your model runs batches."""
        return [self.reset(instruction) for instruction in instructions]

    def infer_batch(self, states: Sequence[Any], observations: Sequence[Observation]) -> list[Any]:
        """Return an answer for each pair of `states` and `observations`. Override it if your model runs batches."""
        return [self.infer(state, seen) for state, seen in zip(states, observations)]
