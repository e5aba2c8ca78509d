"""What the battles allow: a connected graph, the models with votes, and the methods that can be fitted."""

import math
from typing import Literal

import numpy as np

from askwise.conformal.quantile import check_alpha
from askwise.errors import InputError, warn
from askwise.io.limits import MAX_RESAMPLES
from askwise.ranking.anchors import Tally, components
from askwise.ranking.battles import Battles, listed
from askwise.ranking.choice import METHODS, Method, target_of

_FEW_VOTES = 10


def check_settings(alpha: float, method: str, beta: float | None, resamples: int) -> None:
    """Raise `InputError` for arguments of `rank` that are out of range."""
    check_alpha(alpha)
    if method not in ("auto", *METHODS):
        raise InputError(f"the method is auto, {', '.join(METHODS)}, not {method!r}.")
    if beta is not None and not 0 < beta < math.inf:
        raise InputError(f"beta must be a positive number, not {beta:g}.")
    if resamples < 2:
        raise InputError(f"a standard error needs at least 2 resamples, not {resamples}.")
    if resamples > MAX_RESAMPLES:
        raise InputError(f"the limit is {MAX_RESAMPLES:,} resamples, and a few hundred are enough.")


def _names(battles: Battles, mask: np.ndarray) -> str:
    return listed([battles.models[model] for model in np.flatnonzero(mask)])


def check_graph(battles: Battles, tally: Tally) -> None:
    """Raise `InputError` unless judged battles connect all the models."""
    groups = components(tally.hard)
    if groups.any():
        shown = listed([f"({_names(battles, groups == group)})" for group in range(groups.max() + 1)], 4)
        raise InputError(
            f"{battles.source}: the comparison graph is disconnected: no judged battle joins the groups {shown}. "
            "Add battles between them, or rank each group alone."
        )
    if not (np.abs(battles.verdict - 0.5) > 0).any():
        warn(
            f"{battles.source}: the judge's verdicts are all ties, so hard ratings cannot tell the models apart.",
            "all_ties",
        )
    for wins, voter in ((tally.hard, "judge"), (tally.human, "human votes")):
        won, lost = wins.sum(1) > 0, wins.sum(0) > 0
        for mask, record in ((won & ~lost, "undefeated"), (lost & ~won, "always beaten")):
            if mask.any():
                warn(
                    f"{record} by the {voter}: {_names(battles, mask)}. Only the penalty keeps such a rating finite.",
                    "unbeaten",
                )


def voted_models(battles: Battles, tally: Tally) -> np.ndarray:
    """The largest group of models that judged battles with votes join: the human scale is theirs."""
    both = (tally.human + tally.human.T) * (tally.hard + tally.hard.T)
    groups, votes = components(both), (tally.human + tally.human.T).sum(1)
    voted = (groups == np.bincount(groups).argmax()) & both.any(1)
    if (apart := (votes > 0) & ~voted).any():
        warn(
            f"no votes join {_names(battles, apart)} to the other models with votes, so their own votes are not used.",
            "unjoined_votes",
        )
    if (few := voted & (votes < _FEW_VOTES)).any():
        warn(f"fewer than {_FEW_VOTES} votes, and so a very noisy human Elo: {_names(battles, few)}.", "few_votes")
    return voted


def allowed_methods(
    battles: Battles, method: Method | Literal["auto"], beta: float | None, votes: bool
) -> tuple[Method, ...]:
    """The methods that may be chosen among. Raises `InputError` if the battles do not allow the one asked for."""
    if method.endswith("rescaled") and not votes:
        raise InputError(f"{battles.source}: {method} needs human votes to rescale to. Use --method hard.")
    if beta is None and method.startswith("soft"):
        needs = "the judge's scores" if battles.gap is None else "human votes to fit beta, or --beta"
        raise InputError(f"{battles.source}: soft ratings need {needs}. Otherwise use --method hard.")
    if beta == 0:
        cause = (
            "the votes are all ties" if not (np.abs(battles.human - 0.5) > 0).any() else "scores do not predict votes"
        )
        warn(f"{battles.source}: {cause}, so beta is 0 and soft ratings cannot tell the models apart.", "zero_beta")
    if method != "auto":
        return (method,)
    return tuple(one for one in METHODS if beta is not None or target_of(one) == "hard")
