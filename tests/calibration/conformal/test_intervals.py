import numpy as np
import pytest
from scipy import stats

from askwise.intervals import mean_interval, rate_interval


@pytest.mark.parametrize("hits", [0, 3, 180, 200])
def test_independent_trials_give_clopper_pearson(hits):
    ours = rate_interval((np.arange(200) < hits) * 1.0, np.ones(200), np.arange(200))
    assert ours == pytest.approx(tuple(stats.binomtest(hits, 200).proportion_ci()), abs=1e-3)


def test_copies_within_a_group_add_no_certainty():
    hits = (np.arange(200) < 180) * 1.0
    tripled = rate_interval(hits.repeat(3), np.ones(600), np.arange(200).repeat(3))
    assert tripled == pytest.approx(rate_interval(hits, np.ones(200), np.arange(200)), abs=1e-3)


def test_independent_values_give_students_interval():
    values = np.random.default_rng(0).normal(5, 1, 30)
    assert mean_interval(values, np.ones(30), np.arange(30)) == pytest.approx(
        tuple(stats.ttest_1samp(values, 0).confidence_interval())
    )
