"""A drift alarm in the journal, so that no restart forgets it."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from askwise.conformal.calibration import Calibration
from askwise.errors import warn
from askwise.io.files import PathLike
from askwise.journal.entries import Alarmed
from askwise.journal.reading import JournalReader
from askwise.journal.storage import JournalWriter
from askwise.monitoring.drift import Statistic

_WRITER = "alarms"


def reference_digest(calibration: Calibration) -> str:
    """A digest of the episodes that drift is measured against. It does not depend on the file's name or rule."""
    return hashlib.sha256(np.array([calibration.sample.doubts, calibration.sample.scores]).tobytes()).hexdigest()[:16]


def record_alarm(journal: PathLike, calibration: Calibration, statistic: Statistic, run_id: str) -> str:
    """Write an alarm into the journal. Returns why that failed, or "" if it did not."""
    writer = JournalWriter(journal, _WRITER)
    writer.append(Alarmed(run_id=run_id, at=time.time(), reference=reference_digest(calibration), statistic=statistic))
    writer.close()
    return writer.fault


def recorded_alarm(
    journal: PathLike,
    calibration: Calibration,
    complain: Callable[[str], object] = lambda fault: warn(fault, "unreadable_line"),
) -> Statistic | None:
    """The statistic that has raised an alarm against this calibration, if one has."""
    if not Path(journal).is_dir():  # alarms have a file of their own in a journal's folder
        return None
    alarms = [entry for entry in JournalReader(journal, complain, _WRITER).news() if isinstance(entry, Alarmed)]
    digest = reference_digest(calibration) if alarms else ""
    return next((alarm.statistic for alarm in alarms if alarm.reference == digest), None)
