"""Perceiver, navigator and driver, each in its own process, on a kinematic base."""

import math
import re
import signal
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from askwise_msgs import msg
from askwise_msgs.action import Motion, Navigate
from askwise_msgs.msg import HelpRequest, Outcome
from askwise_msgs.srv import AnswerHelp
from geometry_msgs.msg import Point, Pose
from rclpy.action import ActionClient
from rclpy.qos import DurabilityPolicy
from std_msgs.msg import Bool, Header
from visualization_msgs.msg import MarkerArray

from askwise_nodes import qos
from askwise_nodes.images import depth_from_message, rgb_from_message
from askwise_nodes.processes import start_node
from ros.kinematic_base import CAMERA_MOUNT, SCAN_MOUNT, Base

STOP, FORWARD, LEFT, RIGHT = range(4)
# A busy test machine must not trip a watchdog that the test is not about.
PATIENT = {"odom_timeout": 1.5, "sensor_timeout": 1.5, "heartbeat_timeout": 3}


class Robot:
    def __init__(self, graph, navigator, name="", driver=PATIENT, perceiver=(), sim_time=False):
        self.graph, self._name, self._prefix = graph, name, f"{name}/" if name else ""
        self.base = Base(graph.node, self._prefix, driver.get("stamped", True), sim_time)
        self._settings = {
            "navigator": {**navigator, "use_sim_time": sim_time},
            "perceiver": {"camera_mount": CAMERA_MOUNT, "use_sim_time": sim_time, **dict(perceiver)},
            "driver": {"camera_mount": CAMERA_MOUNT, "scan_mount": SCAN_MOUNT, "use_sim_time": sim_time, **driver},
        }
        self._health, self.processes = graph.health(), {}
        self.requests = graph.listen(HelpRequest, self._prefix + "help_request", qos.STATE)
        self.observations = graph.listen(msg.Observation, self._prefix + "observation", qos.EXCHANGE)
        self._client = ActionClient(graph.node, Navigate, self._prefix + "navigate")
        for node in self._settings:
            self.start(node)

    def start(self, node):
        namespace = f"{self.graph.namespace}/{self._name}".rstrip("/")
        log = self.graph._logs / f"{self._name}{node}.log"
        self._health.pop(f"{namespace}/{node}", None)
        self.processes[node] = self.graph.adopt(start_node(node, namespace, self._settings[node], log))

    def health(self, node):
        status = self._health.get(f"{self.graph.namespace}/{self._prefix}{node}")
        return status and status.message

    def ready(self):
        self.graph.until(lambda: all(map(self.health, self._settings)) and self._client.server_is_ready())
        return self

    def go(self, **goal):
        self.ready().requests.clear()
        self.observations.clear()
        handle = self.graph.result(self._client.send_goal_async(Navigate.Goal(instruction="Go ahead.", **goal)))
        assert handle.accepted
        self.goal, self._result = handle, handle.get_result_async()

    def result(self):
        return self.graph.result(self._result).result

    def under_way(self, metres=0.05):
        self.go()
        self.graph.until(lambda: self.base.x > metres or self._result.done())
        assert self.base.moving, self.result()

    def stops(self, code, phrase):
        outcome = self.result().outcome
        assert outcome.code == code and phrase in outcome.message, outcome
        self.graph.until(lambda: not self.base.moving)

    def open_request(self, other_than=None):
        self.graph.until(
            lambda: self.requests and self.requests[-1].state == HelpRequest.OPEN and self.requests[-1] != other_than
        )
        return self.requests[-1]

    def answer(self, request, action):
        response = msg.HelpResponse(request_id=request.id, action=action)
        return self.graph.call(AnswerHelp, self._prefix + "answer_help", response=response)


@pytest.fixture(scope="module")
def running(shared_graph, robot_policy):
    driver = PATIENT | {"obstacle_sensors": "both", "progress_timeout": 2}
    latched = f"qos_overrides.{shared_graph.namespace}/camera_info.subscription.durability"
    perceiver = {"forward_step": 2, "sensor_timeout": 2, latched: "transient_local"}
    return Robot(shared_graph, robot_policy, driver=driver, perceiver=perceiver).ready()


@pytest.fixture
def robot(running):
    """At the origin. Left alone, it drives 2 m ahead."""
    running.base.reset()
    assert not running.graph.set("navigator", tau=1)
    running.graph.idle(0.3)
    return running


