"""`askwise trips` and `askwise erase`, and how long a journal keeps pictures."""

import gzip
import shutil
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from askwise import Steering
from askwise.journal.entries import Decided, Ended, Intervened, Judged, Lost, Started
from askwise.journal.index import JournalIndex
from askwise.journal.pictures import PictureStore, episode_folder
from askwise.journal.storage import JournalWriter
from askwise_policies import Pose
from askwise_robot.memory.building import Memory
from askwise_robot.memory.places import Spot

PIXELS = np.zeros((8, 8, 3), np.uint8)


def trip(run_id, day, outcome="stopped", verdicts=(), robot="/a", asks=0):
    shared = {"run_id": run_id, "at": datetime(2030, 1, day, 23, 30).timestamp()}
    entries = [Started(**shared, instruction=f"Go to the {run_id} room.", robot=robot)]
    decided = {"logits": [0.0], "actions": [0], "proposed": 0, "ask": True}
    entries += [Decided(**shared, observation_id=str(step), step=step, **decided) for step in range(asks)]
    if outcome:
        entries.append(Ended(**shared, steps=asks, outcome=outcome, message=f"it was\x1b[2J {outcome}"))
    later = enumerate(verdicts, 1)
    return entries + [Judged(run_id=run_id, at=shared["at"] + seconds, arrived=word) for seconds, word in later]


@pytest.fixture
def journal(tmp_path):
    entries = [
        *trip("blue", 1, verdicts=(False, True), asks=2),
        *trip("green", 1, "help_timeout", asks=1),
        *trip("red", 2, robot="/b"),
        *trip("paused", 2, verdicts=(True,)),
        Intervened(run_id="paused", at=0, what="paused", step=0),
        *trip("cut", 3, None),
        Lost(run_id="cut", at=0),
    ]
    with closing(JournalWriter(tmp_path / "journal", "steps")) as writer:
        writer.extend(entries)
    return tmp_path / "journal"


def listed(askwise, journal, *options):
    return [one["run_id"] for one in askwise("trips", journal, "--json", *options).json()["trips"]]


def holds(folder, text):
    files = [path for path in folder.rglob("*") if path.is_file()]
    contents = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files)
    return any(text.encode() in content for content in contents)


def test_trips_are_listed_by_day_robot_and_outcome(askwise, journal):
    result = askwise("trips", journal, "--json").json()
    assert [(one["outcome"], one["asks"], one["arrived"]) for one in result["trips"]] == [
        ("stopped", 2, True),
        ("help_timeout", 1, False),
        ("stopped", 0, None),
        ("stopped", 0, False),
        ("lost", 0, False),
    ]
    first = {"day": "2030-01-01", "trips": 2, "arrived": 1, "failed": 1, "unjudged": 0, "unfinished": 0, "asks": 3}
    assert result["days"][0] == first and result["trips"][0]["started"].startswith("2030-01-01T23:30:00")
    assert listed(askwise, journal, "--day", "2030-01-02") == ["red", "paused"]
    assert listed(askwise, journal, "--robot", "b") == ["red"]
    assert listed(askwise, journal, "--outcome", "failed", "--until", "2030-01-02") == ["green", "paused"]
    shown = askwise("trips", journal).out
    assert "taken over" in shown and "restarted during the trip" in shown and "\x1b" not in shown
    askwise("trips", journal, "--day", "1/2/2030").refused("--day takes a date")
    askwise("trips", journal, "--outcome", "fine").refused("--outcome is one of")
    askwise("trips", journal.parent).refused("holds no journal")


@pytest.mark.parametrize("name", ["version_1/journal", "version_2/journal", "version_2/recorded_journal"])
def test_journals_of_earlier_releases_are_listed_and_erased(askwise, tmp_path, name):
    journal = shutil.copytree(Path(__file__).parents[1] / "compatibility" / name, tmp_path / "journal")
    first, *others = listed(askwise, journal)
    assert askwise("erase", journal, "--trip", first, "--yes").code == 0
    assert listed(askwise, journal) == others


