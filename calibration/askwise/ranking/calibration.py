"""The saved calibration, which rates a model that has no human votes."""

import math
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.special import stdtrit

from askwise.conformal.quantile import check_alpha, conformal_rank, conformal_threshold, least_sample
from askwise.errors import InputError, warn
from askwise.io.files import Record, SavedFile
from askwise.io.limits import MAX_RESAMPLES
from askwise.ranking.anchors import Newcomer
from askwise.ranking.battles import Battles, listed
from askwise.ranking.bradley_terry import ELO_MEAN, ELO_SCALE
from askwise.ranking.choice import Method, target_of

EXCHANGEABILITY = (
    "This assumes that a new model could as well have been one of the calibration models (exchangeability). That is "
    "not so for a new model family, for new prompts or episodes, or for the checkpoints of one training run."
)
SIMULATED = "The reference votes are simulated: no person voted, so 'human' stands for that simulated reference."


@dataclass(frozen=True)
class Rating:
    """One model's rating, in Elo.

    Attributes:
        model: The model's name.
        elo: Its rating from the judge, on the human scale if there are votes to calibrate it.
        se: The standard error of that rating.
        low: The lower end of the interval for its human Elo. It is infinite where nothing can be said.
        high: The upper end of that interval.
        battles: The number of battles that the rating rests on.
        role: "held-out", "new", "anchor" or "uncalibrated".
        method: How it was rated.
        human_elo: Its rating from the human votes, if it has any.
    """

    model: str
    elo: float
    se: float
    low: float
    high: float
    battles: int
    role: str
    method: Method
    human_elo: float | None = None


class Score(Record):
    """A calibration model's |judge Elo - human Elo| / SE."""

    score: float = Field(ge=0)
    battles: int = Field(ge=1)


def margin(scores: Collection[Score], alpha: float, battles: int) -> float:
    """Half the width of an interval, in standard errors, for a model with so many battles.

    The judge's bias does not shrink with more battles, while the standard error does. So a model with more battles than
    is usual among the calibration's is given, for each of their scores, the error that it would have had with that
    one's battles. With fewer than any of them, its standard error is itself uncertain, which Student's t allows for.
    """
    if not scores:
        return math.inf
    values = np.array([one.score for one in scores])
    theirs = np.array([one.battles for one in scores])
    if battles > np.median(theirs):
        values = values * np.sqrt(np.maximum(battles / theirs, 1))
    if battles < theirs.min():
        values = values * _students_width(battles, alpha) / _students_width(int(theirs.min()), alpha)
    return conformal_threshold(values, alpha)


def _students_width(count: int, alpha: float) -> float:
    freedom = max(count - 1, 1)
    return float(stdtrit(freedom, 1 - alpha / 2) * math.sqrt(count / freedom))


