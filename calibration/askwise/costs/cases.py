"""Scored cases with their true classes, and the ways to hold some out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from askwise.errors import InputError
from askwise.io.files import Record

Direction = Literal["higher", "lower"]
SplitKind = Literal["random", "group", "time"]


class Meaning(Record):
    """What the scores and classes stand for."""

    score: str = "score"
    direction: Direction = "higher"  # which scores suggest the positive class
    positive: str = "label is 1"
    group: str | None = None
    time: str | None = None
    is_doubt: bool = False  # the score is a policy's 1 - max p, and positive means that its top action was wrong
    policy: str | None = None  # that policy's fingerprint


@dataclass(frozen=True, eq=False)
class Cases:
    """Scored cases with their true classes. Make them with `Cases.of`, `read_cases` or `rollout_cases`.

    Attributes:
        scores: A finite score for each case.
        labels: True for each case of the positive class.
        meaning: What the scores and the classes stand for.
        source: What messages call the data.
        groups: Each case's index into `group_names`, if the cases are grouped.
        group_names: The names of the groups.
        times: Each case's time, if it is known.
        rivals: The decisions of other rules on the same cases, by the rule's name.
        cautions: Warnings about the data, which a result made from it repeats.
    """

    scores: np.ndarray
    labels: np.ndarray
    meaning: Meaning = field(default_factory=Meaning)
    source: str = "the data"
    groups: np.ndarray | None = None
    group_names: Sequence[str] = ()
    times: np.ndarray | None = None
    rivals: Mapping[str, np.ndarray] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        scores: ArrayLike,
        labels: ArrayLike,
        *,
        direction: Direction = "higher",
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> "Cases":
        """Check and collect cases.

        Args:
            scores: A finite score for each case.
            labels: True or 1 for each case of the positive class.
            direction: Whether "higher" or "lower" scores suggest the positive class.
            groups: Each case's group. The cases of one group are not taken as independent.
            times: Each case's time, for a split by time.
        """
        if direction not in ("higher", "lower"):
            raise InputError(f"direction must be higher or lower, not {direction!r}.")
        values, classes = _finite(scores, "score"), np.asarray(labels)
        for name, column in (("labels", classes), ("groups", groups), ("times", times)):
            if column is not None and np.shape(column) != values.shape:
                raise InputError(f"{name} must have one entry for each of the {len(values)} scores.")
        if classes.dtype != bool and (unknown := (classes != 0) & (classes != 1)).any():
            raise InputError(
                f"label {unknown.argmax()} (from 0) is {classes[unknown].tolist()[0]!r}, not 1 or 0. "
                "Name the positive class, as in labels == 'obstacle'."
            )
        if times is not None and np.asarray(times).dtype.kind == "M":
            times = (np.asarray(times) - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        moments = None if times is None else _finite(times, "time")
        meaning = Meaning(direction=direction, time=None if times is None else "time")
        cases = cls(values, classes.astype(bool, copy=False), meaning, times=moments)
        return cases if groups is None else cases.grouped(np.asarray(groups).tolist(), "group")

    def grouped(self, names: Sequence[object], what: str) -> "Cases":
        """A copy in which `names` gives each case's group. `what` is the kind of group, such as "route"."""
        numbers: dict[str, int] = {}
        groups = np.array([numbers.setdefault(str(name), len(numbers)) for name in names])
        meaning = self.meaning.model_copy(update={"group": what})
        return replace(self, groups=groups, group_names=tuple(numbers), meaning=meaning)

    def __len__(self) -> int:
        return len(self.scores)

    def present_groups(self) -> set[str]:
        """The names of the groups that have a case here."""
        return set() if self.groups is None else {self.group_names[index] for index in np.unique(self.groups)}

    def require_both_classes(self, mend: str = "A threshold needs cases of both.") -> None:
        """Raise `InputError` if all cases are of one class. `mend` is the advice that ends its message."""
        positives = int(np.count_nonzero(self.labels))
        if positives in (0, len(self)):
            raise InputError(
                f"{self.source}: has one class only. All {len(self)} cases are "
                f"{'positive' if positives else 'negative'}, where positive means: {self.meaning.positive}. {mend}"
            )

    def _part(self, rows: np.ndarray, name: str) -> "Cases":
        part = replace(
            self,
            scores=self.scores[rows],
            labels=self.labels[rows],
            source=f"the {name} part of {self.source}",
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
            rivals={rival: decisions[rows] for rival, decisions in self.rivals.items()},
        )
        part.require_both_classes("Change the split or its test share, or collect more cases.")
        return part

    def split(self, kind: SplitKind, test_share: float, seed: int) -> tuple["Cases", "Cases"]:
        """Split into a validation part, and a test part with about `test_share` of the cases.

        `kind` is "random", "group" or "time". A random split is drawn with `seed`, and keeps any groups whole.
        """
        if kind not in ("random", "group", "time"):
            raise InputError(f"split must be random, group or time, not {kind!r}.")
        if not 0 < test_share < 1:
            raise InputError(f"the test share must be above 0 and below 1, such as 0.3, not {test_share:g}.")
        rng = np.random.default_rng(seed)
        if kind == "time":
            held = self._latest(test_share)
        elif self.groups is not None:
            held = np.isin(self.groups, self._draw(np.unique(self.groups), "group", test_share, rng))
        elif kind == "group":
            raise InputError("a grouped split needs groups. Name their column with --group.")
        else:
            held = np.zeros(len(self), bool)
            for name, members in (("positive case", self.labels), ("negative case", ~self.labels)):
                held[self._draw(np.flatnonzero(members), name, test_share, rng)] = True
        return self._part(~held, "validation"), self._part(held, "test")

    def _draw(self, units: np.ndarray, name: str, share: float, rng: np.random.Generator) -> np.ndarray:
        if len(units) < 2:
            raise InputError(f"{self.source}: has only one {name}, so it cannot be split. Collect more.")
        return rng.permutation(units)[: min(max(round(share * len(units)), 1), len(units) - 1)]

    def _latest(self, share: float) -> np.ndarray:
        """Cases of one instant stay together, so the test part is strictly later."""
        times = np.arange(len(self)) if self.times is None else self.times
        if self.meaning.is_doubt and self.groups is not None:
            times = self.groups  # numbered as they first appear, so that no route is separated
        instants, earlier = np.unique(np.sort(times), return_index=True)
        if len(instants) < 2:
            raise InputError(f"{self.source}: all cases have one time, so they cannot be split by it.")
        return np.asarray(times >= instants[1 + np.abs(earlier[1:] - (1 - share) * len(self)).argmin()])


def _finite(column: ArrayLike, name: str) -> np.ndarray:
    try:
        values = np.asarray(column, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"the {name}s must be numbers.") from None
    if values.ndim != 1 or not len(values):
        raise InputError(f"the {name}s must be a flat list with one number for each case, not shape {values.shape}.")
    if not (finite := np.isfinite(values)).all():
        row = int(finite.argmin())
        raise InputError(f"{name} {row} (from 0) is missing or infinite ({values[row]}). Fill it in or drop the case.")
    return values
