"""TF's links: fixed, moving, dead, and given twice."""

import math
from types import SimpleNamespace

import pytest
from geometry_msgs.msg import Quaternion, TransformStamped, Vector3
from rclpy.time import Time

from askwise import InputError
from askwise_nodes.plumbing.frames import Frames


def add(frames, parent, child, x=0.0, z=0.0, yaw=0.0, at=None):
    """A link with a time is a moving one."""
    link = TransformStamped(child_frame_id=child)
    link.header.frame_id, link.header.stamp = parent, Time(seconds=at or 0).to_msg()
    link.transform.translation = Vector3(x=x, z=z)
    link.transform.rotation = Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2))
    frames.add(SimpleNamespace(transforms=[link]), fixed=at is None)


def yaw_at(frames, stamp):
    matrix = frames.between("base", "camera", stamp, 1.0)
    return math.atan2(matrix[1, 0], matrix[0, 0])


def test_a_mount_through_fixed_links():
    frames = Frames()
    add(frames, "mast", "camera", x=0.2)
    add(frames, "footprint", "base", z=0.1)
    assert frames.between("base", "camera", 0, 1.0) is None
    add(frames, "/footprint", "mast", z=1.0, yaw=math.pi / 2)
    assert frames.between("base", "camera", 1e9, 1.0) @ [1, 0, 0, 1] == pytest.approx([0, 1.2, 0.9, 1])


def test_a_moving_mount_is_taken_at_the_readings_stamp():
    frames = Frames()
    for tick in range(11):
        add(frames, "base", "camera", yaw=0.1 * tick, at=100 + 0.1 * tick)
    assert [yaw_at(frames, stamp) for stamp in (100.25, 100.8)] == pytest.approx([0.25, 0.8], abs=1e-4)
    with pytest.raises(InputError, match="lags"):
        yaw_at(frames, 101.3)
    add(frames, "base", "camera", yaw=1.0, at=101.1)
    assert yaw_at(frames, 101.5) == pytest.approx(1.0, abs=1e-4)
    with pytest.raises(InputError, match="'camera' has no value within"):
        yaw_at(frames, 102.5)
    add(frames, "base", "camera", yaw=0.3, at=1)  # simulated time was reset
    assert yaw_at(frames, 1) == pytest.approx(0.3, abs=1e-4)


@pytest.mark.parametrize("second", [{"yaw": math.pi}, {"z": 0.2}, {"parent": "other"}, {"yaw": 1.0, "at": 5}])
def test_a_second_link_for_a_frame_is_refused_whichever_came_last(second):
    frames = Frames()
    add(frames, "base", "camera")
    add(frames, "base", "camera", x=0.001)
    assert yaw_at(frames, 5) == 0
    add(frames, **{"parent": "base", "child": "camera"} | second)
    with pytest.raises(InputError, match="two links for the frame 'camera'"):
        yaw_at(frames, 5)


def test_faults_elsewhere_in_the_tree_do_no_harm():
    frames = Frames()
    add(frames, "odom", "base", at=1)
    add(frames, "base", "camera", yaw=0.5)
    add(frames, "base", "imu")
    add(frames, "base", "imu", x=1.0)
    assert yaw_at(frames, 1000) == pytest.approx(0.5, abs=1e-4)
