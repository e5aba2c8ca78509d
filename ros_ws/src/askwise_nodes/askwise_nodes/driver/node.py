"""The driver: carries out one candidate at a time, and stops for anything amiss. Not safety-certified."""

import math
import time
from collections import deque
from typing import Any, NamedTuple

from askwise_msgs.action import Motion
from askwise_msgs.msg import Heartbeat
from rclpy.action import ActionServer, CancelResponse
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from askwise_nodes.driver.back_end import BackEnd
from askwise_nodes.driver.bumpers import Bumpers, Contact
from askwise_nodes.driver.commands import Commands
from askwise_nodes.driver.emergency_stop import EmergencyStop
from askwise_nodes.driver.given_zones import GivenZones
from askwise_nodes.driver.keep_out_mask import KeepOutMask
from askwise_nodes.driver.map_outlet import MapOutlet
from askwise_nodes.driver.nav2_link import Nav2Link
from askwise_nodes.driver.parameters import DriverParameters
from askwise_nodes.driver.senses import SensorFeeds
from askwise_nodes.driver.status import StatusOutlet
from askwise_nodes.driver.teleop import Teleop
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.clocks import running_clock
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.diagnostics import Health, publish_diagnostics
from askwise_nodes.plumbing.parameters import declare
from askwise_nodes.plumbing.spinning import run_node
from askwise_nodes.plumbing.surroundings import corner_messages
from askwise_nodes.plumbing.world_conditions import announce
from askwise_robot.control.lookout import Halt
from askwise_robot.control.running_clock import SlowerClock
from askwise_robot.control.supervisor import Drive
from askwise_robot.trip.wording import STOP_IS_PRESSED, STOP_WAS_PRESSED

_REMEMBERED = 1000  # motions
_MOVING_PERIOD, _IDLE_PERIOD = 0.07, 0.25  # seconds between two readings of one sensor, at least
_SLOWEST = 0.3  # real seconds between two cycles, at most
_HANDS_OFF = 0.5  # seconds after a teleoperator's last command
_BLIND_TURNS = 60.0  # seconds for which `turn_blind` holds
_TELEOPERATED = "someone is teleoperating the robot"


class _Motion(NamedTuple):
    handle: Any
    drive: Drive
    over: Future


