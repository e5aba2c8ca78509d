"""From rollouts to a calibration."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal, get_args

import numpy as np

from askwise.conditions import Conditions, as_calibrated
from askwise.conformal.asking.rules import AskRule, OnEmpty, SetSizeRule, Situation, read_driving_rule
from askwise.conformal.calibration import Calibration, Sample, SweepPoint
from askwise.conformal.claims import Level, state_guarantee, why_no_arrival
from askwise.conformal.evidence import Evidence, route_sizes
from askwise.conformal.guarantee import Unit
from askwise.conformal.quantile import check_alpha
from askwise.conformal.scores import Score, Scorer, Weight, in_set
from askwise.conformal.set_sizes import smallest_weight
from askwise.conformal.streaming import TRIED, Pieces, Scored, fit_network, kept_pieces, score_openings, score_pieces
from askwise.conformal.units import Ranking, check_delta_fits, check_scenes_named, rank_scores, some_scenes
from askwise.conformal.wording import sentence
from askwise.errors import Cautions, InputError
from askwise.io.files import PathLike, validate
from askwise.rollouts.data import Rollouts, Span
from askwise.rollouts.names import Names
from askwise.rollouts.reading import read_shards

_SWEEP = (0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
_CHOOSING_SHARE, _MOST_CHOOSING = 0.25, 20_000  # of the routes, and episodes, that choose the weight


def calibrate(
    rollouts: Rollouts | PathLike | Sequence[PathLike],
    alpha: float = 0.1,
    *,
    score: Score = "thr",
    weight: Weight | Literal["auto"] = "confidence",
    unit: Unit = "episode",
    span: Span = "episode",
    delta: float | None = None,
    tau: int | None = None,
    on_empty: OnEmpty | None = None,
    raps_penalty: float = 0.1,
    raps_free_ranks: int = 2,
    seed: int = 0,
    mask_value: float | None = None,
) -> Calibration:
    """Find the threshold at which the prediction sets hold a right action at every step of 1 - alpha of new episodes.

    Anything that weakens the result gives an `AskwiseWarning`, and is also kept in the calibration.

    Args:
        rollouts: The recorded episodes, or their file. A file is read piece by piece, so it need not fit in memory.
            Several files are shards, and must have the same conditions.
        alpha: The share of episodes that may go uncovered.
        score: The nonconformity score: "thr", "aps" or "raps".
        weight: What divides the score. "confidence" is the ENCP paper's fixed weight, and "none" is no weight.
            "learned" spends half of the routes on fitting a network. "auto" spends a quarter on choosing whichever of
            "confidence" and "none" gives the smaller sets.
        unit: What coverage is promised for. "episode" is a new episode like these. "route" is a new route, however
            unequally the routes were driven. "scene" is a new building. "step" pools the steps, as the paper's baseline
            does, and promises nothing.
        span: "episode" covers every step. "helped" is for a robot that will get help: it covers an episode only up to
            and including the policy's first wrong step, so the robot asks less.
        delta: If given, coverage holds for this very calibration except with this probability, and not only on average
            over calibrations.
        tau: The robot asks when the set holds more actions than this. The default is 1. Rollouts that were made with
            help keep the rule that drove them.
        on_empty: When the set is empty, "ask", which is the default, or take the "argmax".
        raps_penalty: What RAPS adds to the score for each rank past the free ones.
        raps_free_ranks: How many of the top ranks RAPS does not penalise.
        seed: Seeds every random choice of routes.
        mask_value: A finite logit that stands for a masked action, here and in every gate that loads the result.

    Example:
        Calibrate on 500 made-up episodes of four steps, and evaluate on 500 others.

        >>> from askwise import evaluate
        >>> rng = np.random.default_rng(0)
        >>> logits = 6 * rng.normal(size=(4000, 3))
        >>> teacher = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        >>> seen, unseen = Rollouts.from_arrays(logits, teacher, lengths=[4] * 1000).split(0.5)
        >>> calibration = calibrate(seen, alpha=0.1)
        >>> calibration.guarantee.kind, calibration.guarantee.coverage
        ('episode_coverage', 0.9)
        >>> round(evaluate(calibration, unseen).episode_coverage, 1)
        0.9
    """
    check_alpha(alpha)
    check_delta_fits(unit, delta)
    if span not in get_args(Span):
        raise InputError(f"span must be episode or helped, not {span!r}.")
    whole: Pieces
    if isinstance(rollouts, Rollouts):
        whole = rollouts.masked(mask_value).pieces
    else:
        paths = [rollouts] if isinstance(rollouts, str | os.PathLike) else list(rollouts)
        whole = partial(read_shards, paths, mask_value)

    def pieces() -> Iterator[Rollouts]:
        return (piece.cut_to(span) for piece in whole())

    settings: dict[str, object] = {"score": score, "raps_penalty": raps_penalty, "raps_free_ranks": raps_free_ranks}
    scorer = validate(Scorer, {**settings, "weight": "none" if weight in ("learned", "auto") else weight}, "calibrate")
    found = score_pieces(pieces, scorer, weighted_steps=unit == "step")
    rule = _ask_rule(found.conditions, tau, on_empty)
    if unit == "scene":
        check_scenes_named(found.names)
    cautions = found.slips.cautions()
    slips = tuple(getattr(caution, "code", "") for caution in cautions)
    cautions += _data_cautions(found)
    fitting_routes: tuple[str, ...] = ()
    kept = None
    if weight in ("learned", "auto"):
        share = 0.5 if weight == "learned" else min(_CHOOSING_SHARE, _MOST_CHOOSING / len(found.names))
        fitting = some_scenes(found.names, seed, share) if unit == "scene" else found.names.some_routes(share, seed)
        fitting_routes = tuple(sorted(filter(None, set(found.names.select(fitting).routes))))
        if weight == "learned":
            settings |= {"weight": weight, "network": fit_network(pieces, found, fitting, alpha, seed)}
        else:
            settings["weight"] = smallest_weight(kept_pieces(pieces, fitting), scorer, alpha, by_step=unit == "step")
        scorer = validate(Scorer, settings, "calibrate")
        del found
        kept = ~fitting
        found = score_pieces(pieces, scorer, weighted_steps=unit == "step", keep=kept)

    names, scores, doubts, conditions = found.names, found.scores, found.doubts, found.conditions
    by_episode, pooled = rank_scores(scores, names, unit, delta, seed), Ranking(found.unweighted_steps, "step")
    ranked = Ranking(found.weighted_steps, "step") if unit == "step" else by_episode
    threshold, rank = ranked.threshold(alpha), ranked.rank(alpha)
    sweep = tuple(
        SweepPoint(alpha=a, episode=by_episode.threshold(a), pooled=pooled.threshold(a))
        for a in sorted({*_SWEEP, alpha})
    )
    if span == "helped":
        doubts = score_openings(whole, scorer, threshold, kept)
    cautions += _threshold_cautions(ranked, rank, alpha, weight, found.unweighted_steps)
    evidence = Evidence.model_validate({**found.evidence, "slips": slips})
    _driving_cautions(cautions, conditions, evidence, span)
    _asking_cautions(cautions, rule, scorer, threshold, found.head[0], span)
    del found, pooled, ranked, by_episode  # makes room for the sample

    level = Level.of(alpha, unit, delta, names, rank, span)
    recorded = Conditions(**as_calibrated(conditions.known()))
    guarantee = state_guarantee(level, math.isfinite(threshold), recorded, evidence)
    if guarantee.kind != "none":
        _route_cautions(cautions, names, level)
    elif conditions.driver == "assisted":
        cautions.add(guarantee.statement, "no_guarantee")
    return Calibration(
        alpha=alpha,
        threshold=threshold,
        rank=rank,
        unit=unit,
        span=span,
        delta=delta,
        ask_rule=rule,
        guarantee=guarantee,
        evidence=evidence,
        warnings=cautions.raised(),
        method=scorer,
        sweep=sweep,
        sample=Sample.model_construct(  # validating would copy every list
            episodes=names.episodes,
            scenes=names.scenes,
            routes=names.routes,
            scores=tuple(scores.tolist()),
            doubts=tuple(doubts.tolist()),
        ),
        fitting_routes=fitting_routes,
    )


def _ask_rule(conditions: Conditions, tau: int | None, on_empty: OnEmpty | None) -> AskRule:
    given = {key: value for key, value in (("tau", tau), ("on_empty", on_empty)) if value is not None}
    papers = validate(SetSizeRule, given, "calibrate")
    drove = read_driving_rule(conditions.ask_rule) if conditions.driver == "assisted" else None
    if drove is None:
        return papers
    if any(drove.settings().get(key) != value for key, value in given.items()):
        raise InputError(
            f"these rollouts were steered by another rule ({drove.describe()}), and coverage under help holds for "
            "that rule alone. Leave out tau and on-empty, or record rollouts with the rule that you want."
        )
    return drove


def _data_cautions(found: Scored) -> Cautions:
    cautions = Cautions()
    if unlabelled := found.all_steps - len(found.unweighted_steps):
        cautions.add(
            f"{unlabelled} of {found.all_steps} steps have no teacher ({found.ignored_labels} were -100 or -1), and "
            f"{found.all_episodes - len(found.names)} episodes with none at all are left out. "
            "Only labelled steps are covered.",
            "unlabelled",
        )
    if found.training_scenes:
        cautions.add(
            f"the policy was trained on {len(found.training_scenes)} of these scenes, such as "
            f"{min(found.training_scenes)}. Expect lower coverage in new buildings; calibrate on unseen ones.",
            "training_scenes",
        )
    if repeats := found.names.repeats():
        name = Counter(repeats).most_common(1)[0][0]
        cautions.add(
            f"{len(repeats)} episodes repeat an earlier one's name, such as {name}. Copies are no fresh evidence; "
            "remove them, or give repeated episodes one 'route'.",
            "repeated_episodes",
        )
    return cautions


def _threshold_cautions(ranked: Ranking, rank: int, alpha: float, weight: str, step_scores: np.ndarray) -> Cautions:
    cautions, scores = Cautions(), ranked.scores
    if rank > len(scores):
        taken = {"learned": "the half that the learned weight takes", "auto": "the quarter that chooses the weight"}
        spent = f", besides {taken[weight]}" if weight in taken else ""
        cautions.add(
            f"{ranked.need(alpha)}{spent}, and there are {ranked.count}. "
            "The threshold is infinite: every set holds all actions.",
            "too_few_episodes",
        )
    if masked := int(np.isinf(scores).sum()):
        fatal = len(scores) - masked < rank <= len(scores)
        effect = " That makes the threshold infinite, and no coverage is claimed." if fatal else ""
        lacking = np.isinf(step_scores)
        episodes = "" if ranked.unit == "step" else f", in {masked} of {len(scores)} episodes"
        mend = " Offer a fixed set of candidates that always holds a right move." if fatal else ""
        cautions.add(
            f"the candidates lack a right move at {lacking.sum()} of {len(lacking)} steps ({lacking.mean():.0%})"
            f"{episodes}: none is right, or the teacher's action is masked. No set can hold one, so each is a miss."
            f"{effect}{mend}",
            "masked_teacher",
        )
    return cautions


def _route_cautions(cautions: Cautions, names: Names, level: Level) -> None:
    if level.rate < 1 - level.alpha - 0.005:
        most = ", ".join(f"{route} ({count})" for route, count in route_sizes(names).most_common(3))
        cautions.add(
            f"the {len(names)} episodes share {level.groups} routes and are not independent, so coverage on a new "
            f"route may be as low as about {level.rate:g} where {1 - level.alpha:g} was asked for. The routes with "
            f"most episodes are {most}. Give --unit route to weigh each route equally, or record more routes.",
            "shared_routes",
        )


def _driving_cautions(cautions: Cautions, conditions: Conditions, evidence: Evidence, span: Span) -> None:
    if conditions.driver == "teacher" and span == "episode" and (why := why_no_arrival(evidence)):
        cautions.add(sentence(why), "no_arrival")
    if conditions.driver == "policy" and evidence.off_policy:
        cautions.add(
            f"these rollouts say that the policy drove, but {evidence.off_policy} episodes executed another action "
            "than its best, as when sampling or following the teacher. A robot takes the best, so nothing is "
            "guaranteed for one. Record episodes that take the argmax, or name the driver rightly.",
            "not_argmax",
        )


def _asking_cautions(
    cautions: Cautions, rule: AskRule, scorer: Scorer, threshold: float, tried: Rollouts, span: Span
) -> None:
    if "sets" not in rule.needs or not (tau := rule.settings()["tau"]) or math.isinf(threshold):
        return
    rows = np.flatnonzero(tried.valid[:TRIED].sum(axis=1) > tau)
    steps = tried.probabilities[rows], tried.valid[rows], tried.step_numbers[rows]
    asks = rule.asks(Situation(*steps, in_set(scorer.scores(*steps), threshold).sum(axis=1)))
    if (len(rows) >= 100 or (len(rows) and threshold >= 1)) and asks.mean() > 0.995:
        cause = "RAPS's penalty for low ranks lifts" if scorer.score == "raps" else "the policy's worst mistakes lift"
        other = "Try --score thr or a lower --raps-penalty" if scorer.score == "raps" else "Try a larger alpha or tau"
        shorter = " --span helped also asks less, but covers only the steps through the first wrong one."
        cautions.add(
            f"at tau {tau} the robot will ask at every step that has a choice: {cause} the threshold to "
            f"{threshold:.4g}, at which even a sure step's set is larger. {other}, or `askwise certify`."
            + (shorter if span == "episode" else ""),
            "asks_always",
        )
