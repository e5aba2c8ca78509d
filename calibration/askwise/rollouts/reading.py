"""The forms of rollouts: JSON Lines, a table with a row per action, NumPy columns, and a journal or bag."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from askwise.errors import InputError
from askwise.io.files import PathLike, is_json, read_json_records
from askwise.io.tables import Table, read_table
from askwise.rollouts.columns import read_columns
from askwise.rollouts.data import Rollouts
from askwise.rollouts.from_journal import as_rollouts, is_field_log, read_runs
from askwise.rollouts.records import from_records, pieces_from_records
from askwise.rollouts.unfinished import PARTIAL, read_partial

_Rows = dict[tuple[str, str], dict[float, list[int]]]  # by scene and episode, then by step


def read_rollouts(path: PathLike, mask_value: float | None = None) -> Rollouts:
    """Read any of the forms in docs/formats.md. `mask_value` is a finite logit that stands for a masked action."""
    if _is_columns(path):
        (rollouts,) = read_columns(path, whole=True, mask_value=mask_value)
        return rollouts
    if is_field_log(path):
        return as_rollouts(read_runs(path), path).masked(mask_value)
    return from_records(_records(path), path, mask_value)


def read_pieces(path: PathLike, mask_value: float | None = None) -> Iterator[Rollouts]:
    """The same in runs of episodes. The counts and warnings of each piece cover those before it too."""
    if _is_columns(path):
        return read_columns(path, whole=False, mask_value=mask_value)
    if is_field_log(path):
        return read_rollouts(path, mask_value).pieces()
    return pieces_from_records(_records(path), path, mask_value=mask_value)


def _is_columns(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".npz"


def _records(path: PathLike) -> Iterator[tuple[str, Any]]:
    if Path(path).suffix == PARTIAL:
        return read_partial(path)
    return read_json_records(path) if is_json(path) else _table_records(path)


def _table_records(path: PathLike) -> Iterator[tuple[str, Any]]:
    table = read_table(path, ["episode", "step", "teacher"])
    column = next((name for name in ("logit", "logits", "prob", "probs") if table.has(name)), None)
    if column is None:
        raise InputError(f"{path}: has no column 'logit' or 'prob'. Its columns are {', '.join(table.columns)}.")
    values = table.numbers(column, blank=-np.inf).tolist()
    right, numbers = table.flags("teacher", blank=False), table.numbers("step").tolist()
    actions = table.texts("action") if table.has("action") else None
    extras = {key: table.texts(key, blank="") for key in ("scene", "route") if table.has(key)}
    asked = table.flags("asked", blank=False).tolist() if table.has("asked") else [False] * len(values)
    episodes: _Rows = {}
    for row, name in enumerate(table.texts("episode")):
        scene = extras["scene"][row] if "scene" in extras else ""
        episodes.setdefault((scene, name), {}).setdefault(numbers[row], []).append(row)
    steps = [rows for episode in episodes.values() for rows in episode.values() if len(rows) > 1]
    if steps and right.any() and all(len({*right[rows]}) == 1 for rows in steps):
        raise InputError(
            f"{path}: 'teacher' is the same on all rows of each step, like an index. "
            "Give 1 on the right action's row and 0 on the others."
        )
    _check_namesakes(episodes, right, table, path)
    for (_, name), episode in episodes.items():
        ordered = [episode[number] for number in sorted(episode)]
        for rows in ordered if actions else ():
            assert actions
            if len({actions[row] for row in rows}) < len(rows):
                raise InputError(f"{path}, {table.place(rows[-1])}: episode {name} lists an action twice in one step.")
            if all(actions[row].isdecimal() for row in rows):
                rows.sort(key=lambda row: float(actions[row]))
        key = "logits" if column.startswith("logit") else "probs"
        record = {
            "episode": name,
            "steps": [
                {
                    key: [values[row] for row in rows],
                    "teacher": np.flatnonzero(right[rows]).tolist(),
                    "asked": asked[rows[0]],
                }
                for rows in ordered
            ],
            **{extra: texts[ordered[0][0]] for extra, texts in extras.items()},
        }
        yield f"episode {name} from {table.place(ordered[0][0])}", record


def _check_namesakes(episodes: _Rows, right: np.ndarray, table: Table, path: PathLike) -> None:
    """Scenes may reuse an episode's name. But a scene that is misspelt on some rows would cut one episode in two."""
    first: dict[str, tuple[str, tuple[float, bool]]] = {}
    for (scene, name), episode in episodes.items():
        start = min(episode), bool(right[episode[min(episode)]].any())
        other, their_start = first.setdefault(name, (scene, start))
        if start != their_start:
            raise InputError(
                f"{path}, {table.place(episode[min(episode)][0])}: episode {name} has rows in the scenes {other!r} and "
                f"{scene!r}. Give all its rows one scene, or if these are two episodes give each its own name."
            )
