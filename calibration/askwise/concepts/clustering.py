"""A first guess at which rows follow which law.

Gradient descent alone often settles on one expert for the high targets and one for the low. A mixture of
regressions on the true concepts is cheap enough to restart many times, and its best fit starts the training.
"""

from collections.abc import Collection
from itertools import combinations_with_replacement, permutations

import numpy as np

_ROWS, _RESTARTS, _ROUNDS = 1000, 16, 40
_FEW_CONCEPTS = 5  # with more, their products outnumber what the rows can settle
_QUIETEST = 1e-4  # of the target's variance


def _terms(concepts: np.ndarray, operators: Collection[str]) -> np.ndarray:
    terms = list(concepts.T)
    if len(terms) <= _FEW_CONCEPTS:
        if "mul" in operators:
            terms += [a * b for a, b in combinations_with_replacement(concepts.T, 2)]
        if "div" in operators:
            terms += [a / b for a, b in permutations(concepts.T, 2) if np.abs(b).min() > 0.01 * np.abs(b).max()]
    return np.column_stack([_standard(np.column_stack(terms)), np.ones(len(concepts))])


def _standard(values: np.ndarray) -> np.ndarray:
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1.0)


def _improved(
    terms: np.ndarray, target: np.ndarray, shares: np.ndarray, fitted: np.ndarray
) -> tuple[np.ndarray, float]:
    """One round of EM, from the (experts, rows) `shares` of the `fitted` rows: every row's, and the log likelihood."""
    weighted, sizes = shares[:, None] * terms[fitted].T, shares.sum(axis=1, keepdims=True) + 1e-9
    normal = weighted @ terms[fitted] + 1e-4 * np.eye(terms.shape[1])
    misses = np.linalg.solve(normal, weighted @ target[fitted, None])[..., 0] @ terms.T - target
    # An expert with few rows fits them by chance, so its variance leans on a prior.
    prior = 0.01 * terms.shape[1] / sizes**2
    variances = (shares * misses[:, fitted] ** 2).sum(axis=1, keepdims=True) / sizes + prior + _QUIETEST
    joint = (
        np.log(sizes) - np.log(variances) / 2 - 2.5 * np.log1p(misses**2 / variances / 4)
    )  # Student's t, for outliers
    top = joint.max(axis=0)
    odds = np.exp(joint - top)
    return odds / odds.sum(axis=0), float((top + np.log(odds.sum(axis=0))).sum())


def first_shares(
    concepts: np.ndarray, target: np.ndarray, experts: int, operators: Collection[str], seed: int
) -> np.ndarray:
    """(rows, experts): each row's probability of following each expert's law."""
    if experts == 1:
        return np.ones((len(target), 1))
    rng, concepts = np.random.default_rng(seed), concepts.astype(float)
    terms, target = _terms(concepts, operators), _standard(target.astype(float))
    rows = rng.permutation(len(target))[:_ROWS]
    some, everyone, fits = (terms[rows], target[rows]), np.arange(len(rows)), []
    for restart in range(_RESTARTS):
        # Laws may hold in regions of the concepts, or overlap there and differ in the target.
        places = np.column_stack([_standard(concepts[rows]), restart % 2 * target[rows]])
        places = places * rng.exponential(size=places.shape[1])
        centres = places[rng.choice(len(rows), experts, replace=False)]
        shares = np.eye(experts)[:, np.linalg.norm(places - centres[:, None], axis=2).argmin(axis=0)]
        for _ in range(_ROUNDS):
            shares, likelihood = _improved(*some, shares, everyone)
        fits.append((likelihood, shares))
    return _improved(terms, target, max(fits, key=lambda fit: fit[0])[1], rows)[0].T
