"""The readable half of a saved model: its concepts, and every expert's expression trees."""

import math
from typing import Any, Literal

from pydantic import Field, PositiveInt, model_validator

from askwise.concepts.expressions import Expression
from askwise.errors import InputError
from askwise.io import limits
from askwise.io.files import PathLike, Record, SavedFile, open_bytes

Form = Literal["linear", "symbolic"]


class Concept(Record):
    """A concept's name, and whether its true values are only 0 and 1."""

    name: str
    binary: bool


class Expert(Record):
    """The formulas of one expert, and the share of the training rows that were routed to it."""

    expressions: tuple[Expression, ...]  # one for each of the description's outputs
    share: float = Field(ge=0, le=1)  # of the training rows

    @property
    def complexity(self) -> int:
        """The number of nodes in its formulas."""
        return sum(expression.complexity for expression in self.expressions)


def _children(nodes: list[Any], key: str) -> list[Any]:
    """The items under `key` of each node, which may be a JSON object or a record. Malformed nodes are skipped."""
    lists = (node.get(key) if isinstance(node, dict) else getattr(node, key, None) for node in nodes)
    return [child for children in lists if isinstance(children, list | tuple) for child in children]


class Description(SavedFile):
    """A model's `model.json`. Its `network.onnx` maps `inputs` to `concepts` and the `selector`'s logits."""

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
        """Read a `model.json`, and refuse one that is over the size limit."""
        most = limits.MAX_EXPRESSION_BYTES
        with open_bytes(path) as stream:
            if len(stream.read(most + 1)) > most:
                raise InputError(f"{path}: is larger than {limits.size(most)}, the most that a model's formulas take.")
        return super().load(path)

    @model_validator(mode="before")
    @classmethod
    def _within_limits(cls, content: Any) -> Any:
        """Check the trees' size and depth level by level, before anything recurses into them."""
        level, count = _children(_children([content], "experts"), "expressions"), 0
        for _ in range(limits.MAX_EXPRESSION_DEPTH):
            if (count := count + len(level)) > limits.MAX_EXPRESSION_NODES:
                raise ValueError(f"the expressions have more than {limits.MAX_EXPRESSION_NODES} nodes, the limit.")
            level = _children(level, "args")
        if level:
            raise ValueError(
                f"an expression is nested more than {limits.MAX_EXPRESSION_DEPTH} deep, which is the limit."
            )
        return content

    @model_validator(mode="after")
    def _consistent(self) -> "Description":
        names = {known.name for known in self.concepts}
        if len(names) < len(self.concepts) or len(self.classes) == 1:
            raise ValueError("each concept needs a name of its own, and a classification two or more classes.")
        if self.inputs and self.input_shape != (len(self.inputs),):
            raise ValueError("input_shape does not fit the number of inputs.")
        if math.prod(self.input_shape) > limits.MAX_TENSOR:
            raise ValueError(f"input_shape holds more than {limits.MAX_TENSOR:,} numbers, which is the limit.")
        for number, expert in enumerate(self.experts):
            if (found := len(expert.expressions)) != len(self.outputs):
                raise ValueError(f"expert {number} needs {len(self.outputs)} expressions, not {found}.")
            if unknown := set().union(*(expression.concepts for expression in expert.expressions)) - names:
                raise ValueError(f"expert {number} reads '{min(unknown)}', which is not one of the concepts.")
        return self

    @property
    def outputs(self) -> list[str]:
        """What an expert's expressions compute: the target, the second of two classes' logit, or each class's logit."""
        classes = self.classes[1:] if len(self.classes) == 2 else self.classes
        return [f"logit({self.target} = {name})" for name in classes] or [self.target]
