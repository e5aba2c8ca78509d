"""Cases from a table of scores and labels, or from rollouts."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from askwise.conformal.calibration import Calibration
from askwise.costs.asking import rollout_cases
from askwise.costs.cases import Cases, Direction, Meaning
from askwise.errors import InputError
from askwise.io.files import PathLike, is_json, read_json_records, validate
from askwise.io.tables import Table, as_flag, is_blank, read_table
from askwise.io.text import as_name, visible
from askwise.rollouts.from_journal import is_field_log
from askwise.rollouts.reading import read_rollouts


def read_cases(
    path: PathLike,
    *,
    score: str = "score",
    label: str = "label",
    direction: Direction = "higher",
    positive: Sequence[str] = (),
    negative: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    calibration: Calibration | None = None,
) -> Cases:
    """Read cases from a table of scores and labels, or from rollouts in any of their forms.

    Args:
        path: The file, or a journal's folder.
        score: The table's column of scores.
        label: The table's column of labels.
        direction: Whether "higher" or "lower" scores suggest the positive class.
        positive: The labels of the positive class. By default, they are 1, yes and true.
        negative: The labels of the negative class.
        group: The column that says which cases belong together. For rollouts it is "route", the default, or "scene".
        time: The table's column of times, for a split by time.
        calibration: For rollouts, a calibration whose ask rule is judged on the same steps.
    """
    table = _table_unless_rollouts(path, [score, label])
    if table is None:
        if (score, label, direction) != ("score", "label", "higher") or positive or negative or time:
            raise InputError(
                f"{path}: holds rollouts, where the score is the policy's doubt, positive is a wrong top action, and "
                "time is the order of the file. Leave out --score, --label, --direction, --positive, --negative "
                "and --time."
            )
        return rollout_cases(read_rollouts(path), group or "route", calibration, visible(str(path)))
    if calibration:
        raise InputError(f"{path}: is a table of scores, and a calibration's ask rule needs rollouts.")
    scores = table.numbers(score)
    if not (finite := np.isfinite(scores)).all():
        row = int(finite.argmin())
        cause = "missing (NaN). Fill it in" if np.isnan(scores[row]) else "infinite. Clip it to a finite number"
        raise table.fault(row, score, f"the score is {cause} or remove the row.")
    positive, negative = ([names] if isinstance(names, str) else names for names in (positive, negative))
    labels, meant = _labels(table, label, positive, negative)
    meaning = validate(Meaning, {"score": score, "direction": direction, "positive": meant, "time": time}, "read_cases")
    cases = Cases(scores, labels, meaning, visible(str(path)), times=table.times(time) if time else None)
    return cases.grouped(table.texts(group), group) if group else cases


def _table_unless_rollouts(path: PathLike, columns: list[str]) -> Table | None:
    if Path(path).suffix.lower() == ".npz" or is_field_log(path):
        return None
    if is_json(path):
        _, first = next(read_json_records(path), ("", None))
        if isinstance(first, dict) and isinstance(first.get("steps"), list):
            return None
    try:
        return read_table(path, columns)
    except InputError:
        with suppress(InputError):
            read_table(path, ["episode", "step", "teacher"])
            return None
        raise


def _class_key(text: str) -> object:
    """Labels match whatever their case, and 1, 1.0 and TRUE are one label."""
    if (flag := as_flag(text)) is not None:
        return flag
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return " ".join(text.casefold().split())


def _labels(table: Table, column: str, positive: Sequence[str], negative: Sequence[str]) -> tuple[np.ndarray, str]:
    """Which rows are positive, and that in words. A stray label is an error, never a quiet negative."""
    cells = table.texts(column, blank="")
    keys = {text: _class_key(text) for text, _ in Counter(cells).most_common()}
    yes, no = ({_class_key(as_name(name)) for name in names} for names in (positive, negative))
    found = ", ".join(map(repr, list(keys)[:8])) + (", ..." if len(keys) > 8 else "")
    for text, key in keys.items():
        if key not in yes | no and (is_blank(text) or key != key):
            raise table.fault(cells.index(text), column, "the label is missing. Fill it in or remove the row.")
    if yes & no:
        raise InputError("a label is named as both positive and negative. Name it once.")
    if yes and not yes & {*keys.values()}:
        raise InputError(f"{table.source}: no row has the positive label {' or '.join(positive)}. Labels: {found}.")
    if not yes and not no:
        yes, no = {True}, {False}
    elif not yes or not no:  # the other class is the commonest label left
        (no if yes else yes).update([key for key in keys.values() if key not in yes | no][:1])
    for text, key in keys.items():
        if key not in yes | no:
            cause = f"unknown label {text!r}. The labels are {found}; name each class with --positive and --negative."
            raise table.fault(cells.index(text), column, cause)
    classes = {text: key in yes for text, key in keys.items()}
    named = " or ".join(map(str, positive)) or (f"not {' or '.join(map(str, negative))}" if negative else "1")
    return np.fromiter(map(classes.__getitem__, cells), bool, len(cells)), f"{column} is {named}"
