"""The driver's latched status."""

import uuid
from typing import Any

from askwise_msgs.msg import DriverStatus
from rclpy.node import Node

from askwise_nodes.plumbing import qos


class StatusOutlet:
    def __init__(self, node: Node, clearance: float, standoff: float) -> None:
        self._clock = node.get_clock()
        self._publisher = node.create_publisher(DriverStatus, "driver_status", qos.STATE)
        self._status = DriverStatus(clearance=float(clearance), standoff=float(standoff))
        self.update(boot_id=str(uuid.uuid4()))

    def update(self, **fields: Any) -> None:
        """Set fields of the status. It is published only if one of them changes."""
        if all(getattr(self._status, name) == value for name, value in fields.items()):
            return
        for name, value in fields.items():
            setattr(self._status, name, value)
        self._status.header.stamp = self._clock.now().to_msg()
        self._publisher.publish(self._status)

    def taken_over(self, reason: str) -> None:
        self.update(takeovers=self._status.takeovers + 1, takeover_reason=reason)
