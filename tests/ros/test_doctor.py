"""The doctor, on a kinematic base that is set up rightly and wrongly."""

import subprocess

import numpy as np
import pytest
from std_msgs.msg import String

from askwise_nodes.doctor import sensors
from askwise_nodes.plumbing.images import image_message
from askwise_robot.control.settings import DriveSettings
from askwise_robot.perception.sensors import OPTICAL, Camera, parse_mount
from ros.kinematic_base import CAMERA_MOUNT, SCAN_MOUNT, Base
from ros.launch_files import commands

PATIENT = ["-p", "odom_timeout:=3", "-p", "sensor_timeout:=3", "-p", "listen_time:=3"]


def examine(graph, **arguments):
    listed = commands("robot.launch.yaml", namespace=graph.namespace, doctor="true", **arguments)
    doctor = graph.adopt(subprocess.Popen([*listed["doctor"], *PATIENT], stdout=subprocess.PIPE, text=True))
    graph.until(lambda: doctor.poll() is not None, 120)
    lines = doctor.communicate()[0].splitlines()
    return doctor.returncode, dict(line[8:].split(": ", 1) for line in lines if line.startswith("PROBLEM"))


def test_a_sound_robot_has_no_problem_and_gets_no_command(graph, robot_policy):
    base = Base(graph.node)
    mounts = {"camera_mount": CAMERA_MOUNT, "scan_mount": SCAN_MOUNT}
    assert examine(graph, obstacle_sensors="both", **mounts, **robot_policy) == (0, {})
    assert not base.commands


def test_sensors_that_are_discovered_late_are_not_blamed(graph, robot_policy):
    base = Base(graph.node)
    base.paused = True
    late = graph.node.create_timer(4, lambda: setattr(base, "paused", False))  # counted from when the doctor listens
    graph.node.create_timer(0.1, lambda: graph.node.count_subscribers(f"{graph.namespace}/scan") or late.reset())
    mounts = {"camera_mount": CAMERA_MOUNT, "scan_mount": SCAN_MOUNT}
    assert examine(graph, obstacle_sensors="both", **mounts, **robot_policy) == (0, {})


def test_each_fault_is_named_with_what_mends_it(graph, robot_policy, demo_calibration):
    base = Base(graph.node, stamped=False)
    base.lag = 5
    graph.node.create_publisher(String, "words", 1)
    wrong = {"image": "words", "scan": "lidar", "camera_mount": "0.1 0 0.25 0 0 0", "calibration": demo_calibration}
    code, problems = examine(graph, obstacle_sensors="both", scan_mount=SCAN_MOUNT, **robot_policy | wrong)
    assert code == 1 and set(problems) == {"odom", "image", "scan", "floor", "cmd_vel", "policy"}
    assert "odom_timeout" in problems["odom"] and "stamped:=false" in problems["cmd_vel"]
    assert "carries String" in problems["image"] and f"image:={graph.namespace}/image" in problems["image"]
    assert f"scan:={graph.namespace}/scan" in problems["scan"]
    assert "base_height to 0.1" in problems["floor"]
    assert not base.commands


def verdict(true_mount, told_mount, scale=1.0):
    def camera(mount):
        return Camera(0.5, 0.67, 0.5, 0.5, parse_mount(mount) @ OPTICAL)

    right, down = np.meshgrid((np.arange(64) + 0.5) / 32 - 1, ((np.arange(48) + 0.5) / 48 - 0.5) / 0.67)
    mount = camera(true_mount).mount
    rise = mount[2, 0] * right + mount[2, 1] * down + mount[2, 2]
    with np.errstate(divide="ignore"):
        depth = np.minimum(np.where(rise < 0, -mount[2, 3] / rise, np.inf), 8.0)
    (finding,) = sensors.depth(image_message(scale * depth), camera(told_mount), DriveSettings())
    return str(finding)


@pytest.mark.parametrize(
    ("true_mount", "told_mount", "scale", "words"),
    [
        ("0 0 0.4 0 0.2 0", "0 0 0.4 0 0.2 0", 1, "ok      floor: it lies 0.40 m below"),
        ("0 0 0.7 0 0 0", "0 0 0.4 0 0 0", 1, "base_height to 0.30"),
        ("0 0 0.4 0 0.2 0", "0 0 0.4 0 0 0", 1, "Add 0.20 to the pitch"),
        ("0 0 0.4 0 0 0", "0 0 0.4 0 0 0", 1000, "millimetres"),
    ],
)
def test_the_floor_shows_a_wrong_mount_or_unit(true_mount, told_mount, scale, words):
    assert words in verdict(true_mount, told_mount, scale)
