"""What the driver knows of the emergency stop."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable

from askwise_msgs.msg import DriverStatus
from rclpy.node import Node
from std_msgs.msg import Bool

from askwise_nodes.driver.parameters import DriverParameters
from askwise_nodes.driver.status import StatusOutlet
from askwise_nodes.plumbing import qos
from askwise_robot.trip.wording import STOP_IS_PRESSED, STOP_WAS_PRESSED

_REMEMBERED, _LISTED = 1000, 10  # episodes
_HISTORY = 0.2  # seconds in which a latched publisher's values arrive, the oldest first


class EmergencyStop:
    """The robot may move only on the word of a publisher that still exists. Pressed stays pressed until released.

    `on_stop` is given the reason when a motion must end at once.
    """

    def __init__(
        self, node: Node, settings: DriverParameters, status: StatusOutlet, on_stop: Callable[[str], None]
    ) -> None:
        self._node = node
        self._settings = settings
        self._status = status
        self._on_stop = on_stop
        self._topic = node.resolve_topic_name("estop")
        self._state = DriverStatus.ESTOP_UNHEARD if settings.estop_required else DriverStatus.ESTOP_NONE
        self._publishers: set[bytes] = set()  # one of which sent the last value; ROS does not say which
        self._heard_at = self._settled_at = -math.inf
        self.halted_runs: deque[str] = deque(maxlen=_REMEMBERED)
        # No one profile hears every kind of publisher and also gets a stop that was latched before we started.
        self._subscriptions = [
            node.create_subscription(Bool, "estop", self._on_message, profile) for profile in qos.ANY_PUBLISHER
        ]
        self._publish()

    @property
    def pressed(self) -> bool:
        return bool(self._state == DriverStatus.ESTOP_PRESSED)

    @property
    def awaited(self) -> bool:
        """Whether the robot must stand still for want of a value."""
        unknown = self._state in (DriverStatus.ESTOP_UNHEARD, DriverStatus.ESTOP_LOST)
        return unknown or time.monotonic() < self._settled_at

    @property
    def objection(self) -> str:
        """Why the stop forbids moving; empty if it does not."""
        if self._state == DriverStatus.ESTOP_UNHEARD:
            return (
                f"the emergency stop has not been heard on {self._topic}. Latch false there, or launch with "
                "estop_required:=false if the robot has no stop"
            )
        if self._state == DriverStatus.ESTOP_LOST:
            return f"the emergency stop's publisher on {self._topic} is gone or silent. Start it again"
        return STOP_IS_PRESSED if self.pressed else ""

    def check(self) -> None:
        """Call it in each cycle, to notice a publisher that has vanished."""
        if self._state != DriverStatus.ESTOP_RELEASED or not self._settings.estop_required:
            return
        remaining = self._publishers & self._listed()
        silent = 0 < self._settings.estop_timeout < time.monotonic() - self._heard_at
        if remaining and remaining == self._publishers and not silent:
            return
        self._state = DriverStatus.ESTOP_LOST
        self._publish()
        if silent or not remaining:
            self._on_stop(self.objection)
        if not silent:  # a new subscription is sent what the others have latched
            self._node.destroy_subscription(self._subscriptions.pop())
            self._subscriptions.append(self._node.create_subscription(Bool, "estop", self._on_message, qos.RECORD))

    def halt(self, runs: Iterable[str]) -> None:
        """An episode that was thinking or asking at the time must not drive on after the release."""
        if self.pressed:
            self.halted_runs.extend([run for run in runs if run and run not in self.halted_runs])
            self._publish()

    def _listed(self) -> set[bytes]:
        return {bytes(one.endpoint_gid) for one in self._node.get_publishers_info_by_topic(self._topic)}

    def _on_message(self, message: Bool) -> None:
        earlier = self._state
        self._state = DriverStatus.ESTOP_PRESSED if message.data else DriverStatus.ESTOP_RELEASED
        self._heard_at = time.monotonic()
        self._publishers = self._listed()
        if earlier in (DriverStatus.ESTOP_UNHEARD, DriverStatus.ESTOP_LOST):
            self._settled_at = self._heard_at + _HISTORY
        if self.pressed and earlier != self._state:  # a first value may be of any age
            self._on_stop(STOP_WAS_PRESSED if earlier == DriverStatus.ESTOP_RELEASED else STOP_IS_PRESSED)
        self._publish()

    def _publish(self) -> None:
        runs = list(self.halted_runs)[-_LISTED:]
        self._status.update(estop=self._state, estop_message=self.objection, halted_runs=runs)
