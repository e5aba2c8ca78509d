"""The driver: carries out one candidate at a time on cmd_vel, and stops for anything amiss. Not safety-certified."""

import math
import time
from collections import deque
from typing import Any, NamedTuple

from askwise_msgs.action import Motion
from askwise_msgs.msg import Heartbeat
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.action import ActionServer, CancelResponse
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.task import Future
from std_msgs.msg import Bool

from askwise_nodes.driver.parameters import DriverParameters
from askwise_nodes.driver.senses import DriverSenses
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.clocks import running_clock
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.diagnostics import Health, publish_diagnostics
from askwise_nodes.plumbing.parameters import declare
from askwise_nodes.plumbing.spinning import run_node
from askwise_robot.control.path_follower import Limits, Velocity
from askwise_robot.control.supervisor import Drive, Halt, Senses, StopRules

_ZEROS = 0.5  # seconds of zeros after a motion. Silence follows, which lets twist_mux pass to another source
_REMEMBERED = 1000  # motions


class _Motion(NamedTuple):
    handle: Any
    drive: Drive
    over: Future


class Driver(Node):
    def __init__(self) -> None:
        super().__init__("driver")
        self._settings = settings = declare(self, DriverParameters)
        self._time = running_clock(self)
        self._senses = DriverSenses(self, settings, self._time)
        self._motion: _Motion | None = None
        self._spent: deque[str] = deque(maxlen=_REMEMBERED)
        self._beats: dict[tuple[str, str], float] = {}  # when each boot id and run id was last heard
        self._estop = self._closing = False
        self._halted_runs: deque[str] = deque(maxlen=_REMEMBERED)
        self._zeros_until = 0.0
        self._trouble = ""
        self._commands = self.create_publisher(TwistStamped if settings.stamped else Twist, "cmd_vel", qos.COMMAND)
        self.create_subscription(Heartbeat, "heartbeat", self._on_heartbeat, qos.HEARTBEAT)
        # No one profile hears every kind of publisher and also gets a stop that was latched before we started.
        for profile in qos.ANY_PUBLISHER:
            self.create_subscription(Bool, "estop", self._on_estop, profile)
        self._server = ActionServer(
            self, Motion, "motion", self._execute, cancel_callback=lambda _: CancelResponse.ACCEPT, result_timeout=10
        )
        self.create_timer(1 / settings.rate, self._control, clock=Clock(clock_type=ClockType.STEADY_TIME))
        publish_diagnostics(self, self._health)
        if settings.obstacle_sensors == "none":
            self.get_logger().warning("obstacle_sensors is none: the driver will not stop for obstacles")

    def wind_down(self) -> None:
        self._closing = True
        self._command(Velocity())
        self._interrupt(Halt.SHUTDOWN, "the driver is shutting down")

    def _on_heartbeat(self, beat: Heartbeat) -> None:
        now = time.monotonic()
        self._beats = {key: at for key, at in self._beats.items() if now - at <= self._settings.heartbeat_timeout}
        self._beats[beat.boot_id, beat.run_id] = now
        self._mark_halted_runs()

    def _on_estop(self, pressed: Bool) -> None:
        if pressed.data and not self._estop:
            self._command(Velocity())
            self._interrupt(Halt.EMERGENCY_STOP, "the emergency stop was pressed")
        self._estop = pressed.data
        self._mark_halted_runs()

    def _mark_halted_runs(self) -> None:
        """An episode that was thinking or asking at the time must not drive on after the release."""
        if self._estop:
            self._halted_runs.extend([run for _, run in self._beats if run and run not in self._halted_runs])

    async def _execute(self, handle: Any) -> Motion.Result:
        goal = handle.request
        drive = Drive(
            pose_from_message(goal.origin),
            goal.header.frame_id,
            [pose_from_message(pose) for pose in goal.candidate.path],
            self._settings.part(Limits),
            self._settings.part(StopRules),
            self._time,
        )
        for refused, halt, why in (
            (self._closing, Halt.SHUTDOWN, "the driver is shutting down"),
            (self._estop, Halt.EMERGENCY_STOP, "the emergency stop is pressed"),
            (goal.run_id in self._halted_runs, Halt.EMERGENCY_STOP, "the emergency stop was pressed in this episode"),
            (goal.observation_id in self._spent, Halt.REFUSED, "a motion from that observation was already begun"),
            (self._motion is not None, Halt.REFUSED, "another motion is under way"),
        ):
            if refused:
                drive.stop(halt, why)
        if drive.halt is None:
            self._spent.append(goal.observation_id)
            motion = self._motion = _Motion(handle, drive, Future())
            await motion.over
        assert drive.halt
        self._trouble = "" if drive.halt in (Halt.ARRIVED, Halt.CANCELLED) else drive.message
        if self._trouble:
            self.get_logger().warning(f"stopped: {drive.message}")
        if drive.halt is Halt.ARRIVED:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return Motion.Result(code=getattr(Motion.Result, drive.halt.name), message=drive.message)

    def _control(self) -> None:
        self._time()
        if self._motion is None:
            if time.monotonic() < self._zeros_until:
                self._command(Velocity())
            return
        handle, drive, _ = self._motion
        if handle.is_cancel_requested:
            drive.stop(Halt.CANCELLED, "the motion was cancelled")
        heard_at = self._beats.get((handle.request.boot_id, handle.request.run_id), -math.inf)
        self._command(drive.step(Senses(self._senses.odometry(), self._senses.ranges(), heard_at)))
        if drive.halt:
            self._interrupt(drive.halt, drive.message)
        else:
            handle.publish_feedback(Motion.Feedback(distance_left=float(drive.distance_left)))

    def _interrupt(self, halt: Halt, message: str) -> None:
        motion, self._motion, self._zeros_until = self._motion, None, time.monotonic() + _ZEROS
        if motion:
            motion.drive.stop(halt, message)
            motion.over.set_result(None)

    def _command(self, velocity: Velocity) -> None:
        command = TwistStamped()
        command.header.stamp, command.header.frame_id = self.get_clock().now().to_msg(), self._senses.base_frame
        command.twist.linear.x, command.twist.angular.z = float(velocity.linear), float(velocity.angular)
        self._commands.publish(command if self._settings.stamped else command.twist)

    def _health(self) -> Health:
        settings, now = self._settings, self._time()
        values: dict[str, object] = {
            "estop": self._estop,
            "estop_publishers": self.count_publishers(self.resolve_topic_name("estop")),
            "cmd_vel_subscribers": self._commands.get_subscription_count(),
        }
        faults = []
        for name, reading in {"odometry": self._senses.odometry(), **self._senses.ranges()}.items():
            if isinstance(reading, str):
                faults.append(f"{name}: {reading}")
                continue
            values[f"{name.replace(' ', '_')}_age_s"] = now - reading.at
            if now - reading.at > (settings.odom_timeout if name == "odometry" else settings.sensor_timeout):
                faults.append(f"{name}: stale")
        if self._estop:
            return Health("ERROR", "the emergency stop is pressed", values)
        if faults:
            return Health("ERROR", "; ".join(faults), values)
        if self._motion:
            return Health("OK", "moving", values)
        return Health("WARN", f"stopped: {self._trouble}", values) if self._trouble else Health("OK", "idle", values)


def main() -> None:
    run_node(Driver)
