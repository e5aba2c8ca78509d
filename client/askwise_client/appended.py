"""JSON Lines that a running program appends to, of which a crash can tear any line that was then the last."""

from __future__ import annotations

import json
import os
from typing import Any, Callable

from askwise_client.errors import InputError, warn

_START = '{"format":'  # of every line that Askwise appends
_NAMED = 3  # torn lines of one file


def warn_torn(message: str) -> None:
    """Warn of a torn line, with this `message`."""
    warn(message, "torn_line")


class TornLines:
    """Parses one file's lines, and reports those that are torn.

    Args:
        source: The file's name, for messages.
        report: Is called with a message for each of the first few torn lines.
    """

    def __init__(self, source: str | os.PathLike[str], report: Callable[[str], object] = warn_torn) -> None:
        self._source, self._report, self._count = source, report, 0

    def whole(self, line: str, number: int) -> list[Any]:
        """Return the whole records on a `line`, which has this `number` in its file.

        A sound line has one. A torn line has none, unless a record was appended straight after the tear.
        """
        if not line.strip():
            return []
        try:
            return [self._parse(line, number)]
        except InputError as error:
            if not _torn(line):
                raise
            self._count += 1
            if self._count > _NAMED:
                if self._count == _NAMED + 1:
                    self._report(f"{self._source}: more lines are torn, from line {number} on, and are skipped.")
            elif line.endswith("\n"):
                self._report(f"{error} The torn part is skipped.")
            else:
                self._report(
                    f"{self._source}, line {number}: the last line is torn, as by a crash or a full disk, "
                    "and is skipped."
                )
        parts = [_START + part.rstrip("\0") for part in line.split(_START)[1:]]
        return [self._parse(part, number) for part in parts if not _torn(part)]

    def _parse(self, text: str, number: int) -> Any:
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self._source}, line {number}: is not valid JSON ({error}).") from None


def _torn(line: str) -> bool:
    try:
        json.loads(line)
    except json.JSONDecodeError:
        return True
    except (ValueError, RecursionError):  # whole, and past a limit
        pass
    return False
