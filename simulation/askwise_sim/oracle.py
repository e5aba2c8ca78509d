"""A simulated operator."""

import math
import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from askwise.conditions import Answers, Conditions
from askwise.errors import InputError
from askwise_policies.geometry import distance
from askwise_robot.memory.recall import Likely
from askwise_robot.memory.trip_memory import TripMemory
from askwise_robot.pointing.ways import REACH, Unreachable, Way
from askwise_robot.trip.steps import Step
from askwise_sim.pointable import Pointable
from askwise_sim.world import Trip

_SAME = 0.5  # metres within which an operator takes two places for one


@dataclass(frozen=True)
class Oracle:
    """A simulated operator, who knows the teacher's answers and may make mistakes.

    Args:
        error_rate: The probability that an answer is wrong. A wrong answer is chosen at random.
        seed: Seeds those mistakes.
        answers: With "step", it picks the most probable right action. With "place", it points as far along the
            teacher's route as it can see, and picks an action only where no place will do.
        reach: How far it may point, in metres.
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
        """The conditions that describe this operator."""
        reach = self.reach if self.answers == "place" else None
        return Conditions(operator_error=float(self.error_rate), answers=self.answers, pointing_range=reach)

    def place(self, episode: str, step: int, trip: Trip) -> Way | None:
        """The way to where it points in `trip`, or None if it picks an action.

        `episode` and `step` seed its mistakes.
        """
        if self.answers == "step":
            return None
        if not isinstance(trip, Pointable):
            raise InputError("this world cannot tell what is in sight, so its operator cannot point. Use step answers.")
        rng = self._chance(episode, step)
        wrong = trip.wrong_way(self.reach, rng) if rng.random() < self.error_rate else None
        return wrong or trip.right_way(self.reach)

    def from_memory(self, episode: str, step: Step, trip: Trip, memory: TripMemory) -> Way | Likely | None:
        """Answer a robot that has a memory: with an offered place, or the furthest mapped point of the route.

        A wrong answer is another offered place, or a place in sight, and tells the robot to stop there. None leaves the
        answer to `place` and `answer`.

        Args:
            episode: The episode's id, which seeds its mistakes.
            step: The step that asks.
            trip: The world's side of the episode.
            memory: What the robot remembers.
        """
        if not (memory.usable and isinstance(trip, Pointable)):
            return None
        route, rng = trip.onward_route(), self._chance(episode, step.number)
        right = [one for one in step.places if math.dist(memory.position_of(one.place)[:3], route[-1][:3]) < _SAME]
        if rng.random() < self.error_rate:
            if wrong := [one for one in step.places if one not in right]:
                return rng.choice(wrong)
            way = trip.wrong_way(self.reach, rng) if self.answers == "place" else None
            return way and replace(way, stop=True)
        if right or self.answers == "step":
            return right[0] if right else None
        tried = trip.whereabouts()
        for point in reversed(route):
            last = point is route[-1]
            if (last or min(distance(point, tried), distance(point, route[0])) > _SAME) and memory.knows(point):
                tried = point
                with suppress(Unreachable):
                    return memory.way_to_point(point, stop=last)
        return None

    def _chance(self, episode: str, step: int) -> random.Random:
        """Random numbers that depend only on the episode and the step, so that batching and order change nothing."""
        return random.Random(f"{self.seed}/{episode}/{step}")

    def answer(
        self, episode: str, step: int, right: Sequence[int], probabilities: np.ndarray, valid: np.ndarray
    ) -> int | None:
        """The action that it picks. None aborts, because no right action can be taken.

        Args:
            episode: The episode's id. With `step`, it seeds the mistakes.
            step: The step's number.
            right: The indices of the right actions.
            probabilities: The policy's probability of each action.
            valid: Which actions are not masked.
        """
        if self.error_rate:
            rng = self._chance(episode, step)
            wrong = [action for action in np.flatnonzero(valid).tolist() if action not in right]
            if rng.random() < self.error_rate and wrong:
                return rng.choice(wrong)
        return max((action for action in sorted(right) if valid[action]), key=probabilities.__getitem__, default=None)
