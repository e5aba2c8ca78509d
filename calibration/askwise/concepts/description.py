"""The readable half of a saved model: its concepts, and every expert's expression trees."""

from typing import Any, Literal

from pydantic import Field, PositiveInt, model_validator

from askwise.concepts.expressions import Expression
from askwise.errors import InputError
from askwise.files import PathLike, Record, SavedFile, open_bytes

Form = Literal["linear", "symbolic"]
MAX_DEPTH = 50  # of one expression
MAX_NODES = 500_000  # of all expressions together
MAX_BYTES = 64 * 2**20


class Concept(Record):
    name: str
    binary: bool


class Expert(Record):
    expressions: tuple[Expression, ...]  # the target; the second of two classes' logit; or a logit for each class
    share: float = Field(ge=0, le=1)  # of the training rows

    @property
    def complexity(self) -> int:
        return sum(expression.complexity for expression in self.expressions)


def _children(nodes: list[Any], key: str) -> list[Any]:
    """Of JSON objects or of records alike. What is malformed is left for the validation to name."""
    lists = (node.get(key) if isinstance(node, dict) else getattr(node, key, None) for node in nodes)
    return [child for children in lists if isinstance(children, list | tuple) for child in children]


class Description(SavedFile):
    format: str = "askwise.concepts"
    version: int = 1
    form: Form
    operators: tuple[str, ...]
    target: str
    classes: tuple[str, ...] = ()
    input_shape: tuple[PositiveInt, ...] = Field(min_length=1)
    inputs: tuple[str, ...] = ()
    concepts: tuple[Concept, ...] = Field(min_length=1)
    experts: tuple[Expert, ...] = Field(min_length=1)
    network_sha256: str

    @classmethod
    def load(cls, path: PathLike) -> "Description":
        with open_bytes(path) as stream:
            if len(stream.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise InputError(
                    f"{path}: is larger than {MAX_BYTES >> 20} MiB, the most that a model's formulas take."
                )
        return super().load(path)

    @model_validator(mode="before")
    @classmethod
    def _within_limits(cls, content: Any) -> Any:
        """Level by level, before anything recurses into the trees."""
        level, count = _children(_children([content], "experts"), "expressions"), 0
        for _ in range(MAX_DEPTH):
            if (count := count + len(level)) > MAX_NODES:
                raise ValueError(f"the expressions have more than {MAX_NODES} nodes, which is the limit.")
            level = _children(level, "args")
        if level:
            raise ValueError(f"an expression is nested more than {MAX_DEPTH} deep, which is the limit.")
        return content

    @model_validator(mode="after")
    def _consistent(self) -> "Description":
        names = {known.name for known in self.concepts}
        if len(names) < len(self.concepts) or len(self.classes) == 1:
            raise ValueError("each concept needs a name of its own, and a classification two or more classes.")
        if self.inputs and self.input_shape != (len(self.inputs),):
            raise ValueError("input_shape does not fit the number of inputs.")
        for number, expert in enumerate(self.experts):
            if (found := len(expert.expressions)) != len(self.outputs):
                raise ValueError(f"expert {number} needs {len(self.outputs)} expressions, not {found}.")
            if unknown := set().union(*(expression.concepts for expression in expert.expressions)) - names:
                raise ValueError(f"expert {number} reads '{min(unknown)}', which is not one of the concepts.")
        return self

    @property
    def outputs(self) -> list[str]:
        """What each of an expert's expressions computes."""
        classes = self.classes[1:] if len(self.classes) == 2 else self.classes
        return [f"logit({self.target} = {name})" for name in classes] or [self.target]
