import math
from itertools import product

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from askwise.certification.bounds import allowed_failures, lower_bound, p_value, routes_needed
from askwise.certification.selection import Outcomes, Point, asks_at, ladder, learn_then_test
from askwise.conformal.asking.rules import ConfidenceRule


def point(success, asks):
    return Point(ConfidenceRule(doubt=asks), f"{asks}", success, asks)


@pytest.mark.parametrize(("failures", "routes"), [(0, 29), (3, 100), (40, 200)])
def test_one_episode_a_route_is_the_exact_binomial_test(failures, routes):
    peer = binomtest(routes - failures, routes, 0.9, alternative="greater")
    assert p_value(failures, routes, 0.9, binary=True) == pytest.approx(peer.pvalue)
    assert lower_bound(failures, routes, 0.05, binary=True) == pytest.approx(peer.proportion_ci(0.95).low)


def test_hoeffding_bentkus():
    assert p_value(0, 50, 0.9, binary=False) == pytest.approx(0.9**50)
    assert p_value(9.9, 200, 0.9, binary=False) == pytest.approx(math.e * binom.cdf(10, 200, 0.1))
    assert p_value(30, 200, 0.9, binary=False) == 1


@pytest.mark.parametrize("chances", [(0.7, 0, 0.3), (0.4, 0.6, 0), (0.6, 0.2, 0.2)])
def test_the_p_value_is_valid_however_a_routes_episodes_depend(chances):
    """Exactly, for routes that fail 0, 1 or 2 of two episodes, with a true success of 0.7."""
    sums = np.ones(1)
    for _ in range(40):
        sums = np.convolve(sums, chances)
    values = np.array([p_value(halves / 2, 40, 0.7, binary=False) for halves in range(81)])
    assert values[0] < 0.01
    assert all(sums[values <= level].sum() <= level + 1e-12 for level in (0.01, 0.05, 0.2))


@pytest.mark.parametrize(("rate", "binary"), list(product((1.0, 0.97, 0.94), (True, False))))
def test_the_routes_needed_are_the_fewest_that_do(rate, binary):
    def power(routes):
        passing = [k for k in range(routes // 10 + 1) if p_value(k, routes, 0.9, binary) <= 0.05]
        assert allowed_failures(routes, 0.9, 0.05, binary) == len(passing) - 1
        return binom.pmf(passing, routes, 1 - rate).sum()

    needed = routes_needed(rate, 0.9, 0.05, binary)
    assert power(needed) >= 0.8 > power(needed - 1 - needed // 200)
    assert routes_needed(0.9, 0.9, 0.05, binary) is None


def test_a_ladder_drops_beaten_rules_and_near_twins():
    points = [
        point(0.9, 7),
        point(1, 5),
        point(1, 4.9),
        point(0.8, 4),
        point(0.95, 3),
        point(0.94, 2.99),
        point(0.5, 0),
    ]
    assert [rung.asks for rung in ladder(points)] == [5, 3, 0]
    assert asks_at(points, 0.72) == pytest.approx(1.495)
    assert asks_at(points, 0.3) == 0 and asks_at(points[-2:], 0.99) is None


def test_a_family_ends_at_its_first_failure_and_families_share_delta():
    def run(rung):
        return Outcomes(np.arange(100) < round(100 * rung.success), np.full(100, rung.asks))

    ladders = {"confidence": [point(1, 5), point(0.91, 3), point(1, 1)], "fitted": [point(1, 6), point(0.96, 2)]}
    assert learn_then_test(ladders, run, np.arange(100), 0.9, 0.05).chosen.asks == 2  # p = 0.024
    verdict = learn_then_test(ladders, run, np.arange(100), 0.9, 0.04)
    assert verdict.chosen.asks == 5 and [trial.asks for trial in verdict.trials] == [5, 3, 6, 2]


def test_copies_of_a_route_are_no_evidence():
    def run(rung):
        return Outcomes(np.ones(300), np.ones(300))

    verdict = learn_then_test({"confidence": [point(1, 1)]}, run, np.arange(300) // 30, 0.9, 0.05)
    assert verdict.chosen is None and verdict.routes_needed == 29
    assert verdict.success_lower_bound == pytest.approx(0.05**0.1)


def test_certificates_are_wrong_no_more_often_than_delta():
    """Three independent families whose rules fall just short from the second on: close to the worst case."""
    rng, routes = np.random.default_rng(0), np.arange(300)
    rungs = [point(0.99, 9), *(point(0.899, asks) for asks in range(8, 0, -1))]

    def run(rung):
        return Outcomes(rng.random(300) < rung.success, np.full(300, rung.asks))

    ladders = dict.fromkeys(("set_size", "confidence", "fitted"), rungs)
    chosen = [learn_then_test(ladders, run, routes, 0.9, 0.1).chosen for _ in range(600)]
    wrong = sum(trial.asks < 9 for trial in chosen)
    assert wrong > 10 and binomtest(wrong, 600, 0.1, alternative="greater").pvalue > 0.001
