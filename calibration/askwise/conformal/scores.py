"""Nonconformity scores (Feliren, Asyhari and Saputra, arXiv 2609.17499).

Calibration, evaluation and the robot all call `Scorer.scores`.
"""

from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, model_validator

from askwise.conformal.weight_network import WeightNetwork
from askwise.files import Record
from askwise.rollouts.data import Rollouts

Score = Literal["thr", "aps", "raps"]
Weight = Literal["confidence", "none", "learned"]


def ranking(probabilities: np.ndarray) -> np.ndarray:
    """Each step's actions from most to least likely; of equals, the lower index first."""
    return (-probabilities).argsort(axis=-1, kind="stable")


class Scorer(Record):
    score: Score = "thr"
    weight: Weight = "confidence"
    raps_penalty: NonNegativeFloat = 0.1
    raps_free_ranks: NonNegativeInt = 2
    network: WeightNetwork | None = None

    @model_validator(mode="after")
    def _network_goes_with_learned(self) -> "Scorer":
        if (self.weight == "learned") != (self.network is not None):
            raise ValueError("the learned weight, and no other, needs a network")
        return self

    def unweighted(self) -> "Scorer":
        return self.model_copy(update={"weight": "none", "network": None})

    def scores(self, probabilities: np.ndarray, valid: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """base / (1 + w) for (steps, actions) arrays. A masked action scores infinity."""
        scores = 1 - probabilities if self.score == "thr" else self._mass_above(probabilities, valid)
        if self.network:
            scores /= 1 + self.network.weights(probabilities, valid, steps)
        elif self.weight == "confidence":
            scores /= 1 + (1 - probabilities.max(axis=1, keepdims=True))
        scores[~valid] = np.inf
        return scores

    def _mass_above(self, probabilities: np.ndarray, valid: np.ndarray) -> np.ndarray:
        # A masked action must rank below an unmasked one whose probability is zero.
        ranked = np.arange(len(valid))[:, None], ranking(np.where(valid, probabilities, -1.0))
        above = np.zeros_like(probabilities)
        probabilities[ranked][:, :-1].cumsum(axis=1, out=above[:, 1:])
        if self.score == "raps":
            above += self.raps_penalty * np.maximum(np.arange(1, valid.shape[1] + 1) - self.raps_free_ranks, 0)
        scores = np.empty_like(above)
        scores[ranked] = above
        return scores

    def score_rollouts(self, rollouts: Rollouts) -> np.ndarray:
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
    return np.maximum.reduceat(per_step, rollouts.starts)


def episode_doubts(rollouts: Rollouts) -> np.ndarray:
    """Each episode's geometric mean of 1 - max p + 0.001: a statistic that needs no labels.

    One hard step swamps a plain mean, which hides a loss of confidence on the easy ones. The 0.001 keeps rounding
    near p = 1 from mattering. Saved calibrations hold these values as the drift monitor's reference, so a change
    here needs a new version of that file.
    """
    logs = np.log(1 - rollouts.probabilities.max(axis=1) + 1e-3)
    return np.exp(np.add.reduceat(logs, rollouts.starts) / rollouts.lengths)
