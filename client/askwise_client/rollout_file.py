"""A rollouts file under way. It resumes or sets aside what an earlier run left."""

from __future__ import annotations

import gzip
import os
import shutil
import zlib
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any, Iterator, cast

from askwise_client.appended import TornLines
from askwise_client.errors import InputError, warn
from askwise_client.files import PathLike, atomic_write, cannot_write, prepare_target
from askwise_client.partial import PARTIAL, as_line, check_rollouts_name, open_partial, release_partial

FORMAT, VERSION = "askwise.rollouts", 3
_EARLIER = ".earlier"
_DAMAGED = (EOFError, zlib.error, gzip.BadGzipFile)


class RolloutFile:
    """Writes whole episodes through `<path>.partial`. That is not compressed, so each is safe once `add` returns.

    Args:
        path: The file to write.
        resume: The conditions of this run, if it is to go on from an earlier run under the same.
        keep_finished: Whether a finished file at `path` is renamed and kept. A command's output replaces it.
    """

    def __init__(self, path: PathLike, resume: dict[str, Any] | None = None, keep_finished: bool = False) -> None:
        self.path = Path(path)
        self.ended: dict[str, None] = {}
        self._partial = Path(f"{path}{PARTIAL}")
        self._keep_finished = keep_finished
        check_rollouts_name(path)
        with cannot_write(path):
            prepare_target(path)
            self._file = open_partial(self._partial)
            unfinished = self._file.seek(0, os.SEEK_END) > 0
            try:
                if resume is not None and (unfinished or _holds_data(self.path)):
                    self._take_up(self._partial if unfinished else self.path, resume)
                elif unfinished:
                    self._set_partial_aside()
            except BaseException:
                if not (unfinished or self.ended):
                    release_partial(self._file, self._partial)
                self._file.close()
                raise

    def _free_name(self, suffix: str) -> Path:
        names = (Path(f"{self.path}.{number}{suffix}") for number in count(1))
        return next(name for name in names if not name.exists())

    def _set_partial_aside(self) -> None:
        aside = self._free_name(PARTIAL)
        release_partial(self._file, self._partial, aside)
        self._file = open_partial(self._partial)
        message = f"an earlier run did not finish. Its episodes are now in {aside}, and this run starts afresh."
        if self._keep_finished:  # a command has no such option
            message += " To go on from such a run, give RolloutWriter resume=True and its policy."
        warn(message, "earlier_run")

    def _take_up(self, earlier: Path, conditions: dict[str, Any]) -> None:
        """The episodes are written again without the torn lines, so that the finished file has none."""
        if not conditions.get("policy"):
            raise InputError(
                f"{earlier}: holds an earlier run, and nothing shows that it was this model's. To resume, both runs "
                "must give RolloutWriter the same policy=, a name that changes with the weights. Or move the file away."
            )
        names: dict[str, None] = {}
        with atomic_write(self._partial) as mended:
            for number, record in _records(earlier):
                _check_resumable(record, conditions, f"{earlier}, line {number}")
                mended.write(as_line(record))
                names[str(record["episode"])] = None
        self.ended = names
        with self._file:
            self._file = open_partial(self._partial)
        warn(f"took up {len(names)} episodes from {earlier}. Skip those in the writer's `ended`.", "resumed")

    def check_new(self, name: str) -> None:
        """Raise `InputError` if an episode of this `name` has been written."""
        if name in self.ended:
            raise InputError(
                f"episode {name} has already ended. Give every episode its own name, "
                "or skip those in the writer's `ended` if the loader repeats them."
            )

    def add(self, record: dict[str, Any]) -> None:
        """Write an episode's `record`."""
        self.check_new(record["episode"])
        with cannot_write(self._partial):
            self._file.write(as_line(record))
            self._file.flush()
        self.ended[record["episode"]] = None

    def __enter__(self) -> RolloutFile:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(whole=kind is None)

    def close(self, whole: bool) -> None:
        """Close the file. If the run is `whole`, give it its final name. Otherwise keep it as the partial file."""
        with cannot_write(self.path), self._file:
            self._file.flush()
            os.fsync(self._file.fileno())
            if whole:
                self._publish()
            elif self.ended:
                warn(
                    f"the run did not finish. Its {len(self.ended)} ended episodes are kept in {self._partial}.",
                    "unfinished_run",
                )
            else:
                release_partial(self._file, self._partial)

    def _publish(self) -> None:
        aside = None
        if self._keep_finished and _holds_data(self.path) and not self._holds_all_of(self.path):
            aside = self._free_name(_EARLIER)
            self.path.replace(aside)
        if self.path.suffix == ".gz":
            self._file.seek(0)
            with atomic_write(self.path) as packed:
                shutil.copyfileobj(self._file, packed)
            release_partial(self._file, self._partial)
        else:
            release_partial(self._file, self._partial, self.path)
        if aside:
            warn(f"{self.path} held an earlier run, which is now in {aside}.", "earlier_run")

    def _holds_all_of(self, earlier: Path) -> bool:
        """Whether this run's file begins with the whole of that one, as when it was resumed or repeated."""
        self._file.seek(0)
        with suppress(*_DAMAGED), _open(earlier) as stream:
            return all(line == self._file.read(len(line)) for line in stream)
        return False


def _holds_data(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _open(path: Path) -> IO[bytes]:
    with path.open("rb") as stream:
        packed = stream.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if packed else path.open("rb")


def _records(path: Path) -> Iterator[tuple[int, Any]]:
    """The whole records, each with the number of its line."""
    lines = TornLines(path)
    try:
        with _open(path) as stream:
            for number, line in enumerate(stream, 1):
                if number == 1 and not line.startswith((b"{", b"\0")):
                    raise InputError(f"{path}: is not from a RolloutWriter, so it cannot be resumed. Move it away.")
                for record in lines.whole(line.decode(errors="replace"), number):
                    yield number, record
    except _DAMAGED:
        raise InputError(f"{path}: its gzip data is damaged, so it cannot be resumed. Move it away.") from None


def _check_resumable(record: Any, conditions: dict[str, Any], place: str) -> None:
    recorded = record.get("conditions") if isinstance(record, dict) and "episode" in record else None
    if recorded == conditions:
        return
    then = recorded if isinstance(recorded, dict) else {}
    differing = ", ".join(key for key in {**then, **conditions} if then.get(key) != conditions.get(key))
    raise InputError(
        f"{place}: is not from a run under these conditions, so it cannot be resumed. They differ in: {differing}. "
        "Give that run's conditions, or move the file away."
    )
