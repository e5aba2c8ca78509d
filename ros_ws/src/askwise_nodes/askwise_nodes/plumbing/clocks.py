"""A node's time."""

import time
from typing import cast

from rclpy.clock import ROSClock
from rclpy.node import Node

from askwise_robot.control.running_clock import RunningClock


def ros_seconds(node: Node) -> float:
    return node.get_clock().now().nanoseconds / 1e9


def running_clock(node: Node) -> RunningClock:
    """Simulated time under `use_sim_time`. Otherwise the steady clock, since the system's can be set."""
    clock = cast(ROSClock, node.get_clock())
    return RunningClock(lambda: ros_seconds(node) if clock.ros_time_is_active else time.monotonic())