@pytest.mark.parametrize("packed", [False, True])
def test_erasing_takes_words_pictures_and_lessons_and_leaves_the_account(askwise, journal, packed):
    pictures = PictureStore(journal, 10**6, list)
    with closing(Steering(0.9, journal=journal, robot="/a")) as steering, closing(Memory(journal / "memory")) as memory:
        for x, (run_id, arrived) in enumerate((("blue", True), ("green", False), ("paused", True))):
            steering.begin(run_id)
            steering.end(run_id)
            steering.verdict(run_id, arrived)
            memory.learn(run_id, f"Go to the {run_id} room.", Spot(Pose(5 * x)), chosen=True, picture=b"\xff\xd8")
            pictures.keep(run_id, PIXELS)
        account = steering.status()
    if packed:
        (file,) = journal.glob("steps-*")
        file.with_suffix(".jsonl.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()

    askwise("erase", journal, "--until", "2030-01-01").refused("2 trips", "--yes")
    askwise("erase", journal, "--yes").refused("name what to erase")
    askwise("erase", journal, "--trip", "yellow", "--yes").refused("there is no trip")
    result = askwise("erase", journal, "--until", "2030-01-01", "--yes", "--json").json()
    assert (result["erased"], result["lessons"]) == (["blue", "green"], 2)
    assert listed(askwise, journal) == ["red", "paused", "cut"]
    assert not holds(journal, "blue room") and not holds(journal, "green room") and holds(journal, "paused room")
    assert [episode_folder(journal, run_id).exists() for run_id in ("blue", "green", "paused")] == [False, False, True]
    with closing(Steering(0.9, journal=journal, robot="/a")) as steering, closing(Memory(journal / "memory")) as memory:
        assert steering.status() == account and (account.trips, account.success) == (3, pytest.approx(2 / 3))
        assert [place.label for place in memory.places()] == ["Go to the paused room."]


def test_the_first_trip_of_a_file_leaves_no_word_in_a_nodes_index(askwise, journal):
    with closing(JournalIndex(journal, print, "recorder")) as index:
        index.refresh()
    assert askwise("erase", journal, "--trip", "blue", "--yes").code == 0
    assert not holds(journal, "blue room") and holds(journal, "green room")


def test_a_period_is_erased_from_the_memory_of_a_robot_with_no_recorder(askwise, tmp_path):
    journal = tmp_path / "journal"
    with closing(Steering(0.9, journal=journal, robot="/")) as steering, closing(Memory(journal / "memory")) as memory:
        steering.begin("trip")
        steering.end("trip")
        memory.learn("trip", "Go to the secret room.", Spot(Pose()), chosen=True)
        memory.add_places([(Spot(Pose(9)), "", ["An imported order"])])
    assert askwise("erase", journal, "--since", "2001-01-01", "--yes", "--json").json()["lessons"] == 1
    assert not holds(journal, "secret room") and holds(journal, "imported order")


def test_pictures_expire_but_those_of_an_earlier_release_go_only_when_the_owner_says(askwise, journal, monkeypatch):
    old = episode_folder(journal, "blue") / "0123456789abcdef.jpg"
    old.parent.mkdir(parents=True)
    old.write_bytes(b"\xff\xd8" * 10**5)
    pictures = PictureStore(journal, 10**4, lambda: ["blue"])
    new = journal / pictures.keep("red", PIXELS)
    assert not (journal / "pictures").stat().st_mode & 0o077 and not new.stat().st_mode & 0o077

    now = time.time()
    for days, kept in ((29, True), (31, False), (5000, False)):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86400)
        pictures.expire(30)
        assert new.exists() == kept and old.exists()
    assert askwise("erase", journal, "--until", "2030-01-01", "--pictures-only", "--yes").code == 0
    assert not old.exists() and "blue" in listed(askwise, journal)
