"""The one table reader: CSV in its many dialects, xlsx, JSON and Parquet, as people save them."""

import csv
import io
import json
import re
import unicodedata
import zipfile
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from operator import length_hint
from typing import Any

import numpy as np

from askwise.errors import InputError, warn
from askwise.io import limits
from askwise.io.archives import check_archive
from askwise.io.dates import DateError, seconds
from askwise.io.files import PathLike, open_bytes, read_whole
from askwise.io.frames import Records, holds_records, read_records
from askwise.io.kinds import check_is_text
from askwise.io.text import as_name

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50  # rows of titles and notes that may stand above the header
_SHEET_ROWS = 1 << 20
_FLAGS = dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y"), True)
_FLAGS |= dict.fromkeys(("0", "0.0", "0,0", "false", "f", "no", "n"), False)
_LONG_FLAG = re.compile(r"([01])\.0+(e\+00)?")
_BLANKS = frozenset(("", "na", "n/a", "#n/a", "null", "none"))
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {  # by decimal mark
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?"),
}
_SPACED = re.compile(r"[-+]?[1-9]\d{0,2}([ '\u2019]\d{3})+([.,]\d+)?")
_NEGATIVE = re.compile(r"\((\d[^()]*)\)|(\d.*)-")  # as accountants write it
_ODD = re.compile(r"[^0-9.,eE%+\n-]|\d-")
_TOTALS = ("total", "totals", "grand total")

_Rows = Iterable[tuple[int, list[str]]]


def _key(name: str) -> str:
    """Headers match whatever their case, spaces, hyphens and underscores, and the '# ' of NumPy's savetxt."""
    return re.sub(r"^# |[\s_\-\ufeff]+", "", as_name(name)).casefold()


def as_flag(cell: str) -> bool | None:
    """Read a cell such as 1, yes or TRUE as a truth value. None if it is not one."""
    return _FLAGS.get(cell.lower(), bool(int(found[1])) if (found := _LONG_FLAG.fullmatch(cell)) else None)


def is_blank(cell: str) -> bool:
    """Whether a cell is empty, or holds a word for that, such as NA."""
    return cell.lower() in _BLANKS


def _plain_number(cell: str) -> str:
    """With ordinary digits and signs, and no grouping by spaces or apostrophes."""
    text = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    return re.sub(r"[ '\u2019]", "", text) if _SPACED.fullmatch(text) else text.replace("_", "?")


def _check_gaps(gaps: int, source: PathLike) -> None:
    if gaps > limits.MAX_GAPS:
        raise InputError(
            f"{source}: its rows leave out more than {limits.MAX_GAPS:,} cells, which is the limit. "
            "Remove the columns that most rows lack."
        )


