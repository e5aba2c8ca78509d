"""The act-or-ask decision, one step at a time."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from askwise.conditions import Conditions
from askwise.conformal.asking.features import blank_memory, remember, step_features
from askwise.conformal.asking.rules import AskRule, DrivingRule, OnEmpty, SetSizeRule, Situation
from askwise.conformal.asking.trail import Trail
from askwise.conformal.calibration import Calibration
from askwise.conformal.guarantee import Guarantee
from askwise.conformal.validity import Validity
from askwise.distribution import as_row, from_probs, from_step, with_mask
from askwise.errors import InputError, warn
from askwise.io.files import PathLike, validate
from askwise.io.limits import MAX_METRES
from askwise.rollouts.data import declared
from askwise.rollouts.slips import LogitWatch

Indices = int | Sequence[int]
_UNINFORMED = "the fitted rule was not told where the robot is and where its actions lead"


class Decision(NamedTuple):
    actions: list[int]  # the prediction set, most likely first
    best: int  # the policy's own choice, also when the set is empty
    ask: bool
    reason: str  # why it asks; empty when it acts
    probabilities: np.ndarray  # of every action; 0 where masked
    valid: np.ndarray  # the unmasked actions


class PastStep(NamedTuple):
    decision: Decision
    executed: int
    helped: bool


class Gate:
    """A calibration ready for use. `tau` and `on_empty` override those in the file.

    Where the file's rule has no tau, giving one puts the paper's rule in its place. Either change voids a certificate,
    with a warning. `mask_value` is a finite logit that stands for a masked action; by default, the calibration's.
    """

    def __init__(
        self,
        calibration: Calibration,
        tau: int | None = None,
        on_empty: OnEmpty | None = None,
        mask_value: float | None = None,
    ) -> None:
        self.calibration, made = calibration, calibration.guarantee
        self.rule: AskRule = overridden(calibration.ask_rule, tau, on_empty)
        self.mask_value = declared(made.conditions, mask_value).mask_value
        self.watch: LogitWatch | None = LogitWatch()  # until it has seen enough steps
        if self.rule != calibration.ask_rule and made.conditions.driver == "assisted" and made.kind != "none":
            lost = "certificate" if calibration.certificate else "guarantee"
            warn(
                f"the {lost} is void: it holds for the file's own ask rule ({calibration.ask_rule.describe()}), and "
                f"this gate asks by another ({self.rule.describe()}). Leave out tau and on_empty to keep it.",
                "guarantee_voided",
            )

    @classmethod
    def load(
        cls, path: PathLike, tau: int | None = None, on_empty: OnEmpty | None = None, mask_value: float | None = None
    ) -> "Gate":
        return cls(Calibration.load(path), tau, on_empty, mask_value)

    @property
    def tau(self) -> int | None:
        return self.rule.settings().get("tau")

    @property
    def asks_always(self) -> bool:
        """Whether it asks at every step, however sure the policy is."""
        return 0 in (self.tau, getattr(self.rule, "doubt", None))

    def driving_rule(self) -> DrivingRule:
        """The rule in a form that asks at the same steps whatever the calibration's threshold."""
        return self.rule.frozen(self.calibration.method, self.calibration.threshold)

    def conditions(
        self, max_steps: int | None = None, action_space: str | None = None, policy: str | None = None
    ) -> Conditions:
        """Those of a run that this gate steers."""
        return Conditions(
            driver="assisted",
            tau=self.tau,
            max_steps=max_steps,
            action_space=action_space,
            policy=policy,
            ask_rule=self.driving_rule().model_dump(mode="json"),
            mask_value=self.mask_value,
        )

    def episode(self) -> "GateEpisode":
        return GateEpisode(self)

    @cached_property
    def validity(self) -> Validity:
        return Validity(self.calibration)

    def guarantee(
        self,
        live: Conditions,
        allow_other_policy: bool = False,
        *,
        scenes: Sequence[str] = (),
        alarm: bool | str = False,
    ) -> Guarantee:
        """The current guarantee: that of runs under `live`, in `scenes` (one for each), after any `alarm`.

        The alarm is True for the drift monitor's, or else a reason of your own.
        Raises `InputError` if they are another model's runs, unless that is allowed.
        """
        return self.validity.current(self.driving_rule(), live, allow_other_policy, scenes, alarm)


def overridden(rule: AskRule, tau: int | None, on_empty: OnEmpty | None) -> AskRule:
    changes = {key: value for key, value in (("tau", tau), ("on_empty", on_empty)) if value is not None}
    if not changes:
        return rule
    if rule.settings():
        return validate(type(rule), rule.model_dump() | changes, "Gate")
    if tau is None:
        raise InputError(f"on_empty needs tau here: the calibration's {rule.kind} rule does not count sets.")
    return validate(SetSizeRule, changes, "Gate")


