"""What an episode needs of the navigator node: its connections, and time-outs on its two clocks."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from rclpy.node import Node
from rclpy.publisher import Publisher
from std_msgs.msg import Header

from askwise_nodes.navigator.help_desk import HelpDesk
from askwise_nodes.plumbing.motion_link import MotionLink
from askwise_robot.control.running_clock import RunningClock
from askwise_robot.episode import Outcome


@dataclass(frozen=True)
class Wiring:
    """The navigator's connections, which outlive its episodes."""

    node: Node
    boot_id: str
    clock: RunningClock
    requests: Publisher
    interventions: Publisher
    desk: HelpDesk
    motions: MotionLink

    def header(self, frame: str = "") -> Header:
        return Header(stamp=self.node.get_clock().now().to_msg(), frame_id=frame)


class Watchdog(NamedTuple):
    expired: Callable[[], bool]
    outcome: Outcome
    message: str


def policy_watchdog(seconds: float, awaited: str) -> Watchdog:
    """A model takes real seconds, however simulated time runs."""
    deadline = time.monotonic() + seconds
    return Watchdog(lambda: time.monotonic() > deadline, Outcome.POLICY_FAILED, f"no {awaited} within {seconds:g} s")


def robot_watchdog(clock: RunningClock, seconds: float, outcome: Outcome, awaited: str) -> Watchdog:
    """On the robot's time, unless that stands still for as long."""
    began, steady = clock(), time.monotonic()
    return Watchdog(
        lambda: max(clock() - began, min(clock.stalled_for(), time.monotonic() - steady)) > seconds,
        outcome,
        f"no {awaited} within {seconds:g} s",
    )
