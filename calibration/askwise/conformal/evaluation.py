"""How a calibration does on other rollouts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from askwise.conformal.asking.gate import Gate, overridden
from askwise.conformal.asking.rules import OnEmpty, Situation, read_driving_rule
from askwise.conformal.calibration import Calibration
from askwise.conformal.guarantee import Guarantee, no_guarantee
from askwise.conformal.refutation import check_rate, refuted
from askwise.conformal.scores import episode_maxima, in_set, teacher_scores
from askwise.conformal.streaming import NO_TEACHER
from askwise.distribution import FAR_MASK
from askwise.errors import Cautions, InputError
from askwise.intervals import Interval, mean_interval, rate_interval
from askwise.rollouts.data import UNKNOWN, Rollouts, Span
from askwise.rollouts.names import Names

MEASURES = ("episode_coverage", "step_coverage", "mean_set_size", "ask_rate", "asks_per_episode")


@dataclass(frozen=True)
class Figures:
    """How the gate did on some episodes.

    Attributes:
        episodes: The number of episodes.
        steps: The number of their steps.
        episode_coverage: The share of episodes whose sets hold a right action at every step. None if none has a label.
        step_coverage: The share of an episode's steps whose set holds a right action, averaged over the episodes.
        mean_set_size: The mean number of actions in a set. An empty set counts as one.
        ask_rate: The share of steps that ask. None under a fitted rule, which cannot be replayed.
        asks_per_episode: The mean number of asks in an episode. None under a fitted rule.
        empty_set_rate: The share of steps whose set is empty.
        intervals: Each measure's 95% interval, by its name, with routes as the independent unit.
        mean_candidates: The mean number of unmasked actions at a step.
        full_set_share: The share of the asks whose set holds every candidate. None if there are no asks to count.
    """

    episodes: int
    steps: int
    episode_coverage: float | None
    step_coverage: float | None
    mean_set_size: float
    ask_rate: float | None
    asks_per_episode: float | None
    empty_set_rate: float
    intervals: dict[str, Interval]
    mean_candidates: float
    full_set_share: float | None

    def with_interval(self, measure: str) -> str:
        """The `measure` of this name and its interval, as text."""
        if measure not in self.intervals:
            return "no labels" if measure.endswith("coverage") else "needs a closed loop"
        low, high = self.intervals[measure]
        return f"{getattr(self, measure):.3f} ({low:.3f} to {high:.3f})"


@dataclass(frozen=True)
class Evaluation(Figures):
    """What `evaluate` found, for all the episodes together.

    Attributes:
        episodes: The number of episodes.
        steps: The number of their steps.
        episode_coverage: The share of episodes whose sets hold a right action at every step.
        step_coverage: The share of an episode's steps whose set holds a right action, averaged over the episodes.
        mean_set_size: The mean number of actions in a set. An empty set counts as one.
        ask_rate: The share of steps that ask. None under a fitted rule, which cannot be replayed.
        asks_per_episode: The mean number of asks in an episode. None under a fitted rule.
        empty_set_rate: The share of steps whose set is empty.
        intervals: Each measure's 95% interval, by its name, with routes as the independent unit.
        mean_candidates: The mean number of unmasked actions at a step.
        full_set_share: The share of the asks whose set holds every candidate.
        alpha: The calibration's alpha.
        tau: The largest set at which the rule acts, if it counts actions.
        rule: The ask rule, in words.
        scenes: The same measures for each scene.
        guarantee: What is guaranteed for episodes like these.
        warnings: What weakens the result, in words.
        span: The steps over which coverage was measured.
        recorded_asks_per_episode: The asks that the robot really made, if the episodes had help. The other asks are
            replayed.
        short_by_luck: Whether coverage is below the stated rate, but by no more than luck explains.
    """

    alpha: float
    tau: int | None
    rule: str
    scenes: dict[str, Figures]
    guarantee: Guarantee
    warnings: tuple[str, ...]
    span: Span = "episode"
    recorded_asks_per_episode: float | None = None
    short_by_luck: bool = False

    def rows(self, measures: Sequence[str] = MEASURES) -> list[tuple[str, str]]:
        """The name and the text of each of these `measures`, as rows of a table."""
        rows = []
        for measure in measures:
            name = measure.replace("_", " ")
            if measure.endswith("coverage") and self.span == "helped":
                name += ", through the first wrong step"
            if measure.startswith("ask") and self.recorded_asks_per_episode is not None:
                name += ", replayed by this file's rule"
            rows.append((name, self.with_interval(measure)))
        if self.recorded_asks_per_episode is not None and "asks_per_episode" in measures:
            rows.append(("asks per episode, as the robot made them", f"{self.recorded_asks_per_episode:.3f}"))
        return rows


class Tally(NamedTuple):
    """Counts for each episode."""

    steps: np.ndarray
    labelled: np.ndarray
    covered: np.ndarray
    set_sizes: np.ndarray
    asks: np.ndarray  # NaN where unknown
    empty_sets: np.ndarray
    candidates: np.ndarray
    full_asks: np.ndarray
    routes: np.ndarray

    def figures(self) -> Figures:
        """Sum the counts into measures."""
        scored = self.labelled > 0
        shares, routes = self.covered[scored] / self.labelled[scored], self.routes[scored]
        coverage = {"episode_coverage": (shares == 1).astype(float), "step_coverage": shares} if scored.any() else {}
        intervals = {name: rate_interval(values, np.ones(len(values)), routes) for name, values in coverage.items()}
        intervals["mean_set_size"] = mean_interval(self.set_sizes, self.steps, self.routes, least=1.0)
        replayed = not np.isnan(self.asks).any()
        if replayed:
            intervals["ask_rate"] = rate_interval(self.asks, self.steps, self.routes)
            intervals["asks_per_episode"] = mean_interval(self.asks, np.ones(len(self.asks)), self.routes)
        steps = int(self.steps.sum())
        return Figures(
            episodes=len(self.steps),
            steps=steps,
            episode_coverage=float(coverage["episode_coverage"].mean()) if coverage else None,
            step_coverage=float(shares.mean()) if coverage else None,
            mean_set_size=float(self.set_sizes.sum() / steps),
            ask_rate=float(self.asks.sum() / steps) if replayed else None,
            asks_per_episode=float(self.asks.mean()) if replayed else None,
            empty_set_rate=float(self.empty_sets.sum() / steps),
            intervals=intervals,
            mean_candidates=float(self.candidates.sum() / steps),
            full_set_share=float(self.full_asks.sum() / self.asks.sum()) if replayed and self.asks.any() else None,
        )


def tally(gate: Gate, rollouts: Rollouts, scores: np.ndarray, threshold: float) -> Tally:
    """Count, for each episode, what the gate would have done with these scores at this threshold."""
    sizes = in_set(scores, threshold).sum(axis=1)
    labelled = rollouts.labelled & rollouts.in_span(gate.calibration.span)
    covered = labelled & in_set(teacher_scores(scores, rollouts), threshold)
    per_step = (labelled, covered, np.maximum(sizes, 1), sizes == 0, choices := rollouts.valid.sum(axis=1))
    labels, hits, members, empty, candidates = (np.add.reduceat(x.astype(np.int64), rollouts.starts) for x in per_step)
    if "history" in gate.rule.needs:
        asks = full = np.full(len(rollouts), np.nan)
    else:
        situation = Situation(rollouts.probabilities, rollouts.valid, rollouts.step_numbers, sizes)
        asked = gate.rule.asks(situation).astype(np.int64)
        asks, full = (np.add.reduceat(x, rollouts.starts) for x in (asked, asked * (sizes == choices)))
    return Tally(rollouts.lengths, labels, hits, members, asks, empty, candidates, full, rollouts.route_numbers())


def evaluate(
    calibration: Calibration,
    rollouts: Rollouts,
    tau: int | None = None,
    *,
    on_empty: OnEmpty | None = None,
    allow_other_policy: bool = False,
    alarmed: bool = False,
) -> Evaluation:
    """Replay a calibration over recorded steps, and measure its coverage, its sets and its asks.

    The asks are those that the gate would have made. None of them is answered, so the episodes stay as they were
    recorded.

    Args:
        calibration: What to evaluate.
        rollouts: Episodes that had no part in the calibration.
        tau: Overrides the calibration's tau.
        on_empty: Overrides what it does when the set is empty: "ask" or "argmax".
        allow_other_policy: Whether to accept rollouts of another model than the one that was calibrated.
        alarmed: Whether a drift monitor has raised its alarm on these episodes, which withdraws the guarantee.
    """
    gate = Gate(calibration)
    gate.rule = overridden(gate.rule, tau, on_empty)  # what that voids is among this result's own warnings
    if (gate.mask_value or 0) <= FAR_MASK:
        rollouts = rollouts.masked(gate.mask_value)
    live, scenes = rollouts.conditions.as_recorded(), [scene for scene in Names.of(rollouts.names).scenes if scene]
    guarantee = gate.guarantee(live, allow_other_policy, scenes=scenes, alarm=alarmed)
    if guarantee.kind in ("assisted_coverage", "certified_success") and not read_driving_rule(live.ask_rule):
        guarantee = no_guarantee("rule_not_named", live)
    cautions = _cautions(calibration, rollouts)
    if "history" in gate.rule.needs:
        cautions.add(
            "a fitted rule depends on the operator's answers, so its asks cannot be replayed. "
            "Measure them with `askwise rollout --calibration`.",
            "asks_not_replayed",
        )
    cautions += gate.validity.cautions(guarantee, live, scenes)
    counts = tally(gate, rollouts, calibration.method.score_rollouts(rollouts), calibration.threshold)
    _check_rates(cautions, calibration, guarantee, rollouts, counts)
    members: dict[str, list[int]] = {}
    for index, name in enumerate(rollouts.names):
        if name.scene is not None:
            members.setdefault(name.scene, []).append(index)
    helped = live.driver == "assisted" or rollouts.audited is not None  # the latter are from the field
    figures, guarantee = counts.figures(), refuted(guarantee, cautions)
    tested = _measures_the_claim(calibration, guarantee) and not rollouts.label_bias
    return Evaluation(
        **vars(figures),
        alpha=calibration.alpha,
        tau=gate.tau,
        rule=gate.rule.describe(),
        scenes={scene: Tally(*(column[members[scene]] for column in counts)).figures() for scene in sorted(members)},
        guarantee=guarantee,
        warnings=cautions.raised(),
        span=calibration.span,
        recorded_asks_per_episode=float(rollouts.asks.mean()) if helped and rollouts.asks is not None else None,
        short_by_luck=tested and (figures.episode_coverage or 0) < (guarantee.coverage or 0),
    )


def _check_rates(
    cautions: Cautions, calibration: Calibration, guarantee: Guarantee, rollouts: Rollouts, counts: Tally
) -> None:
    groups = Names.of(rollouts.names).scene_numbers() if calibration.unit == "scene" else counts.routes
    if _measures_the_claim(calibration, guarantee) and not rollouts.label_bias:
        hits, known = counts.covered == counts.labelled, counts.labelled > 0
        check_rate(cautions, calibration, guarantee.coverage, hits[known], groups[known], arrival=False)
    if rollouts.arrived is not None:
        known = rollouts.arrived != UNKNOWN
        check_rate(cautions, calibration, guarantee.success, rollouts.arrived[known], groups[known], arrival=True)


def _measures_the_claim(calibration: Calibration, guarantee: Guarantee) -> bool:
    """Whether the steps over which coverage is measured are those for which it is stated."""
    if guarantee.kind != "partial_coverage":
        return True
    facts = guarantee.claim.facts if guarantee.claim else {}
    may_end_sooner = facts.get("proviso") in ("unless_asked", "unless_pointed", "unless_overruled")
    return calibration.span == "helped" and not may_end_sooner and facts.get("span") != "first_until_wrong"


def _cautions(calibration: Calibration, rollouts: Rollouts) -> Cautions:
    cautions = rollouts.slips.cautions()
    if rollouts.label_bias:
        cautions.add(rollouts.label_bias, "biased_labels")
    if not rollouts.right.any():
        raise InputError(NO_TEACHER)
    if unlabelled := int((~episode_maxima(rollouts.labelled, rollouts)).sum()):
        cautions.add(
            f"{unlabelled} episodes have no teacher at any step, and do not count towards coverage.", "unlabelled"
        )
    sample = calibration.sample
    routes = {(scene, route) for scene, route in zip(sample.scenes, sample.routes, strict=True) if route}
    fitted = set(calibration.fitting_routes)
    # Two files may both number their episodes from 0, so a name counts only with the same probabilities.
    same = set(zip(sample.episodes, sample.doubts, strict=True))
    reused = sum(
        (name.scene, name.route) in routes or name.route in fitted or (name.episode, doubt) in same
        for name, doubt in zip(rollouts.names, calibration.doubts(rollouts).tolist(), strict=True)
    )
    if reused:
        cautions.add(
            f"{reused} of these {len(rollouts)} episodes, or their routes, were used for the calibration, "
            "so the coverage here is no fair test. Evaluate on other routes.",
            "reused_routes",
        )
    return cautions
