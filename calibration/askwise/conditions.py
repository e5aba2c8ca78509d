"""The circumstances of a run, on which any guarantee depends."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from askwise.io.files import Record

Driver = Literal["policy", "teacher", "assisted"]


class Conditions(Record):
    """None means not recorded."""

    driver: Driver | None = None  # who chose the executed actions
    tau: NonNegativeInt | None = None  # of assisted runs
    max_steps: PositiveInt | None = None
    action_space: str | None = None
    policy: str | None = None  # the bundle's fingerprint
    ask_rule: dict[str, Any] | None = None  # of assisted runs: `Gate.driving_rule()` as JSON
    operator_error: float | None = Field(default=None, ge=0, le=1)  # of assisted runs with a simulated operator
