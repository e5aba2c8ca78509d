"""What the driver knows of the emergency stop."""

import time
from collections import deque
from collections.abc import Callable, Iterable

from rclpy.node import Node
from std_msgs.msg import Bool

from askwise_nodes.driver.status import StatusOutlet
from askwise_nodes.plumbing import qos
from askwise_robot.trip.wording import STOP_IS_PRESSED, STOP_WAS_PRESSED

_REMEMBERED = 1000  # episodes
_HISTORY = 0.2  # seconds in which a latched publisher's values arrive, the oldest first


class EmergencyStop:
    def __init__(self, node: Node, wait: float, status: StatusOutlet, on_press: Callable[[str], None]) -> None:
        self._status = status
        self.pressed = self._heard = False
        self.halted_runs: deque[str] = deque(maxlen=_REMEMBERED)
        self._on_press, self._known_at = on_press, time.monotonic() + wait
        # No one profile hears every kind of publisher and also gets a stop that was latched before we started.
        for profile in qos.ANY_PUBLISHER:
            node.create_subscription(Bool, "estop", self._on_message, profile)

    @property
    def awaited(self) -> bool:
        """A stop's publisher may be discovered after the navigator, and until then looks like none at all."""
        return time.monotonic() < self._known_at

    def halt(self, runs: Iterable[str]) -> None:
        """An episode that was thinking or asking at the time must not drive on after the release."""
        if self.pressed:
            self.halted_runs.extend([run for run in runs if run and run not in self.halted_runs])
            self._status.emergency_stop(True, self.halted_runs)

    def _on_message(self, message: Bool) -> None:
        newly, self.pressed = message.data and not self.pressed, message.data
        if newly:
            self._on_press(STOP_WAS_PRESSED if self._heard else STOP_IS_PRESSED)  # a first value may be of any age
        self._status.emergency_stop(self.pressed, self.halted_runs)
        self._heard, self._known_at = True, min(self._known_at, time.monotonic() + _HISTORY)
