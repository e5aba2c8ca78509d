"""Episodes on a kinematic base: namespaces, observations, QoS and simulated time."""

import math
from itertools import pairwise

import pytest
import rclpy
from askwise_msgs.msg import HelpRequest, Outcome, RunState
from askwise_msgs.srv import PointAt
from geometry_msgs.msg import Point, Twist, TwistStamped, Vector3
from rclpy.qos import DurabilityPolicy
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.images import depth_from_message, rgb_from_message
from ros.robot import FORWARD, LEFT, PATIENT, STOP, Robot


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
    assert not alone.base.moving and not alone.requests and not helped.base.driven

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


def test_a_sensors_qos_can_be_overridden(running_robot):
    def durability(topic):
        readers = running_robot.graph.node.get_subscriptions_info_by_topic(f"{running_robot.graph.namespace}/{topic}")
        return next(reader.qos_profile.durability for reader in readers if reader.node_name == "perceiver")

    assert durability("image") == DurabilityPolicy.VOLATILE
    assert durability("camera_info") == DurabilityPolicy.TRANSIENT_LOCAL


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


def test_a_robot_goes_to_a_place_on_the_floor_that_it_has_sensed(robot):
    graph = robot.graph
    assert not graph.set("navigator", tau=0)
    robot.go()
    request = robot.open_request()
    assert request.surroundings.floor and request.cause == HelpRequest.EVERY_STEP

    def point(x, y):
        return graph.call(PointAt, "point_at", request_id=request.id, position=Point(x=x, y=y), stop=True)

    assert "has not sensed the floor" in point(-8.0, 0.0).reason  # behind its camera, and beyond its laser
    assert not robot.base.moving and point(1.9, 0.5).accepted
    result = robot.result()
    assert (result.outcome.code, result.steps, result.asks) == (Outcome.STOPPED, 3, 1), result
    assert math.dist((robot.base.x, robot.base.y), (1.9, 0.5)) < 0.15


def test_a_paused_robot_stands_until_it_is_resumed_and_then_looks_again(robot):
    graph, base = robot.graph, robot.base
    robot.under_way()
    assert graph.call(Trigger, "pause").success
    graph.until(lambda: not base.moving)
    assert base.x < 1.5
    base.x, base.y, base.yaw, looks = 0.0, 0.3, 0.1, len(robot.observations)  # a person drives it
    graph.idle(1.0)
    assert (base.x, base.y, len(robot.observations)) == (0.0, 0.3, looks) and not base.moving
    assert graph.call(Trigger, "resume").success
    seen = graph.until(lambda: robot.observations[looks:])[0]
    assert (seen.request.step, seen.pose.position.y) == (0, 0.3)
    graph.until(lambda: base.moving)
    robot.goal.cancel_goal_async()
    assert "took this episode over" in robot.result().guarantee
    graph.until(lambda: not base.moving)


def test_a_joystick_of_the_other_type_is_heard_too(robot):
    graph, states = robot.graph, robot.graph.listen(RunState, "run_state", qos.STATE)
    context = rclpy.Context()  # one participant cannot hold a topic with two types
    context.init()
    try:
        node = rclpy.create_node("joystick", namespace=graph.namespace, context=context)
        joystick = node.create_publisher(Twist, "teleop", qos.COMMAND)
        graph.until(joystick.get_subscription_count)
        robot.under_way()
        graph.until(lambda: joystick.publish(Twist(linear=Vector3(x=0.2))) or (states and states[-1].paused))
    finally:
        context.shutdown()
    assert "teleoperating" in states[-1].pause_reason
    robot.goal.cancel_goal_async()
    robot.stops(Outcome.CANCELLED, "cancelled")
    graph.idle(0.5)  # for which the driver leaves the robot to the joystick


def test_teleoperation_withdraws_a_request_and_only_resume_goes_on(robot):
    graph, states = robot.graph, robot.graph.listen(RunState, "run_state", qos.STATE)
    joystick, nudge = graph.node.create_publisher(TwistStamped, "teleop", qos.COMMAND), TwistStamped()
    assert not graph.set("navigator", tau=0)
    robot.go()
    request, nudge.twist.angular.z = robot.open_request(), 0.3
    graph.until(joystick.get_subscription_count)
    graph.until(lambda: joystick.publish(nudge) or (states and states[-1].paused))
    assert "teleoperating" in states[-1].pause_reason and "not open" in robot.answer(request, FORWARD).reason
    graph.idle(1.0)
    assert robot.requests[-1].state == HelpRequest.CANCELLED and graph.call(Trigger, "resume").success
    assert robot.answer(robot.open_request(request), STOP).accepted
    assert robot.result().outcome.code == Outcome.STOPPED and not any(c.linear for c in robot.base.commands)
