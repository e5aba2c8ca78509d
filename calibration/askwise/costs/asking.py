"""Asking for help as a decision with costs: the score is the policy's doubt, and positive is a wrong top action."""

import math

import numpy as np

from askwise.conformal.asking.rules import ConfidenceRule, Situation
from askwise.conformal.calibration import Calibration
from askwise.conformal.guarantee import no_guarantee
from askwise.conformal.scores import in_set
from askwise.costs.cases import Cases, Meaning
from askwise.costs.saved import CostThreshold
from askwise.errors import InputError
from askwise.rollouts.data import Rollouts


def doubt(probabilities: np.ndarray) -> np.ndarray:
    """The policy's doubt, 1 - max p, along the last axis. `ConfidenceRule` computes the same."""
    return np.asarray(np.maximum(1 - probabilities.max(axis=-1), 0))


def rollout_cases(
    rollouts: Rollouts, group: str = "route", calibration: Calibration | None = None, source: str = "the rollouts"
) -> Cases:
    """Turn each labelled step into a case.

    Its score is the policy's doubt, and it is positive if the top action is wrong.

    Args:
        rollouts: The recorded episodes.
        group: "route" or "scene". The steps of one group are not taken as independent.
        calibration: If given, its ask rule is judged on the same steps, for comparison.
        source: What messages call the rollouts.
    """
    cautions = rollouts.slips.cautions()
    if rollouts.label_bias:
        if rollouts.audited is None or not rollouts.audited.any():
            raise InputError(f"{source}: {rollouts.label_bias}")
        cautions.add(
            f"{source}: only its {rollouts.audited.sum()} audited episodes are used, as a fair sample.",
            "audited_only",
        )
        rollouts = rollouts.select(rollouts.audited)
    rows = rollouts.labelled
    if not rows.any():
        raise InputError(f"{source}: no step has a teacher. Give each step the index of its right action as 'teacher'.")
    if not rows.all():
        cautions.add(f"{source}: {(~rows).sum()} of {len(rows)} steps have no teacher, and are left out.", "unlabelled")
    if rollouts.training_scenes:
        cautions.add(
            f"{source}: the policy was trained on {len(rollouts.training_scenes)} of these scenes. "
            "Expect more wrong steps in new buildings.",
            "training_scenes",
        )
    probabilities, policy = rollouts.probabilities, rollouts.conditions.policy
    wrong = ~rollouts.right[np.arange(len(rows)), probabilities.argmax(axis=1)]
    meaning = Meaning(score="doubt", positive="the top action is wrong", is_doubt=True, policy=policy)
    rivals = _asks(calibration, rollouts) if calibration else {}
    cases = Cases(
        doubt(probabilities)[rows],
        wrong[rows],
        meaning,
        source,
        rivals={name: asks[rows] for name, asks in rivals.items()},
        cautions=tuple(cautions),
    )
    names = np.array(_group_names(rollouts, group, source), dtype=object)
    return cases.grouped(names.repeat(rollouts.lengths)[rows].tolist(), group)


def _group_names(rollouts: Rollouts, group: str, source: str) -> list[str | None]:
    if group == "route":
        return [name.route or f"episode {index} of {source}" for index, name in enumerate(rollouts.names)]
    if group != "scene":
        raise InputError(f"{source}: rollouts are grouped by route or scene, not by '{group}'.")
    if unnamed := [name.episode for name in rollouts.names if name.scene is None]:
        raise InputError(f"{source}: episode {unnamed[0]} names no scene. Name it, or group by route.")
    return [name.scene for name in rollouts.names]


def _check_policy(calibration: Calibration, policy: str | None) -> None:
    made_for = calibration.guarantee.conditions.policy
    if made_for and policy and made_for != policy:
        raise InputError(
            f"the calibration was made for another model ({made_for[:19]}) than the rollouts' ({policy[:19]}). "
            "Calibrate on this model's rollouts."
        )


def _asks(calibration: Calibration, rollouts: Rollouts) -> dict[str, np.ndarray]:
    _check_policy(calibration, rollouts.conditions.policy)
    rule = calibration.ask_rule
    if "history" in rule.needs:
        raise InputError(
            "the calibration's fitted rule depends on the operator's answers, so it cannot be replayed on rollouts. "
            "Give one from `askwise calibrate`, and compare the fitted rule with `askwise rollout --calibration`."
        )
    sizes = in_set(calibration.method.score_rollouts(rollouts), calibration.threshold).sum(axis=1)
    asks = rule.asks(Situation(rollouts.probabilities, rollouts.valid, rollouts.step_numbers, sizes))
    encp = "sets" in rule.needs and calibration.unit != "step"
    name = f"ENCP, alpha {calibration.alpha:g}" if encp else "the calibration"
    return {f"{name}, {rule.describe()}": asks}


def with_cost_rule(calibration: Calibration, result: CostThreshold) -> Calibration:
    """A copy of a calibration that has the same prediction sets, and asks by a cost-based threshold.

    Coverage without help does not depend on the ask rule, so that guarantee stays, and `Gate.guarantee` says what is
    left of it with help. A certificate, or a guarantee from assisted episodes, was made for the old rule and is
    dropped.

    Args:
        calibration: The calibration whose sets are kept.
        result: A threshold that was selected from `rollout_cases`.
    """
    if not result.meaning.is_doubt:
        raise InputError("this threshold is not on a policy's doubt, so it is no ask rule. Select it from rollouts.")
    _check_policy(calibration, result.meaning.policy)
    guarantee, conditions = calibration.guarantee, calibration.guarantee.conditions
    if conditions.driver == "assisted":
        guarantee = no_guarantee("cost_rule", conditions)
    cut = {"always": 0.0, "never": math.inf}.get(result.rule, result.choice.threshold)
    changes = {"ask_rule": ConfidenceRule(doubt=cut), "guarantee": guarantee, "certificate": None}
    return calibration.model_copy(update=changes)
