"""Writing rollouts from any evaluation loop."""

import gzip
import json
import math
import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from askwise.conditions import Conditions, Driver
from askwise.distribution import as_row
from askwise.errors import InputError, warn
from askwise.io.files import PathLike, cannot_write, prepare_target, validate
from askwise.rollouts.records import FORMAT, VERSION, from_records


class RolloutWriter(AbstractContextManager["RolloutWriter"]):
    """Collects steps, in any interleaving of episodes, and writes JSON Lines. Use it in a `with` block.

    Episodes go to `<path>.partial`, which becomes `path` when the block ends well. After a crash the old
    `path` is untouched and the episodes that had ended are in the partial file.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        driver: Driver | None = None,
        tau: int | None = None,
        max_steps: int | None = None,
        action_space: str | None = None,
        policy: str | None = None,
        ask_rule: dict[str, Any] | None = None,
        operator_error: float | None = None,
        conditions: Conditions | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name in Conditions.model_fields}
        known = ((conditions or Conditions()) | validate(Conditions, given, "RolloutWriter")).known()
        self._header = {"format": FORMAT, "version": VERSION, "conditions": known}
        self._open: dict[str, dict[str, Any]] = {}
        self._file = RolloutFile(path)

    def step(
        self,
        episode: object,
        logits: Any,
        teacher: Any = None,
        *,
        scene: object = None,
        route: object = None,
        **notes: Any,
    ) -> None:
        """Add an episode's next step. Lists, arrays and tensors all do; `notes` are saved with the step."""
        name = str(_plain(episode))
        self._file.check_new(name)
        values = [None if value == -math.inf else value for value in as_row(logits).tolist()]
        record = self._open.setdefault(
            name, {"episode": name, "scene": _plain(scene), "route": _plain(route), "steps": []}
        )
        record["steps"].append({"logits": values, "teacher": _plain(teacher), **notes})

    def end(self, episode: object, **notes: Any) -> None:
        """Check and write an episode now, with `notes`. Those still open are ended with the block."""
        name = str(_plain(episode))
        if name not in self._open:
            raise InputError(f"episode {name} has no steps, or has already ended.")
        record = {**self._header, **notes, **self._open.pop(name)}
        from_records([(f"episode {name}", record)], self._file.path)
        self._file.add(record)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            return self._file.close(whole=False)
        with self._file:
            for name in list(self._open):
                self.end(name)


class RolloutFile(AbstractContextManager["RolloutFile"]):
    """Whole episodes, through `<path>.partial`."""

    def __init__(self, path: PathLike) -> None:
        self.path, self._partial = Path(path), Path(f"{path}.partial")
        self._ended: set[str] = set()
        with cannot_write(path):
            prepare_target(path)
            self._file = self._partial.open("wb")
        packed = self.path.suffix == ".gz"
        self._stream = gzip.GzipFile("", "wb", compresslevel=5, fileobj=self._file, mtime=0) if packed else self._file

    def check_new(self, name: str) -> None:
        if name in self._ended:
            raise InputError(f"episode {name} has already ended. Give every episode its own name.")

    def add(self, record: dict[str, Any]) -> None:
        self.check_new(record["episode"])
        with cannot_write(self._partial):
            self._stream.write(as_line(record))
        self._ended.add(record["episode"])

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(whole=kind is None)

    def close(self, whole: bool) -> None:
        with cannot_write(self.path), self._file:
            if self._stream is not self._file:
                self._stream.close()
            self._file.flush()
            os.fsync(self._file.fileno())
            if whole:
                self._partial.replace(self.path)
            elif self._ended:
                warn(
                    f"the run did not finish. Its {len(self._ended)} ended episodes are kept in {self._partial}.",
                    "unfinished_run",
                )
            else:
                self._partial.unlink()


def as_line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, separators=(",", ":"), default=_plain).encode() + b"\n"


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
