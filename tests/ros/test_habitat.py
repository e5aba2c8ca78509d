"""Waypoints on the robot's own nodes: with Habitat as the hardware, and with four fixed cameras."""

import math
import time

import numpy as np
import pytest
import yaml
from askwise_msgs import msg
from askwise_msgs.action import Navigate
from askwise_msgs.srv import ScoreRun
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.action import ActionClient
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Bool

from askwise import calibrate
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import observation_from_message
from askwise_nodes.plumbing.images import image_message
from askwise_policies import Pose
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_sim.worlds.houses.generate import generate_house
from ray_casting import all_round, room_with_a_door
from ros.launch_files import LAUNCH, launch, navigate
from samples import in_memory, with_teacher_probabilities


def test_an_episode_is_driven_on_cmd_vel_in_habitat(graph, tmp_path, habitat_python):
    calibrate(in_memory(with_teacher_probabilities(np.linspace(0.01, 0.9, 60).tolist()))).save(tmp_path / "c.json")
    settings = yaml.safe_load((LAUNCH.parent / "config/params.yaml").read_text())
    quick = {"rate": 40, "max_speed": 0.8, "max_turn_rate": 2, "max_acceleration": 2, "max_turn_acceleration": 6}
    patient = {"odom_timeout": 5, "sensor_timeout": 5, "heartbeat_timeout": 5}
    settings["/**/driver"]["ros__parameters"] |= quick | patient
    settings["/**/navigator"]["ros__parameters"]["observation_timeout"] = 120
    settings["/**/simulator"]["ros__parameters"]["routes"] = 1
    (tmp_path / "params.yaml").write_text(yaml.safe_dump(settings))
    commands = graph.listen(TwistStamped, "cmd_vel", 1000)
    observations = graph.listen(msg.Observation, "observation", qos.EXCHANGE)
    arguments = {"calibration": "c.json", "console": "false", "params_file": "params.yaml", "houses": 1, "speed": 2}
    started = launch(graph, tmp_path, "habitat.launch.yaml", habitat_python=habitat_python, **arguments)
    assert started == {"navigator", "perceiver", "driver", "simulator", "oracle"}
    [episode] = generate_house("test", 0, 1).episodes

    result = navigate(graph, 300, episode=episode.id, instruction=episode.instruction)
    assert result.outcome.code == msg.Outcome.STOPPED and result.asks > 0, result.outcome
    score = graph.call(ScoreRun, "score_run", run_id=result.run_id)
    metrics = dict(zip(score.names, score.values, strict=True))
    assert metrics["success"] and metrics["length"] > 3
    assert max(command.twist.linear.x for command in commands) == pytest.approx(0.8)
    assert all(len(seen.views) == 6 and seen.views[0].picture and len(seen.candidates) > 2 for seen in observations)

    # The turns that gather a panorama are the driver's too, so the emergency stop ends them.
    estop, client = (
        graph.node.create_publisher(Bool, "estop", qos.STATE),
        ActionClient(graph.node, Navigate, "navigate"),
    )
    graph.until(client.server_is_ready)
    graph.until(lambda: commands[-1].twist.angular.z == 0)
    goal = graph.result(client.send_goal_async(Navigate.Goal(episode=episode.id, instruction=episode.instruction)))
    graph.until(lambda: commands[-1].twist.angular.z != 0)  # a look round may turn either way
    estop.publish(Bool(data=True))
    outcome = graph.result(goal.get_result_async()).result.outcome
    assert outcome.code == msg.Outcome.OBSERVATION_FAILED and "emergency stop" in outcome.message
    graph.until(lambda: commands[-1].twist.angular.z == 0)


def _observed_by_four_cameras(graph, sights, odom, **settings):
    """Starts a perceiver, and asks it for a trip's first observation until the test ends. Gives its answers."""
    node = graph.node
    info = CameraInfo(width=80, height=80, k=[40.0, 0.0, 39.5, 0.0, 40.0, 39.5, 0.0, 0.0, 1.0])
    feeds = [(node.create_publisher(Odometry, "odom", qos.SENSOR), odom)]
    for prefix, sight in zip(("", "left/", "back/", "right/"), sights, strict=True):
        feeds.append((node.create_publisher(CameraInfo, f"{prefix}camera_info", qos.SENSOR), info))
        for topic, pixels in (("image", sight.rgb), ("depth", sight.depth)):
            feeds.append((node.create_publisher(Image, prefix + topic, qos.SENSOR), image_message(pixels)))
    beats = node.create_publisher(msg.Heartbeat, "heartbeat", qos.HEARTBEAT)
    requests = node.create_publisher(msg.ObservationRequest, "observation_request", qos.EXCHANGE)

    def publish():
        for publisher, message in feeds:
            message.header.stamp = Time(seconds=time.time()).to_msg()
            publisher.publish(message)
        beats.publish(msg.Heartbeat(boot_id="boot", run_id="run"))
        requests.publish(msg.ObservationRequest(id="one", run_id="run"))

    node.create_timer(0.1, publish)
    heard = graph.listen(msg.Observation, "observation", qos.EXCHANGE)
    front, *others = (f"0 0 0.88 0 0 {quarter * math.pi / 2}" for quarter in range(4))
    cameras = {"camera_mount": front, "other_cameras": "left, back, right", "other_mounts": "; ".join(others)}
    graph.start("perceiver", action_space="waypoints", sensor_timeout=30, **cameras, **settings)
    graph.until(lambda: requests.get_subscription_count() and feeds[0][0].get_subscription_count())
    return heard


def test_a_robot_that_is_put_in_place_as_its_trip_begins_looks_from_there(graph):
    odom = Odometry(child_frame_id="base_link")
    heard = _observed_by_four_cameras(graph, all_round(room_with_a_door()), odom, settle_time=5)
    graph.idle(2)
    odom.pose.pose.position.x = 100.0
    [first, *_] = graph.until(lambda: heard)
    assert not first.error and first.pose.position.x == 100


def test_four_cameras_give_waypoints_without_a_turn(graph):
    sights = all_round(room_with_a_door())
    heard = _observed_by_four_cameras(graph, sights, Odometry(child_frame_id="base_link"))
    assert not graph.until(lambda: heard)[0].error
    seen, (expected, _) = observation_from_message(heard[0], Pose()), Waypoints()(sights)
    assert [candidate.label for candidate in seen.candidates] == [candidate.label for candidate in expected]
    assert all((a.picture == b.picture).all() for a, b in zip(seen.candidates[:-1], expected, strict=False))
