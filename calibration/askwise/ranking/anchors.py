"""Ratings fitted on some of the models, and newcomers rated against them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from askwise.ranking.battles import Battles
from askwise.ranking.bradley_terry import ELO_SCALE, RIDGE, fit, fit_beta, fit_newcomer, resampled_counts, win_matrix

Target = Literal["hard", "soft"]
TARGETS: tuple[Target, ...] = ("hard", "soft")
_MOST_GAPS = 10_000
_LEAST_ERROR = 0.1 / ELO_SCALE  # a conformal score divides by the standard error


class Strengths(NamedTuple):
    """Bradley-Terry strengths of the same models by each kind of vote."""

    human: np.ndarray
    hard: np.ndarray
    soft: np.ndarray


@dataclass(frozen=True)
class Fold:
    """What a set of anchor models gives, from the battles among themselves alone."""

    members: np.ndarray  # a mask over all models
    beta: float
    strengths: Strengths  # of the members


def components(wins: np.ndarray) -> np.ndarray:
    """For each model, the number of the group that battles connect it to."""
    return connected_components(sparse.csr_array(wins + wins.T > 0), directed=False)[1]


class Tally:
    """Battles summed by pair of models and by score gap, so that a fold costs little however many there are."""

    def __init__(self, battles: Battles, beta: float | None = None) -> None:
        self._size, self._beta = len(battles.models), beta
        pair = battles.a * self._size + battles.b
        judged, voted = ~np.isnan(battles.verdict), ~np.isnan(battles.human)
        self._games = self._sum(pair[judged])
        self.hard = win_matrix(self._sum(pair[judged], battles.verdict[judged]), self._games)
        self.human = win_matrix(self._sum(pair[voted], battles.human[voted]), self._sum(pair[voted]))

        gaps = np.zeros(judged.sum()) if battles.gap is None else battles.gap[judged]
        if len(np.unique(gaps)) > _MOST_GAPS:
            mantissa, exponent = np.frexp(gaps)
            gaps = np.ldexp(np.round(mantissa * 512) / 512, exponent)  # moves no target by more than 0.0005
        self._gaps, level = np.unique(gaps, return_inverse=True)
        pair, human, shape = pair[judged], battles.human[judged], (self._size**2, len(self._gaps))
        self._by_gap = sparse.csr_array((np.ones(len(pair)), (pair, level)), shape=shape)
        decided = np.abs(human - 0.5) > 0
        cells = (level[decided], pair[decided])
        self._won = sparse.csr_array((human[decided], cells), shape=shape[::-1])
        self._votes = sparse.csr_array((np.ones(decided.sum()), cells), shape=shape[::-1])

    def _sum(self, pair: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(pair, weights, self._size**2).astype(float)

    def beta(self, members: np.ndarray) -> float:
        if self._beta is not None:
            return self._beta
        among = np.outer(members, members).ravel().astype(float)
        return fit_beta(self._gaps, self._won @ among, self._votes @ among)

    def _wins(self, beta: float) -> tuple[np.ndarray, ...]:
        return self.human, self.hard, win_matrix(self._by_gap @ expit(beta * self._gaps), self._games)

    def connects(self, members: np.ndarray) -> bool:
        """Whether both votes and judged battles join the members into one group."""
        among = np.ix_(members, members)
        return members.sum() > 1 and not any(components(wins[among]).any() for wins in (self.human, self.hard))

    def meets(self, members: np.ndarray) -> np.ndarray:
        """The other models that have both votes and judged battles against the members."""
        human, hard = ((wins + wins.T)[:, members].any(1) for wins in (self.human, self.hard))
        return human & hard & ~members

    def fold(self, members: np.ndarray) -> tuple[Fold, Strengths]:
        """The members' fold, and against it the strength of every model as a newcomer (NaN if it cannot be one)."""
        beta, among, others = self.beta(members), np.ix_(members, members), self.meets(members)
        across = np.ix_(others, members)
        anchors, newcomers = [], np.full((3, self._size), np.nan)
        for row, wins in zip(newcomers, self._wins(beta), strict=True):
            anchors.append(fit(wins[among]))
            if others.any():
                row[others] = fit_newcomer(wins[across].sum(1), wins[across] + wins.T[across], anchors[-1])
        return Fold(members, beta, Strengths(*anchors)), Strengths(*newcomers)


class Newcomer:
    """One model's judged battles against a set of anchors, from its own side."""

    def __init__(self, battles: Battles, model: int, members: np.ndarray) -> None:
        rows = np.flatnonzero((battles.a == model) | (battles.b == model))
        rows = rows[members[battles.a[rows] + battles.b[rows] - model] & ~np.isnan(battles.verdict[rows])]
        first = battles.a[rows] == model
        self._opponent = (np.cumsum(members) - 1)[battles.a[rows] + battles.b[rows] - model]
        self._verdict = np.where(first, battles.verdict[rows], 1 - battles.verdict[rows])
        self._gap = np.zeros(len(rows)) if battles.gap is None else np.where(first, 1, -1) * battles.gap[rows]
        items = np.arange(len(rows)) if battles.item is None else battles.item[rows]
        self._unit = np.unique(items, return_inverse=True)[1]

    def __len__(self) -> int:
        return len(self._unit)

    def _targets(self, target: Target, beta: float) -> np.ndarray:
        return self._verdict if target == "hard" else expit(beta * self._gap)

    def rate(
        self, target: Target, beta: float, anchors: np.ndarray, resamples: int, rng: np.random.Generator
    ) -> tuple[float, float]:
        """The strength, and its standard error by the bootstrap."""
        targets, units = self._targets(target, beta), int(self._unit.max()) + 1
        won = np.bincount(self._unit, targets)
        games = sparse.csc_array((np.ones(len(self)), (self._opponent, self._unit)), shape=(len(anchors), units))
        played = games @ np.ones(units)
        theta = float(fit_newcomer(won.sum(), played, anchors))
        if units < 2 or np.ptp(targets) < 1e-6:
            # Every resample of an unbroken record looks the same, so take the likelihood's curvature instead.
            p = expit(theta - anchors)
            return theta, float(played @ (p * (1 - p)) + RIDGE) ** -0.5
        drawn = [(won @ counts, games @ counts) for counts in resampled_counts(units, resamples, rng)]
        wins, plays = map(np.array, zip(*drawn, strict=True))
        return theta, max(float(fit_newcomer(wins, plays, anchors).std(ddof=1)), _LEAST_ERROR)

    def rate_from_few(self, target: Target, beta: float, anchors: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """The strength from each row of `samples`, which holds positions among its battles."""
        games = np.array([np.bincount(row, minlength=len(anchors)) for row in self._opponent[samples]])
        return fit_newcomer(self._targets(target, beta)[samples].sum(1), games, anchors)
