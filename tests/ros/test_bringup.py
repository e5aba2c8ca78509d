"""The launch files, the parameter file, the manual's tables and the Docker files."""

import json
import os
import re
import runpy
import socket
import subprocess
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from askwise_msgs.msg import CostDecision, Outcome

from askwise_nodes.concept_reasoner import ConceptReasonerParameters
from askwise_nodes.console.node import ConsoleParameters
from askwise_nodes.cost_threshold import CostThresholdParameters
from askwise_nodes.demo.console import observation_probe
from askwise_nodes.doctor.node import DoctorParameters
from askwise_nodes.driver.parameters import DriverParameters
from askwise_nodes.monitor import MonitorParameters
from askwise_nodes.navigator.configuration import NavigatorParameters
from askwise_nodes.oracle import OracleParameters
from askwise_nodes.perceiver.node import PerceiverParameters
from askwise_nodes.recorder import RecorderParameters
from askwise_nodes.simulator.node import SimulatorParameters
from askwise_robot.control.settings import DriveSettings
from askwise_sim.worlds.habitat.driven import DrivenWorld
from ros.kinematic_base import BODY, CAMERA_MOUNT, Base
from ros.launch_files import LAUNCH, commands, launch, named, navigate

ROOT = Path(__file__).parents[2]
KINDS = {
    "navigator": NavigatorParameters,
    "perceiver": PerceiverParameters,
    "driver": DriverParameters,
    "doctor": DoctorParameters,
    "simulator": SimulatorParameters,
    "oracle": OracleParameters,
    "console": ConsoleParameters,
    "recorder": RecorderParameters,
    "monitor": MonitorParameters,
    "cost_threshold": CostThresholdParameters,
    "concept_reasoner": ConceptReasonerParameters,
}
SIBLINGS = dict.fromkeys(["console", "recorder", "monitor", "cost_threshold", "concept_reasoner"], "true")


def test_the_graph_simulator_with_every_sibling(graph, tmp_path, demo_calibration, askwise):
    (tmp_path / "scores.csv").write_text("score,label\n" + "".join(f"{i / 40},{int(i > 15)}\n" for i in range(40)))
    assert askwise("threshold", "scores.csv", "--cost-fp", 1, "--cost-fn", 5, "-o", "threshold.json").code == 0
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = {"calibration": demo_calibration, "threshold_file": "threshold.json", "console_port": port}
    arguments["score"], decisions = "concept_score", graph.listen(CostDecision, "cost_decision", 100)
    started = launch(graph, tmp_path, "graph.launch.yaml", houses=1, tau=0, **arguments, **SIBLINGS)
    assert started == {"navigator", "simulator", "oracle", *SIBLINGS}
    graph.until(observation_probe(graph.node))
    result = navigate(graph, episode="home-test-0-0_0", instruction="Turn left.")
    assert result.outcome.code == Outcome.STOPPED and result.asks == result.steps > 1
    graph.until(lambda: decisions and decisions[-1].decision != CostDecision.INVALID)


def test_a_base_is_driven_through_remapped_topics(graph, tmp_path, robot_policy):
    base, file = Base(graph.node, "base/", estop=True), "robot.launch.yaml"
    topics = {name: f"base/{name}" for name in ("image", "depth", "camera_info", "odom", "cmd_vel", "estop")}
    settings = yaml.safe_load((LAUNCH.parent / "config/params.yaml").read_text())
    settings["/**/driver"]["ros__parameters"] |= {"odom_timeout": 3, "sensor_timeout": 3, "heartbeat_timeout": 3}
    settings["/**/driver"]["ros__parameters"] |= BODY
    settings["/**/perceiver"]["ros__parameters"]["forward_step"] = 0.1
    (tmp_path / "params.yaml").write_text(yaml.safe_dump(settings))
    arguments = {"console": "false", "camera_mount": CAMERA_MOUNT, "params_file": "params.yaml"}
    assert launch(graph, tmp_path, file, **robot_policy, **topics, **arguments) == {"navigator", "perceiver", "driver"}
    result = navigate(graph, instruction="Go ahead.", max_steps=1)
    assert result.outcome.code == Outcome.STEP_LIMIT and base.x == pytest.approx(0.1, abs=0.04), result


@pytest.mark.parametrize("action_space", ["waypoints", "vln-ce"])
def test_habitats_driver_is_set_as_in_lock_step(action_space):
    driver = commands("habitat.launch.yaml", habitat_python="any", action_space=action_space)["driver"]
    files = [Path(file) for flag, file in pairwise(driver) if flag == "--params-file"]
    given = {}
    for file in files:
        given |= yaml.safe_load(file.read_text())["/**/driver"]["ros__parameters"]
    assert DriveSettings(**given) == DrivenWorld.settings.fget(SimpleNamespace(action_space=action_space))


def test_rviz_reads_the_namespaces_tf_and_the_launch_version_knows_on_exit():
    entries = yaml.safe_load((LAUNCH / "navigator.launch.yaml").read_text())["launch"]
    [rviz] = [one["node"] for one in entries if one.get("node", {}).get("exec") == "rviz2"]
    assert {one["from"] for one in rviz["remap"]} == {"/tf", "/tf_static"}
    assert 'version_gte="1.0.9">launch<' in (LAUNCH.parent / "package.xml").read_text()


@pytest.fixture(scope="module")
def reference():
    script = runpy.run_path(str(ROOT / "scripts/write_reference.py"))
    return script["page"](script["ros_parameters"])


@pytest.mark.parametrize("node", KINDS)
def test_every_parameter_is_in_the_launch_files_and_the_manual(node, reference):
    fields = KINDS[node].model_fields
    listed = commands("robot.launch.yaml", calibration="any", doctor="true", **SIBLINGS)
    listed |= commands("habitat.launch.yaml", calibration="any", habitat_python="any")
    in_file = yaml.safe_load((LAUNCH.parent / "config/params.yaml").read_text())[f"/**/{node}"]["ros__parameters"]
    arguments = named(listed[node]) - {"use_sim_time"}
    defaults = {name: field.default for name, field in fields.items() if field.default is not None}  # ROS has no null
    assert in_file == {name: default for name, default in defaults.items() if name not in arguments}
    assert all(field.description for field in fields.values())
    section = reference.partition(f"## {node}\n")[2].partition("\n## ")[0]
    assert not [name for name in fields if f"| `{name}` |" not in section]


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
