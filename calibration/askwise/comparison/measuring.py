"""Each policy calibrated and measured alike, beside the pooled baseline, and its differences from the first."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from askwise.comparison import curves
from askwise.comparison.estimates import Draws
from askwise.comparison.pairing import ByPolicy, group_of, numbered_groups, on_shared_episodes, select_groups
from askwise.conformal.asking.gate import Gate
from askwise.conformal.calibration import Calibration
from askwise.conformal.evaluation import Figures, Tally, evaluate, tally
from askwise.conformal.fitting import calibrate
from askwise.conformal.scores import Score
from askwise.conformal.units import check_scenes_named, some_scenes
from askwise.errors import AskwiseWarning, Cautions, InputError
from askwise.intervals import Interval, paired_interval
from askwise.rollouts.names import Names

POOLED = "pooled steps"
_RANGES = {
    "episode_coverage": (0.0, 1.0),
    "step_coverage": (0.0, 1.0),
    "mean_set_size": (1.0, math.inf),
    "ask_rate": (0.0, 1.0),
    "asks_per_episode": (0.0, math.inf),
}


@dataclass(frozen=True)
class Estimate:
    """A measured value with its interval."""

    value: float
    interval: Interval  # 95%, over the routes that calibrate and those that test


@dataclass(frozen=True)
class Row:
    """One policy's measures at one score and alpha."""

    policy: str
    score: Score
    alpha: float
    threshold: float  # the median over the splits
    measures: dict[str, Estimate]  # without those that cannot be had, such as a fitted rule's asks
    differences: dict[str, Estimate]  # this policy's minus the first's, on the same routes


@dataclass(frozen=True)
class Comparison:
    """The rows of every policy, for the method and for the pooled baseline."""

    baseline: str  # the first policy
    episodes: int  # on which the figures were measured
    routes: int
    calibrated_on: str
    splits: int
    method: str  # of `rows`: ENCP, or pooled steps
    settings: str  # of that method, in words
    resampled: str  # routes or buildings
    rows: list[Row]
    pooled: list[Row]  # the paper's baseline: the same score, no weight, and steps pooled
    warnings: tuple[str, ...]


class _Design(NamedTuple):
    """Which episodes calibrate and which test, with the group of each."""

    calibrating: ByPolicy
    calibrating_groups: dict[str, np.ndarray]
    testing: ByPolicy
    testing_groups: dict[str, np.ndarray]
    draws: Draws


def compare(
    rollouts: ByPolicy,
    calibrating: ByPolicy | None,
    scores: Sequence[Score],
    alphas: Sequence[float],
    seed: int = 0,
    splits: int = 100,
    allow_other_policy: bool = False,
    **settings: Any,
) -> Comparison:
    """Measure each policy at each score and alpha, with ENCP and with the pooled baseline.

    Args:
        rollouts: Each policy's rollouts, by its name. The others are compared with the first.
        calibrating: Other rollouts of each policy, to calibrate on. Without them, the figures are means over `splits`
            random halvings of the routes, or with `unit="scene"` of the buildings.
        scores: The nonconformity scores.
        alphas: The miss rates.
        seed: Seeds the splits and the bootstrap.
        splits: How many halvings to average over.
        allow_other_policy: Accept `calibrating` rollouts that name another model.
        settings: Further arguments of `calibrate`.
    """
    cautions, by_scene = Cautions(), settings.get("unit") == "scene"
    testing, given = on_shared_episodes(rollouts, cautions), calibrating is not None
    first = calibrating or select_groups(testing, _random_half(testing, by_scene, seed), by_scene)
    cells = list(product(dict.fromkeys(scores), dict.fromkeys(alphas)))
    made: dict[tuple[Score, float], dict[str, Calibration]] = {cell: {} for cell in cells}
    for policy in testing:
        for score, alpha in cells:
            with _reporting(cautions, policy, f"{score.upper()} and alpha {alpha:g}"):
                made[score, alpha][policy] = calibrate(first[policy], alpha, score=score, seed=seed, **settings)
        if given:  # once, since the chance of a false alarm would add up over the cells
            with _reporting(cautions, policy, f"{cells[0][0].upper()} and alpha {cells[0][1]:g}"):
                evaluate(made[cells[0]][policy], testing[policy], allow_other_policy=allow_other_policy)
    spent = _spent(first, made[cells[0]], by_scene) if settings.get("weight") in ("learned", "auto") else set()
    design = _design(first, testing, spent, None if given else splits, by_scene, seed)
    rows: list[Row] = []
    pooled: list[Row] = []
    for calibrations in made.values():
        rows += _rows(design, calibrations, seed)
        pooled += _rows(design, {policy: _pooled(one) for policy, one in calibrations.items()}, seed)
    baseline, tested = next(iter(design.testing.items()))
    kind, sample = "buildings" if by_scene else "routes", made[cells[0]][baseline]
    return Comparison(
        baseline=baseline,
        episodes=len(tested),
        routes=int(tested.route_numbers().max()) + 1,
        calibrated_on=_source(design, given, kind),
        splits=design.draws.splits,
        method=POOLED if sample.unit == "step" else "ENCP",
        settings=_described(sample, settings.get("weight", "confidence")),
        resampled=kind,
        rows=rows,
        pooled=pooled,
        warnings=cautions.raised(),
    )


def _random_half(rollouts: ByPolicy, by_scene: bool, seed: int) -> set[object]:
    names = Names.of(next(iter(rollouts.values())).names)
    if by_scene:
        check_scenes_named(names)
    chosen = some_scenes(names, seed) if by_scene else names.some_routes(0.5, seed)
    return {group_of(name, by_scene) for name in names.select(chosen)}


