"""Battles from a table or JSON Lines: one row a battle, or one row a model and item."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from askwise.errors import InputError, warn
from askwise.io.files import PathLike
from askwise.io.tables import Table, read_table
from askwise.io.text import as_name
from askwise.ranking.battles import Battles
from askwise.ranking.cells import (
    check_failure_code,
    first_column,
    of_family,
    read_flagged_votes,
    read_lengths,
    read_scores,
    read_votes,
    score_gaps,
)
from askwise.ranking.items import ITEM_COLUMNS, MODEL_COLUMNS, battles_from_items, item_keys
from askwise.ranking.layouts import OTHER_SIDES, SIDES, repeats, standardise

_HUMAN_COLUMNS = ("human", "human_pref", "human_winner", "winner")
_VERDICT_COLUMNS = ("judge_hard", "judge_pref", "judge_winner")


def read_battles(
    path: PathLike,
    *,
    a_wins: int = 1,
    judge_a_wins: int | None = None,
    lower_is_better: bool = False,
    human_lower_is_better: bool = False,
    item: Sequence[str] = (),
    judge: str | None = None,
    columns: Mapping[str, str] | None = None,
    missing: Sequence[str | float] = (),
) -> Battles:
    """Read battles from a table, which has a row for each battle, or a row for each model and item.

    Args:
        path: The table, in any format that Askwise reads.
        a_wins: The numeric vote, 1 or 0, that means A wins.
        judge_a_wins: The same for the judge's verdicts, if it differs.
        lower_is_better: Whether the judge's lower score is the better one.
        human_lower_is_better: The same for human scores, in a table of items.
        item: The columns that identify an item.
        judge: The judge's name. Models whose names start with it are the judge's own.
        columns: The file's own name for a role, as in {"model_a": "first"}.
        missing: The values that stand for no score or vote, such as -1.
    """
    if a_wins not in (0, 1) or judge_a_wins not in (0, 1, None):
        raise InputError("the vote that means A wins is 1 or 0.")
    table = _open(path, columns or {}, [*map(as_name, missing)])
    counts = repeats(table, battles=all(map(table.has, SIDES)))
    if not all(map(table.has, SIDES)):
        return battles_from_items(table, item, judge, lower_is_better, human_lower_is_better)
    if human_lower_is_better:
        raise InputError(f"{path}: holds votes, not human scores. To turn them round, give --a-wins 0.")
    sides = table.texts("model_a"), table.texts("model_b")
    score = next((name for name in ("score", "scores") if table.has(f"{name}_a") or table.has(f"{name}_b")), None)
    verdict = first_column(table, _VERDICT_COLUMNS)
    human = human_votes(table, sides, a_wins)
    verdicts = read_votes(table, verdict, sides, a_wins if judge_a_wins is None else judge_a_wins) if verdict else None
    if not score and not verdict:
        if human is None or first_column(table, _HUMAN_COLUMNS) not in ("winner", None):
            raise InputError(
                f"{path}: has nothing from a judge: neither score_a and score_b nor judge_hard. Its columns are "
                f"{', '.join(table.columns)}. To rank by one of them, give --column judge_winner=NAME."
            )
        warn(
            f"{path}: has one outcome for each battle, which is ranked as the judge's verdict. Intervals on the "
            "human scale need a judge's verdicts and people's votes side by side.",
            "one_outcome",
        )
        verdicts, human = human, None
    scores = [read_scores(table, f"{score}_{side}") for side in "ab"] if score else []
    if scores:
        check_failure_code(path, *scores)
    item = item or [name for name in ITEM_COLUMNS if table.has(name) and all(table.texts(name, blank=""))][:1]
    lengths = read_lengths(table, "_a"), read_lengths(table, "_b")
    judges = [judge] * len(table) if judge else None
    if not judge and table.has("judge_model"):
        judges = table.texts("judge_model", blank="")
        judge = judges[0] or None if len({*judges}) == 1 else None
    own = of_family(sides[0], judges) - of_family(sides[1], judges) if judges else None
    if judge and own is not None and not own.any():
        warn(
            f"{path}: no battle sets a model named {judge}... against another, so self-preference is not measured.",
            "no_self_battles",
        )

    def each(column: Any) -> Any:
        """With each row as often as it counts."""
        if counts is None or column is None:
            return column
        return [column[row] for row in np.arange(len(table)).repeat(counts)]

    return Battles.from_columns(
        each(sides[0]),
        each(sides[1]),
        gap=each(score_gaps(*scores) if scores else None),
        verdict=each(verdicts),
        human=each(human),
        item=each(item_keys(table, item) if item else None),
        length_gap=each(None if lengths[0] is None or lengths[1] is None else lengths[0] - lengths[1]),
        own=each(own),
        judge=judge,
        lower_is_better=lower_is_better,
        source=str(path),
    )


def human_votes(table: Table, sides: tuple[list[str], list[str]], a_wins: int) -> np.ndarray | None:
    """A's share of each human vote, or None if the table has no votes."""
    if column := first_column(table, _HUMAN_COLUMNS):
        return read_votes(table, column, sides, a_wins)
    return read_flagged_votes(table) if table.has("winner_model_a") else None


def _open(path: PathLike, columns: Mapping[str, str], missing: Sequence[str]) -> Table:
    likely = [
        *SIDES,
        *MODEL_COLUMNS,
        "winner",
        "g1_winner",
        "g2_winner",
        *(name for pair in OTHER_SIDES for name in pair),
    ]
    table = read_table(path, (), [*filter(None, columns.values()), *likely])
    standardise(table, columns, missing)
    if not (all(map(table.has, SIDES)) or first_column(table, MODEL_COLUMNS)):
        lacking = next(side for side in SIDES if not table.has(side))
        raise InputError(
            f"{path}: has no column '{lacking}'. Its columns are {', '.join(table.columns)}. Battles need model_a and "
            f"model_b; per-item scores need model, item and score. Name others as in --column {lacking}=NAME."
        )
    return table
