"""Results on standard output, for a person or as strict JSON, and progress on standard error."""

import json
import math
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeVar

from askwise.errors import InputError
from askwise.io.text import visible

T = TypeVar("T")
_LONGEST_MESSAGE = 4000


class PlainOutput:
    """Standard output on which no text from a file can steer the terminal, or fail to encode."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        encoding = self._stream.encoding or "utf-8"
        with self._faults():
            self._stream.write(visible(text).encode(encoding, "backslashreplace").decode(encoding))
        return len(text)

    def flush(self) -> None:
        with self._faults():
            self._stream.flush()

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with Path(os.devnull).open("w") as nowhere:  # or Python would try again as it ends
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if isinstance(error, BrokenPipeError):  # the reader has seen enough
                raise SystemExit(1) from None
            raise InputError(f"standard output cannot be written: {error.strerror}.") from None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def print_message(kind: str, message: object) -> None:
    """On standard error. The middle of a long one goes, as it is a value quoted from a file."""
    text, half = str(message), _LONGEST_MESSAGE // 2
    if len(text) > _LONGEST_MESSAGE:
        text = f"{text[:half]} ... {text[-half:]}"
    print(f"{kind}: {visible(text)}", file=sys.stderr)


def strict(value: Any) -> Any:
    """Plain JSON values, with null for infinity and NaN."""
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    elif hasattr(value, "__dataclass_fields__"):
        value = vars(value)
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def print_json(result: Any) -> None:
    print(json.dumps(strict(result), allow_nan=False))


def print_table(rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns; a header, if any, is the first row."""
    from rich.cells import cell_len

    texts = [[*map(_cell_text, row)] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        print(
            "  ".join(text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)).rstrip()
        )


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.3f}"
    return "-" if cell is None else visible(str(cell)).replace("\n", "\\n").replace("\t", "\\t")


def print_result(result: Mapping[str, Any], as_json: bool, meanings: Mapping[str, str] | None = None) -> None:
    """Print a command's result as JSON, or as a table for a person.

    The table begins with the figures that have `meanings`, in their order, and says beside each what it means.
    A `guarantee` comes beneath the table, as it has lines of its own.
    """
    if as_json:
        print_json(result)
        return
    meanings = meanings or {}
    names = [name for name in {**meanings, **result} if name in result and name != "guarantee"]
    print_table((name.replace("_", " "), f"{_cell_text(result[name]):6}  {meanings.get(name, '')}") for name in names)
    if "guarantee" in result:
        print(f"\n{result['guarantee']}")


def progress(items: Iterable[T], total: int, what: str) -> Iterable[T]:
    """A bar on a terminal, and a line for each quarter in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        yield from track(items, what, total, console=Console(stderr=True), transient=True)
        return
    for done, item in enumerate(items, 1):
        yield item
        if 4 * done // total > 4 * (done - 1) // total:
            print(f"{what}: {done} of {total}", file=sys.stderr)


def protect_inputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse to write over a file that the command reads or also writes."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path}: is also read or written by this command. Choose another name for the output.")
        taken.add(path.resolve())
