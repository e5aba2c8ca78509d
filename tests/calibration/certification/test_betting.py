from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest

from askwise.certification.betting import betting_p_value
from askwise.certification.planning import plan_success
from askwise.certification.selection import Outcomes, Point, cheapest_family, learn_then_test
from askwise.certification.units import Units
from askwise.conformal.asking.rules import ConfidenceRule


def point(success, asks):
    return Point(ConfidenceRule(doubt=asks), f"{asks}", success, asks)


def test_the_p_value_is_valid_however_a_routes_episodes_depend():
    """Exactly, over every sequence of seven routes that fail 0, 1 or 2 of two episodes, at a true success of 0.5."""
    sequences = np.array(list(product(range(3), repeat=7)))
    values = np.array([betting_p_value(halves / 2, 0.5, 0.1) for halves in sequences])
    for chances in ((0.5, 0, 0.5), (0.1, 0.8, 0.1), (0.35, 0.3, 0.35)):
        weights = np.array(chances)[sequences].prod(axis=1)
        assert all(weights[values <= level].sum() <= level + 1e-12 for level in (0.02, 0.05, 0.1, 0.3))
    assert weights[values <= 0.1].sum() > 0.1 / 3  # and not because it never rejects


@pytest.mark.parametrize(("target", "least"), [(0.9, 29), (0.95, 59), (0.99, 299)])
def test_faultless_routes_need_to_be_no_more_than_for_the_binomial_test(target, least):
    assert (
        betting_p_value(np.zeros(least), 1 - target, 0.05)
        <= 0.05
        < betting_p_value(np.zeros(least - 1), 1 - target, 0.05)
    )
    assert plan_success(target, episodes_per_route=3).rows[0].certifying_routes == least


def test_it_passes_rules_that_hoeffding_bentkus_does_not():
    routes, rng = np.arange(192).repeat(3), np.random.default_rng(0)
    draws = rng.choice(4, (30, 192), p=[0.86, 0.105, 0.03, 0.005]) / 3
    betting, released = (
        sum(Units(routes, test=test).p_value(failed, 0.9, 0.05) <= 0.05 for failed in draws)
        for test in ("betting", "hoeffding-bentkus")
    )
    assert betting >= 22 and released <= 15


def test_the_plan_has_its_power_when_a_routes_episodes_fail_together():
    row, rng = plan_success(0.9, episodes_per_route=3).rows[2], np.random.default_rng(0)
    draws = rng.random((120, row.certifying_routes)) > row.true_success
    passed = sum(betting_p_value(failed * 1.0, 0.1, 0.05) <= 0.05 for failed in draws)
    assert binomtest(int(passed), 120, 0.8, alternative="less").pvalue > 0.1
    released = plan_success(0.9, families=3, episodes_per_route=3, test="hoeffding-bentkus").rows[2]
    assert row.routes < released.routes


def test_the_order_in_the_file_does_not_decide():
    """Bets on routes in this order would win before they met a failure."""
    failed = np.repeat([0.0, 1.0], [160, 40])
    assert betting_p_value(failed, 0.1, 0.05) <= 0.05 < Units(np.arange(200).repeat(2)).p_value(failed, 0.9, 0.05)


def test_buildings_weigh_the_same_however_many_routes_they_have():
    """One building with 1,000 routes that arrive, and 59 with one route each, of which a fifth fail."""
    routes, scenes = np.arange(1059), np.concatenate([np.zeros(1000, int), np.arange(1, 60)])
    outcomes = Outcomes(1.0 * ((routes < 1000) | (routes % 5 > 0)), np.ones(1059))
    ladders = {"confidence": [point(1, 1)]}
    assert learn_then_test(ladders, lambda _: outcomes, routes, 0.9, 0.05).chosen
    verdict = learn_then_test(ladders, lambda _: outcomes, Units(routes, scenes), 0.9, 0.05)
    assert not verdict.chosen and verdict.scenes == 60 and verdict.trials[0].success == pytest.approx(0.8)


def test_the_cheapest_family_must_reach_the_aim():
    sweeps = {"confidence": [point(1, 5), point(0.8, 1)], "fitted": [point(0.92, 2), point(0.8, 1)]}
    assert [cheapest_family(sweeps, aim) for aim in (0.9, 0.95)] == ["fitted", "confidence"]