def test_two_robots_in_two_namespaces_each_follow_their_own_episode(graph, robot_policy):
    alone = Robot(graph, robot_policy, "a")
    twist, compressed = PATIENT | {"stamped": False}, {"compressed": True}
    helped = Robot(graph, robot_policy | {"tau": 0}, "b", twist, compressed)
    helped.go()
    request = helped.open_request()
    alone.go()
    assert "not open" in alone.answer(request, LEFT).reason
    result = alone.result()
    assert (result.outcome.code, result.steps, result.asks) == (Outcome.STOPPED, 3, 0), result
    assert (alone.base.x, alone.base.y, alone.base.yaw) == pytest.approx((0.25, 0, math.radians(15)), abs=0.04)
    assert not alone.base.moving and not alone.requests and not helped.base.commands

    for before, after in pairwise(alone.base.commands):
        assert 0 <= after.linear <= 0.3 and abs(after.angular) <= 0.8
        assert abs(after.linear - before.linear) <= 0.5 * 0.2 + 1e-9  # per cycle; test_driving has the exact limit
    first, second = alone.observations[0], next(seen for seen in alone.observations if seen.request.step == 1)
    assert [candidate.id for candidate in first.candidates] == ["stop", "forward", "left", "right"]
    assert depth_from_message(first.depth[0])[-8, 32] == pytest.approx(0.4 * 32 / 16)  # the floor, in metres
    assert rgb_from_message(second.rgb[0])[0, 0].tolist() == pytest.approx([100 * alone.base.x, 0, 200], abs=1)

    assert rgb_from_message(request.candidates[FORWARD].picture[0])[0, 0].tolist() == [0, 0, 200]
    assert request.deadline.sec - request.header.stamp.sec in (120, 121) and request.instruction == "Go ahead."
    assert helped.answer(request, LEFT).accepted and list(request.actions) == [FORWARD]
    assert helped.answer(helped.open_request(request), STOP).accepted
    assert helped.result().outcome.code == Outcome.STOPPED
    assert (helped.base.x, helped.base.yaw) == pytest.approx((0, math.radians(15)), abs=0.04)


@pytest.mark.parametrize(("sensor", "name"), [("depth", "depth camera"), ("scan", "laser")])
def test_it_stops_short_of_an_obstacle(robot, sensor, name):
    robot.base.walls[sensor] = 0.9
    robot.go()
    robot.stops(Outcome.MOTION_FAILED, f"the {name} shows an obstacle")
    assert 0.1 < robot.base.x < 0.9 - 0.2


@pytest.mark.parametrize(
    ("fault", "value", "phrase"),
    [
        ("silent", {"odom"}, "the odometry is unusable"),
        ("lag", 5.0, "the odometry is unusable"),
        ("silent", {"depth"}, "the depth camera is unusable"),
        ("silent", {"scan"}, "the laser is unusable"),
        ("covered", True, "0% of its readings"),
        ("stuck", True, "no progress"),
        ("x", -3.0, "further from its target"),
    ],
)
def test_it_stops_for_a_fault(robot, fault, value, phrase):
    robot.under_way()
    setattr(robot.base, fault, value)
    robot.stops(Outcome.MOTION_FAILED, phrase)
    assert robot.base.x < 1.5


def test_cancel_stops_it(robot):
    robot.under_way()
    robot.goal.cancel_goal_async()
    robot.stops(Outcome.CANCELLED, "cancelled")
    assert robot.base.x < 0.8


@pytest.mark.parametrize("profile", [qos.SENSOR, qos.STATE], ids=["best effort", "latched"])
def test_the_release_of_an_emergency_stop_resumes_nothing(robot, profile):
    graph, button = robot.graph, robot.graph.node.create_publisher(Bool, "estop", profile)

    def press(pressed):
        button.publish(Bool(data=pressed))
        graph.until(
            lambda: ("is pressed" in robot.health("driver") and "stopped:" not in robot.health("driver")) == pressed
        )

    graph.until(button.get_subscription_count)
    robot.under_way()
    press(True)
    robot.stops(Outcome.MOTION_FAILED, "emergency stop")
    stood = robot.base.x
    press(False)

    assert not graph.set("navigator", tau=0)
    robot.go()
    request = robot.open_request()
    press(True)
    press(False)
    assert robot.answer(request, FORWARD).accepted
    robot.stops(Outcome.MOTION_FAILED, "pressed in this episode")
    assert robot.base.x == stood
    graph.node.destroy_publisher(button)


def test_nan_from_the_policy_stops_it(robot):
    assert not robot.graph.set("navigator", tau=0)
    robot.go()
    assert robot.answer(robot.open_request(), RIGHT).accepted
    robot.stops(Outcome.POLICY_FAILED, "NaN")
    assert (robot.base.x, robot.base.yaw) == pytest.approx((0, -math.radians(15)), abs=0.04)


