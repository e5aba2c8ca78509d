import random
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest

from askwise import AskwiseWarning, InputError, read_rollouts
from askwise.journal.entries import Decided, Ended, Labelled
from askwise.journal.pictures import PictureStore
from askwise.journal.reading import JournalReader
from askwise.journal.storage import JournalWriter
from journals import RULE, all_entries, run_entries, write_journal
from samples import in_memory, random_episodes, write_lines

EPISODES = random_episodes(30, awkward=False)


def test_a_journal_reads_as_the_rollouts_that_it_recorded_in_any_order_and_with_repeats(tmp_path):
    entries = all_entries(EPISODES, audit=True)
    entries += entries[:40]
    random.Random(0).shuffle(entries)
    write_journal(tmp_path, entries[:100], "one")
    read, expected = read_rollouts(write_journal(tmp_path, entries[100:], "two")), in_memory(EPISODES)
    assert read.names == expected.names and read.conditions.ask_rule == RULE and not read.label_bias
    assert np.array_equal(read.probabilities, expected.probabilities) and np.array_equal(read.right, expected.right)


def test_a_step_that_was_observed_again_counts_once(tmp_path):
    entries = run_entries(EPISODES[0], audit=True)
    dropped = entries[1].model_copy(update={"observation_id": "dropped", "logits": [0.0, 9.0], "at": 5.0})
    read = read_rollouts(write_journal(tmp_path, [*entries, dropped]) / "steps.jsonl")
    assert np.array_equal(read.probabilities, in_memory(EPISODES[:1]).probabilities)


def test_wherever_the_last_line_is_torn_it_alone_is_lost(tmp_path):
    entries = run_entries(EPISODES[0], instruction="Geh zur Tür")[::-1]
    file = write_journal(tmp_path, entries) / "steps.jsonl"
    whole = file.read_bytes()
    for cut in range(whole.rindex(b"\n", 0, -1) + 2, len(whole) - 1):
        file.write_bytes(whole[:cut])
        with pytest.warns(AskwiseWarning, match=f"line {len(entries)}: the last line is torn"):
            assert list(JournalReader(tmp_path).news()) == entries[:-1]


@pytest.mark.parametrize(
    "line, complaint",
    [
        ('{"format": "askwise.journal", "version": 4}', "line 2: is askwise.journal version 4"),
        ('{"format": "askwise.journal", "version": 1, "kind": "ended"}', "line 2: ended.run_id"),
    ],
)
def test_a_whole_line_that_is_no_entry_is_refused_offline_and_passed_over_live(tmp_path, line, complaint):
    entries = run_entries(EPISODES[0])
    lines = [entry.model_dump_json() for entry in entries]
    (tmp_path / "steps.jsonl").write_text("\n".join([lines[0], line, *lines[1:], ""]))
    with pytest.raises(InputError, match=complaint):
        read_rollouts(tmp_path)
    complaints = []
    assert list(JournalReader(tmp_path, complaints.append).news()) == entries and complaint in complaints[0]


@pytest.mark.parametrize("tear", [b"{oops\n", b'{"format":"askwise.journal","at":1.', b"\0" * 5000, b"\xff\xfe\n"])
def test_a_tear_in_the_middle_costs_no_whole_entry(tmp_path, tear):
    entries, complaints = run_entries(EPISODES[0]), []
    file = write_journal(tmp_path, entries) / "steps.jsonl"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\n" + tear, 1))
    with pytest.warns(AskwiseWarning, match="line 2, column .*The torn part is skipped"):
        assert list(JournalReader(tmp_path).news()) == entries
    assert list(JournalReader(tmp_path, complaints.append).news()) == entries and "line 2" in complaints[0]


def test_stray_files_are_reported_and_skipped(tmp_path):
    write_journal(tmp_path, all_entries(EPISODES[:3]))
    write_lines(tmp_path / "rollouts.jsonl", EPISODES)
    (tmp_path / "._steps.jsonl").write_bytes(b"\0\5\x16\7Mac OS X")
    (tmp_path / "folder.jsonl").mkdir()
    with pytest.warns(AskwiseWarning) as caught:
        assert len(read_rollouts(tmp_path)) == 3
    assert [one.message.code for one in caught] == ["stray_file"] * 3


def test_the_tail_waits_for_the_rest_of_a_line(tmp_path):
    entries, tail = run_entries(EPISODES[0]), JournalReader(tmp_path, pytest.fail)
    file = write_journal(tmp_path, entries) / "steps.jsonl"
    whole = file.read_bytes()
    file.write_bytes(whole[:-9])
    assert list(tail.news()) == entries[:-1]
    file.write_bytes(whole)
    assert (list(tail.news()), list(tail.news())) == (entries[-1:], [])


WRITE_FOR_EVER = """
import itertools, sys
from askwise.journal.entries import Ended
from askwise.journal.storage import JournalWriter
writer = JournalWriter(sys.argv[1], "steps")
for number in itertools.count():
    writer.append(Ended(run_id="r", at=0, steps=number, outcome="stopped", message="x" * 20000))
    print(number, flush=True)
"""


