"""When to ask. A calibration stores one rule, tagged with its `kind`.

Every rule has `asks`, which takes a `Situation` and gives one answer a row, `reason` for one step that asked,
and `describe`.
"""

import math
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt, TypeAdapter, ValidationError, model_validator

from askwise.conformal.asking.features import FEATURES
from askwise.conformal.scores import Scorer, in_set
from askwise.io.files import Record, Unbounded

OnEmpty = Literal["ask", "argmax"]
_ALWAYS = "asking at every step"


class Situation(NamedTuple):
    """What a rule may look at, with one row a step."""

    probabilities: np.ndarray
    valid: np.ndarray
    steps: np.ndarray  # each row's position in its episode, from 0
    set_sizes: np.ndarray | None = None  # of the published sets; only SetSizeRule reads them
    features: np.ndarray | None = None  # the columns of FEATURES; only FittedRule reads them


class _CountsActions(Record):
    kind: str
    tau: NonNegativeInt = 1
    on_empty: OnEmpty = "ask"

    def sizes(self, situation: Situation) -> np.ndarray:
        raise NotImplementedError

    def asks(self, situation: Situation) -> np.ndarray:
        return self.asks_at(self.sizes(situation))

    def asks_at(self, sizes: Any) -> Any:
        """For one size, or an array of them."""
        return (sizes > self.tau) | ((sizes == 0) & (self.on_empty == "ask" or self.tau == 0))

    def reason_at(self, size: int, subject: str = "the set") -> str:
        if self.tau == 0:
            return _ALWAYS
        return f"{subject} holds {size} actions, more than tau = {self.tau}" if size else f"{subject} is empty"


class SetSizeRule(_CountsActions):
    """The paper's rule: ask when the set holds more than tau actions. At tau 0, always.

    The paper takes the argmax when the set is empty, which acts exactly where the policy is least sure,
    so the default is to ask.
    """

    kind: Literal["set_size"] = "set_size"

    def sizes(self, situation: Situation) -> np.ndarray:
        assert situation.set_sizes is not None
        return situation.set_sizes

    def reason(self, situation: Situation) -> str:
        return self.reason_at(int(self.sizes(situation)[0]))

    def describe(self) -> str:
        return f"tau {self.tau}"


class FrozenSetRule(_CountsActions):
    """The paper's rule on a set of its own, so that recalibrating the published set changes no ask."""

    kind: Literal["frozen_set_size"] = "frozen_set_size"
    method: Scorer
    threshold: Unbounded

    def sizes(self, situation: Situation) -> np.ndarray:
        scores = self.method.scores(situation.probabilities, situation.valid, situation.steps)
        return np.asarray(in_set(scores, self.threshold).sum(axis=1))

    def reason(self, situation: Situation) -> str:
        return self.reason_at(int(self.sizes(situation)[0]), "the rule's own set")

    def describe(self) -> str:
        return f"tau {self.tau} at the frozen threshold {self.threshold:.4g}" if self.tau else _ALWAYS


class ConfidenceRule(Record):
    """Ask when 1 - max p is at least `doubt`: always at 0, and never at infinity."""

    kind: Literal["confidence"] = "confidence"
    doubt: Unbounded

    def asks(self, situation: Situation) -> np.ndarray:
        return np.asarray(np.maximum(1 - situation.probabilities.max(axis=1), 0) >= self.doubt)

    def reason(self, situation: Situation) -> str:
        doubt = 1 - situation.probabilities.max()
        return f"the doubt, 1 - max p, is {doubt:.3f}, and the cut-off is {self.doubt:.3f}" if self.doubt else _ALWAYS

    def describe(self) -> str:
        if math.isinf(self.doubt):
            return "never asking"
        return f"asking from a doubt of {self.doubt:.3g}" if self.doubt else _ALWAYS


class GainNetwork(Record):
    """Estimates the success that asking adds: tanh(features @ hidden + hidden_bias) @ output + output_bias."""

    features: tuple[str, ...] = FEATURES
    hidden: tuple[tuple[float, ...], ...]
    hidden_bias: tuple[float, ...]
    output: tuple[float, ...]
    output_bias: float

    @model_validator(mode="after")
    def _check_shapes(self) -> "GainNetwork":
        if self.features != FEATURES:
            raise ValueError("it was fitted on features that this release does not compute. Certify again")
        if len(self.hidden) != len(FEATURES) or {*map(len, self.hidden), len(self.output)} != {len(self.hidden_bias)}:
            raise ValueError("hidden must have a row for each feature, as long as hidden_bias and output")
        return self

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return np.array(self.hidden), np.array(self.hidden_bias), np.array(self.output)

    def __eq__(self, other: object) -> bool:  # pydantic's would compare the cached arrays
        return isinstance(other, GainNetwork) and self.model_dump() == other.model_dump()

    def gains(self, features: np.ndarray) -> np.ndarray:
        hidden, bias, output = self._arrays
        return np.asarray(np.tanh(features @ hidden + bias) @ output + self.output_bias)


class FittedRule(Record):
    """Ask when a small network expects that to add at least `price` to the chance of success."""

    kind: Literal["fitted"] = "fitted"
    price: float
    network: GainNetwork

    def asks(self, situation: Situation) -> np.ndarray:
        assert situation.features is not None
        return self.network.gains(situation.features) >= self.price

    def reason(self, situation: Situation) -> str:
        assert situation.features is not None
        gain = self.network.gains(situation.features)[0]
        return f"help here is worth an estimated {gain:.3f} in success, and an ask is priced at {self.price:.3f}"

    def describe(self) -> str:
        return f"the fitted rule at a price of {self.price:.3g}"


# A driving rule does not read the calibration's threshold, so it can steer the runs that set that threshold.
DrivingRule = Annotated[FrozenSetRule | ConfidenceRule | FittedRule, Field(discriminator="kind")]
AskRule = Annotated[SetSizeRule | FrozenSetRule | ConfidenceRule | FittedRule, Field(discriminator="kind")]
_DRIVING_RULE: TypeAdapter[DrivingRule] = TypeAdapter(DrivingRule)


def read_driving_rule(content: dict[str, Any] | None) -> DrivingRule | None:
    """The rule in `Conditions.ask_rule`; None if there is none, or it is not enough to repeat the asks."""
    try:
        return _DRIVING_RULE.validate_python(content)
    except ValidationError:
        return None


def rule_tau(rule: AskRule) -> int | None:
    return rule.tau if isinstance(rule, _CountsActions) else None


def always_asks(rule: AskRule) -> bool:
    return rule_tau(rule) == 0 or (isinstance(rule, ConfidenceRule) and rule.doubt == 0)
