"""The writer as the main package offers it, which is the client's."""

import json

import pytest

import askwise
import askwise_client
import askwise_policies
from askwise import Conditions, InputError, RolloutWriter, read_rollouts
from askwise.rollouts import records


def test_the_main_package_offers_the_clients_own_objects():
    for name in askwise_client.__all__:
        assert getattr(askwise_client, name) is getattr(askwise if name in askwise.__all__ else askwise_policies, name)


def test_the_writer_takes_probs_and_tells_a_miss_from_no_label(tmp_path):
    with RolloutWriter(tmp_path / "r.jsonl", conditions=Conditions(world="lab"), max_steps=4) as writer:
        writer.step("a", probs=[0.75, None, 0.25], teacher=2)
        writer.step("a", [0.0, 0.0], teacher=[])
        writer.step("a", probs=[1.0, 0.0])
    line = json.loads((tmp_path / "r.jsonl").read_text())
    assert line["version"] == records.VERSION and [step["teacher"] for step in line["steps"]] == [2, [], None]
    rollouts = read_rollouts(tmp_path / "r.jsonl")
    assert rollouts.probabilities[0, :3].tolist() == [0.75, 0, 0.25]
    assert rollouts.conditions == Conditions(world="lab", max_steps=4)


@pytest.mark.parametrize(
    "step",
    [
        {"logits": [1, 0], "teacher": 2},
        {"logits": [1, 0], "teacher": -2},
        {"logits": [1, 0], "teacher": True},
        {"logits": [1, 0], "teacher": 0.5},
        {"logits": [1, 0], "teacher": "left"},
        {"logits": [1, 0, 0], "teacher": [0, 1, 0]},
        {"logits": [1, float("nan")], "teacher": 0},
        {"logits": [None, None], "teacher": 0},
        {"probs": [3.0, 2.0], "teacher": 0},
        {"probs": [-1.0, 2.0], "teacher": 0},
    ],
)
def test_the_writer_refuses_what_the_reader_would(tmp_path, step):
    with pytest.raises(InputError):
        records.from_records([("line 1", {"steps": [step]})], "rollouts")
    with pytest.raises(InputError, match="episode a, step 0"), RolloutWriter(tmp_path / "r.jsonl") as writer:
        writer.step("a", **step)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("slip", [{"driver": "me"}, {"max_steps": 0}, {"policy": 7}, {"operator_error": 2}])
def test_a_slip_in_the_conditions_is_named_before_the_run(tmp_path, slip):
    with pytest.raises(InputError, match=next(iter(slip))):
        RolloutWriter(tmp_path / "r.jsonl", **slip)
