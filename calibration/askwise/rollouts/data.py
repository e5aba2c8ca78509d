"""Rollouts in memory: every step of every episode as one row of padded arrays."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from askwise.conditions import Conditions
from askwise.distribution import FAR_MASK, MAX_ACTIONS, StepError, from_logits, with_mask
from askwise.errors import InputError
from askwise.io.files import validate
from askwise.io.text import as_name
from askwise.rollouts.names import EpisodeName as EpisodeName
from askwise.rollouts.names import Names
from askwise.rollouts.slips import Slips

IGNORED_LABELS = (-100, -1)  # PyTorch's ways of saying "no label"
UNKNOWN = -1
PIECE = 1 << 17  # actions worked on at once: they stay in the processor's cache

# The steps that count: all of an episode's, or those up to and including the policy's first wrong one.
Span = Literal["episode", "helped"]


@dataclass(frozen=True, eq=False)
class Rollouts:
    """Recorded episodes in memory, with one row for each step. Get them from `read_rollouts` or `from_arrays`.

    Attributes:
        probabilities: Each action's probability, with shape (steps, actions). It is 0 where masked or padded.
        valid: Which actions are not masked, in the same shape.
        right: Which actions the teacher accepts, in the same shape. A step without a label has none.
        lengths: Each episode's number of steps, which is at least 1.
        names: Each episode's name, scene and route.
        conditions: How the episodes were driven.
        training_scenes: Those of their scenes that the policy was trained on.
        ignored_labels: How many teachers were -100 or -1, which mean no label.
        label_bias: Why the labelled steps are not a fair sample, if they are not.
        audited: For a journal, whether each episode was picked at random and labelled at every step.
        executed: The action that was carried out at each step, or -1 if that is unknown.
        arrived: For each episode, 1 if it arrived, 0 if it did not, and -1 if that is unknown.
        slips: What was noticed about mistakes in how the logits were logged.
        asks: How often the robot asked in each episode, as it was recorded.
    """

    probabilities: np.ndarray
    valid: np.ndarray
    right: np.ndarray
    lengths: np.ndarray
    names: Sequence[EpisodeName]
    conditions: Conditions = field(default_factory=Conditions)
    training_scenes: frozenset[str] = frozenset()
    ignored_labels: int = 0
    label_bias: str = ""
    audited: np.ndarray | None = None
    executed: np.ndarray | None = None
    arrived: np.ndarray | None = None
    slips: Slips = field(default_factory=Slips)
    asks: np.ndarray | None = None

    @classmethod
    def from_arrays(
        cls,
        logits: ArrayLike,
        teacher: ArrayLike,
        lengths: ArrayLike,
        *,
        episode: Sequence[object] | None = None,
        scene: Sequence[object] | None = None,
        route: Sequence[object] | None = None,
        conditions: Conditions | None = None,
        mask_value: float | None = None,
    ) -> "Rollouts":
        """Make rollouts from arrays that hold the steps of all episodes, one after another.

        Args:
            logits: Each action's logit, with shape (steps, actions). Pad it with -inf or with `mask_value`.
            teacher: Each step's right action, as an index or as a boolean mask like `logits`. -100 and -1 mean no
                label.
            lengths: Each episode's number of steps.
            episode: Each episode's name.
            scene: Each episode's building.
            route: Each episode's route. Episodes that share one are not independent.
            conditions: How the episodes were driven.
            mask_value: A finite logit that stands for a masked action.

        Example:
            >>> logits = [[2.0, 0.0, 0.0], [0.0, 1.0, -np.inf], [3.0, 0.0, 1.0]]
            >>> rollouts = Rollouts.from_arrays(logits, teacher=[0, 0, 0], lengths=[2, 1])
            >>> len(rollouts), rollouts.wrong.tolist()
            (2, [False, True, False])
        """
        values, labels, counts = np.asarray(logits), np.asarray(teacher), np.asarray(lengths)
        check_columns(values, labels, counts)
        names = column_names(len(counts), episode, scene, route)
        return from_columns(values, labels, counts, names, conditions=declared(conditions, mask_value))

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def starts(self) -> np.ndarray:
        """Each episode's first row."""
        return self.lengths.cumsum() - self.lengths

    @property
    def step_numbers(self) -> np.ndarray:
        """Each row's position in its episode, from 0."""
        return np.arange(len(self.valid)) - self.starts.repeat(self.lengths)

    @property
    def labelled(self) -> np.ndarray:
        """Which steps have a label."""
        return np.asarray(self.right.any(axis=1))

    @property
    def missed(self) -> np.ndarray:
        """The steps at which no candidate is right. Their right action is a masked one, which no set can hold."""
        return np.asarray(self.labelled & ~(self.right & self.valid).any(axis=1))

    @property
    def wrong(self) -> np.ndarray:
        """The labelled steps at which the policy's best action is not a right one."""
        best = self.probabilities.argmax(axis=1)
        return np.asarray(self.labelled & ~self.right[np.arange(len(best)), best])

    def through_first(self, marked: np.ndarray) -> np.ndarray:
        """A mask of each episode's steps, up to and including the first that is `marked`."""
        before = marked.cumsum() - marked
        return np.asarray(before == before[self.starts].repeat(self.lengths))

    def in_span(self, span: Span) -> np.ndarray:
        """A mask of the steps that a calibration with this `span` is about."""
        return self.through_first(self.wrong) if span == "helped" else np.ones(len(self.valid), bool)

    def cut_to(self, span: Span) -> "Rollouts":
        """The rollouts without the steps past this `span`.

        What was executed at a wrong step shapes only the later steps, so it is forgotten too.
        """
        if span == "episode":
            return self
        executed = None if self.executed is None else np.where(self.wrong, UNKNOWN, self.executed)
        rows = self.in_span(span)
        lengths = np.add.reduceat(rows.astype(np.int64), self.starts)
        return replace(self, executed=executed, lengths=lengths)._part(slice(None), rows, Names.of(self.names))

    def route_numbers(self) -> np.ndarray:
        """Each episode's route, numbered from 0. An episode that names none is a route of its own."""
        return Names.of(self.names).route_numbers()

    def select(self, episodes: np.ndarray) -> "Rollouts":
        """The episodes at which the boolean mask `episodes` is true."""
        if episodes.all():
            return self
        return self._part(episodes, episodes.repeat(self.lengths), Names.of(self.names).select(episodes))

    def take(self, episodes: np.ndarray) -> "Rollouts":
        """The episodes at the positions in `episodes`, in that order."""
        lengths = self.lengths[episodes]
        rows = np.arange(lengths.sum()) + (self.starts[episodes] - (lengths.cumsum() - lengths)).repeat(lengths)
        return self._part(episodes, rows, Names.of([self.names[at] for at in episodes.tolist()]))

    def _part(self, episodes: np.ndarray | slice, rows: np.ndarray | slice, names: Names) -> "Rollouts":
        return replace(
            self,
            probabilities=self.probabilities[rows],
            valid=self.valid[rows],
            right=self.right[rows],
            lengths=self.lengths[episodes],
            names=names,
            audited=None if self.audited is None else self.audited[episodes],
            executed=None if self.executed is None else self.executed[rows],
            arrived=None if self.arrived is None else self.arrived[episodes],
            asks=None if self.asks is None else self.asks[episodes],
        )

    def masked(self, mask_value: float | None) -> "Rollouts":
        """The rollouts as if they had been read with this `mask_value`, which must be far below zero."""
        if mask_value in (None, self.conditions.mask_value):
            return self
        conditions = declared(self.conditions, mask_value)
        if mask_value is not None and mask_value > FAR_MASK:
            raise InputError(f"the mask value {mask_value:g} must be given when rollouts are read, as mask_value=.")
        slips = copy(self.slips)
        slips.mask = None
        return replace(self, valid=self.valid & (self.probabilities > 0), conditions=conditions, slips=slips)

    def split(self, share: float = 0.5, seed: int = 0) -> tuple["Rollouts", "Rollouts"]:
        """A random `share` of the routes, drawn with `seed`, and the rest. Each route stays whole."""
        first = Names.of(self.names).some_routes(share, seed)
        return self.select(first), self.select(~first)

    def pieces(self) -> Iterator["Rollouts"]:
        """Yield consecutive groups of whole episodes, as views. Each carries the facts of the whole."""
        names = Names.of(self.names)
        for episodes, rows in cut(self.lengths, self.valid.shape[1]):
            yield self._part(episodes, rows, names[episodes])


