"""Bags of the real .msg files, without ROS. tests/ros/test_field.py reads bytes that real nodes sent."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from backports import zstd
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from askwise import AskwiseWarning, InputError, read_rollouts
from askwise.journal.bag_layouts import CURRENT
from askwise.journal.bags import read_bag
from askwise.journal.messages import EVENT_KINDS, outcome_name
from journals import RULE
from samples import in_memory, random_episodes

MESSAGES = Path(__file__).parents[3] / "ros_ws/src/askwise_msgs/msg"
TYPES = {}
for kind in CURRENT.definitions:
    TYPES |= get_types_from_msg((MESSAGES / f"{Path(kind).name}.msg").read_text(), kind)
STORE = get_typestore(Stores.ROS2_JAZZY)
STORE.register(TYPES)
EPISODES = random_episodes(12, awkward=False)


def message(kind, /, **given):
    """With zeros for the fields that are not given."""
    for name, (form, detail) in STORE.fielddefs[kind][1]:
        if form.name == "NAME":
            given[name] = message(detail, **given.get(name, {}))
        elif form.name == "BASE":
            given.setdefault(name, "" if detail[0] == "string" else 0)
        else:
            element = detail[0][1][0]
            given[name] = given.get(name, []) if element == "string" else np.array(given.get(name, []), element)
    return STORE.types[kind](**given)


def write_bag(path, storage=StoragePlugin.MCAP, topics=("prediction_set", "episode_events"), compression=None):
    kinds = {"prediction_set": "askwise_msgs/msg/PredictionSet", "episode_events": "askwise_msgs/msg/EpisodeEvent"}
    writer = Writer(path, version=8, storage_plugin=storage)
    if compression:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer as bag:
        connections = {name: bag.add_connection(f"/cart/{name}", kinds[name], typestore=STORE) for name in topics}
        bag.write(bag.add_connection("/chatter", "std_msgs/msg/String", typestore=STORE), 0, b"not ours")

        def put(topic, at, **fields):
            if topic in connections:
                made = message(kinds[topic], header={"stamp": {"sec": at}}, **fields)
                bag.write(connections[topic], at * 10**9, STORE.serialize_cdr(made, kinds[topic]))

        for at, episode in enumerate(EPISODES):
            run = {key: episode[key] for key in ("episode", "scene", "route")}
            run |= {"run_id": str(at), "ask_rule": json.dumps(RULE), "ask_always": True, "audit": True}
            for number, step in enumerate(episode["steps"]):
                here = {"step": number, "observation_id": str(number)}
                put("prediction_set", at, **here, run_id=str(at), logits=[*step["logits"], -np.inf], ask=True)
                put("episode_events", at, **here, kind=1, run=dict(run), executed=step["teacher"], helped=True)
            put("episode_events", at, kind=2, run=dict(run), step=len(episode["steps"]), outcome={"code": 1})
    return path


def same_as_recorded(read):
    expected = in_memory(EPISODES)
    return (
        read.names == expected.names
        and np.array_equal(read.probabilities[:, :-1], expected.probabilities)
        and np.array_equal(read.right[:, :-1], expected.right)
        and np.array_equal(read.valid[:, :-1], expected.valid)
    )


def test_the_readers_definitions_are_those_of_the_message_files():
    for kind, fields in CURRENT.definitions.items():
        assert get_types_from_msg(fields.replace("; ", "\n"), kind)[kind][1] == TYPES[kind][1]
    codes = TYPES["askwise_msgs/msg/Outcome"][0]
    assert [outcome_name(value) for _, _, value in codes] == [name.lower() for name, _, _ in codes]
    kinds = TYPES["askwise_msgs/msg/EpisodeEvent"][0]
    assert [(name.lower(), value) for name, _, value in kinds] == [(name, n) for n, name in enumerate(EVENT_KINDS)]


@pytest.mark.parametrize("storage", list(StoragePlugin))
def test_a_bag_reads_as_a_folder_as_a_file_and_without_its_metadata(askwise, tmp_path, storage):
    bag = write_bag(tmp_path / "bag", storage)
    assert same_as_recorded(read_rollouts(bag)) and same_as_recorded(read_rollouts(next(bag.glob("bag.*"))))
    assert askwise("calibrate", "bag", "-o", "c.json", "--json").json()["episodes"] == 12
    assert askwise("recalibrate", "c.json", "bag", "-o", "new.json", "--json").json()["episodes"] == 12
    (bag / "metadata.yaml").unlink()
    with pytest.warns(AskwiseWarning, match="no metadata.yaml"):
        assert same_as_recorded(read_rollouts(bag))


def test_a_bag_that_carries_no_definitions(tmp_path):
    bag = write_bag(tmp_path / "bag", StoragePlugin.SQLITE3)
    with closing(sqlite3.connect(bag / "bag.db3")) as database:
        database.executescript("drop table message_definitions; update schema set schema_version = 3;")
    assert same_as_recorded(read_rollouts(bag))


@pytest.mark.parametrize("storage", list(StoragePlugin))
def test_unusable_bags_say_why(tmp_path, storage):
    with pytest.raises(InputError, match="has no episode_events topic"):
        read_rollouts(write_bag(tmp_path / "half", storage, ["prediction_set"]))
    file = next(write_bag(tmp_path / "bag", storage).glob("bag.*"))
    file.write_bytes(file.read_bytes()[:3000])
    with pytest.raises(InputError, match="cannot be read as a rosbag2 recording"):
        read_rollouts(file.parent)


def codes(caught):
    return {one.message.code for one in caught}


@pytest.mark.filterwarnings("ignore:.*no metadata.yaml")
@pytest.mark.parametrize(
    ("storage", "mode"),
    [(storage, mode) for storage in StoragePlugin for mode in (CompressionMode.FILE, CompressionMode.MESSAGE)]
    + [(StoragePlugin.MCAP, CompressionMode.STORAGE)],
)
def test_compressed_bags_need_no_metadata(tmp_path, storage, mode):
    bag = write_bag(tmp_path / "bag", storage, compression=mode).rename(tmp_path / "a #bag?")
    assert same_as_recorded(read_rollouts(bag))
    (bag / "metadata.yaml").write_text("")
    assert same_as_recorded(read_rollouts(bag))
    (bag / "metadata.yaml").unlink()
    assert same_as_recorded(read_rollouts(bag)) and same_as_recorded(read_rollouts(next(bag.iterdir())))


@pytest.mark.parametrize("storage", list(StoragePlugin))
@pytest.mark.parametrize("packed", [False, True])
def test_a_cut_last_part_does_not_cost_the_others(tmp_path, storage, packed):
    file = next(write_bag(tmp_path / "bag", storage).glob("bag.*"))
    content = zstd.compress(file.read_bytes()) if packed else file.read_bytes()
    file.with_name(f"bag_1{file.suffix}{'.zstd' * packed}").write_bytes(content[:3000])
    with pytest.warns(AskwiseWarning, match="bag_1.*is damaged"):
        assert same_as_recorded(read_rollouts(file.parent))


@pytest.mark.parametrize("zeros", [False, True])
def test_wherever_an_mcap_file_is_cut_the_messages_before_are_read(tmp_path, zeros):
    file = write_bag(tmp_path / "bag") / "bag.mcap"
    content, whole, counts = file.read_bytes(), list(read_bag(file)), []
    for cut in range(len(content) // 4, len(content) * 3 // 4, 1237):
        file.write_bytes(content[:cut] + bytes(zeros * (len(content) - cut)))
        with pytest.warns(AskwiseWarning, match="is damaged"):
            read = list(read_bag(file))
        assert read == whole[: len(read)]
        counts.append(len(read))
    assert counts == sorted({*counts}) and counts[-1] > len(whole) * 0.7


def test_messages_in_a_write_ahead_log_are_read_and_the_bag_is_not_changed(tmp_path):
    bag = write_bag(tmp_path / "bag", StoragePlugin.SQLITE3)
    with closing(sqlite3.connect(bag / "bag.db3")) as database:
        later = database.execute("select * from messages where id > 40").fetchall()
        database.executescript("delete from messages where id > 40; pragma journal_mode = wal;")
        with database:
            database.executemany("insert into messages values (?, ?, ?, ?)", later)
        killed = shutil.copytree(bag, tmp_path / "killed")
    before = {file: file.read_bytes() for file in killed.iterdir()}
    assert before[killed / "bag.db3-wal"] and same_as_recorded(read_rollouts(killed))
    assert before == {file: file.read_bytes() for file in killed.iterdir()}


@pytest.mark.filterwarnings("error")
def test_metadata_decides_nothing_but_its_counts_are_checked(tmp_path):
    bag = write_bag(tmp_path / "bag", StoragePlugin.SQLITE3)
    with closing(sqlite3.connect(bag / "bag.db3")) as database:
        database.executescript("update topics set offered_qos_profiles = '- history: 3';")
        assert same_as_recorded(read_rollouts(bag))
        database.executescript("delete from messages where timestamp = 11000000000;")
    with pytest.warns(AskwiseWarning, match=r"counts \d+ .* messages, and its files hold") as caught:
        assert len(read_rollouts(bag)) == 11 and codes(caught) == {"bag_counts"}
