"""The gate, which decides at each step whether the robot acts or asks.

A step's logits become probabilities. The calibration's threshold turns those into a prediction set, and the ask rule
says whether to ask. Calibration, evaluation and the robot all score a step with the same code.
"""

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
    """What the gate makes of one step.

    Attributes:
        actions: The prediction set, as indices of actions, with the most likely first.
        best: The policy's own choice. There is one even if the set is empty.
        ask: Whether the robot should ask for help.
        reason: Why it should ask. It is empty if the robot should act.
        probabilities: The probability of each action, which is 0 for a masked one.
        valid: Which actions are not masked.
    """

    actions: list[int]
    best: int
    ask: bool
    reason: str
    probabilities: np.ndarray
    valid: np.ndarray


class PastStep(NamedTuple):
    """A finished step: its `decision`, the action that was `executed`, and whether an operator `helped`."""

    decision: Decision
    executed: int
    helped: bool


class Gate:
    """Decides whether to act or to ask, by a calibration. Call `episode` at the start of each episode.

    A certificate holds only for the calibration's own ask rule, so changing `tau` or `on_empty` voids it, with a
    warning.

    Args:
        calibration: The threshold and the ask rule.
        tau: Ask when the set holds more actions than this. By default, it is the calibration's. If that has a rule with
            no tau, giving one replaces the rule.
        on_empty: When the set is empty, "ask" or take the "argmax". By default, it is the calibration's.
        mask_value: A finite logit that stands for a masked action. By default, it is the calibration's.

    Example:
        Calibrate on 500 made-up episodes of four steps, and then decide a clear step and a close one.

        >>> import numpy as np
        >>> from askwise import Rollouts, calibrate
        >>> rng = np.random.default_rng(0)
        >>> logits = 6 * rng.normal(size=(2000, 3))
        >>> teacher = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        >>> gate = Gate(calibrate(Rollouts.from_arrays(logits, teacher, lengths=[4] * 500), alpha=0.1))
        >>> episode = gate.episode()
        >>> clear = episode.decide([9.0, 0.0, 0.0])
        >>> clear.ask, clear.actions
        (False, [0])
        >>> episode.executed(clear.best)
        >>> close = episode.decide([3.0, 3.1, None])  # the third action is masked
        >>> close.ask, close.actions, close.reason
        (True, [1, 0], 'the set holds 2 actions, more than tau = 1')
        >>> episode.executed(0, helped=True)
    """

    def __init__(
        self,
        calibration: Calibration,
        tau: int | None = None,
        on_empty: OnEmpty | None = None,
        mask_value: float | None = None,
    ) -> None:
        self.calibration = calibration
        made = calibration.guarantee
        self.rule: AskRule = overridden(calibration.ask_rule, tau, on_empty)
        self.mask_value = declared(made.conditions, mask_value).mask_value
        self.watch: LogitWatch | None = LogitWatch()  # checks the first steps for wrongly passed logits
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
        """Make a gate from the calibration file at `path`. `tau`, `on_empty` and `mask_value` are as for `Gate`."""
        return cls(Calibration.load(path), tau, on_empty, mask_value)

    @property
    def tau(self) -> int | None:
        """The largest set at which it acts, or None if its rule does not count actions."""
        return self.rule.settings().get("tau")

    @property
    def asks_always(self) -> bool:
        """Whether it asks at every step, however sure the policy is."""
        return 0 in (self.tau, getattr(self.rule, "doubt", None))

    def driving_rule(self) -> DrivingRule:
        """The ask rule, in a form that asks at the same steps even if the calibration's threshold changes."""
        return self.rule.frozen(self.calibration.method, self.calibration.threshold)

    def conditions(
        self, max_steps: int | None = None, action_space: str | None = None, policy: str | None = None
    ) -> Conditions:
        """The conditions of episodes in which this gate decides when to ask.

        Args:
            max_steps: Their step limit.
            action_space: The name of their action space.
            policy: The fingerprint of their policy.
        """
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
        """Begin an episode. Several may be under way at once."""
        return GateEpisode(self)

    @cached_property
    def validity(self) -> Validity:
        """What checks the calibration's guarantee against other conditions."""
        return Validity(self.calibration)

    def guarantee(
        self,
        live: Conditions,
        allow_other_policy: bool = False,
        *,
        scenes: Sequence[str] = (),
        alarm: bool | str = False,
    ) -> Guarantee:
        """Work out what is still guaranteed, under the conditions in which the gate is really used.

        Args:
            live: Those conditions.
            allow_other_policy: Whether to accept another model than the one that was calibrated.
            scenes: The scene of each episode, if they are known.
            alarm: True after the drift monitor's alarm, or a reason of your own to withdraw the guarantee.

        Raises:
            InputError: The conditions name another model, and that is not allowed.
        """
        return self.validity.current(self.driving_rule(), live, allow_other_policy, scenes, alarm)


def overridden(rule: AskRule, tau: int | None, on_empty: OnEmpty | None) -> AskRule:
    """The `rule` with a user's `tau` and `on_empty`.

    A rule that has no tau gives way to the one that counts the set.
    """
    changes = {key: value for key, value in (("tau", tau), ("on_empty", on_empty)) if value is not None}
    if not changes:
        return rule
    if rule.settings():
        return validate(type(rule), rule.model_dump() | changes, "Gate")
    if tau is None:
        raise InputError(f"on_empty needs tau here: the calibration's {rule.kind} rule does not count sets.")
    return validate(SetSizeRule, changes, "Gate")


