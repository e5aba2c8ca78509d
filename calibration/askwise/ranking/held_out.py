"""Which models rate which: leaving one model out, or one split into anchors and calibration models."""

from dataclasses import dataclass

import numpy as np

from askwise.errors import InputError
from askwise.ranking.anchors import Fold, Strengths, Tally
from askwise.ranking.choice import METHODS, Choice, Method, choose, target_of

_ONE_BY_ONE, _GROUPS = 30, 10  # above 30 models, choices leave out a tenth of them at a time


@dataclass(frozen=True)
class HeldOut:
    """A model with votes, rated by a fold and a choice that saw none of its battles."""

    model: int
    fold: Fold
    choice: Choice
    strengths: dict[str, float]  # human, hard and soft

    def residual(self, method: Method) -> float:
        return self.choice.slopes[method] * self.strengths[target_of(method)] - self.strengths["human"]


class Folds:
    def __init__(self, tally: Tally, allowed: tuple[Method, ...]) -> None:
        self._tally, self._allowed = tally, allowed
        self._fitted: dict[bytes, tuple[Fold, Strengths] | None] = {}

    def _fit(self, members: np.ndarray) -> tuple[Fold, Strengths] | None:
        if (key := members.tobytes()) not in self._fitted:
            self._fitted[key] = self._tally.fold(members) if self._tally.connects(members) else None
        return self._fitted[key]

    def choose(self, members: np.ndarray) -> Choice:
        """Choose by leaving out each member in turn. No battle of any other model plays a part."""
        strengths = np.full((3, len(members)), np.nan)
        for model in np.flatnonzero(members):
            if fitted := self._fit(_without(members, model)):
                strengths[:, model] = np.array(fitted[1])[:, model]
        return choose(Strengths(*strengths), self._allowed)

    def _held_out(self, model: np.integer, members: np.ndarray, choice: Choice) -> list[HeldOut]:
        """Nothing for a model that the others need to stay connected, such as a baseline that all of them meet."""
        fitted = self._fit(members)
        if not fitted or np.isnan(fitted[1].human[model]):
            return []
        strengths = {name: float(column[model]) for name, column in fitted[1]._asdict().items()}
        return [HeldOut(int(model), fitted[0], choice, strengths)]

    def leave_one_out(self, voted: np.ndarray, rng: np.random.Generator) -> list[HeldOut]:
        models = np.flatnonzero(voted)
        models = models[[self._fit(_without(voted, model)) is not None for model in models]]
        groups = models[:, None] if len(models) <= _ONE_BY_ONE else np.array_split(rng.permutation(models), _GROUPS)
        learns = self._allowed not in (METHODS[:1], METHODS[1:2])
        held = []
        for group in groups:
            choice = self.choose(_without(voted, group)) if learns else self.choose(np.zeros_like(voted))
            for model in group:
                held += self._held_out(model, _without(voted, model), choice)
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
