"""The vectorised mathematics against the definitions, written out one action at a time."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from askwise import Gate, calibrate, evaluate
from askwise.conformal.quantile import conformal_rank, least_sample
from samples import in_memory, random_episodes

pytestmark = pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")


def plain_scores(step, score, weight):
    weights = {action: math.exp(logit) for action, logit in enumerate(step["logits"]) if logit is not None}
    p = {action: value / math.fsum(weights.values()) for action, value in weights.items()}
    scores = {}
    for action in p:
        above = [other for other in p if (p[other], -other) > (p[action], -action)]
        base = 1 - p[action] if score == "thr" else math.fsum(p[other] for other in above)
        base += 0.1 * max(len(above) + 1 - 2, 0) if score == "raps" else 0
        scores[action] = base / (1 + (1 - max(p.values()) if weight == "confidence" else 0))
    return scores


def teachers(step):
    return (
        {None: []}.get(step["teacher"], [step["teacher"]]) if not isinstance(step["teacher"], list) else step["teacher"]
    )


@pytest.mark.parametrize("unit", ["episode", "step"])
@pytest.mark.parametrize("weight", ["confidence", "none"])
@pytest.mark.parametrize("score", ["thr", "aps", "raps"])
def test_threshold_and_figures(score, weight, unit):
    past, future = random_episodes(99, seed=1), random_episodes(80, seed=2)
    by_episode = [
        [
            min(plain_scores(step, score, weight)[t] for t in teachers(step))
            for step in episode["steps"]
            if teachers(step)
        ]
        for episode in past
    ]
    sample = sorted(map(max, by_episode) if unit == "episode" else (value for row in by_episode for value in row))
    threshold = sample[-(-(len(sample) + 1) * 4 // 5) - 1]
    calibration = calibrate(in_memory(past), 0.2, score=score, weight=weight, unit=unit)
    assert calibration.threshold == pytest.approx(threshold, abs=1e-12)

    sizes, shares = [], []
    for episode in future:
        sets = [
            {a for a, s in plain_scores(step, score, weight).items() if s <= threshold} for step in episode["steps"]
        ]
        hits = [
            bool(found & {*teachers(step)})
            for found, step in zip(sets, episode["steps"], strict=True)
            if teachers(step)
        ]
        shares.append(np.mean(hits))
        sizes += map(len, sets)
    result = evaluate(calibration, in_memory(future), tau=2)
    assert result.episode_coverage == pytest.approx(np.mean([share == 1 for share in shares]))
    assert result.step_coverage == pytest.approx(np.mean(shares))
    assert result.mean_set_size == pytest.approx(np.mean([size or 1 for size in sizes]))
    assert result.ask_rate == pytest.approx(np.mean([size > 2 or size == 0 for size in sizes]))


@given(st.integers(1, 5000), st.integers(1, 999))
def test_rank_is_the_least_that_reaches_the_level(count, thousandths):
    alpha, level = thousandths / 1000, 1 - Fraction(thousandths, 1000)
    rank = conformal_rank(count, alpha)
    assert Fraction(rank - 1, count + 1) < level <= Fraction(rank, count + 1)
    assert (rank <= count) == (count >= least_sample(alpha))


@pytest.mark.parametrize("weight", ["confidence", "none", "learned"])
@pytest.mark.parametrize("score", ["thr", "aps", "raps"])
def test_one_step_scores_bit_for_bit_as_in_a_padded_batch(score, weight, tmp_path):
    """The threshold is itself a score, so one differing bit would change a set."""
    episodes = random_episodes(60, seed=3)
    rollouts = in_memory(episodes)
    calibration = calibrate(rollouts, 0.2, score=score, weight=weight)
    calibration.save(tmp_path / "c.json")
    gate = Gate.load(tmp_path / "c.json")
    assert gate.calibration == calibration
    rows = iter(calibration.method.score_rollouts(rollouts))
    for episode in episodes:
        history = gate.episode()
        for number, step in enumerate(episode["steps"]):
            decision, batched = history.decide(step["logits"]), next(rows)
            alone = gate.calibration.method.scores(
                decision.probabilities[None], decision.valid[None], np.array([number])
            )
            assert alone[0].tolist() == batched[: len(step["logits"])].tolist()
            assert sorted(decision.actions) == np.flatnonzero(batched <= calibration.threshold).tolist()
            history.executed(decision.best)


@pytest.mark.parametrize("score", ["thr", "aps", "raps"])
def test_leaving_each_episode_out_covers_exactly_rank_of_them(score):
    """The finite-sample guarantee with no Monte Carlo error: of n + 1 episodes, k are covered by the others."""
    rollouts = in_memory(random_episodes(40, seed=4, awkward=False))
    covered = 0
    for index in range(40):
        left_out = np.arange(40) == index
        covered += evaluate(
            calibrate(rollouts.select(~left_out), 0.1, score=score), rollouts.select(left_out)
        ).episode_coverage
    assert covered == 36


def test_pooling_steps_fails_to_cover_episodes_where_the_learned_weight_succeeds():
    hits = {"learned": 0, "pooled": 0}
    for seed in range(100):
        past, future = (
            in_memory(random_episodes(count, 2 * seed + i, awkward=False)) for i, count in enumerate((38, 1))
        )
        hits["learned"] += evaluate(calibrate(past, 0.25, weight="learned"), future).episode_coverage
        hits["pooled"] += evaluate(calibrate(past, 0.25, weight="none", unit="step"), future).episode_coverage
    p = {name: binomtest(int(count), 100, 0.75, alternative="less").pvalue for name, count in hits.items()}
    assert p["pooled"] < 0.001 < p["learned"]
