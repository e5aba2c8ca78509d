"""The mathematics, against peer libraries and a row-by-row oracle."""

from dataclasses import replace

import choix
import evalica
import numpy as np
import pytest
from benchmarks.ranking.arenas import Arena
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from askwise.ranking import Battles, joint_ratings, rank
from askwise.ranking.anchors import Tally
from askwise.ranking.bradley_terry import fit, fit_beta
from askwise.ranking.diagnostics import biases

pytestmark = pytest.mark.filterwarnings("ignore::askwise.errors.AskwiseWarning")
SCALE = 400 / np.log(10)


def draw(seed=0, **settings):
    return Arena(**settings).draw(np.random.default_rng(seed))


def names(battles):
    return [[battles.models[index] for index in side] for side in (battles.a, battles.b)]


def elos(ratings):
    return np.array([elo for elo, _ in ratings.values()])


def test_ratings_agree_with_choix():
    battles = draw(models=8, battles_each=60)
    pairs = [(a, b) if won else (b, a) for a, b, won in zip(battles.a, battles.b, battles.verdict, strict=True)]
    theirs = choix.opt_pairwise(8, pairs, alpha=0.005, tol=1e-10)
    assert elos(joint_ratings(battles)) == pytest.approx(1500 + SCALE * (theirs - theirs.mean()), abs=1e-3)


def test_ratings_with_ties_and_their_errors_agree_with_evalica():
    battles = draw(models=6, battles_each=500, score_step=1.5)
    winners = [{1: evalica.Winner.X, 0: evalica.Winner.Y, 0.5: evalica.Winner.Draw}[v] for v in battles.verdict]
    theirs = evalica.bootstrap(
        evalica.bradley_terry, *names(battles), winners, n_resamples=300, bootstrap_method="percentile", random_state=0
    )
    logs, draws = np.log(theirs.result.scores), np.log(theirs.distribution)
    errors = SCALE * draws.sub(draws.mean(axis=1), axis=0).std()
    for name, (elo, se) in joint_ratings(battles, resamples=300).items():
        assert elo == pytest.approx(1500 + SCALE * (logs[name] - logs.mean()), abs=0.1)
        assert se == pytest.approx(errors[name], rel=0.2)


@given(arrays(float, (5, 5), elements=st.sampled_from([0, 0, 0.5, 1, 7, 1e6])))
def test_newton_reaches_the_optimum_of_any_record(wins):
    np.fill_diagonal(wins, 0)
    theta = fit(wins)
    gradient = wins.sum(1) - ((wins + wins.T) * expit(theta[:, None] - theta)).sum(1) - 0.01 * theta
    assert np.abs(gradient).max() < 1e-5


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_beta_is_a_logistic_regression_in_any_unit(unit):
    battles = draw(models=5)
    gaps, votes = battles.gap[battles.human != 0.5], battles.human[battles.human != 0.5]
    theirs = LogisticRegression(C=1e12, fit_intercept=False, tol=1e-10).fit(gaps[:, None], votes).coef_[0, 0]
    assert fit_beta(gaps * unit, votes, np.ones(len(votes))) * unit == pytest.approx(theirs, rel=1e-5)


def cross_entropy(logits, targets):
    return (np.logaddexp(0, logits) - targets * logits).sum()


def newcomer_by_brute_force(battles, model, kind):
    own = (battles.a == model) | (battles.b == model)
    decided = ~own & (battles.human != 0.5)
    beta = minimize_scalar(lambda beta: cross_entropy(beta * battles.gap[decided], battles.human[decided])).x
    targets = {"human": battles.human, "hard": battles.verdict, "soft": expit(beta * battles.gap)}[kind]

    def loss(theta, rows):
        return cross_entropy(theta[battles.a[rows]] - theta[battles.b[rows]], targets[rows]) + 0.005 * theta @ theta

    anchors = np.delete(minimize(loss, np.zeros(len(battles.models)), (~own,), tol=1e-9).x, model)
    return 1500 + SCALE * minimize_scalar(lambda x: loss(np.insert(anchors - anchors.mean(), model, x), own)).x


