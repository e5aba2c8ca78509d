"""Rollouts in memory: every step of every episode as one row of padded arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from askwise.conditions import Conditions
from askwise.distribution import MAX_ACTIONS, StepError, from_logits
from askwise.errors import InputError
from askwise.io.text import as_name
from askwise.rollouts.names import EpisodeName as EpisodeName
from askwise.rollouts.names import Names

IGNORED_LABELS = (-100, -1)  # PyTorch's ways of saying "no label"
PIECE = 1 << 17  # actions worked on at once: they stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Rollouts:
    probabilities: np.ndarray  # (steps, actions) float64; 0 where masked or padded
    valid: np.ndarray  # (steps, actions): the unmasked actions
    right: np.ndarray  # (steps, actions): the teacher's actions; none at a step without a label
    lengths: np.ndarray  # (episodes,): steps in each, at least one
    names: Sequence[EpisodeName]
    conditions: Conditions = field(default_factory=Conditions)
    training_scenes: frozenset[str] = frozenset()  # those of these scenes that the policy was trained on
    ignored_labels: int = 0  # how many teachers were -100 or -1
    label_bias: str = ""  # why the labelled steps are no fair sample, if they are not
    audited: np.ndarray | None = None  # (episodes,) of a field log: picked at random and labelled at every step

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
    ) -> "Rollouts":
        """`logits` is (steps, actions), padded with -inf; `teacher` is (steps,) indices or a boolean mask."""
        values, labels, counts = np.asarray(logits), np.asarray(teacher), np.asarray(lengths)
        check_columns(values, labels, counts)
        names = column_names(len(counts), episode, scene, route)
        return from_columns(values, labels, counts, names, conditions=conditions)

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
        return np.asarray(self.right.any(axis=1))

    def route_numbers(self) -> np.ndarray:
        """Each episode's route, numbered from 0. An episode that names none is a route of its own."""
        return Names.of(self.names).route_numbers()

    def select(self, episodes: np.ndarray) -> "Rollouts":
        """The episodes at which a boolean mask is true."""
        if episodes.all():
            return self
        rows = episodes.repeat(self.lengths)
        return replace(
            self,
            probabilities=self.probabilities[rows],
            valid=self.valid[rows],
            right=self.right[rows],
            lengths=self.lengths[episodes],
            names=Names.of(self.names).select(episodes),
            audited=None if self.audited is None else self.audited[episodes],
        )

    def split(self, share: float = 0.5, seed: int = 0) -> tuple["Rollouts", "Rollouts"]:
        """A random `share` of the routes, and the rest. No route is separated."""
        first = Names.of(self.names).some_routes(share, seed)
        return self.select(first), self.select(~first)

    def pieces(self) -> Iterator["Rollouts"]:
        """Runs of whole episodes, as views. Each repeats what is known of the whole."""
        names = Names.of(self.names)
        for episodes, rows in cut(self.lengths, self.valid.shape[1]):
            yield replace(
                self,
                probabilities=self.probabilities[rows],
                valid=self.valid[rows],
                right=self.right[rows],
                lengths=self.lengths[episodes],
                names=names[episodes],
                audited=None if self.audited is None else self.audited[episodes],
            )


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
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...


def check_columns(logits: Shaped, teacher: Shaped, lengths: np.ndarray) -> None:
    shape = logits.shape
    if len(shape) != 2 or not shape[0] or logits.dtype.kind not in "fiu" or not 0 < shape[1] <= MAX_ACTIONS:
        raise InputError(f"logits must be a (steps, actions) array of numbers, with 1 to {MAX_ACTIONS} actions.")
    whole = lengths.ndim == 1 and lengths.size and lengths.dtype.kind in "iu"
    if not whole or lengths.min() < 1 or lengths.max() > shape[0] or lengths.sum() != shape[0]:
        raise InputError(f"lengths must be each episode's count of steps, from 1, adding up to {shape[0]}.")
    if (teacher.dtype.kind, teacher.shape) not in (("b", shape), ("i", shape[:1]), ("u", shape[:1])):
        raise InputError("teacher must be one whole number per step, or a boolean array shaped like logits.")


def column_names(count: int, *given: Any, first: int = 0) -> Names:
    """From the episodes, scenes and routes, or None for each. Episodes without a name are numbered from `first`."""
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
) -> Rollouts:
    """For what `check_columns` passed. The arrays are laid out by column, where NumPy reduces short rows quickest."""
    probabilities, valid, right = (np.empty(logits.shape, kind, order="F") for kind in (np.float64, bool, bool))
    ignored, size = 0, max(PIECE // logits.shape[1], 1)
    for start in range(0, len(logits), size):
        rows = slice(start, start + size)
        try:
            probabilities[rows], valid[rows] = from_logits(logits[rows].astype(np.float64, order="F"))
            right[rows], unlabelled = _right_actions(teacher[rows], logits.shape[1])
        except StepError as error:
            raise InputError(f"row {first_row + start + error.row} (from 0): {error}") from None
        ignored += unlabelled
    lengths = lengths.astype(np.int64)
    return Rollouts(probabilities, valid, right, lengths, names, conditions or Conditions(), ignored_labels=ignored)


def _right_actions(teacher: np.ndarray, width: int) -> tuple[np.ndarray, int]:
    if teacher.dtype.kind == "b":
        return teacher, 0
    others = (teacher < 0) | (teacher >= width)
    if others.any() and (outside := others & ~np.isin(teacher, IGNORED_LABELS)).any():
        raise StepError(outside, f"teacher {teacher[outside][0]} is not one of the {width} actions.")
    return (teacher.astype(np.int16) == np.arange(width, dtype=np.int16)[:, None]).T, int(others.sum())
