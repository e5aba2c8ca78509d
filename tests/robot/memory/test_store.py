import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from askwise import InputError
from askwise_policies import Pose
from askwise_robot.memory.building import Memory
from askwise_robot.memory.erasing import erase_lessons
from askwise_robot.memory.places import Spot
from askwise_robot.memory.store import FILE

KILLED = """
import os, signal, sys
from askwise_policies import Pose
from askwise_robot.memory.building import Memory
from askwise_robot.memory.places import Spot
memory = Memory(sys.argv[1])
memory.learn("first", "go to the hall", Spot(Pose()), chosen=True)
memory._store._database.set_trace_callback(lambda sql: sql == "COMMIT" and os.kill(os.getpid(), signal.SIGKILL))
memory.learn("second", "go to the attic", Spot(Pose(9.0)), chosen=True, picture=bytes(5_000_000))
"""


@pytest.fixture
def folder(tmp_path):
    with closing(Memory(tmp_path / "new" / "memory")) as memory:
        memory.learn("one", "go to the pantry", Spot(Pose(1.0, 2.0)), chosen=True, picture=b"PICTURE OF A PANTRY")
        memory.learn("two", "go to the cellar", Spot(Pose(9.0, 2.0)), chosen=True)
        memory.learn("three", "go to the porch", Spot(Pose(5.0, 9.0)), chosen=False)
    return tmp_path / "new" / "memory"


def labels(folder):
    with closing(Memory(folder, read_only=True)) as memory:
        return [one.label for one in memory.places()]


def test_only_the_owner_can_read_it_and_a_verdict_may_come_after_a_restart(folder):
    assert not [path for path in (folder.parent, *folder.parent.rglob("*")) if path.stat().st_mode & 0o077]
    with closing(Memory(folder)) as memory:
        assert memory.verdict("three", True) and memory.verdict("one", False)
    assert labels(folder) == ["go to the cellar", "go to the porch"]


def test_a_kill_in_the_middle_of_a_write_loses_only_that_trip_and_frees_the_lock(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path]).returncode == -signal.SIGKILL
    with closing(Memory(tmp_path)) as memory:
        assert [one.label for one in memory.places()] == ["go to the hall"]


def test_a_second_writer_is_refused_and_a_reader_is_not(folder, askwise):
    askwise("memory", "export", folder, "-o", "places.json")
    with closing(Memory(folder)):
        with pytest.raises(InputError, match="another program is writing"):
            Memory(folder)
        askwise("memory", "erase", folder).refused("another program is writing")
        askwise("memory", "import", folder, "places.json").refused("another program is writing")
        assert len(askwise("memory", "places", folder, "--json").json()["places"]) == 2


def test_an_erased_trip_leaves_no_byte_and_a_running_robot_forgets_it(folder):
    with closing(Memory(folder)) as memory:
        assert erase_lessons(folder.parent, trips=["one", "unknown"]) == 1
        assert not memory.recall("go to the pantry").places and memory.recall("go to the cellar").places
        assert b"pantry" not in (folder / FILE).read_bytes().lower()
        assert erase_lessons(folder, until=1.0) == 0 and erase_lessons(folder, since=1.0) == 2
        assert not memory.places()


def test_a_damaged_or_newer_file_is_refused_unchanged_and_one_command_erases_it(folder, askwise):
    with closing(sqlite3.connect(folder / FILE)) as database:
        database.execute("PRAGMA user_version = 2")
    askwise("memory", "places", folder).refused("version 2", "Upgrade")
    (folder / FILE).write_bytes(b"not a database" * 100)
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="is damaged"):
        Memory(folder)
    assert (folder / FILE).read_bytes() == b"not a database" * 100
    assert askwise("memory", "erase", folder, "--json").json() == {"erased": 1}
    assert not (folder / FILE).exists() and (folder / "notes.txt").exists()
    askwise("memory", "erase", folder).refused("holds no memory")


def test_what_a_full_disk_refuses_is_written_later(folder):
    with closing(Memory(folder)) as memory:
        memory._store._database.execute("PRAGMA max_page_count = 1")
        memory.learn("four", "go to the shed", Spot(Pose(30.0)), chosen=True, picture=bytes(100_000))
        assert "full" in memory.fault and memory.recall("shed").places and len(labels(folder)) == 2
        memory._store._database.execute("PRAGMA max_page_count = 100000")
        memory.verdict("two", True)
        assert not memory.fault and "go to the shed" in labels(folder)


def test_places_travel_through_a_file_and_come_from_a_spreadsheet(folder, askwise):
    assert askwise("memory", "export", folder, "-o", "places.json", "--json").json()["places"] == 2
    Path("more.csv").write_bytes("\ufeffName;X;Y;Order\r\nKüche;4,5;-2;\r\nKüche;4,5;-2;mach Kaffee\r\n".encode())
    for file in ("places.json", "places.json", "more.csv"):
        askwise("memory", "import", "copy", file, "--json").json()
    *exported, kitchen = askwise("memory", "places", "copy", "--json").json()["places"]
    assert exported == json.loads(Path("places.json").read_text())["places"]
    assert kitchen == {"name": "Küche", "x": 4.5, "y": -2.0, "z": 0.0, "viewpoint": "", "orders": ["mach Kaffee"]}
    Path("bad.csv").write_text("name,x,y\nhall,1,2\nattic,inf,2\n")
    askwise("memory", "import", "copy", "bad.csv").refused("line 3", "x")
    assert len(labels("copy")) == 3
    askwise("memory", "export", folder, "-o", "places.csv").refused(".json")


def test_a_memory_and_a_file_of_places_of_version_1_open(tmp_path, askwise):
    sample = Path(__file__).parents[2] / "compatibility" / "memory_version_1"
    with closing(Memory(shutil.copytree(sample, tmp_path / "old"))) as memory:
        assert [(one.label, one.trips) for one in memory.places()] == [("Pantry", 1), ("go to the cellar", 1)]
        assert memory.place(1).picture == b"picture" and memory.recall("go to the porch").went_wrong
        assert memory.floor.way(Pose(1.0, 1.0), Pose(3.0, 1.0), True, 0.28).length == pytest.approx(2.0, abs=0.1)
        assert memory.zones.reconcile({}, "driver", Pose(), False) == {"stairs": ((0, 0), (1, 0), (1, 1))}
    assert askwise("memory", "import", "new", sample / "places.json", "--json").json()["places"] == 2