class GateEpisode:
    """One episode's history. Call `decide` at each step, then `executed` with what the robot did."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._pending: Decision | None = None
        self.history: list[PastStep] = []
        self._memory, self._trail = blank_memory(1), Trail()
        self._seen: tuple[np.ndarray, Trail] | None = None  # a fitted rule's view of the pending step
        self._uninformed = False

    def decide(
        self,
        logits: Any = None,
        *,
        probs: Any = None,
        stop: Indices | None = None,
        position: Any = None,
        ends: Any = None,
    ) -> Decision:
        """Take one step's logits or probabilities, with None or -inf for a masked action.

        A fitted rule also needs the index of `stop`, the robot's `position`, and where each action `ends`, as
        x, y, z in metres in one fixed frame. Without them it asks from there on.

        If `executed` was not called since the last decision, that step's best action is taken as executed.
        """
        if (logits is None) == (probs is None):
            raise InputError("give decide either logits or probs.")
        gate, given = self._gate, as_row(logits) if probs is None else as_row(probs, "probs")
        if gate.mask_value is not None:
            given = with_mask(given, gate.mask_value)
        probabilities, valid = from_step(given) if probs is None else (rows[0] for rows in from_probs(given[None]))
        if gate.watch and not gate.watch.sees(given[None], probabilities[None], valid[None], probs is None):
            gate.watch = None
        if self._pending:
            self._keep(self._pending, self._pending.best, False)
        calibration, rule, number = gate.calibration, gate.rule, len(self.history)
        actions, best = calibration.method.step_set(probabilities, valid, number, calibration.threshold)
        if (reason := rule.reason_at_size(len(actions))) is None:
            situation = Situation(probabilities[None], valid[None], np.array([number]), [len(actions)])
            if "history" in rule.needs:
                situation = self._with_features(situation, stop, position, ends)
            reason = _UNINFORMED if self._uninformed else rule.reason(situation)
        self._pending = Decision(actions, best, bool(reason), reason, probabilities, valid)
        return self._pending

    def _with_features(self, situation: Situation, stop: Indices | None, position: Any, ends: Any) -> Situation:
        if stop is None or position is None or ends is None:
            mend = "Give decide stop, position and ends."
            warn(f"{_UNINFORMED}, so it always asks and its guarantee is void. {mend}", "uninformed_rule")
            self._uninformed, self._seen = True, None
            return situation
        probabilities, valid = situation[:2]
        stops, here = _stops(stop, valid.shape[1]), _places(position, (3,), "position")
        # What stands for STOP's end, or a masked action's, is not read.
        ends = _places(ends, (valid.shape[1], 3), "ends", here, (stops | ~valid)[0])
        trail = self._trail.at(here, probabilities[stops].sum())
        self._seen = step_features(probabilities, valid, stops, [ends], [trail]), trail
        return situation._replace(features=np.hstack([self._seen[0], self._memory]))

    def executed(self, action: int, helped: bool = False, teacher: Any = None) -> None:
        """`helped` says that an operator chose it. `teacher`, the right action or actions, is for `certify_loop`."""
        if self._pending is None:
            raise InputError("executed was called with no decision pending. Call decide first, once a step.")
        if not (0 <= action < len(self._pending.valid) and self._pending.valid[action]):
            raise InputError(f"action {action} is not one of this step's unmasked actions.")
        self._keep(self._pending, int(action), bool(helped))

    def _keep(self, decision: Decision, action: int, helped: bool) -> None:
        if self._seen is not None:
            features, self._trail = self._seen
            asked, overruled = np.array([helped]), np.array([action != decision.best])
            self._memory = remember(self._memory, features, asked, overruled)
        self.history.append(PastStep(decision, action, helped))
        self._pending = None

    def discard(self) -> None:
        """Forget the pending decision, to decide the same step again on a fresh observation."""
        self._pending = None

    def fork(self) -> "GateEpisode":
        """A copy that goes on by itself."""
        twin = copy(self)
        twin.history = list(self.history)
        return twin


def _stops(indices: Indices, count: int) -> np.ndarray:
    given = np.atleast_1d(indices)
    if given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= count):
        raise InputError(f"stop must be indices among this step's {count} actions, not {indices!r}.")
    mask = np.zeros((1, count), dtype=bool)
    mask[0, given.astype(int)] = True
    return mask


def _places(given: Any, shape: tuple[int, ...], name: str, here: Any = 0.0, staying: Any = False) -> np.ndarray:
    try:
        places = np.array(given.tolist() if hasattr(given, "tolist") else given, dtype=float)
    except (TypeError, ValueError):
        places = np.zeros(0)
    if places.shape == shape:
        places = np.where(np.asarray(staying)[..., None], here, places)
    if places.shape != shape or not (np.abs(places) <= MAX_METRES).all():
        each = f" for each of this step's {shape[0]} actions" if len(shape) > 1 else ""
        raise InputError(f"{name} must be a finite x, y and z in metres{each}.")
    return places
