"""A model's predictions for the rows of a table."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from askwise.concepts.data import column, columns, expanded
from askwise.concepts.model import ConceptModel
from askwise.errors import InputError
from askwise.io.files import PathLike, write_text
from askwise.io.kinds import check_output_name
from askwise.io.tables import read_table
from askwise.io.text import spreadsheet_text


def input_columns(model: ConceptModel) -> tuple[str, ...]:
    """The columns that a model reads. Raises `InputError` if its inputs have no names."""
    if not model.description.inputs:
        shape = model.description.input_shape
        raise InputError(f"the model reads arrays of shape {shape}, and no named columns. Use it from Python.")
    return model.description.inputs


def write_csv(path: PathLike, named: Mapping[str, Sequence[Any]] | Sequence[tuple[str, Sequence[Any]]]) -> None:
    """Write named columns as CSV. No cell can run as a formula, even if the file is split at semicolons or tabs."""
    check_output_name(path, "CSV", ".csv")
    names, cells = zip(*(named.items() if isinstance(named, Mapping) else named), strict=True)
    text = io.StringIO()
    plain, quoted = (csv.writer(text, lineterminator="\n", quoting=way) for way in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
    for row in [names, *zip(*cells, strict=True)]:
        splits = any(isinstance(cell, str) and re.search("[;\t\r]", cell) for cell in row)
        (quoted if splits else plain).writerow(spreadsheet_text(c) if isinstance(c, str) else c for c in row)
    write_text(path, text.getvalue())


class PredictedTable:
    """A table, with a model's predictions for its rows.

    Args:
        model: The concept model.
        path: The table, which must have the model's input columns.
        fixed: Concepts that are set to one value in every row.
        correct: Concepts whose true values are read from their columns.
    """

    def __init__(self, model: ConceptModel, path: PathLike, fixed: Mapping[str, float], correct: Sequence[str]) -> None:
        names = input_columns(model)
        self._classes, self.table = model.description.classes, read_table(path, names)
        chosen = expanded(correct, model.concept_names, "the model's concepts")
        corrections: dict[str, Any] = {name: column(self.table, name, float("nan")) for name in chosen}
        self.found = model.predict(columns(self.table, names), corrections | dict(fixed))
        self.concepts = dict(zip(model.concept_names, self.found.concepts.T.tolist(), strict=True))

    @property
    def predictions(self) -> list[Any]:
        """Each row's number or class, or None if it is invalid. Classes named by whole numbers come as numbers."""
        whole = all(name.isdecimal() and name == str(int(name)) for name in self._classes)
        classes = [int(name) if whole else name for name in self._classes]
        pairs = zip(self.found.values.tolist(), self.found.valid, strict=True)
        return [(classes[int(value)] if classes else value) if valid else None for value, valid in pairs]

    def columns(self) -> dict[str, list[Any]]:
        """The results, by the name of their column."""
        named = {"prediction": self.predictions} | ({"score": self.found.scores.tolist()} if self._classes else {})
        named |= {"expert": self.found.experts.tolist(), **{f"concept_{n}": v for n, v in self.concepts.items()}}
        return named | {"fault": self.found.faults.tolist()}

    def save(self, path: PathLike) -> None:
        """Write the table's own columns and then the results, as CSV."""
        results = self.columns()
        if taken := [name for name in results if self.table.has(name)]:
            raise InputError(f"{self.table.source}: has a column '{taken[0]}', and so do the results. Rename it.")
        write_csv(path, [*self.table.whole(), *results.items()])