class Table:
    """A table whose cells are text. Each accessor converts one column, and an error names the line and the value."""

    def __init__(
        self, source: PathLike, header: list[str], rows: _Rows, unit: str = "line", delimiter: str = ""
    ) -> None:
        self.source, self._unit, self._delimiter = source, unit, delimiter
        self._header = [name.strip() for name in header]
        # One flat list: a million row lists would keep the garbage collector busy for most of the reading.
        self._numbers = array("q")
        self._flat: list[str] = []
        width, add_number, add_cells = len(header), self._numbers.append, self._flat.extend
        gaps = 0
        for number, cells in rows:
            if cells == header or not "".join(cells).strip():  # files that were joined repeat their header
                continue
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise InputError(
                        f"{source}, {unit} {number}: has {len(cells)} cells, and the header {width}. "
                        "Quote any cell that holds the separator, such as a decimal comma."
                    )
                _check_gaps(gaps := gaps + max(width - len(cells), 0), source)
                cells = (cells + [""] * width)[:width]
            add_number(number)
            add_cells(cells)
        if self._numbers and self._flat[-width].strip().rstrip(":").lower() in _TOTALS:
            warn(f"{source}, {unit} {self._numbers.pop()}: is a row of totals, and is left out.", "totals_row")
            del self._flat[-width:]
        if not self._numbers:
            raise InputError(f"{source}: has a header and no rows.")

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def columns(self) -> list[str]:
        """The names of the columns that have one."""
        return [name for name in self._header if name]

    def rename(self, names: Mapping[str, str]) -> None:
        """Rename columns, from each key to its value. Any other column with one of the new names is hidden."""
        renamed, taken = {self._index(old): new for old, new in names.items()}, {*map(_key, names.values())}
        self._header = [renamed.get(n, "" if _key(old) in taken else old) for n, old in enumerate(self._header)]

    def put(self, column: str, cells: list[str]) -> None:
        """Replace a column, or add it."""
        if not self.has(column):
            width, flat = len(self._header), [""] * (len(self._flat) + len(self))
            for index in range(width):
                flat[index :: width + 1] = self._flat[index::width]
            self._header, self._flat = [*self._header, column], flat
        self._flat[self._index(column) :: len(self._header)] = cells

    def whole(self) -> list[tuple[str, list[str]]]:
        """Every column as it was typed, including any that has cells but no name, such as pandas' index."""
        width = len(self._header)
        columns = ((name, [*map(str.strip, self._flat[index::width])]) for index, name in enumerate(self._header))
        return [(name, cells) for name, cells in columns if name or any(cells)]

    def place(self, row: int) -> str:
        """Where a row is in the file, such as "line 3"."""
        return f"{self._unit} {self._numbers[row]}"

    def has(self, column: str) -> bool:
        """Whether it has this column. Case, spaces, hyphens and underscores are ignored."""
        return _key(column) in map(_key, self.columns)

    def fault(self, row: int, column: str, cause: str) -> InputError:
        """An error about one cell, which names the file, the line and the column."""
        return InputError(f"{self.source}, {self.place(row)}, column '{column}': {cause}")

    def _index(self, column: str) -> int:
        found = [index for index, name in enumerate(self._header) if name == column]
        found = found or [index for index, name in enumerate(self._header) if _key(name) == _key(column)]
        if not found:
            raise InputError(f"{self.source}: has no column '{column}'. Its columns are {', '.join(self.columns)}.")
        if len(found) > 1:
            raise InputError(f"{self.source}: has {len(found)} columns named '{column}'. Rename all but one.")
        return found[0]

    def as_typed(self, column: str) -> list[str]:
        """A column's cells as they were typed, without the spaces around them."""
        return list(map(str.strip, self._flat[self._index(column) :: len(self._header)]))

    def _cells(self, column: str) -> list[str]:
        cells = self.as_typed(column)
        return cells if all(map(str.isascii, cells)) else list(map(as_name, cells))

    def texts(self, column: str, blank: str | None = None) -> list[str]:
        """A column as text. An empty cell becomes `blank`, or is an error if that is None."""
        cells = self._cells(column)
        if "" not in cells:
            return cells
        if blank is None:
            raise self.fault(cells.index(""), column, "the cell is empty. Fill it in or remove the row.")
        return [cell or blank for cell in cells]

    def flags(self, column: str, blank: bool | None = None) -> np.ndarray:
        """A column as truth values. An empty cell becomes `blank`, or is an error if that is None."""
        cells = self._cells(column)
        meanings = {cell: blank if is_blank(cell) else as_flag(cell) for cell in set(cells)}
        flags = list(map(meanings.__getitem__, cells))
        if None in flags:
            row = flags.index(None)
            raise self.fault(row, column, f"{cells[row]!r} is not 1 or 0, yes or no, true or false.")
        return np.array(flags, dtype=bool)

    def numbers(self, column: str, blank: float | None = None) -> np.ndarray:
        """A column as numbers. An empty cell becomes `blank`, or is an error if that is None.

        NaN and infinity are read as they are written, so a caller that cannot use them must check.
        """
        cells = self._cells(column)
        if "_" not in "".join(cells):  # which float would take for digit grouping
            with suppress(ValueError):
                return np.fromiter(map(float, cells), np.float64, len(cells))
        plain = list(map(_plain_number, cells)) if _ODD.search("\n".join(cells)) else cells
        values = []
        for row, (cell, text) in enumerate(zip(cells, self._with_points(column, plain), strict=True)):
            try:
                values.append(float(text[:-1].rstrip() + "e-2" if text.endswith("%") else text))
            except ValueError:
                if cell.lower() not in _BLANKS:
                    raise self.fault(row, column, f"{cell!r} is not a number. Write it like 1234.5.") from None
                if blank is None:
                    raise self.fault(row, column, "the number is missing. Fill it in or remove the row.") from None
                values.append(blank)
        return np.array(values)

    def times(self, column: str) -> np.ndarray:
        """A column of times. Numbers stay as they are, and dates become seconds since 1970, in UTC by default."""
        cells = self.texts(column)
        if not re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", cells[0]) or cells[0].count(".") > 1:
            try:
                return np.array(seconds(cells))
            except DateError as error:
                raise self.fault(cells.index(error.text), column, str(error)) from None
        values = self.numbers(column)
        if not (finite := np.isfinite(values)).all():
            raise self.fault(int(finite.argmin()), column, "the time is missing. Fill it in or remove the row.")
        return values

    def _with_points(self, column: str, cells: list[str]) -> list[str]:
        """Rewrite cells with decimal points and no grouping. The whole column decides which mark is which."""
        commas = [row for row, cell in enumerate(cells) if "," in cell]
        if not commas:
            return cells
        for point, separator in (".,", ",."):
            grouped = [cell for cell in cells if separator in cell]
            proven = any(point in cell or cell.count(separator) > 1 for cell in grouped)
            if proven and all(map(_GROUPED[point].fullmatch, grouped)):
                return [cell.replace(separator, "").replace(point, ".") for cell in cells]
        mixed = any("." in cell for cell in cells)
        if mixed or (self._delimiter != ";" and all(_THOUSANDS.fullmatch(cells[row]) for row in commas)):
            cause = f"the comma in {cells[commas[0]]!r} may mark decimals or thousands."
            raise self.fault(commas[0], column, f"{cause} Save the column with decimal points and no grouping.")
        return [cell.replace(",", ".") for cell in cells]


