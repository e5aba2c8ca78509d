"""Which models rate which: leaving one model out, or one split into anchors and calibration models.

A held-out model is rated against anchors and a beta that were fitted without it, as a new model is. So its Elo is
relative to the others' mean, which stretches a table of n models by n / (n - 1). A model that the rest need to stay
connected, such as a common baseline, stays an anchor. A held-out model's own interval leaves its score out.

The slope and the choice of method are made again without each held-out model's battles (above 30 models, a tenth of
them at a time). Above 60 models a choice rests on 20 folds, and above 200 a few models share each held-out fit. Where a
model's own choice differs from the method that rates new models, the calibration keeps the larger of the two scores.
Past 10,000 distinct score gaps, held-out fits round them to three digits.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from askwise.errors import InputError
from askwise.ranking.anchors import Fold, Strengths, Tally
from askwise.ranking.choice import METHODS, Choice, Method, choose, target_of

_ONE_BY_ONE, _GROUPS = 30, 10  # above 30 models, choices leave out a tenth of them at a time
# So that the cost grows with the battles alone, a few models are left out together once there are many.
_CHOICE_ONE_BY_ONE, _CHOICE_FOLDS = 60, 20
_FOLDS_A_GROUP = 20

Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]


@dataclass(frozen=True)
class HeldOut:
    """A model with votes, rated by a fold and a choice that saw none of its battles."""

    model: int
    fold: Fold
    choice: Choice
    strengths: dict[str, float]  # human, hard and soft

    def residual(self, method: Method) -> float:
        """Its strength by this method, minus its strength from the human votes."""
        return self.choice.slopes[method] * self.strengths[target_of(method)] - self.strengths["human"]


class Folds:
    """Holds models out of the fit, in turn or in one split, and rates them as newcomers."""

    def __init__(self, tally: Tally, allowed: tuple[Method, ...]) -> None:
        self._tally, self._allowed = tally, allowed
        self._fitted: dict[bytes, tuple[Fold, Strengths] | None] = {}

    def _fit(self, members: np.ndarray) -> tuple[Fold, Strengths] | None:
        if (key := members.tobytes()) not in self._fitted:
            self._fitted[key] = self._tally.fold(members) if self._tally.connects(members) else None
        return self._fitted[key]

    def _in_turn(self, members: np.ndarray, models: np.ndarray, folds: int) -> Iterator[tuple[np.integer, np.ndarray]]:
        """Each of these models, and the members that rate it. Those that cannot be left out together are parted."""
        for part in (models[start::folds] for start in range(min(folds, len(models)))):
            fitted = self._fit(rest := _without(members, part))
            if fitted and not np.isnan(fitted[1].human[part]).any():
                yield from ((model, rest) for model in part)
            elif len(part) > 1:
                yield from self._in_turn(members, part, 2)

    def choose(self, members: np.ndarray) -> Choice:
        """Choose by leaving out each member in turn. No battle of any other model plays a part."""
        strengths, models = np.full((3, len(members)), np.nan), np.flatnonzero(members)
        for model, rest in self._in_turn(
            members, models, len(models) if len(models) <= _CHOICE_ONE_BY_ONE else _CHOICE_FOLDS
        ):
            fitted = self._fit(rest)
            assert fitted
            strengths[:, model] = [column[model] for column in fitted[1]]
        return choose(Strengths(*strengths), self._allowed)

    def _held_out(self, model: np.integer, members: np.ndarray, choice: Choice) -> list[HeldOut]:
        """Rate one held-out model. It gives nothing for one that the others need to stay connected."""
        fitted = self._fit(members)
        if not fitted or np.isnan(fitted[1].human[model]):
            return []
        strengths = {name: float(column[model]) for name, column in fitted[1]._asdict().items()}
        return [HeldOut(int(model), fitted[0], choice, strengths)]

    def leave_one_out(self, voted: np.ndarray, rng: np.random.Generator, progress: Progress) -> list[HeldOut]:
        """Hold out each voted model in turn, unless the others need it to stay connected."""
        models = np.flatnonzero(voted)
        models = models[[self._tally.connects(_without(voted, model)) for model in models]]
        groups = models[:, None] if len(models) <= _ONE_BY_ONE else np.array_split(rng.permutation(models), _GROUPS)
        learns = self._allowed not in (METHODS[:1], METHODS[1:2])
        held = []
        for group in progress(groups, len(groups), "held-out groups"):
            choice = self.choose(_without(voted, group)) if learns else self.choose(np.zeros_like(voted))
            for model, rest in self._in_turn(voted, group, _FOLDS_A_GROUP):
                held += self._held_out(model, rest, choice)
        return sorted(held, key=lambda one: one.model)

    def split(self, voted: np.ndarray, wanted: int, rng: np.random.Generator) -> tuple[np.ndarray, list[HeldOut]]:
        """Anchors picked at random, and the rest held out: half of the models, or `wanted` if three anchors remain."""
        count = int(voted.sum())
        held_count = wanted if count // 2 < wanted <= count - 3 else count // 2
        for _ in range(100):
            rest = rng.permutation(np.flatnonzero(voted))[:held_count]
            if self._tally.connects(anchors := _without(voted, rest)):
                choice = self.choose(anchors)
                return anchors, [one for model in np.sort(rest) for one in self._held_out(model, anchors, choice)]
        raise InputError(
            f"the {count} models with votes are too few, or too loosely joined by battles, to split into anchors and "
            "calibration models. Leave out --exact."
        )


def _without(members: np.ndarray, models: np.ndarray | np.integer) -> np.ndarray:
    rest = members.copy()
    rest[models] = False
    return rest
