"""Coverage, what `auto` may see, and the published figures."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.ranking.accuracy import refitted_coverage
from benchmarks.ranking.arenas import Arena
from benchmarks.stated_rates.intervals import elo_coverage
from scipy.stats import ttest_1samp

from askwise import AskwiseWarning
from askwise.ranking import rank, read_battles
from askwise.ranking.anchors import Strengths
from askwise.ranking.choice import METHODS, choose
from askwise.ranking.diagnostics import over_splits

pytestmark = pytest.mark.filterwarnings("ignore::askwise.errors.AskwiseWarning")


def draw(**settings):
    return Arena(**settings).draw(np.random.default_rng(0))


def by_name(board):
    return {rating.model: rating for rating in board.models}


@pytest.mark.parametrize("exact", [False, True])
def test_new_models_are_covered(exact):
    rng = np.random.default_rng(0)
    arenas = (replace(Arena.random(17, rng), battles_each=100).draw(rng) for _ in range(60))
    covered = [refitted_coverage(battles, 8, 0.2, exact, rng) for battles in arenas]
    assert ttest_1samp(covered, 0.8, alternative="less").pvalue > 0.001
    assert np.mean(covered) < 0.92


def test_the_intervals_hold_however_many_battles_a_new_model_has():
    covered, stated = elo_coverage(np.random.default_rng(0), arenas=10, shares=(0.02, 0.25, 10))
    assert stated == 0.86  # of one rank less: 13 / 15
    assert covered.mean(axis=0).min() > 0.82  # intervals that shrink with the battles cover about 0.6


def test_coverage_over_splits_is_the_mean_over_every_split():
    scores = np.array([0.3, 1, 1, 1, 2, 2.5, 4, 4, 7, 9])
    hits = [
        np.mean(np.delete(scores, chosen) <= np.sort(scores[list(chosen)])[3])
        for chosen in itertools.combinations(range(10), 5)
    ]
    assert over_splits(scores, np.ones(10), 0.35, np.random.default_rng(0)).coverage == pytest.approx(np.mean(hits))


@pytest.mark.parametrize("models", [10, 32])
def test_a_models_own_votes_do_not_reach_its_rating(models):
    battles = draw(models=models, battles_each=200, exaggeration=2, judge_noise=0.5, score_step=0.5)
    name = battles.models[3]
    always_wins = np.where(battles.a == 3, 1.0, np.where(battles.b == 3, 0.0, battles.human))
    before, after = (by_name(rank(replace(battles, human=human))) for human in (battles.human, always_wins))
    assert after[name].human_elo > before[name].human_elo + 500
    assert after[name].method == before[name].method and "rescaled" in after[name].method
    assert (after[name].elo, after[name].se) == pytest.approx((before[name].elo, before[name].se))
    assert any(after[other].method != before[other].method for other in before)


def test_an_exact_calibration_fits_nothing_on_its_calibration_models():
    battles = draw(models=18, exaggeration=2)
    before = rank(battles, exact=True).calibration
    theirs = battles.involving(list(before.scores))
    changed = replace(battles, human=np.where(theirs, 0.5, battles.human), gap=np.where(theirs, 3, 1) * battles.gap)
    after = rank(changed, exact=True).calibration
    assert len(before.scores) == len(before.anchors) == 9 and not before.scores.keys() & before.anchors.keys()
    assert after.method == before.method and after.scores != before.scores
    assert (after.beta, after.slope) == pytest.approx((before.beta, before.slope))
    assert after.anchors == pytest.approx(before.anchors)
    assert "are exact" in before.statement() and "approximate" in rank(battles).statement


def test_nine_models_give_the_largest_score_and_eight_give_infinity():
    battles = draw(models=10, battles_each=100)
    board = rank(battles.without_votes_on(battles.models[:1]))
    new = by_name(board)[battles.models[0]]
    others = [r for r in board.models if r is not new]
    busier = new.battles > np.median([r.battles for r in others])
    largest = max(abs(r.elo - r.human_elo) / r.se * max(busier * new.battles / r.battles, 1) ** 0.5 for r in others)
    assert (new.role, new.human_elo) == ("new", None)
    assert (new.low, new.high) == pytest.approx((new.elo - largest * new.se, new.elo + largest * new.se))
    with pytest.warns(AskwiseWarning, match="needs 9 calibration models.*there are 8"):
        board = rank(battles.without_votes_on(battles.models[:2]))
    assert all(r.low == -math.inf and r.high == math.inf and math.isfinite(r.elo) for r in board.models)


def test_a_saved_score_is_never_below_that_of_the_method_that_rates_new_models():
    battles = draw(models=10, battles_each=200, exaggeration=1.2)
    board = rank(battles)
    saved, fixed = board.calibration.scores, rank(battles, method=board.method).calibration.scores
    own = {r.model: abs(r.elo - r.human_elo) / r.se for r in board.models}
    assert any(fixed[name].score > own[name] + 0.01 for name in own)
    assert {name: one.score for name, one in saved.items()} == pytest.approx(
        {name: max(own[name], fixed[name].score) for name in own}
    )


def test_auto_needs_clearer_evidence_from_fewer_models():
    human, noise = np.array([-1, 1, -0.5, 0.5, -0.2, 0.2]), np.array([1, 1, -1, -1, 1, -1]) * 0.1
    few = Strengths(human, 2 * human + 5 * noise, 0.85 * human + noise)
    assert choose(few, METHODS).method == "soft"
    assert choose(Strengths(*np.tile(few, 5)), METHODS).method == "soft-rescaled"
    assert choose(few._replace(soft=0.5 * human + noise / 5), METHODS).method == "soft-rescaled"
    assert choose(few._replace(hard=human + noise / 2), METHODS).method == "hard"


def test_auto_rescales_a_judge_that_exaggerates():
    board = rank(draw(models=12, battles_each=800, exaggeration=2.5))
    assert "rescaled" in board.method and board.calibration.slope < 0.9
    assert board.held_out_mae < 0.7 * min(board.mae_by_method["hard"], board.mae_by_method["soft"])


@pytest.mark.parametrize(
    ("name", "alpha", "hard", "soft", "bound"),
    [("lmarena_1k_battles.csv", 0.2, 57.63, 19.54, 1.1), ("wmt23_25k_battles.csv", 0.1, 16.98, 26.18, 1)],
)
def test_reference_figures(askwise, shared_data, name, alpha, hard, soft, bound):
    path = shared_data / "judges" / name
    results = [
        askwise("rank", path, "--method", m, "--alpha", alpha, "--json").json() for m in ("hard", "soft", "auto")
    ]
    assert [result["held_out_mae"] for result in results[:2]] == pytest.approx([hard, soft], abs=0.1)
    assert results[2]["held_out_mae"] < bound * min(hard, soft)
    assert all(result["coverage"] >= 1 - alpha and 0 < result["median_width"] < 400 for result in results)


def test_real_models_are_covered_when_everything_is_refitted_without_them(shared_data):
    battles, rng = read_battles(shared_data / "judges" / "lmarena_1k_battles.csv"), np.random.default_rng(0)
    covered = [refitted_coverage(battles, 5, 0.2, False, rng) for _ in range(30)]
    assert ttest_1samp(covered, 0.8, alternative="less").pvalue > 0.001


def test_the_authors_sample_looks_flipped(askwise, shared_data):
    path = shared_data / "judges" / "softelo_sample_original.csv"
    askwise("rank", path).refused("look flipped", "--a-wins 0")
    errors = askwise("rank", path, "--a-wins", 0, "--method", "soft", "--json").json()["mae_by_method"]
    assert errors == pytest.approx({"hard": 57.63, "soft": 19.54}, abs=0.1)


def test_wmt23_from_per_item_scores(askwise, shared_data):
    finished = askwise("rank", shared_data / "judges" / "wmt23_items.csv", "--resamples", 10, "--json")
    result = finished.json()
    assert "--item item,lp" in finished.err and len(result["models"]) == 20
    assert result["held_out_mae"] < min(result["mae_by_method"]["hard"], result["mae_by_method"]["soft"])
