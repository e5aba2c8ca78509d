"""Explaining live cases. The recent ones are kept, so that an operator can correct their concepts."""

import math
from collections import OrderedDict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from askwise.concepts.model import ConceptModel
from askwise.errors import InputError


class ConceptValue(NamedTuple):
    """One concept in one case: its prediction, the value in force, and whether the chosen formula uses it."""

    name: str
    binary: bool
    predicted: float
    value: float
    corrected: bool
    used: bool


@dataclass(frozen=True)
class Case:
    """One explained case. Every field except `inputs` is also a field of askwise_msgs/Explanation."""

    id: str
    request_id: str = ""
    revision: int = 0
    concepts: tuple[ConceptValue, ...] = ()
    expert: int = -1
    formula: str = ""
    formula_of: str = ""
    result: float = math.nan
    result_of: str = ""
    uncorrected: float = math.nan
    label: str = ""
    message: str = ""  # why it is invalid
    inputs: np.ndarray | None = field(default=None, compare=False)  # None if the case could not be read
    header: Any = None  # the caller's own


class Explainer:
    """Explains cases with a model, and explains them again after a correction.

    Args:
        model: The concept model.
        size: How many recent cases stay open to correction.
        shares: The concepts that are not binary, but must still lie between 0 and 1.
    """

    def __init__(self, model: ConceptModel, size: int = 100, shares: Collection[str] = ()) -> None:
        self.model, self._size, self._shares = model, size, shares
        self._cases: OrderedDict[str, Case] = OrderedDict()

    def explain(self, case: Case, values: Sequence[float], names: Sequence[str] = ()) -> Case:
        """Explain a case from its input `values`, which are in the model's order unless `names` is given.

        Values that cannot be read give an invalid case, whose message says why.
        """
        try:
            case = self._reasoned(replace(case, inputs=self._row(values, names)), {})
        except InputError as error:
            return self.refuse(case, str(error))
        return self._keep(replace(case, uncorrected=case.result))

    def refuse(self, case: Case, reason: str) -> Case:
        """Keep a case as invalid, for this `reason`."""
        return self._keep(replace(case, message=reason))

    def correct(
        self, key: str, names: Sequence[str], values: Sequence[float], undone: Collection[str] | None = None
    ) -> Case:
        """Set the concepts in `names` to `values`, and explain the case again.

        `key` is the case's id or its request's id. If it is empty, the latest case is meant. The new corrections
        replace all earlier ones, unless `undone` lists the ones to remove.
        """
        case = next((c for c in reversed(self._cases.values()) if key in ("", c.id, c.request_id)), None)
        if case is None:
            raise InputError(f"there is no case {key!r} among the last {self._size}.")
        if case.inputs is None:
            raise InputError(f"that case has no concepts to correct: {case.message}")
        if not len(names) == len(set(names)) == len(values) or not np.isfinite(values).all():
            raise InputError("name each concept once, and give one finite value for each name.")
        for name, value in zip(names, values, strict=True):
            if name in self._shares and not 0 <= value <= 1:
                raise InputError(f"the {name} is between 0 and 1, so it cannot be {value:g}.")
        kept = {}
        if undone is not None:
            kept = {one.name: one.value for one in case.concepts if one.corrected and one.name not in undone}
        corrected = self._reasoned(case, kept | dict(zip(names, values, strict=True)))
        self._cases[case.id] = replace(corrected, revision=case.revision + 1)
        return self._cases[case.id]

    def _keep(self, case: Case) -> Case:
        self._cases.pop(case.id, None)
        self._cases[case.id] = case
        if len(self._cases) > self._size:
            self._cases.popitem(last=False)
        return case

    def _row(self, values: Sequence[float], names: Sequence[str]) -> np.ndarray:
        row, known = np.array(values, dtype=float), self.model.description
        if names:
            if not known.inputs:
                raise InputError("the model's inputs have no names. Send the values alone, in its order.")
            if not len(names) == len(set(names)) == len(row):
                raise InputError("name each input once, and give one value for each name.")
            if missing := [name for name in known.inputs if name not in names]:
                raise InputError(f"the input '{missing[0]}' is missing. The model needs {', '.join(known.inputs)}.")
            row = row[[names.index(name) for name in known.inputs]]
        if len(row) != math.prod(known.input_shape):
            raise InputError(f"the model takes {math.prod(known.input_shape)} values, and got {len(row)}.")
        return row[None]

    def _reasoned(self, case: Case, corrections: Mapping[str, float]) -> Case:
        assert case.inputs is not None
        found, known = self.model.predict(case.inputs, corrections), self.model.description
        expert, valid = int(found.experts[0]), bool(found.valid[0])
        if expert < 0:
            raise InputError(f"{found.faults[0]}.")
        likeliest = int(found.values[0]) if known.classes and valid else 0
        output = likeliest if len(known.outputs) > 1 else 0
        expressions = known.experts[expert].expressions
        used = set().union(*(expression.concepts for expression in expressions))
        return replace(
            case,
            concepts=tuple(
                ConceptValue(c.name, c.binary, float(predicted), float(value), c.name in corrections, c.name in used)
                for c, predicted, value in zip(known.concepts, found.predicted[0], found.concepts[0], strict=True)
            ),
            expert=expert,
            formula=expressions[output].text(digits=4),
            formula_of=known.outputs[output],
            result=float(found.scores[0]),
            result_of=known.outputs[output].replace("logit", "P", 1) if known.classes else known.target,
            label=known.classes[likeliest] if known.classes and valid else "",
            message=found.faults[0],
        )
