"""The guarantees for a new scene, for this very calibration, and under help."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binomtest, ttest_1samp

from askwise import AskwiseWarning, Conditions, Gate, InputError, Rollouts, calibrate, evaluate
from askwise.conformal.asking.rules import ConfidenceRule
from askwise.conformal.quantile import confident_rank, least_confident_sample
from samples import in_memory, random_episodes

pytestmark = pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
DOUBT = {"kind": "confidence", "doubt": 0.3}


def scoring(scores, **names):
    """One-step episodes with these unweighted THR scores."""
    logits = np.log(np.column_stack([1 - np.asarray(scores), scores]))
    return Rollouts.from_arrays(logits, np.zeros(len(logits), int), np.ones(len(logits), int), **names)


def driven(**conditions):
    return in_memory([episode | {"conditions": conditions} for episode in random_episodes(40)])


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 11)), min_size=1, max_size=40), st.sampled_from([1, 2, 5]))
def test_the_scene_threshold_against_its_definition(episodes, tenths):
    scores, scenes = zip(*episodes, strict=True)
    weights = [Fraction(1, (len(set(scenes)) + 1) * scenes.count(scene)) for scene in scenes]
    enough = [
        q for q in scores if sum(w for w, s in zip(weights, scores, strict=True) if s <= q) >= 1 - Fraction(tenths, 10)
    ]
    made = calibrate(scoring(np.array(scores) / 10, scene=scenes), tenths / 10, weight="none", unit="scene")
    assert made.threshold == pytest.approx(min(enough, default=math.inf) / 10)


@given(st.integers(1, 400), st.sampled_from([0.05, 0.1, 0.3]), st.sampled_from([0.01, 0.05, 0.2]))
def test_the_delta_rank_is_the_least_that_the_beta_law_allows(count, alpha, delta):
    ranks = np.arange(1, count + 1)
    allowed = ranks[beta.cdf(1 - alpha, ranks, count + 1 - ranks) <= delta]
    assert confident_rank(count, alpha, delta) == min(allowed, default=count + 1)
    assert (count >= least_confident_sample(alpha, delta)) == bool(len(allowed))


def test_a_new_scene_is_covered_where_pooling_episodes_fails():
    """A scene's scores are uniform up to its difficulty, and the easy scenes have the most episodes."""
    rng, population = np.random.default_rng(0), np.linspace(0.1, 0.9, 200)
    coverages = {"scene": [], "episode": []}
    for _ in range(200):
        difficulty = rng.choice(population, 15)
        scenes = np.arange(15).repeat(np.where(difficulty < 0.5, 12, 1))
        rollouts = scoring(rng.random(len(scenes)) * difficulty[scenes], scene=scenes)
        for unit, found in coverages.items():
            found.append(np.minimum(calibrate(rollouts, weight="none", unit=unit).threshold / population, 1).mean())
    scene, episode = (ttest_1samp(found, 0.9, alternative="less").pvalue for found in coverages.values())
    assert scene > 0.001 > episode and np.mean(coverages["scene"]) < 0.98


def test_this_very_calibration_is_covered_where_counting_episodes_fails():
    """Scores are uniform, so a threshold is its own coverage. A route's five episodes are copies."""
    rng, routes = np.random.default_rng(0), np.arange(80).repeat(5)
    short = np.zeros(2, int)
    for _ in range(300):
        scores = rng.random(80)[routes]
        both = scoring(scores, route=routes), scoring(scores)
        short += [calibrate(rollouts, weight="none", delta=0.05).threshold < 0.9 for rollouts in both]
    by_route, by_episode = (binomtest(int(count), 300, 0.05, alternative="greater").pvalue for count in short)
    assert by_route > 0.001 > by_episode and short[0] > 0


def test_too_few_say_how_many_are_needed():
    rollouts = in_memory(random_episodes(60, per_route=3))
    for options, need in (
        ({"unit": "scene"}, "9 scenes, and there are 4"),
        ({"delta": 0.05}, "29 routes, and there are 20"),
    ):
        with pytest.warns(AskwiseWarning, match=need):
            assert calibrate(rollouts, **options).guarantee.kind == "none"


