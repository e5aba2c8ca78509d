"""Handling users' text, so that names which look alike match, and no text acts as a command where it is shown."""

import re
import unicodedata

_LOOKALIKES = str.maketrans("\xa0\u2007\u202f", "   ", "\u200b\ufeff")  # no-break spaces, and those of no width
# Terminal controls, what XML forbids, and the overrides of the writing direction.
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"[-+]([\d.,' ]*([eE][-+]?\d+)? ?%?|inf(inity)?)", re.IGNORECASE)


def as_name(value: object) -> str:
    """One spelling for each name. pandas writes the id 7 as 7.0, and macOS an accent as a character of its own."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    text = str(value)
    return (text if text.isascii() else unicodedata.normalize("NFC", text).translate(_LOOKALIKES)).strip()


def visible(text: str) -> str:
    """The text with its control characters spelt out, as in \\x1b. Line feeds and tabs stay."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """Like `visible`, but line feeds are spelt out too, so that the text cannot forge a line of a log."""
    return visible(text).replace("\n", "\\n")


def spreadsheet_text(cell: str) -> str:
    """The cell, with an apostrophe in front if a spreadsheet would otherwise run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell
