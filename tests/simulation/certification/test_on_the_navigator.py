import importlib.util
import os

import pytest

from askwise import Gate
from askwise_cli.demos.through_ros import run_through_ros
from askwise_cli.demos.traces import Trace
from askwise_sim import Driving, WorldSpec, certify, run_episodes

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI") and not importlib.util.find_spec("askwise_msgs"), reason="needs the ROS 2 workspace"
)


def test_the_navigator_asks_as_the_certified_fitted_rule_did(demo_policy, tmp_path):
    made = certify(WorldSpec(30, "certification", style="office").open(), demo_policy, 0.7, families=["fitted"])
    made.calibration.save(path := tmp_path / "certified.json")
    houses = WorldSpec(houses=12, routes=1, style="office")
    world = houses.open()
    offline = [Trace.of(run) for run in run_episodes(world, demo_policy, Driving("assisted", Gate.load(path)))]
    live = list(run_through_ros(houses, world.episodes, {"calibration": path}, tmp_path))
    assert [trace.decisions for trace in live] == [trace.decisions for trace in offline]
    assert {step.asked for trace in live for step in trace.steps} == {True, False}
