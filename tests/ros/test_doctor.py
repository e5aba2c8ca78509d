"""The doctor, on a kinematic base that is set up rightly and wrongly."""

import subprocess
import time
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from nav_msgs.msg import Odometry
from rclpy.time import Time
from std_msgs.msg import Header, String

from askwise_nodes.doctor import sensors, topics
from askwise_nodes.doctor.looking import way_of_looking
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.images import image_message
from askwise_robot.control.settings import DriveSettings
from askwise_robot.perception.sensors import OPTICAL, Camera, parse_mount
from ros.kinematic_base import BODY, CAMERA_MOUNT, SCAN_MOUNT, UPWARD_MOUNT, Base
from ros.launch_files import commands

PATIENT = ["-p", "odom_timeout:=3", "-p", "sensor_timeout:=3", "-p", "listen_time:=3"]


def report(graph, **arguments):
    listed = commands("robot.launch.yaml", namespace=graph.namespace, doctor="true", **arguments)
    doctor = graph.adopt(subprocess.Popen([*listed["doctor"], *PATIENT], stdout=subprocess.PIPE, text=True))
    graph.until(lambda: doctor.poll() is not None, 120)
    return doctor.returncode, doctor.communicate()[0].splitlines()


def examine(graph, **arguments):
    code, lines = report(graph, **arguments)
    return code, dict(line[8:].split(": ", 1) for line in lines if line.startswith("PROBLEM"))


def test_a_sound_robot_has_no_problem_and_gets_no_command(graph, robot_policy):
    base = Base(graph.node, estop=True)
    mounts = {"camera_mount": CAMERA_MOUNT, "scan_mount": SCAN_MOUNT}
    assert examine(graph, obstacle_sensors="both", **mounts, **robot_policy) == (0, {})
    assert not base.commands


def test_sensors_that_are_discovered_late_are_not_blamed(graph, robot_policy):
    base = Base(graph.node, estop=True)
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
    assert code == 1 and set(problems) == {"odom", "image", "scan", "floor", "cmd_vel", "policy", "estop"}
    assert "odom_timeout" in problems["odom"] and "stamped:=false" in problems["cmd_vel"]
    assert "carries String" in problems["image"] and f"image:={graph.namespace}/image" in problems["image"]
    assert f"scan:={graph.namespace}/scan" in problems["scan"]
    assert "estop_required:=false" in problems["estop"]
    assert "base_height to 0.1" in problems["floor"]
    assert not base.commands


def test_a_laser_that_faces_the_wrong_way_is_found_without_moving(graph, robot_policy):
    base = Base(graph.node, estop=True)
    base.walls = {"depth": 2.0, "scan": 2.0}
    mounts = {"camera_mount": CAMERA_MOUNT, "scan_mount": "0.05 0 0.2 0 0 0"}
    code, problems = examine(graph, obstacle_sensors="both", **mounts, **robot_policy)
    assert (code, set(problems)) == (1, {"mounts"})


def test_a_second_camera_closes_the_blind_zones_and_the_way_of_looking_is_named(graph, tmp_path):
    Base(graph.node, estop=True, upward=True)
    driver = BODY | {"max_obstacle_height": 1.2, "other_cameras": "up", "other_mounts": UPWARD_MOUNT}
    (tmp_path / "body.yaml").write_text(yaml.safe_dump({"/**/driver": {"ros__parameters": driver}}))
    arguments = {"camera_mount": CAMERA_MOUNT, "body_file": tmp_path / "body.yaml", "target_success": 0.9}
    _, lines = report(graph, action_space="waypoints", **arguments)
    assert any(line.startswith("ok      blind zones") for line in lines), lines
    assert any(line.startswith("ok      up/depth") for line in lines)
    assert any("looking: " in line and "looks while it turns" in line for line in lines), lines


@pytest.mark.parametrize(
    ("chosen", "late", "blur", "gap", "words"),
    [
        ("turning", 0.02, 0.0, 0.1, "ok      looking: it looks while it turns"),
        ("turning", 0.12, 0.0, 0.1, "PROBLEM looking: its stamps are 0.12 s later than its pictures. Set"),
        ("turning", None, 0.05, 0.1, "PROBLEM looking: its pictures would blur by 2.9 degrees"),
        ("turning", None, None, 1.0, "PROBLEM looking: its pictures are up to 1.00 s apart"),
        ("stops", 0.12, 0.0, 0.1, "ok      looking: it stops for each view"),
        ("stops", 0.0, 0.0, 0.1, "Set the perceiver's looking to turning"),
    ],
)
def test_it_says_which_way_of_looking_applies(chosen, late, blur, gap, words):
    measured = SimpleNamespace(stamp_error=lambda: late, blur=lambda _: blur)
    assert words in str(way_of_looking(chosen, measured, 0.8, 1.0, gap))


def test_the_longest_gap_is_judged(graph):
    watch = topics.Watch(graph.node, Odometry, "odom", ("odom_timeout", 30.0))
    publisher, start = graph.node.create_publisher(Odometry, "odom", qos.SENSOR), time.time()
    for count, stamp in enumerate([start - 40, *(start + 0.01 * np.arange(5))], 1):
        message = Odometry(header=Header(stamp=Time(seconds=stamp).to_msg()))
        graph.until(lambda message=message, count=count: publisher.publish(message) or watch.count == count)
    assert "gaps of up to 40.00 s" in watch.finding().text


def verdict(true_mount, told_mount, scale=1.0, wall=8.0):
    def camera(mount):
        return Camera(0.5, 0.67, 0.5, 0.5, parse_mount(mount) @ OPTICAL)

    right, down = np.meshgrid((np.arange(64) + 0.5) / 32 - 1, ((np.arange(48) + 0.5) / 48 - 0.5) / 0.67)
    mount = camera(true_mount).mount
    rise = mount[2, 0] * right + mount[2, 1] * down + mount[2, 2]
    with np.errstate(divide="ignore"):
        depth = np.minimum(np.where(rise < 0, -mount[2, 3] / rise, np.inf), wall)
    (finding,) = sensors.depth(image_message(scale * depth), camera(told_mount), DriveSettings())
    return str(finding)


@pytest.mark.parametrize(
    ("true_mount", "told_mount", "scale", "words"),
    [
        ("0 0 0.4 0 0.2 0", "0 0 0.4 0 0.2 0", 1, "ok      floor: it lies 0.40 m below"),
        ("0 0 0.4 3.1416 0.2 0", "0 0 0.4 3.1416 0.2 0", 1, "ok      floor: it lies 0.40 m below"),
        ("0 0 0.7 0 0 0", "0 0 0.4 0 0 0", 1, "base_height to 0.30"),
        ("0 0 0.4 0 0.2 0", "0 0 0.4 0 0 0", 1, "Add 0.20 to the pitch"),
        ("0 0 0.4 0 0 0", "0 0 0.4 0 0 0", 1000, "millimetres"),
    ],
)
def test_the_floor_shows_a_wrong_mount_or_unit(true_mount, told_mount, scale, words):
    assert words in verdict(true_mount, told_mount, scale)


def test_the_foot_of_a_wall_does_not_shift_the_floor():
    assert "it lies 0.40 m below" in verdict("0 0 0.4 0 0 0", "0 0 0.4 0 0 0", wall=0.8)
