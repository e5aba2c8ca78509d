"""What a calibration promises, in words. Each assumption is checked in the data, compared, or stated here."""

from typing import Literal, NamedTuple

from pydantic import Field

from askwise.conditions import Conditions
from askwise.conformal.asking.rules import read_driving_rule
from askwise.conformal.certificate import Certificate
from askwise.conformal.differences import setting
from askwise.conformal.evidence import Evidence
from askwise.io.files import Record

Unit = Literal["episode", "step", "scene", "route"]
Kind = Literal[
    "episode_coverage",
    "partial_coverage",
    "assisted_success",
    "assisted_coverage",
    "certified_success",
    "steered_success",
    "none",
]


class Guarantee(Record):
    """`statement` is for people. `coverage` and `success` are the rates that it promises, if any."""

    kind: Kind
    statement: str
    conditions: Conditions = Conditions()
    coverage: float | None = Field(default=None, ge=0, le=1)
    success: float | None = Field(default=None, ge=0, le=1)

    def saying(self, before: str = "", after: str = "") -> "Guarantee":
        return self.model_copy(update={"statement": " ".join(filter(None, (before, self.statement, after)))})


class Level(NamedTuple):
    """How often coverage holds, and over what."""

    alpha: float
    unit: Unit = "episode"
    delta: float | None = None
    proven: float = 1.0  # where episodes share routes

    @property
    def rate(self) -> float:
        return min(round(1 - self.alpha, 12), self.proven)

    def covered(self, span: str) -> str:
        """The opening of every statement of coverage."""
        episode = "a new episode exchangeable with the calibration's"
        if self.unit == "scene":
            episode = "an episode in a new building exchangeable with the calibration's buildings"
        elif self.delta or self.unit == "route" or self.proven < 1:
            episode = "an episode on a new route drawn like the calibration's"
        return f"With probability at least {self.rate:.6g}, in {episode}, the set holds a right action {span}"

    def over(self) -> str:
        if self.unit == "scene":
            return "The probability is an average over calibrations and new buildings; one building can fall short."
        if self.delta:
            return (
                f"That holds for this very calibration with confidence {1 - self.delta:.6g}, if its routes are "
                "independent."
            )
        less = (
            f" It is under {1 - self.alpha:.6g} as episodes share routes." if self.rate < 1 - self.alpha - 1e-9 else ""
        )
        return f"The probability is over both the calibration and the new episode.{less}"


def no_guarantee(why: str, conditions: Conditions) -> Guarantee:
    return Guarantee(kind="none", statement=f"No guarantee: {why}.", conditions=conditions)


def _operator(conditions: Conditions) -> str:
    if conditions.operator_error is None:
        return "an operator who answers as in those runs"
    right = "picks the most probable right action"
    if conditions.answers == "place":
        within = f" within {conditions.pointing_range:g} m" if conditions.pointing_range else ""
        right = f"points at the furthest place in sight{within} on the right way"
    if conditions.operator_error == 0:
        return f"an operator who always {right}"
    return f"an operator who errs at random in {conditions.operator_error:g} of answers, and otherwise {right}"


def under_help(conditions: Conditions) -> str:
    return f"This needs the ask rule of the calibration runs, chosen without their routes, and {_operator(conditions)}."


def provisos(conditions: Conditions, evidence: Evidence | None) -> str:
    """What ends every statement: where it was measured, and any doubt about the logits."""
    said = [f"It was measured {where}, and covers no other setting."] if (where := setting(conditions)) else []
    if evidence and evidence.slips:
        said.append(
            f"The rollouts seem wrongly logged ({', '.join(evidence.slips)}), so it holds only if the robot's logits "
            "and right actions are made in the same way."
        )
    return " ".join(said)


def why_no_arrival(evidence: Evidence | None) -> str:
    """What in the teacher's runs keeps coverage from implying arrival. Empty if nothing does."""
    if evidence is None:
        return ""
    for count, words in (
        (evidence.failed, "the teacher itself did not arrive"),
        (evidence.off_teacher, "the action that was executed was not always the most probable right one"),
    ):
        if count:
            return f"in {count} of the {evidence.episodes} calibration runs {words}"
    return ""


def state_guarantee(level: Level, finite: bool, conditions: Conditions, evidence: Evidence | None) -> Guarantee:
    if not finite:
        return no_guarantee("the threshold is infinite, so every set holds all unmasked actions", conditions)
    if level.unit == "step":
        return no_guarantee("pooled steps are a baseline. The steps of one episode are not exchangeable", conditions)
    covered = level.covered("at every labelled step")
    kind: Kind = "assisted_coverage"
    if conditions.driver != "assisted":
        driven = {"policy": "by the policy alone", "teacher": "by the teacher", None: "as the calibration's were"}
        driver = None if evidence and evidence.off_policy and conditions.driver == "policy" else conditions.driver
        kind, statement = "episode_coverage", f"{covered}, if it is driven {driven[driver]}. {level.over()}"
    elif conditions.steered:
        return no_guarantee(
            "the outcomes of these runs steered their ask rule, so they are not exchangeable", conditions
        )
    elif read_driving_rule(conditions.ask_rule):
        statement = f"{covered}, with help. {level.over()} {under_help(conditions)}"
    else:
        return no_guarantee(
            "these rollouts were steered by an earlier threshold or a rule that they do not record in full, and a new "
            "threshold would steer others. Calibrate on rollouts that name their ask_rule, or that were driven by "
            "the policy or by the teacher",
            conditions,
        )
    made = Guarantee(kind=kind, statement=statement, conditions=conditions, coverage=level.rate)
    return made.saying(after=provisos(conditions, evidence))


def state_certificate(certificate: Certificate, coverage: Guarantee) -> Guarantee:
    """The certificate's statement, followed by that of the sets."""
    conditions = coverage.conditions
    judged = conditions.as_recorded().success
    sets = f"The sets: {coverage.statement}"
    if coverage.kind == "none":
        sets = f"{provisos(conditions, None)} Nothing is claimed for the sets.".lstrip()
    over = f"new routes drawn like the {certificate.routes} that certified it, in the same buildings"
    if certificate.scenes:
        over = f"new buildings drawn like the {certificate.scenes} that certified it; one building can fall short"
    assumed = [
        f"independent {'buildings' if certificate.scenes else 'routes'}",
        "a world that behaves as the one it was certified in",
        "this model and ask rule",
        f"a limit of {conditions.max_steps} steps" if conditions.max_steps else "the same step limit",
    ]
    statement = (
        f"With confidence {1 - certificate.delta:.6g}, the robot succeeds with help at a rate of at least "
        f"{certificate.success:.6g}, averaged over {over}. {_SUCCESS[judged]} Expect about "
        f"{certificate.asks_per_episode:.2f} asks an episode. This assumes {', '.join(assumed)}, and "
        f"{_operator(conditions)}. {sets}"
    )
    success = None if judged == "near_goal" else certificate.success
    changes = {"kind": "certified_success", "statement": statement, "success": success}
    return coverage.model_copy(update=changes)


_SUCCESS: dict[str | None, str] = {
    "stop_near_goal": "Success is choosing STOP near the goal.",
    "reported": "Success is what the world or your own code reported.",
    "near_goal": (
        "That was with ideal motion, and counted any ending near the goal, even without STOP, which the navigator "
        "reports as a failure. Certify again for a guarantee of arrival."
    ),
}
