"""Rollouts as the arrays of an .npz, read whole or a few rows at a time."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from askwise.conditions import Conditions
from askwise.errors import InputError
from askwise.io.archives import DAMAGE, check_archive, read_header
from askwise.io.files import PathLike, check_format, open_bytes
from askwise.io.text import as_name
from askwise.rollouts.data import Rollouts, check_columns, column_names, cut, declared, from_columns
from askwise.rollouts.records import FORMAT, VERSION
from askwise.rollouts.slips import Slips

_NAMES = ("episode", "scene", "route")


class _Column:
    """One array, whose rows are taken in order."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._stream = archive.open(name)
        self.shape, by_column, self.dtype = read_header(self._stream, archive.getinfo(name).file_size)
        # A row of an array in Fortran order is scattered over the file.
        self._held = self._read(self.shape[::-1]).T if by_column else None

    def _read(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.frombuffer(self._stream.read(math.prod(shape) * self.dtype.itemsize), self.dtype).reshape(shape)

    def whole(self) -> np.ndarray:
        return self._read(self.shape) if self._held is None else self._held

    def take(self, rows: slice) -> np.ndarray:
        return self._read((rows.stop - rows.start, *self.shape[1:])) if self._held is None else self._held[rows]


@contextmanager
def _open_columns(path: PathLike) -> Iterator[dict[str, _Column]]:
    wanted = ("format", "version", "logits", "teacher", "lengths", *_NAMES)
    with open_bytes(path) as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                check_archive(archive, path)
                present = set(archive.namelist())
                yield {key: _Column(archive, f"{key}.npy") for key in wanted if f"{key}.npy" in present}
        except InputError:
            raise
        except DAMAGE as error:
            raise InputError(f"{path}: is not a NumPy archive of plain arrays ({error}).") from None


def read_columns(path: PathLike, whole: bool, mask_value: float | None = None) -> Iterator[Rollouts]:
    """Yield the rollouts of an .npz file, `whole` or in pieces."""
    with _open_columns(path) as columns:
        if "format" in columns:
            header = {key: columns[key].whole().tolist() for key in ("format", "version") if key in columns}
            check_format(header, FORMAT, VERSION, path)
        if lacking := [key for key in ("logits", "teacher", "lengths") if key not in columns]:
            raise InputError(f"{path}: has no array named {' or '.join(lacking)}.")
        try:
            yield from _pieces(columns, whole, declared(None, mask_value))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def _pieces(columns: dict[str, _Column], whole: bool, conditions: Conditions) -> Iterator[Rollouts]:
    logits, teacher, lengths = columns["logits"], columns["teacher"], columns["lengths"].whole()
    check_columns(logits, teacher, lengths)
    for key in _NAMES:
        if key in columns and columns[key].shape != lengths.shape:
            raise InputError(f"{key} must have one entry for each of the {len(lengths)} episodes.")
    everything, ignored = [(slice(0, len(lengths)), slice(0, logits.shape[0]))], 0
    slips = Slips()
    for episodes, rows in everything if whole else cut(lengths.astype(np.int64), logits.shape[1]):
        given = (_texts(columns[key].take(episodes)) if key in columns else None for key in _NAMES)
        names = column_names(len(lengths[episodes]), *given, first=episodes.start)
        piece = from_columns(
            logits.take(rows), teacher.take(rows), lengths[episodes], names, rows.start, conditions, slips
        )
        ignored += piece.ignored_labels
        yield replace(piece, ignored_labels=ignored)


def _texts(values: np.ndarray) -> list[str]:
    """The names as a list, in which equal names share one string."""
    items: list[Any] = values.tolist()
    texts = {item: item.decode(errors="replace") if isinstance(item, bytes) else as_name(item) for item in items}
    return [texts[item] for item in items]