@contextmanager
def _reporting(cautions: Cautions, policy: str, cell: str) -> Iterator[None]:
    """Name the policy in errors and warnings, and keep only its first warning of each kind."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", AskwiseWarning)
        try:
            yield
        except InputError as error:
            raise InputError(f"{policy}: {error}") from None
    opening = f"{policy}, first at "
    for one in caught:
        code = getattr(one.message, "code", "")
        if code and not any(said.startswith(opening) and getattr(said, "code", "") == code for said in cautions):
            cautions.add(f"{opening}{cell}: {one.message}", code)


def _spent(first: ByPolicy, made: dict[str, Calibration], by_scene: bool) -> set[object]:
    """The groups that fitted a weight, and so may neither set a threshold nor test one."""
    spent: set[object] = set()
    for policy, each in first.items():
        kept = {group_of(name, by_scene) for name in made[policy].sample.names}
        spent |= {group_of(name, by_scene) for name in each.names} - kept
    return spent


def _design(
    first: ByPolicy, testing: ByPolicy, spent: set[object], splits: int | None, by_scene: bool, seed: int
) -> _Design:
    """With no `splits`, the `first` rollouts are from other files. Otherwise they are half of `testing`."""
    calibrating = select_groups(first, spent, by_scene, inside=False)
    if not all(map(len, calibrating.values())):
        raise InputError("no route is left to calibrate on once the weights are fitted. Record more routes.")
    groups, count = numbered_groups(calibrating, by_scene)
    if splits and splits > 1:
        pool = select_groups(testing, spent, by_scene, inside=False)
        groups, total = numbered_groups(pool, by_scene)
        return _Design(pool, groups, pool, groups, Draws.shared(total, count, splits, seed))
    if splits:
        used = {group_of(name, by_scene) for each in first.values() for name in each.names}
        testing = select_groups(testing, used, by_scene, inside=False)
    testing_groups, tested = numbered_groups(testing, by_scene)
    return _Design(calibrating, groups, testing, testing_groups, Draws.apart(count, tested, seed))


def _pooled(made: Calibration) -> Calibration:
    return made.model_copy(update={"method": made.method.unweighted(), "unit": "step", "delta": None})


class _Measured(NamedTuple):
    threshold: float
    drawn: dict[str, np.ndarray]  # each measure, for each draw
    fixed: Figures  # these two are of all the testing episodes, at that threshold
    by_group: dict[str, np.ndarray]


def _measure(design: _Design, policy: str, made: Calibration, seed: int) -> _Measured:
    draws, tested, groups = design.draws, design.testing[policy], design.testing_groups[policy]
    method = curves.Method(made.method, made.alpha, made.unit, made.span, made.delta, seed)
    at = curves.thresholds(method, design.calibrating[policy], design.calibrating_groups[policy], draws.calibrating)
    threshold = float(np.sort(at[: draws.splits])[draws.splits // 2])
    gate, scores = Gate(made), made.method.score_rollouts(tested)
    counts = tally(gate, tested, scores, threshold)._replace(routes=groups)
    drawn = curves.measures(gate, tested, scores, groups, at, draws.testing)
    return _Measured(threshold, drawn, counts.figures(), _by_group(counts))


def _rows(design: _Design, made: dict[str, Calibration], seed: int) -> Iterator[Row]:
    measured = {policy: _measure(design, policy, one, seed) for policy, one in made.items()}
    first = next(iter(measured.values()))
    for policy, own in measured.items():
        found, gaps = {}, {}
        for name, values in own.drawn.items():
            least, most = _RANGES[name]
            fixed = _margins(getattr(own.fixed, name), own.fixed.intervals[name])
            found[name] = Estimate(*design.draws.estimate(values, fixed, (least, most)))
            if own is not first and name in first.drawn:
                fixed = _margins(*paired_interval(own.by_group[name], first.by_group[name], share=most == 1))
                gaps[name] = Estimate(*design.draws.estimate(values - first.drawn[name], fixed, (-most, most)))
        yield Row(policy, made[policy].method.score, made[policy].alpha, own.threshold, found, gaps)


def _margins(value: float, interval: Interval) -> Interval:
    return interval[0] - value, interval[1] - value


def _by_group(counts: Tally) -> dict[str, np.ndarray]:
    """For each measure, a row of numerators and a row of denominators."""
    scored = counts.labelled > 0
    shares = counts.covered / np.maximum(counts.labelled, 1)
    parts = {
        "episode_coverage": (shares == 1, scored),
        "step_coverage": (shares, scored),
        "mean_set_size": (counts.set_sizes, counts.steps),
        "ask_rate": (counts.asks, counts.steps),
        "asks_per_episode": (counts.asks, np.ones(len(counts.routes))),
    }
    return {measure: np.array([np.bincount(counts.routes, part) for part in pair]) for measure, pair in parts.items()}


def _source(design: _Design, given: bool, kind: str) -> str:
    count = int(design.draws.calibrating[0].sum())
    if design.draws.splits > 1:
        return f"a random {count} of the {design.draws.testing.shape[1]} {kind} in each split"
    return f"{count} {kind} of other rollouts" if given else f"{count} other {kind}"


def _described(made: Calibration, weight: str) -> str:
    weights = {"none": "no weight", "auto": "the weight that gives smaller sets"}
    parts = [weights.get(weight, f"the {weight} weight")]
    if made.unit in ("route", "scene"):
        parts.append(f"each {made.unit} weighing the same")
    if made.delta:
        parts.append(f"delta {made.delta:g}")
    if made.span == "helped":
        parts.append("coverage through the first wrong step")
    parts.append(made.ask_rule.describe() if "sets" in made.ask_rule.needs else "the ask rule that drove the rollouts")
    return ", ".join(parts)
