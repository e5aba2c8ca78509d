"""Where sensors sit and what cmd_vel reaches, on real topics."""

import math
import re
import shlex
import time
from pathlib import Path

import numpy as np
import pytest
import rclpy
import yaml
from askwise_msgs.action import Navigate
from geometry_msgs.msg import Quaternion, TransformStamped, Twist, Vector3
from rclpy.action import ActionClient
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, RegionOfInterest
from tf2_msgs.msg import TFMessage

from askwise import InputError, calibrate
from askwise_nodes.driver.commands import Commands
from askwise_nodes.driver.parameters import DriverParameters
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.mounts import Mount
from ros.kinematic_base import Base
from ros.launch_files import launch
from ros.robot import PATIENT
from samples import in_memory, with_teacher_probabilities


def camera_link(height):
    link = TransformStamped(child_frame_id="camera_optical")
    link.header.frame_id, link.transform.translation = "base_link", Vector3(x=0.1, z=height)
    link.transform.rotation = Quaternion(x=-0.5, y=0.5, z=-0.5, w=0.5)
    link.header.stamp = Time(seconds=time.time()).to_msg()
    return TFMessage(transforms=[link])


def height_of(mount):
    try:
        return mount.locate("base_link", "camera_optical", time.time())[2, 3]
    except InputError:
        return math.nan


@pytest.mark.parametrize("topic", ["/tf_static", "tf_static", "/tf", "tf"])
def test_a_mount_is_read_from_tf(graph, topic):
    mount = Mount(graph.node, "camera_mount", "", base_height=0.25)
    publisher = graph.node.create_publisher(TFMessage, topic, qos.STATE if "static" in topic else 10)
    graph.node.create_timer(0.05, lambda: publisher.publish(camera_link(0.5)))
    graph.until(lambda: height_of(mount) == 0.75)


def test_its_own_namespace_stands_against_another_robots_links(graph):
    mount = Mount(graph.node, "camera_mount", "")
    graph.node.create_publisher(TFMessage, "tf_static", qos.STATE).publish(camera_link(0.5))
    graph.until(lambda: height_of(mount) == 0.5)
    heard = graph.listen(TFMessage, "/tf_static", qos.STATE)
    graph.node.create_publisher(TFMessage, "/tf_static", qos.STATE).publish(camera_link(2.0))
    graph.until(lambda: heard)
    graph.idle(0.1)
    assert height_of(mount) == 0.5


def test_intrinsics_come_from_p_within_the_region_of_interest(graph):
    mount = Mount(graph.node, "camera_mount", "0 0 1 0 0 0")
    info = CameraInfo(width=640, height=480, k=[320.0, 0.0, 319.5, 0.0, 240.0, 239.5, 0.0, 0.0, 1.0])
    assert mount.camera("base", info, 0)[:4] == (0.5, 0.5, 0.5, 0.5)
    info.p = [400.0, 0.0, 299.5, 0.0, 0.0, 360.0, 239.5, 0.0, 0.0, 0.0, 1.0, 0.0]
    info.roi = RegionOfInterest(x_offset=100, y_offset=240, width=400, height=240)
    assert mount.camera("base", info, 0)[:4] == (1.0, 1.5, 0.5, 0.0)


def test_a_base_that_takes_the_other_type_is_named(graph):
    commands = Commands(graph.node, DriverParameters())
    assert "no subscriber of TwistStamped" in commands.unheard()
    context = rclpy.Context()  # one participant cannot hold a topic with two types
    context.init()
    base = rclpy.create_node("base", namespace=graph.namespace, context=context)
    try:
        base.create_subscription(Twist, "cmd_vel", print, 1)
        graph.until(lambda: "a subscriber of Twist," in commands.unheard())
        assert commands.unheard().endswith("Set stamped to false")
    finally:
        context.shutdown()


def test_the_manuals_first_launch_works_as_written(graph, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/robot.md").read_text().replace("\\\n", "")
    file, *words = shlex.split(re.search(r"^ros2 launch askwise_bringup (.*)", manual, re.MULTILINE)[1])
    arguments = dict(word.split(":=") for word in words)
    rollouts = in_memory(with_teacher_probabilities(np.linspace(0.01, 0.9, 60).tolist()))
    calibrate(rollouts).save(tmp_path / arguments["calibration"])
    base = Base(graph.node, topics=arguments, estop=True)
    graph.node.create_publisher(TFMessage, "/tf_static", qos.STATE).publish(camera_link(0.4))
    (tmp_path / "patient.yaml").write_text(yaml.safe_dump({"/**/driver": {"ros__parameters": PATIENT}}))
    arguments |= {"console": "false", "params_file": "patient.yaml"}
    assert launch(graph, tmp_path, file, **arguments) == {"navigator", "perceiver", "driver"}
    client = ActionClient(graph.node, Navigate, "navigate")
    graph.until(client.server_is_ready)
    client.send_goal_async(Navigate.Goal(instruction="Go to the kitchen."))
    graph.until(lambda: base.yaw)  # it looks round
