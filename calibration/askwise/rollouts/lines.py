"""JSON Lines of ordinary episodes, decoded straight into columns, many lines at a time.

Only what is plainly right is taken here. A block with anything else goes line by line through the reader of
`records.py`, which has the last word and names the fault.
"""

import re
import struct
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import chain
from operator import attrgetter, iadd
from typing import Any, NamedTuple

import msgspec
import numpy as np

from askwise.io import limits
from askwise.io.files import PathLike, parse_lines
from askwise.io.json_syntax import too_deep
from askwise.rollouts.data import IGNORED_LABELS

_BLOCK = 1 << 16  # characters, so that a block's objects stay in the processor's cache
_MINUS_INFINITY = re.compile(r"(?<=[\[,]) ?-Infinity")  # Python's spelling of a mask, which is not JSON


class _Step(msgspec.Struct, gc=False):
    logits: list[float | None] | None = None
    probs: list[float | None] | None = None
    teacher: int | list[int] | None = None
    asked: bool | None = None
    action: int | None = None


class _Episode(msgspec.Struct, gc=False):
    steps: list[_Step]
    format: str | None = None
    version: int | None = None
    conditions: msgspec.Raw = msgspec.Raw()
    episode: str | int | None = None
    scene: str | int | None = None
    route: str | int | None = None
    training_scene: bool | None = None
    outcome: str | None = None
    metrics: Any = None
    arrived: Any = None
    success: Any = None
    asks: Any = None


_decode = msgspec.json.Decoder(_Episode).decode
_header = attrgetter("format", "version", "conditions")


class Block(NamedTuple):
    """Consecutive episodes as columns. They have the conditions of the episode before them."""

    places: list[str]
    episodes: list[_Episode]
    lengths: np.ndarray
    values: np.ndarray  # of all steps in a row, with -inf for null
    widths: np.ndarray  # from here on, one for each step
    are_probs: bool
    asked: np.ndarray
    executed: np.ndarray  # -1 where it is not given
    label_rows: np.ndarray  # these two have one for each label, ignored ones too
    labels: np.ndarray
    teacher_lists: int


def in_blocks(lines: Iterable[tuple[int, str]], path: PathLike) -> Iterator[tuple[str, Any]]:
    """Yield records with their places. Any record after the first may be a `Block` of many episodes."""
    held: list[tuple[int, str]] = []
    size, header = 0, None
    for line in chain(lines, [None]):
        if line and header is None:
            yield from parse_lines([line], path)
            header = _header(first[0]) if (first := _decoded([line[1]])) else ()
            continue
        if line:
            held.append(line)
            size += len(line[1])
        if held and (line is None or size > _BLOCK):
            block = _block(held, header) if header else None
            yield from [("", block)] if block else parse_lines(held, path)
            held, size = [], 0


def _decoded(texts: list[str]) -> list[_Episode]:
    """Decode all of the lines, or none of them if any is unusual."""
    mended = [_MINUS_INFINITY.sub("null", text) if "I" in text else text for text in texts]
    try:
        episodes = [*map(_decode, mended)]
    except (msgspec.DecodeError, RecursionError, ValueError):
        return []
    if mended != texts and any("null" in f"{one.episode}{one.scene}{one.route}" for one in episodes):
        return []
    return (
        []
        if any(text.count("[") + text.count("{") > limits.MAX_NESTING and too_deep(text) for text in texts)
        else episodes
    )


def _numbers(flat: list[float | None]) -> np.ndarray:
    try:
        return np.frombuffer(struct.Struct(f"{len(flat)}d").pack(*flat))  # quicker than any of NumPy's own ways
    except struct.error:
        values = np.array(flat, float)
        return np.where(np.isnan(values), -np.inf, values)


def _block(lines: list[tuple[int, str]], header: Any) -> Block | None:
    episodes = _decoded([text for _, text in lines])
    if not episodes or any(_header(episode) != header or not episode.steps for episode in episodes):
        return None
    steps = [step for episode in episodes for step in episode.steps]
    rows: list[Any] = [step.logits for step in steps]
    if are_probs := rows.count(None) == len(rows):
        rows = [step.probs for step in steps]
    if not all(rows) or (widths := np.fromiter(map(len, rows), np.int64, len(rows))).max() > limits.MAX_ACTIONS:
        return None
    values = _numbers(reduce(iadd, rows, []))

    teachers: list[Any] = [step.teacher for step in steps]
    lists = {row: given for row, given in enumerate(teachers) if type(given) is list}
    if any(len(given) >= max(widths[row], 2) and {*given} <= {0, 1} for row, given in lists.items()):
        return None  # it may be one-hot
    for row in lists:
        teachers[row] = None
    try:
        labels = np.array([*teachers, *chain.from_iterable(lists.values())], float)
        executed = np.array([-1 if step.action is None else step.action for step in steps], float)
    except OverflowError:
        return None
    label_rows = np.append(
        np.arange(len(steps)), np.fromiter((row for row, given in lists.items() for _ in given), int)
    )[~np.isnan(labels)]
    labels = labels[~np.isnan(labels)]
    if ((labels >= widths[label_rows]) | ((labels < 0) & ~np.isin(labels, IGNORED_LABELS))).any():
        return None
    asked = np.array([step.asked is True for step in steps])
    places, lengths = [f"line {number}" for number, _ in lines], np.array([len(one.steps) for one in episodes])
    empty = [row for row, given in lists.items() if not given]
    filled = len(lists) - len(empty)
    block = Block(places, episodes, lengths, values, widths, are_probs, asked, executed, label_rows, labels, filled)
    return _with_misses(block, empty) if empty and empty_is_miss(episodes[0].format, episodes[0].version) else block


def empty_is_miss(format: Any, version: Any) -> bool:
    """Whether an empty list of teachers says that no action is right. Before version 3, it was no label."""
    return not str(format).startswith("askwise.") or version >= 3


def _with_misses(block: Block, rows: list[int]) -> Block:
    """At these steps the right move is not on offer, so it is held as one more, masked action."""
    widths = block.widths.copy()
    widths[rows] += 1
    return block._replace(
        values=np.insert(block.values, block.widths.cumsum()[rows], -np.inf),
        widths=widths,
        executed=np.where(block.executed < block.widths, block.executed, -1),
        label_rows=np.append(block.label_rows, rows),
        labels=np.append(block.labels, block.widths[rows]),
    )
