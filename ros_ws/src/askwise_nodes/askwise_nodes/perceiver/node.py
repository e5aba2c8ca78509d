"""The perceiver: answers each observation request with what the cameras see around the robot."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from askwise_msgs import msg
from askwise_msgs.action import Motion
from nav_msgs.msg import Odometry
from pydantic import Field, model_validator
from rclpy.clock import Clock, ClockType, JumpThreshold
from rclpy.duration import Duration
from rclpy.node import Node

from askwise import Conditions, InputError
from askwise.conditions import Looking
from askwise_nodes.perceiver.camera_feeds import CameraFeeds
from askwise_nodes.perceiver.driver_knowledge import DriverKnowledge
from askwise_nodes.perceiver.gathering import Gathering
from askwise_nodes.perceiver.turning import Turning
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.clocks import ros_seconds, running_clock
from askwise_nodes.plumbing.conversions import observation_message, pose_from_message
from askwise_nodes.plumbing.diagnostics import Health, publish_diagnostics
from askwise_nodes.plumbing.feeds import Feed, stamp_of
from askwise_nodes.plumbing.motion_link import motion_end
from askwise_nodes.plumbing.mounts import Mount, named_mounts
from askwise_nodes.plumbing.panoramas import PanoramaOutlet, stitched
from askwise_nodes.plumbing.parameters import Parameters, declare
from askwise_nodes.plumbing.spinning import run_node
from askwise_nodes.plumbing.surroundings import FloorMapper, sensed_from_message
from askwise_nodes.plumbing.world_conditions import announce
from askwise_policies import Observation, Pose
from askwise_policies.geometry import displaced
from askwise_robot.action_spaces.proposing import FixedSteps, Proposer
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.mapping.floor_map import FloorMap
from askwise_robot.perception.looking_around import LookAround
from askwise_robot.perception.odometer import Odometer
from askwise_robot.perception.settling import SETTLE_TIME, Settling

_AHEAD = 0.6  # seconds by which a stamp must lead the clock to be blamed


class PerceiverParameters(Parameters):
    action_space: Literal["vln-ce", "waypoints"] = Field("vln-ce", description="The candidates to offer.")
    forward_step: float = Field(0.25, ge=0.05, le=5, description="Metres of the forward action.")
    turn_degrees: float = Field(15.0, ge=3, le=90, description="Degrees of the left and right actions.")
    clearance: float = Field(0.28, ge=0.1, le=2, description="Metres from paths to obstacles, or as the driver needs.")
    reach: float = Field(2.5, ge=1, le=5, description="Metres to a waypoint across open floor, at most.")
    compressed: bool = Field(False, description="Read CompressedImage from <image>/compressed.")
    use_depth: bool = Field(True, description="Wait for a depth image too, and pass it on.")
    camera_mount: str = Field("", description="'x y z roll pitch yaw' of the camera's body; empty reads it from TF.")
    base_height: float = Field(0.0, ge=-2, le=2, description="Metres from the floor up to odometry's child frame.")
    other_cameras: str = Field("", description="Namespaces of further cameras for waypoints, with commas between.")
    other_mounts: str = Field("", description="Their mounts, with semicolons between; empty reads them from TF.")
    looking: Looking = Field(
        "turning", description="Look round while turning, or with stops, for a camera that blurs or has poor stamps."
    )
    settle_time: float = Field(SETTLE_TIME, ge=0, le=60, description="Seconds at rest before an image counts.")
    still_distance: float = Field(0.01, gt=0, description="Metres of odometry noise that still count as rest.")
    still_angle: float = Field(0.01, gt=0, description="The same in radians.")
    moved_distance: float = Field(0.05, gt=0, description="Metres from an observation at which it is outdated.")
    moved_angle: float = Field(0.1, gt=0, description="The same in radians.")
    sensor_timeout: float = Field(5.0, gt=0, description="Seconds to wait for the sensors, once at rest.")
    driver_timeout: float = Field(
        25.0,
        gt=0,
        description="Seconds to wait for a silent driver's return. Keep it under the navigator's observation_timeout, "
        "so that the outcome names the driver.",
    )

    @model_validator(mode="after")
    def _fit_together(self) -> "PerceiverParameters":
        if self.action_space == "waypoints" and not self.use_depth:
            raise ValueError("waypoints are found from depth, so use_depth must be true")
        named_mounts(self.other_cameras, self.other_mounts)
        return self


@dataclass
class _Wait:
    request: msg.ObservationRequest
    settling: Settling
    since: float
    around: LookAround
    frames: dict[Feed, Any] = field(default_factory=dict)  # the first of each that is late enough


class Perceiver(Node):
    def __init__(self) -> None:
        super().__init__("perceiver")
        self._settings = settings = declare(self, PerceiverParameters)
        self._time = running_clock(self)
        self._steps = FixedSteps(settings.forward_step, settings.turn_degrees)
        self._turning: Turning | None = None
        if settings.action_space == "waypoints":
            self._turning = Turning(self, settings.driver_timeout)
            announce(self, Conditions(looking=settings.looking))
        self._driver = DriverKnowledge(self, Waypoints(settings.clearance, reach=settings.reach), self._time)
        self._gathering: Gathering | None = None
        self._last_step = ("", 0)  # the run and the step of the last request
        self._wait: _Wait | None = None
        self._answer: msg.Observation | None = None
        self._outdated = self._jumped = False
        self._dropped = ""  # the request during which someone took the robot over
        self._rest: tuple[Odometer, Pose] | None = None  # since the answer, and where it stood then
        self._odom = Feed(self, Odometry, "odom", self._time, self._on_odometry)
        mounts = {"": Mount(self, "camera_mount", settings.camera_mount, settings.base_height)}
        for name, given in named_mounts(settings.other_cameras, settings.other_mounts).items():
            mounts[f"{name}/"] = Mount(self, "other_mounts", given, settings.base_height)
        self._cameras = [
            CameraFeeds(self, prefix, mount, settings.compressed, settings.use_depth, self._time)
            for prefix, mount in mounts.items()
        ]
        self._images = [feed for camera in self._cameras for feed in camera.images]
        if self._turning and settings.looking == "turning":
            self._gathering = Gathering(self._cameras)
        self._observations = self.create_publisher(msg.Observation, "observation", qos.EXCHANGE)
        self._panoramas, self._mapper = PanoramaOutlet(self), FloorMapper()
        self._statuses = self.create_publisher(msg.ObservationStatus, "observation_status", qos.EXCHANGE)
        self.create_subscription(msg.ObservationRequest, "observation_request", self._on_request, qos.EXCHANGE)
        self.create_timer(0.1, self._try_to_answer, clock=Clock(clock_type=ClockType.STEADY_TIME))
        backwards = JumpThreshold(min_forward=None, min_backward=Duration(nanoseconds=-1), on_clock_change=False)
        self._jumps = self.get_clock().create_jump_callback(backwards, post_callback=self._on_jump)
        publish_diagnostics(self, self._health)

    def _on_jump(self, _: Any) -> None:
        self._jumped = True  # the clock is locked here, and cannot be read

    def _proposer(self) -> Proposer:
        return self._driver.finder if self._turning else self._steps

    def _tell(self, request: msg.ObservationRequest, kind: int) -> None:
        status = msg.ObservationStatus(observation_id=request.id, kind=kind)
        status.header.stamp = self.get_clock().now().to_msg()
        self._statuses.publish(status)

    def _on_request(self, request: msg.ObservationRequest) -> None:
        in_hand = self._wait is not None and self._wait.request.id == request.id
        if request.withdrawn:
            if in_hand:
                self._drop()
        elif self._answer and self._answer.request.id == request.id:
            self._observations.publish(self._answer)
            if self._outdated:
                self._tell(request, msg.ObservationStatus.OUTDATED)
        elif not in_hand and request.id != self._dropped:
            self._begin(request)

    def _drop(self) -> None:
        """Give up the look in hand. The navigator makes a new request when it wants another."""
        if self._turning:
            self._turning.cancel()
        if self._wait:
            self._dropped = self._wait.request.id
            self._wait = None

    def _begin(self, request: msg.ObservationRequest, around: LookAround | None = None) -> None:
        settings = self._settings
        if self._turning:
            self._turning.cancel()
        # As a trip begins, the robot may still be being put in its place. A simulator does so on this very request.
        first = request.step == 0 and around is None
        settle_time = 0.0 if self._gathering and not first else settings.settle_time
        settling = Settling(ros_seconds(self), settle_time, settings.still_distance, settings.still_angle)
        self._wait, self._answer = _Wait(request, settling, self._time(), around or self._look_for(request)), None
        self._outdated = self._jumped = False

    def _look_for(self, request: msg.ObservationRequest) -> LookAround:
        recent = self._gathering.recent if self._gathering else None
        if recent and (request.run_id, request.step - 1) != self._last_step:  # things may not be as it saw them
            recent.forget()
        self._last_step = (request.run_id, request.step)
        return LookAround(self._proposer(), self._settings.looking, recent, request.brief)

    def _on_odometry(self) -> None:
        passed = self._gathering.add(self._odom.read()) if self._gathering else None
        if passed and self._wait:
            self._wait.around.passing(*passed)
        if self._wait:
            odom = self._odom.read()
            if self._wait.settling.odometry(pose_from_message(odom.pose.pose), stamp_of(odom)):
                self._wait.since = self._time()
            self._try_to_answer()
        elif self._answer and self._rest and not self._answer.error and not self._outdated:
            odometer, then = self._rest
            odometer.add(pose_from_message(self._odom.read().pose.pose), self._odom.sensed_at)
            if displaced(odometer.pose, then, self._settings.moved_distance, self._settings.moved_angle):
                self._outdated = True
                self._tell(self._answer.request, msg.ObservationStatus.OUTDATED)

    def _try_to_answer(self) -> None:
        now, wait = self._time(), self._wait
        if wait is None or not ros_seconds(self):  # simulated time has not begun
            return
        if self._jumped:
            self._begin(wait.request)
            return
        if self._turning and self._turning.under_way:
            self._turning.check()
            return
        try:
            self._observe(wait)
        except InputError as error:
            if now - wait.since > self._settings.settle_time + self._settings.sensor_timeout:
                self._fail(wait, str(error))

    def _turned(self, wait: _Wait, result: Motion.Result) -> None:
        how = motion_end(result)
        if how == "taken_over":
            self._drop()
            return
        try:
            wait.around.turned(how, result.message)
        except InputError as error:
            self._fail(wait, str(error))
            return
        self._tell(wait.request, msg.ObservationStatus.TURNED)
        self._begin(wait.request, wait.around)

    def _fail(self, wait: _Wait, why: str) -> None:
        self.get_logger().warning(f"no observation: {why}")
        answer = msg.Observation(request=wait.request, error=why)
        answer.header.stamp = self.get_clock().now().to_msg()
        self._reply(answer)

    def _reply(self, answer: msg.Observation) -> None:
        self._wait, self._answer = None, answer
        self._observations.publish(answer)

    def _observe(self, wait: _Wait) -> None:
        """Answers, or begins the next turn. Raises `InputError` with what is still missing."""
        odom = self._odom.read()
        if not all(map(math.isfinite, pose := pose_from_message(odom.pose.pose))):
            raise InputError(f"the pose on {self._odom.topic} is not finite")
        for feed in self._images:
            if feed.heard_at < wait.since:  # its stamp may be from before simulated time was reset
                raise InputError(self._lagging(feed, feed.read()))
            held = wait.frames.get(feed)
            if held is not None and wait.settling.vouches_for(stamp_of(held)):
                continue
            if held is None or wait.settling.supersedes(stamp_of(feed.read()), stamp_of(held)):
                wait.frames[feed] = feed.read()
        for feed, frame in wait.frames.items():
            if wait.settling.too_early(stamp_of(frame)):
                raise InputError(self._lagging(feed, frame))
            if not wait.settling.vouches_for(stamp_of(frame)):
                raise InputError(self._lagging(self._odom, odom))
        sights = [camera.sight(wait.frames, odom.child_frame_id) for camera in self._cameras]
        self._rest = (Odometer(pose, self._odom.sensed_at), pose)
        if self._turning:
            self._turning.require(wait.request.run_id)
        surroundings = self._driver.surroundings(odom.header.frame_id, wait.since)
        floor = sensed_from_message(surroundings) if surroundings else None
        assert floor is None or isinstance(floor, FloorMap)
        if self._gathering:
            self._gathering.recent.add(pose, sights, stamp_of(odom))
        turn = wait.around.add(pose, sights, floor)
        if turn is not None and self._turning:
            self._turning.start(odom, turn, lambda result: self._turned(wait, result))
            return
        seen = wait.around.seen(self._proposer(), floor)
        ahead = seen.sights[0]
        observation = Observation(seen.candidates, seen.views, seen.pose, rgb=ahead.rgb, depth=ahead.depth)
        message = observation_message(observation, wait.request)
        message.header.stamp, message.header.frame_id = wait.frames[self._images[0]].header.stamp, odom.header.frame_id
        self._panoramas.offer(message, lambda: stitched(seen.sights))
        if surroundings:
            message.surroundings = surroundings
            message.surroundings.clearance = float(self._driver.finder.clearance)
        else:
            self._mapper.add(message, seen, self._driver.finder.clearance)
        self._reply(message)

    def _lagging(self, feed: Feed, newest: Any) -> str:
        for other in (self._odom, *self._images):
            if other.heard_at > -math.inf and (lead := stamp_of(other.read()) - ros_seconds(self)) > _AHEAD:
                return f"the stamps on {other.topic} are {lead:.0f} s in the future. Is it on the same clock?"
        if not stamp_of(newest):
            return f"the stamps on {feed.topic} are zero. Its driver must stamp each message"
        return (
            f"nothing recent on {feed.topic}: its newest stamp is {ros_seconds(self) - stamp_of(newest):.1f} s old. "
            "Is it running, and on the same clock as the other sensors?"
        )

    def _health(self) -> Health:
        now, feeds = self._time(), [self._odom, *self._images]
        silent = [feed.topic for feed in feeds if now - feed.heard_at > self._settings.sensor_timeout]
        silent += [camera.info.topic for camera in self._cameras if camera.info.heard_at == -math.inf]
        values = {"action_space": self._settings.action_space}
        if silent:
            return Health("ERROR", f"nothing arrives on {', '.join(silent)}", values)
        if self._answer and self._answer.error:
            return Health("WARN", self._answer.error, values)
        return Health("OK", "observing" if self._wait else "idle", values)


def main() -> None:
    run_node(Perceiver)
