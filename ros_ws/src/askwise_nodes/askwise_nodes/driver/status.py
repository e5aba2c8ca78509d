"""The driver's latched status."""

import time
import uuid
from collections.abc import Iterable

from askwise_msgs.msg import DriverStatus
from rclpy.node import Node
from rclpy.time import Time

from askwise_nodes.plumbing import qos

_RUNS_LISTED = 10


class StatusOutlet:
    def __init__(self, node: Node, clearance: float, standoff: float) -> None:
        self._clock = node.get_clock()
        self._publisher = node.create_publisher(DriverStatus, "driver_status", qos.STATE)
        self._status = DriverStatus(
            boot_id=str(uuid.uuid4()),
            started_at=Time(nanoseconds=time.time_ns()).to_msg(),
            clearance=float(clearance),
            standoff=float(standoff),
        )
        self._publish()

    def emergency_stop(self, pressed: bool, halted_runs: Iterable[str]) -> None:
        """Call it once the stop has been heard. It publishes only what is new."""
        state = DriverStatus.ESTOP_PRESSED if pressed else DriverStatus.ESTOP_RELEASED
        runs = list(halted_runs)[-_RUNS_LISTED:]
        if (state, runs) != (self._status.estop, self._status.halted_runs):
            self._status.estop = state
            self._status.halted_runs = runs
            self._publish()

    def taken_over(self, reason: str) -> None:
        self._status.takeovers += 1
        self._status.takeover_reason = reason
        self._publish()

    def _publish(self) -> None:
        self._status.header.stamp = self._clock.now().to_msg()
        self._publisher.publish(self._status)
