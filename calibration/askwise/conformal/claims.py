"""What a calibration promises as it is made. Each assumption is checked in the data, compared later, or listed here."""

from typing import NamedTuple

from askwise.conditions import RETIRED_LOOK, Conditions
from askwise.conformal.asking.rules import read_driving_rule
from askwise.conformal.certificate import Certificate
from askwise.conformal.evidence import Evidence, proven_coverage, route_sizes
from askwise.conformal.guarantee import Clause, Guarantee, Kind, Unit, clause, no_guarantee
from askwise.conformal.quantile import confident_coverage
from askwise.rollouts.data import Span
from askwise.rollouts.names import Names

_SETTING = ("world", "scenes", "look", "motion")
_SUCCESS_NOTES = {
    "stop_near_goal": "success_by_stop",
    "reported": "success_as_reported",
    "near_goal": "success_without_stop",
}


class Level(NamedTuple):
    """How often coverage holds, and over what."""

    alpha: float
    unit: Unit = "episode"
    delta: float | None = None
    proven: float = 1.0  # the coverage that is proven, where episodes share routes
    span: Span = "episode"
    groups: int = 0  # the sample's independent routes, or with unit scene its buildings
    single: bool = True  # whether each of those has one episode

    @classmethod
    def of(cls, alpha: float, unit: Unit, delta: float | None, names: Names, rank: int, span: Span) -> "Level":
        """The level of the threshold that has this rank among the scores of these episodes."""
        shared, episodes = route_sizes(names), len(names)
        groups = len(set(names.scenes)) if unit == "scene" else episodes - sum(shared.values()) + len(shared)
        proven = proven_coverage(shared, episodes, rank) if shared and unit == "episode" and delta is None else 1.0
        return cls(alpha, unit, delta, proven, span, groups, groups == episodes)

    @property
    def rate(self) -> float:
        """The coverage that can be stated. It is below 1 - alpha if shared routes prove less."""
        return min(round(1 - self.alpha, 12), self.proven)

    @property
    def over(self) -> str:
        """What is drawn afresh: an episode, a route or a scene."""
        if self.unit == "scene":
            return "scene"
        return "route" if self.delta or self.unit == "route" or self.proven < 1 else "episode"

    def assumption(self) -> Clause:
        """What must be assumed of new episodes for that rate to hold."""
        unit = "building" if self.over == "scene" else self.over
        return clause("independent" if self.delta else "exchangeable", unit=unit)

    def notes(self) -> tuple[Clause, ...]:
        """How to read the rate."""
        if self.unit == "scene":
            return clause("marginal"), clause("over_buildings")
        if self.delta:
            return (clause("this_calibration", confidence=1 - self.delta),)
        if self.rate < 1 - self.alpha - 1e-9:
            return clause("marginal"), clause("shared_routes", nominal=1 - self.alpha)
        return (clause("marginal"),)


def coverage(
    kind: Kind, level: Level, then: Conditions, evidence: Evidence, span: str, proviso: str, steps: int | None = None
) -> Guarantee:
    """A promise about the sets, with the assumptions that all such promises share.

    `span` and `proviso` are codes of the wording, for which steps are covered and for how long.
    """
    if level.span == "helped":
        kind, span = "partial_coverage", f"{span}_until_wrong"
    return Guarantee(
        kind=kind,
        coverage=level.rate,
        success=level.rate if kind == "assisted_success" else None,
        conditions=then,
        claim=clause("coverage", rate=level.rate, over=level.over, span=span, proviso=proviso, steps=steps),
        assumptions=(level.assumption(), *_as_measured(then, evidence)),
        notes=level.notes(),
    )


def _as_measured(conditions: Conditions, evidence: Evidence) -> list[Clause]:
    setting = {key: value for key in _SETTING if (value := getattr(conditions, key)) not in (None, RETIRED_LOOK)}
    found = [clause("setting", conditions=setting)] if setting else []
    if evidence.slips:
        found.append(clause("logged_alike", slips=list(evidence.slips)))
    return found


