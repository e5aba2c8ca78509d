import json
import math
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.stated_rates.intervals import cost_coverage
from scipy import stats

from askwise import InputError
from askwise.costs import Cases, CostThreshold, compare_counts, fit_threshold, select_threshold
from askwise.costs.figures import judge
from askwise.costs.live import LiveThreshold
from askwise.costs.model import Costs
from askwise.costs.report import threshold_report

pytestmark = pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")


def sample(size=2000, seed=0, **more):
    """Calibrated probabilities."""
    rng = np.random.default_rng(seed)
    scores = rng.random(size) ** 2
    return Cases.of(scores, rng.random(size) < scores, **more)


def test_the_test_data_judges_and_never_selects():
    cases, test = sample(), sample(seed=1)
    result = fit_threshold(cases, 1, 5, test=test, prevalence=0.02, population=10_000)
    assert result.threshold == select_threshold(cases.scores, cases.labels, 1, 5, prevalence=0.02).threshold
    assert result.threshold != select_threshold(test.scores, test.labels, 1, 5, prevalence=0.02).threshold
    said = test.scores >= result.threshold
    expected = 0.98 * said[~test.labels].mean() + 5 * 0.02 * (~said[test.labels]).mean()
    assert (result.test.fp, result.test.fn) == ((said & ~test.labels).sum(), (~said & test.labels).sum())
    assert result.test.cost_per_case == pytest.approx(expected)
    assert result.test.population_cost == pytest.approx(10_000 * expected)
    assert result.compared[-1].name == "never" and result.compared[-1].test.interval == pytest.approx((0.1, 0.1))


@pytest.mark.parametrize("kind", ["random", "group", "time"])
def test_splits(kind):
    ids = np.random.default_rng(0).integers(100, size=2000)
    cases = sample(groups=ids if kind == "group" else None, times=np.datetime64("2025-01-01") + ids)
    validation, test = cases.split(kind, 0.3, seed=3)
    assert sorted([*validation.scores, *test.scores]) == sorted(cases.scores) and 500 < len(test) < 700
    assert {
        "random": test.labels.sum() == round(0.3 * cases.labels.sum()),
        "group": not validation.present_groups() & test.present_groups(),
        "time": validation.times.max() < test.times.min(),
    }[kind]
    result = fit_threshold(cases, 1, 5, split=kind, seed=3)
    assert result.threshold == select_threshold(validation.scores, validation.labels, 1, 5).threshold
    assert (result.split.kind, result.test.cases) == (kind, len(test))


def grouped(rng, groups, size):
    members = np.arange(groups).repeat(size)
    labels = rng.random(len(members)) < 0.3
    return Cases.of(rng.normal(2 * labels + rng.normal(size=groups)[members]), labels, groups=members)


def test_the_interval_agrees_with_scipys_bootstrap_by_case_and_by_group():
    cases = grouped(np.random.default_rng(0), 100, 100)
    said = cases.scores >= 1
    each, widths = (said & ~cases.labels) + 5 * (~said & cases.labels), []
    for units, given in ((each, replace(cases, groups=None)), (each.reshape(100, 100).mean(axis=1), cases)):
        low, high = stats.bootstrap(
            [units], np.mean, n_resamples=2000, method="percentile", random_state=0
        ).confidence_interval
        assert judge(given, said, Costs.of(1, 5)).interval == pytest.approx((low, high), abs=0.08 * (high - low))
        widths.append(high - low)
    assert widths[1] > 1.5 * widths[0]


def test_the_interval_covers_the_true_cost_at_another_prevalence():
    rng, costs, truth = np.random.default_rng(0), Costs.of(1, 5, 0.1), 1.4 * stats.norm.cdf(-1 / 2**0.5)
    samples = (grouped(rng, 25, 12) for _ in range(200))
    intervals = [judge(cases, cases.scores >= 1, costs).interval for cases in samples]
    assert stats.binomtest(sum(low <= truth <= high for low, high in intervals), 200, 0.95, "less").pvalue > 0.001


