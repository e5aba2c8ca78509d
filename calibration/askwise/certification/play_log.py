"""The plays of a certification, counted and kept on disk, so that one that was killed repeats none of them.

Certification is decided by its seed and by how its plays end. So a second attempt asks for the same plays in the same
order, and is given the recorded ones until they run out.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from askwise.conditions import Conditions
from askwise.errors import InputError
from askwise.io.files import PathLike, cannot_write
from askwise_client.partial import as_line, open_partial, release_partial

_FORMAT = {"format": "askwise.plays", "version": 1}


def digest(value: Any) -> str:
    """A short name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


class PlayLog:
    """Counts plays. With a `file` that is open for appending and reading, it also keeps them."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self._file = file
        self._earlier: dict[str, int] = {}  # where each record of an earlier attempt starts
        self.plays = 0  # episodes that were played to their end, in any attempt
        self.resumed = 0  # those of them that an earlier attempt played
        self.is_empty = True

    @property
    def keeps(self) -> bool:
        """Whether the plays are written to a file."""
        return self._file is not None

    def find(self, key: str) -> Any:
        """What an earlier attempt recorded under `key`, or None."""
        if self._file is None or key not in self._earlier:
            return None
        self._file.seek(self._earlier[key])
        record = json.loads(self._file.readline())
        self.plays += record["plays"]
        self.resumed += record["plays"]
        return record["result"]

    def add(self, key: str, result: Any, plays: int = 1) -> None:
        """Record the `result` of some work, which brought so many episodes to their end."""
        self.plays += plays
        self.is_empty = False
        self._write({"key": key, "plays": plays, "result": result})

    def _write(self, record: dict[str, Any]) -> None:
        if self._file is not None:
            with cannot_write(self._file.name):
                self._file.write(as_line(record))
                self._file.flush()

    def take_up(self, run: Mapping[str, Any]) -> None:
        """Read what earlier attempts at this `run` left. A line that a crash has torn is played again."""
        file = self._file
        assert file is not None
        file.seek(0)
        first, header = file.readline(), _FORMAT | {"run": run}
        if not first.endswith(b"\n") and as_line(header).startswith(first):
            file.truncate(0)
            self._write(header)
            return
        _check_header(file.name, first, run)
        offset = len(first)
        for line in file:
            if not line.endswith(b"\n"):
                break
            with suppress(ValueError, LookupError, TypeError):
                self._earlier[json.loads(line)["key"]] = offset
            offset += len(line)
        file.truncate(offset)
        self.is_empty = not self._earlier


def _check_header(source: str, line: bytes, run: Mapping[str, Any]) -> None:
    try:
        header = json.loads(line)
        earlier = dict(header["run"]) if all(header[key] == value for key, value in _FORMAT.items()) else None
    except (ValueError, LookupError, TypeError):
        earlier = None
    if earlier is None:
        raise InputError(f"{source}: is not a checkpoint of this release's certification. Choose another name.")
    if differing := [key for key in {**earlier, **run} if earlier.get(key) != run.get(key)]:
        raise InputError(
            f"{source}: holds the plays of a certification that differs from this one in: {', '.join(differing)}. "
            "Repeat that one to finish it, or remove the file."
        )


@contextmanager
def open_play_log(path: PathLike | None, conditions: Conditions, **facts: Any) -> Iterator[PlayLog]:
    """A log, kept at `path` if there is one. Only a run with the same `conditions` and `facts` goes on from it."""
    if path is None:
        yield PlayLog()
        return
    if not conditions.policy:
        raise InputError(
            "a checkpoint needs a policy with a name, or it could join the plays of two models. Name it in "
            "Conditions(policy=...), or as the policy's fingerprint."
        )
    file = open_partial(Path(path))
    try:
        log = PlayLog(file)
        log.take_up(conditions.known() | {name: digest(fact) for name, fact in facts.items()})
        try:
            yield log
        finally:
            if log.is_empty:
                release_partial(file, Path(path))
    finally:
        with suppress(OSError):  # a write that failed has been reported
            file.close()
