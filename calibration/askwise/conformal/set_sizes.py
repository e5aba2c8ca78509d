"""Sets that tell an operator something: which weight gives the smallest, and how often one lists every candidate."""

import math
from collections.abc import Sequence

import numpy as np

from askwise.conformal.asking.rules import AskRule, Situation
from askwise.conformal.quantile import conformal_rank
from askwise.conformal.scores import Scorer, Weight, episode_maxima, in_set
from askwise.conformal.streaming import TRIED
from askwise.errors import Cautions
from askwise.rollouts.data import Rollouts

_COMPARED: tuple[Weight, ...] = ("none", "confidence")  # the learned weight would need routes of its own
_LEAST_ASKS = 100  # that it takes to judge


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


def listing_cautions(
    rule: AskRule, scorer: Scorer, threshold: float, head: Sequence[Rollouts], chosen: bool
) -> Cautions:
    """If most asks would list every candidate. `chosen` says that the weight is already the best."""
    cautions = Cautions()
    if "history" in rule.needs or math.isinf(threshold):
        return cautions
    parts = []
    for piece in head:
        steps = piece.probabilities[:TRIED], piece.valid[:TRIED], piece.step_numbers[:TRIED]
        sizes = in_set(scorer.scores(*steps), threshold).sum(axis=1)
        parts.append((sizes, steps[1].sum(axis=1), rule.asks(Situation(*steps, sizes))))
    sizes, candidates, asks = (np.concatenate(column)[:TRIED] for column in zip(*parts, strict=True))
    full = asks & (sizes == candidates)
    roomy = candidates > rule.settings().get("tau", 1) + 1  # with fewer, a set that is worth an ask must be full
    if (asks & roomy).sum() >= _LEAST_ASKS and 2 * (full & roomy).sum() > (asks & roomy).sum():
        mend = "a larger alpha" if chosen or scorer.weight == "none" else "`askwise calibrate --weight auto`"
        cautions.add(
            f"at about {full.sum() / asks.sum():.0%} of asks the set would list every candidate, which tells the "
            f"operator nothing. Try {mend}.",
            "full_sets",
        )
    return cautions
