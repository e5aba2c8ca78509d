"""What is wrong with the judge, and how far to trust the intervals.

Biases come from regressing the verdict on position, length and self-preference, given the human vote and the models'
strengths. Self-preference rests on few models, so its interval is wide, and less sure for the best or worst model.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, stdtrit
from scipy.stats import hypergeom

from askwise.conformal.quantile import conformal_rank, conformal_threshold, least_sample
from askwise.ranking.anchors import TARGETS, Newcomer
from askwise.ranking.battles import Battles
from askwise.ranking.bradley_terry import ELO_SCALE
from askwise.ranking.choice import target_of
from askwise.ranking.held_out import HeldOut

_SPLITS, _SUBSAMPLES = 1000, 20
_FEWEST_FOR_BIAS = 20


@dataclass(frozen=True)
class Bias:
    """The win share that the judge adds to the first, the longer or its own answer, with a 95% interval."""

    effect: float
    low: float
    high: float
    against: str  # what stands in for the answers' merit


@dataclass(frozen=True)
class Splits:
    """Means over random splits of the held-out models into calibration and test models.

    The splits reuse the held-out scores, so the coverage shows what the quantile gives exchangeable models. It is
    no evidence that a new model is one.
    """

    calibration_models: int
    test_models: int
    coverage: float
    median_width: float


def over_splits(scores: np.ndarray, errors: np.ndarray, alpha: float, rng: np.random.Generator) -> Splits | None:
    """Measure the intervals over random splits. Half of the models calibrate, or more if a finite interval needs it."""
    count = len(scores)
    if count < 2:
        return None
    size = min(max(count // 2, least_sample(alpha)), count - 1)
    # A test model is covered unless k calibration scores lie below its own, so the mean over all splits is a sum.
    below = (scores < scores[:, None]).sum(1)
    coverage = round(float(hypergeom.cdf(conformal_rank(size, alpha) - 1, count - 1, below, size).mean()), 12)
    orders = rng.permuted(np.tile(np.arange(count), (_SPLITS, 1)), axis=1)
    quantiles = np.array([conformal_threshold(scores[order[:size]], alpha) for order in orders])
    return Splits(size, count - size, coverage, float((2 * quantiles * np.median(errors[orders[:, size:]], 1)).mean()))


def biases(battles: Battles, hard: np.ndarray, human: np.ndarray) -> dict[str, Bias]:
    """Regress the judge's verdict on each possible bias, holding fixed the human vote and the models' strengths.

    Without the strengths, a judge that merely exaggerates would seem to favour whatever strong models do.
    """
    rows = ~np.isnan(battles.verdict)
    voted = int((rows & ~np.isnan(battles.human)).sum()) >= _FEWEST_FOR_BIAS
    if voted:
        rows &= ~np.isnan(battles.human)
    a, b = battles.a[rows], battles.b[rows]
    strengths = human if voted else hard
    merit = [expit(strengths[a] - strengths[b]) - 0.5, *([battles.human[rows] - 0.5] if voted else [])]
    suspects = {
        "position": np.ones(len(battles)) if battles.positional else None,
        "length": battles.length_gap,
        # The judge's own ratings already hold it, and it shows only beside several other models.
        "self_preference": battles.own if voted and len(np.union1d(a, b)) > 3 else None,
    }
    signs = {name: np.sign(np.nan_to_num(column[rows])) for name, column in suspects.items() if column is not None}
    signs = {name: sign for name, sign in signs.items() if np.count_nonzero(sign) >= _FEWEST_FOR_BIAS}
    unit = np.arange(len(a)) if battles.item is None else np.unique(battles.item[rows], return_inverse=True)[1]
    units = int(unit.max()) + 1
    if not signs or units < 2:
        return {}
    design, verdict = np.column_stack([*signs.values(), *merit]), battles.verdict[rows] - 0.5
    gram = design.T @ design
    weights = design @ np.linalg.pinv(gram)
    effects = verdict @ weights
    residuals, found = verdict - design @ effects, {}

    def by_side(values: np.ndarray) -> np.ndarray:
        return np.bincount(a, values, len(hard)) - np.bincount(b, values, len(hard))

    # A judge over- or underrates every model somewhat. A bias that rests on few models must stand out from that.
    games = np.bincount(np.concatenate([a, b]), minlength=len(hard))
    freedom = max(np.count_nonzero(games) - 3, 1)
    quirk = ((by_side(residuals) / np.maximum(games, 1)) ** 2).sum() / freedom
    for column, name in enumerate(signs):
        if np.linalg.matrix_rank(np.delete(gram, column, 1)) == np.linalg.matrix_rank(gram):
            continue  # it cannot be told from the other columns, as when A is always the longer
        by_battle = (np.bincount(unit, weights[:, column] * residuals) ** 2).sum() * units / (units - 1)
        by_model = quirk * (by_side(weights[:, column]) ** 2).sum()
        margin = math.sqrt(stdtrit(units - 1, 0.975) ** 2 * by_battle + stdtrit(freedom, 0.975) ** 2 * by_model)
        effect = float(effects[column])
        found[name] = Bias(effect, effect - margin, effect + margin, "votes" if voted else "the judge's ratings")
    return found


def error_by_battles(
    held: Sequence[HeldOut], newcomers: Sequence[Newcomer], scored: bool, rng: np.random.Generator
) -> list[dict[str, float]]:
    """Held-out MAE when each model is rated from only so many of its battles, or all of them if it has fewer."""
    most = np.median([len(newcomer) for newcomer in newcomers]) if held else 0
    curve = []
    for size in [size for power in range(1, 5) for digit in (1, 2, 5) if (size := digit * 10**power) <= most]:
        misses: dict[str, list[float]] = {}
        for one, newcomer in zip(held, newcomers, strict=True):
            count = len(newcomer)
            samples = np.array([rng.choice(count, min(size, count), replace=False) for _ in range(_SUBSAMPLES)])
            thetas: dict[str, np.ndarray] = {
                target: newcomer.rate_from_few(target, one.fold.beta, getattr(one.fold.strengths, target), samples)
                for target in TARGETS[: 1 + scored]
            }
            thetas["chosen"] = one.choice.slopes[one.choice.method] * thetas[target_of(one.choice.method)]
            for name, theta in thetas.items():
                misses.setdefault(name, []).append(np.abs(theta - one.strengths["human"]).mean())
        curve.append({"battles": size} | {name: ELO_SCALE * float(np.mean(miss)) for name, miss in misses.items()})
    return curve