class RankCalibration(SavedFile):
    """What is needed to rate a new model that has no human votes, from its battles against the anchors.

    Attributes:
        format: Names the kind of file.
        version: The version of that format.
        method: How a new model is rated.
        beta: Turns a gap in the judge's scores into a chance of winning.
        slope: Rescales the judge's ratings to the human scale.
        anchors: Each anchor's Elo from the judge, before the slope.
        scores: Each calibration model's conformal score.
        alpha: The share of new models whose interval may miss.
        exact: Whether the calibration models were kept apart from everything that was fitted.
        resamples: The number of bootstrap resamples behind a standard error.
        judge: The judge's name. Battles that name another judge are refused.
        lower_is_better: Whether a lower score is the better one, in later files too.
        mean_gap: The mean gap in the judge's scores, by which another scale is noticed.
        simulated_votes: Whether a metric stood in for the human votes.
        judge_a_wins: The verdict, 1 or 0, that means A wins. Verdicts without scores cannot be checked for their
            direction.
    """

    format: str = "askwise.ranking"
    version: int = 1
    method: Method
    beta: float = Field(ge=0)
    slope: float = Field(gt=0)
    anchors: dict[str, Annotated[float, Field(gt=-1e6, lt=1e6)]] = Field(min_length=2)
    scores: dict[str, Score]
    alpha: float = Field(gt=0, lt=1)
    exact: bool
    resamples: int = Field(ge=2, le=MAX_RESAMPLES)
    judge: str | None
    lower_is_better: bool
    mean_gap: float | None = Field(ge=0)
    simulated_votes: bool
    judge_a_wins: Literal[0, 1] = 1

    def quantile(self, alpha: float | None = None) -> float:
        """The conformal quantile of the scores at `alpha`, or by default at the calibration's own."""
        return conformal_threshold(np.array([one.score for one in self.scores.values()]), alpha or self.alpha)

    def level(self, alpha: float | None = None) -> float:
        """The share of new models that the intervals at `alpha` are stated to hold.

        Held-out scores are not quite exchangeable with a new model's, since each model helped to rate the others. On
        real judges that costs about half a rank, so approximate intervals state the level of one rank less.
        """
        alpha, count = alpha or self.alpha, len(self.scores)
        allowed = math.floor((conformal_rank(count, alpha) - 1) / (count + 1) * 100 + 1e-9) / 100
        return round(1 - alpha, 12) if self.exact else min(round(1 - alpha, 12), allowed)

    def statement(self, alpha: float | None = None) -> str:
        """What the intervals at `alpha` promise, in words."""
        alpha, count = alpha or self.alpha, len(self.scores)
        if math.isinf(self.quantile(alpha)):
            return (
                f"The intervals are infinite: alpha {alpha:g} needs {least_sample(alpha)} calibration models with "
                f"human votes, and there are {count}. Add models, or raise alpha."
            )
        claim = f"The intervals hold the human Elo of {100 * self.level(alpha):g}% of new models."
        if self.exact:
            return f"{claim}\nThey are exact, since the {count} calibration models had no part in any fitting."
        return (
            f"{claim}\nThey are approximate, since the {count} calibration models also helped to rate each other. "
            f"That level allows for it. With --exact the level is {100 * (1 - alpha):g}%, which takes more models."
        )

    def rate(self, battles: Battles, alpha: float | None = None, seed: int = 0) -> list[Rating]:
        """Rate each model that is new to the calibration, best first.

        Args:
            battles: Judged battles of the new models against the anchors.
            alpha: Overrides the calibration's alpha.
            seed: Seeds the bootstrap.
        """
        if alpha is not None:
            check_alpha(alpha)
        self._check_judge(battles)
        new = [name for name in battles.models if name not in self.anchors and name not in self.scores]
        if not new:
            raise InputError(f"{battles.source}: every model in it is already in the calibration. Add a new one.")
        ratings = self.rate_models(battles, new, alpha, seed)
        if not ratings:
            raise InputError(
                f"{battles.source}: no new model has a judged battle against an anchor: {listed([*self.anchors])}."
            )
        return sorted(ratings, key=lambda rating: -rating.elo)

    def rate_models(self, battles: Battles, names: list[str], alpha: float | None, seed: int) -> list[Rating]:
        """Rate only the models with these `names`. `battles`, `alpha` and `seed` are as for `rate`."""
        members = np.isin(battles.models, list(self.anchors))
        anchors = (np.array([self.anchors[m] for m in battles.models if m in self.anchors]) - ELO_MEAN) / ELO_SCALE
        ratings = []
        for name in names:
            newcomer = Newcomer(battles, battles.models.index(name), members)
            if not len(newcomer):
                warn(
                    f"{name} has no judged battle against an anchor, so it has no rating on the human scale.", "unrated"
                )
                continue
            theta, error = newcomer.rate(
                target_of(self.method), self.beta, anchors, self.resamples, model_rng(seed, name)
            )
            elo, se = ELO_MEAN + ELO_SCALE * self.slope * theta, ELO_SCALE * self.slope * error
            half = se * margin(self.scores.values(), alpha or self.alpha, len(newcomer))
            low, high = elo - half, elo + half
            ratings.append(Rating(name, elo, se, low, high, len(newcomer), "new", self.method))
        return ratings

    def _check_judge(self, battles: Battles) -> None:
        if self.judge and battles.judge and self.judge != battles.judge:
            raise InputError(
                f"{battles.source}: its judge is {battles.judge}, and the calibration's is {self.judge}. Use the same."
            )
        if target_of(self.method) == "hard":
            return
        if (gap := mean_gap(battles)) is None:
            raise InputError(
                f"{battles.source}: has no scores, and the calibration's method, {self.method}, needs them."
            )
        if self.mean_gap and not 0.25 < gap / self.mean_gap < 4:
            warn(
                f"{battles.source}: scores differ by {gap:.3g} on average, and the calibration's by "
                f"{self.mean_gap:.3g}. Check that the judge and its scale are the same.",
                "other_scale",
            )


def mean_gap(battles: Battles) -> float | None:
    """The mean size of the gaps in the judge's scores, or None if it gave only verdicts."""
    return None if battles.gap is None else float(np.nanmean(np.abs(battles.gap)))


def model_rng(seed: int, name: str) -> np.random.Generator:
    """Random numbers for one model, so that its resamples do not depend on which others are rated with it."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])
