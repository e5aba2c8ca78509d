"""A simulated operator."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from askwise.conditions import Answers, Conditions
from askwise.errors import InputError
from askwise_robot.pointing.ways import REACH, Way
from askwise_sim.pointable import Pointable
from askwise_sim.world import Trip


@dataclass(frozen=True)
class Oracle:
    """Picks the most probable right action, or with probability `error_rate` a wrong one at random.

    If its `answers` are "place", it points as far along the teacher's route as it can see within `reach` metres, and a
    wrong answer is a random other place in sight. Where no place will do, it picks an action.
    """

    error_rate: float = 0.0
    seed: int = 0
    answers: Answers = "step"
    reach: float = REACH

    def __post_init__(self) -> None:
        if not 0 <= self.error_rate <= 1:
            raise InputError(f"the operator's error rate is a fraction from 0 to 1, not {self.error_rate:g}.")
        if self.answers not in ("step", "place"):
            raise InputError(f"an operator's answers are 'step' or 'place', not {self.answers!r}.")
        if not 0 < self.reach < math.inf:
            raise InputError(f"the reach of pointing is a positive number of metres, not {self.reach:g}.")

    def conditions(self) -> Conditions:
        reach = self.reach if self.answers == "place" else None
        return Conditions(operator_error=float(self.error_rate), answers=self.answers, pointing_range=reach)

    def place(self, episode: str, step: int, trip: Trip) -> Way | None:
        """The way to where it points, or None if it picks an action."""
        if self.answers == "step":
            return None
        if not isinstance(trip, Pointable):
            raise InputError("this world cannot tell what is in sight, so its operator cannot point. Use step answers.")
        rng = self._chance(episode, step)
        wrong = trip.wrong_way(self.reach, rng) if rng.random() < self.error_rate else None
        return wrong or trip.right_way(self.reach)

    def _chance(self, episode: str, step: int) -> random.Random:
        """Seeded by the place in the episode, so that batching and order change nothing."""
        return random.Random(f"{self.seed}/{episode}/{step}")

    def answer(
        self, episode: str, step: int, right: Sequence[int], probabilities: np.ndarray, valid: np.ndarray
    ) -> int | None:
        """None aborts: no right action can be taken."""
        if self.error_rate:
            rng = self._chance(episode, step)
            wrong = [action for action in np.flatnonzero(valid).tolist() if action not in right]
            if rng.random() < self.error_rate and wrong:
                return rng.choice(wrong)
        return max((action for action in sorted(right) if valid[action]), key=probabilities.__getitem__, default=None)
