"""An index of where each episode's lines lie, so that a journal of any size is read one episode at a time."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
from pydantic import Field, TypeAdapter, ValidationError

from askwise.errors import InputError
from askwise.io.files import PathLike, open_bytes
from askwise.journal.entries import FORMAT, VERSION, Entry
from askwise.journal.episodes import FieldEpisode
from askwise.journal.privacy import FILE_MODE, close_to_others
from askwise.journal.reading import JournalReader, Position

# A span is a stretch of one episode's lines. It holds their text itself only where no file can be read from the middle.
_TABLES = """
pragma synchronous = off;
pragma secure_delete = on;
create table if not exists erased (name text primary key) without rowid;
create table if not exists files (name text primary key, size int, lines int, head blob);
create table if not exists runs (name text primary key, at real, audit int, latest int) without rowid;
create table if not exists spans (
    id integer primary key autoincrement, run text, file text, start int, size int, line int, body blob);
create table if not exists digests (kind text, run text, latest int, value text, primary key (kind, run)) without rowid;
create index if not exists spans_by_run on spans (run);
create index if not exists digests_by_run on digests (run);
create index if not exists runs_by_change on runs (latest);
"""
_NOTE_EPISODE = """
insert into runs values (:name, :at, :audit, :latest) on conflict (name) do update set latest = :latest,
    audit = iif(:at < coalesce(at, 9e999), :audit, audit), at = iif(:at < coalesce(at, 9e999), :at, at)
