"""What a calibration promises."""

from typing import Literal, NamedTuple

from askwise.conditions import Conditions
from askwise.conformal.asking.rules import read_driving_rule
from askwise.conformal.certificate import Certificate
from askwise.io.files import Record

Unit = Literal["episode", "step", "scene"]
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
    kind: Kind
    statement: str
    conditions: Conditions = Conditions()


class Level(NamedTuple):
    """How often coverage holds, and over what."""

    alpha: float
    unit: Unit = "episode"
    delta: float | None = None

    def covered(self, span: str) -> str:
        """The opening of every statement of coverage."""
        episode = "a new episode exchangeable with the calibration's"
        if self.unit == "scene":
            episode = "an episode in a new building exchangeable with the calibration's buildings"
        elif self.delta:
            episode = "an episode on a new route drawn like the calibration's"
        return f"With probability at least {1 - self.alpha:.6g}, in {episode}, the set holds a right action {span}"

    def over(self) -> str:
        if self.unit == "scene":
            return "The probability is an average over calibrations and new buildings; one building can fall short."
        if self.delta:
            return (
                f"That holds for this very calibration with confidence {1 - self.delta:.6g}, if its routes are "
                "independent."
            )
        return "The probability is over both the calibration and the new episode."


def no_guarantee(why: str, conditions: Conditions) -> Guarantee:
    return Guarantee(kind="none", statement=f"No guarantee: {why}.", conditions=conditions)


def _operator(conditions: Conditions) -> str:
    if conditions.operator_error is None:
        return "an operator who answers as in those runs"
    if conditions.operator_error == 0:
        return "an operator who always picks the most probable right action"
    return (
        f"an operator who picks a wrong action at random in {conditions.operator_error:g} of answers, and otherwise "
        "the most probable right one"
    )


def under_help(conditions: Conditions) -> str:
    return f"This needs the ask rule of the calibration runs, chosen without their routes, and {_operator(conditions)}."


def state_guarantee(level: Level, finite: bool, conditions: Conditions) -> Guarantee:
    if not finite:
        return no_guarantee("the threshold is infinite, so every set holds all unmasked actions", conditions)
    if level.unit == "step":
        return no_guarantee("pooled steps are a baseline. The steps of one episode are not exchangeable", conditions)
    covered = level.covered("at every labelled step")
    if conditions.driver != "assisted":
        driven = {"policy": "by the policy alone", "teacher": "by the teacher", None: "as the calibration's were"}
        statement = f"{covered}, if it is driven {driven[conditions.driver]}. {level.over()}"
        return Guarantee(kind="episode_coverage", statement=statement, conditions=conditions)
    if not read_driving_rule(conditions.ask_rule):
        return no_guarantee(
            "these rollouts were steered by an earlier threshold or a rule that they do not record in full, and a new "
            "threshold would steer others. Calibrate on rollouts that name their ask_rule, or that were driven by "
            "the policy or by the teacher",
            conditions,
        )
    statement = f"{covered}, with help. {level.over()} {under_help(conditions)}"
    return Guarantee(kind="assisted_coverage", statement=statement, conditions=conditions)


def state_certificate(certificate: Certificate, coverage: Guarantee) -> Guarantee:
    """The certificate's statement, followed by that of the sets."""
    conditions = coverage.conditions
    sets = "Nothing is claimed for the sets." if coverage.kind == "none" else f"The sets: {coverage.statement}"
    over = f"new routes drawn like the {certificate.routes} that certified it, in the same buildings"
    if certificate.scenes:
        over = f"new buildings drawn like the {certificate.scenes} that certified it; one building can fall short"
    statement = (
        f"With confidence {1 - certificate.delta:.6g}, the robot succeeds with help at a rate of at least "
        f"{certificate.success:.6g}, averaged over {over}. Expect about {certificate.asks_per_episode:.2f} asks an "
        f"episode. This assumes independent {'buildings' if certificate.scenes else 'routes'}, a world that behaves "
        f"as the simulated one, this model and ask rule, a limit of "
        f"{conditions.max_steps} steps, and {_operator(conditions)}. {sets}"
    )
    return Guarantee(kind="certified_success", statement=statement, conditions=conditions)
