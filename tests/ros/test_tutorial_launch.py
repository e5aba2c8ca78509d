"""The last steps of the tutorial, from its launch command on, with a simulated base in place of the reader's robot."""

import math
import re
from functools import partial
from pathlib import Path

import yaml
from askwise_msgs.action import Navigate
from askwise_msgs.msg import HelpRequest, MemoryStatus, Outcome, Verdict
from askwise_msgs.srv import ChoosePlace, GiveVerdict, PointAt
from geometry_msgs.msg import TransformStamped
from rclpy.action import ActionClient
from tf2_msgs.msg import TFMessage

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.surroundings import point_message
from askwise_policies import Pose
from ros.kinematic_base import BODY, CAMERA_MOUNT, Base
from ros.launch_files import LAUNCH, launch

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
TOPICS = ("image", "depth", "camera_info", "odom", "cmd_vel", "estop")
KITCHEN, DOOR = Pose(1.2, 0.0), Pose(1.2, 1.8)


def test_a_robot_with_memory_and_no_policy_comes_up_is_guided_once_and_then_knows_the_place(graph, tmp_path):
    command = re.search(r"<!-- example: launch -->\n *```sh\n(.*?)```", PAGE, re.DOTALL)[1]
    arguments = dict(re.findall(r"(\w+):=(\S+)", command))
    assert {*TOPICS, "doctor"} <= arguments.keys()
    arguments |= {name: f"base/{name}" for name in TOPICS}
    arguments |= {"camera_mount": CAMERA_MOUNT, "console": "false", "doctor": "false"}  # each has its own tests
    settings = yaml.safe_load((LAUNCH.parent / "config/params.yaml").read_text())
    settings["/**/driver"]["ros__parameters"] |= BODY | {"odom_timeout": 3, "sensor_timeout": 3, "heartbeat_timeout": 3}
    (tmp_path / arguments["params_file"]).write_text(yaml.safe_dump(settings))
    base = Base(graph.node, "base/", estop=True)
    link, links = TransformStamped(child_frame_id="odom"), graph.node.create_publisher(TFMessage, "tf", 10)
    link.header.frame_id, link.transform.translation.x = "map", 10.0
    graph.node.create_timer(0.1, lambda: links.publish(TFMessage(transforms=[link])))  # the reader's localiser
    statuses = graph.listen(MemoryStatus, "memory_status", qos.STATE)
    requests = graph.listen(HelpRequest, "help_request", qos.STATE)

    launch(graph, tmp_path, "robot.launch.yaml", **arguments)
    client = ActionClient(graph.node, Navigate, "navigate")
    graph.until(lambda: client.server_is_ready() and statuses and statuses[-1].state == MemoryStatus.READY)

    def point_at(place, request):
        there = place.relative_to(pose_from_message(request.pose))
        return graph.call(PointAt, "point_at", request_id=request.id, position=point_message(there), stop=True)

    def confirm_the_place(request):
        assert request.cause == HelpRequest.WHICH_PLACE
        return graph.call(ChoosePlace, "choose_place", request_id=request.id, place=request.places[0].id)

    def trip(instruction, place, answer):
        """The operator gives this answer to any request, and then says that it arrived. Returns the asks."""
        ending = graph.result(client.send_goal_async(Navigate.Goal(instruction=instruction))).get_result_async()
        requests.clear()
        graph.until(lambda: ending.done() or (requests and requests[-1].state == HelpRequest.OPEN), 120)
        if not ending.done():
            reply = answer(requests[-1])
            assert reply.accepted, reply.reason
        graph.until(ending.done, 120)
        result = ending.result().result
        assert result.outcome.code == Outcome.STOPPED and math.dist((base.x, base.y), place[:2]) < 0.3, result
        assert graph.call(GiveVerdict, "give_verdict", verdict=Verdict(run_id=result.run_id, arrived=True)).accepted
        return result.asks

    assert trip("Go to the kitchen", KITCHEN, partial(point_at, KITCHEN)) == 1
    assert trip("Go to the front door", DOOR, partial(point_at, DOOR)) == 1
    assert trip("Go to the kitchen", KITCHEN, confirm_the_place) <= 1
