"""What a fixed rule costs on a sample, with a bootstrap interval.

The interval is a Bayesian bootstrap over cases or groups, with the threshold frozen. Its upper end allows for one
unseen error of each kind, so a test with no misses does not rule them out. Its percentiles widen for few units.
A few groups may all be easy ones, so each end also allows for one whole group that was not seen.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt

from askwise.costs.cases import Cases
from askwise.costs.curve import Rule
from askwise.costs.model import Confusion, Costs
from askwise.errors import InputError
from askwise.io.files import Record

RESAMPLES = 4000
_FEW_GROUPS = 10  # up to so many, the unseen group is the worst there can be
_POSSIBLE = {"threshold": (1, 1, 1, 1), "always": (1, 0, 1, 0), "never": (0, 1, 0, 1)}  # cells of a Confusion


class Figures(Record):
    """A rule's errors and cost on one sample. A field is None if it is not known, or was not asked for."""

    fp: NonNegativeInt
    fn: NonNegativeInt
    tp: NonNegativeInt | None = None
    tn: NonNegativeInt | None = None
    cases: NonNegativeInt | None = None
    positives: NonNegativeInt | None = None
    groups: NonNegativeInt | None = None
    cost: NonNegativeFloat  # c_fp * FP + c_fn * FN, as counted
    cost_per_case: NonNegativeFloat | None = None  # at the assumed prevalence, if there is one
    interval: tuple[float, float] | None = None  # 95%, of the cost per case
    population_cost: NonNegativeFloat | None = None
    population_interval: tuple[float, float] | None = None


def check_population(population: int | None) -> None:
    """Raise `InputError` unless the population is None or a whole number of cases."""
    if population is not None and not (1 <= population <= 1e18 and population == int(population)):
        raise InputError(f"the population must be a whole number of cases from 1 to 1e18, not {population}.")


def judge(
    cases: Cases,
    decisions: np.ndarray,
    costs: Costs,
    population: int | None = None,
    seed: int = 0,
    rule: Rule = "threshold",
) -> Figures:
    """Count the errors of these `decisions`, and give their cost with its interval."""
    cells = np.where(decisions == cases.labels, 3 - cases.labels, cases.labels)  # positions in a Confusion
    if cases.groups is None:
        return _figures(np.eye(4, dtype=np.int64), np.bincount(cells, minlength=4), costs, population, seed, rule)
    by_group = np.bincount(4 * cases.groups + cells, minlength=4 * len(cases.group_names)).reshape(-1, 4)
    patterns, repeats = np.unique(by_group[by_group.any(axis=1)], axis=0, return_counts=True)
    figures = _figures(patterns, repeats, costs, population, seed, rule)
    return figures.model_copy(update={"groups": int(repeats.sum())})


def compare_counts(
    counts: Mapping[str, Sequence[int]],
    cost_fp: float,
    cost_fn: float,
    *,
    prevalence: float | None = None,
    population: int | None = None,
    seed: int = 0,
) -> dict[str, Figures]:
    """Compare the costs of several rules, from their confusion counts alone.

    Args:
        counts: Each rule's (FP, FN) or (FP, FN, TP, TN), by its name. A figure per case needs all four counts.
        cost_fp: The cost of a false positive.
        cost_fn: The cost of a false negative.
        prevalence: The share of positives in deployment. By default, it is the share in the counts.
        population: A number of cases to scale the cost to.
        seed: Seeds the bootstrap of the intervals.

    Example:
        >>> figures = compare_counts({"ours": (4, 1), "theirs": (1, 3)}, cost_fp=1, cost_fn=5)
        >>> figures["ours"].cost, figures["theirs"].cost
        (9.0, 16.0)
    """
    costs, results = Costs.of(cost_fp, cost_fn, prevalence), {}
    check_population(population)
    for name, cells in counts.items():
        if len(cells) not in (2, 4) or not all(0 <= cell <= 1e15 and cell == int(cell) for cell in cells):
            raise InputError(f"the counts of '{name}' must be FP,FN or FP,FN,TP,TN, as whole numbers from 0.")
        if len(cells) == 2:
            if prevalence is not None or population is not None:
                raise InputError(f"a prevalence or a population needs all of FP,FN,TP,TN, and '{name}' has two counts.")
            results[name] = Figures(fp=cells[0], fn=cells[1], cost=costs.total(*cells))
            continue
        fp, fn, tp, tn = cells
        if not (fp + tn and fn + tp):
            raise InputError(f"the counts of '{name}' hold one class only, or none. They run FP,FN,TP,TN.")
        results[name] = _figures(np.eye(4, dtype=np.int64), np.array(cells, np.int64), costs, population, seed)
    return results


