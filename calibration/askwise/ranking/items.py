"""Battles formed from models' scores on shared items."""

from collections.abc import Hashable, Sequence

import numpy as np

from askwise.errors import InputError, warn
from askwise.io.limits import MAX_BATTLES
from askwise.io.tables import Table
from askwise.ranking.battles import Battles, vote_by_sign
from askwise.ranking.cells import check_failure_code, first_column, of_family, read_lengths, read_scores, score_gaps

MODEL_COLUMNS = ("model", "system", "policy")
ITEM_COLUMNS = ("item", "item_id", "question_id", "prompt_id", "episode")
_SCORE_COLUMNS = ("score", "scores", "judge_score", "judge")
_HUMAN_COLUMNS = ("human", "human_score")


def pairs_within(items: Sequence[Hashable], source: str) -> tuple[np.ndarray, np.ndarray]:
    """Every two rows that share an item."""
    rows: dict[Hashable, list[int]] = {}
    for row, item in enumerate(items):
        rows.setdefault(item, []).append(row)
    count = sum(len(group) * (len(group) - 1) // 2 for group in rows.values())
    if not count:
        raise InputError(f"{source}: no two models share an item or episode, so there are no battles.")
    if count > MAX_BATTLES:
        raise InputError(f"{source}: would form {count:,} battles, and the limit is {MAX_BATTLES:,}. Use fewer items.")
    corners = {size: np.array(np.triu_indices(size, 1)) for size in {*map(len, rows.values())}}
    first, second = np.concatenate([np.array(group)[corners[len(group)]] for group in rows.values()], axis=1)
    return first, second


def item_keys(table: Table, columns: Sequence[str]) -> list[tuple[str, ...]]:
    """Each row's item, as its cells in these columns."""
    return list(zip(*(table.texts(column) for column in columns), strict=True))


def battles_from_items(
    table: Table, item: Sequence[str], judge: str | None, lower_is_better: bool, human_lower_is_better: bool
) -> Battles:
    """Make battles from a table with one row for each model and item. Here `human` is a score, and the better wins."""
    source = str(table.source)
    model, score = first_column(table, MODEL_COLUMNS), first_column(table, _SCORE_COLUMNS)
    item = item or [name for name in ITEM_COLUMNS if table.has(name)][:1]
    if not (model and score and item):
        raise InputError(
            f"{source}: per-item scores need the columns model, item and score. It has {', '.join(table.columns)}. "
            "Name others with --column, as in --column score=rating."
        )
    models = table.texts(model)
    items = _unique_items(table, models, item)
    first, second = pairs_within(items, source)

    def gaps(column: str) -> np.ndarray:
        scores = read_scores(table, column)
        check_failure_code(source, scores)
        if isinstance(scores, np.ndarray):
            return scores[first] - scores[second]
        return score_gaps([scores[row] for row in first], [scores[row] for row in second])

    human, lengths = first_column(table, _HUMAN_COLUMNS), read_lengths(table)
    own = of_family(models, [judge] * len(models)) if judge else None
    return Battles.from_columns(
        [models[row] for row in first],
        [models[row] for row in second],
        gap=gaps(score),
        human=vote_by_sign(gaps(human) * (-1 if human_lower_is_better else 1)) if human else None,
        item=[items[row] for row in first],
        length_gap=None if lengths is None else lengths[first] - lengths[second],
        own=None if own is None else own[first] - own[second],
        positional=False,
        judge=judge,
        lower_is_better=lower_is_better,
        source=source,
    )


def _unique_items(table: Table, models: list[str], columns: Sequence[str]) -> list[tuple[str, ...]]:
    """Item numbers often restart in each language or task. Where just one column explains that, it joins the key."""
    items = item_keys(table, columns)
    if len({*zip(models, items, strict=True)}) == len(items):
        return items
    extended = {}
    for column in _labels(table):
        keys = [(*item, cell) for item, cell in zip(items, table.texts(column, blank=""), strict=True)]
        if len({*zip(models, keys, strict=True)}) == len(keys) and 2 * len({*keys}) <= len(keys):
            extended[column] = keys
    if len(extended) == 1:
        column, keys = extended.popitem()
        warn(
            f"{table.source}: items repeat across '{column}', so it is read as --item {','.join([*columns, column])}.",
            "repeated_items",
        )
        return keys
    seen: dict[Hashable, int] = {}
    row = next(row for row, key in enumerate(zip(models, items, strict=True)) if seen.setdefault(key, row) != row)
    raise table.fault(
        row,
        columns[0],
        f"{models[row]} already has this item, on {table.place(seen[models[row], items[row]])}. Keep one row, or name "
        "all the columns that identify an item, as in --item language,item.",
    )


def _labels(table: Table) -> list[str]:
    """The columns that could be part of an item's name: not a score, and not a length."""
    measures = (*_SCORE_COLUMNS, *_HUMAN_COLUMNS, "length", "len", "tokens", "response", "answer", "output")
    return [column for column in table.columns if column.lower().replace(" ", "_") not in measures]
