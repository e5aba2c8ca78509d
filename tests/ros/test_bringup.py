"""The launch files, the parameter file, the manual's tables and the Docker files."""

import json
import os
import re
import socket
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest
import yaml
from askwise_msgs.action import Navigate
from askwise_msgs.msg import Outcome
from rcl_interfaces.srv import ListParameters
from rclpy.action import ActionClient

from askwise_nodes.console import ConsoleParameters
from askwise_nodes.cost_threshold import CostThresholdParameters
from askwise_nodes.driver_parameters import DriverParameters
from askwise_nodes.loadout import NavigatorParameters
from askwise_nodes.monitor import MonitorParameters
from askwise_nodes.oracle import OracleParameters
from askwise_nodes.perceiver import PerceiverParameters
from askwise_nodes.recorder import RecorderParameters
from askwise_nodes.simulator import SimulatorParameters
from ros.kinematic_base import CAMERA_MOUNT, Base
from ros.launch_files import LAUNCH, commands

ROOT = Path(__file__).parents[2]
KINDS = {
    "navigator": NavigatorParameters,
    "perceiver": PerceiverParameters,
    "driver": DriverParameters,
    "simulator": SimulatorParameters,
    "oracle": OracleParameters,
    "console": ConsoleParameters,
    "recorder": RecorderParameters,
    "monitor": MonitorParameters,
    "cost_threshold": CostThresholdParameters,
}
SIBLINGS = dict.fromkeys(["console", "recorder", "monitor", "cost_threshold"], "true")
PAGES = {"console": "console", "recorder": "recalibration", "monitor": "recalibration", "cost_threshold": "costs"}


def named(command):
    return {word.split(":=")[0] for flag, word in pairwise(command) if flag == "-p"}


def launch(graph, folder, file, **arguments):
    """Starts what the file lists, and waits until each node reports. Returns their names."""
    listed, health = commands(file, namespace=graph.namespace, **arguments), graph.health()
    processes = []
    for name, command in listed.items():
        with (folder / f"{name}.log").open("w") as log:
            processes.append(graph.adopt(subprocess.Popen(command, stdout=log, stderr=log, cwd=folder)))

    def reporting():
        assert all(process.poll() is None for process in processes), {name: graph.log(name) for name in listed}
        return all(f"{graph.namespace}/{name}" in health for name in listed)

    graph.until(reporting, 120)
    for name, command in listed.items():  # ROS ignores a parameter that the node does not declare
        assert named(command) <= set(graph.call(ListParameters, f"{name}/list_parameters").result.names), name
    return set(listed)


def navigate(graph, **goal):
    client = ActionClient(graph.node, Navigate, "navigate")
    graph.until(client.server_is_ready)
    return graph.result(graph.result(client.send_goal_async(Navigate.Goal(**goal))).get_result_async()).result


def test_the_graph_simulator_with_every_sibling(graph, tmp_path, demo_calibration, askwise):
    (tmp_path / "scores.csv").write_text("score,label\n" + "".join(f"{i / 40},{int(i > 15)}\n" for i in range(40)))
    assert askwise("threshold", "scores.csv", "--cost-fp", 1, "--cost-fn", 5, "-o", "threshold.json").code == 0
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = {"calibration": demo_calibration, "threshold_file": "threshold.json", "console_port": port}
    started = launch(graph, tmp_path, "graph.launch.yaml", houses=1, tau=0, **arguments, **SIBLINGS)
    assert started == {"navigator", "simulator", "oracle", *SIBLINGS}
    result = navigate(graph, episode="home-test-0-0_0", instruction="Turn left.")
    assert result.outcome.code == Outcome.STOPPED and result.asks == result.steps > 1


@pytest.mark.parametrize("file", ["robot.launch.yaml", "habitat.launch.yaml"])
def test_a_base_is_driven_through_remapped_topics(graph, tmp_path, robot_policy, file):
    base = Base(graph.node, "base/", sim_time="habitat" in file)
    if "habitat" in file:
        base.sim_time = 1.0
    topics = {name: f"base/{name}" for name in ("image", "depth", "camera_info", "odom", "cmd_vel")}
    settings = yaml.safe_load((LAUNCH.parent / "config/params.yaml").read_text())
    settings["/**/driver"]["ros__parameters"] |= {"odom_timeout": 3, "sensor_timeout": 3, "heartbeat_timeout": 3}
    settings["/**/perceiver"]["ros__parameters"]["forward_step"] = 0.1
    (tmp_path / "params.yaml").write_text(yaml.safe_dump(settings))
    arguments = {"console": "false", "camera_mount": CAMERA_MOUNT, "params_file": "params.yaml"}
    assert launch(graph, tmp_path, file, **robot_policy, **topics, **arguments) == {"navigator", "perceiver", "driver"}
    result = navigate(graph, instruction="Go ahead.", max_steps=1)
    assert result.outcome.code == Outcome.STEP_LIMIT and base.x == pytest.approx(0.1, abs=0.04), result


@pytest.mark.parametrize("node", KINDS)
def test_every_parameter_is_in_the_launch_files_and_the_manual(node):
    fields = KINDS[node].model_fields
    listed = commands("robot.launch.yaml", calibration="any", **SIBLINGS)
    listed |= commands("graph.launch.yaml", calibration="any")
    in_file = yaml.safe_load((LAUNCH.parent / "config/params.yaml").read_text())[f"/**/{node}"]["ros__parameters"]
    arguments = named(listed[node]) - {"use_sim_time"}
    defaults = {name: field.default for name, field in fields.items() if field.default is not None}  # ROS has no null
    assert in_file == {name: default for name, default in defaults.items() if name not in arguments}
    assert all(field.description for field in fields.values())
    manual = (ROOT / f"docs/{PAGES.get(node, 'ros')}.md").read_text()
    assert node == "simulator" or not [name for name in fields if f"`{name}`" not in manual]


def test_the_docker_files_name_things_that_exist():
    text = (ROOT / "docker/Dockerfile").read_text()
    stages = re.findall(r"^FROM \S+ AS (\w+)", text, re.MULTILINE)
    for service in yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"].values():
        assert (ROOT / "docker" / service["build"]["context"] / service["build"]["dockerfile"]).is_file()
        stages.remove(service["build"]["target"])
    assert not stages
    for _, _, _, file, *arguments in map(json.loads, re.findall(r"^CMD (.*)", text, re.MULTILINE)):
        assert "driver" in commands(file, **dict(argument.split(":=") for argument in arguments))
    [target], [pins] = re.findall(r"&& make (\S+)", text), re.findall(r"/opt/askwise/(requirements/\S+)", text)
    environment = {"PATH": os.environ["PATH"], "ROS_DISTRO": "jazzy"}
    plan = subprocess.check_output(["make", "--dry-run", "--always-make", target], cwd=ROOT, env=environment, text=True)
    assert "build_ros.py --sourced" in plan and (ROOT / pins).is_file()
