"""Makes a policy that remembers one episode in itself behave as any other, by repeating steps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from askwise_client.policy import Policy
from askwise_policies.observation import Observation


class _Past(NamedTuple):
    instruction: str
    observations: tuple[Observation, ...] = ()


class Replaying(Policy):
    """A policy that may be given any of its earlier states, even where `forks` is false."""

    forks = False  # it can, but each fork costs the episode's steps again


class _Replaying(Replaying):
    def __init__(self, policy: Policy) -> None:
        self._policy, self.fingerprint, self.action_space = policy, policy.fingerprint, policy.action_space
        self.training_scenes, self.provider, self.precision = policy.training_scenes, policy.provider, policy.precision
        self.voting = policy.voting
        self._newest: _Past | None = None
        self._state: Any = None

    def check_instructions(self, instructions: Sequence[str]) -> None:
        self._policy.check_instructions(instructions)

    def reset(self, instruction: str) -> _Past:
        return _Past(instruction)

    def infer(self, state: _Past, observation: Observation) -> Any:
        newest, self._newest = self._newest, None  # after a failure, nobody knows what the policy remembers
        if state is not newest:
            self._state = self._policy.reset(state.instruction)
            for earlier in state.observations:
                self._state = self._policy.infer(self._state, earlier).state
        inference = self._policy.infer(self._state, observation)
        self._state, self._newest = inference.state, _Past(state.instruction, (*state.observations, observation))
        return inference._replace(state=self._newest)


def replaying(policy: Policy) -> Policy:
    """Return `policy`, wrapped if need be so that it may be given any of its earlier states."""
    return policy if policy.forks or isinstance(policy, Replaying) else _Replaying(policy)
