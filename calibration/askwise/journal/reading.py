"""The one reader of a journal's files."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from askwise.errors import InputError, warn
from askwise.io.appended import TornLines, warn_torn
from askwise.io.files import PathLike, open_bytes, read_lines
from askwise.journal.entries import FORMAT, Entry, parse_entry

_WRITTEN = re.compile(r"[^.].*-\d{8}T\d{6}Z-[0-9a-f]{6}\.jsonl")


@dataclass
class Position:
    """How far a file has been read."""

    size: int = 0  # bytes on the disk
    lines: int = 0


class JournalReader:
    """Reads a journal's folder, or one of its files. Each call of `news` gives what has been added since the last.

    Args:
        source: The folder or the file.
        complain: For a journal that others are still writing. It is told of each line or file that cannot be used,
            which is then passed over, and a last line that has no end yet is left for the next call. Without it, such a
            fault is an `InputError`, and a torn line is a warning.
        name: Read only the files of the writers whose names begin so.
    """

    def __init__(self, source: PathLike, complain: Callable[[str], object] | None = None, name: str = "") -> None:
        self._source = Path(source)
        self._complain = complain
        self._name = name
        self._torn: dict[Path, TornLines] = {}
        self.positions: dict[str, Position] = {}  # by the file's name

    def news(self) -> Iterator[Entry]:
        """Yield the entries that have been added since the last call."""
        for file in self.files():
            for text, number, _ in self.new_lines(file):
                yield from self.entries(file, text, number)

    def files(self) -> list[Path]:
        """The journal's files. Other JSON Lines files are skipped, with a warning unless it is being followed."""
        if not self._source.is_dir():
            return [self._source] if self._source.exists() or not self._complain else []
        try:
            listed = sorted(self._source.iterdir())
        except OSError as error:
            self.fault(InputError(f"{self._source}: cannot be read: {error.strerror}. Check its permissions."))
            return []
        files = []
        for file in listed:
            if not (file.name.startswith(self._name) and file.name.endswith((".jsonl", ".jsonl.gz"))):
                continue
            if file.name in self.positions or self._belongs(file):
                files.append(file)
            elif not self._complain:
                warn(f"{file}: is no part of a journal, and is skipped.", "stray_file")
        return files

    def _belongs(self, file: Path) -> bool:
        try:
            return file.is_file() and bool(_WRITTEN.fullmatch(file.name) or not _size(file) or is_journal_file(file))
        except InputError as error:
            self.fault(error)
            return False

    def new_lines(self, file: Path) -> Iterator[tuple[bytes, int, int | None]]:
        """Yield the lines past the file's position, which moves on with each.

        Each comes with its number and its offset. The offset is None in a packed file, which cannot be read from there.
        """
        size = _size(file)
        if size <= self.positions.get(file.name, Position()).size:
            return
        try:
            with open_bytes(file) as stream:
                position = self.positions.setdefault(file.name, Position())
                plain = stream.seekable()
                if plain:
                    stream.seek(position.size)
                for number, text in read_lines(stream, file, position.lines + 1 if plain else 1):
                    if plain and self._complain and not text.endswith(b"\n"):
                        break
                    start = position.size
                    position.size = start + len(text) if plain else size
                    position.lines = number
                    yield text, number, start if plain else None
        except InputError as error:
            self.fault(error)

    def entries(self, file: Path, text: bytes, number: int) -> list[Entry]:
        """The entry of one line. For a torn line, it is any whole entry that was appended straight after the tear."""
        torn = self._torn.setdefault(file, TornLines(file, self._complain or warn_torn))
        try:
            if not text.endswith(b"\n") and b"}\r{" in text:
                raise InputError(f"{file}: its lines end in carriage returns alone. Save it with line feeds.")
            records = torn.whole(text.decode("utf-8-sig", errors="replace"), number)
            return [parse_entry(record, f"{file}, line {number}") for record in records]
        except InputError as error:
            self.fault(error)
            return []

    def fault(self, error: InputError) -> None:
        """Report a fault to `complain`, or raise it if there is none."""
        if not self._complain:
            raise error
        self._complain(str(error))


def is_journal_file(path: PathLike) -> bool:
    """Whether a file begins like a journal's."""
    if Path(path).is_fifo():  # a look would take its first bytes away
        return False
    with open_bytes(path) as stream:
        head = stream.read(1 << 16)  # a tool that sorts keys moves the format from the front
    return re.search(rf'"format"\s*:\s*"{FORMAT}"'.encode(), head) is not None


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:  # it was removed meanwhile
        return 0
