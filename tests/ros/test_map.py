"""The driver's map through ROS: unseen patches, zones, declarations and a second camera."""

import pytest
from askwise_msgs.msg import EpisodeEvent, HelpRequest, Outcome, Surroundings, Zone
from askwise_msgs.srv import AnswerPatch, SetZone

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.surroundings import corner_messages
from ros.kinematic_base import UPWARD_MOUNT
from ros.robot import PATIENT, Robot

TALL = PATIENT | {"max_obstacle_height": 1.2, "blocked_timeout": 0.3, "max_reverse": 0}


@pytest.fixture(scope="module")
def tall_robot(shared_graph, robot_policy):
    """Its camera shows the top of its body only from 1.2 m ahead, which is beyond its clear start."""
    driver = TALL | {"no_drops": True}
    robot = Robot(shared_graph, robot_policy | {"retries": 0}, driver=driver, perceiver={"forward_step": 1.2})
    robot.maps = shared_graph.listen(Surroundings, "surroundings", qos.STATE)
    robot.events = shared_graph.listen(EpisodeEvent, "episode_events", qos.RECORD)
    return robot


def asked_about_a_patch(robot):
    robot.put_back()
    robot.go()
    request = robot.open_request()
    assert request.cause == HelpRequest.UNSEEN and "clear_start" in request.reason, request.reason
    assert robot.base.x < 0.5 and min(corner.x for corner in request.patch) > 0.5
    return request


def test_it_asks_about_what_it_cannot_see_and_goes_on_once_that_is_called_clear(tall_robot):
    graph, request = tall_robot.graph, asked_about_a_patch(tall_robot)
    assert graph.call(AnswerPatch, "answer_patch", request_id=request.id, clear=True).accepted
    result = tall_robot.result()
    assert (result.outcome.code, result.asks) == (Outcome.STOPPED, 1) and tall_robot.base.x > 1.1, result
    assert [zone.kind for zone in tall_robot.maps[-1].zones] == [Zone.CLEAR]
    declared = tall_robot.events[-1].conditions
    assert (declared.control, *declared.no_drops, *declared.laser_is_enough) == ("mapped", True, False)


def test_a_patch_that_is_not_clear_is_kept_out_of_until_its_zone_is_removed(tall_robot):
    graph, request = tall_robot.graph, asked_about_a_patch(tall_robot)
    assert graph.call(AnswerPatch, "answer_patch", request_id=request.id, clear=False).accepted
    assert tall_robot.open_request(request).cause == HelpRequest.BLOCKED and "keep out" in graph.log("driver")
    assert tall_robot.base.x < min(corner.x for corner in request.patch) - 0.2
    tall_robot.goal.cancel_goal_async()
    tall_robot.stops(Outcome.CANCELLED, "cancelled")
    tall_robot.put_back()
    [zone] = tall_robot.maps[-1].zones
    assert graph.call(SetZone, "set_zone", zone=zone, remove=True).accepted
    graph.until(lambda: not tall_robot.maps[-1].zones)
    line = Zone(id="line", corners=corner_messages([(0, 0), (1, 1)]))
    assert "3 to 100 corners" in graph.call(SetZone, "set_zone", zone=line).reason


def test_a_keep_out_zone_outlasts_a_killed_driver_and_holds_the_robot_if_odometry_restarts(
    graph, robot_policy, tmp_path
):
    driver = PATIENT | {"journal": tmp_path, "blocked_timeout": 0.3, "dropout_timeout": 0.5}
    robot = Robot(graph, robot_policy | {"retries": 0}, driver=driver, perceiver={"forward_step": 1.5})
    maps = graph.listen(Surroundings, "surroundings", qos.STATE)
    robot.ready().base.x = 0.15
    graph.idle(0.5)
    glass = Zone(id="glass", corners=corner_messages([(1.2, -2), (1.25, -2), (1.25, 2), (1.2, 2)]))
    assert graph.call(SetZone, "set_zone", zone=glass).accepted
    robot.processes["driver"].kill()
    robot.processes["driver"].wait()
    robot.start("driver")
    robot.ready()
    maps.clear()
    graph.until(lambda: maps and [zone.kind for zone in maps[-1].zones] == [Zone.KEEP_OUT])
    robot.go()
    assert robot.open_request().cause == HelpRequest.BLOCKED and "keep out" in graph.log("driver")
    assert 0.4 < robot.base.x < 1.0
    robot.goal.cancel_goal_async()
    robot.stops(Outcome.CANCELLED, "cancelled")

    robot.base.reset()
    graph.until(lambda: [zone.kind for zone in maps[-1].zones] == [Zone.UNCONFIRMED])
    robot.go()
    robot.stops(Outcome.MOTION_FAILED, "keep-out zones may be in the wrong place")
    assert robot.base.x == 0


def test_a_second_camera_lets_it_set_off_and_stops_it_by_falling_silent(graph, robot_policy):
    driver = TALL | {"other_cameras": "up", "other_mounts": UPWARD_MOUNT}
    robot = Robot(graph, robot_policy, driver=driver, perceiver={"forward_step": 3})
    robot.under_way(1.0)
    assert not robot.requests
    robot.base.silent = {"up"}
    robot.stops(Outcome.MOTION_FAILED, "the depth camera up is unusable")