def test_what_cannot_be_promised_is_refused():
    with pytest.raises(InputError, match="does not combine"):
        calibrate(scoring([0.5], scene=["a"]), unit="scene", delta=0.05)
    with pytest.raises(InputError, match="Give each a 'scene'"):
        calibrate(scoring([0.5]), unit="scene")


def test_a_learned_weight_sees_no_calibration_scene():
    made = calibrate(in_memory(random_episodes(24)), 0.4, unit="scene", weight="learned")
    assert len(set(made.sample.scenes)) == 2 and len(made.sample.scores) == 12


@pytest.mark.parametrize(
    ("options", "phrase"), [({"unit": "scene"}, "new building"), ({"delta": 0.2}, "confidence 0.8")]
)
def test_what_is_left_keeps_its_meaning(options, phrase):
    gate = Gate(calibrate(driven(driver="teacher"), 0.25, **options))
    left = gate.guarantee(gate.conditions())
    assert (
        left.kind == "assisted_success" and phrase in left.statement and phrase in gate.calibration.guarantee.statement
    )


def test_a_frozen_rule_asks_the_same_after_recalibration():
    first = Gate(calibrate(driven(driver="policy"), 0.3, tau=2))
    second = Gate(calibrate(driven(**first.conditions().model_dump()), 0.05))
    assert second.calibration.threshold > first.calibration.threshold and second.tau == 2
    assert second.guarantee(second.conditions()).kind == "assisted_coverage"
    steps = np.random.default_rng(0).normal(0, 3, (100, 5))
    before, after = ([gate.episode().decide(logits).ask for logits in steps] for gate in (first, second))
    assert before == after and 0 < sum(before) < 100
    for tau, kind in ((2, "assisted_coverage"), (1, "none")):
        assert Gate(second.calibration, tau).guarantee(Conditions()).kind == kind


def test_coverage_under_help_needs_the_rule_that_drove():
    helped = driven(driver="assisted", ask_rule=DOUBT)
    made = calibrate(helped)
    assert made.ask_rule == ConfidenceRule(doubt=0.3) and Gate(made).tau is None
    assert evaluate(made, helped).guarantee.kind == "assisted_coverage"
    for other in (driven(), driven(driver="assisted"), driven(driver="assisted", ask_rule=DOUBT | {"doubt": 0.4})):
        assert evaluate(made, other).guarantee.kind == "none"
    with pytest.raises(InputError, match="Leave out tau"):
        calibrate(helped, tau=1)
    with pytest.warns(AskwiseWarning, match="earlier threshold"):
        assert calibrate(driven(driver="assisted", ask_rule={"kind": "set_size"})).guarantee.kind == "none"


@pytest.mark.parametrize(
    ("live", "kind"),
    [
        ({}, "assisted_success"),
        ({"ask_rule": DOUBT | {"doubt": 0}}, "assisted_success"),
        ({"ask_rule": DOUBT}, "partial_coverage"),
        ({"tau": 3}, "partial_coverage"),
        ({"operator_error": 0.1}, "partial_coverage"),
    ],
)
def test_success_from_the_teachers_runs_needs_tau_1_and_a_faultless_operator(live, kind):
    assert Gate(calibrate(driven(driver="teacher"))).guarantee(Conditions(driver="assisted", **live)).kind == kind


@pytest.mark.parametrize(("doubt", "asks"), [(0, [1, 1, 1]), (0.25, [0, 1, 1]), (0.3, [0, 0, 1]), (None, [0, 0, 0])])
def test_the_confidence_rule(doubt, asks):
    gate = Gate(calibrate(driven(driver="assisted", ask_rule=DOUBT | {"doubt": doubt})))
    assert [gate.episode().decide(probs=[p, 1 - p]).ask for p in (1.0, 0.75, 0.5)] == asks
