import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

from askwise import InputError
from askwise.costs import compare_counts, select_threshold

SCORES = st.integers(-4, 4).map(float) | st.floats(-1e300, 1e300)
ROWS = st.lists(st.tuples(SCORES, st.booleans()), min_size=2, max_size=30).filter(
    lambda rows: len({label for _, label in rows}) == 2
)
COSTS = st.tuples(*[st.sampled_from(["0", "0.1", "0.3", "1", "2", "5", "1000"])] * 2).filter(lambda c: c != ("0", "0"))
PREVALENCES = st.sampled_from([None, "0.001", "0.25", "0.5", "0.9"])
DIRECTIONS = st.sampled_from(["higher", "lower"])


def errors(rows, threshold, direction):
    said = [(score >= threshold if direction == "higher" else score <= threshold, label) for score, label in rows]
    return said.count((True, False)), said.count((False, True))


def exact_cost(rows, counts, cost_fp, cost_fn, prevalence):
    positives = sum(label for _, label in rows)
    p = Fraction(prevalence) if prevalence else Fraction(positives, len(rows))
    fpr, fnr = Fraction(counts[0], len(rows) - positives), Fraction(counts[1], positives)
    return Fraction(cost_fp) * (1 - p) * fpr + Fraction(cost_fn) * p * fnr


def brute_force(rows, direction, *assumptions):
    """The cost of every (FP, FN) that a threshold can give."""
    options = [errors(rows, cut, direction) for cut in (math.inf, -math.inf, *(score for score, _ in rows))]
    return {counts: exact_cost(rows, counts, *assumptions) for counts in options}


def select(rows, costs, prevalence, direction):
    scores, labels = zip(*rows, strict=True)
    return select_threshold(
        scores, labels, *map(float, costs), direction=direction, prevalence=prevalence and float(prevalence)
    )


@given(ROWS, COSTS, PREVALENCES, DIRECTIONS)
def test_it_matches_brute_force(rows, costs, prevalence, direction):
    choice, options = select(rows, costs, prevalence, direction), brute_force(rows, direction, *costs, prevalence)
    cheapest = [counts for counts, cost in options.items() if cost == min(options.values())]
    fewest_flagged = min(cheapest, key=lambda counts: counts[0] - counts[1])
    assert (choice.fp, choice.fn) == errors(rows, choice.threshold, direction) == fewest_flagged
    assert choice.cost_per_case == pytest.approx(float(min(options.values())))
    assert choice.decide([score for score, _ in rows]).sum() == choice.tp + choice.fp


@given(ROWS, st.sampled_from([("1", "5"), ("2", "0.3"), ("1", "1")]), PREVALENCES, DIRECTIONS)
def test_the_choice_is_best_inside_its_stable_ranges_and_nowhere_else(rows, costs, prevalence, direction):
    choice = select(rows, costs, prevalence, direction)

    def best(*assumptions):
        options = brute_force(rows, direction, *assumptions)
        return options[choice.fp, choice.fn] == min(options.values())

    for (low, high), limit, holds in (
        (choice.stable.cost_ratio, math.inf, lambda ratio: best(1, ratio, prevalence)),
        (choice.stable.prevalence, 1, lambda share: best(*costs, share)),
    ):
        for edge in (low, high):
            for value in (edge * (1 - 1e-9), edge * (1 + 1e-9)) if 0 < edge < limit else (1e-7, min(1e9, limit - 1e-7)):
                assert holds(value) == (low < value < high)


@pytest.mark.parametrize(("share", "digits"), [(0.5, 12), (0.01, 12), (0.3, 1)])
def test_it_matches_scikit_learn_on_many_scores(share, digits):
    rng = np.random.default_rng(0)
    labels = rng.random(100_000) < share
    scores = rng.normal(1.5 * labels).round(digits)
    fpr, tpr, _ = roc_curve(labels, scores, drop_intermediate=False)
    fp, fn = (fpr * (~labels).sum()).round(), ((1 - tpr) * labels.sum()).round()
    for cost_fn in (0.25, 1, 5, 300):
        assert select_threshold(scores, labels, 1, cost_fn).cost == min(fp + cost_fn * fn)


def test_the_worked_example():
    costed = compare_counts({"a": (4, 1), "b": (1, 3)}, cost_fp=1, cost_fn=5)
    assert (costed["a"].cost, costed["b"].cost) == (9, 16)


def test_always_and_never_hold_beyond_the_scores_seen():
    always, never = (select_threshold([0.5] * 4, [1, 0, 0, 0], 1, cost) for cost in (5, 2))
    assert (always.rule, always.decide(-1e9), never.rule, never.decide(1e9)) == ("always", True, "never", False)
    with pytest.raises(InputError, match="NaN"):
        never.decide(math.nan)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": [1, 1]}, "one class only"),
        ({"labels": [1, -1]}, "label 1 .* is -1"),
        ({"labels": ["yes", "no"]}, "is 'yes'"),
        ({"labels": [1, 0, 1]}, "one entry for each"),
        ({"scores": [0.1, None]}, "score 1 .* missing"),
        ({"scores": [[0.1, 0.9], [0.2, 0.8]]}, "flat list"),
        ({"cost_fp": -1}, "false positive is negative"),
        ({"cost_fn": math.nan}, "false negative is nan"),
        ({"cost_fp": 0, "cost_fn": 0}, "both costs are 0"),
        ({"prevalence": 2}, "0.02 for 2%"),
        ({"direction": "up"}, "higher or lower"),
    ],
)
def test_faults(change, message):
    with pytest.raises(InputError, match=message):
        select_threshold(**{"scores": [0.1, 0.9], "labels": [0, 1], "cost_fp": 1, "cost_fn": 5} | change)
