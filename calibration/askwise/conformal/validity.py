"""What is left of a calibration's guarantee under other conditions."""

import math

from askwise.conditions import Conditions
from askwise.conformal.asking.rules import DrivingRule, read_driving_rule
from askwise.conformal.calibration import Calibration
from askwise.conformal.differences import differences, in_words
from askwise.conformal.guarantee import Guarantee, Kind, Level, no_guarantee, state_guarantee, under_help
from askwise.errors import InputError


def valid_guarantee(
    calibration: Calibration, rule: DrivingRule, live: Conditions, allow_other_policy: bool = False
) -> Guarantee:
    """What holds for a gate with `rule` in a run under `live`. Another model is refused unless allowed."""
    made = calibration.guarantee
    then = made.conditions
    if then.policy and live.policy and then.policy != live.policy:
        if not allow_other_policy:
            raise InputError(
                f"the calibration was made for another model ({then.policy[:19]}, and this is {live.policy[:19]}). "
                "Calibrate on this model's rollouts, or give up the guarantee with allow-other-policy."
            )
        return no_guarantee("the calibration was made for another model", live)
    if made.kind == "none":
        return made
    found = differences(then, live)
    fatal = [one for one in found if one.cost == "all" or (one.cost == "help" and then.driver == "assisted")]
    if fatal:
        return no_guarantee(in_words(fatal, "certified" if calibration.certificate else "calibrated"), live)
    # Recorded runs may have been steered by another rule than the gate's. A statement must hold for both.
    rules: list[DrivingRule | None] = [rule, read_driving_rule(live.ask_rule)] if live.ask_rule else [rule]
    if then.driver == "assisted":
        left = _calibrated_with_help(calibration, rules, live)
    else:
        left = _calibrated_without_help(calibration, rules, live)
    if left.kind != "none" and (remarks := [one for one in found if one.cost == "remark"]):
        remark = f"It was {in_words(remarks)}, which can move the logits; this assumes that it does not."
        return left.model_copy(update={"statement": f"{left.statement} {remark}"})
    return left


def _level(calibration: Calibration) -> Level:
    return Level(calibration.alpha, calibration.unit, calibration.delta)


def _extra_steps(then: Conditions, live: Conditions) -> int:
    return live.max_steps - then.max_steps if then.max_steps and live.max_steps else 0


def _calibrated_with_help(calibration: Calibration, rules: list[DrivingRule | None], live: Conditions) -> Guarantee:
    made, level = calibration.guarantee, _level(calibration)
    then = made.conditions
    verb = "certified" if calibration.certificate else "calibrated"
    if live.driver not in (None, "assisted"):
        return no_guarantee(f"{verb} on runs with help, and these are driven by the {live.driver}", live)
    drove = read_driving_rule(then.ask_rule)
    if drove is None or any(rule != drove for rule in rules) or live.tau not in (None, drove.settings().get("tau")):
        was = f" ({drove.describe()})" if drove else ""
        return no_guarantee(f"{verb} under another ask rule{was}, which steers the robot along other paths", live)
    if None not in (then.operator_error, live.operator_error) and then.operator_error != live.operator_error:
        return no_guarantee(
            f"{verb} with an operator error rate of {then.operator_error:g}, and here it is {live.operator_error:g}",
            live,
        )
    extra = _extra_steps(then, live)
    if extra == 0:
        return made
    lapsed = f"Success was certified for a limit of {then.max_steps} steps alone" if calibration.certificate else ""
    coverage = state_guarantee(level, math.isfinite(calibration.threshold), then)
    if coverage.kind == "none":
        return no_guarantee(f"{lapsed.lower()}, and the threshold is infinite", live)
    kind, statement = coverage.kind, coverage.statement  # a run that is cut short is the start of a full one
    if extra > 0:
        kind = "partial_coverage"
        statement = (
            f"{level.covered(f'in the first {then.max_steps} steps')}, with help. Later steps were never calibrated. "
            f"{level.over()} {under_help(then)}"
        )
    return Guarantee(kind=kind, statement=f"{lapsed}. {statement}" if lapsed else statement, conditions=live)


def _calibrated_without_help(calibration: Calibration, rules: list[DrivingRule | None], live: Conditions) -> Guarantee:
    made, level = calibration.guarantee, _level(calibration)
    then = made.conditions
    extra = _extra_steps(then, live)
    covered = level.covered(f"in the first {then.max_steps} steps" if extra > 0 else "at every step")

    def left(kind: Kind, statement: str) -> Guarantee:
        return Guarantee(kind=kind, statement=f"{statement} {level.over()}", conditions=live)

    if live.driver in (None, then.driver) or (then.driver is None and live.driver != "assisted"):
        return left("partial_coverage", f"{covered}. Later steps were never calibrated.") if extra > 0 else made
    if live.driver != "assisted":
        return no_guarantee(
            f"calibrated on runs driven by the {then.driver}, and these are driven by the {live.driver}", live
        )
    if then.driver != "teacher":
        # Until the first overrule, an assisted run is the unassisted run.
        assumed = "" if then.driver else " This assumes that the policy alone drove the calibration rollouts."
        return left(
            "partial_coverage",
            f"{covered} up to and including the first at which the operator overrules the policy. "
            f"Nothing is guaranteed after that, as the calibration runs had no help.{assumed}",
        )
    careful = all(rule and rule.asks_at_every_choice(calibration.method, calibration.threshold) for rule in rules)
    if not careful or (live.tau or 0) > 1 or extra or live.operator_error or live.steered:
        return left(
            "partial_coverage",
            f"{covered} for as long as the robot stays on the teacher's path. Success is guaranteed only at tau 1 on "
            "this calibration's sets, with its step limit and a faultless operator.",
        )
    # A covered episode never acts wrongly unasked, so it follows the teacher (KnowNo, Ren et al. 2023).
    return left(
        "assisted_success",
        f"{covered}, so the robot follows the teacher and arrives. This needs an operator who always picks the "
        "most probable right action, and a teacher that arrives within the step limit.",
    )
