"""`askwise rollout --memory`, on model-written orders for the rooms of two generated houses."""

import json
import random
from pathlib import Path

import pytest

from askwise_sim.worlds.houses.generate import generate_houses, write_houses

WORDINGS = ("Go to the {}.", "Head over to the {}, please.", "Take this tray to the {}.", "I need you in the {}.")
STEERED = ("--target-success", "0.9", "--json")


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    folder, rng, entries = tmp_path_factory.mktemp("orders"), random.Random(0), []
    write_houses(houses := generate_houses("orders", 2, 1), folder)
    for number in range(120):
        house, building = houses[number % 2][:2]
        rooms = {house.rooms[house.room_at(at[:2])].kind: node for node, at in enumerate(building.positions)}
        room, goal = rng.choice(sorted(rooms.items()))
        start = rng.choice([node for node in range(len(building.names)) if building.distances[node, goal] > 5])
        path = [building.names[node] for node in building.shortest_path(start, goal)]
        text = rng.choice(WORDINGS).format(room)
        entries.append({"scan": house.name, "path_id": number, "path": path, "heading": 0, "instructions": [text]})

    def flags(start=0, end=None):
        (folder / f"{start}-{end}.json").write_text(json.dumps(entries[start:end]))
        world = {"episodes": f"{start}-{end}.json", "graphs": "connectivity", "captions": "captions"}
        return [f"--{flag}={folder / name}" for flag, name in world.items()]

    return flags


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_it_learns_with_no_policy_and_a_later_run_goes_on_as_if_it_had_never_stopped(askwise, orders):
    result = askwise("rollout", *orders(), "--memory", "whole", "-o", "whole.jsonl", *STEERED).json()
    whole = lines("whole.jsonl")
    asks = [sum(step["asked"] for step in line["steps"]) for line in whole]
    assert [line["episode"] for line in whole] == [f"{number}_0" for number in range(120)]
    assert sum(asks[:10]) >= 8 and sum(asks[-40:]) == 0 and sum(asks) / 120 == result["asks_per_episode"]
    assert result["success_rate"] == 1 and result["verdicts_per_episode"] == 1
    assert "120 trips" in result["guarantee"] and "remembers earlier trips" in result["guarantee"]
    askwise("rollout", *orders(0, 15), "--memory", "parts", *STEERED).json()
    later = askwise("rollout", *orders(15), "--memory", "parts", "-o", "later.jsonl", *STEERED).json()
    assert lines("later.jsonl") == whole[15:] and later["guarantee"] == result["guarantee"]
    assert askwise("calibrate", "whole.jsonl", "-o", "c.json", "--json").json()["guarantee"]["kind"] == "none"
    askwise("memory", "places", "parts").refused("holds 2 memories", "--scene")
    assert askwise("memory", "places", "parts", "--scene", "home-orders-1", "--json").json()["places"]
    assert askwise("memory", "erase", "parts", "--json").json() == {"erased": 2}
    assert not [path for path in Path("parts").rglob("*") if path.is_file() and path.stat().st_size]


def test_sampled_verdicts_and_wrong_answers_still_meet_the_target(askwise, orders):
    sampled = askwise("rollout", *orders(), "--memory", "a", "--verdict-share", "0.25", *STEERED).json()
    assert 0.15 < sampled["verdicts_per_episode"] < 0.35 and sampled["asks_per_episode"] < 0.3
    erring = askwise("rollout", *orders(), "--memory", "b", "--operator-error", "0.15", *STEERED).json()
    assert 0.9 <= erring["success_rate"] < 1


def test_a_policy_drives_where_memory_does_not_and_no_coverage_is_claimed(askwise, demo_calibration):
    flags = ("--houses", 2, "--routes", 6, "--calibration", demo_calibration, "--answers", "step", "-o", "run.jsonl")
    result = askwise("rollout", *flags, "--memory", "memory", *STEERED).json()
    assert not all(step["asked"] for step in lines("run.jsonl")[0]["steps"])
    assert "remembers earlier trips" in result["guarantee"] and "With probability" not in result["guarantee"]


def test_flags_that_do_not_fit_are_refused_before_anything_is_written(askwise):
    askwise("rollout", "--houses", 1, "--memory", "memory").refused("--target-success")
    askwise("rollout", "--houses", 1, "--sentence-model", "model").refused("needs --memory")
    askwise("rollout", "--houses", 1, "--policy", "none").refused("needs --memory")
    askwise("rollout", "--houses", 1, "--memory", "memory", "--sentence-model", ".", *STEERED).refused("no sentence")
    assert not Path("memory").exists()