def declared(conditions: Conditions | None, mask_value: float | None) -> Conditions:
    """The conditions with this mask value, if one is given."""
    return (conditions or Conditions()) | validate(Conditions, {"mask_value": mask_value}, "rollouts")


def cut(lengths: np.ndarray, width: int) -> Iterator[tuple[slice, slice]]:
    """The episodes and the rows of each piece."""
    ends, first, row = lengths.cumsum(), 0, 0
    while first < len(ends):
        last = max(int(np.searchsorted(ends, row + PIECE // width, side="right")), first + 1)
        yield slice(first, last), slice(row, int(ends[last - 1]))
        first, row = last, int(ends[last - 1])


class Shaped(Protocol):
    """An array, in memory or on disk."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""

    @property
    def dtype(self) -> np.dtype:
        """The type of its elements."""


def check_columns(logits: Shaped, teacher: Shaped, lengths: np.ndarray) -> None:
    """Raise `InputError` unless these arrays have the shapes and types of rollouts."""
    shape = logits.shape
    if len(shape) != 2 or not shape[0] or logits.dtype.kind not in "fiu" or not 0 < shape[1] <= MAX_ACTIONS:
        raise InputError(f"logits must be a (steps, actions) array of numbers, with 1 to {MAX_ACTIONS} actions.")
    whole = lengths.ndim == 1 and lengths.size and lengths.dtype.kind in "iu"
    if not whole or lengths.min() < 1 or lengths.max() > shape[0] or lengths.sum() != shape[0]:
        raise InputError(f"lengths must be each episode's count of steps, from 1, adding up to {shape[0]}.")
    if (teacher.dtype.kind, teacher.shape) not in (("b", shape), ("i", shape[:1]), ("u", shape[:1])):
        mend = " If it is one-hot, give teacher.astype(bool)." if teacher.shape == shape else ""
        raise InputError(f"teacher must be one whole number per step, or a boolean array shaped like logits.{mend}")


def column_names(count: int, *given: Any, first: int = 0) -> Names:
    """Check the columns of episodes, scenes and routes, any of which may be None.

    Episodes without a name are numbered from `first`.
    """
    columns: list[Any] = [map(str, range(first, first + count)), (None,) * count, (None,) * count]
    for place, (name, column) in enumerate(zip(EpisodeName._fields, given, strict=True)):
        if column is not None:
            if np.shape(np.asarray(column)) != (count,):
                raise InputError(f"{name} must have one entry for each of the {count} episodes.")
            items = column.tolist() if hasattr(column, "tolist") else column
            columns[place] = [None if item is None else as_name(item) for item in items]
    return Names(*columns)


def from_columns(
    logits: np.ndarray,
    teacher: np.ndarray,
    lengths: np.ndarray,
    names: Names,
    first_row: int = 0,
    conditions: Conditions | None = None,
    slips: Slips | None = None,
) -> Rollouts:
    """Make rollouts from arrays that `check_columns` has passed.

    The arrays are laid out by column, where NumPy reduces short rows quickest.
    """
    probabilities, valid, right = (np.empty(logits.shape, kind, order="F") for kind in (np.float64, bool, bool))
    ignored, size = 0, max(PIECE // logits.shape[1], 1)
    conditions, slips = conditions or Conditions(), slips or Slips()
    for start in range(0, len(logits), size):
        rows = slice(start, start + size)
        values = with_mask(logits[rows].astype(np.float64, order="F"), conditions.mask_value)
        try:
            probabilities[rows], valid[rows] = from_logits(values)
            right[rows], unlabelled = _right_actions(teacher[rows], logits.shape[1])
        except StepError as error:
            raise InputError(f"row {first_row + start + error.row} (from 0): {error}") from None
        ignored += unlabelled
        slips.add(values, right[rows], np.ones(len(values), bool))
        slips.look_for_mask(values, probabilities[rows], valid[rows])
    lengths = lengths.astype(np.int64)
    return Rollouts(probabilities, valid, right, lengths, names, conditions, ignored_labels=ignored, slips=slips)


def not_an_action(teacher: float, count: int) -> str:
    """The message for a teacher's index that is out of range."""
    mend = ": if yours count from 1, subtract 1" if teacher == count else ""
    return f"teacher {teacher} is not one of the {count} actions. Indices count from 0{mend}."


def _right_actions(teacher: np.ndarray, width: int) -> tuple[np.ndarray, int]:
    if teacher.dtype.kind == "b":
        return teacher, 0
    others = (teacher < 0) | (teacher >= width)
    if others.any() and (outside := others & ~np.isin(teacher, IGNORED_LABELS)).any():
        raise StepError(outside, not_an_action(teacher[outside][0], width))
    return (teacher.astype(np.int16) == np.arange(width, dtype=np.int16)[:, None]).T, int(others.sum())
