"""Reading text as people save it, and saving versioned files atomically."""

import gzip
import io
import json
import math
import os
import reprlib
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import IO, Annotated, Any, AnyStr, ClassVar, TypeVar, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, ValidationError

from askwise.errors import InputError
from askwise.io import limits
from askwise.io.json_syntax import parse_json
from askwise.io.kinds import check_is_text
from askwise.io.text import as_name
from askwise_client.files import atomic_write as atomic_write
from askwise_client.files import cannot_write as cannot_write
from askwise_client.files import prepare_target as prepare_target

PathLike = str | os.PathLike[str]
_BLOCK = 1 << 16

# Strict JSON has no infinity, so files and `--json` spell it null.
Unbounded = Annotated[
    float,
    Field(ge=0, allow_inf_nan=True),
    BeforeValidator(lambda value: math.inf if value is None else value),
    PlainSerializer(lambda value: None if math.isinf(value) else value, when_used="json"),
]
# An id in a benchmark's file, which may be written as a number.
Name = Annotated[str, BeforeValidator(lambda value: as_name(value) if type(value) in (int, float, str) else value)]


def check_unpacked(unpacked: int, packed: int, path: PathLike) -> None:
    """Refuse a compressed file that grows past the limit when it is unpacked."""
    if unpacked > max(limits.FREE_UNPACKED, limits.MAX_UNPACKED_RATIO * packed):
        raise InputError(
            f"{path}: unpacks to more than {limits.size(limits.FREE_UNPACKED)} and {limits.MAX_UNPACKED_RATIO} times "
            "its own size, which is the limit. If you trust it, save it without compression."
        )


class _Counted:
    """A stream's position, which a pipe cannot tell."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.count = stream, 0

    def read(self, size: int) -> bytes:
        data = self._stream.read(size)
        self.count += len(data)
        return data


class _Gunzipped(io.RawIOBase):
    def __init__(self, stream: IO[bytes], path: PathLike) -> None:
        self._packed, self._path, self._count = _Counted(stream), path, 0
        self._unpacked = gzip.GzipFile(fileobj=cast(IO[bytes], self._packed), mode="rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unpacked.read1(min(len(buffer), _BLOCK))
        self._count += len(data)
        check_unpacked(self._count, self._packed.count, self._path)
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a plain or gzipped file, whatever its name, and turn read failures into `InputError`."""
    if "\0" in str(path):
        raise InputError(f"{str(path)!r} cannot be the name of a file.")
    try:
        if Path(path).is_char_device():
            raise InputError(f"{path}: is a device, and not a file. Check the path.")
        with Path(path).open("rb") as raw:
            yield io.BufferedReader(_Gunzipped(raw, path), _BLOCK) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip data is cut short or damaged ({error}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}. Check the path.") from None


def read_whole(stream: IO[AnyStr], path: PathLike) -> AnyStr:
    """Read the rest of an open file. Raises `InputError` if it is over the size limit."""
    parts, size = [stream.read(0)], 0
    stored = Path(path).stat().st_size
    while max(size, stored) <= limits.MAX_WHOLE:
        if not (part := stream.read(16 * _BLOCK)):
            return parts[0].join(parts)
        parts.append(part)
        size += len(part)
    raise InputError(
        f"{path}: is larger than {limits.size(limits.MAX_WHOLE)}, the limit for a file that is read whole. Split it."
    )


def read_lines(stream: IO[AnyStr], path: PathLike, first: int = 1) -> Iterator[tuple[int, AnyStr]]:
    """Yield each line with its number. Raises `InputError` at a line that is over the length limit."""
    for number in count(first):
        if not (line := stream.readline(limits.MAX_LINE + 1)):
            return
        _check_line(line, number, path)
        yield number, line


def _check_line(line: str | bytes, number: int, path: PathLike) -> None:
    if len(line) > limits.MAX_LINE:
        raise InputError(
            f"{path}, line {number}: is longer than {limits.size(limits.MAX_LINE)}, which is the limit. "
            "Write one record a line."
        )


