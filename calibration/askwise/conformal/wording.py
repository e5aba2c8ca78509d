"""The one place where the codes of a guarantee become sentences. No code reads these sentences.

Each code has a template, or a function, of its clause's facts.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from askwise.conditions import RETIRED_LOOK

if TYPE_CHECKING:
    from askwise.conformal.guarantee import Clause, Guarantee

_Words = str | Callable[..., str]


def _either(yes: str, no: str) -> Callable[[Any], str]:
    return lambda value: yes.format(value) if value else no


def _look(name: str) -> str:
    gone = " (which is gone from this release)" if name == RETIRED_LOOK else ""
    return f"in scenes with the look '{name}'{gone}"


# Each completes "it was calibrated ..." and "but here it runs ...".
CONDITIONS: dict[str, Callable[[Any], str]] = {
    "action_space": "on {} actions".format,
    "turn_degrees": "with turns of {:g} degrees".format,
    "world": "in the {} world".format,
    "scenes": "in {}".format,
    "look": _look,
    "motion": {
        "ideal": "with ideal motion",
        "robot": "with the robot's own control",
        "nav2": "with Nav2 driving",
    }.__getitem__,
    "control": {
        "unmapped": "with an earlier release's control, which took unseen space for free",
        "mapped": "with the control that keeps a map",
        "blind": "with a driver that reads no sensor",
    }.__getitem__,
    "looking": {"stops": "with a stop for each view", "turning": "with looks while turning"}.__getitem__,
    "clear_start": "with {:g} m declared clear at the start".format,
    "no_drops": _either("with a floor declared free of drops", "with a floor that must be seen"),
    "laser_is_enough": _either("with the laser declared enough", "with heights that must be seen"),
    "teacher": {
        "shortest": "with a teacher that takes the shortest way",
        "reference": "with a teacher that follows the reference route",
        "person": "with a person as the teacher",
    }.__getitem__,
    "answers": {"step": "with answers that pick one step", "place": "with answers that point at a place"}.__getitem__,
    "pointing_range": _either("with places up to {:g} m away", "with places as far as one sees"),
    "stuck_asks": _either("with asks when stuck", "without asks when stuck"),
    "pacing_asks": _either("with pacing asks set to {}", "without pacing asks"),
    "steered": _either("with a rule that outcomes steer", "with a fixed rule"),
    "proposals": "with {} proposals a step".format,
    "provider": "on {}".format,
    "precision": "in {} arithmetic".format,
}


def _described(conditions: Mapping[str, Any]) -> str:
    *earlier, last = [CONDITIONS[key](value) for key, value in conditions.items()] or [""]
    return f"{', '.join(earlier)} and {last}" if earlier else last


def _other_conditions(made: str, then: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    return f"it was {made} {_described(then)}, but here it runs {_described(now)}"


_EPISODES = {
    "episode": "a new episode like the calibration's",
    "route": "an episode on a new route like the calibration's",
    "scene": "an episode in a new building like the calibration's",
}
_SPANS = {
    "labelled": "at every labelled step",
    "every": "at every step",
    "first": "in the first {steps} steps",
}
_SPANS |= {
    f"{span}_until_wrong": f"{words}, up to and including the policy's first wrong step"
    for span, words in _SPANS.items()
}
_PROVISOS = {
    "policy": ", if it is driven by the policy alone",
    "teacher": ", if it is driven by the teacher",
    "alike": ", if it is driven as the calibration's were",
    "helped": ", with help",
    "overruled": ", up to and including the first at which the operator overrules the policy",
    "pointed": ", up to and including the first at which the operator points at a place",
    "asked": ", up to and including the first at which the robot asks",
    "unless_overruled": ", unless the operator has overruled a right step before that",
    "unless_asked": ", unless somebody has chosen a step for the policy before that",
    "unless_pointed": ", unless the operator has pointed at a place before that",
    "on_path": ", for as long as the robot stays on the teacher's path",
    "arrives": ", so the robot follows the teacher and arrives",
    "": "",
}


def _coverage(rate: float, over: str, span: str, proviso: str, steps: int | None = None) -> str:
    where = _SPANS[span].format(steps=steps)
    return (
        f"With probability at least {rate:.6g}, in {_EPISODES[over]}, the set holds a right action "
        f"{where}{_PROVISOS[proviso]}."
    )


def _certified(success: float, confidence: float, routes: int, scenes: int | None, asks: float) -> str:
    over = f"new routes drawn like the {routes} that certified it, in the same buildings"
    if scenes:
        over = f"new buildings drawn like the {scenes} that certified it"
    return (
        f"With confidence {confidence:.6g}, the robot succeeds with help at a rate of at least {success:.6g}, "
        f"averaged over {over}. Expect about {asks:.2f} asks an episode."
    )


def _steered(
    target: float, trips: int, bound: float, missing: int, share: float, confidence: float, expired: int = 0
) -> str:
    aim = f"The ask rule is steered towards a success rate of {target:.6g} in the long run."
    if not trips:
        return f"No trip has ended yet. {aim}"
    counted = "the one trip" if trips == 1 else f"the {trips} trips"
    past = f"Of {counted} so far, at least {math.floor(bound * 1000 + 1e-9) / 10:g}% arrived"
    if share < 1:
        past += f", with confidence {confidence:g}, as only a random {share * 100:.3g}% get a verdict"
    unknown = [f"the {missing} whose verdict has not come"] if missing else []
    if expired:
        unknown.append(f"the {expired} whose request for help expired")
        aim = f"{aim.removesuffix('.')}, over the trips whose requests were answered."
    if unknown:
        past += f", counting as failed {' and '.join(unknown)}"
    return f"{past}. {aim}"


_CLAIMS: dict[str, _Words] = {"coverage": _coverage, "certified": _certified, "steered": _steered}

# Why nothing is promised. Each completes "No guarantee: ...".
_VOIDS: dict[str, _Words] = {
    "infinite_threshold": "the threshold is infinite, so every set holds all unmasked actions",
    "one_proposal": "the policy gives one proposal a step, which does not rank the other actions. Certify or steer it",
    "pooled_steps": "pooled steps are only a baseline, since the steps of one episode are not exchangeable",
    "steered_runs": "the outcomes of these episodes steered their ask rule, so they are not exchangeable",
    "memory": "the robot remembers earlier trips, so its trips are not exchangeable",
    "unrecorded_rule": "these rollouts were steered by an earlier threshold or a rule that they do not record in full, "
    "and a new threshold would steer others. Calibrate on rollouts that name their ask_rule, or that were driven by "
    "the policy or by the teacher",
    "cost_rule": "the cost-based rule replaced the ask rule that steered the calibration episodes. Record "
    "episodes with this file, and calibrate on those",
    "no_labels": "no labels have calibrated the sets yet, so each lists every action",
    "on_trial": "the rule is on trial",
    "stated_in_file": "{reason}",
    "incomplete_file": lambda keys: (
        f"the calibration file lacks {', '.join(keys)}, so what it assumed is not known. Calibrate again"
    ),
    "not_configured": "the navigator is not configured",
    "other_policy": "the calibration was made for another model",
    "drift": "the drift monitor finds these episodes unlike the calibration's",
    "alarm": "{reason}",
    "taken_over": "a person took this episode over",
    "other_conditions": _other_conditions,
    "other_driver": "it was {made} on episodes driven by the {then}, and these are driven by the {now}",
    "without_help": "it was {made} on episodes with help, and these are driven by the {now}",
    "other_rule": lambda made, rule: (
        f"it was {made} under another ask rule{f' ({rule})' if rule else ''}, which steers the robot along other paths"
    ),
    "rule_not_named": "these rollouts do not say that the calibration's ask rule steered them",
    "other_error_rate": "it was {made} with an operator error rate of {then:g}, and here it is {now:g}",
    "other_step_limit": "success was certified for a limit of {steps} steps alone, and nothing is claimed for the sets",
    "sampled_actions": "the calibration episodes did not take the policy's best action, as a robot does",
}

# Why a promise that holds elsewhere does not hold here. These come before the claim, with its new opening.
_EXCLUSIONS = {
    "other_scenes": "The guarantee does not cover these buildings, since it was {made} in others. To cover new "
    "buildings, use `--unit scene`.",
    "refuted": "These episodes fall short of the guarantee, so do not rely on it for them.",
}
_AFTER_EXCLUSION = {
    "other_scenes": "For its own buildings, it says:",
    "refuted": "The guarantee that they refute is:",
}

# Why less is promised than could be. These follow the claim.
_LIMITS: dict[str, _Words] = {
    "later_steps": "Later steps were never calibrated.",
    "helped_span": "Nothing is guaranteed after that step.",
    "certificate_lapsed": "Success was certified for a limit of {steps} steps alone.",
    "certificate_steered": "The certificate does not hold for a steered rule.",
    "calibrated_without_help": "Nothing is guaranteed after that, as the calibration episodes had no help.",
    "teacher_failed": "Arrival is not guaranteed, as in {count} of the {episodes} calibration episodes the teacher "
    "itself did not arrive.",
    "teacher_strayed": "Arrival is not guaranteed, as in {count} of the {episodes} calibration episodes the action "
    "that was executed was not always the most probable right one.",
    "own_moves": "Arrival is not guaranteed, as a set covers only the way in which a proposal sets out.",
    "not_tau_1": "Success is guaranteed only at tau 1 on this calibration's sets, with its step limit and a faultless "
    "operator who picks one step at a time.",
    "beyond_help": "{warning}",
}


def _operator(error_rate: float | None, answers: str | None, reach: float | None) -> str:
    if error_rate is None:
        return "The operator answers as in those episodes."
    right = "picks the most probable right action"
    if answers == "place":
        within = f" within {reach:g} m" if reach else ""
        right = f"points at the furthest place in sight{within} on the right way"
    if error_rate == 0:
        return f"The operator always {right}."
    return f"The operator errs at random in {error_rate:g} of answers, and otherwise {right}."


def _teacher_arrives(episodes: int | None) -> str:
    seen = f"as it did in all {episodes} calibration episodes that count" if episodes else None
    evidence = seen or "which the calibration episodes do not record"
    return f"The teacher always arrives within the step limit, {evidence}."


_ASSUMPTIONS: dict[str, _Words] = {
    "exchangeable": "The new {unit} could as well have been one of the calibration's (exchangeability).",
    "independent": "The {unit}s are independent, and new ones are drawn like them.",
    "setting": lambda conditions: f"It runs as it was measured: {_described(conditions)}.",
    "unrecorded_setting": lambda keys: (
        f"These episodes have the same {' and '.join(keys)} as the calibration episodes, which do not name theirs."
    ),
    "same_world": "The world behaves as the one that it was certified in.",
    "same_model_and_rule": "The model and the ask rule stay as they are.",
    "same_rule": "The robot asks by the rule of the calibration episodes, which was chosen without their routes.",
    "step_limit": "An episode has at most {steps} steps.",
    "unrecorded_step_limit": "The step limit is that of the calibration episodes, which they do not record.",
    "operator": _operator,
    "policy_drove": "The policy alone drove the calibration rollouts, which name no driver.",
    "teacher_arrives": _teacher_arrives,
    "teacher_took_best": "The calibration episodes took that action too, which they do not record.",
    "unlabelled_steps": "The policy's own choice is right at every step with no teacher, which {count} of the "
    "calibration episodes have.",
    "logged_alike": lambda slips: (
        "The robot's logits and right actions are made as the rollouts' were, which seem wrongly logged "
        f"({', '.join(slips)})."
    ),
    "same_logits": lambda then, now: (
        f"The logits stay as they were, though it was calibrated {_described(then)} and runs {_described(now)}."
    ),
    "unnamed_in_file": "The calibration, which names no model, was made for this one.",
    "unnamed_policy": "The policy, which gives no name, is the one that was calibrated.",
    "true_verdicts": "The verdicts are true.",
}

_NOTES: dict[str, _Words] = {
    "marginal": "The probability is an average over calibrations, and one of them can be less lucky than another.",
    "shared_routes": "It is below {nominal:.6g} because some calibration episodes share a route.",
    "over_buildings": "It is an average over new buildings, and one building can fall short.",
    "this_calibration": "It holds for this very calibration with confidence {confidence:.6g}.",
    "this_file": "This very file's sets cover at least {rate:.6g}, with confidence {confidence:.6g}.",
    "success_by_stop": "An episode succeeds if it ends with STOP near the goal.",
    "success_as_reported": "Success is what the world or your own code reported.",
    "success_without_stop": "Any ending near the goal counted as success, even without STOP, which the navigator "
    "reports as a failure. Certify again for a guarantee of arrival.",
    "past_trips": "This is a rate over past trips. It is not the chance that the next one arrives.",
    "help_must_suffice": "The target is reached only if asking at every step reaches it.",
}
_ALL = _CLAIMS | _VOIDS | _EXCLUSIONS | _LIMITS | _ASSUMPTIONS | _NOTES


def sentence(clause: "Clause") -> str:
    """One clause in words."""
    words = _ALL[clause.code]
    return words.format(**clause.facts) if isinstance(words, str) else words(**clause.facts)


def statement(guarantee: "Guarantee") -> str:
    """A whole guarantee in words, followed by what it promises of the prediction sets."""
    lines = [f"No guarantee: {_why_none(guarantee)}."] if guarantee.claim is None else _lines(guarantee, ())
    sets = guarantee.sets
    if sets and sets.claim is None:
        lines.append(f"The sets carry no guarantee: {_why_none(sets)}.")
    elif sets:
        lines += ["", "For the prediction sets:", *_lines(sets, (*guarantee.assumptions, *guarantee.notes))]
    return "\n".join(lines)


def _why_none(guarantee: "Guarantee") -> str:
    return "; ".join(map(sentence, guarantee.losses)) or "none is stated"


def _lines(guarantee: "Guarantee", said: Sequence["Clause"]) -> list[str]:
    """The result, the assumptions and the notes, without the clauses that were `said` above."""
    assert guarantee.claim
    excluding = [loss for loss in guarantee.losses if loss.code in _EXCLUSIONS]
    lines = [sentence(loss) for loss in excluding]
    if excluding:
        lines.append(_AFTER_EXCLUSION[excluding[-1].code])
    limits = [loss for loss in guarantee.losses if loss.code not in _EXCLUSIONS]
    lines.append(" ".join(map(sentence, [guarantee.claim, *limits])))
    if assumptions := [one for one in guarantee.assumptions if one not in said]:
        lines.append("This also assumes:" if said else "This assumes:")
        lines += [f"- {sentence(one)}" for one in assumptions]
    if notes := [one for one in guarantee.notes if one not in said]:
        lines += map(sentence, notes)
    return lines
