"""From rollouts to a calibration."""

import math
from collections import Counter
from functools import partial

import numpy as np

from askwise.conditions import Conditions
from askwise.conformal.asking.rules import AskRule, OnEmpty, SetSizeRule, read_driving_rule
from askwise.conformal.calibration import Calibration, Sample, SweepPoint
from askwise.conformal.guarantee import Level, Unit, state_guarantee
from askwise.conformal.quantile import check_alpha
from askwise.conformal.scores import Score, Scorer, Weight
from askwise.conformal.streaming import Pieces, Scored, fit_network, score_pieces
from askwise.conformal.units import Ranking, check_delta_fits, check_scenes_named, rank_scores, some_scenes
from askwise.conformal.weight_network import WeightNetwork
from askwise.errors import Cautions, InputError
from askwise.io.files import PathLike, validate
from askwise.rollouts.data import Rollouts
from askwise.rollouts.names import Names
from askwise.rollouts.reading import read_pieces

_SWEEP = (0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)


def calibrate(
    rollouts: Rollouts | PathLike,
    alpha: float = 0.1,
    *,
    score: Score = "thr",
    weight: Weight = "confidence",
    unit: Unit = "episode",
    delta: float | None = None,
    tau: int | None = None,
    on_empty: OnEmpty | None = None,
    raps_penalty: float = 0.1,
    raps_free_ranks: int = 2,
    seed: int = 0,
) -> Calibration:
    """Find the threshold at which sets hold a right action throughout 1 - alpha of new episodes.

    `unit="scene"` makes that hold in a new building, and `delta` for all but that share of calibrations.
    The rule is the paper's, at tau 1 unless told; assisted rollouts keep the rule that drove them.

    The learned weight spends half of the routes, picked by `seed`, on its network. Whatever weakens the
    result is raised as an `AskwiseWarning` and kept in the calibration.

    A path is read piece by piece, so its steps need not fit in memory. The result is the same.
    """
    check_alpha(alpha)
    check_delta_fits(unit, delta)
    pieces = rollouts.pieces if isinstance(rollouts, Rollouts) else partial(read_pieces, rollouts)
    settings = {"score": score, "raps_penalty": raps_penalty, "raps_free_ranks": raps_free_ranks}
    scorer = validate(Scorer, {**settings, "weight": "none" if weight == "learned" else weight}, "calibrate")
    found = score_pieces(pieces, scorer, weighted_steps=unit == "step")
    rule = _ask_rule(found.conditions, tau, on_empty)
    if unit == "scene":
        check_scenes_named(found.names)
    cautions = _data_cautions(found)
    fitting_routes: tuple[str, ...] = ()
    if weight == "learned":
        network, fitting, fitting_routes = _learn_weight(pieces, found, unit, alpha, seed)
        scorer = validate(Scorer, {**settings, "weight": weight, "network": network}, "calibrate")
        del found
        found = score_pieces(pieces, scorer, weighted_steps=unit == "step", keep=~fitting)

    names, scores, doubts, conditions = found.names, found.scores, found.doubts, found.conditions
    by_episode, pooled = rank_scores(scores, names, unit, delta, seed), Ranking(found.unweighted_steps, "step")
    ranked = Ranking(found.weighted_steps, "step") if unit == "step" else by_episode
    threshold, rank = ranked.threshold(alpha), ranked.rank(alpha)
    sweep = tuple(
        SweepPoint(alpha=a, episode=by_episode.threshold(a), pooled=pooled.threshold(a))
        for a in sorted({*_SWEEP, alpha})
    )
    cautions += _threshold_cautions(ranked, rank, alpha, weight)
    del found, pooled, ranked, by_episode  # makes room for the sample

    guarantee = state_guarantee(Level(alpha, unit, delta), math.isfinite(threshold), conditions)
    if guarantee.kind != "none" and unit == "episode" and delta is None:
        _check_routes(cautions, names, rank, alpha)
    elif guarantee.kind == "none" and conditions.driver == "assisted":
        cautions.add(guarantee.statement, "no_guarantee")
    return Calibration(
        version=Calibration.newest,
        alpha=alpha,
        threshold=threshold,
        rank=rank,
        unit=unit,
        delta=delta,
        ask_rule=rule,
        guarantee=guarantee,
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


def _learn_weight(
    pieces: Pieces, found: Scored, unit: Unit, alpha: float, seed: int
) -> tuple[WeightNetwork, np.ndarray, tuple[str, ...]]:
    """The network, a mask of the labelled episodes that it took, and their routes."""
    fitting = some_scenes(found.names, seed) if unit == "scene" else found.names.some_routes(0.5, seed)
    routes = tuple(sorted(filter(None, set(found.names.select(fitting).routes))))
    return fit_network(pieces, found, fitting, alpha, seed), fitting, routes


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
            f"{len(repeats)} episodes repeat an earlier one's name, such as {name}. Copies count as fresh evidence "
            "and overstate the guarantee; remove them, or give repeated runs one 'route'.",
            "repeated_episodes",
        )
    return cautions


def _threshold_cautions(ranked: Ranking, rank: int, alpha: float, weight: Weight) -> Cautions:
    cautions, scores = Cautions(), ranked.scores
    if rank > len(scores):
        spent = ", besides the half that the learned weight takes" if weight == "learned" else ""
        cautions.add(
            f"{ranked.need(alpha)}{spent}, and there are {ranked.count}. "
            "The threshold is infinite: every set holds all actions.",
            "too_few_episodes",
        )
    if masked := int(np.isinf(scores).sum()):
        fatal = len(scores) - masked < rank <= len(scores)
        effect = " That makes the threshold infinite, and no coverage is claimed." if fatal else ""
        cautions.add(
            f"in {masked} of {len(scores)} {'steps' if ranked.unit == 'step' else 'episodes'} the teacher's action is "
            f"masked, so no set can hold it.{effect}",
            "masked_teacher",
        )
    return cautions


def _check_routes(cautions: Cautions, sample: Names, rank: int, alpha: float) -> None:
    """With K routes of m episodes, exchanging whole routes proves k / (n + m) where k / (n + 1) is nominal."""
    routes = int(sample.route_numbers().max()) + 1
    proven = rank / (len(sample) + len(sample) / routes)
    if routes < len(sample) and proven < 1 - alpha - 0.005:
        cautions.add(
            f"the {len(sample)} episodes share {routes} routes and are not independent, so coverage may be as low as "
            f"about {proven:.3f} where {1 - alpha:g} is stated. More routes close the gap.",
            "shared_routes",
        )