class Driver(Node):
    def __init__(self) -> None:
        super().__init__("driver")
        self._settings = settings = declare(self, DriverParameters)
        self._time = running_clock(self)
        self._watchdog_time = SlowerClock(self._time)
        self._cycled_at = (-math.inf, -math.inf)  # on the robot's clock, and on the steady one
        self._feeds = SensorFeeds(self, settings, self._time)
        self._senses = self._feeds.senses
        self._motion: _Motion | None = None
        self._spent: deque[str] = deque(maxlen=_REMEMBERED)
        self._beats: dict[tuple[str, str], float] = {}  # when each boot id and run id was last heard
        self._closing = False
        self._teleoperated_at = self._blind_turns_until = -math.inf
        self._trouble = ""
        self._free_at = 0.0  # when the motion in hand was last not kept waiting by the stop or the mask
        nav2 = settings.back_end == "nav2"
        self._back_end: BackEnd = Nav2Link(self, settings, self._on_takeover) if nav2 else Commands(self, settings)
        self._status = StatusOutlet(self, self._senses.body.clearance, self._senses.body.standoff)
        self._map = MapOutlet(self, self._senses, self._time)
        self._zones = GivenZones(self, self._senses, settings.journal, self._status, self._map.publish)
        self.create_subscription(Heartbeat, "heartbeat", self._on_heartbeat, qos.HEARTBEAT)
        self._teleop = Teleop(self, settings.stamped, self._on_teleop)
        self._estop = EmergencyStop(self, settings, self._status, self._on_estop)
        self._bumpers = Bumpers(self, self._on_contact)
        self._keep_out = KeepOutMask(self, self._senses, settings.keepout_required)
        self.create_service(Trigger, "forget_obstacles", self._forget)
        self.create_service(Trigger, "turn_blind", self._allow_blind_turns)
        self._server = ActionServer(
            self, Motion, "motion", self._execute, cancel_callback=lambda _: CancelResponse.ACCEPT, result_timeout=10
        )
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(1 / settings.rate, self._control, clock=steady)
        self.create_timer(_IDLE_PERIOD, lambda: self._map.refresh(moving=self._motion is not None), clock=steady)
        self.create_timer(_IDLE_PERIOD, self._keep_out.update, clock=steady)
        self.create_timer(_IDLE_PERIOD, self._zones.update, clock=steady)
        publish_diagnostics(self, self._health)
        announce(self, settings.conditions())
        if settings.obstacle_sensors == "none" and settings.back_end == "cmd_vel":
            self.get_logger().warning("obstacle_sensors is none: the driver will not stop for obstacles")

    def wind_down(self) -> None:
        self._closing = True
        self._interrupt(Halt.SHUTDOWN, "the driver is shutting down")

    def destroy_node(self) -> None:
        self._teleop.close()
        super().destroy_node()

    def _on_heartbeat(self, beat: Heartbeat) -> None:
        now = self._watchdog_time()
        self._beats = {key: at for key, at in self._beats.items() if now - at <= self._settings.heartbeat_timeout}
        self._beats[beat.boot_id, beat.run_id] = now
        if beat.run_id:
            self._status.update(run_id=beat.run_id)
        self._estop.halt([beat.run_id])

    def _on_teleop(self) -> None:
        self._teleoperated_at = time.monotonic()
        self._on_takeover(_TELEOPERATED)

    def _on_takeover(self, why: str) -> None:
        self._status.taken_over(why)
        if self._motion:
            self._interrupt(Halt.TAKEN_OVER, why)

    def _on_contact(self, contact: Contact) -> None:
        if contact.kind != "wheel":
            self._senses.touch(contact.kind, contact.bearing)
        if self._motion and (contact.kind == "wheel" or self._settings.back_end == "nav2"):
            self._interrupt(Halt.OBSTACLE, str(contact))

    def _on_estop(self, why: str) -> None:
        self._interrupt(Halt.EMERGENCY_STOP, why)
        self._estop.halt(run for _, run in self._beats)

    def _forget(self, _: Trigger.Request, reply: Trigger.Response) -> Trigger.Response:
        self._feeds.forget()
        reply.success, reply.message = True, "The driver has forgotten all obstacles."
        if self._senses.zones.unconfirmed:
            reply.message += " Now confirm its keep-out zones, since the robot may have been carried."
        return reply

    def _allow_blind_turns(self, _: Trigger.Request, reply: Trigger.Response) -> Trigger.Response:
        self._blind_turns_until = self._time() + _BLIND_TURNS
        reply.success, reply.message = True, f"For {_BLIND_TURNS:g} s the robot may turn on the spot without seeing."
        return reply

    async def _execute(self, handle: Any) -> Motion.Result:
        goal, path = handle.request, [pose_from_message(pose) for pose in handle.request.candidate.path]
        drive = self._back_end.plan(
            self._senses, pose_from_message(goal.origin), goal.header.frame_id, path, self._time()
        )
        for refused, halt, why in (
            (self._closing, Halt.SHUTDOWN, "the driver is shutting down"),
            (self._estop.pressed, Halt.EMERGENCY_STOP, STOP_IS_PRESSED),
            (goal.run_id in self._estop.halted_runs, Halt.EMERGENCY_STOP, STOP_WAS_PRESSED),
            (goal.observation_id in self._spent, Halt.REFUSED, "a motion from that observation was already begun"),
            (self._motion is not None, Halt.REFUSED, "another motion is under way"),
            (time.monotonic() < self._teleoperated_at + _HANDS_OFF, Halt.TAKEN_OVER, _TELEOPERATED),
        ):
            if refused:
                drive.stop(halt, why)
        if drive.halt is None:
            self._spent.append(goal.observation_id)
            self._free_at = time.monotonic()
            motion = self._motion = _Motion(handle, drive, Future())
            await motion.over
        assert drive.halt
        if drive.halt is Halt.NO_PROGRESS and (unheard := self._back_end.unheard()):
            drive.message = f"no progress: {unheard}"
        if drive.halt is Halt.TAKEN_OVER:
            self._status.taken_over(drive.message)
        self._trouble = "" if drive.halt in (Halt.ARRIVED, Halt.CANCELLED) else drive.message
        if self._trouble:
            self.get_logger().warning(f"stopped: {drive.message}")
        if drive.halt is Halt.ARRIVED:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        self._map.publish()  # the look that follows waits for it
        code = getattr(Motion.Result, drive.halt.name)
        return Motion.Result(code=code, message=drive.message, patch=corner_messages(drive.patch))

    def _is_due(self) -> bool:
        """A slow simulation needs no more cycles in a simulated second than a robot does in a real one."""
        now, steady = self._time(), time.monotonic()
        early = now - self._cycled_at[0] < 0.7 / self._settings.rate and steady - self._cycled_at[1] < _SLOWEST
        if early and self.get_parameter("use_sim_time").value:
            return False
        self._cycled_at = (now, steady)
        return True

    def _control(self) -> None:
        if not self._is_due():
            return
        self._estop.check()
        self._teleop.check()
        self._feeds.update(_MOVING_PERIOD if self._motion else _IDLE_PERIOD)
        if self._motion is None:
            self._back_end.idle(self._feeds.base_frame)
            return
        (handle, drive, _), now = self._motion, self._time()
        goal = handle.request
        if handle.is_cancel_requested:
            drive.stop(Halt.CANCELLED, "the motion was cancelled")
        drive.may_turn_blind = now < self._blind_turns_until or goal.answered
        alive = drive.vouched_for(self._watchdog_time(), self._beats.get((goal.boot_id, goal.run_id), -math.inf))
        stalled = self._time.stalled_for() > self._settings.odom_timeout  # no reading grows stale while time stands
        self._check_inputs(drive)
        velocity = drive.step(now, hold=stalled or not alive or self._estop.awaited or bool(self._keep_out.fault))
        forward = drive.distance_left > 0 if self._settings.back_end == "nav2" else velocity.linear > 0
        if contact := self._bumpers.forbids(forward):
            drive.stop(Halt.OBSTACLE, str(contact))
        if not drive.halt:
            self._back_end.send(drive, velocity, self._feeds.base_frame)
        if drive.halt:
            self._interrupt(drive.halt, drive.message)
        else:
            handle.publish_feedback(Motion.Feedback(distance_left=float(drive.distance_left)))

    def _check_inputs(self, drive: Drive) -> None:
        """A stop or a mask that has not been discovered yet is waited for, though not for ever."""
        if contradiction := self._feeds.contradiction:
            drive.stop(Halt.SENSOR_FAULT, contradiction)
        if not (self._estop.objection or self._keep_out.fault):
            self._free_at = time.monotonic()
        elif time.monotonic() > self._free_at + self._settings.estop_wait:
            halt = Halt.EMERGENCY_STOP if self._estop.objection else Halt.STALE_SENSOR
            drive.stop(halt, self._estop.objection or self._keep_out.fault)

    def _interrupt(self, halt: Halt, message: str) -> None:
        self._back_end.halt(self._feeds.base_frame)
        motion, self._motion = self._motion, None
        if motion:
            motion.drive.stop(halt, message)
            motion.over.set_result(None)

    def _health(self) -> Health:
        settings, senses, now = self._settings, self._senses, self._time()
        values: dict[str, object] = {
            "estop": self._estop.pressed,
            "estop_publishers": self.count_publishers(self.resolve_topic_name("estop")),
            "cmd_vel_subscribers": self._back_end.listeners,
        }
        values |= {f"{name.replace(' ', '_')}_age_s": now - at for name, fault, at, _ in senses.inputs() if not fault}
        unread = 0 if self._motion else _IDLE_PERIOD + 1 / settings.rate
        sensors = [*self._feeds.health(unread), *self._bumpers.health(), *self._keep_out.health()]
        self._status.update(sensors=sensors)
        if self._estop.objection:
            return Health("ERROR", self._estop.objection, values)
        if faults := [f"{sensor.name}: {sensor.message}" for sensor in sensors if sensor.state != sensor.OK]:
            return Health("ERROR", "; ".join(faults), values)
        if senses.zones.doubt:
            return Health("ERROR", senses.zones.doubt, values)
        if self._motion:
            waiting = self._motion.drive.waiting
            return Health("WARN", f"waiting: {waiting}", values) if waiting else Health("OK", "moving", values)
        return Health("WARN", f"stopped: {self._trouble}", values) if self._trouble else Health("OK", "idle", values)


def main() -> None:
    run_node(Driver)
