"""Each failure stops the robot and says why."""

import math
import signal
import time

import numpy as np
import pytest
from askwise_msgs import msg
from askwise_msgs.action import Motion, Navigate
from askwise_msgs.msg import Heartbeat, Outcome
from geometry_msgs.msg import Point, Pose
from rclpy.action import ActionClient
from std_msgs.msg import Bool, Header
from std_srvs.srv import Trigger

from askwise_nodes.plumbing import qos
from ros.robot import FORWARD, LEFT, RIGHT, STOP, Robot


@pytest.mark.parametrize(("sensor", "name"), [("depth", "depth camera"), ("scan", "laser")])
def test_it_stops_short_of_an_obstacle_and_asks_until_it_gives_up(robot, sensor, name):
    robot.base.walls[sensor] = 0.9
    robot.go()
    request = None
    for _ in range(3):
        request = robot.open_request(request)
        assert "stuck" in request.reason and robot.answer(request, FORWARD).accepted
    robot.stops(Outcome.MOTION_FAILED, f"the {name} shows an obstacle")
    assert 0.1 < robot.base.x < 0.9 - 0.2


@pytest.mark.parametrize(
    ("fault", "value", "phrase"),
    [
        ("silent", {"odom"}, "the odometry is unusable"),
        ("lag", 5.0, "the odometry is unusable"),
        ("silent", {"depth"}, "the depth camera is unusable"),
        ("silent", {"scan"}, "the laser is unusable"),
        ("laser_dead", True, "may be dead"),
        ("stuck", True, "no progress"),
        ("x", -3.0, "further from its target"),
    ],
)
def test_it_stops_for_a_fault(robot, fault, value, phrase):
    robot.under_way()
    setattr(robot.base, fault, value)
    robot.stops(Outcome.MOTION_FAILED, phrase)
    assert robot.base.x < 1.5


def test_a_covered_camera_may_be_someone_close_so_it_waits_and_asks(robot):
    robot.under_way()
    robot.base.covered = True
    request = robot.open_request()
    assert "stuck" in request.reason and "0% of its readings" in robot.graph.log("driver")
    assert robot.base.x < 1.5 and not robot.base.moving
    assert robot.answer(request, STOP).accepted and robot.result().outcome.code == Outcome.STOPPED


def test_a_blind_robot_turns_when_a_person_says_so_and_never_drives(robot):
    robot.base.covered = robot.base.laser_dead = True
    assert not robot.graph.set("navigator", tau=0)
    robot.go()
    assert robot.answer(request := robot.open_request(), LEFT).accepted
    assert robot.answer(robot.open_request(request), FORWARD).accepted
    robot.stops(Outcome.MOTION_FAILED, "the laser is unusable")
    assert robot.base.x == 0 and robot.base.yaw == pytest.approx(math.radians(15), abs=0.04)


def test_drift_at_rest_does_not_withdraw_a_request(robot):
    assert not robot.graph.set("navigator", tau=0)
    robot.go()
    request, robot.base.drift = robot.open_request(), 0.007
    robot.graph.until(lambda: robot.base.yaw > 0.11)  # beyond moved_angle
    assert robot.answer(request, STOP).accepted and robot.result().outcome.code == Outcome.STOPPED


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
    robot.stops(Outcome.MOTION_FAILED, "pressed in this trip")  # at once, with the request still open
    press(False)
    assert not robot.answer(request, FORWARD).accepted
    assert robot.base.x == stood
    graph.node.destroy_publisher(button)


def test_nan_from_the_policy_stops_it(robot):
    assert not robot.graph.set("navigator", tau=0)
    robot.go()
    assert robot.answer(robot.open_request(), RIGHT).accepted
    robot.stops(Outcome.POLICY_FAILED, "NaN")
    assert (robot.base.x, robot.base.yaw) == pytest.approx((0, -math.radians(15)), abs=0.04)


def test_a_silent_camera_is_named(robot):
    robot.base.silent = {"image"}
    robot.go()
    robot.stops(Outcome.OBSERVATION_FAILED, "/image")


def test_a_camera_whose_clock_is_ahead_is_named(robot):
    robot.base.camera_lead = 3600.0
    robot.go()
    robot.stops(Outcome.OBSERVATION_FAILED, "/image are 3")
    assert "s in the future" in robot.result().outcome.message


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


def test_a_driver_that_is_slow_to_restart_pauses_the_trip_until_it_is_resumed(robot):
    graph, states = robot.graph, robot.graph.listen(msg.RunState, "run_state", qos.STATE)
    assert not graph.set("navigator", driver_timeout=600.0)  # so that only the restart can end the lost motion
    robot.under_way()
    robot.processes["driver"].kill()
    robot.base.stuck = True
    graph.idle(3.0)
    robot.start("driver")
    graph.until(lambda: states and states[-1].paused and not robot.base.moving)
    assert "restarted" in states[-1].pause_reason
    robot.base.stuck, seen = False, len(robot.observations)
    assert graph.call(Trigger, "resume").success
    graph.until(lambda: len(robot.observations) > seen)
    robot.goal.cancel_goal_async()
    robot.stops(Outcome.CANCELLED, "cancelled")


def test_a_killed_driver_is_noticed_and_its_successor_hears_a_latched_stop(robot):
    assert not robot.graph.set("navigator", driver_timeout=5.0)
    robot.under_way()
    robot.processes["driver"].kill()
    assert "the driver has been silent" in robot.result().outcome.message
    assert robot.base.moving  # which is why a real base needs a time-out of its own
    robot.base.stuck = True
    button = robot.graph.node.create_publisher(Bool, "estop", qos.STATE)
    robot.start("driver")
    robot.graph.until(lambda: not robot.base.moving)  # its successor sends zero unasked
    robot.processes["driver"].kill()
    robot.base.reset()
    button.publish(Bool(data=True))
    robot.start("driver")
    robot.graph.until(lambda: robot.health("driver") == "the emergency stop is pressed")
    beats = robot.graph.listen(Heartbeat, "heartbeat", qos.HEARTBEAT)
    robot.graph.until(lambda: beats and beats[-1].refusal == "the emergency stop is pressed")
    assert not robot.graph.result(robot._client.send_goal_async(Navigate.Goal(instruction="Go ahead."))).accepted
    assert robot.base.x == 0
    button.publish(Bool(data=False))
    robot.graph.until(lambda: not beats[-1].refusal)
    robot.graph.node.destroy_publisher(button)


def test_a_motion_that_a_frozen_driver_never_took_fails_and_is_not_driven_later(robot):
    assert not robot.graph.set("navigator", driver_timeout=5.0)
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
    assert not robot.base.driven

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
