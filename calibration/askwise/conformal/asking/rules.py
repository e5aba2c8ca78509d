"""When to ask. A calibration stores one rule, tagged with its `kind`."""

import math
from abc import abstractmethod
from collections.abc import Set
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, cast

import numpy as np
from pydantic import Field, NonNegativeInt, TypeAdapter, ValidationError, model_validator

from askwise.conformal.asking.features import FEATURES
from askwise.conformal.scores import Scorer, in_set
from askwise.io.files import Record, Unbounded

OnEmpty = Literal["ask", "argmax"]
ALWAYS = "asking at every step"


class Situation(NamedTuple):
    """What a rule may look at, with one row for each step."""

    probabilities: np.ndarray
    valid: np.ndarray
    steps: np.ndarray  # each row's position in its episode, from 0
    set_sizes: Any = None  # the size of each prediction set, for a rule that needs "sets"
    features: np.ndarray | None = None  # the columns of FEATURES, for a rule that needs "history"


class Rule(Record):
    """The base of every ask rule. A new rule implements it, and is added to the unions at the end of this module."""

    # With "sets" its asks depend on the calibration's threshold. With "history" they depend on the places passed
    # and on the operator's answers, so they cannot be replayed on recorded steps.
    needs: ClassVar[Set[Literal["sets", "history"]]] = frozenset()

    @abstractmethod
    def asks(self, situation: Situation) -> np.ndarray:
        """Whether it asks, for each row of the situation."""

    @abstractmethod
    def reason(self, situation: Situation) -> str:
        """Why it asks at a single step; empty if it does not."""

    def reason_at_size(self, size: int) -> str | None:
        """Like `reason`, from the size of the prediction set alone. None if the rule needs more than that."""
        return None

    @abstractmethod
    def describe(self) -> str:
        """The rule in a few words."""

    def settings(self) -> dict[str, Any]:
        """The settings that a user may override. They are tau and on_empty, if the rule counts actions."""
        return {}

    def frozen(self, method: Scorer, threshold: float) -> "DrivingRule":
        """A rule that keeps asking as this one does at this threshold, even if the prediction sets are recalibrated."""
        return cast("DrivingRule", self)

    def asks_at_every_choice(self, method: Scorer, threshold: float) -> bool:
        """Whether it is sure to ask wherever the set at this threshold holds more than one action."""
        return False


class _CountsActions(Rule):
    kind: str
    tau: NonNegativeInt = 1
    on_empty: OnEmpty = "ask"
    subject: ClassVar[str] = "the set"

    def sizes(self, situation: Situation) -> Any:
        """The size of the set that it counts, for each row."""
        return situation.set_sizes

    def asks(self, situation: Situation) -> np.ndarray:
        return self._asks_at(self.sizes(situation))

    def _asks_at(self, sizes: Any) -> Any:
        return (sizes > self.tau) | ((sizes == 0) & (self.on_empty == "ask" or self.tau == 0))

    def reason(self, situation: Situation) -> str:
        return self._reason_at(int(self.sizes(situation)[0]))

    def _reason_at(self, size: int) -> str:
        if self.tau == 0:
            return ALWAYS
        if not self._asks_at(size):
            return ""
        return f"{self.subject} " + (f"holds {size} actions, more than tau = {self.tau}" if size else "is empty")

    def settings(self) -> dict[str, Any]:
        return {"tau": self.tau, "on_empty": self.on_empty}


class SetSizeRule(_CountsActions):
    """The ENCP paper's rule: ask when the set holds more than tau actions. At tau 0, it always asks.

    The paper takes the argmax when the set is empty. That acts exactly where the policy is least sure, so our default
    is to ask.
    """

    kind: Literal["set_size"] = "set_size"
    needs = frozenset({"sets"})

    def reason_at_size(self, size: int) -> str:
        return self._reason_at(size)

    def describe(self) -> str:
        return f"tau {self.tau}"

    def frozen(self, method: Scorer, threshold: float) -> "FrozenSetRule":
        return FrozenSetRule(**self.settings(), method=method, threshold=threshold)