def test_the_interval_covers_the_true_cost_from_five_uneven_groups():
    covered = cost_coverage(np.random.default_rng(0), groups=5, draws=200)
    assert stats.binomtest(int(covered.sum()), 200, 0.95, "less").pvalue > 0.05


def test_no_misses_seen_does_not_rule_them_out():
    low, high = compare_counts({"a": (0, 0, 20, 980)}, 0, 1, prevalence=0.5)["a"].interval
    assert low == 0 and high == pytest.approx(0.5 * stats.binomtest(0, 20).proportion_ci().high, rel=0.1)


def test_warnings():
    def said(cases, **more):
        return " ".join(fit_threshold(cases, 1, 5, **more).warnings)

    cases = sample()
    assert not any(said(sample(seed=seed)) for seed in range(10))
    assert not said(Cases.of(1 - cases.scores, cases.labels, direction="lower"))
    assert not said(replace(cases, scores=cases.scores * 100))
    assert "miscalibrated" in said(replace(cases, scores=cases.scores**0.5))
    rare = np.random.default_rng(0).random((2, 20_000))
    assert "miscalibrated" in said(Cases.of(rare[0] / 500, rare[1] < rare[0] / 50))
    assert "too few positives: the test data has" in said(cases, test=sample(40, 1))
    assert "direction" in said(replace(cases, scores=-cases.scores))
    overlapping = said(sample(groups=np.arange(2000) % 9), test=sample(seed=1, groups=np.arange(2000) % 5))
    assert "5 groups, such as 0, have cases in both" in overlapping and "only 5 groups" in overlapping


def test_the_file_selects_again_as_the_data_would(tmp_path):
    cases = sample(direction="lower")
    cases = replace(cases, scores=-cases.scores)
    made = fit_threshold(cases, 1, 5, test=replace(cases, scores=cases.scores - 0.01))
    made.save(tmp_path / "t.json")
    live = LiveThreshold(CostThreshold.load(tmp_path / "t.json"))
    assert live.saved == made and not live.untested
    for cost_fn, prevalence in ((0, None), (0.2, None), (50, None), (5, 0.01), (1e9, 0.9)):
        live.assume(None, cost_fn, prevalence)
        fresh = select_threshold(cases.scores, cases.labels, 1, cost_fn, direction="lower", prevalence=prevalence)
        assert live.choice == fresh and "no longer apply" in live.untested
        assert {live.decide(score).decision for score in (math.nan, math.inf, -math.inf)} == {"invalid"}
    live.assume(1, 5, cases.labels.mean())
    assert live.choice == made.choice and not live.untested


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda file: file.update(threshold=0.9), "edited"),
        (lambda file: file["costs"].update(cost_fn=5.001), "edited"),
        (lambda file: file["costs"].update(cost_fn=-1), "negative"),
        (lambda file: file["curve"]["fp"].pop(), "two entries more"),
        (lambda file: file["curve"]["fn"].reverse(), "must fall"),
        (lambda file: file.update(version=2), "Upgrade"),
    ],
)
def test_a_damaged_file_is_refused(edit, message):
    content = json.loads(fit_threshold(sample(), 1, 5).model_dump_json())
    edit(content)
    with pytest.raises(InputError, match=message):
        CostThreshold.parse(content, "t.json")


@pytest.mark.parametrize(("scores", "costs"), [([3, 3, 3, 3], (1, 5)), ([0.1, 0.2, 0.8, 0.9], (1, 0))])
def test_reports_of_always_and_never(tmp_path, scores, costs):
    cases = Cases.of(scores, [0, 0, 1, 1])
    result = fit_threshold(cases, *costs)
    threshold_report(result, cases).save(tmp_path / "r.html")
    assert f"Decide positive {'always' if costs[1] else 'never'}" in (tmp_path / "r.html").read_text()
