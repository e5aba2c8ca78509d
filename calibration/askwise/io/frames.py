"""Reading the data frames that pandas, polars and pyarrow save, one record for each row."""

import io
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from askwise.errors import InputError, import_extra
from askwise.io import limits
from askwise.io.files import (
    LineParser,
    PathLike,
    check_unpacked,
    is_json,
    open_bytes,
    parse_lines,
    read_json_records,
    read_whole,
)

Records = Iterator[tuple[str, Any]]  # each with its place, such as "row 3"
_ARROW = (b"PAR1\x15", b"ARROW1\0")


def holds_records(path: PathLike) -> bool:
    """Whether a file is JSON, JSON Lines, Parquet or Arrow."""
    return is_json(path) or _is_arrow(path)


def read_records(path: PathLike, parse: LineParser = parse_lines) -> Records:
    """The lines of JSON Lines, the entries of a JSON list, or the rows of a frame."""
    if not is_json(path):
        return _numbered(_arrow_rows(path))
    records = read_json_records(path, parse)
    first = list(islice(records, 2))
    rows = _frame_rows(first[0][1]) if len(first) == 1 and isinstance(first[0][1], dict) else None
    return _numbered(iter(rows)) if rows else chain(first, records)


def _numbered(rows: Iterator[Any]) -> Records:
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _frame_rows(content: dict[str, Any]) -> list[Any] | None:
    """The rows of a frame from pandas' `to_json`, or of a plain object of columns. None for anything else."""
    data, columns, values = content.get("data"), content.get("columns"), list(content.values())
    if isinstance(data, list) and isinstance(content.get("schema"), dict):
        return data
    if isinstance(data, list) and isinstance(columns, list):
        whole = all(isinstance(row, list) and len(row) == len(columns) for row in data)
        return [dict(zip(map(str, columns), row, strict=True)) for row in data] if whole else None
    if values and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        if all(map(str.isdecimal, content)):
            return values
        return [{name: column[index] for name, column in content.items()} for index in values[0]]
    if len(values) > 1 and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        records = any(isinstance(value, dict) for value in content.get("steps", ()))  # then it is one episode
        return None if records else [dict(zip(content, row, strict=True)) for row in zip(*values, strict=True)]
    return None


def _is_arrow(path: PathLike) -> bool:
    with open_bytes(path) as stream:
        return stream.read(8).startswith(_ARROW)


def _arrow_rows(path: PathLike) -> Iterator[dict[str, Any]]:
    arrow, parquet = import_extra("pyarrow", "parquet"), import_extra("pyarrow.parquet", "parquet")
    with open_bytes(path) as stream:
        content = read_whole(stream, path)
    try:
        if content.startswith(b"PAR1"):
            file = parquet.ParquetFile(io.BytesIO(content))
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_unpacked(sum(group.total_byte_size for group in groups), len(content), path)
            batches = file.iter_batches(4096)
        else:
            file = arrow.ipc.open_file(io.BytesIO(content))
            batches = map(file.get_batch, range(file.num_record_batches))
        cells = 0
        for batch in batches:
            if (cells := cells + batch.num_rows * batch.num_columns) > limits.MAX_FRAME_CELLS:
                raise InputError(f"{path}: has more than {limits.MAX_FRAME_CELLS:,} cells, the limit. Split it.")
            yield from batch.to_pylist()
    except InputError:
        raise
    except (arrow.ArrowException, OSError, OverflowError, ValueError) as error:
        raise InputError(f"{path}: is not a readable Parquet or Arrow file ({error}). Copy it again.") from None
