"""From rollouts to a calibration."""

import math
from collections import Counter

import numpy as np

from askwise.conformal.ask_rules import AskRule, OnEmpty, SetSizeRule, read_driving_rule
from askwise.conformal.calibration import Calibration, Sample, SweepPoint
from askwise.conformal.guarantee import Level, Unit, state_guarantee
from askwise.conformal.quantile import check_alpha, conformal_threshold
from askwise.conformal.scores import Score, Scorer, Weight, episode_doubts, episode_maxima, teacher_scores
from askwise.conformal.units import Ranking, check_unit, rank_scores, split_scenes
from askwise.conformal.weight_network import WeightNetwork, fit_weight_network
from askwise.errors import InputError, warn
from askwise.files import validate
from askwise.rollouts.data import Rollouts

_SWEEP = (0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)


def calibrate(
    rollouts: Rollouts,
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
    """
    check_alpha(alpha)
    if rollouts.label_bias:
        raise InputError(rollouts.label_bias)
    rule = _ask_rule(rollouts, tau, on_empty)
    usable = labelled_episodes(rollouts)
    check_unit(usable, unit, delta)
    cautions = _data_cautions(rollouts, usable)
    network, fitting_routes = None, set()
    if weight == "learned":
        fitting, usable = split_scenes(usable, seed) if unit == "scene" else usable.split(0.5, seed)
        network = _fit_network(fitting, alpha, seed)
        fitting_routes = {name.route for name in fitting.names if name.route}
    settings = {"score": score, "weight": weight, "raps_penalty": raps_penalty, "raps_free_ranks": raps_free_ranks}
    scorer = validate(Scorer, {**settings, "network": network}, "calibrate")

    labelled = usable.labelled
    per_step = teacher_scores(scorer.score_rollouts(usable), usable)
    per_episode = episode_maxima(per_step, usable)
    pooled = per_step if weight == "none" else teacher_scores(scorer.unweighted().score_rollouts(usable), usable)
    pooled = np.sort(pooled[labelled])
    by_episode = rank_scores(per_episode, usable, unit, delta, seed)
    ranked = Ranking(per_step[labelled], "step") if unit == "step" else by_episode
    threshold, rank = ranked.threshold(alpha), ranked.rank(alpha)

    guarantee = state_guarantee(Level(alpha, unit, delta), math.isfinite(threshold), rollouts.conditions)
    cautions += _threshold_cautions(ranked, rank, alpha, weight)
    if guarantee.kind != "none" and unit == "episode" and delta is None:
        cautions += _route_cautions(usable, rank, alpha)
    elif guarantee.kind == "none" and rollouts.conditions.driver == "assisted":
        cautions.append(guarantee.statement)
    for caution in cautions:
        warn(caution)
    episodes, scenes, routes = zip(*usable.names, strict=True)
    return Calibration(
        alpha=alpha,
        threshold=threshold,
        rank=rank,
        unit=unit,
        delta=delta,
        ask_rule=rule,
        guarantee=guarantee,
        warnings=tuple(cautions),
        method=scorer,
        sweep=tuple(
            SweepPoint(alpha=a, episode=by_episode.threshold(a), pooled=conformal_threshold(pooled, a))
            for a in sorted({*_SWEEP, alpha})
        ),
        sample=Sample(
            episodes=episodes,
            scenes=scenes,
            routes=routes,
            scores=per_episode.tolist(),
            doubts=episode_doubts(usable).tolist(),
        ),
        fitting_routes=tuple(sorted(fitting_routes)),
    )


def _ask_rule(rollouts: Rollouts, tau: int | None, on_empty: OnEmpty | None) -> AskRule:
    given = {key: value for key, value in (("tau", tau), ("on_empty", on_empty)) if value is not None}
    papers = validate(SetSizeRule, given, "calibrate")
    drove = read_driving_rule(rollouts.conditions.ask_rule) if rollouts.conditions.driver == "assisted" else None
    if drove is None:
        return papers
    if any(getattr(drove, key, None) != value for key, value in given.items()):
        raise InputError(
            f"these rollouts were steered by another rule ({drove.describe()}), and coverage under help holds for "
            "that rule alone. Leave out tau and on-empty, or record rollouts with the rule that you want."
        )
    return drove


def labelled_episodes(rollouts: Rollouts) -> Rollouts:
    """Counting an episode with no label as covered would make the threshold too small."""
    keep = episode_maxima(rollouts.labelled, rollouts)
    if not keep.any():
        raise InputError("no step has a teacher. Give each step the index of its right action as 'teacher'.")
    return rollouts.select(keep)


def _fit_network(fitting: Rollouts, alpha: float, seed: int) -> WeightNetwork:
    rows, max_steps = fitting.labelled, fitting.conditions.max_steps or int(fitting.lengths.max())
    return fit_weight_network(
        fitting.probabilities[rows],
        fitting.valid[rows],
        fitting.right[rows],
        fitting.step_numbers[rows],
        max_steps,
        alpha,
        seed,
    )


def _data_cautions(given: Rollouts, usable: Rollouts) -> list[str]:
    cautions = []
    if unlabelled := int((~given.labelled).sum()):
        cautions.append(
            f"{unlabelled} of {len(given.valid)} steps have no teacher ({given.ignored_labels} were -100 or -1), and "
            f"{len(given) - len(usable)} episodes with none at all are left out. Only labelled steps are covered."
        )
    if given.training_scenes:
        cautions.append(
            f"the policy was trained on {len(given.training_scenes)} of these scenes, such as "
            f"{min(given.training_scenes)}. Expect lower coverage in new buildings; calibrate on unseen ones."
        )
    if repeats := len(usable) - len(set(usable.names)):
        name = Counter(usable.names).most_common(1)[0][0].episode
        cautions.append(
            f"{repeats} episodes repeat an earlier one's name, such as {name}. Copies count as fresh evidence and "
            "overstate the guarantee; remove them, or give repeated runs one 'route'."
        )
    return cautions


def _threshold_cautions(ranked: Ranking, rank: int, alpha: float, weight: Weight) -> list[str]:
    cautions, scores = [], ranked.scores
    if rank > len(scores):
        spent = ", besides the half that the learned weight takes" if weight == "learned" else ""
        cautions.append(
            f"{ranked.need(alpha)}{spent}, and there are {ranked.count}. "
            "The threshold is infinite: every set holds all actions."
        )
    if masked := int(np.isinf(scores).sum()):
        fatal = len(scores) - masked < rank <= len(scores)
        effect = " That makes the threshold infinite, and no coverage is claimed." if fatal else ""
        cautions.append(
            f"in {masked} of {len(scores)} {'steps' if ranked.unit == 'step' else 'episodes'} the teacher's action is "
            f"masked, so no set can hold it.{effect}"
        )
    return cautions


def _route_cautions(sample: Rollouts, rank: int, alpha: float) -> list[str]:
    """With K routes of m episodes, exchanging whole routes proves k / (n + m) where k / (n + 1) is nominal."""
    routes = int(sample.route_numbers().max()) + 1
    proven = rank / (len(sample) + len(sample) / routes)
    if routes == len(sample) or proven >= 1 - alpha - 0.005:
        return []
    return [
        f"the {len(sample)} episodes share {routes} routes and are not independent, so coverage may be as low as "
        f"about {proven:.3f} where {1 - alpha:g} is stated. More routes close the gap."
    ]
