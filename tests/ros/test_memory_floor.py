"""Memory on the kinematic base, whose localiser is the test."""

import math
from array import array

import numpy as np
from askwise_msgs import msg
from askwise_msgs.srv import EditPlace
from geometry_msgs.msg import Point, TransformStamped
from nav_msgs.msg import OccupancyGrid
from tf2_msgs.msg import TFMessage

from askwise_nodes.doctor.memory import MemoryWatch
from askwise_nodes.navigator.configuration import NavigatorParameters
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.processes import stop_nodes
from ros.robot import PATIENT, Robot


def hall():
    """A SLAM's map of open floor, 10 m square, whose middle is at x = 10."""
    grid = OccupancyGrid(data=array("b", np.zeros(100 * 100, np.int8).tobytes()))
    grid.header.frame_id, grid.info.resolution, grid.info.width, grid.info.height = "map", 0.1, 100, 100
    grid.info.origin.position = Point(x=5.0, y=-5.0)
    return grid


def test_it_drives_to_a_place_on_the_slams_map_and_a_jump_takes_it_into_nothing(graph, askwise, tmp_path):
    (tmp_path / "places.csv").write_text("order,x,y\nGo ahead to the window.,11.0,0\n")
    assert askwise("memory", "import", "memory", "places.csv").code == 0
    navigator = {"bundle": "none", "memory": True, "memory_folder": tmp_path / "memory", "target_success": 0.9}
    # It never looks round, so only its laser shows enough floor to tell one building from another.
    sensors = {"obstacle_sensors": "both", "no_drops": True, "laser_is_enough": True}
    robot = Robot(graph, navigator, driver=PATIENT | sensors | {"blocked_timeout": 0.5})
    robot.base.walls = {"depth": 2.5, "scan": 2.5}
    statuses = graph.listen(msg.MemoryStatus, "memory_status", qos.STATE)
    graph.until(lambda: statuses)
    assert statuses[-1].state == msg.MemoryStatus.NOT_LOCALISED and "slam_toolbox" in statuses[-1].reason
    doctor = MemoryWatch(graph.node, NavigatorParameters(memory=True, target_success=0.9))
    (finding,) = doctor.findings("odom")
    assert finding.level == "note" and finding.text == statuses[-1].reason

    link, links = TransformStamped(child_frame_id="odom"), graph.node.create_publisher(TFMessage, "tf", 10)
    link.header.frame_id, link.transform.translation.x = "map", 10.0
    graph.node.create_timer(0.1, lambda: links.publish(TFMessage(transforms=[link])))
    graph.node.create_publisher(OccupancyGrid, "map", qos.STATE).publish(hall())
    graph.until(lambda: statuses[-1].state == msg.MemoryStatus.READY and statuses[-1].surroundings.floor)
    graph.until(lambda: next(doctor.findings("odom")).level == "ok")
    robot.go(instruction="ahead to the window")
    result = robot.result()
    assert (result.outcome.code, result.asks) == (msg.Outcome.STOPPED, 0)
    assert math.dist((robot.base.x, robot.base.y), (1.0, 0.0)) < 0.3

    # The place is now half a metre from the wall. The jump puts it 0.2 m from it, which is within the body.
    moving = {"action": EditPlace.Request.MOVE, "place": 1, "position": Point(x=12.0)}
    assert graph.call(EditPlace, "edit_place", **moving).accepted
    link.transform.translation.x = 9.7
    graph.idle(0.3)
    robot.go(instruction="ahead to the window")
    result = robot.result()
    assert (result.outcome.code, result.asks) == (msg.Outcome.STOPPED, 0) and 1.6 < robot.base.x < 2.5 - 0.25

    # After a restart on a new SLAM map, the wall is where the memory has open floor.
    stop_nodes(robot.processes["navigator"])
    link.transform.translation.x = 8.5
    statuses.clear()
    robot.start("navigator")
    graph.until(lambda: statuses and statuses[-1].state == msg.MemoryStatus.READY)
    robot.go(instruction="ahead to the window")
    assert robot.open_request().cause == msg.HelpRequest.EVERY_STEP
    graph.until(lambda: statuses[-1].state == msg.MemoryStatus.MISMATCH)
