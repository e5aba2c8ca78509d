"""The `.partial` file, in which a run's ended episodes wait, and which outlives a run that is killed."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

from filelock import lock_descriptor

from askwise.errors import InputError, warn
from askwise.io.appended import TornLines
from askwise.io.files import PathLike, atomic_write, cannot_write, open_bytes, prepare_target, read_lines
from askwise.io.kinds import check_output_name

PARTIAL = ".partial"


def check_rollouts_name(path: PathLike) -> None:
    check_output_name(path, "JSON Lines", ".jsonl", ".json")


def open_partial(partial: Path) -> IO[bytes]:
    """For appending and reading, by this process alone. The lock ends with the process, however that ends."""
    with cannot_write(partial):
        prepare_target(partial)
        while True:
            file = partial.open("a+b")
            with suppress(OSError):  # some cluster file systems have no locks
                if not lock_descriptor(file.fileno(), blocking=False):
                    file.close()
                    raise InputError(f"{partial}: another run is writing it. Give each run or shard its own output.")
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(file.fileno()), partial.stat()):
                    return file
            file.close()  # the run before this one finished just now, and took the file away


def release_partial(file: IO[bytes], partial: Path, to: Path | None = None) -> None:
    """Rename or remove it, and close it."""
    if sys.platform == "win32":  # elsewhere the lock is held to the end
        file.close()
    with file:
        if to:
            partial.replace(to)
        else:
            partial.unlink(missing_ok=True)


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


class RolloutFile(AbstractContextManager["RolloutFile"]):
    """Whole episodes, through `<path>.partial`. That is never compressed, so each is safe once `add` returns."""

    def __init__(self, path: PathLike, resume: dict[str, Any] | None = None) -> None:
        """With `resume`, the conditions of this run, it goes on from an earlier run under the same."""
        self.path, self._partial = Path(path), Path(f"{path}{PARTIAL}")
        self.ended: dict[str, None] = {}
        check_rollouts_name(path)
        with cannot_write(path):
            prepare_target(path)
            self._file = open_partial(self._partial)
            try:
                if self._file.seek(0, os.SEEK_END):
                    self._set_aside() if resume is None else self._take_up(resume)
            except BaseException:
                self._file.close()
                raise

    def _set_aside(self) -> None:
        names = (Path(f"{self.path}.{number}{PARTIAL}") for number in count(1))
        aside = next(name for name in names if not name.exists())
        release_partial(self._file, self._partial, aside)
        self._file = open_partial(self._partial)
        warn(
            f"an earlier run did not finish. Its episodes are now in {aside}, and this run starts afresh. "
            "To go on from such a run, give RolloutWriter resume=True.",
            "earlier_run",
        )

    def _take_up(self, conditions: dict[str, Any]) -> None:
        """The file is written again without its torn lines, so that the finished one has none."""
        with atomic_write(self._partial) as mended:
            for place, record in read_partial(self._partial):
                if not isinstance(record, dict) or "episode" not in record or record.get("conditions") != conditions:
                    raise InputError(
                        f"{self._partial}, {place}: is not from a run under these conditions, so it cannot be "
                        "resumed. Give that run's conditions, or move the file away."
                    )
                mended.write(as_line(record))
                self.ended[str(record["episode"])] = None
        with self._file:
            self._file = open_partial(self._partial)

    def check_new(self, name: str) -> None:
        if name in self.ended:
            raise InputError(
                f"episode {name} has already ended. Give every episode its own name, "
                "or skip those in the writer's `ended` if the loader repeats them."
            )

    def add(self, record: dict[str, Any]) -> None:
        self.check_new(record["episode"])
        with cannot_write(self._partial):
            self._file.write(as_line(record))
            self._file.flush()
        self.ended[record["episode"]] = None

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(whole=kind is None)

    def close(self, whole: bool) -> None:
        with cannot_write(self.path), self._file:
            self._file.flush()
            os.fsync(self._file.fileno())
            if whole and self.path.suffix != ".gz":
                return release_partial(self._file, self._partial, self.path)
            if whole:
                self._file.seek(0)
                with atomic_write(self.path) as packed:
                    shutil.copyfileobj(self._file, packed)
            elif self.ended:
                return warn(
                    f"the run did not finish. Its {len(self.ended)} ended episodes are kept in {self._partial}.",
                    "unfinished_run",
                )
            release_partial(self._file, self._partial)


def as_line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, separators=(",", ":"), default=plain).encode() + b"\n"


def plain(value: Any) -> Any:
    """Tensors and arrays as lists."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
