"""Rollouts in memory: every step of every episode as one row of padded arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from askwise.distribution import MAX_ACTIONS, StepError, from_logits
from askwise.errors import InputError
from askwise.rollouts.conditions import Conditions

IGNORED_LABELS = (-100, -1)  # PyTorch's ways of saying "no label"


class EpisodeName(NamedTuple):
    episode: str
    scene: str | None = None
    route: str | None = None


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
        if values.ndim != 2 or not values.size or values.dtype.kind not in "fiu" or values.shape[1] > MAX_ACTIONS:
            raise InputError(f"logits must be a (steps, actions) array of numbers, with 1 to {MAX_ACTIONS} actions.")
        if counts.ndim != 1 or counts.dtype.kind not in "iu" or counts.sum() != len(values) or counts.min() < 1:
            raise InputError(f"lengths must be each episode's count of steps, from 1, adding up to {len(values)}.")
        try:
            probabilities, valid = from_logits(values.astype(np.float64, copy=False))
            right, ignored = _right_actions(labels, values.shape)
        except StepError as error:
            raise InputError(f"row {error.row} (from 0): {error}") from None
        columns = []
        for name, column in (("episode", episode), ("scene", scene), ("route", route)):
            if column is not None and np.shape(np.asarray(column)) != counts.shape:
                raise InputError(f"{name} must have one entry for each of the {len(counts)} episodes.")
            unnamed = range(len(counts)) if name == "episode" else [None] * len(counts)
            columns.append([None if item is None else str(item) for item in (unnamed if column is None else column)])
        names = list(map(EpisodeName._make, zip(*columns, strict=True)))
        return cls(
            probabilities,
            valid,
            right,
            counts.astype(np.int64),
            names,
            conditions or Conditions(),
            frozenset(),
            ignored,
        )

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
        numbers: dict[object, int] = {}
        keys = (index if name.route is None else name.route for index, name in enumerate(self.names))
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)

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
            names=[self.names[index] for index in np.flatnonzero(episodes).tolist()],
            audited=None if self.audited is None else self.audited[episodes],
        )

    def split(self, share: float = 0.5, seed: int = 0) -> tuple["Rollouts", "Rollouts"]:
        """A random `share` of the routes, and the rest. No route is separated."""
        routes = self.route_numbers()
        count = int(routes.max()) + 1
        if count < 2:
            raise InputError("all episodes share one route, so they cannot be split. Record more routes.")
        first = np.random.default_rng(seed).permutation(count)[routes] < min(max(int(share * count), 1), count - 1)
        return self.select(first), self.select(~first)


def _right_actions(teacher: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, int]:
    if teacher.dtype.kind == "b" and teacher.shape == shape:
        return teacher, 0
    if teacher.dtype.kind not in "iu" or teacher.shape != shape[:1]:
        raise InputError("teacher must be one whole number per step, or a boolean array shaped like logits.")
    ignored = np.isin(teacher, IGNORED_LABELS)
    if (outside := ~ignored & ((teacher < 0) | (teacher >= shape[1]))).any():
        raise StepError(outside, f"teacher {teacher[outside][0]} is not one of the {shape[1]} actions.")
    return teacher[:, None] == np.arange(shape[1]), int(ignored.sum())
