"""Battles as other tools publish them, brought to the columns that Askwise reads."""

from collections.abc import Mapping, Sequence

import numpy as np

from askwise.errors import InputError, warn
from askwise.io.limits import MAX_BATTLES
from askwise.io.tables import Table
from askwise.ranking.cells import first_column, read_numbers

SIDES = ("model_a", "model_b")
OTHER_SIDES = (("left", "right"), ("model_1", "model_2"), ("generator_1", "generator_2"))
_ROLES = (
    *SIDES, "score_a", "score_b", "judge_winner", "human", "item", "weight", "length_a", "length_b", "judge_model",
    "model", "score", "length",
)  # fmt: skip
_WEIGHTS = ("weight", "weights", "count", "counts")
_JUDGED = ("score", "judge", "human", "winner", "preference")  # in the names of columns that can miss a value


def standardise(table: Table, columns: Mapping[str, str], missing: Sequence[str]) -> None:
    """Rename a table's columns to their roles, and blank the values that stand for no judgement.

    `columns` gives the file's own name for a role, and `missing` lists those values.
    """
    if unknown := sorted(columns.keys() - {*_ROLES}):
        raise InputError(f"--column cannot name {unknown[0]!r}. It takes ROLE=NAME, for one of: {', '.join(_ROLES)}.")
    if unnamed := [role for role, name in columns.items() if not name]:
        raise InputError(f"--column {unnamed[0]} lacks the file's name for it. Write --column {unnamed[0]}=NAME.")
    table.rename({name: role for role, name in columns.items()})
    for column in table.columns if missing else ():
        if any(word in column.lower() for word in _JUDGED):
            table.put(column, ["" if _among(cell, missing) else cell for cell in table.as_typed(column)])
    sides = next((pair for pair in OTHER_SIDES if all(map(table.has, pair))), None)
    if not sides or any(map(table.has, SIDES)):
        return
    table.rename(dict(zip(sides, SIDES, strict=True)))
    numbered = {f"{name}_{n}": f"{name}_{side}" for name in ("score", "output", "answer") for n, side in ("1a", "2b")}
    table.rename({old: new for old, new in numbered.items() if table.has(old) and not table.has(new)})
    if table.has("judge_winner"):
        return
    if table.has("g1_winner") and table.has("g2_winner"):
        _from_mt_bench(table)
    elif table.has("preference") and sides[0] == "generator_1":
        _from_alpaca_eval(table)


def _among(cell: str, values: Sequence[str]) -> bool:
    return cell in values or cell.removesuffix(".0") in values


def _from_mt_bench(table: Table) -> None:
    """The judge sees each pair in both orders. A win needs both, and an error in either is no verdict."""
    games = zip(table.as_typed("g1_winner"), table.as_typed("g2_winner"), strict=True)
    table.put(
        "judge_winner", ["" if {*both} & {"error", ""} else both[0] if len({*both}) == 1 else "tie" for both in games]
    )


def _from_alpaca_eval(table: Table) -> None:
    """A preference runs from 1, for the first output, to 2. Older files write a draw as 0, and a failure as -1."""
    given = read_numbers(table, "preference")
    shares = np.select([given == 0, given == -1], [0.5, np.nan], 2 - given)
    if (outside := np.abs(shares - 0.5) > 0.5).any():
        raise table.fault(int(outside.argmax()), "preference", "AlpacaEval's preference lies from 1 to 2.")
    table.put("judge_winner", [*map(repr, shares.tolist())])
    if table.has("instruction") and not table.has("item"):
        table.rename({"instruction": "item"})


def repeats(table: Table, battles: bool) -> np.ndarray | None:
    """How many battles each row stands for, where a column of weights says so."""
    if not (column := first_column(table, _WEIGHTS)):
        return None
    try:
        weights = read_numbers(table, column)
    except InputError:
        weights = np.full(len(table), np.nan)
    if (weights == weights[0]).all() and weights[0] <= 1:
        return None
    if not battles or not ((weights >= 0) & (weights % 1 == 0)).all():
        cause = "only whole numbers can stand for so many battles" if battles else "per-item scores take none"
        warn(f"{table.source}: the column '{column}' is not used, as {cause}. Each row counts once.", "unused_weights")
        return None
    if weights.sum() > MAX_BATTLES:
        raise InputError(f"{table.source}: '{column}' adds up to more than {MAX_BATTLES:,} battles, the limit.")
    warn(f"{table.source}: '{column}' is read as a count of battles, {weights.sum():.0f} in all.", "weights_as_counts")
    return weights.astype(int)
