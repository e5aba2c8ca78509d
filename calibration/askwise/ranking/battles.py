"""Battles between models, checked and held as columns."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr

from askwise.errors import InputError, warn

_COLUMNS = ("a", "b", "gap", "verdict", "human", "item", "length_gap", "own")


@dataclass(frozen=True)
class Battles:
    """Comparisons between pairs of models. Get them from `read_battles`, `battles_from_rollouts` or `from_columns`.

    Each array has one entry for each battle. A vote is 1 where A wins, 0 where B wins, 0.5 for a tie, and NaN for none.

    Attributes:
        models: The models' names.
        a: The first model, as an index into `models`.
        b: The second model.
        gap: The judge's score of A minus its score of B. It is None if the judge gave only verdicts.
        verdict: The judge's vote, which is NaN exactly where the battle was not judged.
        human: The human vote.
        item: The prompt or the episode. Battles on one item are not independent, and are resampled together.
        length_gap: The length of A's answer minus the length of B's.
        own: 1 where only A is of the judge's family, and -1 where only B is.
        positional: Whether the judge saw A before B.
        judge: The judge's name.
        lower_is_better: Whether that was so of the scores as they were given. `gap` is already turned round.
        simulated_votes: Whether a metric stands in for the human votes.
        source: What messages call the battles.
    """

    models: tuple[str, ...]
    a: np.ndarray
    b: np.ndarray
    gap: np.ndarray | None
    verdict: np.ndarray
    human: np.ndarray
    item: np.ndarray | None = None
    length_gap: np.ndarray | None = None
    own: np.ndarray | None = None
    positional: bool = True
    judge: str | None = None
    lower_is_better: bool = False
    simulated_votes: bool = False
    source: str = "battles"

    def __len__(self) -> int:
        return len(self.a)

    @classmethod
    def from_columns(
        cls,
        model_a: Sequence[str],
        model_b: Sequence[str],
        *,
        gap: ArrayLike | None = None,
        verdict: ArrayLike | None = None,
        human: ArrayLike | None = None,
        item: Sequence[Any] | None = None,
        length_gap: ArrayLike | None = None,
        own: ArrayLike | None = None,
        positional: bool = True,
        judge: str | None = None,
        lower_is_better: bool = False,
        simulated_votes: bool = False,
        source: str = "battles",
    ) -> "Battles":
        """Check and collect battles from columns of equal length.

        Args:
            model_a: The name of each battle's first model.
            model_b: The name of its second.
            gap: The judge's score of A minus its score of B.
            verdict: The judge's vote. Where it is missing, the sign of `gap` decides.
            human: The human vote.
            item: The prompt or the episode that the battle was on.
            length_gap: The length of A's answer minus the length of B's.
            own: 1 where only A is of the judge's family, and -1 where only B is.
            positional: Whether the judge saw A before B.
            judge: The judge's name.
            lower_is_better: Whether a lower score is the better one.
            simulated_votes: Whether a metric stands in for the human votes.
            source: What messages call the battles.
        """
        count = len(model_a)
        given = {"gap": gap, "verdict": verdict, "human": human, "length_gap": length_gap, "own": own}
        numbers = {name: np.asarray(column, dtype=float) for name, column in given.items() if column is not None}
        if {len(model_b), *map(len, numbers.values()), count if item is None else len(item)} != {count}:
            raise InputError(f"{source}: the columns differ in length.")
        if gap is None and verdict is None:
            raise InputError(f"{source}: there is nothing from a judge. Give its scores, its verdicts or both.")
        for name, column in numbers.items():
            if np.isinf(column).any() or (name in ("verdict", "human") and (np.abs(column - 0.5) > 0.5).any()):
                raise InputError(f"{source}: {name} is out of range. Scores are finite, and votes lie from 0 to 1.")
        gaps, verdicts = numbers.get("gap"), numbers.get("verdict", np.full(count, np.nan))
        if gaps is not None:
            gaps = -gaps if lower_is_better else gaps
            verdicts = np.where(np.isnan(verdicts) | np.isnan(gaps), vote_by_sign(gaps), verdicts)
        names, items = sorted({*model_a, *model_b}), [] if item is None else list(dict.fromkeys(item))
        a, b = (_indices(side, names) for side in (model_a, model_b))
        battles = cls(
            tuple(map(str, names)),
            a,
            b,
            gaps,
            verdicts,
            numbers.get("human", np.full(count, np.nan)),
            _indices(item, items) if item is not None and len(items) > 1 else None,
            numbers.get("length_gap"),
            numbers.get("own"),
            positional,
            judge,
            lower_is_better,
            simulated_votes,
            source,
        )
        return _checked(battles)

    def where(self, keep: np.ndarray) -> "Battles":
        """The battles in the mask `keep`, with only the models that are still in one."""
        kept: dict[str, Any] = {name: column[keep] for name in _COLUMNS if (column := getattr(self, name)) is not None}
        present = np.union1d(kept["a"], kept["b"])
        kept |= {side: np.searchsorted(present, kept[side]) for side in "ab"}
        return replace(self, models=tuple(self.models[index] for index in present), **kept)

    def involving(self, names: Sequence[str]) -> np.ndarray:
        """A mask of the battles in which any of these `names` takes part."""
        if unknown := sorted({*names} - {*self.models}):
            raise InputError(f"{self.source}: has no model {unknown[0]!r}. It has {listed(self.models)}.")
        named = np.isin(self.models, list(names))
        return named[self.a] | named[self.b]

    def without_votes_on(self, names: Sequence[str]) -> "Battles":
        """A copy that has no human votes on the battles of the models with these `names`."""
        return replace(self, human=np.where(self.involving(names), np.nan, self.human))


def vote_by_sign(gap: np.ndarray) -> np.ndarray:
    """The vote that each gap in scores stands for."""
    return (np.sign(gap) + 1) / 2


def listed(names: Sequence[str], most: int = 6) -> str:
    """The first few names as text, with a count of the others."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _indices(values: Sequence[Any], names: Sequence[Any]) -> np.ndarray:
    index = {name: number for number, name in enumerate(names)}
    return np.fromiter(map(index.__getitem__, values), np.intp, len(values))


