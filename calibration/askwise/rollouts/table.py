"""Rollouts as a table, with a row for each action or for each step."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise.io.tables import Table, is_blank

COLUMNS = ("episode", "step", "teacher")
_Rows = dict[tuple[str, str], dict[float, list[int]]]  # by scene and episode, then by step
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")  # as pandas prints one within a list


def table_records(table: Table) -> Iterator[tuple[str, Any]]:
    """Yield each episode of a table as a record, with its place."""
    path = table.source
    column = next((name for name in ("logit", "logits", "prob", "probs") if table.has(name)), None)
    if column is None:
        raise InputError(f"{path}: has no column 'logit' or 'prob'. Its columns are {', '.join(table.columns)}.")
    if table.as_typed(column)[0].startswith("["):
        yield from _records_of_steps(table, column)
        return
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
                    "teacher": np.flatnonzero(right[rows]).tolist() or None,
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


def _listed(table: Table, column: str, row: int, cell: str) -> list[float | None]:
    """A cell such as [0.5, -inf], as JSON, Python or NumPy prints it."""
    items = _NUMPY_SCALAR.sub(r"\1", cell).strip("[]").replace(",", " ").split()
    try:
        return [None if is_blank(item) else float(item) for item in items]
    except ValueError:
        raise table.fault(row, column, f"{cell[:60]!r} is not a whole list of numbers. Save it as Parquet.") from None


def _records_of_steps(table: Table, column: str) -> Iterator[tuple[str, Any]]:
    """Each row is a step, with a list of logits and the teacher's index."""
    key = "logits" if column.startswith("logit") else "probs"
    cells, teachers = table.texts(column), table.texts("teacher", blank="")
    extras = {name: table.texts(name, blank="") for name in ("scene", "route") if table.has(name)}
    asked = table.flags("asked", blank=False).tolist() if table.has("asked") else [False] * len(table)
    actions = table.texts("action", blank="") if table.has("action") else [""] * len(table)
    episodes: dict[tuple[str, str], dict[float, int]] = {}
    for row, (name, number) in enumerate(zip(table.texts("episode"), table.numbers("step").tolist(), strict=True)):
        steps = episodes.setdefault((extras["scene"][row] if "scene" in extras else "", name), {})
        if steps.setdefault(number, row) != row:
            raise table.fault(row, "step", f"episode {name} has step {number:g} twice. Keep one row.")

    def step(row: int) -> dict[str, Any]:
        right = [
            index
            for index in _listed(table, "teacher", row, teachers[row])
            if index is not None and not np.isnan(index)
        ]
        none_is_right = teachers[row].replace(" ", "") == "[]"
        action = actions[row].removesuffix(".0")
        return {
            key: _listed(table, column, row, cells[row]),
            "teacher": right[0] if len(right) == 1 else right if right or none_is_right else None,
            "asked": asked[row],
            "action": int(action) if action.isascii() and action.isdigit() and len(action) < 9 else None,
        }

    for (_, name), steps in episodes.items():
        rows = [steps[number] for number in sorted(steps)]
        record = {"episode": name, "steps": [*map(step, rows)], **{k: texts[rows[0]] for k, texts in extras.items()}}
        yield f"episode {name} from {table.place(rows[0])}", record
