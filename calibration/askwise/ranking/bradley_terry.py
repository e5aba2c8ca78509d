"""Bradley-Terry ratings and beta, by Newton's method on sums over battles."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import expit

ELO_MEAN, ELO_SCALE = 1500.0, 400 / math.log(10)
RIDGE = 0.01  # the loss is summed cross-entropy + RIDGE / 2 * |theta|^2, which keeps an undefeated model finite
_STEEPEST = 100.0  # beta times the mean score gap, where scores predict every vote and the likelihood has no peak
_TOLERANCE, _MOST_STEPS = 1e-7, 200


def _damping(reach: np.ndarray) -> np.ndarray:
    """The share of a Newton step that is sure to lower a logistic loss, if it moves no logit by over `reach`.

    log(1 + r) / r, from generalised self-concordance (Sun and Tran-Dinh 2019). No line search is needed.
    """
    reach = np.maximum(reach, 1e-12)
    return np.log1p(reach) / reach


def fit(wins: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
    """Mean-centred strengths. `wins[i, j]` is i's summed share of its battles with j."""
    games, won = wins + wins.T, wins.sum(1)
    theta = np.zeros(len(wins)) if start is None else start.copy()
    for _ in range(_MOST_STEPS):
        p = expit(theta[:, None] - theta)
        expected = games * p
        curvature = expected * p.T
        hessian = np.diag(curvature.sum(1) + RIDGE) - curvature
        step = np.linalg.solve(hessian, won - expected.sum(1) - RIDGE * theta)
        reach = np.ptp(step)
        theta += step * _damping(reach)
        if reach < _TOLERANCE:
            break
    return theta - theta.mean()


def fit_newcomer(won: np.ndarray, games: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """One model's strength against fixed anchors, from its total `won` in `games[..., j]` battles with each."""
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


def win_matrix(won: np.ndarray, games: np.ndarray) -> np.ndarray:
    """From A's summed share and the count of battles, each flat over (A, B)."""
    size = math.isqrt(len(won))
    return won.reshape(size, size) + np.maximum(games - won, 0).reshape(size, size).T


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
    shape = (size * size, len(counts))
    won, played = (sparse.csc_array((values, (pair, unit)), shape=shape) for values in (targets, games))
    theta = fit(win_matrix(won @ counts, played @ counts))
    return theta, np.std([fit(win_matrix(won @ draw, played @ draw), theta) for draw in draws], axis=0, ddof=1)
