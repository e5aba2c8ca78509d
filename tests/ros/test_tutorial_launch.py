"""The launch command of the tutorial, with a simulated base in place of the reader's robot."""

import re
from pathlib import Path

import yaml
from askwise_msgs.action import Navigate
from askwise_msgs.msg import HelpRequest, MemoryStatus
from rclpy.action import ActionClient

from askwise_nodes.plumbing import qos
from ros.kinematic_base import BODY, CAMERA_MOUNT, Base
from ros.launch_files import LAUNCH, launch

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
TOPICS = ("image", "depth", "camera_info", "odom", "cmd_vel", "estop")


def test_a_robot_with_memory_and_no_policy_comes_up_and_asks_the_way(graph, tmp_path):
    command = re.search(r"<!-- example: launch -->\n *```sh\n(.*?)```", PAGE, re.DOTALL)[1]
    arguments = dict(re.findall(r"(\w+):=(\S+)", command))
    assert {*TOPICS, "doctor"} <= arguments.keys()
    arguments |= {name: f"base/{name}" for name in TOPICS}
    arguments |= {"camera_mount": CAMERA_MOUNT, "console": "false", "doctor": "false"}  # each has its own tests
    settings = yaml.safe_load((LAUNCH.parent / "config/params.yaml").read_text())
    settings["/**/driver"]["ros__parameters"] |= BODY | {"odom_timeout": 3, "sensor_timeout": 3, "heartbeat_timeout": 3}
    (tmp_path / arguments["params_file"]).write_text(yaml.safe_dump(settings))
    Base(graph.node, "base/", estop=True)
    statuses = graph.listen(MemoryStatus, "memory_status", qos.STATE)
    requests = graph.listen(HelpRequest, "help_request", qos.STATE)

    launch(graph, tmp_path, "robot.launch.yaml", **arguments)
    client = ActionClient(graph.node, Navigate, "navigate")
    graph.until(client.server_is_ready)
    assert graph.result(client.send_goal_async(Navigate.Goal(instruction="Go to the kitchen"))).accepted

    graph.until(lambda: requests and requests[-1].state == HelpRequest.OPEN, 120)
    assert requests[-1].reach > 0, "the operator must be able to point"
    assert statuses[-1].state == MemoryStatus.NOT_LOCALISED  # nothing here gives the map frame
