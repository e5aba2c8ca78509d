"""From changes in the driver's status to the trip's inputs."""

from collections.abc import Callable

from askwise_msgs.msg import DriverStatus
from rclpy.node import Node

from askwise_nodes.navigator.trip_link import TripLink
from askwise_nodes.plumbing import qos
from askwise_robot.trip.codes import Phase
from askwise_robot.trip.wording import STOP_IS_PRESSED, STOP_WAS_PRESSED


class DriverLink:
    def __init__(self, node: Node, current: Callable[[], TripLink | None]) -> None:
        self._current = current
        self._status = DriverStatus()
        node.create_subscription(DriverStatus, "driver_status", self._on_status, qos.STATE)

    @property
    def refusal(self) -> str:
        """Why no trip may start; empty if one may."""
        return STOP_IS_PRESSED if self._status.estop == DriverStatus.ESTOP_PRESSED else ""

    def check(self) -> None:
        """A trip that the stop forbids to move must not wait for a person. Any other is refused its next motion."""
        trip = self._current()
        if trip and trip.facts.info.run_id in self._status.halted_runs and trip.phase in (Phase.ASKING, Phase.PAUSED):
            with trip.machine() as machine:
                machine.emergency_stop(STOP_WAS_PRESSED)

    def _on_status(self, status: DriverStatus) -> None:
        earlier, self._status = self._status, status
        trip = self._current()
        if trip is None:
            return
        with trip.machine() as machine:
            if status.boot_id != earlier.boot_id:
                # A new driver may be discovered late, in a trip that the old one never heard of.
                if earlier.run_id == trip.facts.info.run_id:
                    machine.driver_restarted()
            elif status.estop == status.ESTOP_PRESSED != earlier.estop:
                machine.emergency_stop(STOP_WAS_PRESSED if earlier.estop == status.ESTOP_RELEASED else STOP_IS_PRESSED)
            elif status.takeovers != earlier.takeovers and not machine.ended:
                machine.pause(status.takeover_reason)
        self.check()