def _checked(battles: Battles) -> Battles:
    source = battles.source
    mirrored, unjudged = battles.a == battles.b, np.isnan(battles.verdict)
    if (mirrored | unjudged).all():
        raise InputError(f"{source}: has no judged battle between two different models.")
    if mirrored.any():
        warn(
            f"{source}: battles of a model against itself say nothing and are left out: {mirrored.sum()} of them.",
            "self_battles",
        )
        battles = battles.where(~mirrored)
    if missing := int((unjudged & ~mirrored).sum()):
        warn(
            f"{source}: the judge's score is missing in {missing} of {len(battles)} battles. Only votes count there.",
            "missing_scores",
        )
    spellings: dict[str, str] = {}
    for name in battles.models:
        plain = unicodedata.normalize("NFKC", name).casefold().strip(" .")
        if (other := spellings.setdefault(plain, name)) != name:
            warn(
                f"{source}: {other!r} and {name!r} are rated as two models. If they are one, spell them alike.",
                "similar_names",
            )
    _check_directions(battles)
    return battles


def _check_directions(battles: Battles) -> None:
    """Stop where one column runs against another by more than chance, in a one-sided sign test at 1%."""
    if battles.gap is None:
        checks = [("human votes", battles.human, "verdicts", battles.verdict - 0.5, "--a-wins 0 --judge-a-wins 1")]
    else:
        checks = [
            ("human votes", battles.human, "scores", battles.gap, "--a-wins 0"),
            ("judge's verdicts", battles.verdict, "scores", battles.gap, "--judge-a-wins 0, and otherwise 1"),
        ]
    for what, votes, against, gap, option in checks:
        product = (votes - 0.5) * np.sign(gap)
        agree, disagree = int((product > 0).sum()), int((product < 0).sum())
        if disagree <= agree:
            continue
        found = f"{battles.source}: the {what} run against the judge's {against} in {disagree} of {agree + disagree}"
        if bdtr(agree, agree + disagree, 0.5) > 0.01:
            warn(f"{found} decided battles. That may be chance; check that they are not flipped.", "flipped_labels")
            continue
        mends = [f"If 0 means that A wins, give {option}."]
        if not battles.positional:
            mends = ["If they are, give --human-lower-is-better for human scores, or --a-wins 0 for numeric votes."]
        mends += ["If the judge's lower score is the better one, give --lower-is-better."] * (against == "scores")
        raise InputError(f"{found} decided battles, so they look flipped. {' '.join(mends)}")
