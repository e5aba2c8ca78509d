"""A simulated operator."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from askwise.errors import InputError


@dataclass(frozen=True)
class Oracle:
    """Picks the most probable right action, or with probability `error_rate` a wrong one at random."""

    error_rate: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.error_rate <= 1:
            raise InputError(f"the operator's error rate is a fraction from 0 to 1, not {self.error_rate:g}.")

    def answer(
        self, episode: str, step: int, right: Sequence[int], probabilities: np.ndarray, valid: np.ndarray
    ) -> int | None:
        """None aborts: no right action can be taken."""
        if self.error_rate:
            # Seeded by the place in the episode, so that batching and order change nothing.
            rng = random.Random(f"{self.seed}/{episode}/{step}")
            wrong = [action for action in np.flatnonzero(valid).tolist() if action not in right]
            if rng.random() < self.error_rate and wrong:
                return rng.choice(wrong)
        return max((action for action in sorted(right) if valid[action]), key=probabilities.__getitem__, default=None)
