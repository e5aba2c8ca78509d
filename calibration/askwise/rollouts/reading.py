"""The forms of rollouts: JSON Lines, a table, NumPy columns, and a journal or bag."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise.io.frames import holds_records, read_records
from askwise.io.tables import read_table
from askwise.rollouts.columns import read_columns
from askwise.rollouts.data import Rollouts
from askwise.rollouts.from_journal import is_field_log, read_field_log
from askwise.rollouts.lines import in_blocks
from askwise.rollouts.names import Names
from askwise.rollouts.records import from_records, pieces_from_records
from askwise.rollouts.table import COLUMNS, table_records
from askwise.rollouts.unfinished import PARTIAL, read_partial


def read_rollouts(path: PathLike, mask_value: float | None = None) -> Rollouts:
    """Read recorded episodes.

    Args:
        path: JSON Lines, a table, an .npz file, a journal or a bag. docs/formats.md describes each.
        mask_value: A finite logit that stands for a masked action.
    """
    if _is_columns(path):
        (rollouts,) = read_columns(path, whole=True, mask_value=mask_value)
        return rollouts
    if is_field_log(path):
        (rollouts,) = read_field_log(path, True, mask_value)
        return rollouts
    return from_records(_records(path), path, mask_value)


def read_pieces(path: PathLike, mask_value: float | None = None) -> Iterator[Rollouts]:
    """Like `read_rollouts`, a group of episodes at a time. Each piece's counts and warnings cover the earlier ones."""
    if _is_columns(path):
        return read_columns(path, whole=False, mask_value=mask_value)
    if is_field_log(path):
        return read_field_log(path, False, mask_value)
    return pieces_from_records(_records(path), path, mask_value=mask_value)


def read_shards(paths: Sequence[PathLike], mask_value: float | None = None) -> Iterator[Rollouts]:
    """The pieces of several shards, as if they were one file."""
    if not paths:
        raise InputError("give at least one file of rollouts.")
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise InputError("a file of rollouts is given twice. Copies are no fresh evidence, so give each once.")
    if len(paths) == 1:
        yield from read_pieces(paths[0], mask_value)
        return
    before: Rollouts | None = None
    for path in paths:
        for piece in read_pieces(path, mask_value):
            piece = _following(before, _named_by_file(piece, path))
            yield piece
        if before and piece.conditions != before.conditions:
            differing = [key for key, value in piece.conditions if value != getattr(before.conditions, key)]
            raise InputError(
                f"{path}: differs from {paths[0]} in {', '.join(differing)}. Only shards of one run can be "
                "calibrated together: one policy, driven in one way."
            )
        before = piece


def _named_by_file(piece: Rollouts, path: PathLike) -> Rollouts:
    """An episode with no name goes by its line, which every file has."""
    names = Names.of(piece.names)
    episodes = [f"{path}, {name}" if name.startswith("line ") else name for name in names.episodes]
    return replace(piece, names=Names(episodes, names.scenes, names.routes))


def _following(before: Rollouts | None, piece: Rollouts) -> Rollouts:
    """The piece, with what is known of the files before its own."""
    if before is None:
        return piece
    piece.slips.earlier = [*before.slips.earlier, before.slips]
    return replace(
        piece,
        training_scenes=before.training_scenes | piece.training_scenes,
        ignored_labels=before.ignored_labels + piece.ignored_labels,
        label_bias=before.label_bias or piece.label_bias,
    )


def _is_columns(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".npz"


def _records(path: PathLike) -> Iterator[tuple[str, Any]]:
    if Path(path).suffix == PARTIAL:
        return read_partial(path)
    if not holds_records(path):
        return table_records(read_table(path, COLUMNS))
    records = read_records(path, in_blocks)
    if (first := next(records, None)) is None:
        return records
    rows = isinstance(first[1], dict) and "steps" not in first[1] and {"step", "teacher"} & {*map(str.lower, first[1])}
    return table_records(read_table(path, COLUMNS)) if rows else chain([first], records)
