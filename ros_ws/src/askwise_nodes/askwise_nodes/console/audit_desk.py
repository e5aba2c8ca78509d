"""Labelling the audited episodes of a journal."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise.journal.entries import Labelled, Sight
from askwise.journal.runs import Audits, FieldRun, FieldStep, in_order
from askwise.journal.storage import JournalTail, JournalWriter

_PICTURE = re.compile(r"pictures/[0-9a-f]+/[0-9a-f]+\.jpg")


class AuditDesk:
    """Use it from one thread. It shows neither probabilities nor sets, which would sway the labeller."""

    def __init__(self, journal: PathLike, complain: Callable[[str], object]) -> None:
        self._folder = Path(journal)
        self._writer: JournalWriter | None = None  # until the first label, as there may be no recorder
        self._tail, self._audits = JournalTail(journal, complain), Audits()
        self.summary: dict[str, Any] = {}
        self._summarise()

    def refresh(self) -> None:
        if self._writer:
            self._writer.flush()
        entries = 0
        for entry in self._tail.news():
            self._audits.add(entry)
            entries += 1
        if entries:
            self._summarise()

    def _summarise(self) -> None:
        runs = [run for run in in_order(self._audits.runs.values()) if run.whole and run.decided]
        waiting = [run.info.run_id for run in runs if run.unlabelled]
        self.summary = {"waiting": len(waiting), "done": len(runs) - len(waiting), "next": next(iter(waiting), None)}

    def _run(self, run_id: str) -> FieldRun:
        run = self._audits.runs.get(run_id)
        if run is None or not run.whole:
            raise InputError("there is no such audited episode, or it has not ended.")
        return run

    def episode(self, run_id: str) -> dict[str, Any]:
        run = self._run(run_id)
        return {"run_id": run_id, "instruction": run.info.instruction, "steps": [_view(step) for step in run.steps]}

    def label(self, run_id: str, observation_id: str, teacher: list[int], labeller: str) -> None:
        """`teacher` lists the equally right candidates, and is empty if none is right."""
        run = self._run(run_id)
        if observation_id not in run.decided:
            raise InputError("that episode has no such step.")
        count = len(run.decided[observation_id].logits)
        if not all(0 <= index < count for index in teacher):
            raise InputError(f"a label must be one of the step's {count} candidates, counting from 0.")
        earlier = run.labels.get(observation_id)
        at = max(time.time(), earlier.at + 1e-3 if earlier else 0.0)  # a correction wins even if the clock went back
        entry = Labelled(
            run_id=run_id, at=at, observation_id=observation_id, teacher=sorted({*teacher}), labeller=labeller
        )
        self._writer = self._writer or JournalWriter(self._folder, "labels")
        self._writer.append(entry)
        if self._writer.fault:
            raise InputError(f"the label is not saved yet, and will be tried again: {self._writer.fault}")
        run.add(entry)
        self._summarise()

    def picture(self, name: str) -> bytes | None:
        try:
            return (self._folder / name).read_bytes() if _PICTURE.fullmatch(name) else None
        except OSError:
            return None

    def close(self) -> None:
        if self._writer:
            self._writer.close()


def _view(step: FieldStep) -> dict[str, Any]:
    decided, executed, _, seen = step
    sights = seen.candidates if seen else [Sight(label=decided.label(index)) for index in range(len(decided.logits))]

    def address(picture: str | None) -> str | None:
        return picture and f"journal/{picture}"

    return {
        "observation_id": decided.observation_id,
        "action": executed and decided.label(executed.executed),
        "teacher": step.teacher,
        "picture": address(seen.picture if seen else None),
        "candidates": [
            {**sight.model_dump(), "index": index, "picture": address(sight.picture)}
            for index, sight in enumerate(sights)
        ],
    }
