"""The current guarantee: what is left of a calibration's under the live conditions and any alarm.

The command, the reports, the navigator, the console and the journal all show what `Validity.current` gives. It is
worked out afresh from the file's facts.
"""

import math
from collections.abc import Sequence

from askwise.conditions import RETIRED_LOOK, Conditions
from askwise.conformal.asking.rules import DrivingRule, read_driving_rule
from askwise.conformal.calibration import Calibration
from askwise.conformal.claims import (
    coverage,
    operator,
    state_certificate,
    state_guarantee,
    through_first_wrong_step,
    why_no_arrival,
)
from askwise.conformal.differences import Difference, differences, sides
from askwise.conformal.guarantee import Clause, Guarantee, Kind, clause, no_guarantee
from askwise.conformal.wording import sentence
from askwise.errors import Cautions, InputError, warn

_Rules = list[DrivingRule | None]


class Validity:
    """Works out what is left of one calibration's guarantee."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self._then = calibration.guarantee.conditions
        self._certificate = calibration.certificate
        self._evidence = calibration.evidence
        self._made = "certified" if self._certificate else "calibrated"
        sample = calibration.sample
        names = sample.names
        self._level = calibration.level()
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
        alarm: bool | str = False,
    ) -> Guarantee:
        """What holds for a gate with `rule`. Another model is refused unless allowed."""
        then = self._then
        if then.policy and live.policy and then.policy != live.policy:
            if not allow_other_policy:
                raise InputError(
                    f"the calibration was made for another model ({then.policy[:19]}, and this is {live.policy[:19]}). "
                    "Calibrate on this model's rollouts, or give up the guarantee with allow-other-policy."
                    + self._retired_look(live)
                )
            return no_guarantee("other_policy", live)
        if live.memory:
            return no_guarantee("memory", live)
        if alarm:
            return no_guarantee("alarm", live, reason=alarm) if isinstance(alarm, str) else no_guarantee("drift", live)
        if self._calibration.guarantee.kind == "none":
            return self._calibration.guarantee
        found = differences(then, live)
        if fatal := [one for one in found if one.cost == "all" or (one.cost == "help" and then.driver == "assisted")]:
            return no_guarantee("other_conditions", live, made=self._made, **sides(fatal))
        # Recorded episodes may have been steered by another rule than the gate's. A statement must hold for both.
        rules: _Rules = [rule, read_driving_rule(live.ask_rule)] if live.ask_rule else [rule]
        if then.driver == "assisted":
            left = self._with_help(rules, live)
        elif self._level.span == "helped":
            left = self._until_wrong(live)
        else:
            left = self._without_help(rules, live, {one.key for one in found})
        if left.kind == "none":
            return left
        if self._elsewhere(live, scenes):
            left = left.losing(clause("other_scenes", made=self._made))
        return left.assuming(*self._uncompared(live, found))

    def _retired_look(self, live: Conditions) -> str:
        """A sentence for a calibration whose model was shipped for a look that is gone; otherwise empty."""
        if self._then.look != RETIRED_LOOK or live.look is None:
            return ""
        return " It was made in the 'original' look of Habitat's houses, which is gone, as is that look's policy."

    def _uncompared(self, live: Conditions, found: list[Difference]) -> list[Clause]:
        """The assumptions that stand in for a comparison."""
        assumed = []
        if moved := [one for one in found if one.cost == "remark"]:
            assumed.append(clause("same_logits", **sides(moved)))
            mend = "`askwise policy check --calibration` counts the decisions that this changes."
            warn(f"the guarantee has a further assumption. {sentence(assumed[-1])} {mend}", "other_device")
        if unnamed := [key for key in ("world", "teacher") if getattr(live, key) and not getattr(self._then, key)]:
            assumed.append(clause("unrecorded_setting", keys=unnamed))
        if live.motion in ("robot", "nav2") and self._then.motion is None:
            assumed.append(clause("unrecorded_setting", keys=["motion"]))
        if live.policy and not self._then.policy:
            assumed.append(clause("unnamed_in_file"))
        return assumed

    def cautions(self, current: Guarantee, live: Conditions, scenes: Sequence[str]) -> Cautions:
        """Warnings about what these episodes have lost of the file's guarantee."""
        found = Cautions()
        if current.kind == "none":
            if current != self._calibration.guarantee:
                found.add(current.statement, "no_guarantee")
        elif (others := self._elsewhere(live, scenes)) and not (live.scenes and live.scenes == self._then.scenes):
            found.add(
                f"{len(others)} of these {len(set(scenes))} scenes, such as {min(others)}, are not among those that it "
                f"was {self._made} in. The guarantee is for new routes in those buildings, and --unit scene gives one "
                "for new buildings of their kind.",
                "other_scenes",
            )
        return found

    def _elsewhere(self, live: Conditions, scenes: Sequence[str]) -> set[str]:
        """The unknown scenes, if most episodes are in them and the guarantee is not about new buildings."""
        for_new = self._calibration.unit == "scene" or self._scene_a_route
        if not self._buildings or (for_new and (self._then.scenes or not live.scenes)):
            return set()
        others = [scene for scene in scenes if scene not in self._buildings]
        return set(others) if 2 * len(others) > len(scenes) and self._calibration.unit != "scene" else set()

    def _extra_steps(self, live: Conditions) -> int:
        return live.max_steps - self._then.max_steps if self._then.max_steps and live.max_steps else 0

    def _coverage(self, kind: Kind, live: Conditions, proviso: str) -> Guarantee:
        """A promise about the sets under `live`. Steps past the calibration's limit are left out of it."""
        span = "labelled" if self._evidence.unlabelled else "every"
        if self._extra_steps(live) > 0:
            span = "first"
        left = coverage(kind, self._level, self._then, self._evidence, span, proviso, self._then.max_steps)
        if live.max_steps and not self._then.max_steps:
            left = left.assuming(clause("unrecorded_step_limit"))
        return left.model_copy(update={"conditions": live})

    def _with_help(self, rules: _Rules, live: Conditions) -> Guarantee:
        then, made, sets = self._then, self._made, self._sets
        if live.driver not in (None, "assisted"):
            return no_guarantee("without_help", live, made=made, now=live.driver)
        drove = read_driving_rule(then.ask_rule)
        if drove is None or any(rule != drove for rule in rules) or live.tau not in (None, drove.settings().get("tau")):
            return no_guarantee("other_rule", live, made=made, rule=drove.describe() if drove else None)
        if None not in (then.operator_error, live.operator_error) and then.operator_error != live.operator_error:
            return no_guarantee("other_error_rate", live, made=made, then=then.operator_error, now=live.operator_error)
        extra = self._extra_steps(live)
        if not extra:
            return state_certificate(self._certificate, sets, self._level) if self._certificate else sets
        if sets.kind == "none":
            return no_guarantee("other_step_limit", live, steps=then.max_steps)
        left = sets.model_copy(update={"conditions": live})  # an episode that is cut short is the start of a full one
        if extra > 0:
            left = self._coverage("partial_coverage", live, "helped").losing(clause("later_steps"))
            left = left.assuming(clause("same_rule"), operator(then))
        return left.losing(clause("certificate_lapsed", steps=then.max_steps)) if self._certificate else left

    def _until_wrong(self, live: Conditions) -> Guarantee:
        """What is left of a calibration with the helped span, whose episodes had no help."""
        then, evidence = self._then, self._evidence
        if evidence.off_policy and live.driver not in (None, then.driver):
            return no_guarantee("sampled_actions", live)
        longer = self._extra_steps(live) > 0
        span = "first" if longer else "labelled" if evidence.unlabelled else "every"
        proviso = "alike" if evidence.off_policy else ""
        if live.driver != then.driver and then.proposals:  # an answer drives the candidate, and not the proposal
            proviso = "unless_asked"
        elif live.driver == "assisted" and (live.answers == "place" or live.operator_error != 0):
            proviso = "unless_pointed" if live.answers == "place" else "unless_overruled"
        left = through_first_wrong_step(self._level, then, evidence, span, proviso)
        if live.max_steps and not then.max_steps:
            left = left.assuming(clause("unrecorded_step_limit"))
        left = left.model_copy(update={"conditions": live})
        return left.losing(clause("later_steps")) if longer else left

    def _without_help(self, rules: _Rules, live: Conditions, differing: set[str]) -> Guarantee:
        then = self._then
        if live.driver in (None, then.driver) or (then.driver is None and live.driver != "assisted"):
            if self._extra_steps(live) > 0:
                return self._coverage("partial_coverage", live, "").losing(clause("later_steps"))
            return self._sets
        if live.driver != "assisted":
            return no_guarantee("other_driver", live, made=self._made, then=then.driver, now=live.driver)
        if then.driver == "teacher":
            return self._after_the_teacher(rules, live, differing)
        if self._evidence.off_policy:
            return no_guarantee("sampled_actions", live)
        # Until the first overrule, an episode with help is the same as one without.
        proviso = "pointed" if live.answers == "place" else "overruled"
        if then.proposals:  # an operator who agrees still gets the candidate driven, and not the proposal
            proviso = "asked"
        left = self._coverage("partial_coverage", live, proviso)
        left = left.losing(clause("calibrated_without_help"))
        return left if then.driver else left.assuming(clause("policy_drove"))

    def _after_the_teacher(self, rules: _Rules, live: Conditions, differing: set[str]) -> Guarantee:
        """What episodes with help inherit from those that the teacher drove."""
        evidence = self._evidence
        on_path = self._coverage("partial_coverage", live, "on_path")
        if self._then.proposals:
            return on_path.losing(clause("own_moves"))
        if why := why_no_arrival(evidence):
            return on_path.losing(why)
        method, threshold = self._calibration.method, self._calibration.threshold
        careful = all(rule and rule.asks_at_every_choice(method, threshold) for rule in rules) and (live.tau or 0) <= 1
        other_help = live.operator_error or differing & {"answers", "stuck_asks", "steered"}
        if not careful or other_help or self._extra_steps(live):
            return on_path.losing(clause("not_tau_1"))
        # A covered episode never acts wrongly unasked, so it follows the teacher (KnowNo, Ren et al. 2023).
        assumed = [
            clause("teacher_arrives", episodes=None if evidence.unknown_arrival else evidence.episodes),
            clause("operator", error_rate=0.0, answers="step", reach=None),
        ]
        if evidence.unknown_action:
            assumed.append(clause("teacher_took_best"))
        if evidence.unlabelled:
            assumed.append(clause("unlabelled_steps", count=evidence.unlabelled))
        return self._coverage("assisted_success", live, "arrives").assuming(*assumed)
