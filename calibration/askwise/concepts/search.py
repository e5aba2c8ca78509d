"""Symbolic regression: pyoperon proposes, and the proposals are pruned, simplified and judged here."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from askwise.concepts.expressions import Expression, apply, concept, constant, linear
from askwise.concepts.simplifying import simplify
from askwise.errors import import_extra

_NODE_PRICE = 0.01  # a node must lower the error by 1% to stay
_EXACT = 1e-4  # of the target's spread
_LONGEST_GUESS = 80  # nodes: SymPy would take too long over more
_SEARCH_ROWS, _JUDGED_ROWS = 200, 2000


class Regression:
    """The rows that one formula is to fit, and the search for that formula."""

    def __init__(self, names: Sequence[str], concepts: np.ndarray, target: np.ndarray, seed: int = 0) -> None:
        rows = np.random.default_rng(seed).permutation(len(target))[:_JUDGED_ROWS]
        self._names, self._concepts, self._target, self._seed = names, concepts[rows], target[rows], seed
        self._columns = dict(zip(names, self._concepts.T.copy(), strict=True))
        self._spread = float(np.abs(target - np.median(target)).mean()) or 1.0

    def error(self, formula: Expression) -> float:
        """A formula's mean absolute error, as a share of the target's spread."""
        error = float(np.abs(formula.evaluate(self._columns) - self._target).mean()) / self._spread
        return error if math.isfinite(error) else math.inf

    def is_exact(self, formula: Expression) -> bool:
        """Whether a formula's error is too small to improve on."""
        return self.error(formula) < _EXACT

    def cost(self, formula: Expression) -> float:
        """What the search minimises: the logarithm of the error, plus a price for each node."""
        return math.log(self.error(formula) + _EXACT) + _NODE_PRICE * formula.complexity

    def refit(self, formula: Expression, held: int | None = None) -> Expression:
        """Tune every constant except the `held` one. The loss is near the absolute error, as rows may be misrouted."""
        values = np.array(formula.constants)
        free, error = np.arange(len(values)) != held, self.error(formula)
        if not free.any() or not math.isfinite(error):
            return formula

        def misses(trial: np.ndarray) -> np.ndarray:
            values[free] = trial
            return np.nan_to_num((formula.compute(self._columns, iter(values)) - self._target) / self._spread, nan=1e6)

        with np.errstate(all="ignore"), suppress(ValueError):
            scale = max(0.05 * error, 1e-6)
            values[free] = least_squares(misses, values[free], loss="soft_l1", f_scale=scale, max_nfev=25).x
            return min(formula.with_constants(values), formula, key=self.error)
        return formula

    def tidy(self, formula: Expression, operators: Sequence[str]) -> Expression:
        """Refit, then turn constants into 0 or 1 for as long as the shorter formula costs less."""
        best = self.refit(formula)
        best = min(simplify(best, operators) or best, best, key=self.cost)
        while shorter := next((f for f in self._shorter(best, operators) if self.cost(f) < self.cost(best)), None):
            best = shorter
        rounded = best.with_constants(float(f"{value:.5g}") for value in best.constants)
        return rounded if self.cost(rounded) <= self.cost(best) + 1e-2 else best

    def _shorter(self, formula: Expression, operators: Sequence[str]) -> Iterator[Expression]:
        values, trials = formula.constants, []
        for place, value in enumerate(values):
            for snapped in (0.0, math.copysign(1.0, value)):
                trials.append((formula.with_constants([*values[:place], snapped, *values[place + 1 :]]), place))
        for trial, place in sorted(trials, key=lambda pair: self.error(pair[0]))[:5]:
            simpler = simplify(self.refit(trial, place), operators)
            if simpler and simpler.complexity < formula.complexity:
                yield simpler

    def search(self, operators: Sequence[str], effort: float, known: Sequence[Expression] = ()) -> Expression:
        """Find the formula that costs least. Many are easy, so a short search comes before the longer ones."""
        design = np.column_stack([self._concepts, np.ones(len(self._target))])
        *weights, bias = np.linalg.lstsq(design, self._target, rcond=None)[0]
        plain = [constant(np.median(self._target)), *map(concept, self._names)]
        guesses = [
            guess for guess in (*known, linear(self._names, weights, bias)) if guess.complexity <= _LONGEST_GUESS
        ]
        best = self._best_of([*plain, *guesses], operators)
        for attempt, (length, evaluations) in enumerate(((7, 8_000), (15, 40_000), (15, 80_000))):
            if self.is_exact(best) or len(self._target) < 5:
                break
            proposals = self._proposals(operators, length, math.ceil(effort * evaluations), self._seed + attempt)
            best = min(best, self._best_of([*plain, *proposals], operators), key=self.cost)
        return best

    def _best_of(self, proposals: list[Expression], operators: Sequence[str]) -> Expression:
        allowed = list(filter(None, (simplify(formula, operators) for formula in proposals)))
        # Short ones too: least squares, which pyoperon uses, undersells a right formula when rows are misrouted.
        chosen = sorted((self.refit(f) if f.complexity < 12 else f for f in allowed), key=self.cost)[:2]
        return min((self.tidy(formula, operators) for formula in chosen), key=self.cost)

    def _proposals(self, operators: Sequence[str], length: int, evaluations: int, seed: int) -> Iterator[Expression]:
        scales = bool({"mul", "div"} & set(operators))
        regressor = import_extra("pyoperon.sklearn", "concepts").SymbolicRegressor(
            allowed_symbols=",".join([*operators, "constant", "variable"]),
            objectives=["mse", "length"],
            symbolic_mode=not scales,  # whole weights, which can be written as sums
            optimizer_iterations=8 if scales else 0,
            max_length=length,
            population_size=200,
            max_evaluations=evaluations,
            random_state=seed + 1,
        )
        with warnings.catch_warnings(), suppress(ValueError):  # raised when a proposal overflows
            warnings.simplefilter("ignore")
            regressor.fit(self._concepts[:_SEARCH_ROWS], self._target[:_SEARCH_ROWS])
        names = dict(zip(getattr(regressor, "variables_", ()), self._names, strict=False))
        front = sorted(getattr(regressor, "pareto_front_", ()), key=lambda found: found["mean_squared_error"])
        for found in {found["length"]: found for found in reversed(front)}.values():
            with suppress(ValueError):  # a constant that is not finite
                for weighted in (True,) if scales else (True, False):
                    yield from _unwrapped(_from_operon(found["tree"].Nodes, names, weighted), operators)


def _unwrapped(formula: Expression, operators: Sequence[str]) -> Iterator[Expression]:
    """pyoperon gives offset + scale*tree, whatever the operators. Take off what they cannot write."""
    offset: list[Expression] = []
    if formula.op == "add" and formula.args[0].op == "constant":
        offset, formula = [formula.args[0]] if {"add", "sub"} & set(operators) else [], formula.args[1]
    if formula.op == "mul" and formula.args[0].op == "constant" and not {"mul", "div"} & set(operators):
        yield apply("add", *offset, apply("mul", constant(-1), formula.args[1]))
        formula = formula.args[1]
    yield apply("add", *offset, formula)


def _from_operon(nodes: Sequence[Any], names: dict[int, str], weighted: bool) -> Expression:
    """The nodes are in postfix order, with the first argument last."""
    stack: list[Expression] = []
    for node in nodes:
        if node.IsConstant:
            stack.append(constant(node.Value))
            continue
        args = [stack.pop() for _ in range(node.Arity)]
        term = concept(names[node.HashValue]) if node.IsVariable else apply(node.Type.name.lower(), *args)
        stack.append(apply("mul", constant(node.Value), term) if weighted and node.Value != 1 else term)
    return stack[0]