def operator(conditions: Conditions) -> Clause:
    """The assumption that the operator answers as in these conditions."""
    return clause(
        "operator", error_rate=conditions.operator_error, answers=conditions.answers, reach=conditions.pointing_range
    )


def why_no_arrival(evidence: Evidence) -> Clause | None:
    """Why coverage does not imply arrival in the teacher's episodes, or None if it does."""
    for code, count in (("teacher_failed", evidence.failed), ("teacher_strayed", evidence.off_teacher)):
        if count:
            return clause(code, count=count, episodes=evidence.episodes)
    return None


def state_guarantee(level: Level, finite: bool, conditions: Conditions, evidence: Evidence) -> Guarantee:
    """The guarantee for episodes that are driven as the calibration's were."""
    if conditions.proposals == 1:
        return no_guarantee("one_proposal", conditions)
    if not finite:
        return no_guarantee("infinite_threshold", conditions)
    if conditions.memory:
        return no_guarantee("memory", conditions)
    if level.unit == "step":
        return no_guarantee("pooled_steps", conditions)
    if level.span == "helped" and conditions.driver != "assisted":
        return through_first_wrong_step(level, conditions, evidence, "labelled", "alike" if evidence.off_policy else "")
    if conditions.driver != "assisted":
        sampled = conditions.driver == "policy" and evidence.off_policy
        driver = "alike" if sampled else conditions.driver or "alike"
        return coverage("episode_coverage", level, conditions, evidence, "labelled", driver)
    if conditions.steered:
        return no_guarantee("steered_runs", conditions)
    if not read_driving_rule(conditions.ask_rule):
        return no_guarantee("unrecorded_rule", conditions)
    helped = coverage("assisted_coverage", level, conditions, evidence, "labelled", "helped")
    return helped.assuming(clause("same_rule"), operator(conditions))


def through_first_wrong_step(level: Level, then: Conditions, evidence: Evidence, span: str, proviso: str) -> Guarantee:
    """The promise about the steps up to and including the policy's first wrong one.

    Until that step, the teacher and a faultless operator take the policy's own actions, so it does not matter who
    drove.
    """
    stated = coverage("partial_coverage", level, then, evidence, span, proviso, then.max_steps)
    stated = stated.losing(clause("helped_span"))
    return stated if then.driver else stated.assuming(clause("policy_drove"))


def state_certificate(certificate: Certificate, sets: Guarantee, level: Level) -> Guarantee:
    """The certificate's promise, with that of the sets inside it."""
    conditions = sets.conditions
    if sets.coverage is not None:
        own = confident_coverage(level.groups, level.rate, certificate.delta, level.single)
        note = clause("this_file", rate=own, confidence=1 - certificate.delta)
        sets = sets.model_copy(update={"notes": (*sets.notes, note)})
    judged = conditions.success or "near_goal"
    limit = (
        clause("step_limit", steps=conditions.max_steps) if conditions.max_steps else clause("unrecorded_step_limit")
    )
    return Guarantee(
        kind="certified_success",
        coverage=sets.coverage,
        success=None if judged == "near_goal" else certificate.success,
        conditions=conditions,
        claim=clause(
            "certified",
            success=certificate.success,
            confidence=1 - certificate.delta,
            routes=certificate.routes,
            scenes=certificate.scenes,
            asks=certificate.asks_per_episode,
        ),
        assumptions=(
            clause("independent", unit="building" if certificate.scenes else "route"),
            clause("same_world"),
            *_as_measured(conditions, Evidence()),
            clause("same_model_and_rule"),
            limit,
            operator(conditions),
        ),
        notes=(clause(_SUCCESS_NOTES[judged]), *([clause("over_buildings")] if certificate.scenes else [])),
        sets=sets,
    )