def test_a_robot_moved_while_it_waits_observes_again(robot):
    drawings = robot.graph.listen(MarkerArray, "markers", qos.STATE)
    assert not robot.graph.set("navigator", tau=0)
    robot.go()
    first = robot.open_request()
    robot.base.x, robot.base.yaw = 1.0, math.pi / 2
    second = robot.open_request(first)
    assert [(request.id, request.state) for request in robot.requests][1] == (first.id, HelpRequest.CANCELLED)
    assert (second.step, second.best, second.pose.position.x) == (0, FORWARD, 1.0)
    assert "not open" in robot.answer(first, FORWARD).reason

    def places(namespace):
        return [(m.pose.position.x, m.pose.position.y) for d in drawings[-1:] for m in d.markers if m.ns == namespace]

    robot.graph.until(lambda: places("set") == [pytest.approx((1.0, 2.0))] and len(places("others")) == 3)
    assert robot.answer(second, STOP).accepted
    assert robot.result().steps == 1 and not any(command.linear for command in robot.base.commands)


def test_a_silent_camera_is_named(robot):
    robot.base.silent = {"image"}
    robot.go()
    robot.stops(Outcome.OBSERVATION_FAILED, "/image")


def test_the_driver_refuses_what_is_not_meant_for_here_and_now(robot):
    graph, client = robot.graph, ActionClient(robot.graph.node, Motion, "motion")
    heart = graph.node.create_publisher(msg.Heartbeat, "heartbeat", qos.HEARTBEAT)
    beating = graph.node.create_timer(0.05, lambda: heart.publish(msg.Heartbeat(boot_id="test", run_id="run")))
    graph.until(client.server_is_ready)

    def send(observation, ahead=1.0, origin=0.0, frame="odom", boot="test"):
        goal = Motion.Goal(header=Header(frame_id=frame), observation_id=observation, boot_id=boot, run_id="run")
        goal.origin.position.x, goal.candidate.path = origin, [Pose(position=Point(x=ahead))]
        return graph.result(graph.result(client.send_goal_async(goal)).get_result_async()).result

    for result, phrase in [
        (send("1", origin=0.5), "no longer where"),
        (send("1"), "already begun"),
        (send("2", frame="map"), "'map'"),
        (send("3", ahead=math.nan), "not finite"),
        (send("4", ahead=50.0), "max_path_length"),
    ]:
        assert result.code == Motion.Result.REFUSED and phrase in result.message
    assert send("5", boot="a navigator that died").code == Motion.Result.NAVIGATOR_LOST
    assert robot.base.x == 0
    graph.node.destroy_timer(beating)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_driver_stops_it(robot, number):
    robot.under_way()
    robot.processes["driver"].send_signal(number)
    robot.stops(Outcome.MOTION_FAILED, "the driver is shutting down")
    robot.graph.until(lambda: robot.processes["driver"].poll() == 0)
    robot.graph.idle(0.2)
    robot.start("driver")


def test_a_killed_driver_is_noticed_and_its_successor_hears_a_latched_stop(robot):
    robot.under_way()
    robot.processes["driver"].kill()
    assert "the driver has been silent" in robot.result().outcome.message
    assert robot.base.moving  # which is why a real base needs a time-out of its own
    robot.base.reset()
    button = robot.graph.node.create_publisher(Bool, "estop", qos.STATE)
    button.publish(Bool(data=True))
    robot.start("driver")
    for _ in range(5):  # until the navigator has discovered the new driver, goals go to the dead one
        robot.go()
        if "did not take the motion" not in robot.result().outcome.message:
            break
    robot.stops(Outcome.MOTION_FAILED, "the emergency stop is pressed")
    assert robot.base.x == 0
    button.publish(Bool(data=False))
    robot.graph.until(lambda: robot.health("driver").startswith("stopped:"))
    robot.graph.node.destroy_publisher(button)


def test_a_motion_that_a_frozen_driver_never_took_fails_and_is_not_driven_later(robot):
    driver = robot.ready().processes["driver"]
    driver.send_signal(signal.SIGSTOP)
    try:
        robot.go()
        robot.stops(Outcome.MOTION_FAILED, "did not take the motion within 5 s")
    finally:
        driver.send_signal(signal.SIGCONT)
    robot.graph.idle(1.0)
    robot.graph.until(lambda: not robot.base.moving)
    assert robot.base.x < 0.1


def test_a_sensors_qos_can_be_overridden(running):
    def durability(topic):
        readers = running.graph.node.get_subscriptions_info_by_topic(f"{running.graph.namespace}/{topic}")
        return next(reader.qos_profile.durability for reader in readers if reader.node_name == "perceiver")

    assert durability("image") == DurabilityPolicy.VOLATILE
    assert durability("camera_info") == DurabilityPolicy.TRANSIENT_LOCAL


