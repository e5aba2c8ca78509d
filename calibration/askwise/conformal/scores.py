"""Nonconformity scores (Feliren, Asyhari and Saputra, arXiv 2609.17499).

Evaluation calls `Scorer.scores`. Fitting a threshold needs only the teacher's score, and a robot only one step's set:
`Scorer.of_teacher` and `Scorer.step_set` make those by the same operations, bit for bit.
"""

from bisect import bisect_right
from itertools import accumulate
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from askwise.conformal.weight_network import WeightNetwork
from askwise.distribution import row_maxima
from askwise.io.files import Record
from askwise.io.limits import MAX_ACTIONS
from askwise.rollouts.data import Rollouts

Score = Literal["thr", "aps", "raps"]
Weight = Literal["confidence", "none", "learned"]


def ranking(probabilities: np.ndarray) -> np.ndarray:
    """Each step's actions from most to least likely; of equals, the lower index first."""
    return (-probabilities).argsort(-1, "stable")


def _mass_above(falling: np.ndarray) -> np.ndarray:
    """The APS score at each rank, from the probabilities in that order."""
    above = np.zeros(falling.shape)
    np.add.accumulate(falling[:, :-1], 1, None, above[:, 1:])
    return above


def _mass_above_rank(probabilities: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The APS score at one rank for each step. The first two ranks, where most teachers are, need no sorting."""
    above = row_maxima(probabilities)[:, 0] * (ranks > 0)
    if len(deep := np.flatnonzero(ranks > 1)):
        rising = np.ascontiguousarray(probabilities[deep])
        rising.sort(axis=1)
        places = np.minimum(ranks[deep], rising.shape[1] - 1)  # a step with no right action ranks past the last
        above[deep] = _mass_above(rising[:, ::-1][:, : places.max() + 1])[np.arange(len(deep)), places]
    return above


class Scorer(Record):
    """How an action's probability becomes its nonconformity score. The lower the score, the likelier the action.

    Attributes:
        score: The base score. "thr" is 1 - p, "aps" is the probability of the likelier actions, and "raps" adds a
            penalty for low ranks to that.
        weight: The w in base / (1 + w).
        raps_penalty: What RAPS adds for each rank past the free ones.
        raps_free_ranks: How many of the top ranks RAPS does not penalise.
        network: The network of a learned weight.
    """

    score: Score = "thr"
    weight: Weight = "confidence"
    raps_penalty: NonNegativeFloat = 0.1
    raps_free_ranks: int = Field(default=2, ge=0, le=MAX_ACTIONS)
    network: WeightNetwork | None = None

    @model_validator(mode="after")
    def _network_goes_with_learned(self) -> "Scorer":
        if (self.weight == "learned") != (self.network is not None):
            raise ValueError("the learned weight, and no other, needs a network")
        return self

    def unweighted(self) -> "Scorer":
        """The same score with no weight."""
        return self.model_copy(update={"weight": "none", "network": None})

    def scores(self, probabilities: np.ndarray, valid: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Score every action of (steps, actions) arrays. A masked action scores infinity."""
        if self.score == "thr":
            scores = 1.0 - probabilities
        else:
            # For RAPS, a masked action must rank below an unmasked one whose probability is zero.
            order = ranking(np.where(valid, probabilities, -1.0) if self.score == "raps" else probabilities)
            ranked = order if len(order) == 1 else order + np.arange(0, order.size, order.shape[1])[:, None]
            by_rank = _mass_above(probabilities.take(ranked))
            if self.score == "raps":
                by_rank += self._penalties(np.arange(order.shape[1]))
            scores = np.empty(order.shape)
            scores.put(ranked, by_rank)
        if self.weight != "none":
            scores /= self._divisors(probabilities, valid, steps)
        scores[~valid] = np.inf
        return scores

    def step_set(
        self, probabilities: np.ndarray, valid: np.ndarray, step: int, threshold: float
    ) -> tuple[list[int], int]:
        """One step's prediction set, most likely first, and its best action.

        Scores rise with the rank, so a binary search finds where the set ends.
        """
        chances = probabilities.tolist()
        ranked = sorted(range(len(chances)), key=chances.__getitem__, reverse=True)  # equals keep their order
        best = ranked[0]
        if not chances[ranked[-1]]:
            ranked = [action for action in ranked if chances[action] or valid[action]]
        if self.network:
            divisor = self._divisors(probabilities[None], valid[None], np.array([step])).item()
        else:
            divisor = 1.0 if self.weight == "none" else 1.0 + (1.0 - chances[best])
        if self.score == "thr":
            return ranked[: bisect_right(ranked, threshold, key=lambda a: (1.0 - chances[a]) / divisor)], best
        bases = [0.0, *accumulate(map(chances.__getitem__, ranked[:-1]))]
        if self.score == "raps":
            bases = (bases + self._penalties(np.arange(len(bases)))).tolist()
        return ranked[: bisect_right(bases, threshold, key=divisor.__rtruediv__)], best

    def of_teacher(self, rollouts: Rollouts) -> tuple[np.ndarray, np.ndarray]:
        """What `teacher_scores` gives, with the weight and without it. It is quicker, as it scores no other action."""
        probabilities, valid = rollouts.probabilities, rollouts.valid
        right = rollouts.right & valid
        likeliest = row_maxima(probabilities * right)  # the right action that scores least
        if self.score == "thr":
            base = 1.0 - likeliest[:, 0]
        else:
            ranks = (probabilities > likeliest).sum(axis=1, dtype=np.int16)
            equals = (probabilities == likeliest) & valid
            if len(tied := np.flatnonzero((equals & ~right).any(axis=1))):  # of equals, the lower index is first
                before = (equals[tied] & right[tied]).cumsum(axis=1) == 0
                ranks[tied] += (equals[tied] & before).sum(axis=1, dtype=np.int16)
            base = _mass_above_rank(probabilities, ranks)
            if self.score == "raps":
                base += self._penalties(ranks)
        base[~right.any(axis=1)] = np.inf
        base[~rollouts.labelled] = -np.inf
        if self.weight == "none":
            return base, base
        return base / self._divisors(probabilities, valid, rollouts.step_numbers)[:, 0], base

    def _penalties(self, ranks: np.ndarray) -> np.ndarray:
        """What RAPS adds at these ranks, from 0."""
        return self.raps_penalty * np.maximum(ranks + 1.0 - self.raps_free_ranks, 0)

    def _divisors(self, probabilities: np.ndarray, valid: np.ndarray, steps: np.ndarray) -> np.ndarray:
        if self.network:
            return 1.0 + self.network.weights(probabilities, valid, steps)
        return 1.0 + (1.0 - row_maxima(probabilities))

    def score_rollouts(self, rollouts: Rollouts) -> np.ndarray:
        """Score every action of every step."""
        return self.scores(rollouts.probabilities, rollouts.valid, rollouts.step_numbers)


def in_set(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Which scores are within the threshold. Infinity, the score of a masked action, never is."""
    return scores <= min(threshold, 1e308)


def teacher_scores(scores: np.ndarray, rollouts: Rollouts) -> np.ndarray:
    """Each step's least score among its right actions; -inf at a step without a label, which any set covers."""
    least = np.where(rollouts.right, scores, np.inf).min(axis=1)
    least[~rollouts.labelled] = -np.inf
    return least


def episode_maxima(per_step: np.ndarray, rollouts: Rollouts) -> np.ndarray:
    """Each episode's largest value, from one value for each step."""
    return np.maximum.reduceat(per_step, rollouts.starts)


def episode_doubts(rollouts: Rollouts) -> np.ndarray:
    """Each episode's geometric mean of 1 - max p + 0.001: a statistic that needs no labels.

    One hard step swamps a plain mean, which hides a loss of confidence on the easy ones. The 0.001 keeps rounding
    near p = 1 from mattering. Saved calibrations hold these values as the drift monitor's reference, so a change
    here needs a new version of that file.
    """
    return np.exp(np.add.reduceat(_log_doubts(rollouts), rollouts.starts) / rollouts.lengths)


def opening_doubts(rollouts: Rollouts, scorer: Scorer, threshold: float) -> np.ndarray:
    """Like `episode_doubts`, but only up to and including the first step whose set is not a single action.

    Help cannot have changed those steps. The policy's first wrong step cannot mark that end on a robot, since only
    labels tell where it is.
    """
    sizes = in_set(scorer.score_rollouts(rollouts), threshold).sum(axis=1)
    counted = rollouts.through_first(sizes != 1).astype(float)
    totals = np.add.reduceat(_log_doubts(rollouts) * counted, rollouts.starts)
    return np.exp(totals / np.add.reduceat(counted, rollouts.starts))


def _log_doubts(rollouts: Rollouts) -> np.ndarray:
    return np.log(1 - rollouts.probabilities.max(axis=1) + 1e-3)