def _figures(
    patterns: np.ndarray, repeats: np.ndarray, costs: Costs, population: int | None, seed: int, rule: Rule = "threshold"
) -> Figures:
    """Each independent unit has one of the `patterns` as its confusion counts; `repeats` says how many have it."""
    counts = Confusion(*(repeats @ patterns).tolist())
    per_case = float(costs.per_case(np.array(counts)))
    low, high = _interval(patterns, repeats, costs, seed, rule)
    return Figures(
        **counts._asdict(),
        cases=sum(counts),
        positives=counts.tp + counts.fn,
        cost=costs.total(counts.fp, counts.fn),
        cost_per_case=per_case,
        interval=(low, high),
        population_cost=None if population is None else population * per_case,
        population_interval=None if population is None else (population * low, population * high),
    )


def _interval(patterns: np.ndarray, repeats: np.ndarray, costs: Costs, seed: int, rule: Rule) -> tuple[float, float]:
    """The Bayesian bootstrap (Rubin 1981): each unit gets an exponential weight, so no resample lacks a class.

    The upper end adds one unseen error of each kind and the lower end one right decision of each class, as
    Clopper and Pearson's interval does for a rate. Otherwise a sample with no misses would rule them out.
    """
    from scipy.special import ndtr, stdtrit

    units = int(repeats.sum())
    if units < 2:
        return 0.0, max(costs.cost_fp, costs.cost_fn)
    rng, counts = np.random.default_rng(seed), np.zeros((RESAMPLES, 4))
    for start in range(0, len(repeats), 500):
        block = slice(start, start + 500)
        counts += rng.gamma(repeats[block], size=(RESAMPLES, len(repeats[block]))) @ patterns[block]
    unseen = rng.exponential(size=(RESAMPLES, 4)) * _POSSIBLE[rule]
    # Resamples of few units spread too little, so the percentiles widen to Student's t (Hesterberg 2015).
    tail = ndtr(np.sqrt((units + 1) / (units - 1)) * stdtrit(units - 1, 0.025))
    low = np.quantile(costs.per_case(counts + unseen * [0, 0, 1, 1]), tail)
    high = np.quantile(costs.per_case(counts + unseen * [1, 1, 0, 0]), 1 - tail)
    if patterns.sum(axis=1).max() > 1:
        best, worst = _unseen_groups(repeats @ patterns, units, rule)
        weights = rng.exponential(size=(RESAMPLES, 1))
        low = min(low, np.quantile(costs.per_case(counts + weights * best), 0.025))
        high = max(high, np.quantile(costs.per_case(counts + weights * worst), 0.975))
    observed = costs.per_case(repeats @ patterns)
    return float(min(low, observed)), float(max(high, observed))


def _unseen_groups(counts: np.ndarray, groups: int, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
    """The confusion counts of a group of average size that is decided all rightly, and of one decided all wrongly.

    Giving such a group a weight of its own is Gaffke's (2005) bound for the mean of a bounded quantity. It is cautious,
    so past a few groups, where the bootstrap becomes sound, the group shrinks.
    """
    fp, fn, tp, tn = counts / groups * min(1.0, (_FEW_GROUPS / groups) ** 2)
    positives, negatives = tp + fn, fp + tn
    possible = _POSSIBLE[rule]
    return np.array([0, 0, positives, negatives]) * possible, np.array([negatives, positives, 0, 0]) * possible