class GateEpisode:
    """One episode's decisions. At each step, call `decide`, and then `executed` with what the robot did.

    Args:
        gate: The gate that decides. `Gate.episode` passes itself.
    """

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._pending: Decision | None = None
        self.history: list[PastStep] = []
        # The rest is for a fitted rule, which looks at the episode so far.
        self._memory = blank_memory(1)
        self._trail = Trail()
        self._seen: tuple[np.ndarray, Trail] | None = None  # the pending step's features, and the trail up to it
        self._uninformed = False  # a step came without its places, so the rule asks from then on

    def decide(
        self,
        logits: Any = None,
        *,
        probs: Any = None,
        stop: Indices | None = None,
        position: Any = None,
        ends: Any = None,
    ) -> Decision:
        """Decide one step from the policy's output.

        A fitted rule also needs `stop`, `position` and `ends`. If they are missing, it asks for the rest of the
        episode. If `executed` was not called after the last decision, that step's best action is taken as executed.

        Args:
            logits: One logit for each action, with None or -inf for a masked one.
            probs: Probabilities, in place of the logits.
            stop: The index of STOP, or the indices of all actions that stop.
            position: The robot's x, y and z in metres, in a frame that is fixed for the episode.
            ends: Where each action ends, as x, y and z in that frame.
        """
        probabilities, valid = self._distribution(logits, probs)
        if self._pending:
            self._keep(self._pending, self._pending.best, helped=False)
        calibration = self._gate.calibration
        rule = self._gate.rule
        number = len(self.history)
        actions, best = calibration.method.step_set(probabilities, valid, number, calibration.threshold)
        reason = rule.reason_at_size(len(actions))
        if reason is None:  # the rule needs more than the size of the set
            situation = Situation(probabilities[None], valid[None], np.array([number]), [len(actions)])
            if "history" in rule.needs:
                situation = self._with_features(situation, stop, position, ends)
            reason = _UNINFORMED if self._uninformed else rule.reason(situation)
        self._pending = Decision(actions, best, bool(reason), reason, probabilities, valid)
        return self._pending

    def _distribution(self, logits: Any, probs: Any) -> tuple[np.ndarray, np.ndarray]:
        """Check the policy's output, and return each action's probability and whether it is unmasked."""
        if (logits is None) == (probs is None):
            raise InputError("give decide either logits or probs.")
        gate = self._gate
        given = as_row(logits) if probs is None else as_row(probs, "probs")
        if gate.mask_value is not None:
            given = with_mask(given, gate.mask_value)
        probabilities, valid = from_step(given) if probs is None else (rows[0] for rows in from_probs(given[None]))
        if gate.watch and not gate.watch.sees(given[None], probabilities[None], valid[None], probs is None):
            gate.watch = None  # it has seen enough steps
        return probabilities, valid

    def _with_features(self, situation: Situation, stop: Indices | None, position: Any, ends: Any) -> Situation:
        """Add the features that a fitted rule reads, from the step's places and the episode so far."""
        if stop is None or position is None or ends is None:
            mend = "Give decide stop, position and ends."
            warn(f"{_UNINFORMED}, so it always asks and its guarantee is void. {mend}", "uninformed_rule")
            self._uninformed = True
            self._seen = None
            return situation
        probabilities, valid = situation[:2]
        stops = _stops(stop, valid.shape[1])
        here = _places(position, (3,), "position")
        # STOP and the masked actions end where the robot is, whatever the caller wrote for them.
        ends = _places(ends, (valid.shape[1], 3), "ends", here, (stops | ~valid)[0])
        trail = self._trail.at(here, probabilities[stops].sum())
        self._seen = step_features(probabilities, valid, stops, [ends], [trail]), trail
        return situation._replace(features=np.hstack([self._seen[0], self._memory]))

    def executed(self, action: int, helped: bool = False, teacher: Any = None) -> None:
        """Report what the robot did at the step that was just decided.

        Args:
            action: The index of the action that was carried out.
            helped: Whether an operator chose it.
            teacher: The right action or actions. Only `certify_loop` reads it.
        """
        if self._pending is None:
            raise InputError("executed was called with no decision pending. Call decide first, once a step.")
        if not (0 <= action < len(self._pending.valid) and self._pending.valid[action]):
            raise InputError(f"action {action} is not one of this step's unmasked actions.")
        self._keep(self._pending, int(action), bool(helped))

    def _keep(self, decision: Decision, action: int, helped: bool) -> None:
        """Move the pending decision into the history, and into a fitted rule's memory."""
        if self._seen is not None:
            features, self._trail = self._seen
            asked = np.array([helped])
            overruled = np.array([action != decision.best])
            self._memory = remember(self._memory, features, asked, overruled)
        self.history.append(PastStep(decision, action, helped))
        self._pending = None

    def discard(self) -> None:
        """Forget the pending decision, to decide the same step again on a fresh observation."""
        self._pending = None

    def fork(self) -> "GateEpisode":
        """Return an independent copy, with the same history."""
        twin = copy(self)
        twin.history = list(self.history)
        return twin


def _stops(indices: Indices, count: int) -> np.ndarray:
    """Check the indices of the actions that stop, and return them as a mask of one row."""
    given = np.atleast_1d(indices)
    if given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= count):
        raise InputError(f"stop must be indices among this step's {count} actions, not {indices!r}.")
    mask = np.zeros((1, count), dtype=bool)
    mask[0, given.astype(int)] = True
    return mask


def _places(given: Any, shape: tuple[int, ...], name: str, here: Any = 0.0, staying: Any = False) -> np.ndarray:
    """Check positions of this `shape`. The rows that are `staying` are replaced by `here`."""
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
