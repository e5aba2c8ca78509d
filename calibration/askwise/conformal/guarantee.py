"""What a calibration promises, and what is left of that under other conditions."""

from typing import Literal

from askwise.conformal.ask_rules import AskRule
from askwise.errors import InputError
from askwise.files import Record
from askwise.rollouts.conditions import Conditions

Unit = Literal["episode", "step"]
Kind = Literal["episode_coverage", "partial_coverage", "assisted_success", "none"]


class Guarantee(Record):
    kind: Kind
    statement: str
    conditions: Conditions = Conditions()


def _level(alpha: float) -> str:
    return f"With probability at least {1 - alpha:.6g}"


def _none(why: str, conditions: Conditions) -> Guarantee:
    return Guarantee(kind="none", statement=f"No guarantee: {why}.", conditions=conditions)


def state_guarantee(alpha: float, unit: Unit, finite: bool, conditions: Conditions) -> Guarantee:
    if not finite:
        return _none("the threshold is infinite, so every set holds all unmasked actions", conditions)
    if unit == "step":
        return _none("pooled steps are a baseline. The steps of one episode are not exchangeable", conditions)
    if conditions.driver == "assisted":
        return _none(
            "these rollouts were steered by an earlier threshold, and a new one would steer others. "
            "Calibrate on rollouts driven by the policy or by the teacher",
            conditions,
        )
    driven = {"policy": "by the policy alone", "teacher": "by the teacher", None: "as they were"}[conditions.driver]
    statement = (
        f"{_level(alpha)}, the set holds a right action at every labelled step of a new episode that is "
        f"exchangeable with the calibration episodes and driven {driven}. The probability is over both the "
        "calibration and the new episode."
    )
    return Guarantee(kind="episode_coverage", statement=statement, conditions=conditions)


def remaining_guarantee(
    made: Guarantee, alpha: float, rule: AskRule, live: Conditions, allow_other_policy: bool = False
) -> Guarantee:
    """The part of `made` that holds for a run under `live`. Another model is refused unless allowed."""
    then = made.conditions
    if then.policy and live.policy and then.policy != live.policy:
        if not allow_other_policy:
            raise InputError(
                f"the calibration was made for another model ({then.policy[:19]}, and this is {live.policy[:19]}). "
                "Calibrate on this model's rollouts, or give up the guarantee with allow-other-policy."
            )
        return _none("the calibration was made for another model", live)
    if made.kind == "none":
        return made
    if then.action_space and live.action_space and then.action_space != live.action_space:
        return _none(f"calibrated on {then.action_space} actions and run on {live.action_space} actions", live)
    longer = bool(then.max_steps and live.max_steps and live.max_steps > then.max_steps)
    span = f"in the first {then.max_steps} steps" if longer else "at every step"
    covered = f"{_level(alpha)}, in an episode exchangeable with the calibration's, the set holds a right action {span}"

    def left(kind: Kind, statement: str) -> Guarantee:
        return Guarantee(kind=kind, statement=statement, conditions=live)

    if live.driver in (None, then.driver) or (then.driver is None and live.driver != "assisted"):
        return left("partial_coverage", f"{covered}. Later steps were never calibrated.") if longer else made
    if live.driver != "assisted":
        return _none(f"calibrated on runs driven by the {then.driver}, and these are driven by the {live.driver}", live)
    if then.driver != "teacher":
        # Until the first overrule, an assisted run is the unassisted run.
        assumed = "" if then.driver else " This assumes that the policy alone drove the calibration rollouts."
        return left(
            "partial_coverage",
            f"{covered} up to and including the first at which the operator overrules the policy. "
            f"Nothing is guaranteed after that, as the calibration runs had no help.{assumed}",
        )
    shorter = bool(then.max_steps and live.max_steps and live.max_steps < then.max_steps)
    if rule.tau > 1 or longer or shorter:
        return left(
            "partial_coverage",
            f"{covered} for as long as the robot stays on the teacher's path. "
            "Success is guaranteed only at tau 1 and the calibration's step limit.",
        )
    # A covered episode never acts wrongly unasked, so it follows the teacher (KnowNo, Ren et al. 2023).
    return left(
        "assisted_success",
        f"{covered}, so the robot follows the teacher and arrives. This needs an operator who always picks the "
        "most probable right action, and a teacher that arrives within the step limit.",
    )
