"""Reading the `.partial` file that a writer leaves if it does not finish."""

from collections.abc import Iterator
from typing import Any

from askwise.errors import warn
from askwise.io.appended import TornLines
from askwise.io.files import PathLike, open_bytes, read_lines
from askwise_client.partial import PARTIAL as PARTIAL


def read_partial(path: PathLike) -> Iterator[tuple[str, Any]]:
    """The whole records, each with its place."""
    lines = TornLines(path)
    with open_bytes(path) as stream:
        try:
            for number, line in read_lines(stream, path):
                for record in lines.whole(line.decode("utf-8-sig", errors="replace"), number):
                    yield f"line {number}", record
        except EOFError:  # Askwise 0.1 compressed these files as it went
            warn(f"{path}: its gzip data is cut short. The episodes before the cut are read.", "torn_line")
