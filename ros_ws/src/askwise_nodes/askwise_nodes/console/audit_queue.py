"""Labelling the audited episodes of a journal."""

import re
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise.journal.entries import Labelled, Sight
from askwise.journal.episodes import FieldEpisode, FieldStep
from askwise.journal.index import JournalIndex
from askwise.journal.storage import JournalWriter

_PICTURE = re.compile(r"pictures/[0-9a-f]+/[0-9a-f]+\.(jpg|png)")
LEASE = 90.0  # seconds for which an audit stays its labeller's. An open page renews it
_LISTED = 30  # of the waiting audits, and of the finished ones


class AuditQueue:
    """Use it from one thread. It shows neither probabilities nor sets, which would sway the labeller."""

    def __init__(
        self, journal: PathLike, complain: Callable[[str], object], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._clock = clock
        self._leases: dict[str, tuple[str, float]] = {}  # by run: who has it, and until when
        self._folder = Path(journal)
        self._writer: JournalWriter | None = None  # until the first label, as there may be no recorder
        self._index = JournalIndex(journal, complain, "console")
        self._rows: list[dict[str, Any]] = []  # of the audits that have ended, oldest first
        self.summary: dict[str, Any] = {}
        self._summarise()

    def refresh(self) -> None:
        if self._writer:
            self._writer.flush()
        self._index.refresh()
        rows = self._index.digests("rows", _row, audited=True)
        leases = {key: lease for key, lease in self._leases.items() if lease[1] > self._clock()}
        if rows != self._rows or leases != self._leases:
            self._rows, self._leases = rows, leases
            self._summarise()

    def _summarise(self) -> None:
        waiting = [row for row in self._rows if row["unlabelled"]]
        self._waiting = [row["run_id"] for row in waiting]
        # A label that no action is right counts as a miss, so such an audit stays within reach however old it is.
        done = sorted((row for row in self._rows if not row["unlabelled"]), key=lambda row: row["none_right"])[::-1]
        self.summary = {
            "waiting": len(waiting),
            "done": len(done),
            "next": next((key for key in self._waiting if key not in self._leases), None),
            "listed": [
                row | {"labeller": self._holder(row["run_id"])} for row in (*waiting[:_LISTED], *done[:_LISTED])
            ],
        }

    def _holder(self, run_id: str) -> str | None:
        labeller, until = self._leases.get(run_id, (None, 0.0))
        return labeller if until > self._clock() else None

    def _check_free(self, run_id: str, labeller: str) -> None:
        if (holder := self._holder(run_id)) not in (None, labeller):
            raise InputError(f"{holder} is labelling that audit. Choose another.")

    def take(self, labeller: str, run_id: str = "", skip: Collection[str] = ()) -> dict[str, Any]:
        """Makes an audit this labeller's, in place of any other: the one named, or the oldest that is free."""
        free = (key for key in self._waiting if key not in skip and self._holder(key) in (None, labeller))
        if not (run_id := run_id or next(free, "")):
            raise InputError("no other audit is free to label.")
        episode = self.episode(run_id)
        self._check_free(run_id, labeller)
        self.release(labeller)
        self._leases[run_id] = (labeller, self._clock() + LEASE)
        self._summarise()
        return episode

    def release(self, labeller: str) -> None:
        self._leases = {key: lease for key, lease in self._leases.items() if lease[0] != labeller}
        self._summarise()

    def _audit(self, run_id: str) -> FieldEpisode:
        episode = self._index.episode(run_id)
        if not (episode.whole and episode.info.audit):
            raise InputError("there is no such audited episode, or it has not ended.")
        return episode

    def episode(self, run_id: str) -> dict[str, Any]:
        episode = self._audit(run_id)
        return {
            "run_id": run_id,
            "instruction": episode.info.instruction,
            "steps": [_view(step) for step in episode.steps],
        }

    def label(self, run_id: str, observation_id: str, teacher: list[int], labeller: str) -> None:
        """`teacher` lists the equally right candidates, and is empty if none is right."""
        episode = self._audit(run_id)
        self._check_free(run_id, labeller)
        if observation_id not in episode.decided:
            raise InputError("that episode has no such step.")
        count = len(episode.decided[observation_id].logits)
        if not all(0 <= index < count for index in teacher):
            raise InputError(f"a label must be one of the step's {count} candidates, counting from 0.")
        earlier = episode.labels.get(observation_id)
        at = max(time.time(), earlier.at + 1e-3 if earlier else 0.0)  # a correction wins even if the clock went back
        entry = Labelled(
            run_id=run_id, at=at, observation_id=observation_id, teacher=sorted({*teacher}), labeller=labeller
        )
        self._writer = self._writer or JournalWriter(self._folder, "labels")
        self._writer.append(entry)
        if self._writer.fault:
            raise InputError(f"the label is not saved yet, and will be tried again: {self._writer.fault}")
        self.refresh()

    def picture(self, name: str) -> bytes | None:
        try:
            return (self._folder / name).read_bytes() if _PICTURE.fullmatch(name) else None
        except OSError:
            return None

    def close(self) -> None:
        self._index.close()
        if self._writer:
            self._writer.close()


def _row(episode: FieldEpisode) -> dict[str, Any] | None:
    if not (episode.whole and episode.decided):
        return None
    labels = {"unlabelled": episode.unlabelled, "none_right": any(step.teacher == [] for step in episode.steps)}
    return episode.info.model_dump(include={"run_id", "episode", "instruction"}) | labels


def _view(step: FieldStep) -> dict[str, Any]:
    decided, executed, seen = step.decided, step.executed, step.seen
    sights = seen.candidates if seen else [Sight(label=decided.label(index)) for index in range(len(decided.logits))]

    view = seen.picture if seen else None

    def address(picture: str | None) -> str | None:
        return picture and f"journal/{picture}"

    return {
        "observation_id": decided.observation_id,
        "action": executed and decided.label(executed.executed),
        "teacher": step.teacher,
        "picture": address(view),
        "candidates": [
            {**sight.model_dump(), "index": index, "picture": address(sight.picture or (None if sight.path else view))}
            for index, sight in enumerate(sights)
        ],
    }
