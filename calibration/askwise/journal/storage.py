"""Writing a journal: a folder of append-only JSON Lines files, one for each start of a writer."""

import hashlib
import io
import os
import time
import uuid
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from filelock import lock_descriptor

from askwise.errors import InputError
from askwise.io.files import PathLike, cannot_write
from askwise.journal.entries import Entry
from askwise.journal.privacy import make_private_folder, open_private

_BACKLOG = 64 << 20  # bytes held in memory while the disk refuses them


class JournalWriter:
    """Appends entries to a new file in `folder`, whose name begins with `name`.

    Each entry is on the disk when `append` returns, unless `fault` says why not. Entries that the disk refuses wait in
    memory, in order, for the next `flush`. A writer never reopens an old file, so a line torn by a crash stays that
    file's last.
    """

    def __init__(self, folder: PathLike, name: str) -> None:
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        self.path = Path(folder) / f"{name}-{stamp}-{uuid.uuid4().hex[:6]}.jsonl"
        self.fault = ""
        self.lost = 0  # entries for which the backlog had no room
        self._backlog: deque[bytes] = deque()
        self._held = self._length = 0
        self._file: io.FileIO | None = None
        make_private_folder(Path(folder))
        if not os.access(folder, os.W_OK):
            raise InputError(f"{folder}: cannot be written. Check its permissions.")

    @property
    def waiting(self) -> int:
        """How many writes the disk has refused so far."""
        return len(self._backlog)

    def append(self, entry: Entry) -> None:
        """Write one entry, and wait for the disk."""
        line = entry.model_dump_json().encode() + b"\n"
        if self._held + len(line) > _BACKLOG:
            self.lost += 1
        else:
            self._backlog.append(line)
            self._held += len(line)
        self.flush()

    def extend(self, entries: Iterable[Entry]) -> None:
        """Write many entries, with one wait for the disk."""
        if lines := b"".join(entry.model_dump_json().encode() + b"\n" for entry in entries):
            self._backlog.append(lines)
            self._held += len(lines)
        self.flush()

    def flush(self) -> None:
        """Try again to write whatever is waiting."""
        try:
            while self._backlog:
                self._write(self._backlog[0])
                self._held -= len(self._backlog.popleft())
            self.fault = ""
        except OSError as error:
            self.fault = f"{self.path}: cannot be written: {error.strerror or error}."

    def _write(self, line: bytes) -> None:
        if self._file is None:
            self._file = io.FileIO(self.path, "wb", opener=open_private)
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)  # or a power cut could lose the file's name
            finally:
                os.close(folder)
        # A retry writes the same bytes over the part that an earlier try left.
        done = 0
        while done < len(line):
            done += os.pwrite(self._file.fileno(), line[done:], self._length + done)
        os.fsync(self._file.fileno())
        self._length += done

    def close(self) -> None:
        """Write whatever is waiting, and close the file."""
        self.flush()
        if self._file:
            self._file.close()


def sole_writer(folder: PathLike, of: str) -> IO[bytes]:
    """Lock the state that `of` describes, until the returned file is closed or the process ends, however it ends."""
    path = Path(folder) / f".{hashlib.sha256(of.encode()).hexdigest()[:16]}.lock"
    with cannot_write(folder):
        file = path.open("ab")
    with suppress(OSError):  # some network file systems have no locks
        if not lock_descriptor(file.fileno(), blocking=False):
            file.close()
            raise InputError(
                f"{folder}: another writer already keeps {of} there, and two would undo each other's changes. "
                "Stop or close that one, or give each robot its own namespace."
            )
    return file
