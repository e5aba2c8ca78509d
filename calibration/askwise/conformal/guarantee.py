"""A guarantee as data. `askwise.conformal.wording` puts it into words."""

from typing import Any, Literal

from pydantic import Field, computed_field, model_validator

from askwise.conditions import Conditions
from askwise.conformal import wording
from askwise.io.files import Record

Unit = Literal["episode", "step", "scene", "route"]
Kind = Literal[
    "episode_coverage",
    "partial_coverage",
    "assisted_success",
    "assisted_coverage",
    "certified_success",
    "steered_success",
    "none",
]


class Clause(Record):
    """One thing that a guarantee says.

    Attributes:
        code: What it says, for programs to match.
        facts: The values that go into its sentence.
    """

    code: str
    facts: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_facts(self) -> "Clause":
        try:
            wording.sentence(self)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            raise ValueError(f"{self.code!r} is not a known code, or its facts do not fit it") from None
        return self


def clause(code: str, **facts: Any) -> Clause:
    """Make a clause from its code and its facts."""
    return Clause(code=code, facts=facts)


class Guarantee(Record):
    """What is promised, on what assumptions, and why no more is.

    Attributes:
        kind: What sort of promise it is, or "none".
        coverage: The promised share of episodes whose sets hold a right action, if any is promised.
        success: The promised share of episodes that arrive, if any is promised.
        conditions: The conditions of the episodes that it is about.
        claim: The promise itself. It is None if nothing is promised.
        losses: The reasons for which it is void, or less than it could be.
        assumptions: What must be true for it to hold, and cannot be checked.
        notes: How to read it.
        sets: Where the promise is about success, what is also promised of the prediction sets.
    """

    kind: Kind
    coverage: float | None = Field(default=None, ge=0, le=1)
    success: float | None = Field(default=None, ge=0, le=1)
    conditions: Conditions = Conditions()
    claim: Clause | None = None
    losses: tuple[Clause, ...] = ()
    assumptions: tuple[Clause, ...] = ()
    notes: tuple[Clause, ...] = ()
    sets: "Guarantee | None" = None

    @model_validator(mode="before")
    @classmethod
    def _without_statement(cls, content: Any) -> Any:
        """A file holds the statement for people to read. It is never read back."""
        if isinstance(content, dict):
            return {key: value for key, value in content.items() if key != "statement"}
        return content

    @computed_field  # type: ignore[prop-decorator]
    @property
    def statement(self) -> str:
        """The whole guarantee in words: the result first, and the assumptions as a list beneath it."""
        return wording.statement(self)

    def assuming(self, *assumptions: Clause) -> "Guarantee":
        """A copy with these further `assumptions`."""
        return self.model_copy(update={"assumptions": (*self.assumptions, *assumptions)})

    def losing(self, *losses: Clause) -> "Guarantee":
        """A copy with these further `losses`."""
        return self.model_copy(update={"losses": (*self.losses, *losses)})


def no_guarantee(code: str, conditions: Conditions, **facts: Any) -> Guarantee:
    """A guarantee that promises nothing, for the reason with this `code` and these `facts`."""
    return Guarantee(kind="none", conditions=conditions, losses=(clause(code, **facts),))
