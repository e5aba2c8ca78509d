"""Episodes as JSON-like records, checked and gathered into `Rollouts`."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from askwise.conditions import Conditions, as_version_1
from askwise.distribution import MAX_ACTIONS, StepError, from_logits, from_probs, with_mask
from askwise.errors import InputError
from askwise.io import limits
from askwise.io.files import PathLike, check_format, validate
from askwise.io.text import as_name
from askwise.rollouts.data import IGNORED_LABELS, PIECE, UNKNOWN, EpisodeName, Rollouts, declared, not_an_action
from askwise.rollouts.lines import Block, empty_is_miss
from askwise.rollouts.slips import Slips

FORMAT, VERSION = "askwise.rollouts", 3
_NUMBERS = {float, int, type(None)}
_UNFINISHED = (
    "step_limit", "cancelled", "aborted", "help_timeout", "policy_failed", "observation_failed", "motion_failed"
)  # fmt: skip
_TOLD = ("outcome", "metrics", "arrived", "success")  # the keys that can tell how an episode ended
ASKED_ONLY = (
    "these episodes have answers only at the steps where the robot asked. The steps where it was sure and wrong are "
    "missing, so coverage measured on them is biased and a threshold from them guarantees nothing. Set the navigator's "
    "audit_share, label the audited episodes in the console, and use `askwise recalibrate`."
)


def from_records(records: Iterable[tuple[str, Any]], source: PathLike, mask_value: float | None = None) -> Rollouts:
    """Check episode records, and gather them. Each comes with its place in `source`, such as 'line 3'."""
    (rollouts,) = pieces_from_records(records, source, whole=True, mask_value=mask_value)
    return rollouts


def pieces_from_records(
    records: Iterable[tuple[str, Any]], source: PathLike, whole: bool = False, mask_value: float | None = None
) -> Iterator[Rollouts]:
    """Like `from_records`, in pieces of about `PIECE` actions, padding included."""
    gathered = _Gatherer(mask_value)
    for place, record in records:
        if not whole and gathered.size >= PIECE:
            yield gathered.finish()
        if isinstance(record, Block):
            gathered.add_block(record, source)
        else:
            gathered.add(record, place, f"{source}, {place}")
    if not gathered.names:
        raise InputError(f"{source}: holds no episodes.")
    yield gathered.finish()


class _Gatherer:
    def __init__(self, mask_value: float | None) -> None:
        self._clear()
        self._mask_value, self._slips = mask_value, Slips()
        self._first = ""  # the first episode's place
        self._conditions: Any = None
        self._version_1 = False
        self._training_scenes: set[str] = set()
        self._ignored = 0
        self._steps: Counter[tuple[bool, bool]] = Counter()  # by (asked, labelled)

    def _clear(self) -> None:
        self.names: list[EpisodeName] = []
        self._places: list[str] = []
        self._texts: dict[str | None, str | None] = {}  # so that equal names share one string
        self._values, self._widths, self._are_probs = array("d"), array("q"), array("b")
        self._right_rows, self._right_columns, self._lengths = array("q"), array("q"), array("q")
        self._executed, self._arrived, self._asks = array("q"), array("b"), array("q")
        self._widest = 0

    @property
    def size(self) -> int:
        return len(self._widths) * self._widest

    def add(self, record: Any, short_place: str, place: str) -> None:
        if isinstance(record, dict) and str(record.get("format")).startswith("askwise."):
            check_format(record, FORMAT, VERSION, place)
            self._version_1 = self._version_1 or record["version"] == 1
        steps = record.get("steps") if isinstance(record, dict) else None
        if not isinstance(steps, list) or not steps:
            raise InputError(f"{place}: an episode must be an object whose 'steps' lists at least one step.")
        if self._first and record.get("conditions") != self._conditions:
            raise InputError(
                f"{place}: its conditions {record.get('conditions')} differ from the first episode's "
                f"{self._conditions}. Keep episodes of different policies, drivers or limits in separate files."
            )
        self._conditions, self._first = record.get("conditions"), self._first or place
        has_misses = empty_is_miss(record.get("format"), record.get("version"))
        for number, step in enumerate(steps):
            try:
                self._add_step(step, has_misses)
            except InputError as error:
                raise InputError(f"{place}, step {number}: {error}") from None
        episode, scene, route = (_name(record, key, place) for key in ("episode", "scene", "route"))
        self._add_episode(episode, scene, route, record.get("training_scene"), short_place)
        self._places.append(place)
        self._lengths.append(len(steps))
        self._arrived.append(_arrival(record))
        self._asks.append(_ask_count(record.get("asks"), sum(bool(step.get("asked")) for step in steps)))
        self._widest = max(self._widest, *self._widths[-len(steps) :])

    def _add_episode(self, episode: Any, scene: Any, route: Any, training_scene: Any, place: str) -> None:
        scene, route = self._texts.setdefault(scene, scene), self._texts.setdefault(route, route)
        self.names.append(EpisodeName(episode or place, scene, route))
        if training_scene is True:
            self._training_scenes.add(scene or "unnamed")

    def add_block(self, block: Block, source: PathLike) -> None:
        for place, one in zip(block.places, block.episodes, strict=True):
            self._add_episode(
                _plain_name(one.episode), _plain_name(one.scene), _plain_name(one.route), one.training_scene, place
            )
            told = (one.outcome, one.metrics, one.arrived, one.success)
            self._arrived.append(UNKNOWN if told.count(None) == 4 else _arrival(dict(zip(_TOLD, told, strict=True))))
        asked_steps = np.add.reduceat(block.asked.astype(np.int64), block.lengths.cumsum() - block.lengths)
        self._asks.extend(map(_ask_count, (one.asks for one in block.episodes), asked_steps.tolist()))
        self._places += map(f"{source}, ".__add__, block.places)
        kept, labelled = block.labels >= 0, np.zeros(len(block.widths), bool)
        labelled[block.label_rows[kept]] = True
        known = (block.executed >= 0) & (block.executed < block.widths)
        for column, values in (
            (self._right_rows, block.label_rows[kept] + len(self._widths)),
            (self._right_columns, block.labels[kept]),
            (self._values, block.values),
            (self._widths, block.widths),
            (self._are_probs, np.full(len(block.widths), block.are_probs)),
            (self._executed, np.where(known, block.executed, UNKNOWN)),
            (self._lengths, block.lengths),
        ):
            column.frombytes(values.astype(column.typecode, copy=False).tobytes())
        for kind, count in enumerate(np.bincount(2 * block.asked + labelled).tolist()):
            self._steps[kind > 1, kind % 2 == 1] += count
        self._ignored += int((~kept).sum())
        self._slips.lists += block.teacher_lists
        self._widest = max(self._widest, int(block.widths.max()))

    def _add_step(self, step: Any, has_misses: bool) -> None:
        fields = [key for key in ("logits", "probs") if step.get(key) is not None] if isinstance(step, dict) else []
        if not fields:
            raise InputError("a step must be an object with 'logits' or 'probs'.")
        values = step[fields[0]]
        if not isinstance(values, list) or not 0 < len(values) <= MAX_ACTIONS or not {*map(type, values)} <= _NUMBERS:
            raise InputError(f"'{fields[0]}' must be a flat list of 1 to {MAX_ACTIONS} numbers; null masks an action.")
        teacher, labels = step.get("teacher"), len(self._right_rows)
        if isinstance(teacher, list) and teacher:
            self._check_not_one_hot(teacher, len(values))
        for index in teacher if isinstance(teacher, list) else () if teacher is None else (teacher,):
            if type(index) is not int and not (type(index) is float and index.is_integer()):
                raise InputError(f"'teacher' must be an index, a list of indices or null, not {teacher!r}.")
            if index in IGNORED_LABELS:
                self._ignored += 1
            elif 0 <= index < len(values):
                self._right_rows.append(len(self._widths))
                self._right_columns.append(int(index))
            else:
                raise InputError(not_an_action(index, len(values)))
        actions = len(values)
        if teacher == [] and has_misses:  # the right move is not on offer, so it is held as one more, masked action
            self._right_rows.append(len(self._widths))
            self._right_columns.append(actions)
            values = [*values, None]
        try:
            self._values.extend([-np.inf if value is None else value for value in values])
        except OverflowError:
            raise InputError(f"'{fields[0]}' holds a number too large for float64.") from None
        self._steps[bool(step.get("asked")), len(self._right_rows) > labels] += 1
        self._widths.append(len(values))
        self._are_probs.append(fields[0] == "probs")
        action = step.get("action")  # a user's own note may have this name, and be anything
        self._executed.append(action if type(action) is int and 0 <= action < actions else UNKNOWN)

    def _check_not_one_hot(self, teacher: list[Any], count: int) -> None:
        flags = len(teacher) >= max(count, 2) and all(entry in (0, 1) for entry in teacher)
        if flags and (len(teacher) > 2 or isinstance(teacher[0], bool)):
            raise InputError(
                f"'teacher' is {teacher}, which looks one-hot. Give the index of the right action, or a list of the "
                "indices of several."
            )
        self._slips.pairs += flags
        self._slips.lists += 1

    def finish(self) -> Rollouts:
        """The episodes added since the last call."""
        widths, lengths, are_probs = (np.array(self._widths), np.array(self._lengths), np.array(self._are_probs, bool))
        if self.size > max(limits.MAX_GAPS, limits.MAX_UNPACKED_RATIO * len(self._values)):
            raise InputError(
                f"{self._places[np.searchsorted(lengths.cumsum(), widths.argmax(), side='right')]}: a step has "
                f"{self._widest} actions, over {limits.MAX_UNPACKED_RATIO} times the average, which is the limit. "
                "Every step is held as wide as the widest, so leave out its masked or least likely actions."
            )
        valid = np.arange(widths.max()) < widths[:, None]
        if valid.size == len(self._values):
            values = np.frombuffer(self._values).reshape(valid.shape)
        else:
            values = np.full(valid.shape, -np.inf)
            values[valid] = self._values
        conditions = declared(_known_conditions(self._conditions, self._first, self._version_1), self._mask_value)
        values, right = with_mask(values, conditions.mask_value), np.zeros_like(valid)
        right[np.array(self._right_rows), np.array(self._right_columns)] = True
        self._slips.add(values, right, ~are_probs)
        for rows, convert in ((np.flatnonzero(~are_probs), from_logits), (np.flatnonzero(are_probs), from_probs)):
            if not len(rows):
                continue
            try:
                if len(rows) == len(values):  # by column, where NumPy reduces short rows quickest
                    values, valid = converted = convert(given := np.asfortranarray(values))
                    right = np.asfortranarray(right)
                else:
                    values[rows], valid[rows] = converted = convert(given := values[rows])
            except StepError as error:
                row = rows[error.row]
                episode = int(np.searchsorted(lengths.cumsum(), row, side="right"))
                raise InputError(f"{self._places[episode]}, step {row - lengths[:episode].sum()}: {error}") from None
            if convert is from_logits:
                self._slips.look_for_mask(given, *converted)
        trained, bias = frozenset(self._training_scenes), ASKED_ONLY if self._asked_only() else ""
        names, seen = self.names, (np.array(self._executed), np.array(self._arrived), self._slips, np.array(self._asks))
        self._clear()
        return Rollouts(values, valid, right, lengths, names, conditions, trained, self._ignored, bias, None, *seen)

    def _asked_only(self) -> bool:
        """Whether the steps that asked have labels, while most of the others have none."""
        return self._steps[True, True] > 0 and self._steps[False, False] > self._steps[False, True]


def _ask_count(given: Any, asked_steps: int) -> int:
    """An episode's own count also has the asks about steps that were then decided again."""
    return given if type(given) is int and 0 <= given < 2**31 else asked_steps


def _arrival(record: dict[str, Any]) -> int:
    """Whether an episode arrived, from its outcome, and from `arrived` or `success` in its metrics or beside them."""
    if record.get("outcome") in _UNFINISHED:
        return 0
    metrics = record.get("metrics")
    for key in ("arrived", "success"):
        for place in (metrics, record) if isinstance(metrics, dict) else (record,):
            if place.get(key) in (0, 1):
                return int(place[key])
    return UNKNOWN


def _name(record: dict[str, Any], key: str, place: str) -> str | None:
    value = record.get(key)
    if isinstance(value, list | dict):
        raise InputError(f"{place}: '{key}' must be a string or a number.")
    return _plain_name(value)


def _plain_name(value: Any) -> str | None:
    return None if value in (None, "") else as_name(value)


def _known_conditions(content: Any, place: str, version_1: bool) -> Conditions:
    """Unknown keys are ignored, here as everywhere in rollouts."""
    given = content if isinstance(content, dict) else {}
    known = {key: value for key, value in given.items() if key in Conditions.model_fields}
    return validate(Conditions, as_version_1(known) if version_1 else known, f"{place}, conditions")
