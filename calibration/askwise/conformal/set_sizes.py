"""Which weight gives the smallest sets."""

from collections.abc import Sequence

import numpy as np

from askwise.conformal.quantile import conformal_rank
from askwise.conformal.scores import Scorer, Weight, episode_maxima, in_set
from askwise.rollouts.data import Rollouts

_COMPARED: tuple[Weight, ...] = ("none", "confidence")  # the learned weight would need routes of its own


def smallest_weight(pieces: Sequence[Rollouts], scorer: Scorer, alpha: float, by_step: bool = False) -> Weight:
    """The weight whose sets are smallest on these episodes, which must then have no part in the threshold."""

    def members(weight: Weight) -> int:
        trial = scorer.model_copy(update={"weight": weight})
        steps = [trial.of_teacher(piece)[0] for piece in pieces]
        scores = np.sort(np.concatenate(steps if by_step else [*map(episode_maxima, steps, pieces)]))
        if not len(scores := scores[scores > -np.inf]):
            return 0
        threshold = scores[min(conformal_rank(len(scores), alpha), len(scores)) - 1]
        return sum(int(np.maximum(in_set(trial.score_rollouts(p), threshold).sum(axis=1), 1).sum()) for p in pieces)

    return min(_COMPARED, key=members)
