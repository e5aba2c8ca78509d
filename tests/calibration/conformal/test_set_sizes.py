import warnings

import numpy as np
import pytest
from scipy.stats import ttest_1samp

from askwise import AskwiseWarning, Gate, Rollouts, calibrate, evaluate


def drawn(seed, episodes=400, steps=5, actions=6):
    """The teacher is drawn from flatter probabilities than the policy's, which is so too sure of itself."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 2.5, (episodes * steps, actions))
    teacher = (0.8 * logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return Rollouts.from_arrays(
        logits, teacher, np.full(episodes, steps), route=[f"{seed}/{n // 2}" for n in range(episodes)]
    )


def quietly(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AskwiseWarning)
        return calibrate(*arguments, **options)


def test_the_papers_weight_lists_everything_and_auto_does_not():
    papers = calibrate(drawn(0))
    assert not papers.warnings and papers.method.weight == "confidence"  # the default does not warn of itself
    chosen = calibrate(drawn(0), weight="auto")
    assert chosen.method.weight == "none" and not chosen.warnings
    assert len(chosen.fitting_routes) == 50 and len({*chosen.fitting_routes, *chosen.sample.routes}) == 200
    assert len(chosen.sample.scores) == 300
    before, after = (evaluate(made, drawn(1)) for made in (papers, chosen))
    assert after.mean_set_size < before.mean_set_size and after.full_set_share < 0.5 < before.full_set_share


def test_auto_takes_the_confidence_weight_where_that_is_smaller():
    """Every episode errs once at an unsure step. Without the weight, that also widens its three fairly sure ones."""
    unsure, sure = np.log([0.4, 0.35, 0.25]), np.log([0.7, 0.29, 0.01])
    rollouts = Rollouts.from_arrays(np.tile([unsure, sure, sure, sure], (40, 1)), np.tile([2, 0, 0, 0], 40), [4] * 40)
    assert quietly(rollouts, weight="auto").method.weight == "confidence"


def test_auto_keeps_the_coverage():
    test = drawn(999, 1000)
    coverages = [evaluate(quietly(drawn(seed, 80), weight="auto"), test).episode_coverage for seed in range(30)]
    assert ttest_1samp(coverages, 0.9, alternative="less").pvalue > 0.001 and np.mean(coverages) < 0.93


@pytest.mark.filterwarnings("ignore:these episodes refute")  # it masks some teachers
def test_the_figures_are_those_of_the_gate_step_by_step():
    made, test = quietly(drawn(0), weight="none"), drawn(1, 30)
    test.valid[::2, 0] = test.probabilities[::2, 0] = 0
    test.probabilities[:] /= test.probabilities.sum(axis=1, keepdims=True)
    steps = zip(test.probabilities.tolist(), test.valid, strict=True)
    decisions = [
        Gate(made).episode().decide(probs=[p if ok else None for p, ok in zip(*step, strict=True)]) for step in steps
    ]
    result = evaluate(made, test)
    assert result.mean_candidates == 5.5
    assert 0 < result.full_set_share == np.mean([len(d.actions) == d.valid.sum() for d in decisions if d.ask])
    assert evaluate(made, test, tau=6).full_set_share is None


def test_the_commands(askwise):
    assert askwise("rollout", "--houses", 8, "-o", "r.jsonl").code == 0
    assert askwise("calibrate", "r.jsonl", "--weight", "auto", "-o", "c.json", "--json").json()["weight"] in (
        "none",
        "confidence",
    )
    result = askwise("evaluate", "c.json", "r.jsonl", "--json").json()
    assert result["mean_candidates"] > result["mean_set_size"] and 0 <= result["full_set_share"] <= 1
    assert askwise("calibrate", "r.jsonl", "-o", "c.json").code == 0
    assert "shorter lists, at the price of more asks" in askwise("evaluate", "c.json", "r.jsonl").out
