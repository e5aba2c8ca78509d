"""Bradley-Terry ratings and beta, by Newton's method on sums over battles."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit

ELO_MEAN, ELO_SCALE = 1500.0, 400 / math.log(10)
RIDGE = 0.01  # the loss is summed cross-entropy + RIDGE / 2 * |theta|^2, which keeps an undefeated model finite
_STEEPEST = 100.0  # beta times the mean score gap, where scores predict every vote and the likelihood has no peak
_TOLERANCE, _MOST_STEPS = 1e-7, 200
_DENSE = 150  # models, above which a Newton step is found by conjugate gradients, at a cost linear in the battles


class Pairs(NamedTuple):
    """Battles summed by pair of models. A pair may come more than once."""

    size: int  # the number of models
    a: np.ndarray
    b: np.ndarray
    won: np.ndarray  # A's summed share
    games: np.ndarray

    def among(self, members: np.ndarray) -> "Pairs":
        """The battles among these members, who are numbered again from 0."""
        kept, numbers = np.flatnonzero(members[self.a] & members[self.b]), members.cumsum() - 1
        return Pairs(int(members.sum()), numbers[self.a[kept]], numbers[self.b[kept]], self.won[kept], self.games[kept])

    def matrix(self) -> np.ndarray:
        """A matrix that holds, at [i, j], i's summed share of its battles with j."""
        cells = np.concatenate([self.a * self.size + self.b, self.b * self.size + self.a])
        shares = np.concatenate([self.won, np.maximum(self.games - self.won, 0)])
        return np.bincount(cells, shares, self.size**2).astype(float).reshape(self.size, self.size)


def _damping(reach: np.ndarray) -> np.ndarray:
    """The share of a Newton step that is sure to lower a logistic loss, if it moves no logit by over `reach`.

    log(1 + r) / r, from generalised self-concordance (Sun and Tran-Dinh 2019). No line search is needed.
    """
    reach = np.maximum(reach, 1e-12)
    return np.log1p(reach) / reach


def fit(wins: np.ndarray) -> np.ndarray:
    """Fit mean-centred strengths. `wins[i, j]` is i's summed share of its battles with j."""
    a, b = np.nonzero(np.triu(wins + wins.T, 1))
    return fit_pairs(Pairs(len(wins), a, b, wins[a, b], wins[a, b] + wins[b, a]))


def fit_pairs(pairs: Pairs, start: np.ndarray | None = None) -> np.ndarray:
    """Fit mean-centred strengths to summed battles, from the strengths `start` if they are given."""
    size, a, b, won, games = pairs
    theta = np.zeros(size) if start is None else start.copy()
    for _ in range(_MOST_STEPS):
        p = expit(theta[a] - theta[b])
        surprise, curvature = won - games * p, games * p * (1 - p)
        gradient = np.bincount(a, surprise, size) - np.bincount(b, surprise, size) - RIDGE * theta
        diagonal = np.bincount(a, curvature, size) + np.bincount(b, curvature, size) + RIDGE
        if size <= _DENSE:
            between = np.bincount(a * size + b, curvature, size * size).reshape(size, size)
            step = np.linalg.solve(np.diag(diagonal) - between - between.T, gradient)
        else:
            step = _solve(diagonal, sparse.coo_array((curvature, (a, b)), shape=(size, size)), gradient)
        reach = np.ptp(step)
        theta += step * _damping(reach)
        if reach < _TOLERANCE:
            break
    return theta - theta.mean()


def _solve(diagonal: np.ndarray, between: sparse.coo_array, gradient: np.ndarray) -> np.ndarray:
    """The step is centred, as the exact one is. Stiffening that direction, which only the ridge holds, saves rounds."""
    turned, stiffness = between.T, diagonal.mean()
    hessian = LinearOperator(
        between.shape, lambda x: diagonal * x - between @ x - turned @ x + stiffness * x.mean(), dtype=float
    )
    jacobi = LinearOperator(between.shape, lambda x: x / diagonal, dtype=float)
    step = cg(hessian, gradient, M=jacobi, atol=1e-4 * float(np.linalg.norm(gradient)))[0]
    return step - step.mean()


