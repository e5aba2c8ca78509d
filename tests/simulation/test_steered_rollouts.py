import json

import pytest


def test_a_cold_start_from_the_command(askwise, tmp_path):
    world = ("--houses", 8, "--style", "office")
    result = askwise("rollout", *world, "--target-success", 0.9, "-o", "r.jsonl", "--report", "r.html", "--json").json()
    episodes = [json.loads(line) for line in (tmp_path / "r.jsonl").read_text().splitlines()]
    asked = [[step["asked"] for step in episode["steps"]] for episode in episodes]
    assert all(asked[0]) and not all(asked[-1]) and len(asked) == 40
    assert result["success_bound"] == result["arrival_rate"] >= 0.875
    assert "Of the 40 trips so far" in result["guarantee"] and "sets carry no guarantee" in result["guarantee"]
    assert "<img" in (tmp_path / "r.html").read_text()
    assert askwise("calibrate", "r.jsonl", "-o", "c.json", "--json").json()["guarantee"]["kind"] == "none"


def test_a_careless_operator_is_named_as_beyond_help(askwise, demo_calibration):
    target = ("--target-success", 0.95, "--operator-error", 0.6, "--calibration", demo_calibration)
    finished = askwise("rollout", "--houses", 5, *target, "--json")
    assert finished.json()["target_unreachable"] and "Help alone cannot reach the target" in finished.err


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("--target-success 0.9 --workers 2", "one episode after another"),
        ("--target-success 0.9 --shard 0/2 -o r.jsonl", "one episode after another"),
        ("--target-success 0.9 --ray auto", "one episode after another"),
        ("--target-success 0.9 --driver teacher", "never does"),
        ("--target-success 90", "give 0.9"),
        ("--target-success 0", "above 0"),
        ("--target-success 0.9 --verdict-share 0", "fraction"),
        ("--verdict-share 0.3", "needs --target-success"),
        ("--report r.html", "needs --target-success"),
    ],
)
def test_bad_input(askwise, arguments, phrase):
    askwise("rollout", "--houses", 1, *arguments.split()).refused(phrase)