@contextmanager
def open_text(path: PathLike) -> Iterator[IO[str]]:
    """Open a plain or gzipped text file, in UTF-8 or UTF-16."""
    with open_bytes(path) as stream:
        check_is_text(head := cast(io.BufferedReader, stream).peek(4), path)
        encoding = json.detect_encoding(head)
        try:
            yield io.TextIOWrapper(stream, encoding=encoding)
        except UnicodeError:
            raise InputError(f"{path}: is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None


def read_json(path: PathLike, unique_keys: bool = False) -> Any:
    """Read a file that holds one JSON value. With `unique_keys`, a repeated key is an error."""
    with open_text(path) as stream:
        return parse_json(read_whole(stream, path), path, unique_keys=unique_keys)


def is_json(path: PathLike) -> bool:
    """Whether a file is JSON or JSON Lines rather than a table, by its name or else its first character."""
    if {".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in Path(path).suffixes[-2:]}:
        return True
    if Path(path).is_fifo():  # a look would take its first bytes away
        raise InputError(f"{path}: is a pipe, so its format cannot be told. Give a file; it may be gzipped.")
    with open_bytes(path) as stream:
        head = stream.read(4096)
    return head.decode(json.detect_encoding(head), errors="ignore").lstrip().startswith(("{", "[{"))


def parse_lines(lines: Iterable[tuple[int, str]], path: PathLike) -> Iterator[tuple[str, Any]]:
    """Parse numbered lines of JSON, and yield each value with its place, such as "line 3"."""
    return ((f"line {number}", parse_json(line, path, number)) for number, line in lines)


LineParser = Callable[[Iterable[tuple[int, str]], PathLike], Iterator[tuple[str, Any]]]


def read_json_records(path: PathLike, parse: LineParser = parse_lines) -> Iterator[tuple[str, Any]]:
    """The lines of a JSON Lines file, or the entries of one JSON list, each with its place."""
    with open_text(path) as stream:
        start = 1
        while (top := stream.readline(limits.MAX_LINE + 1)).isspace():
            start += 1
        if top.lstrip().startswith("[") or top.strip() == "{":
            content = parse_json("\n" * (start - 1) + top + read_whole(stream, path), path)
            entries = content if isinstance(content, list) else [content]
            yield from ((f"entry {index}", entry) for index, entry in enumerate(entries, 1))
            return
        _check_line(top, start, path)
        lines = chain([(start, top)], read_lines(stream, path, start + 1))
        yield from parse(((number, line) for number, line in lines if line and not line.isspace()), path)


def write_text(path: PathLike, text: str) -> None:
    """Write a text file in one step, so that a failure leaves any earlier file as it was."""
    with atomic_write(path) as stream:
        stream.write(text.encode())


def check_format(content: Any, name: str, newest: int, source: PathLike) -> None:
    """Refuse another kind of file, and a version that this release does not know."""
    found = content.get("format") if isinstance(content, dict) else None
    if found != name:
        has = f"its format is {found!r}" if found else "it names no format"
        raise InputError(f"{source}: is not an {name} file ({has}). Check the path.")
    version = content.get("version")
    if type(version) not in (int, float) or not version >= 1 or version % 1:
        raise InputError(f"{source}: 'version' must be a whole number from 1, not {version!r}.")
    if version > newest:
        raise InputError(
            f"{source}: is {name} version {version}, and this release reads up to version {newest}. Upgrade Askwise."
        )


class Record(BaseModel):
    """An immutable part of a saved file. Unknown keys are refused, so a misspelt one is noticed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


R = TypeVar("R", bound=BaseModel)
S = TypeVar("S", bound="SavedFile")


def validate(kind: type[R], content: Any, source: PathLike) -> R:
    """Build a model, or raise an `InputError` that names the first field at fault."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(str(part) for part in first["loc"])
        raise InputError(f"{source}: {field + ': ' if field else ''}{_cause(first)}") from None


def _cause(fault: Any) -> str:
    if fault["type"] == "extra_forbidden":
        return "is not a known key. Check its spelling, or remove it."
    if fault["type"] == "missing":
        return "is missing, and is required."
    if fault["type"] in ("model_type", "model_attributes_type"):
        return "must be an object with named keys."
    if fault["msg"].startswith("Input should") and isinstance(fault["input"], str | int | float | None):
        return f"{fault['msg']} (it is {reprlib.repr(fault['input'])})."
    return str(fault["msg"]).removeprefix("Value error, ")


class SavedFile(Record):
    """A JSON file. A subclass gives `format` and `version` its own defaults, and `newest` once there are several."""

    newest: ClassVar[int] = 1
    format: str
    version: int

    @classmethod
    def parse(cls: type[S], content: Any, source: PathLike) -> S:
        """Check the JSON `content` of a file, and build the record. `source` names the file in errors."""
        check_format(content, cls.model_fields["format"].default, cls.newest, source)
        return validate(cls, content, source)

    @classmethod
    def load(cls: type[S], path: PathLike) -> S:
        """Read the file at `path`. Raises `InputError` if it is damaged, of another kind, or from a later release."""
        return cls.parse(read_json(path, unique_keys=True), path)

    def save(self, path: PathLike) -> None:
        """Write it to `path` as JSON. A failure leaves any earlier file as it was."""
        write_text(path, self.model_dump_json(indent=1) + "\n")
