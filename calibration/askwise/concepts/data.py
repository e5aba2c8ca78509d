"""Cases to learn from: inputs, their true concepts and a target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

import numpy as np

from askwise.concepts.expressions import symbol
from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise.io.tables import Table, as_flag, read_table

Task = Literal["auto", "regression", "classification"]


@dataclass(frozen=True)
class ConceptData:
    """Cases to fit a concept model on, or to test it on.

    Args:
        inputs: One row for each case. A row holds features, or an image for a torch encoder.
        concepts: The true concepts, with shape (rows, concepts).
        target: Each case's number, or its index into `classes`.
        concept_names: A name for each column of `concepts`. A concept that is also in `input_names` is read from the
            inputs, and is not predicted.
        target_name: What the formulas call the target.
        classes: The names of the classes. Leave it empty for a regression.
        input_names: A name for each column of `inputs`, or none.
        groups: Each row's group, such as its route. A split keeps each group whole.

    Example:
        >>> rows = [[0.0], [1.0], [2.0], [3.0]]
        >>> data = ConceptData(rows, rows, [1, 3, 5, 7], concept_names=["distance"])
        >>> train, test = data.split(0.25)
        >>> len(train), len(test)
        (3, 1)
    """

    inputs: np.ndarray
    concepts: np.ndarray
    target: np.ndarray
    concept_names: tuple[str, ...]
    target_name: str = "y"
    classes: tuple[str, ...] = ()
    input_names: tuple[str, ...] = ()
    groups: np.ndarray | None = None

    def __post_init__(self) -> None:
        for name in ("inputs", "concepts", "target"):
            object.__setattr__(self, name, np.asarray(getattr(self, name)))
        for name in ("concept_names", "classes", "input_names"):
            object.__setattr__(self, name, tuple(map(str, getattr(self, name))))
        rows, names = len(self.target), self.concept_names
        if not names or self.concepts.shape != (rows, len(names)) or len(self.inputs) != rows or self.inputs.ndim < 2:
            raise InputError("give one row of inputs and of concepts for each target, and a name for each concept.")
        if self.input_names and self.inputs.shape[1:] != (len(self.input_names),):
            raise InputError("give one name for each column of the inputs, or none.")
        if len({symbol(name) for name in names}) < len(names):
            raise InputError(f"two of the concepts {', '.join(names)} would read alike in a formula. Rename one.")
        if self.target_name in (*names, *self.input_names):
            raise InputError(f"the target '{self.target_name}' is also a concept or an input. Leave it out of those.")
        if not all(np.isfinite(values).all() for values in (self.inputs, self.concepts, self.target)):
            raise InputError("the inputs, concepts and target must be finite. Remove the rows with NaN or infinity.")
        if self.classes and (len(self.classes) < 2 or not np.isin(self.target, range(len(self.classes))).all()):
            raise InputError(f"'{self.target_name}' needs two or more classes, and each row the index of one.")

    def __len__(self) -> int:
        return len(self.target)

    @property
    def binary(self) -> np.ndarray:
        """For each concept, whether all of its values are 0 or 1."""
        return np.asarray(np.isin(self.concepts, (0, 1)).all(axis=0))

    def take(self, rows: np.ndarray) -> "ConceptData":
        """The cases that `rows` selects, as a mask or as indices."""
        groups = None if self.groups is None else self.groups[rows]
        parts = {"inputs": self.inputs[rows], "concepts": self.concepts[rows], "target": self.target[rows]}
        return replace(self, groups=groups, **parts)

    def split(self, share: float, seed: int = 0) -> tuple["ConceptData", "ConceptData"]:
        """A training part, and a test part with about `share` of the groups, drawn at random with `seed`."""
        names, groups = np.unique(np.arange(len(self)) if self.groups is None else self.groups, return_inverse=True)
        count = math.ceil(share * len(names)) if 0 < share < 1 else 0
        if not 0 < count < len(names):
            raise InputError(f"a share of {share:g} of {len(names)} rows or groups leaves one part empty.")
        held = np.random.default_rng(seed).permutation(len(names))[groups] < count
        return self.take(~held), self.take(held)


def column(table: Table, name: str, blank: float | None = None) -> np.ndarray:
    """Read a column as finite numbers, with yes and no as 1 and 0. An empty cell becomes `blank`, if that is given."""
    cells = table.texts(name, blank="")
    if any(cells) and all(as_flag(cell) is not None or (blank is not None and not cell) for cell in set(cells)):
        return np.array([as_flag(cell) if cell else blank for cell in cells], dtype=float)
    values = table.numbers(name, blank)
    if (bad := np.isinf(values) if blank is not None else ~np.isfinite(values)).any():
        raise table.fault(int(bad.argmax()), name, "the number is not finite. Mend it or remove the row.")
    return values


def columns(table: Table, names: Sequence[str]) -> np.ndarray:
    """Read the named columns as an array with shape (rows, names)."""
    return np.column_stack([column(table, name) for name in names])


def expanded(names: Sequence[str], known: Sequence[str], what: str) -> tuple[str, ...]:
    """Replace each name that holds a * by the `known` names that it matches. `what` names those in an error."""
    found: list[str] = []
    for name in names:
        matches = [title for title in known if fnmatchcase(title, name)] if "*" in name else [name]
        if not matches:
            raise InputError(f"'{name}' matches none of {what}: {', '.join(known)}.")
        found += matches
    return tuple(dict.fromkeys(found))


def _is_number(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and not any(letter.isalpha() and letter not in "eE" for letter in cell)


def _target(table: Table, name: str, task: Task, classes: Sequence[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    cells = table.texts(name)
    flags = all(as_flag(cell) is not None for cell in (*set(cells), *classes))
    # By majority, so that one stray word in a column of numbers is an error and not a class.
    if task == "regression" or (task == "auto" and not flags and 2 * sum(map(_is_number, cells)) > len(cells)):
        return column(table, name), ()
    if flags:
        spelling = {as_flag(cell): cell for cell in (*cells, *classes)}
        cells, classes = (
            [spelling[as_flag(cell)] for cell in cells],
            [spelling[k] for k in (False, True) if k in spelling],
        )
    index = {label: number for number, label in enumerate(classes or sorted(set(cells)))}
    for row, cell in enumerate(cells):
        if cell not in index:
            raise table.fault(row, name, f"{cell!r} is not one of the model's classes, {', '.join(index)}.")
    return np.array([index[cell] for cell in cells]), tuple(index)


def read_concept_data(
    path: PathLike,
    concepts: Sequence[str],
    target: str,
    inputs: Sequence[str] = (),
    task: Task = "auto",
    group: str | None = None,
    classes: Sequence[str] | None = None,
) -> ConceptData:
    """Read cases for a concept model from a table.

    Args:
        path: The table, in any format that Askwise reads.
        concepts: The columns of the true concepts. A * in a name matches any text.
        target: The column to predict.
        inputs: The columns that the model sees. By default, these are the concepts.
        task: "regression" or "classification". With "auto", a column of numbers is a regression.
        group: The column that says which rows belong together.
        classes: A fitted model's classes, to read more data for it. They settle the task.
    """
    if not concepts:
        raise InputError("name at least one concept.")
    table = read_table(path, [name for name in (*concepts, target, *inputs) if "*" not in name])
    concept_names, input_names = (
        expanded(names, table.columns, f"the columns of {path}") for names in (concepts, inputs or concepts)
    )
    if classes is not None:
        task = "classification" if classes else "regression"
    values, found = _target(table, target, task, classes or ())
    groups = np.array(table.texts(group)) if group else None
    given, known = columns(table, input_names), columns(table, concept_names)
    return ConceptData(given, known, values, concept_names, target, found, input_names, groups)
