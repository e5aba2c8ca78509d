"""Formulas as trees over a fixed set of operators. They are interpreted, and never run as code."""

import keyword
import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np
from pydantic import model_serializer, model_validator

from askwise.errors import InputError
from askwise.io.files import Record

ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
FUNCTIONS = ("sin", "cos", "tan", "tanh", "exp", "log", "sqrt", "square", "abs")
OPERATORS = (*ARITHMETIC, *FUNCTIONS)
_SIGNS = {"add": " + ", "sub": " - ", "mul": "*", "div": "/"}


def check_operators(names: Iterable[str]) -> tuple[str, ...]:
    """The operators' names in lower case, each once. Raises `InputError` for an unknown one."""
    chosen = tuple(dict.fromkeys(name.strip().lower() for name in names))
    if unknown := [name for name in chosen if name not in OPERATORS]:
        raise InputError(f"unknown operator '{unknown[0]}'. Choose from {', '.join(OPERATORS)}.")
    if not chosen:
        raise InputError(f"give at least one operator of {', '.join(OPERATORS)}.")
    return chosen


def symbol(name: str) -> str:
    """A concept's name as formulas spell it."""
    text = re.sub(r"\W+", "_", name)
    text = "_" + text if text[:1].isdigit() else text
    return text + "_" if keyword.iskeyword(text) or text in FUNCTIONS else text


class Expression(Record):
    """A node of a formula: an operator with its arguments, a concept with its name, or a constant with its value."""

    op: str  # an operator, "concept" or "constant"
    args: tuple["Expression", ...] = ()  # add and mul take two or more
    name: str | None = None
    value: float | None = None

    @model_validator(mode="after")
    def _well_formed(self) -> "Expression":
        if self.op not in (*OPERATORS, "concept", "constant"):
            raise ValueError(f"unknown operator '{self.op}'. The operators are {', '.join(OPERATORS)}.")
        wanted = 2 if self.op in ARITHMETIC else int(self.op in FUNCTIONS)
        if len(self.args) < wanted or (len(self.args) > wanted and self.op not in ("add", "mul")):
            raise ValueError(f"'{self.op}' takes {wanted} arguments, not {len(self.args)}.")
        if (self.name is None) == (self.op == "concept") or (self.value is None) == (self.op == "constant"):
            raise ValueError("a concept has a name, a constant has a value, and an operator has neither.")
        return self

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, write: Any) -> Any:
        return {key: value for key, value in write(self).items() if value not in (None, (), [])}

    def nodes(self) -> Iterator["Expression"]:
        """This node and all below it, parents first."""
        yield self
        for arg in self.args:
            yield from arg.nodes()

    @property
    def complexity(self) -> int:
        """The node count of the binary tree."""
        return sum(max(len(node.args) - 1, 1) for node in self.nodes())

    @property
    def concepts(self) -> set[str]:
        """The names of the concepts that it reads."""
        return {node.name for node in self.nodes() if node.name is not None}

    @property
    def operators(self) -> set[str]:
        """The operators that it uses."""
        return {node.op for node in self.nodes() if node.args}

    @property
    def constants(self) -> list[float]:
        """Its constants, from left to right."""
        return [node.value for node in self.nodes() if node.value is not None]

    def with_constants(self, values: Iterable[float]) -> "Expression":
        """A copy with other constants, given from left to right."""
        rest = iter(values)
        if self.op == "constant":
            return constant(next(rest))
        return apply(self.op, *(arg.with_constants(rest) for arg in self.args)) if self.args else self

    def compute(self, columns: Mapping[str, Any], constants: Iterator[Any], library: Any = np) -> Any:
        """Compute it with other `constants` and no checks, for fitting. `library` is NumPy or torch."""
        if not self.args:
            return next(constants) if self.name is None else columns[self.name]
        return _operate(self.op, [arg.compute(columns, constants, library) for arg in self.args], library)

    def evaluate(self, columns: Mapping[str, np.ndarray], faults: np.ndarray | None = None) -> np.ndarray:
        """Compute it for each row of `columns`.

        The result is NaN wherever an intermediate value is not finite, as in 1/(1/0). The first cause is written to
        that row of `faults`.
        """
        if not self.args:
            rows = len(next(iter(columns.values())))
            return np.full(rows, self.value) if self.name is None else columns[self.name]
        args = [arg.evaluate(columns, faults) for arg in self.args]
        with np.errstate(all="ignore"):
            result = _operate(self.op, args, np)
        broken = ~np.isfinite(result)
        if faults is not None:
            for row in np.flatnonzero(broken & (faults == "")):
                cause = "a value outside the domain" if self.op in ("log", "sqrt") else "overflow"
                faults[row] = f"{'division by zero' if self.op == 'div' and args[1][row] == 0 else cause} in {self}"
        return np.where(broken, np.nan, result)

    def text(self, digits: int = 6) -> str:
        """The formula in SymPy's syntax, with constants rounded to `digits`."""
        if not self.args:
            return f"{self.value:.{digits}g}" if self.name is None else symbol(self.name)
        parts = [arg.text(digits) for arg in self.args]
        if self.op == "square":
            return f"{parts[0]}**2" if self.args[0].name else f"({parts[0]})**2"
        if self.op in FUNCTIONS:
            return f"{self.op}({parts[0]})"
        for place, arg in enumerate(self.args):
            after_inverse = place > 0 and self.op in ("sub", "div")
            is_sum, is_product = arg.op in ("add", "sub"), arg.op in ("mul", "div")
            if (is_sum and (after_inverse or self.op in ("mul", "div"))) or (is_product and place and self.op == "div"):
                parts[place] = f"({parts[place]})"
        return _SIGNS[self.op].join(parts).replace("+ -", "- ")

    def __str__(self) -> str:
        return self.text()


def _operate(op: str, args: list[Any], library: Any) -> Any:
    return reduce(ARITHMETIC[op], args) if op in ARITHMETIC else getattr(library, op)(args[0])


def constant(value: float) -> Expression:
    """A node that holds a number."""
    return Expression(op="constant", value=float(value))


def concept(name: str) -> Expression:
    """A node that reads a concept."""
    return Expression(op="concept", name=name)


def apply(op: str, *args: Expression) -> Expression:
    """A node that applies an operator. A sum or product of one term is that term."""
    return args[0] if len(args) == 1 and op in ("add", "mul") else Expression(op=op, args=args)


def linear(names: Iterable[str], weights: Iterable[float], bias: float) -> Expression:
    """A weighted sum of concepts plus a bias. Terms whose weight is 0 are left out."""
    terms = [apply("mul", constant(w), concept(name)) for name, w in zip(names, weights, strict=True) if w]
    return apply("add", *terms, constant(bias))
