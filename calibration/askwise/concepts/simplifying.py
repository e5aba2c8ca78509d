"""Algebra by SymPy, written back in the user's operators and no others."""

import math
from collections.abc import Collection
from contextlib import suppress
from functools import reduce
from typing import Any

import sympy

from askwise.concepts.expressions import ARITHMETIC, FUNCTIONS, Expression, apply, concept, constant

_MOST_REPEATS = 8  # 3*x may become x + x + x, and x**3 may become x*x*x


class _Inexpressible(Exception):
    pass


def to_sympy(formula: Expression) -> Any:
    """A formula as a SymPy expression."""
    if formula.value is not None:
        whole = formula.value.is_integer() and abs(formula.value) <= 1
        return sympy.Integer(int(formula.value)) if whole else sympy.Float(formula.value)
    if formula.name is not None:
        return sympy.Symbol(formula.name)
    args = [to_sympy(arg) for arg in formula.args]
    if formula.op in ARITHMETIC:
        return reduce(ARITHMETIC[formula.op], args)
    return args[0] ** 2 if formula.op == "square" else getattr(sympy, formula.op.replace("abs", "Abs"))(args[0])


class _Writer:
    def __init__(self, operators: Collection[str]) -> None:
        self._operators = operators

    def _apply(self, op: str, *args: Expression) -> Expression:
        result = apply(op, *args)
        if result is not args[0] and op not in self._operators:
            raise _Inexpressible
        return result

    def write(self, term: Any) -> Expression:
        if term.is_number:
            if not (term.is_real and math.isfinite(float(term))):
                raise _Inexpressible
            return constant(float(term))
        if term.is_Symbol:
            return concept(term.name)
        if term.is_Add:
            return self._sum(term)
        if term.is_Mul or (term.is_Pow and term.exp.is_negative):
            return self._product(term)
        if term.is_Pow:
            return self._power(self.write(term.base), float(term.exp))
        if (name := type(term).__name__.lower()) in FUNCTIONS:
            return self._apply(name, self.write(term.args[0]))
        raise _Inexpressible

    def _sum(self, term: Any) -> Expression:
        first, *rest = sorted(term.as_ordered_terms(), key=lambda part: part.could_extract_minus_sign())
        total = self.write(first)
        for part in rest:
            subtract = "add" not in self._operators or ("sub" in self._operators and part.could_extract_minus_sign())
            total = (
                self._apply("sub", total, self.write(-part))
                if subtract
                else self._apply("add", total, self.write(part))
            )
        return total

    def _product(self, term: Any) -> Expression:
        weight, factors = term.as_coeff_mul(rational=False)
        below = [self.write(1 / factor) for factor in factors if factor.is_Pow and factor.exp.is_negative]
        above = [self.write(factor) for factor in factors if not (factor.is_Pow and factor.exp.is_negative)]
        [weight] = self.write(weight).constants
        if not above:
            result = constant(weight)
        elif "mul" in self._operators:
            result = apply("mul", *([] if weight == 1 else [constant(weight)]), *above)
        else:
            result = self._weighted(self._apply("mul", *above), weight)
        for divisor in below:
            result = self._apply("div", result, divisor)
        return result

    def _weighted(self, term: Expression, weight: float) -> Expression:
        if weight == 1:
            return term
        if "div" in self._operators:
            return apply("div", term, constant(1 / weight))
        if not weight.is_integer() or abs(weight) > _MOST_REPEATS:
            raise _Inexpressible
        total = self._apply("add", *[term] * int(abs(weight)))
        return total if weight > 0 else self._apply("sub", constant(0), total)

    def _power(self, base: Expression, exponent: float) -> Expression:
        if exponent > _MOST_REPEATS or not (4 * exponent).is_integer():
            raise _Inexpressible
        if not exponent.is_integer():
            return self._power(self._apply("sqrt", base), 2 * exponent)
        if exponent % 2 == 0 and "square" in self._operators:
            return apply("square", self._power(base, exponent / 2))
        return self._apply("mul", *[base] * int(exponent))


def _without_phase(wave: Any) -> Any:
    """sin(x + 1.5708) is cos(x)."""
    phase, rest = wave.args[0].as_coeff_Add()
    quarters = round(float(phase) / (math.pi / 2))
    return wave.func(rest + quarters * sympy.pi / 2) if abs(phase - quarters * math.pi / 2) < 1e-4 else wave


def simplify(formula: Expression, operators: Collection[str]) -> Expression | None:
    """The shortest equal form found within `operators`, or None if there is none."""
    forms = [formula] if formula.operators <= set(operators) else []
    with suppress(ArithmeticError, TypeError, ValueError):  # SymPy's ways of meeting 1/0 and the like
        plain = to_sympy(formula)
        merged = sympy.powsimp(plain.replace(lambda term: isinstance(term, sympy.sin | sympy.cos), _without_phase))
        expanded = sympy.expand_mul(merged)
        for term in {plain: 0, merged: 0, expanded: 0, sympy.powsimp(expanded): 0}:
            with suppress(_Inexpressible):
                forms.insert(0, _Writer(operators).write(term))
    return min(forms, key=lambda form: form.complexity, default=None)