@pytest.mark.parametrize(("method", "battles_each"), [("hard", 60), ("soft", 60), ("soft", 6000)])
def test_leaving_one_out_agrees_with_brute_force(method, battles_each):
    battles = draw(models=4, battles_each=battles_each)  # the largest has so many score gaps that they are rounded
    board = rank(battles, method=method, resamples=2)
    assert len(board.models) == 4
    for rating in board.models:
        model = battles.models.index(rating.model)
        assert rating.elo == pytest.approx(newcomer_by_brute_force(battles, model, method), abs=0.02)
        assert rating.human_elo == pytest.approx(newcomer_by_brute_force(battles, model, "human"), abs=0.02)
    assert board.held_out_mae == pytest.approx(np.mean([abs(r.elo - r.human_elo) for r in board.models]))


def test_standard_errors_match_the_spread_over_fresh_battles():
    rng = np.random.default_rng(0)
    known = draw(models=5)
    calibration = rank(known, method="soft", resamples=200).calibration
    fresh = (
        Battles.from_columns(["new"] * 150, rng.choice(known.models, 150).tolist(), gap=rng.normal(0.5, 2, 150))
        for _ in range(200)
    )
    ratings = [calibration.rate(battles)[0] for battles in fresh]
    assert np.mean([r.se for r in ratings]) == pytest.approx(np.std([r.elo for r in ratings]), rel=0.15)


def test_copies_of_an_item_do_not_shrink_the_errors():
    once = draw(models=4, battles_each=200)
    a, b = names(once)
    columns = {"gap": np.tile(once.gap, 9), "human": np.tile(once.human, 9)}
    grouped = Battles.from_columns(a * 9, b * 9, item=[*range(len(once))] * 9, **columns)
    boards = [
        rank(battles, method="soft") for battles in (once, grouped, Battles.from_columns(a * 9, b * 9, **columns))
    ]
    for errors in (
        [np.mean([r.se for r in board.models]) for board in boards],
        [np.mean([se for _, se in board.joint["hard"].values()]) for board in boards],
    ):
        assert errors == pytest.approx([errors[0], errors[0], errors[0] / 3], rel=0.2)


def is_chance(bias):
    return abs(bias.effect) < 1.7 * (bias.high - bias.effect)  # a test at level 0.001


def test_planted_biases_are_found_and_exaggeration_is_not_one():
    rng = np.random.default_rng(0)
    fair = draw(models=12, battles_each=3000, exaggeration=2.5, taste=0, score_step=0.1)
    ratings = elos(joint_ratings(fair, resamples=2))
    own = (fair.a == ratings.argsort()[-3]).astype(float) - (fair.b == ratings.argsort()[-3])
    longer = rng.choice([-40, 40], len(fair))

    def found(gap):
        battles = Battles.from_columns(*names(fair), gap=gap, human=fair.human, length_gap=longer, own=own)
        return rank(battles, method="hard", resamples=2).biases

    assert all(is_chance(bias) for bias in found(fair.gap).values())
    for name, push in (("position", 1), ("length", np.sign(longer)), ("self_preference", 2 * own)):
        measured = found(fair.gap + push)
        assert measured.pop(name).low > 0.05
        assert len(measured) == 2 and all(is_chance(bias) for bias in measured.values())


def test_a_fair_judge_is_seldom_accused_of_self_preference():
    accused = 0
    for seed in range(40):
        battles = draw(seed, models=8, battles_each=1000, exaggeration=2, taste=0.2, score_step=0.5)
        tally, own = Tally(battles), (battles.a == 0).astype(float) - (battles.b == 0)
        bias = biases(replace(battles, own=own), fit(tally.hard), fit(tally.human))["self_preference"]
        accused += not bias.low < 0 < bias.high
    assert accused <= 7  # 5% of 40, and chance


def test_error_falls_with_battles_to_the_held_out_error():
    board = rank(draw(models=8, battles_each=520), method="soft")
    curve = [point["soft"] for point in board.error_by_battles]
    assert [point["battles"] for point in board.error_by_battles] == [10, 20, 50, 100, 200, 500]
    assert curve[0] > 2 * curve[-1] and curve[-1] == pytest.approx(board.held_out_mae, rel=0.1)
