"""The current guarantee: what is left of a calibration's under the live conditions and any alarm.

The command, the reports, the navigator, the console and the journal all show what `Validity.current` gives. It is
worked out afresh from the file's facts, so that an older file's own sentence is never repeated unchecked.
"""

import math
from collections.abc import Sequence

from askwise.conditions import Conditions
from askwise.conformal.asking.rules import DrivingRule, read_driving_rule
from askwise.conformal.calibration import Calibration
from askwise.conformal.differences import differences, in_words
from askwise.conformal.evidence import proven_coverage, route_sizes
from askwise.conformal.guarantee import (
    Guarantee,
    Kind,
    Level,
    no_guarantee,
    provisos,
    state_certificate,
    state_guarantee,
    under_help,
    why_no_arrival,
)
from askwise.errors import Cautions, InputError, warn
from askwise.rollouts.names import Names

DRIFTED = "the drift monitor finds these episodes unlike the calibration's"
_Rules = list[DrivingRule | None]


class Validity:
    def __init__(self, calibration: Calibration) -> None:
        self._calibration, self._then, sample = calibration, calibration.guarantee.conditions, calibration.sample
        self._certificate, self._evidence = calibration.certificate, calibration.evidence
        self._verb = "certified" if self._certificate else "calibrated"
        names = Names(sample.episodes, sample.scenes, sample.routes)
        shared = route_sizes(names) if calibration.unit == "episode" and calibration.delta is None else None
        proven = proven_coverage(shared, len(names), calibration.rank) if shared else 1.0
        self._level = Level(calibration.alpha, calibration.unit, calibration.delta, proven)
        self._sets = state_guarantee(self._level, math.isfinite(calibration.threshold), self._then, self._evidence)
        named = {scene for scene in sample.scenes if scene}
        # With a building for each route, a new route was in a new building all along.
        self._scene_a_route = len(named) > 1 and len(named) > names.route_numbers().max()
        self._buildings = named.union(self._certificate.buildings if self._certificate else ())

    def current(
        self,
        rule: DrivingRule,
        live: Conditions,
        allow_other_policy: bool = False,
        scenes: Sequence[str] = (),
        alarm: str = "",
    ) -> Guarantee:
        """What holds for a gate with `rule`. Another model is refused unless allowed."""
        then = self._then
        if then.policy and live.policy and then.policy != live.policy:
            if not allow_other_policy:
                raise InputError(
                    f"the calibration was made for another model ({then.policy[:19]}, and this is {live.policy[:19]}). "
                    "Calibrate on this model's rollouts, or give up the guarantee with allow-other-policy."
                )
            return no_guarantee("the calibration was made for another model", live)
        if alarm:
            return no_guarantee(alarm, live)
        if self._calibration.guarantee.kind == "none":
            return self._calibration.guarantee
        found = differences(then, live)
        if fatal := [one for one in found if one.cost == "all" or (one.cost == "help" and then.driver == "assisted")]:
            return no_guarantee(f"{in_words(fatal, self._verb)}, which that did not cover", live)
        # Recorded runs may have been steered by another rule than the gate's. A statement must hold for both.
        rules: _Rules = [rule, read_driving_rule(live.ask_rule)] if live.ask_rule else [rule]
        if then.driver == "assisted":
            left = self._with_help(rules, live)
        else:
            left = self._without_help(rules, live, {one.key for one in found})
        if left.kind == "none":
            return left
        if remarks := [one for one in found if one.cost == "remark"]:
            if moved := [one for one in remarks if one.key in ("provider", "precision")]:
                mend = "`askwise policy check --calibration` counts the decisions that this changes."
                warn(f"the policy was {in_words(moved)}, which can move its logits. {mend}", "other_device")
            left = left.saying(
                after=f"It was {in_words(remarks)}, and assumes that this leaves the logits as they were."
            )
        if live.policy and not then.policy:
            left = left.saying(after="The calibration names no model, so this assumes that it was made for this one.")
        if self._elsewhere(live, scenes):
            left = left.saying(before="These are other buildings, which the guarantee does not cover. In its own:")
        return left

    def cautions(self, current: Guarantee, live: Conditions, scenes: Sequence[str]) -> Cautions:
        """Warnings of what these runs have lost of the file's guarantee."""
        found = Cautions()
        if current.kind == "none":
            if current != self._calibration.guarantee:
                found.add(current.statement, "no_guarantee")
        elif (others := self._elsewhere(live, scenes)) and not (live.scenes and live.scenes == self._then.scenes):
            found.add(
                f"{len(others)} of these {len(set(scenes))} scenes, such as {min(others)}, are not among those that it "
                f"was {self._verb} in. The guarantee is for new routes in those buildings, and --unit scene gives one "
                "for new buildings of their kind.",
                "other_scenes",
            )
        return found

    def _elsewhere(self, live: Conditions, scenes: Sequence[str]) -> set[str]:
        """The unknown scenes, if most runs are in them and the guarantee is not about new buildings."""
        for_new = self._calibration.unit == "scene" or self._scene_a_route
        if not self._buildings or (for_new and (self._then.scenes or not live.scenes)):
            return set()
        others = [scene for scene in scenes if scene not in self._buildings]
        return set(others) if 2 * len(others) > len(scenes) and self._calibration.unit != "scene" else set()

    def _extra_steps(self, live: Conditions) -> int:
        return live.max_steps - self._then.max_steps if self._then.max_steps and live.max_steps else 0

    def _left(self, kind: Kind, statement: str, live: Conditions) -> Guarantee:
        rate = self._level.rate
        success = rate if kind == "assisted_success" else None
        left = Guarantee(kind=kind, statement=statement, conditions=live, coverage=rate, success=success)
        if live.max_steps and not self._then.max_steps:
            left = left.saying(after="It assumes the step limit of the calibration runs, which they do not record.")
        return left.saying(after=provisos(self._then, self._evidence))

    def _with_help(self, rules: _Rules, live: Conditions) -> Guarantee:
        then, verb, sets = self._then, self._verb, self._sets
        if live.driver not in (None, "assisted"):
            return no_guarantee(f"{verb} on runs with help, and these are driven by the {live.driver}", live)
        drove = read_driving_rule(then.ask_rule)
        if drove is None or any(rule != drove for rule in rules) or live.tau not in (None, drove.settings().get("tau")):
            was = f" ({drove.describe()})" if drove else ""
            return no_guarantee(f"{verb} under another ask rule{was}, which steers the robot along other paths", live)
        if None not in (then.operator_error, live.operator_error) and then.operator_error != live.operator_error:
            rates = f"{then.operator_error:g}, and here it is {live.operator_error:g}"
            return no_guarantee(f"{verb} with an operator error rate of {rates}", live)
        if not (extra := self._extra_steps(live)):
            return state_certificate(self._certificate, sets) if self._certificate else sets
        lapsed = f"Success was certified for a limit of {then.max_steps} steps alone" if self._certificate else ""
        if sets.kind == "none":
            return no_guarantee(f"{lapsed.lower()}, and nothing is claimed for the sets", live)
        left = sets.model_copy(update={"conditions": live})  # a run that is cut short is the start of a full one
        if extra > 0:
            covered = self._level.covered(f"in the first {then.max_steps} steps")
            statement = f"{covered}, with help. Later steps were never calibrated. {self._level.over()}"
            left = self._left("partial_coverage", f"{statement} {under_help(then)}", live)
        return left.saying(before=lapsed and f"{lapsed}.")

    def _without_help(self, rules: _Rules, live: Conditions, differing: set[str]) -> Guarantee:
        then, evidence, level, extra = self._then, self._evidence, self._level, self._extra_steps(live)
        every = "at every labelled step" if evidence and evidence.unlabelled else "at every step"
        covered = level.covered(f"in the first {then.max_steps} steps" if extra > 0 else every)

        def partial(rest: str) -> Guarantee:
            return self._left("partial_coverage", f"{covered}{rest} {level.over()}", live)

        if live.driver in (None, then.driver) or (then.driver is None and live.driver != "assisted"):
            return partial(". Later steps were never calibrated.") if extra > 0 else self._sets
        if live.driver != "assisted":
            drivers = f"the {then.driver}, and these are driven by the {live.driver}"
            return no_guarantee(f"calibrated on runs driven by {drivers}", live)
        if then.driver != "teacher":
            if evidence and evidence.off_policy:
                return no_guarantee("the calibration runs did not take the policy's best action, as a robot does", live)
            # Until the first overrule, an assisted run is the unassisted run.
            assumed = "" if then.driver else " This assumes that the policy alone drove the calibration rollouts."
            acts = "points at a place" if live.answers == "place" else "overrules the policy"
            return partial(
                f" up to and including the first at which the operator {acts}. "
                f"Nothing is guaranteed after that, as the calibration runs had no help.{assumed}"
            )
        on_path = " for as long as the robot stays on the teacher's path."
        if why := why_no_arrival(evidence):
            return partial(f"{on_path} Arrival is not guaranteed, as {why}.")
        method, threshold = self._calibration.method, self._calibration.threshold
        careful = all(rule and rule.asks_at_every_choice(method, threshold) for rule in rules) and (live.tau or 0) <= 1
        if not careful or extra or live.operator_error or differing & {"answers", "stuck_asks", "steered"}:
            return partial(
                f"{on_path} Success is guaranteed only at tau 1 on this calibration's sets, with its step limit and a "
                "faultless operator who picks one step at a time."
            )
        # A covered episode never acts wrongly unasked, so it follows the teacher (KnowNo, Ren et al. 2023).
        unchecked = ""
        if evidence is None or evidence.unknown_action:
            unchecked = " It assumes that the calibration runs took that action too, which they do not record."
        if evidence and evidence.unlabelled:
            unchecked += (
                f" In {evidence.unlabelled} of those runs a step has no teacher, so it also assumes that the policy's "
                "own choice is right at every such step."
            )
        arrives = "which the calibration runs do not record"
        if evidence and not evidence.unknown_arrival:
            arrives = f"as it did in all {evidence.episodes} calibration runs that count"
        return self._left(
            "assisted_success",
            f"{covered}, so the robot follows the teacher and arrives. This needs a teacher that always arrives within "
            f"the step limit, {arrives}, and an operator who always picks the most probable right action.{unchecked} "
            f"{level.over()}",
            live,
        )
