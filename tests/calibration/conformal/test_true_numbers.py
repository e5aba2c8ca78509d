"""Numbers and alarms that must be true under the default settings."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from askwise import AskwiseWarning, Calibration, Gate, InputError, Rollouts, calibrate, evaluate, read_rollouts
from askwise.conformal.quantile import confident_coverage
from askwise.conformal.refutation import chance_of_misses
from askwise.journal.entries import Decided, Intervened, Judged
from journals import all_entries, run_entries, write_journal
from samples import in_memory, random_episodes, with_teacher_probabilities, write_lines


def refuted(made, misses, routes):
    runs = in_memory(with_teacher_probabilities([0.001] * misses + [0.999] * (routes - misses)))
    return evaluate(made, runs).guarantee.coverage is None


@pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
@pytest.mark.parametrize(("made_on", "routes"), [(19, 1000), (100, 1000), (300, 300), (1000, 30)])
def test_honest_runs_refute_a_guarantee_at_most_once_in_a_hundred(made_on, routes):
    """Exactly: among exchangeable scores, the misses are beta-binomial."""
    made = calibrate(in_memory(with_teacher_probabilities(np.linspace(0.1, 0.9, made_on))), weight="none")
    misses = stats.betabinom(routes, made_on + 1 - made.rank, made.rank)
    assert not refuted(made, int(misses.isf(0.01)), routes)
    if made_on == routes:  # and coverage of 0.75 is flagged nine times in ten
        assert refuted(made, int(stats.betabinom(300, 0.25 * 301, 0.75 * 301).ppf(0.1)), routes)


def test_the_chance_of_misses_is_scipys():
    assert chance_of_misses(40.7, 250, 0.9, 99) == pytest.approx(stats.betabinom.sf(39, 250, 10, 90))


def test_a_certified_file_states_what_its_own_sets_cover():
    assert confident_coverage(99, 0.9, 0.05, single=True) == pytest.approx(stats.beta.ppf(0.05, 90, 10), abs=1e-3)
    for copies in (1, 3):  # of each of 96 routes, which is the most that a route's episodes can depend on each other
        rank = int(np.ceil((96 * copies + 1) * 0.9))
        bound = confident_coverage(96, rank / (97 * copies), 0.05, single=copies == 1)
        place = -(-rank // copies)
        assert 0.003 < stats.beta.cdf(bound, place, 97 - place) <= 0.05
    made = Calibration.load(Path(__file__).parents[2] / "compatibility/version_2/calibration_certified.json")
    stated = Gate(made).guarantee(made.guarantee.conditions)
    (own,) = (note.facts for note in stated.sets.notes if note.code == "this_file")
    assert own["rate"] < stated.coverage and own["confidence"] == 1 - made.certificate.delta
    assert f"This very file's sets cover at least {own['rate']:g}" in stated.statement


def test_calibrate_says_how_often_the_candidates_lack_a_right_move():
    steps = [{"logits": [1, 0], "teacher": 0}, {"logits": [1, 0], "teacher": []}]
    with pytest.warns(AskwiseWarning, match=r"lack a right move at 10 of 40 steps \(25%\), in 10 of 30 episodes"):
        made = calibrate(in_memory([{"steps": steps}] * 10 + [{"steps": steps[:1]}] * 20))
    assert made.guarantee.kind == "none"


@pytest.mark.parametrize("ragged", [False, True])
def test_a_stop_logit_that_depends_only_on_the_step_is_no_padding(ragged):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(600, 5))
    logits[:, -1] = np.tile([-3.0, -1.0, 0.5], 200)
    logits[:, 1] = np.where(ragged & (rng.random(600) < 0.5), -np.inf, logits[:, 1])
    assert not Rollouts.from_arrays(logits, np.tile([0, 2, 4], 200), [3] * 200).slips.cautions()


@pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
def test_evaluate_on_a_journal_names_the_asks_that_the_robot_made(askwise, tmp_path):
    episodes = random_episodes(20, 1, awkward=False)
    entries = all_entries(episodes, audit=True, ask_always=True)
    entries = [one.model_copy(update={"ask": True}) if isinstance(one, Decided) else one for one in entries]
    journal = write_journal(tmp_path / "journal", entries)
    calibrate(in_memory(random_episodes(50, awkward=False)), tau=5).save("c.json")
    result = askwise("evaluate", "c.json", journal, "--json").json()
    real = np.mean([len(episode["steps"]) for episode in episodes])
    assert result["asks_per_episode"] < result["recorded_asks_per_episode"] == pytest.approx(real)
    printed = askwise("evaluate", "c.json", journal).out
    assert "asks per episode, replayed" in printed and "asks per episode, as the robot made them" in printed


@pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
def test_a_trip_that_was_taken_over_is_no_arrival(tmp_path):
    entries = []
    for at, episode in enumerate(random_episodes(3, awkward=False)):
        entries += run_entries(episode, at)
        entries.append(Judged(run_id=entries[-1].run_id, at=at, arrived=True, taken_over=at == 1))
    entries.append(Intervened(run_id=entries[-1].run_id, at=2, what="paused", step=0))
    assert read_rollouts(write_journal(tmp_path / "journal", entries)).arrived.tolist() == [1, 0, 0]


def test_shards_calibrate_as_their_whole_does_and_other_runs_are_refused(askwise, tmp_path):
    episodes = [{"steps": one["steps"]} for one in random_episodes(60, awkward=False)]
    shards = [write_lines(tmp_path / f"{part}.jsonl", episodes[20 * part : 20 * part + 20]) for part in range(3)]
    whole = calibrate(in_memory(episodes))
    result = askwise("calibrate", *shards, "-o", "c.json", "--json").json()
    assert (result["threshold"], result["episodes"], result["warnings"]) == (whole.threshold, 60, [])
    other = write_lines(tmp_path / "other.jsonl", [one | {"conditions": {"policy": "next"}} for one in episodes])
    askwise("calibrate", shards[0], other, "-o", "c.json").refused("other.jsonl: differs from", "in policy")
    with pytest.raises(InputError, match="given twice"):
        calibrate([shards[0], shards[0]])
    slipped = write_lines(tmp_path / "slipped.jsonl", [{"steps": [{"logits": [0.3, 0.7], "teacher": 1}]}] * 9)
    with pytest.warns(AskwiseWarning, match="look like probabilities"):
        calibrate([slipped, *shards])
