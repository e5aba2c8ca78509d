import numpy as np
import pytest

from askwise import AskwiseWarning, read_rollouts
from askwise.journal import index as indexing
from askwise.journal.entries import Labelled
from askwise.journal.index import JournalIndex
from askwise.rollouts import records
from askwise.rollouts.reading import read_pieces
from journals import all_entries, run_entries, write_journal
from samples import random_episodes

EPISODES = random_episodes(12, awkward=False)


def unlabelled(folder, made=None):
    """As a node that has just started finds it. `made` collects the runs that it had to read."""

    def digest(run):
        if made is not None:
            made.append(run.info.run_id)
        return run.unlabelled

    index = JournalIndex(folder, pytest.fail, "console")
    index.refresh()
    try:
        return index.digests("unlabelled", digest, audited=True)
    finally:
        index.close()


def test_a_restart_reads_only_what_is_new(tmp_path, monkeypatch):
    write_journal(tmp_path, all_entries(EPISODES[:8], audit=True, labelled=False) + all_entries(EPISODES[8:], 8))
    before, made, scanned = unlabelled(tmp_path), [], []
    waiting = next(number for number, count in enumerate(before) if count)
    entries = run_entries(EPISODES[waiting], waiting, audit=True)
    write_journal(tmp_path, labels := [entry for entry in entries if isinstance(entry, Labelled)], "labels")
    heading = indexing._heading
    monkeypatch.setattr(indexing, "_heading", lambda line: scanned.append(line) or heading(line))
    assert unlabelled(tmp_path, made) == [0 if number == waiting else count for number, count in enumerate(before)]
    assert len(before) == 8 and made == [entries[0].run_id] and len(scanned) == len(labels)


def test_the_index_follows_files_that_are_cut_replaced_or_removed_and_outlives_its_own_damage(tmp_path):
    file = write_journal(tmp_path, all_entries(EPISODES[:3], audit=True)) / "steps.jsonl"
    whole = file.read_bytes()
    file.write_bytes(whole[: whole.rindex(b'"started"')])
    assert unlabelled(tmp_path) == [0] * 2
    file.write_bytes(whole)
    assert unlabelled(tmp_path) == [0] * 3
    write_journal(tmp_path, all_entries(EPISODES[3:], audit=True))
    assert unlabelled(tmp_path) == [0] * 9
    next(tmp_path.glob(".*")).write_bytes(b"not a database" * 99)
    assert unlabelled(tmp_path) == [0] * 9
    file.unlink()
    assert unlabelled(tmp_path) == []


def test_pieces_of_a_journal_add_up_to_the_whole(tmp_path, monkeypatch):
    entries = all_entries(EPISODES[:7], audit=True) + all_entries(EPISODES[7:], 7, audit=True, labelled=False)
    whole = read_rollouts(write_journal(tmp_path, entries))
    monkeypatch.setattr(records, "PIECE", 30)
    pieces = list(read_pieces(tmp_path))
    assert len(pieces) > 3 and [name for piece in pieces for name in piece.names] == whole.names
    assert np.concatenate([piece.audited for piece in pieces]).tolist() == whole.audited.tolist()
    assert 7 <= whole.audited.sum() < 12 and not pieces[0].label_bias
    assert (pieces[-1].label_bias, pieces[-1].conditions) == (whole.label_bias, whole.conditions)
    assert not list(tmp_path.glob(".*"))


def test_a_stray_bag_file_does_not_hide_a_journal(tmp_path):
    (write_journal(tmp_path, all_entries(EPISODES)) / "camera.mcap").write_bytes(b"\x89MCAP0\r\n")
    with pytest.warns(AskwiseWarning, match="camera.mcap.*The journal beside it is read"):
        assert len(read_rollouts(tmp_path)) == 12
