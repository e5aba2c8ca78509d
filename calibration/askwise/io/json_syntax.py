"""Parsing JSON within the limits, with errors that name the likely mistake."""

import json
import os
import re
from collections import Counter
from typing import Any

from askwise.errors import InputError
from askwise.io import limits

_BRACES_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class _RepeatedKeyError(Exception):
    pass


def parse_json(text: str, source: str | os.PathLike[str], line: int | None = None, unique_keys: bool = False) -> Any:
    """Parse a whole file's text, or the one `line` of a JSON Lines file."""
    try:
        content = json.loads(text, object_pairs_hook=_unique if unique_keys else None)
        if too_deep(text):
            raise RecursionError
        if "\\" in text and _SURROGATE.search(text):  # half of a pair could be neither printed nor saved
            json.dumps(content, ensure_ascii=False).encode()
        return content
    except json.JSONDecodeError as error:
        if not text.strip():
            raise InputError(f"{source}: is empty.") from None
        raise InputError(
            f"{source}, line {line or error.lineno}, column {error.colno}: not valid JSON {_slip(error)}"
        ) from None
    except _RepeatedKeyError as error:
        cause = f"has the key {error.args[0]!r} twice in one object. Keep one."
    except RecursionError:
        cause = f"the JSON is nested more than {limits.MAX_NESTING} deep, which is the limit."
    except UnicodeError:
        cause = "a \\u escape holds half of a character. Write the text again as UTF-8."
    except ValueError:
        cause = "a number has thousands of digits. Check what wrote it."
    raise InputError(f"{source}, line {line}: {cause}" if line else f"{source}: {cause}")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(content := dict(pairs)) < len(pairs):
        raise _RepeatedKeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return content


def too_deep(text: str) -> bool:
    """Whether valid JSON is nested past the limit. Peeling off its brackets is far quicker than visiting its values."""
    if len(text) <= 2 * limits.MAX_NESTING:
        return False
    data = text.encode(errors="replace")
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets = b"".join(data.translate(_BRACES_AS_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"").split(b'"')[::2])
    for depth in range(limits.MAX_NESTING):
        if len(brackets) <= 2 * (limits.MAX_NESTING - depth):
            return False
        brackets = brackets.replace(b"[]", b"")
    return bool(brackets)


def _slip(error: json.JSONDecodeError) -> str:
    before, here = error.doc[max(error.pos - 200, 0) : error.pos].rstrip(), error.doc[error.pos : error.pos + 200]
    if here.startswith("```"):
        return "(a Markdown fence). Remove the lines of ```."
    if here.startswith(("#", "//", "/*")):
        return "(a comment). Remove it."
    if re.search(r"\A,\s*([]}]|\Z)", before[-1:] + here) or re.match(r",\s*([]}]|\Z)", here):
        return "(a comma with nothing after it). Remove it, and check that the file was written whole."
    if here.startswith(("'", "None", "True", "False", "nan", "inf", "-inf", "tensor(", "array(", "np.")):
        return "(a value as Python prints it). Write it with json.dumps."
    if here.startswith("version https://git-lfs"):
        return "(a Git LFS pointer). Fetch the file itself with git lfs pull."
    if error.msg == "Extra data":
        return "(more follows the first value). Keep one value here."
    return f"({error.msg}). Check that it was written whole."
