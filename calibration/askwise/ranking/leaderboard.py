"""From battles to a leaderboard with conformal intervals."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit
from scipy.stats import kendalltau, spearmanr

from askwise.conformal.quantile import least_sample
from askwise.errors import warn
from askwise.ranking.anchors import TARGETS, Newcomer, Tally, Target
from askwise.ranking.battles import Battles
from askwise.ranking.bradley_terry import ELO_MEAN, ELO_SCALE, fit, fit_with_errors
from askwise.ranking.calibration import RankCalibration, Rating, Score, margin, mean_gap, model_rng
from askwise.ranking.checks import allowed_methods, check_graph, check_settings, voted_models
from askwise.ranking.choice import Method, target_of
from askwise.ranking.diagnostics import Bias, Splits, biases, error_by_battles, over_splits
from askwise.ranking.held_out import Folds, HeldOut, Progress


@dataclass(frozen=True)
class Leaderboard:
    """What `rank` found. Errors and widths are in Elo, and a figure is None where there are too few votes for it.

    Attributes:
        method: How a new model is rated.
        alpha: The share of models whose interval may miss.
        beta: Turns a gap in the judge's scores into a chance of winning.
        models: Each model's rating, best first.
        joint: Each model's Elo and standard error from one fit of all models, on the judge's scale, for "hard" and
            "soft" targets.
        held_out_mae: The mean absolute error of the held-out models against their human Elo.
        mae_by_method: The same for each method.
        choices: How many held-out models were rated by each method.
        splits: The coverage and the width of the intervals over random splits of the held-out models.
        spearman: Spearman's correlation of the held-out ratings with the human ones.
        kendall: Kendall's correlation of the same.
        biases: How far the judge favours the first answer, the longer one, or its own.
        error_by_battles: How the held-out error falls with the number of battles.
        calibration: What rates later models. It is None if there are no human votes.
        statement: What the intervals promise, in words.
        battles: The number of battles.
        simulated_votes: Whether a metric stood in for the human votes.
    """

    method: Method
    alpha: float
    beta: float | None
    models: list[Rating]
    joint: dict[Target, dict[str, tuple[float, float]]]
    held_out_mae: float | None
    mae_by_method: dict[Method, float]
    choices: dict[Method, int]
    splits: Splits | None
    spearman: float | None
    kendall: float | None
    biases: dict[str, Bias]
    error_by_battles: list[dict[str, float]]
    calibration: RankCalibration | None
    statement: str
    battles: int
    simulated_votes: bool


def joint_ratings(
    battles: Battles, beta: float | None = None, resamples: int = 100, seed: int = 0
) -> dict[str, tuple[float, float]]:
    """Fit all models together on the judge's own scale, and return each one's Elo and standard error.

    Args:
        battles: The battles. Those that were not judged are left out.
        beta: If given, a battle counts as the soft win sigmoid(beta * gap). Otherwise its verdict counts.
        resamples: The number of bootstrap resamples.
        seed: Seeds the bootstrap.

    Example:
        >>> battles = Battles.from_columns(["new"] * 4, ["old"] * 4, verdict=[1, 1, 1, 0])
        >>> ratings = joint_ratings(battles)
        >>> round(ratings["new"][0] - ratings["old"][0], -1)  # odds of 3 to 1
        190.0
    """
    judged = ~np.isnan(battles.verdict)
    battles = battles if judged.all() else battles.where(judged)
    targets = battles.verdict if beta is None or battles.gap is None else expit(beta * battles.gap)
    theta, error = fit_with_errors(battles.a, battles.b, targets, battles.item, resamples, np.random.default_rng(seed))
    return {name: (_elo(theta[i]), ELO_SCALE * float(error[i])) for i, name in enumerate(battles.models)}


def rank(
    battles: Battles,
    alpha: float = 0.1,
    method: Method | Literal["auto"] = "auto",
    *,
    exact: bool = False,
    beta: float | None = None,
    resamples: int = 100,
    seed: int = 0,
    progress: Progress | None = None,
) -> Leaderboard:
    """Rate every model, with a conformal interval for its Elo on the human scale.

    The models that have human votes are held out to measure the judge's error, and that calibrates the intervals.

    Args:
        battles: The battles.
        alpha: The share of models whose interval may miss.
        method: "hard" counts the judge's verdicts, and "soft" its gaps in score. Either has a rescaled form. "auto"
            takes the one with the least held-out error.
        exact: Whether to split the voted models into anchors and calibration models, which makes the level exact.
            Otherwise each is held out in turn.
        beta: Turns a gap in score into a chance of winning. By default, it is fitted to the votes.
        resamples: The number of bootstrap resamples behind a standard error.
        seed: Seeds the bootstrap and the splits.
        progress: Wraps each long loop. It is given the items, their number and their name.
    """
    check_settings(alpha, method, beta, resamples)
    shown = progress or (lambda items, *_: items)
    rng, tally = np.random.default_rng(seed), Tally(battles, beta)
    check_graph(battles, tally)
    voted = voted_models(battles, tally)
    fitted_beta = tally.beta(voted) if battles.gap is not None and (beta or voted.any()) else None
    allowed = allowed_methods(battles, method, fitted_beta, bool(voted.any()))
    folds = Folds(tally, allowed)
    members = voted
    held: list[HeldOut] = []
    if voted.any():
        members, held = (
            folds.split(voted, least_sample(alpha), rng) if exact else (voted, folds.leave_one_out(voted, rng, shown))
        )
    choice = folds.choose(members)
    target = target_of(choice.method)

    newcomers = [Newcomer(battles, one.model, one.fold.members) for one in held]
    pairs = list(zip(held, newcomers, strict=True))
    errors = np.array(
        [
            _error(battles, one, own, one.choice.method, resamples, seed)
            for one, own in shown(pairs, len(pairs), "standard errors")
        ]
    )
    residuals = ELO_SCALE * np.array([one.residual(one.choice.method) for one in held])
    scores = np.abs(residuals) / errors
    own_scores = [Score(score=score, battles=len(own)) for score, own in zip(scores, newcomers, strict=True)]
    ratings = []
    for row, one in enumerate(held):
        # A held-out model's interval is the one that it would have had with no votes: its own score is left out.
        half = margin(own_scores[:row] + own_scores[row + 1 :], alpha, len(newcomers[row])) * float(errors[row])
        name, human = battles.models[one.model], _elo(one.strengths["human"])
        elo, se, count = human + float(residuals[row]), float(errors[row]), len(newcomers[row])
        ratings.append(Rating(name, elo, se, elo - half, elo + half, count, "held-out", one.choice.method, human))
    spearman, kendall = _correlations(ratings)

    joint: dict[Target, dict[str, tuple[float, float]]] = {"hard": joint_ratings(battles, None, resamples, seed)}
    if fitted_beta is not None:
        joint["soft"] = joint_ratings(battles, fitted_beta, resamples, seed)
    calibration, human_elos = None, {}
    if voted.any():
        fold = tally.fold(members)[0]
        names = [battles.models[model] for model in np.flatnonzero(members)]
        human_elos = dict(zip(names, map(_elo, fold.strengths.human), strict=True))
        # Where a model's own choice was another method, its score says little of the one that rates new models.
        # That method's score alone would flatter it, having helped to choose it, so the larger of the two counts.
        kept = scores.copy()
        for row, (one, own) in enumerate(pairs):
            if one.choice.method != choice.method:
                error = _error(battles, one, own, choice.method, resamples, seed)
                kept[row] = max(kept[row], ELO_SCALE * abs(one.residual(choice.method)) / error)
        calibration = RankCalibration(
            method=choice.method,
            beta=fold.beta,
            slope=choice.slopes[choice.method],
            anchors=dict(zip(names, map(_elo, getattr(fold.strengths, target)), strict=True)),
            scores={r.model: Score(score=score, battles=r.battles) for r, score in zip(ratings, kept, strict=True)},
            alpha=alpha,
            exact=exact,
            resamples=resamples,
            judge=battles.judge,
            lower_is_better=battles.lower_is_better,
            mean_gap=mean_gap(battles),
            simulated_votes=battles.simulated_votes,
        )
        ratings += calibration.rate_models(battles, [battles.models[m] for m in np.flatnonzero(~voted)], None, seed)
    ratings += _without_interval(battles, tally, ratings, joint[target], choice.method, calibration, human_elos)

    statement = (
        calibration.statement()
        if calibration
        else f"There are no human votes, so the ratings are on the judge's own scale and the intervals are infinite. "
        f"Alpha {alpha:g} needs votes on {least_sample(alpha)} calibration models."
    )
    if len(held) < least_sample(alpha):
        warn(statement, "no_guarantee")
    elif len(held) == least_sample(alpha):
        warn(
            f"a new model's interval is finite, but measuring its coverage needs {len(held) + 1} calibration models.",
            "coverage_unmeasured",
        )
    return Leaderboard(
        method=choice.method,
        alpha=alpha,
        beta=calibration.beta if calibration and fitted_beta is not None else fitted_beta,
        models=sorted(ratings, key=lambda rating: -rating.elo),
        joint=joint,
        held_out_mae=float(np.abs(residuals).mean()) if held else None,
        mae_by_method=_mae_by_method(held, fitted_beta is not None),
        choices=dict(Counter(one.choice.method for one in held)),
        splits=over_splits(scores, errors, alpha, rng),
        spearman=spearman,
        kendall=kendall,
        biases=biases(battles, fit(tally.hard), fit(tally.human)),
        error_by_battles=error_by_battles(held, newcomers, fitted_beta is not None, rng),
        calibration=calibration,
        statement=statement,
        battles=len(battles),
        simulated_votes=battles.simulated_votes,
    )


def _elo(theta: float) -> float:
    return ELO_MEAN + ELO_SCALE * float(theta)


def _error(battles: Battles, one: HeldOut, newcomer: Newcomer, method: Method, resamples: int, seed: int) -> float:
    target, rng = target_of(method), model_rng(seed, battles.models[one.model])
    error = newcomer.rate(target, one.fold.beta, getattr(one.fold.strengths, target), resamples, rng)[1]
    return ELO_SCALE * one.choice.slopes[method] * error


def _without_interval(
    battles: Battles,
    tally: Tally,
    rated: list[Rating],
    joint: dict[str, tuple[float, float]],
    method: Method,
    calibration: RankCalibration | None,
    human_elos: dict[str, float],
) -> list[Rating]:
    """The models that were neither held out nor new: their joint rating, centred on the anchors and rescaled."""
    centre = float(np.mean([joint[name][0] for name in calibration.anchors])) if calibration else ELO_MEAN
    slope, done = calibration.slope if calibration else 1.0, {rating.model for rating in rated}
    games, ratings = (tally.hard + tally.hard.T).sum(1), []
    for name, count in zip(battles.models, games, strict=True):
        if name not in done:
            elo, se = ELO_MEAN + slope * (joint[name][0] - centre), slope * joint[name][1]
            role = "anchor" if name in human_elos else "uncalibrated"
            ratings.append(Rating(name, elo, se, -math.inf, math.inf, round(count), role, method, human_elos.get(name)))
    return ratings


def _mae_by_method(held: list[HeldOut], scored: bool) -> dict[Method, float]:
    if not held:
        return {}
    misses: dict[Method, list[float]] = {
        target: [one.strengths[target] - one.strengths["human"] for one in held] for target in TARGETS[: 1 + scored]
    }
    misses |= {method: [one.residual(method) for one in held] for method in held[0].choice.slopes}
    return {method: ELO_SCALE * float(np.abs(miss).mean()) for method, miss in misses.items()}


def _correlations(held: list[Rating]) -> tuple[float | None, float | None]:
    judge, human = np.round([r.elo for r in held], 4), np.round([r.human_elo or 0 for r in held], 4)
    if len(held) < 3 or not np.ptp(judge) or not np.ptp(human):
        return None, None
    return float(spearmanr(judge, human).statistic), float(kendalltau(judge, human).statistic)
