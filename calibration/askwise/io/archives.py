"""Zip archives (.npz and .xlsx), whose declared sizes are checked before anything is unpacked."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO

import numpy as np
from numpy.lib import format as npy

from askwise.errors import InputError
from askwise.io.files import PathLike, check_unpacked, open_bytes

# What zipfile and NumPy raise on damaged data.
DAMAGE = (
    EOFError, OSError, OverflowError, RuntimeError, SyntaxError, TypeError, ValueError,
    tokenize.TokenError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


def check_archive(archive: zipfile.ZipFile, path: PathLike) -> None:
    """Refuse an archive that would unpack past the limit. zipfile never reads more than a member declares."""
    members = archive.infolist()
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError(f"{path}: is packed by a method that NumPy and spreadsheets do not use. Save it again.")
    check_unpacked(sum(member.file_size for member in members), archive.start_dir, path)


def read_header(stream: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, Fortran order and type of an array that is stored in `size` bytes."""
    read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, by_column, dtype = read(stream)
    if dtype.hasobject:
        raise ValueError("it holds Python objects. Convert names with astype(str)")
    if min(shape, default=0) < 0 or math.prod(max(side, 1) for side in (*shape, dtype.itemsize)) > max(size, 1 << 20):
        raise ValueError(f"it declares the shape {shape}, and holds {size} bytes")
    return shape, by_column, dtype


class Arrays(Mapping[str, np.ndarray]):
    """The arrays of an .npz, each read when it is asked for. Pickled ones are refused."""

    def __init__(self, archive: zipfile.ZipFile, path: PathLike) -> None:
        check_archive(archive, path)
        self._archive, self._path = archive, path
        self._members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __getitem__(self, name: str) -> np.ndarray:
        member = self._members[name]
        try:
            with self._archive.open(member) as stream:
                read_header(stream, member.file_size)
                stream.seek(0)
                return npy.read_array(stream, allow_pickle=False)
        except DAMAGE as error:
            raise InputError(f"{self._path}: '{name}' is not a plain NumPy array ({error}).") from None


@contextmanager
def open_arrays(path: PathLike) -> Iterator[Arrays]:
    """Open an .npz file, whose arrays can be read until the block ends."""
    with open_bytes(path) as stream:
        try:
            archive = zipfile.ZipFile(stream)
        except DAMAGE as error:
            raise InputError(f"{path}: is not a NumPy archive ({error}). Write it with numpy.savez.") from None
        with archive:
            yield Arrays(archive, path)
