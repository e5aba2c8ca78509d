"""The `.partial` file, in which a run's ended episodes wait, and which outlives a run that is killed."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from askwise_client.errors import InputError
from askwise_client.files import PathLike, cannot_write, check_output_name, prepare_target

PARTIAL = ".partial"


def _lock(file: IO[bytes]) -> bool:
    """Take the file's lock, unless another holds it."""
    try:
        if sys.platform == "win32":
            import msvcrt

            file.seek(0)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def check_rollouts_name(path: PathLike) -> None:
    """Refuse a `path` whose name promises another format than JSON Lines."""
    check_output_name(path, "JSON Lines", ".jsonl", ".json")


def open_partial(partial: Path) -> IO[bytes]:
    """Open and lock the `partial` file, to append and read. The lock ends with the process, however that ends."""
    with cannot_write(partial):
        prepare_target(partial)
        while True:
            file = partial.open("a+b")
            with suppress(OSError):  # some cluster file systems have no locks
                if not _lock(file):
                    file.close()
                    raise InputError(
                        f"{partial}: another run is writing it. Give each run or shard its own output. "
                        "`askwise calibrate` and `askwise merge` take several files."
                    )
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(file.fileno()), partial.stat()):
                    return file
            file.close()  # the run before this one finished just now, and took the file away


def release_partial(file: IO[bytes], partial: Path, to: Path | None = None) -> None:
    """Close the open `file`, and rename its path `partial` to `to`. Without `to`, remove it."""
    if sys.platform == "win32":  # elsewhere the lock is held to the end
        file.close()
    with file:
        if to:
            partial.replace(to)
        else:
            partial.unlink(missing_ok=True)


def as_line(record: dict[str, Any]) -> bytes:
    """Return a `record` as one line of JSON."""
    return json.dumps(record, separators=(",", ":"), default=plain).encode() + b"\n"


def plain(value: Any) -> Any:
    """Return `value` with its tensors and arrays as lists."""
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
