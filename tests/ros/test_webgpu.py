"""The navigator on the real WebGPU provider, with a software driver."""

import shutil

import onnx
import pytest
from askwise_msgs.msg import Outcome
from onnx import helper

from askwise import Gate
from askwise_cli.demos.through_ros import run_through_ros
from askwise_cli.demos.traces import Trace
from askwise_sim import Driving, WorldSpec, run_episodes
from ros.robot import FORWARD, Robot
from vulkan import PROVIDER, losing_its_device


def test_a_trip_through_the_nodes_decides_as_the_cpu_does(software_gpu, demo_policy, demo_calibration, tmp_path):
    houses = WorldSpec(houses=3, routes=1)
    world = houses.open()
    offline = [
        Trace.of(run) for run in run_episodes(world, demo_policy, Driving("assisted", Gate.load(demo_calibration)))
    ]
    index = next(at for at, trace in enumerate(offline) if {step.asked for step in trace.steps} == {True, False})
    navigator = {"calibration": demo_calibration, "device": "webgpu"}
    [live] = run_through_ros(houses, [world.episodes[index]], navigator, tmp_path)
    assert (live.decisions, live.success) == (offline[index].decisions, offline[index].success)
    for here, there in zip(live.steps, offline[index].steps, strict=True):
        assert here.probabilities == pytest.approx(there.probabilities, abs=1e-4)
    assert PROVIDER in (tmp_path / "navigator.log").read_text()


def test_a_lost_device_stops_the_robot_with_the_cause(graph, robot_policy, software_gpu, monkeypatch, tmp_path):
    bundle = shutil.copytree(robot_policy["bundle"], tmp_path / "bundle")
    model = onnx.load(bundle / "step.onnx")
    model.graph.node[0].output[0] = "row"
    model.graph.node.append(helper.make_node("Relu", ["row"], ["logits"]))  # so that the GPU has something to do
    onnx.save(model, bundle / "step.onnx")
    for name, value in losing_its_device(software_gpu, tmp_path / "lost").items():
        monkeypatch.setenv(name, value)
    robot = Robot(graph, robot_policy | {"bundle": bundle, "device": "webgpu", "tau": 0})
    robot.go()
    request = robot.open_request()
    (tmp_path / "lost").touch()
    robot.answer(request, FORWARD)
    robot.stops(Outcome.POLICY_FAILED, "the GPU was lost")
    reached = robot.base.x
    robot.go()
    robot.stops(Outcome.POLICY_FAILED, "the GPU was lost")
    assert robot.base.x == pytest.approx(reached, abs=0.01)
