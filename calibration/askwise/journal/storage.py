"""A journal on disk: a folder of append-only JSON Lines files, one for each start of a writer."""

import io
import os
import re
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from askwise.errors import InputError, warn
from askwise.io.appended import TornLines
from askwise.io.files import PathLike, cannot_write, open_bytes, read_lines
from askwise.journal.entries import FORMAT, Entry, parse_entry

_WRITTEN = re.compile(r"[^.].*-\d{8}T\d{6}Z-[0-9a-f]{6}\.jsonl")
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


def journal_files(path: PathLike) -> list[Path]:
    """Those of a journal's folder, or the one that is named. Other JSON Lines beside them are reported."""
    root, files = Path(path), []
    if not root.is_dir():
        return [root]
    try:
        names = sorted(file for file in root.iterdir() if file.name.endswith((".jsonl", ".jsonl.gz")))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Check its permissions.") from None
    for file in names:
        if file.is_file() and (_WRITTEN.fullmatch(file.name) or not file.stat().st_size or is_journal_file(file)):
            files.append(file)
        else:
            warn(f"{file}: is no part of a journal, and is skipped.", "stray_file")
    return files


def read_entries(path: PathLike) -> Iterator[Entry]:
    """Those of a journal's folder, or of one of its files. Torn lines are reported and skipped."""
    for file in journal_files(path):
        lines = TornLines(file)
        with open_bytes(file) as stream:
            for number, line in read_lines(stream, file):
                yield from parse_line(line, lines, file, number)


def parse_line(line: bytes, lines: TornLines, file: Path, number: int) -> list[Entry]:
    if not line.endswith(b"\n") and b"}\r{" in line:
        raise InputError(f"{file}: its lines end in carriage returns alone. Save it with line feeds.")
    records = lines.whole(line.decode("utf-8-sig", errors="replace"), number)
    return [parse_entry(record, f"{file}, line {number}") for record in records]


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
                    lines = TornLines(file, self._complain)
                    for line in stream:
                        if not line.endswith(b"\n"):
                            break
                        self._read[file] = offset, number = offset + len(line), number + 1
                        try:
                            yield from parse_line(line, lines, file, number)
                        except InputError as error:
                            self._complain(str(error))
            except OSError as error:
                self._complain(f"{file}: cannot be read: {error.strerror or error}.")