def fit_newcomers(pairs: Pairs, strengths: np.ndarray) -> np.ndarray:
    """The strength of each model that is an A, against its Bs at these fixed `strengths`."""
    size, a, b, won, games = pairs
    theta, opponents = np.zeros(size), strengths[b]
    for _ in range(_MOST_STEPS):
        p = expit(theta[a] - opponents)
        step = (np.bincount(a, won - games * p, size) - RIDGE * theta) / (
            np.bincount(a, games * p * (1 - p), size) + RIDGE
        )
        theta += step * _damping(np.abs(step))
        if np.abs(step).max() < _TOLERANCE:
            break
    return theta


def fit_newcomer(won: np.ndarray, games: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """One model's strength in each of many resamples, from its total `won` in `games[..., j]` battles with anchor j."""
    theta = np.zeros(np.shape(won))
    for _ in range(_MOST_STEPS):
        p = expit(theta[..., None] - anchors)
        step = (won - (games * p).sum(-1) - RIDGE * theta) / ((games * p * (1 - p)).sum(-1) + RIDGE)
        theta = theta + step * _damping(np.abs(step))
        if np.abs(step).max() < _TOLERANCE:
            break
    return theta


def fit_beta(gaps: np.ndarray, won: np.ndarray, votes: np.ndarray) -> float:
    """Maximum likelihood for P(A wins) = sigmoid(beta * gap), where A `won` so many of the `votes` at each gap.

    It is 0 where the scores do not predict the votes.
    """
    size = float(votes @ np.abs(gaps))
    if size <= 0:
        return 0.0
    unit = size / votes.sum()
    scaled = gaps / unit
    observed, weights = won @ scaled, votes * scaled

    def slope(beta: float) -> float:
        return float(observed - weights @ expit(beta * scaled))

    if slope(0) <= 1e-9:
        return 0.0
    return (_STEEPEST if slope(_STEEPEST) >= -1e-9 else brentq(slope, 0, _STEEPEST, xtol=1e-9)) / unit


def resampled_counts(size: int, resamples: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """How often each of `size` units is drawn, in each bootstrap resample."""
    for _ in range(resamples):
        yield np.bincount(rng.integers(size, size=size), minlength=size).astype(float)


def fit_with_errors(
    a: np.ndarray, b: np.ndarray, targets: np.ndarray, item: np.ndarray | None, resamples: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """All models' strengths together, and their standard errors over resamples of the items or else the battles."""
    size = int(max(a.max(), b.max())) + 1
    pair, games = a * size + b, np.ones(len(a))
    if item is None and np.isin(targets, (0, 0.5, 1)).all():
        # Battles with the same models and outcome are interchangeable, so it is enough to draw their counts.
        cells, counts = np.unique(3 * pair + (2 * targets).astype(int), return_counts=True)
        pair, targets, games, unit = cells // 3, cells % 3 / 2, np.ones(len(cells)), np.arange(len(cells))
        draws: Iterator[np.ndarray] = (rng.multinomial(len(a), counts / len(a)) for _ in range(resamples))
    else:
        unit = np.arange(len(a)) if item is None else np.unique(item, return_inverse=True)[1]
        counts = np.ones(unit.max() + 1)
        draws = resampled_counts(len(counts), resamples, rng)
    met, row = np.unique(pair, return_inverse=True)
    won, played = (
        sparse.csc_array((values, (row, unit)), shape=(len(met), len(counts))) for values in (targets, games)
    )
    sides = met // size, met % size
    theta = fit_pairs(Pairs(size, *sides, won @ counts, played @ counts))
    resampled = [fit_pairs(Pairs(size, *sides, won @ draw, played @ draw), theta) for draw in draws]
    return theta, np.std(resampled, axis=0, ddof=1)