def read_table(path: PathLike, required: Sequence[str], likely: Sequence[str] = ()) -> Table:
    """Read a table that has the `required` columns. With the `likely` ones, they identify its header and separator."""
    if holds_records(path):
        table = records_table(path, read_records(path))
    else:
        with open_bytes(path) as stream:
            content = read_whole(stream, path)
        # A workbook is a zip archive, and so are several things that are none.
        if content.startswith(b"PK\x03\x04") and (b"xl/workbook" in content or b"[Content_Types]" in content):
            table = _workbook_table(path, content, required, likely)
        else:
            check_is_text(content[:1024], path)
            table = _text_table(path, content, [*required, *likely])
    for column in required:
        table._index(column)
    return table


def _header_fit(rows: Sequence[tuple[int, list[str]]], required: Sequence[str]) -> tuple[int, int, int]:
    """For the likeliest header: the required names in it, its filled cells, and its index negated."""
    wanted = {*map(_key, required)}
    fits = (
        (len(wanted & {*map(_key, cells)}), sum(bool(cell.strip()) for cell in cells), -index)
        for index, (_, cells) in enumerate(rows[:_HEADER_WITHIN])
    )
    return max(fits, default=(0, 0, 0))


def _under_header(path: PathLike, rows: _Rows, required: Sequence[str], unit: str, delimiter: str) -> Table:
    rest = iter(rows)
    top = list(islice(rest, _HEADER_WITHIN))
    _, filled, index = _header_fit(top, required)
    if not filled:
        raise InputError(f"{path}: is empty.")
    return Table(path, top[-index][1], chain(top[1 - index :], rest), unit, delimiter)


