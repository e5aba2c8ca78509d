"""The episodes of a journal or a bag, as `Rollouts`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from askwise.conditions import Conditions
from askwise.errors import InputError, warn
from askwise.io.files import PathLike
from askwise.journal.bags import is_bag, read_bag
from askwise.journal.episodes import FieldEpisode
from askwise.journal.index import JournalIndex
from askwise.journal.reading import is_journal_file
from askwise.rollouts.data import Rollouts
from askwise.rollouts.records import ASKED_ONLY, pieces_from_records

_CUT_SHORT = (
    "some of these episodes were cut short or are not recorded whole, so their labelled steps are no fair sample. "
    "Use `askwise recalibrate`, which accounts for that."
)


def is_field_log(path: PathLike) -> bool:
    """Whether a path is a journal, one of its files, or a bag."""
    return Path(path).is_dir() or is_bag(path) or is_journal_file(path)


@contextmanager
def open_field_log(path: PathLike) -> Iterator[JournalIndex]:
    """Index a journal, a bag, or a folder that holds both, until the block ends."""
    if not is_field_log(path):
        raise InputError(f"{path}: is not a journal or a bag. Give the folder that the recorder node writes.")
    with closing(JournalIndex(path)) as index:
        if Path(path).is_dir() or not is_bag(path):
            index.refresh()
        in_journal = index.count()[0]
        try:
            index.add(read_bag(path) if is_bag(path) else ())
        except InputError as error:
            if not in_journal:
                raise
            warn(f"{error} The journal beside it is read.", "stray_file")
        episodes, known, _ = index.count()
        if not known:
            raise InputError(
                f"{path}: holds no episodes. A folder must be a recorder's journal or a rosbag2 recording."
            )
        if known < episodes:
            warn(
                f"{path}: {episodes - known} episodes are left out, as none of their episode events was recorded.",
                "runs_without_events",
            )
        yield index


def read_field_episodes(path: PathLike) -> list[FieldEpisode]:
    """The episodes of a journal or a bag, oldest first, all in memory."""
    with open_field_log(path) as index:
        return list(index.episodes())


def field_record(episode: FieldEpisode, conditions: Conditions | None, uncovered: bool = False) -> dict[str, Any]:
    """An episode as a line of rollouts. An `uncovered` one scores infinity."""
    taken = episode.steps
    steps: list[dict[str, Any]] = [{"logits": step.decided.logits, "teacher": step.teacher} for step in taken]
    for record, step in zip(steps, taken, strict=True):
        record["action"] = step.executed and step.executed.executed
    if uncovered:  # the first step lies in every span
        steps[:1] = [{"logits": taken[0].decided.logits if steps else [0.0], "teacher": []}]
    info = episode.info
    # The goal's name for an episode can repeat, and then it is the same route again.
    names = {"episode": info.episode or info.run_id, "scene": info.scene, "route": info.route or info.episode}
    asks = sum(decided.ask for decided in episode.decided.values())
    arrived = False if episode.taken_over else episode.verdict and episode.verdict.arrived
    ending = {"outcome": episode.ended and episode.ended.outcome, "arrived": arrived}
    return {**names, "conditions": conditions and conditions.model_dump(), "steps": steps, "asks": asks, **ending}


def read_field_log(path: PathLike, whole: bool, mask_value: float | None) -> Iterator[Rollouts]:
    """Yield every episode that has a step. The teachers are the operators' answers and the audits' labels."""
    with open_field_log(path) as index:
        facts = _Facts()
        for piece in pieces_from_records(facts.records(index.episodes(), path), path, whole):
            audited, facts.audited = facts.audited[: len(piece)], facts.audited[len(piece) :]
            known = replace(piece, conditions=facts.conditions, label_bias=facts.bias, audited=np.array(audited))
            yield known.masked(mask_value)


class _Facts:
    """What the episodes so far have in common."""

    def __init__(self) -> None:
        self.bias = ""
        self.audited: list[bool] = []  # of those that are in no piece yet: whether each is a settled audit
        self._shared: dict[str, Any] = {}
        self._differing: set[str] = set()
        self._settling = True  # until an audit awaits a label, as in `settled_audits`

    @property
    def conditions(self) -> Conditions:
        same = {key: value for key, value in self._shared.items() if key not in self._differing}
        return Conditions.model_validate(same | ({"driver": "assisted", "ask_rule": None} if self._differing else {}))

    def records(self, episodes: Iterator[FieldEpisode], source: PathLike) -> Iterator[tuple[str, Any]]:
        count = broken = 0
        for episode in filter(lambda episode: episode.decided, episodes):
            steps, whole, conditions = episode.steps, episode.whole, vars(episode.conditions)
            count, broken, self._shared = count + 1, broken + (not whole), self._shared or conditions
            if conditions != self._shared:
                self._differing |= {key for key, value in conditions.items() if value != self._shared[key]}
            if self.bias != ASKED_ONLY:
                if any(step.teacher is None and not step.decided.ask for step in steps):
                    self.bias = ASKED_ONLY
                elif not self.bias and scores_infinity(episode):
                    self.bias = _CUT_SHORT
            audit = episode.info.audit and whole
            self._settling = self._settling and not (audit and episode.unlabelled)
            self.audited.append(audit and self._settling)
            yield f"episode {episode.info.run_id}", field_record(episode, None)
        if broken:
            warn(
                f"{source}: {broken} of {count} episodes have not ended or lack steps. Their recorded steps are read.",
                "broken_episodes",
            )
        if self._differing:
            warn(
                f"{source}: its episodes differ in {', '.join(sorted(self._differing))}, so together they carry no "
                "guarantee.",
                "mixed_conditions",
            )


def scores_infinity(episode: FieldEpisode) -> bool:
    """Whether too little is known of an episode to call it covered. Dropping it instead would bias the sample."""
    if not episode.whole or episode.unlabelled or episode.taken_over:
        return True
    assert episode.ended
    if episode.conditions.driver != "teacher":
        return episode.ended.ask_always  # its rule was changed on the way
    # The guarantee is about the teacher's whole path, so the episode must have been that path.
    strayed = any(not step.executed or step.executed.executed not in (step.teacher or ()) for step in episode.steps)
    return strayed or episode.ended.outcome not in ("stopped", "step_limit")


def known_through_first_wrong_step(episode: FieldEpisode) -> bool:
    """Whether every step up to the policy's first wrong one, or to the end, is recorded, labelled and its own."""
    if episode.taken_over:
        return False
    for number, step in enumerate(episode.steps):
        if step.decided.step != number or step.teacher is None:
            return False
        if step.decided.proposed not in step.teacher:
            return True
        if not step.executed or step.executed.executed != step.decided.proposed:
            return False
    return episode.whole and episode.ended is not None and episode.ended.outcome in ("stopped", "step_limit")
