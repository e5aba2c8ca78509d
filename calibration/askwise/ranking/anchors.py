"""Ratings fitted on some of the models, and newcomers rated against them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from askwise.ranking.battles import Battles
from askwise.ranking.bradley_terry import (
    ELO_SCALE,
    RIDGE,
    Pairs,
    fit_beta,
    fit_newcomer,
    fit_newcomers,
    fit_pairs,
    resampled_counts,
)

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
        judged, voted = ~np.isnan(battles.verdict), ~np.isnan(battles.human)
        self._judged, pair = _summed(battles, judged, battles.verdict)
        self._voted = _summed(battles, voted, battles.human)[0]
        self.hard, self.human = self._judged.matrix(), self._voted.matrix()

        gaps = np.zeros(judged.sum()) if battles.gap is None else battles.gap[judged]
        if len(np.unique(gaps)) > _MOST_GAPS:
            mantissa, exponent = np.frexp(gaps)
            gaps = np.ldexp(np.round(mantissa * 512) / 512, exponent)  # moves no target by more than 0.0005
        self._gaps, level = np.unique(gaps, return_inverse=True)
        human, shape = battles.human[judged], (len(self._judged.a), len(self._gaps))
        self._by_gap = sparse.csr_array((np.ones(len(pair)), (pair, level)), shape=shape)
        decided = np.abs(human - 0.5) > 0
        cells = (level[decided], pair[decided])
        self._won = sparse.csr_array((human[decided], cells), shape=shape[::-1])
        self._votes = sparse.csr_array((np.ones(decided.sum()), cells), shape=shape[::-1])

    def beta(self, members: np.ndarray) -> float:
        """The beta that fits the battles among these members, unless one was given."""
        if self._beta is not None:
            return self._beta
        among = (members[self._judged.a] & members[self._judged.b]).astype(float)
        return fit_beta(self._gaps, self._won @ among, self._votes @ among)

    def connects(self, members: np.ndarray) -> bool:
        """Whether both votes and judged battles join the members into one group."""
        return members.sum() > 1 and all(_joined(pairs.among(members)) for pairs in (self._voted, self._judged))

    def fold(self, members: np.ndarray) -> tuple[Fold, Strengths]:
        """The members' fold, and against it the strength of every model as a newcomer.

        That is NaN for a member, and for a model that lacks votes or judged battles against the members.
        """
        beta = self.beta(members)
        kinds = (self._voted, self._judged, self._judged._replace(won=self._by_gap @ expit(beta * self._gaps)))
        anchors, newcomers, strengths = [], np.full((3, self._size), np.nan), np.zeros(self._size)
        for row, pairs in zip(newcomers, kinds, strict=True):
            anchors.append(fit_pairs(pairs.among(members)))
            strengths[members] = anchors[-1]
            across = _across(pairs, members)
            row[across.a] = fit_newcomers(across, strengths)[across.a]
        newcomers[:, np.isnan(newcomers).any(axis=0)] = np.nan
        return Fold(members, beta, Strengths(*anchors)), Strengths(*newcomers)


def _summed(battles: Battles, rows: np.ndarray, shares: np.ndarray) -> tuple[Pairs, np.ndarray]:
    """Sum these battles by pair of models. It also returns each battle's pair."""
    size = len(battles.models)
    met, pair = np.unique(battles.a[rows] * size + battles.b[rows], return_inverse=True)
    won, games = (np.bincount(pair, weights, len(met)).astype(float) for weights in (shares[rows], None))
    return Pairs(size, met // size, met % size, won, games), pair


def _joined(pairs: Pairs) -> bool:
    starts = np.searchsorted(pairs.a, np.arange(pairs.size + 1))  # they are in order
    graph = sparse.csr_array((pairs.games, pairs.b, starts), shape=(pairs.size, pairs.size))
    return bool(connected_components(graph, directed=False, return_labels=False) == 1)


def _across(pairs: Pairs, members: np.ndarray) -> Pairs:
    """The battles of other models against the members, with the member as B."""
    size, a, b, won, games = pairs
    rows = np.flatnonzero(members[a] != members[b])
    a, b, won, games, turned = a[rows], b[rows], won[rows], games[rows], members[a[rows]]
    return Pairs(size, np.where(turned, b, a), np.where(turned, a, b), np.where(turned, games - won, won), games)


class Newcomer:
    """One model's judged battles against a set of anchors, from its own side."""

    def __init__(self, battles: Battles, model: int, members: np.ndarray) -> None:
        rows = np.flatnonzero((battles.a == model) | (battles.b == model))
        rows = rows[members[battles.a[rows] + battles.b[rows] - model] & ~np.isnan(battles.verdict[rows])]
        first = battles.a[rows] == model
        opponents = (np.cumsum(members) - 1)[battles.a[rows] + battles.b[rows] - model]
        self._met, self._opponent = np.unique(opponents, return_inverse=True)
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
        """The model's strength, and its standard error by the bootstrap."""
        targets, units, anchors = self._targets(target, beta), int(self._unit.max()) + 1, anchors[self._met]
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
        games = np.array([np.bincount(row, minlength=len(self._met)) for row in self._opponent[samples]])
        return fit_newcomer(self._targets(target, beta)[samples].sum(1), games, anchors[self._met])
