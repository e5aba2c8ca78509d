"""Votes, rubric scores and lengths, as the columns of a judge's table spell them."""

import ast
import json
import math
import re
import shlex
from collections.abc import Sequence
from typing import Any

import numpy as np

from askwise.errors import warn
from askwise.io.tables import Table

_BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none")
_WINNERS = dict.fromkeys(("a", "modela", "left", "leftvote", "awins", "a>b", "a>>b"), 1.0)
_WINNERS |= dict.fromkeys(("b", "modelb", "right", "rightvote", "bwins", "b>a", "b>>a"), 0.0)
_WINNERS |= dict.fromkeys(("tie", "tievote", "draw", "a=b", "tiebothbad", "bothbad", "bothbadvote", "bothgood"), 0.5)
_WINNERS |= {"model1": 1.0, "x": 1.0, "winnerx": 1.0, "model2": 0.0, "y": 0.0, "winnery": 0.0}
_WINNERS |= {"tieinconsistent": 0.5, "winnerdraw": 0.5}
_NUMBERS = {"true": "1", "false": "0", "yes": "1", "no": "0"}

Scores = np.ndarray | list[dict[str, float]]  # numbers, or rubrics: a score for each criterion


def first_column(table: Table, names: Sequence[str]) -> str | None:
    """The first of these names that the table has as a column, if it has any."""
    return next((name for name in names if table.has(name)), None)


def read_votes(table: Table, column: str, sides: tuple[list[str], list[str]], a_wins: int) -> np.ndarray:
    """A's share of each vote. `a_wins` is the number, 1 or 0, that means A wins; words need no direction."""
    cells, known = table.texts(column, blank=""), {}
    votes = np.empty(len(cells))
    for row, (cell, a, b) in enumerate(zip(cells, *sides, strict=True)):
        if cell not in known:
            known[cell] = _vote(cell, a_wins)
        vote = known[cell]
        # A model's name wins over a word such as "b", but a number is always a vote.
        if cell in (a, b) and (vote is None or cell.isalpha()):
            vote = float(cell == a)
        if vote is None:
            raise table.fault(
                row,
                column,
                f"{cell!r} is not a vote. Write model_a, model_b, tie, the winner's name, or a number from 0 to 1. "
                f"If it means that there is no vote, give --missing={shlex.quote(cell)}.",
            )
        votes[row] = vote
    return votes


def _vote(cell: str, a_wins: int) -> float | None:
    text = cell.lower()
    if text in _BLANKS:
        return math.nan
    try:
        number = float(_NUMBERS.get(text, text).replace(",", "."))
    except ValueError:
        return _WINNERS.get(re.sub(r"[\s_\-().\[\]]", "", text))
    return None if not 0 <= number <= 1 else number if a_wins else 1 - number


def read_flagged_votes(table: Table) -> np.ndarray:
    """The arena's other form: a flag in one of winner_model_a, winner_model_b and winner_tie."""
    a, b = (table.flags(f"winner_model_{side}", blank=False) for side in "ab")
    tie = table.flags("winner_tie", blank=False) if table.has("winner_tie") else ~(a | b)
    marks = a.astype(int) + b + tie
    if (marks > 1).any():
        raise table.fault(int((marks > 1).argmax()), "winner_model_a", "the battle has two outcomes. Keep one.")
    return np.where(marks, a + tie / 2, np.nan)


def read_numbers(table: Table, column: str) -> np.ndarray:
    """A column of finite numbers, with NaN where the cell is blank."""
    values = table.numbers(column, blank=math.nan)
    if (endless := np.abs(values) > 1e100).any():
        raise table.fault(int(endless.argmax()), column, "the number is infinite. Give a finite one, or none.")
    return values


def read_scores(table: Table, column: str) -> Scores:
    """A column of the judge's scores, which may be numbers or rubrics."""
    cells = table.texts(column, blank="")
    if not any(cell.startswith(("{", "[")) for cell in cells):
        return read_numbers(table, column)
    rubrics = []
    for row, cell in enumerate(cells):
        try:
            rubrics.append({} if cell.lower() in _BLANKS else _rubric(cell))
        except (ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
            cause = f'{cell[:60]!r} is not a rubric of numbers. Write it like {{"clarity": 8, "accuracy": 6.5}}.'
            raise table.fault(row, column, cause) from None
    return rubrics


def check_failure_code(source: object, *columns: Scores) -> None:
    """Warn of a whole number that lies apart from all other scores, as a code for "the judge failed" does."""
    scores = np.concatenate(
        [one if isinstance(one, np.ndarray) else [v for r in one for v in r.values()] for one in columns]
    )
    levels = np.unique(scores[~np.isnan(scores)]).tolist()
    if len(levels) < 2 or {*levels} <= {-1, 0, 1}:
        return
    low = levels[0] < 0 <= levels[1] and levels[0].is_integer()
    if low or (levels[-1] in (99, 999, 9999) and levels[-1] > 9 * levels[-2]):
        code = levels.pop(0 if low else -1)
        warn(
            f"{source}: the score {code:g}, in {(scores == code).sum()} of {len(scores)} places, lies apart from the "
            f"others, which run from {levels[0]:g} to {levels[-1]:g}. It is ranked as a real score. If it means that "
            f"the judge failed, give --missing={code:g}.",
            "failure_code",
        )


def _rubric(cell: str) -> dict[str, float]:
    try:
        content: Any = json.loads(cell)
    except json.JSONDecodeError:
        content = ast.literal_eval(re.sub(r"(?<=[\s:\[,])nan\b", "None", cell))  # as Python and pandas print one
    entries = content.items() if isinstance(content, dict) else enumerate(content)
    scores = {str(name): float(value) for name, value in entries if value is not None}
    if any(abs(score) > 1e100 for score in scores.values()):
        raise ValueError
    return {name: score for name, score in scores.items() if not math.isnan(score)}


def score_gaps(first: Scores, second: Scores) -> np.ndarray:
    """The first scores minus the second. Two rubrics differ by their mean over the criteria that both have."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return first - second
    gaps = []
    for one, other in zip(_as_rubrics(first), _as_rubrics(second), strict=True):
        shared = one.keys() & other.keys()
        # The two sums are rounded alike, so equal totals in tenths are a tie.
        ours, theirs = (float(f"{math.fsum(side[name] for name in shared):.12g}") for side in (one, other))
        gaps.append((ours - theirs) / len(shared) if shared else math.nan)
    return np.array(gaps)


def _as_rubrics(scores: Scores) -> list[dict[str, float]]:
    return scores if isinstance(scores, list) else [{} for _ in scores]


def read_lengths(table: Table, suffix: str = "") -> np.ndarray | None:
    """The answers' lengths, from a column of lengths or of the answers themselves. None if there is neither."""
    if column := first_column(table, [name + suffix for name in ("length", "len", "tokens")]):
        return read_numbers(table, column)
    if column := first_column(table, [name + suffix for name in ("response", "answer", "output")]):
        return np.array([len(text) for text in table.texts(column, blank="")], dtype=float)
    return None


def of_family(models: Sequence[str], judges: Sequence[str]) -> np.ndarray:
    """For each row, 1 if the model's name starts with its judge's name, and otherwise 0."""
    pairs = zip(models, judges, strict=True)
    return np.array([bool(judge) and model.lower().startswith(judge.lower()) for model, judge in pairs], dtype=float)
