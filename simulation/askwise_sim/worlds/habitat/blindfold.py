"""A control: the same policy, shown black pictures. It still knows where each waypoint lies."""

from dataclasses import replace
from typing import Any

import numpy as np

from askwise_policies import Candidate, Inference, Observation, Policy


def _black(picture: np.ndarray | None) -> np.ndarray | None:
    return None if picture is None else np.zeros_like(picture)


def _unseen(candidate: Candidate) -> Candidate:
    return replace(candidate, picture=_black(candidate.picture))


class Blindfolded(Policy):
    """A policy that is shown black pictures in place of the real ones."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self.action_space = policy, policy.action_space

    def reset(self, instruction: str) -> Any:
        return self._policy.reset(instruction)

    def infer(self, state: Any, observation: Observation) -> Inference:
        blank = replace(
            observation,
            candidates=tuple(map(_unseen, observation.candidates)),
            views=tuple(view._replace(picture=_black(view.picture)) for view in observation.views),
            previous=observation.previous and _unseen(observation.previous),
            rgb=_black(observation.rgb),
            depth=_black(observation.depth),
        )
        return self._policy.infer(state, blank)
