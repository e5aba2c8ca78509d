"""The drift monitor on a running robot, fed with journal entries as they come."""

import math
from collections import OrderedDict

from askwise.conformal.calibration import Calibration
from askwise.conformal.scores import episode_doubts
from askwise.errors import InputError
from askwise.journal.entries import Entry, Started
from askwise.journal.runs import FieldRun, settled_audits
from askwise.monitoring.drift import DriftMonitor
from askwise.rollouts.data import Rollouts
from askwise.rollouts.from_journal import run_record
from askwise.rollouts.records import from_records

_OPEN_RUNS = 256  # more than the latched events can span; runs that never end are dropped past it


class LiveMonitor:
    """Counts each episode once it is whole, and starts afresh when the navigator takes another calibration."""

    def __init__(self, calibration: Calibration, false_alarm: float = 0.01, seed: int = 0) -> None:
        self.monitor = DriftMonitor(calibration, false_alarm, seed)
        self.warning = ""
        self._seed = seed
        self._runs: OrderedDict[str, FieldRun | None] = OrderedDict()  # None once it is dealt with
        self._audits: dict[str, FieldRun] = {}  # ended, and not yet scored
        self._path: str | None = None  # of the navigator's calibration
        self._load_fault = ""

    def add(self, entry: Entry) -> bool:
        """Returns whether there is news."""
        if entry.run_id in self._audits:
            self._audits[entry.run_id].add(entry)
            return self._score_audits()
        run = self._runs.setdefault(entry.run_id, FieldRun())
        if len(self._runs) > _OPEN_RUNS:
            self._runs.popitem(last=False)
        if run is None:
            return False
        changed = isinstance(entry, Started) and run.started is None and self._follow(entry)
        run.add(entry)
        if changed and run.info.ask_always:  # still driven by the old calibration's alarm
            self._runs[entry.run_id] = None
        elif run.whole:
            self._runs[entry.run_id] = None
            self._count(run)
            return True
        return changed

    def add_label(self, entry: Entry) -> bool:
        """From the journal, which also holds runs from before this monitor's start. Those are passed over."""
        return (entry.run_id in self._audits or entry.run_id in self._runs) and self.add(entry)

    def _follow(self, info: Started) -> bool:
        known, self._path = self._path, info.calibration
        threshold = self.monitor.calibration.threshold
        if math.isclose(info.threshold, threshold) and known in (None, info.calibration) and not self._load_fault:
            return False
        try:
            calibration = Calibration.load(info.calibration)
            if not math.isclose(calibration.threshold, info.threshold):
                raise InputError(f"{info.calibration} has changed since the navigator read it.")
        except InputError as error:
            self.warning = self._load_fault = f"the navigator's calibration is not the monitor's: {error}"
            return False
        self.warning = self._load_fault = ""
        if calibration == self.monitor.calibration:
            return False
        self.monitor = DriftMonitor(calibration, self.monitor.false_alarm, self._seed)
        self._audits.clear()
        self._runs = OrderedDict(
            (key, run if key == info.run_id or (run and not run.started) else None) for key, run in self._runs.items()
        )
        return True

    def _count(self, run: FieldRun) -> None:
        if not run.decided:
            return
        rollouts = _one(run)
        self.warning = self._load_fault or self.monitor.mismatch(run.conditions)
        self.monitor.add("doubt", float(episode_doubts(rollouts)[0]), rollouts.names[0])
        if run.info.audit:
            self._audits[run.info.run_id] = run
            self._score_audits()

    def _score_audits(self) -> bool:
        settled = settled_audits(self._audits.values())
        for run in settled:
            del self._audits[run.info.run_id]
            rollouts = _one(run)
            self.monitor.add("score", float(self.monitor.scores(rollouts)[0]), rollouts.names[0])
        return bool(settled)


def _one(run: FieldRun) -> Rollouts:
    return from_records([(f"run {run.info.run_id}", run_record(run, run.conditions))], "the monitor")
