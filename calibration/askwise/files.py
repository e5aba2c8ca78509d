"""Reading text as people save it, and saving versioned files atomically."""

import codecs
import gzip
import io
import json
import math
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated, Any, TypeVar, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, ValidationError

from askwise.errors import InputError

PathLike = str | os.PathLike[str]

# Strict JSON has no infinity, so files and `--json` spell it null.
Unbounded = Annotated[
    float,
    Field(ge=0, allow_inf_nan=True),
    BeforeValidator(lambda value: math.inf if value is None else value),
    PlainSerializer(lambda value: None if math.isinf(value) else value, when_used="json"),
]


@contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a plain or gzipped file, whatever its name, and turn read failures into `InputError`."""
    try:
        with Path(path).open("rb") as raw:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip data is cut short or damaged ({error}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}. Check the path.") from None


def text_encoding(head: bytes) -> str:
    """UTF-16 where the first bytes show it, and UTF-8 with an optional byte-order mark otherwise."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if len(head) >= 2 and (head[0] == 0) != (head[1] == 0):
        return "utf-16-be" if head[0] == 0 else "utf-16-le"
    return "utf-8-sig"


@contextmanager
def open_text(path: PathLike) -> Iterator[IO[str]]:
    with open_bytes(path) as stream:
        encoding = text_encoding(cast(io.BufferedReader, stream).peek(2))
        try:
            yield io.TextIOWrapper(stream, encoding=encoding)
        except UnicodeError:
            raise InputError(f"{path}: is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None


def parse_json(text: str, source: PathLike, line: int | None = None) -> Any:
    """Parse a whole file's text, or the one `line` of a JSON Lines file."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source}, line {line or error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
            "Check that it was written whole."
        ) from None
    except (RecursionError, ValueError):
        place = f"{source}, line {line}" if line else source
        raise InputError(f"{place}: the JSON is nested too deeply or holds an endless number.") from None


def read_json(path: PathLike) -> Any:
    with open_text(path) as stream:
        return parse_json(stream.read(), path)


def is_json(path: PathLike) -> bool:
    """Whether a file is JSON or JSON Lines rather than a table, by its name or else its first character."""
    if {".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in Path(path).suffixes[-2:]}:
        return True
    with open_bytes(path) as stream:
        head = stream.read(4096)
    return head.decode(text_encoding(head), errors="ignore").lstrip().startswith(("{", "[{"))


def read_json_records(path: PathLike) -> Iterator[tuple[str, Any]]:
    """The lines of a JSON Lines file, or the entries of one JSON list, each with its place."""
    with open_text(path) as stream:
        first = True
        for number, line in enumerate(stream, 1):
            if not line.strip():
                continue
            if first and (line.lstrip().startswith("[") or line.strip() == "{"):
                content = parse_json("\n" * (number - 1) + line + stream.read(), path)
                entries = content if isinstance(content, list) else [content]
                yield from ((f"entry {index}", entry) for index, entry in enumerate(entries, 1))
                return
            first = False
            yield f"line {number}", parse_json(line, path, number)


@contextmanager
def cannot_write(path: PathLike) -> Iterator[None]:
    """Turn a failure to write, such as a full disk, into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}.") from None


def prepare_target(path: PathLike) -> None:
    target = Path(path)
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: is a folder or a device. Give the name of a file to write.")
    target.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def atomic_write(path: PathLike) -> Iterator[IO[bytes]]:
    """Write `path` whole or not at all. A name that ends in .gz is compressed."""
    target = Path(path)
    draft = target.parent / f".{target.name}.{uuid.uuid4().hex[:8]}.part"
    with cannot_write(path):
        prepare_target(path)
        try:
            with draft.open("wb") as raw:
                if target.suffix == ".gz":
                    with gzip.GzipFile("", "wb", compresslevel=5, fileobj=raw, mtime=0) as packed:
                        yield cast(IO[bytes], packed)
                else:
                    yield raw
                raw.flush()
                os.fsync(raw.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as stream:
        stream.write(text.encode())


def check_format(content: Any, name: str, newest: int, source: PathLike) -> None:
    """Refuse another kind of file, and a version that this release does not know."""
    found = content.get("format") if isinstance(content, dict) else None
    if found != name:
        has = f"its format is {found!r}" if found else "it names no format"
        raise InputError(f"{source}: is not an {name} file ({has}). Check the path.")
    version = content.get("version")
    if type(version) is not int or version < 1:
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
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{source}: {field + ': ' if field else ''}{cause}") from None


class SavedFile(Record):
    """A JSON file. A subclass gives `format` and `version` its own defaults."""

    format: str
    version: int

    @classmethod
    def parse(cls: type[S], content: Any, source: PathLike) -> S:
        check_format(content, cls.model_fields["format"].default, cls.model_fields["version"].default, source)
        return validate(cls, content, source)

    @classmethod
    def load(cls: type[S], path: PathLike) -> S:
        return cls.parse(read_json(path), path)

    def save(self, path: PathLike) -> None:
        write_text(path, self.model_dump_json(indent=1) + "\n")
