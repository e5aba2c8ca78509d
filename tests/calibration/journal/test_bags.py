"""Bags of the real .msg files, without ROS. tests/ros/test_field.py reads bytes that real nodes sent."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from askwise import AskwiseWarning, InputError, read_rollouts
from askwise.journal.bags import DEFINITIONS
from askwise.journal.entries import outcome_name
from journals import RULE
from samples import in_memory, random_episodes

MESSAGES = Path(__file__).parents[3] / "ros_ws/src/askwise_msgs/msg"
TYPES = {}
for kind in DEFINITIONS:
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


def write_bag(path, storage=StoragePlugin.MCAP, topics=("prediction_set", "episode_events")):
    kinds = {"prediction_set": "askwise_msgs/msg/PredictionSet", "episode_events": "askwise_msgs/msg/EpisodeEvent"}
    with Writer(path, version=8, storage_plugin=storage) as bag:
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
    for kind, fields in DEFINITIONS.items():
        assert get_types_from_msg(fields.replace("; ", "\n"), kind)[kind][1] == TYPES[kind][1]
    codes = TYPES["askwise_msgs/msg/Outcome"][0]
    assert [outcome_name(value) for _, _, value in codes] == [name.lower() for name, _, _ in codes]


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