class FrozenSetRule(_CountsActions):
    """The paper's rule with a threshold of its own, so that recalibrating the prediction sets changes no ask."""

    kind: Literal["frozen_set_size"] = "frozen_set_size"
    method: Scorer
    threshold: Unbounded
    subject = "the rule's own set"

    def sizes(self, situation: Situation) -> np.ndarray:
        """The size of its own set, for each row."""
        scores = self.method.scores(situation.probabilities, situation.valid, situation.steps)
        return np.asarray(in_set(scores, self.threshold).sum(axis=1))

    def describe(self) -> str:
        return f"tau {self.tau} at the frozen threshold {self.threshold:.4g}" if self.tau else ALWAYS

    def asks_at_every_choice(self, method: Scorer, threshold: float) -> bool:
        return self.tau == 0 or (self.tau == 1 and self.method == method and self.threshold >= threshold)


class ConfidenceRule(Rule):
    """Ask when 1 - max p is at least `doubt`: always at 0, and never at infinity."""

    kind: Literal["confidence"] = "confidence"
    doubt: Unbounded

    def asks(self, situation: Situation) -> np.ndarray:
        return np.asarray(np.maximum(1 - situation.probabilities.max(axis=1), 0) >= self.doubt)

    def reason(self, situation: Situation) -> str:
        if (doubt := max(1 - situation.probabilities.max(), 0)) < self.doubt:
            return ""
        return f"the doubt, 1 - max p, is {doubt:.3f}, and the cut-off is {self.doubt:.3f}" if self.doubt else ALWAYS

    def describe(self) -> str:
        if math.isinf(self.doubt):
            return "never asking"
        return f"asking from a doubt of {self.doubt:.3g}" if self.doubt else ALWAYS

    def asks_at_every_choice(self, method: Scorer, threshold: float) -> bool:
        return self.doubt == 0


class GainNetwork(Record):
    """Estimates the success that asking adds: tanh(features @ hidden + hidden_bias) @ output + output_bias."""

    features: tuple[str, ...] = FEATURES
    hidden: tuple[tuple[float, ...], ...]
    hidden_bias: tuple[float, ...]
    output: tuple[float, ...]
    output_bias: float

    @model_validator(mode="after")
    def _check_shapes(self) -> "GainNetwork":
        if unknown := set(self.features) - set(FEATURES):
            raise ValueError(f"this release does not compute its feature {min(unknown)!r}. Upgrade, or certify again")
        widths = {*map(len, self.hidden), len(self.output), len(self.hidden_bias)}
        if len(self.hidden) != len(self.features) or len(widths) > 1:
            raise ValueError("hidden must have a row for each feature, as long as hidden_bias and output")
        return self

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return (*map(np.array, ([*map(FEATURES.index, self.features)], self.hidden, self.hidden_bias, self.output)),)

    def __eq__(self, other: object) -> bool:  # pydantic's would compare the cached arrays
        return isinstance(other, GainNetwork) and self.model_dump() == other.model_dump()

    def gains(self, features: np.ndarray) -> np.ndarray:
        """The estimated gain for each row. It reads only the features that it names, so a new one breaks no file."""
        columns, hidden, bias, output = self._arrays
        return np.asarray(np.tanh(features.take(columns, axis=1) @ hidden + bias) @ output + self.output_bias)


class FittedRule(Rule):
    """Ask when a small network expects that to add at least `price` to the chance of success."""

    kind: Literal["fitted"] = "fitted"
    price: float
    network: GainNetwork
    needs = frozenset({"history"})

    def asks(self, situation: Situation) -> np.ndarray:
        assert situation.features is not None
        return self.network.gains(situation.features) >= self.price

    def reason(self, situation: Situation) -> str:
        assert situation.features is not None
        if (gain := self.network.gains(situation.features)[0]) < self.price:
            return ""
        return f"help here is worth an estimated {gain:.3f} in success, and an ask is priced at {self.price:.3f}"

    def describe(self) -> str:
        return f"the fitted rule at a price of {self.price:.3g}"


# A driving rule does not read the calibration's threshold, so it can drive the episodes that set it.
DrivingRule = Annotated[FrozenSetRule | ConfidenceRule | FittedRule, Field(discriminator="kind")]
AskRule = Annotated[SetSizeRule | FrozenSetRule | ConfidenceRule | FittedRule, Field(discriminator="kind")]
_DRIVING_RULE: TypeAdapter[DrivingRule] = TypeAdapter(DrivingRule)


def read_driving_rule(content: dict[str, Any] | None) -> DrivingRule | None:
    """Parse the rule in `Conditions.ask_rule`. None if there is none, or if it is too incomplete to repeat the asks."""
    try:
        return _DRIVING_RULE.validate_python(content)
    except ValidationError:
        return None
