"""The checks of what a writer is given, so that a slip is named at once and not when the file is read."""

from __future__ import annotations

import json
import math
from numbers import Real
from typing import Any, Callable

import numpy as np

from askwise_client.distribution import as_row, from_logits, from_probs, with_mask
from askwise_client.errors import InputError
from askwise_client.partial import plain

IGNORED_LABELS = (-100, -1)  # PyTorch's ways of saying "no label"


def is_number(value: Any) -> bool:
    """Whether `value` is a finite number. True and False are not."""
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _is_whole(value: Any) -> bool:
    return is_number(value) and value == int(value)


_CONDITIONS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "driver": (lambda value: value in ("policy", "teacher", "assisted"), "'policy', 'teacher' or 'assisted'"),
    "tau": (lambda value: _is_whole(value) and value >= 0, "a whole number from 0"),
    "max_steps": (lambda value: _is_whole(value) and value >= 1, "a whole number from 1"),
    "action_space": (lambda value: isinstance(value, str), "a text"),
    "policy": (lambda value: isinstance(value, str), "a text"),
    "ask_rule": (lambda value: isinstance(value, dict), "a dictionary"),
    "operator_error": (lambda value: is_number(value) and 0 <= value <= 1, "a number from 0 to 1"),
    "mask_value": (is_number, "a finite number"),
}


def checked_conditions(conditions: Any, **named: Any) -> dict[str, Any]:
    """Return the known `conditions`, as they read back from JSON. The `named` ones take precedence."""
    given = conditions.known() if hasattr(conditions, "known") else conditions or {}
    if not isinstance(given, dict):
        raise InputError("RolloutWriter: conditions must be a dictionary or an askwise.Conditions.")
    known = {key: plain(value) for source in (given, named) for key, value in source.items() if value is not None}
    for key, (fits, wanted) in _CONDITIONS.items():
        if key in known and not fits(known[key]):
            raise InputError(f"RolloutWriter: {key}: must be {wanted}, not {known[key]!r:.80}.")
    return dict(json.loads(json.dumps(known, default=plain)))


def check_episode(record: dict[str, Any], place: str) -> None:
    """Raise `InputError` if a reader would refuse an episode's `record`. The message begins with `place`."""
    for key in ("scene", "route"):
        if isinstance(record[key], (list, dict)):
            raise InputError(f"{place}: '{key}' must be a string or a number.")
    for number, step in enumerate(record["steps"]):
        try:
            row = _checked_row(step, record["conditions"].get("mask_value"))
            _check_teacher(step["teacher"], len(row))
        except InputError as error:
            raise InputError(f"{place}, step {number}: {error}") from None


def _checked_row(step: dict[str, Any], mask_value: float | None) -> np.ndarray:
    name, convert = ("logits", from_logits) if "logits" in step else ("probs", from_probs)
    row = as_row(step[name], name)
    convert(with_mask(row, mask_value)[None])
    return row


def _check_teacher(teacher: Any, count: int) -> None:
    if teacher is None:
        return
    indices = teacher if isinstance(teacher, list) else [teacher]
    check_not_one_hot(indices, count)
    for index in indices:
        if not _is_whole(index):
            raise InputError(f"'teacher' must be an index, a list of indices or None, not {teacher!r:.80}.")
        if index not in IGNORED_LABELS and not 0 <= index < count:
            raise InputError(not_an_action(index, count))


def check_not_one_hot(teacher: list[Any], count: int) -> bool:
    """Refuse a `teacher` that is flags for `count` actions. Return whether it is a pair that could be either."""
    flags = len(teacher) >= max(count, 2) and all(entry in (0, 1) for entry in teacher)
    if flags and (len(teacher) > 2 or isinstance(teacher[0], bool)):
        raise InputError(
            f"'teacher' is {teacher}, which looks one-hot. Give the index of the right action, or a list of the "
            "indices of several."
        )
    return flags


def not_an_action(teacher: float, count: int) -> str:
    """Return the message for a `teacher` that is not an index of one of `count` actions."""
    mend = ": if yours count from 1, subtract 1" if teacher == count else ""
    return f"teacher {teacher} is not one of the {count} actions. Indices count from 0{mend}."