def _text_table(path: PathLike, content: bytes, required: Sequence[str]) -> Table:
    from bs4 import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=[json.detect_encoding(content), "cp1252"]).unicode_markup or ""
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{path}: is a Git LFS pointer. Fetch the file itself with git lfs pull.")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}: is not a text table, as line {line} holds a NUL. Save it as CSV or .xlsx.")

    if text.lstrip().startswith("```"):  # pasted from Markdown
        text = re.sub(r"(?m)^```\w*[ \t]*(?=\r?$)", "", text)
    stream = io.StringIO(text, newline="")

    def rows(delimiter: str, trial: bool = False) -> Iterator[tuple[int, list[str]]]:
        stream.seek(0)
        end, line = iter([""]), 0  # the reader takes this extra line into a row only from inside a quote
        reader = csv.reader(chain(stream, end), delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                if cells and not length_hint(end) and not trial:
                    raise InputError(f"{path}, line {line + 1}: a quote is never closed. Close it or remove it.")
                line = reader.line_num
                yield line, cells
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}. Check for an unclosed quote.") from None

    # The module's own limit is 128 KiB, which a judged conversation can pass. It has no setting for one reader.
    usual = csv.field_size_limit(limits.MAX_LINE)
    try:
        fits = {mark: _header_fit([*islice(rows(mark, trial=True), _HEADER_WITHIN)], required) for mark in _DELIMITERS}
        delimiter = max(fits, key=fits.__getitem__)
        if not fits[delimiter][0] and fits[delimiter][1] < 2:  # NumPy's savetxt separates with spaces
            stream = io.StringIO(text.removeprefix("# "), newline="")
            if _header_fit([*islice(rows(" ", trial=True), 1)], required)[0] > 1:
                return _under_header(path, rows(" "), required, "line", " ")
            stream = io.StringIO(text, newline="")
        return _under_header(path, rows(delimiter), required, "line", delimiter)
    finally:
        csv.field_size_limit(usual)


def _cell_text(value: Any) -> str:
    return "" if value is None else as_name(value) if isinstance(value, float) else str(value)


def _sheet_rows(sheet: Any, path: PathLike) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs declare too small a range, which would drop rows silently
    gaps = 0
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > _SHEET_ROWS:
            raise ValueError("it has more rows than a sheet can")
        if cells:
            _check_gaps(gaps := gaps + cells.count(None), path)
            if any(texts := [*map(_cell_text, cells)]):
                yield number, texts


def _workbook_table(path: PathLike, content: bytes, required: Sequence[str], likely: Sequence[str]) -> Table:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_archive(archive, path)
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheets = [list(_sheet_rows(sheet, path)) for sheet in book.worksheets]
    except InputError:
        raise
    except Exception as error:  # a damaged one fails in zipfile, zlib, the XML parser or openpyxl
        raise InputError(f"{path}: is not a readable .xlsx workbook ({error}).") from None
    wanted = [*required, *likely]
    fits = [_header_fit(rows, wanted)[0] for rows in sheets]
    if sheets and max(fits) >= max(len(required), 1) and fits.count(max(fits)) > 1:
        columns = f"the columns {', '.join(required)}" if required else "such columns"
        raise InputError(f"{path}: several sheets have {columns}. Keep one of them.")
    return _under_header(path, sheets[fits.index(max(fits))] if sheets else [], wanted, "row", "")


def records_table(path: PathLike, given: Records) -> Table:
    """Make a table from records, each of which is one row."""
    records = list(given)
    if not records:
        raise InputError(f"{path}: is empty.")
    for place, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{path}, {place}: each row must be a JSON object.")
    header = list(dict.fromkeys(key for _, record in records for key in record))
    _check_gaps(sum(len(header) - len(record) for _, record in records), path)
    rows = ((int(place.split()[1]), [_cell_text(record.get(key)) for key in header]) for place, record in records)
    return Table(path, header, rows, records[0][0].split()[0])
