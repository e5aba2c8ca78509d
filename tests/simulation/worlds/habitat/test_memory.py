import json
from pathlib import Path

import pytest


@pytest.mark.parametrize(("motion", "routes"), [("ideal", 3), ("robot", 1)])
def test_orders_that_were_guided_once_are_driven_alone_by_a_later_run(askwise, habitat_python, motion, routes):
    world = ("--houses", 1, "--routes", routes, "--habitat-python", habitat_python, "--motion", motion)
    flags = (*world, "--policy", "none", "--memory", "memory", "--target-success", 0.9, "--json")
    guided = askwise("rollout", *flags).json()
    alone = askwise("rollout", *flags, "-o", "alone.jsonl").json()
    assert guided["arrival_rate"] == alone["arrival_rate"] == 1 and not alone.get("collisions")
    assert guided["asks_per_episode"] >= 1 and alone["asks_per_episode"] == 0
    assert all(json.loads(line)["metrics"]["spl"] > 0.8 for line in Path("alone.jsonl").read_text().splitlines())
