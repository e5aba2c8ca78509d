"""When to ask. A calibration stores one rule, tagged with its `kind`."""

from typing import Any, Literal

from pydantic import NonNegativeInt

from askwise.files import Record

OnEmpty = Literal["ask", "argmax"]


class SetSizeRule(Record):
    """The paper's rule: ask when the set holds more than tau actions. At tau 0, always.

    The paper takes the argmax when the set is empty, which acts exactly where the policy is least sure,
    so the default is to ask.
    """

    kind: Literal["set_size"] = "set_size"
    tau: NonNegativeInt = 1
    on_empty: OnEmpty = "ask"

    def asks(self, size: Any) -> Any:
        """For one set size, or an array of them."""
        return (size > self.tau) | ((size == 0) & (self.on_empty == "ask" or self.tau == 0))

    def reason(self, size: int) -> str:
        if self.tau == 0:
            return "asking at every step"
        return f"the set holds {size} actions, more than tau = {self.tau}" if size else "the set is empty"


AskRule = SetSizeRule