@pytest.mark.filterwarnings("ignore:.*torn")
def test_sigkill_loses_nothing_that_was_appended(tmp_path):
    with subprocess.Popen([sys.executable, "-c", WRITE_FOR_EVER, tmp_path], stdout=subprocess.PIPE) as child:
        acknowledged = [child.stdout.readline() for _ in range(20)]
        child.send_signal(signal.SIGKILL)
        acknowledged += child.stdout.readlines()
    kept = [entry.steps for entry in JournalReader(tmp_path).news()]
    assert kept == list(range(len(kept))) and len(kept) >= len(acknowledged)


def test_entries_that_the_disk_refuses_are_written_once_it_has_room(tmp_path):
    entries, writer = all_entries(EPISODES[:5]), JournalWriter(tmp_path, "steps")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))  # like a full disk, it cuts a write short
    try:
        for entry in entries:
            writer.append(entry)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot be written" in writer.fault
    with pytest.warns(AskwiseWarning, match="torn"):
        assert list(JournalReader(tmp_path).news()) == entries[: -writer.waiting]
    writer.close()
    assert not writer.fault and list(JournalReader(tmp_path).news()) == entries


def test_calibrate_refuses_answers_alone_and_evaluate_warns(askwise, tmp_path):
    write_journal(tmp_path / "journal", all_entries(EPISODES))
    askwise("calibrate", "journal", "-o", "c.json").refused("only at the steps where the robot asked", "recalibrate")
    askwise("calibrate", write_lines(tmp_path / "fair.jsonl", EPISODES), "-o", "c.json", "--json").json()
    result = askwise("evaluate", "c.json", "journal", "--json").json()
    assert result["episodes"] == 30 and any("biased" in warning for warning in result["warnings"])


def test_a_users_own_log_of_answers_is_refused_too(askwise, tmp_path):
    steps = [{"logits": [0, 1], "asked": True, "teacher": 0}, {"logits": [0, 9], "asked": False}]
    write_lines(tmp_path / "own.jsonl", [{"steps": steps}] * 20)
    (tmp_path / "own.csv").write_text(
        "episode,step,logit,teacher,asked\n1,0,0,1,yes\n1,0,1,0,yes\n1,1,0,,no\n1,1,9,,no\n"
    )
    for name in ("own.jsonl", "own.csv"):
        askwise("calibrate", name, "-o", "c.json").refused("only at the steps where the robot asked")


def test_runs_under_different_rules_carry_no_guarantee_together(askwise, tmp_path):
    other = all_entries(EPISODES[15:], 15, audit=True, ask_always=True)
    write_journal(tmp_path / "journal", all_entries(EPISODES[:15], audit=True) + other)
    finished = askwise("calibrate", "journal", "-o", "c.json", "--json")
    assert finished.json()["guarantee"]["kind"] == "none" and "differ in ask_rule, driver" in finished.err


def test_the_latest_label_stands_and_none_right_is_a_masked_teacher(tmp_path):
    entries = run_entries(EPISODES[0], audit=True)
    step = {"run_id": entries[0].run_id, "observation_id": "seen-0"}
    read = read_rollouts(
        write_journal(tmp_path, [Labelled(**step, at=9, teacher=[]), *entries, Labelled(**step, at=5, teacher=[1])])
    )
    assert read.labelled[0] and not (read.right & read.valid)[0].any()


def test_what_is_missing_is_reported(askwise, tmp_path):
    entries = [entry for entry in all_entries(EPISODES[:2]) if not (isinstance(entry, Ended) and entry.at)]
    orphan = next(entry for entry in run_entries(EPISODES[2]) if isinstance(entry, Decided))
    with pytest.warns(AskwiseWarning) as caught:
        assert len(read_rollouts(write_journal(tmp_path / "journal", [*entries, orphan]))) == 2
    assert "1 episodes are left out" in str(caught[0].message)
    assert "1 of 2 episodes have not" in str(caught[1].message)
    (tmp_path / "empty").mkdir()
    askwise("calibrate", "empty", "-o", "c.json").refused("empty: holds no episodes", "journal")


def test_pictures_stay_under_the_quota_and_only_labelled_runs_give_way(tmp_path):
    rng, spent = np.random.default_rng(0), []
    store = PictureStore(tmp_path, 50_000, lambda: spent)

    def keep(run):
        return store.keep(run, rng.integers(256, size=(90, 90, 3), dtype=np.uint8))

    first, second = keep("../first"), [keep("second") for _ in range(10)]
    assert (tmp_path / first).resolve().is_relative_to(tmp_path / "pictures")
    assert second[0] and second[-1] is None and "quota" in store.fault
    assert 30_000 < sum(file.stat().st_size for file in tmp_path.rglob("*.jpg")) <= 50_000
    assert PictureStore(tmp_path, 50_000, list).used == store.used
    spent.append("../first")
    assert keep("third") and not (tmp_path / first).exists() and (tmp_path / second[0]).exists()
