"""JSON Lines files that a running program appends to. A crash can leave the line that it was writing torn."""

from typing import Any

from askwise.io.json_syntax import parse_json
from askwise_client import appended
from askwise_client.appended import warn_torn as warn_torn


class TornLines(appended.TornLines):
    """Parses one file's lines within the readers' limits, and reports those that are torn."""

    def _parse(self, text: str, number: int) -> Any:
        return parse_json(text, self._source, number)
