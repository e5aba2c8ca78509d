"""The drift monitor on a running robot, fed with journal entries as they come."""

import hashlib
import math
from collections import OrderedDict
from collections.abc import Callable
from contextlib import closing
from typing import Any

from askwise.conformal.calibration import Calibration
from askwise.errors import InputError, warn
from askwise.io.files import PathLike
from askwise.journal.entries import Entry, Started
from askwise.journal.episodes import FieldEpisode, settled_audits
from askwise.journal.index import JournalIndex
from askwise.monitoring.alarms import record_alarm, recorded_alarm
from askwise.monitoring.drift import DriftMonitor
from askwise.rollouts.data import EpisodeName, Rollouts
from askwise.rollouts.from_journal import field_record
from askwise.rollouts.records import from_records

_OPEN_EPISODES = 256  # more than the latched events can span; episodes that never end are dropped past it


class LiveMonitor:
    """A drift monitor that counts each episode once it is whole, and starts afresh with each new calibration.

    With a `journal`, it first counts the episodes there that used the calibration, and it keeps its alarm there.
    """

    def __init__(
        self,
        calibration: Calibration,
        false_alarm: float = 0.01,
        seed: int = 0,
        journal: PathLike | None = None,
        complain: Callable[[str], object] = lambda fault: warn(fault, "unreadable_line"),
    ) -> None:
        self.monitor = DriftMonitor(calibration, false_alarm, seed)
        self.warning = ""
        self._seed = seed
        self._episodes: OrderedDict[str, FieldEpisode | None] = OrderedDict()  # None once it is dealt with
        self._audits: dict[str, FieldEpisode] = {}  # ended, and not yet scored
        self._path: str | None = None  # of the navigator's calibration
        self._load_fault = ""
        self._journal, self._complain = journal, complain
        self._alarm_kept = False
        self._catch_up()

    def _catch_up(self) -> None:
        if self._journal is None:
            return
        calibration, self._audits = self.monitor.calibration, {}
        self.monitor = DriftMonitor(calibration, self.monitor.false_alarm, self._seed)
        self.monitor.alarm = recorded_alarm(self._journal, calibration, self._complain)
        self._alarm_kept, run_id = self.monitor.alarm is not None, ""
        kind = hashlib.sha256(calibration.model_dump_json().encode()).hexdigest()[:16]
        with closing(JournalIndex(self._journal, self._complain, "monitor")) as index:
            index.refresh()
            past = index.digests(kind, self._digest)
            for digest in past:
                run_id, counted = digest[0], digest[1:]
                if counted:
                    names, doubt, audit, score = counted
                    name = EpisodeName(*names)
                    self.monitor.add("doubt", doubt, name)
                    if audit and (score is None or self._audits):  # none is scored past one that awaits a label
                        self._audits[run_id] = index.episode(run_id)
                    elif audit:
                        self.monitor.add("score", score, name)
        for ended, *_ in past[-_OPEN_EPISODES:]:  # latched topics will repeat the latest of these
            self._remember(ended, None)
        self._keep_alarm(run_id)

    def _digest(self, episode: FieldEpisode) -> list[Any] | None:
        """What is kept of a settled episode: its id and, if it counts, its name, doubt, audit flag and score."""
        if not math.isclose(episode.info.threshold, self.monitor.calibration.threshold) or (
            episode.whole and not episode.decided
        ):
            return [episode.info.run_id]
        if not episode.whole:
            return None
        try:
            rollouts = self._one(episode)
        except InputError as error:
            self._complain(f"not counted: {error}")
            return [episode.info.run_id]
        score = float(self.monitor.scores(rollouts)[0]) if episode.info.audit and not episode.unlabelled else None
        return [episode.info.run_id, rollouts.names[0], self._doubt(rollouts), episode.info.audit, score]

    def _doubt(self, rollouts: Rollouts) -> float:
        return float(self.monitor.calibration.doubts(rollouts)[0])

    def _remember(self, run_id: str, episode: FieldEpisode | None) -> None:
        self._episodes[run_id] = episode
        if len(self._episodes) > _OPEN_EPISODES:
            self._episodes.popitem(last=False)

    def _keep_alarm(self, run_id: str) -> None:
        if self._journal is None or self.monitor.alarm is None or self._alarm_kept:
            return
        try:
            fault = record_alarm(self._journal, self.monitor.calibration, self.monitor.alarm, run_id)
        except InputError as error:
            fault = str(error)
        self._alarm_kept = not fault
        if fault:
            self._complain(f"the alarm is not in the journal: {fault}")

    def add(self, entry: Entry) -> bool:
        """Take one journal entry. Returns whether the monitor's state has changed."""
        news = self._add(entry)
        if news:
            self._keep_alarm(entry.run_id)
        return news

    def _add(self, entry: Entry) -> bool:
        if entry.run_id in self._audits:
            self._audits[entry.run_id].add(entry)
            return self._score_audits()
        self._remember(entry.run_id, episode := self._episodes.get(entry.run_id, FieldEpisode()))
        if episode is None:
            return False
        changed = isinstance(entry, Started) and episode.started is None and self._follow(entry)
        if changed and self._episodes.get(entry.run_id) is None:  # the journal held all of it
            return True
        episode.add(entry)
        if changed and episode.info.ask_always:  # still driven by the old calibration's alarm
            self._episodes[entry.run_id] = None
        elif episode.whole:
            self._episodes[entry.run_id] = None
            self._count(episode)
            return True
        return changed

    def add_label(self, entry: Entry) -> bool:
        """Take a label from the journal, unless its episode is not one of this monitor's."""
        return (entry.run_id in self._audits or entry.run_id in self._episodes) and self.add(entry)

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
        self._episodes = OrderedDict(
            (key, episode if key == info.run_id or (episode and not episode.started) else None)
            for key, episode in self._episodes.items()
        )
        self._catch_up()
        return True

    def _count(self, episode: FieldEpisode) -> None:
        if not episode.decided:
            return
        rollouts = self._one(episode)
        self.warning = self._load_fault or self.monitor.mismatch(episode.conditions)
        self.monitor.add("doubt", self._doubt(rollouts), rollouts.names[0])
        if episode.info.audit:
            self._audits[episode.info.run_id] = episode
            self._score_audits()

    def _score_audits(self) -> bool:
        settled = settled_audits(self._audits.values())
        for episode in settled:
            del self._audits[episode.info.run_id]
            rollouts = self._one(episode)
            self.monitor.add("score", float(self.monitor.scores(rollouts)[0]), rollouts.names[0])
        return bool(settled)

    def _one(self, episode: FieldEpisode) -> Rollouts:
        records = [(f"episode {episode.info.run_id}", field_record(episode, episode.conditions))]
        return from_records(records, "the monitor", self.monitor.calibration.guarantee.conditions.mask_value)
