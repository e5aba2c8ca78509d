"""A disturbed trip through the perceiver, navigator and driver nodes, with this process as hardware and operator."""

import math
import time
from array import array
from collections import deque
from pathlib import Path
from typing import Any

from askwise_msgs import msg
from askwise_msgs.action import Navigate
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, LaserScan
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import candidate_from_message, pose_from_message, pose_message
from askwise_nodes.plumbing.images import image_message
from askwise_policies import Pose
from askwise_robot.control.path_follower import Velocity
from benchmarks.disturbances.course import Course
from benchmarks.disturbances.hardware import LASER_LIMITS, RAYS, Build, mount_text
from benchmarks.disturbances.stepped import TripResult
from benchmarks.robot.rig import Rig

_TICK = 0.05  # simulated seconds
_SPEED = 2.0  # simulated seconds a second, at most
_COMMAND_TIMEOUT = 0.5  # simulated seconds, as on a real base
_HOLD = 1.0  # real seconds for which simulated time waits for the next command, so that a busy machine changes little
_ELSEWHERE = 100.0  # metres by which odometry jumps between trips, which clears the driver's memory


class RosRobot:
    """The nodes have their default settings, but for the mounts, and the two that count real seconds."""

    def __init__(self, rig: Rig, build: Build, calibration: Path) -> None:
        self._rig, node = rig, rig.node
        self._course: Course | None = None
        self._ticks = self._trips = self._pauses = self._looks = 0
        self._command, self._commanded_at, self._heard_at = Velocity(), 0.0, -math.inf
        self._late: deque[tuple[float, str, Any]] = deque()
        self._due: list[tuple[float, Any]] = []  # what the operator is about to do, and when
        self._paused, self._asked_at, self._looking, self._best = False, ("", 0.0), 0.0, 0
        self._scored = ""
        kinds = {"odom": Odometry, "image": Image, "depth": Image, "camera_info": CameraInfo, "scan": LaserScan}
        self._topics = {name: node.create_publisher(kind, name, qos.SENSOR) for name, kind in kinds.items()}
        self._clock = node.create_publisher(Clock, "/clock", qos.COMMAND)
        self._scores = node.create_publisher(msg.ActionScores, "action_scores", qos.EXCHANGE)
        self._answers = node.create_publisher(msg.HelpResponse, "help_response", qos.EXCHANGE)
        self._resume = node.create_client(Trigger, "resume")
        node.create_subscription(TwistStamped, "cmd_vel", self._on_command, qos.COMMAND)
        node.create_subscription(msg.ObservationRequest, "observation_request", self._on_request, qos.EXCHANGE)
        node.create_subscription(msg.Observation, "observation", self._on_observation, qos.EXCHANGE)
        node.create_subscription(msg.HelpRequest, "help_request", self._on_help_request, qos.STATE)
        node.create_subscription(msg.RunState, "run_state", self._on_state, qos.STATE)
        node.create_timer(_TICK / _SPEED, self._tick)
        shared: dict[str, Any] = {"use_sim_time": True, "camera_mount": mount_text(build.lens)}
        self._driving: dict[str, Any] = {"rate": _SPEED / _TICK, "heartbeat_timeout": 5, "estop_required": False}
        self._driving |= shared | build.parameters
        if build.laser:
            self._driving |= {"obstacle_sensors": "both", "scan_mount": mount_text(build.laser)}
        self._driver = rig.start("driver", **self._driving)
        rig.start("perceiver", action_space="waypoints", **shared)
        rig.start(
            "navigator", use_sim_time=True, external_policy=True, calibration=calibration, max_steps=Course.max_steps
        )
        rig.until(lambda: rig.navigate.server_is_ready() and self._topics["odom"].get_subscription_count() == 2, 600)

    @property
    def _now(self) -> float:
        return self._ticks * _TICK

    def trip(self, course: Course) -> TripResult:
        rig, hardware = self._rig, course.hardware
        self._course, self._trips, self._due = course, self._trips + 1, []
        self._pauses, self._looks, self._looking = 0, 0, 0.0
        rig.until(lambda: hardware.seconds > 1 and self._topics["odom"].get_subscription_count() >= 2)
        began, goal = hardware.seconds, rig.result(rig.navigate.send_goal_async(Navigate.Goal(instruction="Go.")))
        ending = goal.get_result_async()
        rig.until(ending.done, 3600)
        result, seconds = ending.result().result, hardware.seconds - began
        rig.until(lambda: hardware.seconds > began + seconds + 1)  # in case it rolls on
        arrived, asks = result.outcome.code == msg.Outcome.STOPPED and course.arrived(), result.asks + self._pauses
        figures = seconds, hardware.metres, self._looking, self._looks
        return TripResult(arrived, asks, result.outcome.message, hardware.collisions > 0, *figures)

    def _on_command(self, command: TwistStamped) -> None:
        self._command = Velocity(command.twist.linear.x, command.twist.angular.z)
        self._commanded_at, self._heard_at = self._now, time.monotonic()

    def _on_request(self, request: msg.ObservationRequest) -> None:
        if request.id != self._asked_at[0]:
            self._asked_at = (request.id, self._now)

    def _on_observation(self, seen: msg.Observation) -> None:
        if self._course and not seen.error and seen.request.id != self._scored:  # a repeated request is answered again
            self._scored = seen.request.id
            self._looks, self._looking = self._looks + 1, self._looking + self._now - self._asked_at[1]
            pose = pose_from_message(seen.pose)
            candidates = [*map(candidate_from_message, seen.candidates)]
            self._best, sure = self._course.choice(candidates, pose._replace(x=pose.x - _ELSEWHERE * self._trips))
            logits = [10.0 * (sure and index == self._best) for index in range(len(candidates))]
            self._scores.publish(msg.ActionScores(observation_id=seen.request.id, logits=logits))

    def _on_help_request(self, request: msg.HelpRequest) -> None:
        if self._course and request.state == msg.HelpRequest.OPEN:
            self._course.clear_the_way()
            answer = msg.HelpResponse(request_id=request.id, action=self._best)
            self._due.append((self._now + Course.answer_time, lambda: self._answers.publish(answer)))

    def _on_state(self, state: msg.RunState) -> None:
        if state.paused and not self._paused:
            self._pauses += 1
            self._due.append((self._now + Course.answer_time, lambda: self._resume.call_async(Trigger.Request())))
        self._paused = state.paused

    def _tick(self) -> None:
        awaited = any(self._command) and self._commanded_at < self._now - _TICK * 1.5
        if self._course is None or (awaited and time.monotonic() < self._heard_at + _HOLD):
            return
        hardware, self._ticks = self._course.hardware, self._ticks + 1
        hardware.roll(self._command if self._now - self._commanded_at <= _COMMAND_TIMEOUT else Velocity(), _TICK)
        if hardware.restart:
            self._driver.kill()
            self._driver, hardware.restart = self._rig.start("driver", **self._driving), False
        while self._due and self._due[0][0] <= self._now:
            self._due.pop(0)[1]()
        stamp, pose = Time(seconds=self._now).to_msg(), hardware.odometry()
        self._clock.publish(Clock(clock=stamp))
        odom = Odometry(header=Header(stamp=stamp, frame_id="odom"), child_frame_id="base_link")
        odom.pose.pose = pose_message(Pose(pose.x + _ELSEWHERE * self._trips, *pose[1:]))
        self._topics["odom"].publish(odom)
        if self._ticks % 2 == 0 and not hardware.silent:
            for topic, message in self._frames().items():
                message.header = Header(stamp=stamp, frame_id="sensor")
                self._late.append((self._now + hardware.delay, topic, message))
        while self._late and self._late[0][0] <= self._now:
            _, topic, message = self._late.popleft()
            self._topics[topic].publish(message)

    def _frames(self) -> dict[str, Any]:
        assert self._course
        hardware = self._course.hardware
        (rgb, depth, camera), (rows, columns) = hardware.sight(), hardware.build.pixels
        assert depth is not None
        k = [camera.fx * columns, 0.0, (columns - 1) / 2, 0.0, camera.fy * rows, (rows - 1) / 2, 0.0, 0.0, 1.0]
        info = CameraInfo(height=rows, width=columns, k=k)
        frames = {"camera_info": info, "image": image_message(rgb), "depth": image_message(depth)}
        if hardware.build.laser:
            (nearest, farthest), ranges = LASER_LIMITS, array("f", hardware.ranges())
            step = math.tau / RAYS
            frames["scan"] = LaserScan(angle_increment=step, range_min=nearest, range_max=farthest, ranges=ranges)
        return frames
