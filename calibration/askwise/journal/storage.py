"""A journal on disk: a folder of append-only JSON Lines files, one for each start of a writer."""

import io
import json
import os
import re
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from askwise.errors import InputError, warn
from askwise.io.files import PathLike, cannot_write, open_bytes, read_lines
from askwise.io.json_syntax import parse_json
from askwise.journal.entries import FORMAT, Entry, parse_entry

_BACKLOG = 64 << 20  # bytes held in memory while the disk refuses them


class JournalWriter:
    """Each entry is on the disk when `append` returns, unless `fault` says why not.

    Entries that the disk refuses wait in memory, in order, for the next `flush`. A writer never reopens an old
    file, so a line torn by a crash stays that file's last.
    """

    def __init__(self, folder: PathLike, name: str) -> None:
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        self.path = Path(folder) / f"{name}-{stamp}-{uuid.uuid4().hex[:6]}.jsonl"
        self.fault = ""
        self.lost = 0  # entries for which the backlog had no room
        self._backlog: deque[bytes] = deque()
        self._held = self._length = 0
        self._file: io.FileIO | None = None
        with cannot_write(folder):
            Path(folder).mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise InputError(f"{folder}: cannot be written. Check its permissions.")

    @property
    def waiting(self) -> int:
        return len(self._backlog)

    def append(self, entry: Entry) -> None:
        line = entry.model_dump_json().encode() + b"\n"
        if self._held + len(line) > _BACKLOG:
            self.lost += 1
        else:
            self._backlog.append(line)
            self._held += len(line)
        self.flush()

    def flush(self) -> None:
        try:
            while self._backlog:
                self._write(self._backlog[0])
                self._held -= len(self._backlog.popleft())
            self.fault = ""
        except OSError as error:
            self.fault = f"{self.path}: cannot be written: {error.strerror or error}."

    def _write(self, line: bytes) -> None:
        if self._file is None:
            self._file = self.path.open("wb", buffering=0)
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
        self.flush()
        if self._file:
            self._file.close()


def is_journal_file(path: PathLike) -> bool:
    if Path(path).is_fifo():  # a look would take its first bytes away
        return False
    with open_bytes(path) as stream:
        head = stream.read(1 << 16)  # a tool that sorts keys moves the format from the front
    return re.search(rf'"format"\s*:\s*"{FORMAT}"'.encode(), head) is not None


def read_entries(path: PathLike) -> Iterator[Entry]:
    """Those of a journal's folder, or of one of its files. A torn last line is reported and skipped."""
    root = Path(path)
    for file in sorted([*root.glob("*.jsonl"), *root.glob("*.jsonl.gz")]) if root.is_dir() else [root]:
        with open_bytes(file) as stream:
            for number, line in read_lines(stream, file):
                if not line.endswith(b"\n") and b"}\r{" in line:
                    raise InputError(f"{file}: its lines end in carriage returns alone. Save it with line feeds.")
                if not line.endswith(b"\n") and _torn(line):
                    warn(
                        f"{file}, line {number}: the last line is torn, as by a crash or a full disk, and is skipped.",
                        "torn_line",
                    )
                elif line.strip():
                    yield _parse(line, file, number)


def _torn(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return True
    return False


def _parse(line: bytes, file: Path, number: int) -> Entry:
    return parse_entry(parse_json(line.decode("utf-8-sig", errors="replace"), file, number), f"{file}, line {number}")


class JournalTail:
    """Follows a journal that others are writing. A line that cannot be used goes to `complain` and is passed over."""

    def __init__(self, folder: PathLike, complain: Callable[[str], object], name: str = "") -> None:
        """With a `name`, only the files of the writers of that name."""
        self._folder, self._complain, self._pattern = Path(folder), complain, f"{name}*.jsonl"
        self._read: dict[Path, tuple[int, int]] = {}  # bytes and lines

    def news(self) -> Iterator[Entry]:
        for file in sorted(self._folder.glob(self._pattern)):
            offset, number = self._read.get(file, (0, 0))
            try:
                if file.stat().st_size <= offset:
                    continue
                with file.open("rb") as stream:
                    stream.seek(offset)
                    for line in stream:
                        if not line.endswith(b"\n"):
                            break
                        self._read[file] = offset, number = offset + len(line), number + 1
                        try:
                            if line.strip():
                                yield _parse(line, file, number)
                        except InputError as error:
                            self._complain(str(error))
            except OSError as error:
                self._complain(f"{file}: cannot be read: {error.strerror or error}.")
