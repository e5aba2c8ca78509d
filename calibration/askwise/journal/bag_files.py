"""The messages in one file of a rosbag2 recording, read from its start.

A recorder that is killed leaves no index and no footer, without which the libraries refuse the whole file.
"""

import io
import shutil
import sqlite3
import struct
import sys
import tempfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any

from askwise.errors import import_extra
from askwise.io import limits
from askwise.io.files import cannot_write, check_unpacked

Message = tuple[str, bytes]  # its type, and its CDR
_MAGIC, _ZSTD = b"\x89MCAP0\r\n", b"\x28\xb5\x2f\xfd"
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _DATA_END = 0x03, 0x04, 0x05, 0x06, 0x0F  # MCAP's record types
_LARGEST_RECORD = 1 << 30


class DamageError(Exception):
    """A file of a bag is damaged. It is raised after every whole message has been yielded."""


def read_messages(file: Path, types: Collection[str]) -> Iterator[Message]:
    """Yield the messages of these types from one file of a bag."""
    name = Path(file.name.removesuffix(".zstd"))
    with cannot_write(tempfile.gettempdir()):
        scratch = tempfile.TemporaryDirectory()
    with scratch:
        plain = _readable(file, Path(scratch.name) / name)
        for kind, data in (_Mcap(types).messages if name.suffix == ".mcap" else _Sqlite(types).messages)(plain):
            yield kind, _unpack("zstd", data, limits.MAX_LINE) if data.startswith(_ZSTD) else data


def _zstd() -> Any:
    return import_extra("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd", "bags")


def _unpack(method: str, data: bytes, most: int) -> bytes:
    """Unpack as much as `data` holds, which may be cut short."""
    if method not in ("zstd", "lz4"):
        raise DamageError(f"a chunk is packed by the unknown method {method!r}")
    unpacker = _zstd().ZstdDecompressor if method == "zstd" else import_extra("lz4.frame", "bags").LZ4FrameDecompressor
    try:
        return bytes(unpacker().decompress(data, most))
    except (_zstd().ZstdError, RuntimeError) as error:
        raise DamageError(str(error)) from None


def _readable(file: Path, copy: Path) -> Path:
    """The file itself, or a copy that is unpacked, or has SQLite's log merged in. The recording is never changed."""
    if file.suffix == ".zstd":
        with _zstd().open(file) as packed, copy.open("wb") as unpacked, suppress(EOFError, _zstd().ZstdError):
            while block := packed.read1(1 << 16):  # what was cut off is noticed in the copy
                unpacked.write(block)
                check_unpacked(unpacked.tell(), file.stat().st_size, file)
        return copy
    if not (logs := [end for end in ("-wal", "-journal") if Path(f"{file}{end}").is_file()]):
        return file
    for end in ("", *logs):
        shutil.copyfile(f"{file}{end}", f"{copy}{end}")
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(copy)) as database:
        database.execute("pragma wal_checkpoint(truncate)")
    return copy


class _Sqlite:
    def __init__(self, types: Collection[str]) -> None:
        self._types = types

    def messages(self, file: Path) -> Iterator[Message]:
        try:
            with closing(sqlite3.connect(f"{file.resolve().as_uri()}?immutable=1", uri=True)) as database:
                database.execute("pragma writable_schema = on")  # or a file that is cut short is not opened at all
                topics = {n: kind for n, kind in database.execute("select id, type from topics") if kind in self._types}
                query = f"select topic_id, data from messages where topic_id in ({','.join('?' * len(topics))})"
                for topic, data in database.execute(query, [*topics]):
                    yield topics[topic], data
        except sqlite3.DatabaseError as error:
            raise DamageError(str(error)) from None


class _Mcap:
    """A reader of MCAP files, after the specification at mcap.dev."""

    def __init__(self, types: Collection[str]) -> None:
        self._types, self._fault = types, ""
        self._schemas: dict[int, str] = {}
        self._channels: dict[int, str] = {}  # those of the wanted types

    def messages(self, file: Path) -> Iterator[Message]:
        with file.open("rb") as stream:
            if stream.read(len(_MAGIC)) != _MAGIC:
                raise DamageError("it does not begin as an MCAP file does")
            kind = 0
            for kind, body, whole in _records(stream):
                if kind == _DATA_END:
                    break
                try:
                    yield from self._chunk(body, whole) if kind == _CHUNK else self._take(kind, body) if whole else ()
                except (DamageError, struct.error, UnicodeError) as error:
                    self._fault = str(error)
        if self._fault or kind != _DATA_END:
            raise DamageError(self._fault if kind == _DATA_END else "it is cut short")

    def _take(self, kind: int, body: bytes) -> list[Message]:
        if kind == _SCHEMA:
            number, length = struct.unpack_from("<HI", body)
            self._schemas[number] = body[6 : 6 + length].decode()
        elif kind in (_CHANNEL, _MESSAGE):
            channel, schema = struct.unpack_from("<HH", body)
            if kind == _MESSAGE:
                return [(self._channels[channel], body[22:])] if channel in self._channels else []
            if self._schemas.get(schema) in self._types:
                self._channels[channel] = self._schemas[schema]
        return []

    def _chunk(self, body: bytes, whole: bool) -> list[Message]:
        size, checksum, length = struct.unpack_from("<16xQII", body)
        method, data = body[32 : 32 + length].decode(), body[40 + length :]
        data = _unpack(method, data, min(size, _LARGEST_RECORD)) if method else data[:size]
        if whole and checksum and zlib.crc32(data) != checksum:
            raise DamageError("a chunk fails its checksum")
        found: list[Message] = []
        for kind, record, intact in _records(io.BytesIO(data)):
            if not kind:  # zeros, which a power cut leaves, and which may begin within the message before
                self._fault = "a chunk ends in zeros"
                return found[:-1]
            found += self._take(kind, record) if intact else ()
        return found


def _records(stream: IO[bytes]) -> Iterator[tuple[int, bytes, bool]]:
    """Yield each record's type, its content, and whether that is whole."""
    while len(head := stream.read(9)) == 9:
        kind, size = struct.unpack("<BQ", head)
        if size > _LARGEST_RECORD:
            return
        body = stream.read(size)
        yield kind, body, len(body) == size
        if not kind:
            return
