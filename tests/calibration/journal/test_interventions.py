"""Trips in which a person pointed, paused, or gave a verdict."""

from askwise.journal.entries import Intervened, Judged
from askwise.rollouts.from_journal import read_field_episodes, scores_infinity
from journals import run_entries, write_journal
from samples import random_episodes

EPISODE = max(random_episodes(10, awkward=False), key=lambda episode: len(episode["steps"]))
ENTRIES = run_entries(EPISODE, ask_always=True, audit=True)
RUN = {"run_id": ENTRIES[0].run_id}


def read(folder, entries):
    [run] = read_field_episodes(write_journal(folder, entries))
    return run


def test_a_trip_that_was_taken_over_is_kept_and_counts_against_the_robot(tmp_path):
    assert not scores_infinity(read(tmp_path, ENTRIES))
    for mark in (
        Intervened(**RUN, at=0, step=1, what="paused"),
        Intervened(**RUN, at=0, step=1, what="instructed", text="Go back."),
        Judged(**RUN, at=1, arrived=True, taken_over=True),
    ):
        run = read(tmp_path, [mark, *ENTRIES, mark])
        assert run.whole and run.taken_over and scores_infinity(run)


def test_the_legs_to_a_place_are_no_labels(tmp_path):
    entries = [*ENTRIES, Intervened(**RUN, at=0, step=0, what="pointed", observation_id="seen-0", place=(1, 2))]
    entries[3] = entries[3].model_copy(update={"ask": False})  # the second leg
    run = read(tmp_path, entries)
    assert [step.teacher for step in run.steps[:3]] == [None, None, [EPISODE["steps"][2]["teacher"]]]
    assert not run.taken_over


def test_the_latest_verdict_stands(tmp_path):
    verdicts = [Judged(**RUN, at=9, arrived=False), Judged(**RUN, at=5, arrived=True)]
    assert read(tmp_path, [*verdicts, *ENTRIES]).verdict == verdicts[0]
