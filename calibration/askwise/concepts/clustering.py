"""A first guess at which rows follow which law.

Gradient descent alone often settles on one expert for the high targets and one for the low. A mixture of
regressions on the true concepts is cheap enough to restart many times, and its best fit starts the training.
"""

from collections.abc import Collection
from itertools import combinations_with_replacement, permutations

import numpy as np
from scipy.stats import rankdata

_ROWS, _RESTARTS, _ROUNDS = 1000, 16, 50
_FEW_CONCEPTS = 5  # with more, their products outnumber what the rows can settle
_QUIETEST = 1e-4  # as a variance, on the target's scale


def _terms(concepts: np.ndarray, operators: Collection[str]) -> np.ndarray:
    terms = list(concepts.T)
    if len(terms) <= _FEW_CONCEPTS:
        if "mul" in operators:
            terms += [a * b for a, b in combinations_with_replacement(concepts.T, 2)]
        if "div" in operators:
            terms += [a / b for a, b in permutations(concepts.T, 2) if np.abs(b).min() > 0.01 * np.abs(b).max()]
    values = np.column_stack(terms)
    spread = values.std(axis=0)
    return np.column_stack([(values - values.mean(axis=0)) / np.where(spread > 0, spread, 1.0), np.ones(len(values))])


def _shares(misses: np.ndarray, variance: float) -> tuple[np.ndarray, float]:
    """Each expert's share of each row, and the log likelihood, with Cauchy errors: some rows follow no expert."""
    densities = variance**0.5 / (variance + misses**2)
    return densities / densities.sum(axis=0), float(np.log(densities.sum(axis=0)).sum())


def _fitted(terms: np.ndarray, target: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray, float]:
    """EM from (experts, rows) `weights`. Gives the log likelihood, the coefficients and the errors' squared scale."""
    variance = 1.0
    for _ in range(_ROUNDS):
        weighted = weights[:, None] * terms.T
        normal = weighted @ terms + 1e-3 * np.eye(terms.shape[1])
        coefficients = np.linalg.solve(normal, weighted @ target[:, None])[..., 0]
        misses = coefficients @ terms.T - target
        shares, likelihood = _shares(misses, variance)
        weights = shares * 2 / (1 + misses**2 / variance)
        variance = float((weights * misses**2).sum() / len(target)) + _QUIETEST
    return likelihood, coefficients, variance


def first_shares(
    concepts: np.ndarray, target: np.ndarray, experts: int, operators: Collection[str], seed: int
) -> np.ndarray:
    """Each row's probability of following each expert's law, with shape (rows, experts)."""
    if experts == 1:
        return np.ones((len(target), 1))
    rng, terms, target = (
        np.random.default_rng(seed),
        _terms(concepts.astype(float), operators),
        target - np.median(target),
    )
    target = target / (np.median(np.abs(target)) or target.std() or 1.0)  # a few large products must not set the scale
    rows, fits = rng.permutation(len(target))[:_ROWS], []
    ranks = rankdata(np.column_stack([concepts, target])[rows], axis=0)
    for restart in range(_RESTARTS):
        # Laws may hold in regions of the concepts, or overlap there and differ in the target.
        places = ranks * np.append(rng.exponential(size=concepts.shape[1]), (0, 1, 10)[restart % 3])
        centres = places[rng.choice(len(rows), experts, replace=False)]
        nearest = np.linalg.norm(places - centres[:, None], axis=2).argmin(axis=0)
        fits.append(_fitted(terms[rows], target[rows], np.eye(experts)[:, nearest]))
    _, coefficients, variance = max(fits, key=lambda fit: fit[0])
    return _shares(coefficients @ terms.T - target, variance)[0].T