def test_a_killed_navigator_stops_it_and_a_restart_resumes_nothing(graph, robot_policy):
    driver = {"odom_timeout": 1.5, "sensor_timeout": 1.5}  # and the heartbeat's default
    robot = Robot(graph, robot_policy | {"tau": 0}, driver=driver, perceiver={"forward_step": 2})
    robot.go()
    unanswered = robot.open_request()
    robot.processes["navigator"].kill()
    robot.processes["navigator"].wait()
    graph.idle(0.2)
    robot.start("navigator")
    robot.go()
    request = robot.open_request(unanswered)
    assert request.boot_id != unanswered.boot_id and "not open" in robot.answer(unanswered, FORWARD).reason
    assert not robot.base.commands

    for _ in range(5):
        assert robot.answer(request, FORWARD).accepted
        if (delay := delay_after_a_kill(robot)) is not None:
            break
        robot.base.reset()
        robot.go()
        request = robot.open_request(request)
    else:
        pytest.fail("the machine was too busy to time the watchdog, five times in a row")
    assert delay <= 0.5
    assert "no heartbeat" in robot.health("driver")


def delay_after_a_kill(robot):
    """Kills the navigator in mid-motion and restarts it. Gives the seconds until the driver sent zero.

    None if the machine held a node up, which either trips the watchdog early or shows as a gap between commands.
    """
    graph, base = robot.graph, robot.base
    graph.until(lambda: base.x > 0.1 or robot._result.done())
    if robot._result.done():
        robot.stops(Outcome.MOTION_FAILED, "no heartbeat")
        return None
    robot.processes["navigator"].kill()
    killed = time.time()
    graph.until(lambda: not base.moving)
    stood = base.x
    robot.start("navigator")
    robot.ready()
    graph.until(lambda: robot.health("driver").startswith("stopped:"))
    assert base.x == stood
    last = max(index for index, command in enumerate(base.commands) if command.linear)
    sent = [command.sent for command in base.commands[: last + 2] if command.sent > killed - 0.2]
    if not sent or sent[-1] < killed or np.diff(sent).max(initial=0) > 0.12:
        return None
    return sent[-1] - killed


def test_simulated_time_may_start_late_pause_and_jump_back(graph, robot_policy):
    robot = Robot(graph, robot_policy, perceiver={"sensor_timeout": 1.5}, sim_time=True)
    base = robot.base
    robot.go()
    graph.idle(2)
    base.sim_time = 1e6
    graph.until(lambda: base.x > 0.03)
    base.paused = True
    graph.until(lambda: not base.moving)
    base.paused, base.sim_time = False, 500.0
    graph.until(lambda: base.x > 0.2 and not base.moving)
    graph.idle(0.1)
    base.sim_time = 5.0  # as the perceiver waits for it to settle
    result = robot.result()
    assert (result.outcome.code, result.steps) == (Outcome.STOPPED, 3), result
    assert base.commands[-1].sent < 500 and base.x == pytest.approx(0.25, abs=0.04)

    base.paused = True
    assert not graph.set("navigator", observation_timeout=1)
    robot.go()
    robot.stops(Outcome.OBSERVATION_FAILED, "/clock stands still")


def test_an_external_policy_that_missed_the_first_observation_gets_it_again(graph, robot_policy):
    robot = Robot(graph, {"calibration": robot_policy["calibration"], "external_policy": True})
    scores = graph.node.create_publisher(msg.ActionScores, "action_scores", qos.EXCHANGE)
    robot.go()
    graph.until(lambda: robot.observations)
    missed = robot.observations[0]
    begun = time.monotonic()
    graph.until(lambda: time.monotonic() > begun + 1)  # past the repeats of a request that has no answer yet
    late = graph.listen(msg.Observation, "observation", qos.EXCHANGE)
    assert graph.until(lambda: late, 15)[0].request.id == missed.request.id
    logits = [50.0 * (action == STOP) for action in range(len(missed.candidates))]
    scores.publish(msg.ActionScores(observation_id=missed.request.id, logits=logits))
    assert robot.result().outcome.code == Outcome.STOPPED


def test_the_documented_external_policy_gets_sets_and_help(graph, robot_policy):
    page = (Path(__file__).parents[2] / "docs/robot.md").read_text()
    [code] = re.findall(r"<!-- example: external-policy -->\n```python\n(.*?)```", page, re.DOTALL)
    robot = Robot(graph, {"calibration": robot_policy["calibration"], "external_policy": True})
    robot.base.walls["depth"] = 1.45
    graph.adopt(subprocess.Popen([sys.executable, "-c", code, "--ros-args", "-r", f"__ns:={graph.namespace}"]))
    graph.until(lambda: graph.node.count_publishers(f"{graph.namespace}/action_scores"))
    robot.go()
    request = robot.open_request()
    assert request.step == 2 and set(request.actions) == {LEFT, RIGHT}
    assert np.array(request.probabilities)[[LEFT, RIGHT]] == pytest.approx(0.5, abs=0.02)
    assert robot.answer(request, STOP).accepted and robot.result().outcome.code == Outcome.STOPPED
