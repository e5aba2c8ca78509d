"""Writing a file whole or not at all."""

from __future__ import annotations

import gzip
import os
import re
import uuid
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Iterator, Union, cast

from askwise_client.errors import InputError

PathLike = Union[str, "os.PathLike[str]"]
_FORMATS = (
    ".arrow", ".bz2", ".csv", ".db3", ".feather", ".h5", ".hdf5", ".json", ".jsonl", ".mcap", ".npy", ".npz",
    ".parquet", ".pickle", ".pkl", ".pt", ".pth", ".tsv", ".xlsx", ".xz", ".zip", ".zst",
)  # fmt: skip


def check_output_name(path: PathLike, form: str, *suffixes: str) -> None:
    """Refuse a `path` whose name promises another format than `form`, which has these `suffixes`."""
    suffix = Path(re.sub(r"\.gz$", "", os.fspath(path).lower())).suffix
    if suffix in _FORMATS and suffix not in suffixes:
        raise InputError(f"{path}: this is written as {form}, not {suffix}. Name it {suffixes[0]} or {suffixes[0]}.gz.")


@contextmanager
def cannot_write(path: PathLike) -> Iterator[None]:
    """Turn a failure to write `path`, such as a full disk, into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}.") from None


def prepare_target(path: PathLike) -> None:
    """Make the folder that will hold the file `path`. Refuse a path that is itself a folder or a device."""
    target = Path(path)
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: is a folder or a device. Give the name of a file to write.")
    target.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def atomic_write(path: PathLike) -> Iterator[IO[bytes]]:
    """Write `path` whole or not at all. A name that ends in .gz is compressed."""
    target = Path(path)
    draft = target.parent / f".{target.name[:50]}.{uuid.uuid4().hex[:8]}.part"
    with cannot_write(path):
        prepare_target(path)
        try:
            with draft.open("wb") as raw:
                packed = gzip.GzipFile("", "wb", 5, raw, mtime=0) if target.suffix == ".gz" else None
                with packed or nullcontext(raw) as stream:
                    yield cast(IO[bytes], stream)
                raw.flush()
                os.fsync(raw.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