"""
_HEAD, _LONGEST_SPAN = 256, 1 << 20  # bytes
_OF_NO_EPISODE = ("steered", "alarmed", "erased")
_ENTRY: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="kind")])


class _Heading(msgspec.Struct, gc=False):
    format: str
    version: int
    kind: str
    run_id: str
    at: float
    audit: bool = False


_decode_heading = msgspec.json.Decoder(_Heading).decode


class _Span:
    def __init__(self, episode: str, file: str = "", start: int | None = None, line: int = 0) -> None:
        self.episode, self.file, self.start, self.line = episode, file, start, line
        self.lines: list[bytes] = []
        self.size = 0
        self.at: float | None = None  # of its earliest `started`
        self.audit = False

    def add(self, heading: Any, line: bytes) -> None:
        self.lines.append(line)
        self.size += len(line)
        if heading.kind == "started" and (self.at is None or heading.at < self.at):
            self.at, self.audit = heading.at, heading.audit


class JournalIndex:
    """An index of a journal's episodes. Use it from one thread at a time.

    Args:
        source: The journal's folder, or one of its files.
        complain: For a journal that is still growing. It is told of whatever cannot be used. Without it, a fault is an
            `InputError`.
        keeper: The name of the node that follows the journal. The index is then kept in the journal's folder, and a
            restart reads only what is new. Without it, the index is temporary.
    """

    def __init__(self, source: PathLike, complain: Callable[[str], object] | None = None, keeper: str = "") -> None:
        self._source = Path(source)
        self._reader = JournalReader(source, complain)
        self._kept = self._source / f".{keeper}-index-1.sqlite" if keeper else None
        self._db = self._connect()
        self._checked: set[str] = set()
        self._digests: dict[str, tuple[int, dict[str, tuple[float, Any]]]] = {}  # by kind: up to which span, and all

    def _connect(self) -> sqlite3.Connection:
        for _ in range(2) if self._kept and self._source.is_dir() else ():
            assert self._kept
            with suppress(OSError):
                self._kept.touch(FILE_MODE)
            close_to_others(self._kept)
            try:
                return _opened(self._kept)
            except sqlite3.OperationalError:  # read-only, full or locked
                break
            except sqlite3.DatabaseError:  # damaged, and it holds nothing that the journal does not
                with suppress(OSError):
                    self._kept.unlink()
        return _opened("")

    def close(self) -> None:
        """Close the index's file."""
        self._db.close()

    def refresh(self) -> None:
        """Read the lines that were added since the last call."""
        self._guarded(self._refresh)

    def _guarded(self, work: Callable[[], Any]) -> Any:
        try:
            with self._db:
                return work()
        except sqlite3.DatabaseError as error:
            if not self._kept:
                raise InputError(f"{self._source}: cannot be indexed in the temporary folder: {error}.") from None
            self._reader.fault(
                InputError(f"{self._kept}: cannot be used ({error}), so the whole journal is read again.")
            )
        self._db.close()
        with suppress(OSError):
            self._kept.unlink()
        self._kept, self._db, self._digests = None, _opened(""), {}
        self.refresh()
        return self._guarded(work)

    def _refresh(self) -> None:
        self._db.execute("begin immediate")
        files = self._reader.files()
        known = {name: rest for name, *rest in self._db.execute("select * from files")}
        sizes = {}
        for file in files:
            with suppress(OSError):
                sizes[file.name] = file.stat().st_size
        intact = (
            sizes.get(name, -1) >= size and self._begins(name, size, head) for name, (size, _, head) in known.items()
        )
        if not all(intact):
            for table in ("files", "runs", "spans", "digests"):  # a file was removed or replaced
                self._db.execute(f"delete from {table}")
            known, self._digests = {}, {}
        self._reader.positions = {name: Position(size, lines) for name, (size, lines, _) in known.items()}
        for file in files:
            if sizes.get(file.name, 0) > self._reader.positions.get(file.name, Position()).size:
                self._scan(file)

    def _path(self, name: str) -> Path:
        return self._source / name if self._source.is_dir() else self._source

    def _begins(self, name: str, size: int, head: bytes) -> bool:
        if name not in self._checked and _head(self._path(name), size) == head:
            self._checked.add(name)
        return name in self._checked

    def _scan(self, file: Path) -> None:
        span: _Span | None = None
        for text, number, start in self._reader.new_lines(file):
            heading = _heading(text)
            episode = None if heading is None or heading.kind in _OF_NO_EPISODE else heading.run_id
            if span and (episode != span.episode or span.size > _LONGEST_SPAN):
                self._save(span)
                span = None
            if episode is not None:
                span = span or _Span(episode, file.name, start, number)
                span.add(heading, text)
            elif heading is None:
                self.add(self._reader.entries(file, text, number))
            elif heading.kind == "erased":
                self._erase(heading.run_id)
        if span:
            self._save(span)
        position = self._reader.positions.get(file.name, Position())
        row = (file.name, position.size, position.lines, _head(file, position.size))
        self._db.execute("insert or replace into files values (?, ?, ?, ?)", row)

    def add(self, entries: Iterable[Entry]) -> None:
        """Add entries that lie in no file of a journal, such as a bag's."""
        span = None
        for entry in entries:
            if entry.kind in _OF_NO_EPISODE:
                continue
            if span and (entry.run_id != span.episode or span.size > _LONGEST_SPAN):
                self._save(span)
                span = None
            span = span or _Span(entry.run_id)
            span.add(entry, entry.model_dump_json().encode() + b"\n")
        if span:
            self._save(span)

    def _erase(self, name: str) -> None:
        self._db.execute("insert or ignore into erased values (?)", (name,))
        self._db.execute("delete from runs where name = ?", (name,))
        self._db.execute("delete from spans where run = ?", (name,))
        self._db.execute("delete from digests where run = ?", (name,))

    def compact(self) -> None:
        """Leave nothing of what was deleted in the index's file."""
        self._guarded(lambda: self._db.execute("vacuum"))

    def _save(self, span: _Span) -> None:
        if self._db.execute("select 1 from erased where name = ?", (span.episode,)).fetchone():
            return
        body = b"".join(span.lines) if span.start is None else None
        row = (span.episode, span.file, span.start, span.size, span.line, body)
        latest = self._db.execute("insert into spans values (null, ?, ?, ?, ?, ?, ?)", row).lastrowid
        self._db.execute(_NOTE_EPISODE, {"name": span.episode, "at": span.at, "audit": span.audit, "latest": latest})

    def count(self) -> tuple[int, int, float | None]:
        """The number of episodes, the number whose start is known, and the latest start."""
        return self._db.execute("select count(*), count(at), max(at) from runs").fetchone()

    def latest(self, most: int) -> list[str]:
        """The ids of the episodes that grew last."""
        return [name for (name,) in self._db.execute("select name from runs order by latest desc limit ?", (most,))]

    def episode(self, name: str) -> FieldEpisode:
        """The episode with this id. It is empty if there is none."""
        episode, name = FieldEpisode(), name.encode(errors="replace").decode()
        query = "select file, start, size, line, body from spans where run = ? order by id"
        for file, start, size, first, body in self._db.execute(query, (name,)).fetchall():
            try:
                for number, line in enumerate((body or self._read(file, start, size)).split(b"\n"), first):
                    for entry in self._entries(line, file, number) if line else ():
                        episode.add(entry)
            except InputError as error:
                self._reader.fault(error)
        return episode

    def _read(self, name: str, start: int, size: int) -> bytes:
        with open_bytes(self._path(name)) as stream:
            stream.seek(start)
            return stream.read(size)

    def _entries(self, line: bytes, name: str, number: int) -> list[Entry]:
        try:
            return [_ENTRY.validate_json(line)]
        except ValidationError:  # the slower way names the fault
            return self._reader.entries(self._path(name), line + b"\n", number)

    def episodes(self, audited: bool = False) -> Iterator[FieldEpisode]:
        """The episodes whose start is known, oldest first. With `audited`, only the audits."""
        query = """select name from runs where at is not null and audit >= ?
            order by at, (select min(id) from spans where run = name)"""
        return (episode for (name,) in self._db.execute(query, (audited,)) if (episode := self.episode(name)).started)

    def digests(self, kind: str, make: Callable[[FieldEpisode], Any], audited: bool = False) -> list[Any]:
        """What `make` returns for each episode, oldest first, without the Nones. It must be JSON.

        Each result is kept until another `kind` is asked for, and is made again only when its episode has grown.
        """
        return self._guarded(lambda: self._updated(kind, make, audited))

    def _updated(self, kind: str, make: Callable[[FieldEpisode], Any], audited: bool) -> list[Any]:
        if kind not in self._digests:
            self._db.execute("delete from digests where kind != ?", (kind,))
        seen, found = self._digests.get(kind, (0, {}))
        query = """select name, at, runs.latest, iif(digests.latest = runs.latest, value, null) from runs
            left join digests on kind = ? and run = name where runs.latest > ? and at is not null and audit >= ?
            order by runs.latest"""
        rows = self._db.execute(query, (kind, seen, audited)).fetchall()
        texts = []
        for name, _, latest, text in rows:
            if text is None:
                text = json.dumps(make(episode) if (episode := self.episode(name)).started else None)
                self._db.execute("insert or replace into digests values (?, ?, ?, ?)", (kind, name, latest, text))
            texts.append(text)
        values = json.loads(f"[{','.join(texts)}]")  # in one call, which is several times as quick
        for (name, at, latest, _), value in zip(rows, values, strict=True):
            found[name] = (at, value)
            seen = max(seen, latest)
        for (name,) in self._db.execute("select name from erased"):  # perhaps by another process
            found.pop(name, None)
        self._digests[kind] = seen, found
        return [value for _, value in sorted(found.values(), key=lambda pair: pair[0]) if value is not None]


def _opened(path: PathLike) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=60, check_same_thread=False)
    try:
        database.executescript(_TABLES)
    except sqlite3.Error:
        database.close()
        raise
    return database


def _head(file: Path, size: int) -> bytes:
    """A hash of the first bytes as they lie on the disk, by which a file that was replaced is told from one that grew.

    The bytes themselves may hold an instruction, which would outlast the erasing of its trip.
    """
    with suppress(OSError), file.open("rb") as stream:
        return hashlib.sha256(stream.read(min(size, _HEAD))).digest()
    return b""


def _heading(line: bytes) -> _Heading | None:
    """The few fields that index an ordinary line. None for any other line, which is then read in full."""
    try:
        heading = _decode_heading(line)
    except (msgspec.DecodeError, RecursionError, ValueError):
        return None
    return heading if heading.format == FORMAT and 1 <= heading.version <= VERSION else None
