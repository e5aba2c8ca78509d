"""The perceiver: answers each observation request with what the camera saw after the robot came to rest."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from askwise_msgs import msg
from nav_msgs.msg import Odometry
from pydantic import Field
from rclpy.clock import Clock, ClockType, JumpThreshold
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import String

from askwise import InputError
from askwise_nodes import qos
from askwise_nodes.clocks import ros_seconds, running_clock
from askwise_nodes.conversions import observation_message, pose_from_message
from askwise_nodes.diagnostics import Health, publish_diagnostics
from askwise_nodes.feeds import Feed, stamp_of
from askwise_nodes.images import depth_from_message, rgb_from_compressed, rgb_from_message
from askwise_nodes.mounts import Mount
from askwise_nodes.parameters import Parameters, declare
from askwise_nodes.spinning import run_node
from askwise_policies import Observation
from askwise_policies.motion import displaced
from askwise_policies.proposing import FixedSteps, Proposer, Sight
from askwise_policies.settling import Settling


class PerceiverParameters(Parameters):
    action_space: Literal["vln-ce"] = Field("vln-ce", description="The candidates to offer.")
    forward_step: float = Field(0.25, ge=0.05, le=5, description="Metres of the forward action.")
    turn_degrees: float = Field(15.0, ge=3, le=90, description="Degrees of the left and right actions.")
    compressed: bool = Field(False, description="Read CompressedImage from <image>/compressed.")
    use_depth: bool = Field(True, description="Wait for a depth image too, and pass it on.")
    camera_mount: str = Field("", description="'x y z roll pitch yaw' of the camera's body; empty reads /tf_static.")
    settle_time: float = Field(0.2, ge=0, le=60, description="Seconds at rest before an image counts.")
    still_distance: float = Field(0.01, gt=0, description="Metres of odometry noise that still count as rest.")
    still_angle: float = Field(0.01, gt=0, description="The same in radians.")
    moved_distance: float = Field(0.05, gt=0, description="Metres from an observation at which it is outdated.")
    moved_angle: float = Field(0.1, gt=0, description="The same in radians.")
    sensor_timeout: float = Field(5.0, gt=0, description="Seconds to wait for the sensors, once at rest.")


_PROPOSERS: dict[str, Callable[[PerceiverParameters], Proposer]] = {
    "vln-ce": lambda settings: FixedSteps(settings.forward_step, settings.turn_degrees),
}


@dataclass
class _Wait:
    request: msg.ObservationRequest
    settling: Settling
    since: float
    frames: dict[Feed, Any] = field(default_factory=dict)  # the first of each that is late enough


class Perceiver(Node):
    def __init__(self) -> None:
        super().__init__("perceiver")
        self._settings = settings = declare(self, PerceiverParameters)
        self._time = running_clock(self)
        self._propose = _PROPOSERS[settings.action_space](settings)
        self._mount = Mount(self, "camera_mount", settings.camera_mount)
        self._wait: _Wait | None = None
        self._answer: msg.Observation | None = None
        self._outdated = self._jumped = False
        self._odom = Feed(self, Odometry, "odom", self._time, self._on_odometry)
        self._info = Feed(self, CameraInfo, "camera_info", self._time)
        if settings.compressed:
            colour = Feed(self, CompressedImage, f"{self.resolve_topic_name('image')}/compressed", self._time)
        else:
            colour = Feed(self, Image, "image", self._time)
        self._cameras = [colour, Feed(self, Image, "depth", self._time)] if settings.use_depth else [colour]
        self._observations = self.create_publisher(msg.Observation, "observation", qos.EXCHANGE)
        self._notices = self.create_publisher(String, "observation_outdated", qos.EXCHANGE)
        self.create_subscription(msg.ObservationRequest, "observation_request", self._on_request, qos.EXCHANGE)
        self.create_timer(0.1, self._try_to_answer, clock=Clock(clock_type=ClockType.STEADY_TIME))
        backwards = JumpThreshold(min_forward=None, min_backward=Duration(nanoseconds=-1), on_clock_change=False)
        self._jumps = self.get_clock().create_jump_callback(backwards, post_callback=self._on_jump)
        publish_diagnostics(self, self._health)

    def _on_jump(self, _: Any) -> None:
        self._jumped = True  # the clock is locked here, and cannot be read

    def _on_request(self, request: msg.ObservationRequest) -> None:
        if self._answer and self._answer.request.id == request.id:
            self._observations.publish(self._answer)
            if self._outdated:
                self._notices.publish(String(data=request.id))
        elif self._wait is None or self._wait.request.id != request.id:
            self._begin(request)

    def _begin(self, request: msg.ObservationRequest) -> None:
        settings = self._settings
        settling = Settling(ros_seconds(self), settings.settle_time, settings.still_distance, settings.still_angle)
        self._wait, self._answer, self._outdated = _Wait(request, settling, self._time()), None, False
        self._jumped = False

    def _on_odometry(self) -> None:
        if self._wait:
            odom = self._odom.read()
            if self._wait.settling.odometry(pose_from_message(odom.pose.pose), stamp_of(odom)):
                self._wait.since = self._time()
            self._try_to_answer()
        elif self._answer and not self._answer.error and not self._outdated:
            now, then = pose_from_message(self._odom.read().pose.pose), pose_from_message(self._answer.pose)
            if displaced(now, then, self._settings.moved_distance, self._settings.moved_angle):
                self._outdated = True
                self._notices.publish(String(data=self._answer.request.id))

    def _try_to_answer(self) -> None:
        now, wait = self._time(), self._wait
        if wait is None or not ros_seconds(self):  # simulated time has not begun
            return
        if self._jumped:
            self._begin(wait.request)
            return
        try:
            self._answer = self._observe(wait)
        except InputError as error:
            if now - wait.since <= self._settings.settle_time + self._settings.sensor_timeout:
                return
            self.get_logger().warning(f"no observation: {error}")
            self._answer = msg.Observation(request=wait.request, error=str(error))
            self._answer.header.stamp = self.get_clock().now().to_msg()
        self._wait = None
        self._observations.publish(self._answer)

    def _observe(self, wait: _Wait) -> msg.Observation:
        """Raises `InputError` with what is still missing."""
        odom = self._odom.read()
        if not all(map(math.isfinite, pose := pose_from_message(odom.pose.pose))):
            raise InputError(f"the pose on {self._odom.topic} is not finite")
        for feed in self._cameras:
            if feed.heard_at < wait.since:  # its stamp may be from before simulated time was reset
                raise InputError(self._lagging(feed, feed.read()))
            held = wait.frames.get(feed)
            if held is None or wait.settling.too_early(stamp_of(held)):
                wait.frames[feed] = feed.read()
        for feed, frame in wait.frames.items():
            if wait.settling.too_early(stamp_of(frame)):
                raise InputError(self._lagging(feed, frame))
            if not wait.settling.vouches_for(stamp_of(frame)):
                raise InputError(self._lagging(self._odom, odom))
        colour, *depth = (wait.frames[feed] for feed in self._cameras)
        camera = self._mount.camera(odom.child_frame_id, self._info.read())
        rgb = rgb_from_compressed(colour) if self._settings.compressed else rgb_from_message(colour)
        sight = Sight(rgb, depth_from_message(depth[0]) if depth else None, camera)
        observation = Observation(self._propose(sight), odometry=pose, rgb=sight.rgb, depth=sight.depth)
        message = observation_message(observation, wait.request)
        message.header.stamp, message.header.frame_id = colour.header.stamp, odom.header.frame_id
        return message

    def _lagging(self, feed: Feed, newest: Any) -> str:
        return (
            f"nothing recent on {feed.topic}: its newest stamp is {ros_seconds(self) - stamp_of(newest):.1f} s old. "
            "Is it running, and on the same clock as the other sensors?"
        )

    def _health(self) -> Health:
        now, feeds = self._time(), [self._odom, *self._cameras]
        silent = [feed.topic for feed in feeds if now - feed.heard_at > self._settings.sensor_timeout]
        silent += [self._info.topic] if self._info.heard_at == -math.inf else []
        values = {"action_space": self._settings.action_space}
        if silent:
            return Health("ERROR", f"nothing arrives on {', '.join(silent)}", values)
        if self._answer and self._answer.error:
            return Health("WARN", self._answer.error, values)
        return Health("OK", "observing" if self._wait else "idle", values)


def main() -> None:
    run_node(Perceiver)
