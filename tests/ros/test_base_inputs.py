"""Bumpers, cliff sensors and a keep-out mask, on a real driver."""

import math
import os
from pathlib import Path

import numpy as np
import pytest
from askwise_msgs.msg import DriverStatus, Outcome, SensorHealth
from geometry_msgs.msg import Quaternion, TransformStamped
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import JoyFeedback, NavSatStatus, RegionOfInterest
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from askwise_nodes.driver.keep_out_mask import forbidden_points
from askwise_nodes.plumbing import qos
from askwise_policies import Pose
from ros.robot import PATIENT, Robot


@pytest.fixture(scope="module")
def started(shared_graph, robot_policy):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent / "stand_ins"), prepend=os.pathsep)
        driver = PATIENT | {"blocked_timeout": 0.3}
        robot = Robot(shared_graph, robot_policy | {"retries": 0}, driver=driver, perceiver={"forward_step": 2})
    robot.statuses = shared_graph.listen(DriverStatus, "driver_status", qos.STATE)
    return robot.ready()


@pytest.fixture
def robot(started):
    started.put_back()
    yield started
    started.goal.cancel_goal_async()
    started.stops(Outcome.CANCELLED, "cancelled")


def health(robot, name):
    return next((one for one in robot.statuses[-1].sensors if one.name == name), SensorHealth(state=255))


def hazards(*found):
    return MarkerArray(markers=[Marker(header=Header(frame_id=frame), type=kind) for frame, kind in found])


@pytest.mark.parametrize(
    ("topic", "on", "off", "words"),
    [
        ("hazard_detection", hazards(("bump_front_left", 1)), hazards(("base_link", 0)), "something at the left"),
        ("events/bumper", JoyFeedback(id=1, type=1), JoyFeedback(id=1), "something at the front"),
        ("events/cliff", RegionOfInterest(width=2, height=1), RegionOfInterest(width=2), "a drop at the right"),
        ("events/wheel_drop", NavSatStatus(status=1), NavSatStatus(status=0), "hangs free"),
    ],
)
def test_a_contact_stops_the_robot_and_it_asks(robot, topic, on, off, words):
    graph, base = robot.graph, robot.base
    sensor = graph.node.create_publisher(type(on), topic, qos.SENSOR if topic == "hazard_detection" else qos.EXCHANGE)
    graph.until(sensor.get_subscription_count)
    robot.under_way()
    sensor.publish(on)
    robot.open_request()
    assert base.x < 0.6 and not base.moving
    graph.until(lambda: words in health(robot, "bumpers").message)
    sensor.publish(off)
    graph.until(lambda: health(robot, "bumpers").state == SensorHealth.OK)


def mask(resolution=0.1):
    """Of 4 by 4 m, in which the cells from 1 to 1.2 m up are forbidden, and those below them only costly."""
    cells = np.zeros((round(4 / resolution),) * 2, np.int8)
    cells[: round(1.2 / resolution)] = 100
    cells[: round(1.0 / resolution)] = 60
    grid = OccupancyGrid(header=Header(frame_id="map"), data=cells.ravel().tolist())
    grid.info.resolution, grid.info.width, grid.info.height = resolution, *cells.shape
    grid.info.origin.position.x = -2.0
    return grid


def test_a_masks_forbidden_cells_are_filled_with_points():
    points = forbidden_points(mask(0.2), Pose(5, 0, 0, math.pi / 2), Pose())
    assert len(points) == 80 * 4
    assert (*points.min(0), *points.max(0)) == pytest.approx((3.825, 0.025, 3.975, 3.975))
    assert not len(forbidden_points(mask(), Pose(), Pose(-20, 0)))


def test_it_waits_until_a_mask_can_be_placed_and_then_keeps_out(robot):
    graph, base = robot.graph, robot.base
    graph.node.create_publisher(OccupancyGrid, "keepout_filter_mask", qos.STATE).publish(mask())
    graph.until(lambda: "do not join 'map'" in health(robot, "keep-out mask").message)
    robot.go()
    graph.idle(1.0)
    assert not base.driven
    link = TransformStamped(header=Header(frame_id="map"), child_frame_id="odom")  # odom's x is the map's y
    link.transform.rotation = Quaternion(z=math.sqrt(0.5), w=math.sqrt(0.5))
    graph.node.create_publisher(TFMessage, "tf_static", qos.STATE).publish(TFMessage(transforms=[link]))
    robot.open_request()
    assert 0.3 < base.x < 1.0 - 0.2 and "keep out" in graph.log("driver")
