"""The act-or-ask decision, one step at a time."""

from typing import Any, NamedTuple

import numpy as np

from askwise.conformal.ask_rules import AskRule, OnEmpty, SetSizeRule
from askwise.conformal.calibration import Calibration
from askwise.conformal.guarantee import Guarantee, remaining_guarantee
from askwise.conformal.scores import in_set, ranking
from askwise.distribution import as_row, from_logits, from_probs
from askwise.errors import InputError
from askwise.files import PathLike, validate
from askwise.rollouts.conditions import Conditions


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
    """A calibration ready for use. `tau` and `on_empty` override those in the file."""

    def __init__(self, calibration: Calibration, tau: int | None = None, on_empty: OnEmpty | None = None) -> None:
        self.calibration = calibration
        changes = {key: value for key, value in (("tau", tau), ("on_empty", on_empty)) if value is not None}
        self.rule: AskRule = validate(SetSizeRule, calibration.ask_rule.model_dump() | changes, "Gate")

    @classmethod
    def load(cls, path: PathLike, tau: int | None = None, on_empty: OnEmpty | None = None) -> "Gate":
        return cls(Calibration.load(path), tau, on_empty)

    def episode(self) -> "GateEpisode":
        return GateEpisode(self)

    def guarantee(self, live: Conditions, allow_other_policy: bool = False) -> Guarantee:
        """What is guaranteed for a run under `live`. Raises `InputError` if that is another model's run."""
        return remaining_guarantee(
            self.calibration.guarantee, self.calibration.alpha, self.rule, live, allow_other_policy
        )


class GateEpisode:
    """One episode's history. Call `decide` at each step, then `executed` with what the robot did."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._pending: Decision | None = None
        self.history: list[PastStep] = []

    def decide(self, logits: Any = None, *, probs: Any = None) -> Decision:
        """Take one step's logits or probabilities, with None or -inf for a masked action.

        If `executed` was not called since the last decision, that step's best action is taken as executed.
        """
        if (logits is None) == (probs is None):
            raise InputError("give decide either logits or probs.")
        probabilities, valid = (
            from_logits(as_row(logits)[None]) if probs is None else from_probs(as_row(probs, "probs")[None])
        )
        if self._pending:
            self.executed(self._pending.best, helped=False)
        calibration, rule = self._gate.calibration, self._gate.rule
        scores = calibration.method.scores(probabilities, valid, np.array([len(self.history)]))[0]
        order = ranking(probabilities[0])
        actions = order[in_set(scores, calibration.threshold)[order]].tolist()
        ask = rule.asks(len(actions))
        reason = rule.reason(len(actions)) if ask else ""
        self._pending = Decision(actions, int(order[0]), ask, reason, probabilities[0], valid[0])
        return self._pending

    def executed(self, action: int, helped: bool = False) -> None:
        if self._pending is None:
            raise InputError("executed was called with no decision pending. Call decide first, once a step.")
        if not (0 <= action < len(self._pending.valid) and self._pending.valid[action]):
            raise InputError(f"action {action} is not one of this step's unmasked actions.")
        self.history.append(PastStep(self._pending, int(action), bool(helped)))
        self._pending = None

    def discard(self) -> None:
        """Forget the pending decision, to decide the same step again on a fresh observation."""
        self._pending = None
