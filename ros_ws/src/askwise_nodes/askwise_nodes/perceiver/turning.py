"""The perceiver's turns on the spot. They go through the driver, so all of its stop rules hold."""

import uuid
from collections.abc import Callable

from askwise_msgs import msg
from askwise_msgs.action import Motion
from nav_msgs.msg import Odometry
from rclpy.node import Node

from askwise import InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import candidate_message
from askwise_nodes.plumbing.motion_link import MotionLink
from askwise_policies import Candidate, Pose


class Turning:
    def __init__(self, node: Node, driver_timeout: float) -> None:
        self._motions, self._driver_timeout = MotionLink(node), driver_timeout
        self._beat = msg.Heartbeat()
        self._done: Callable[[Motion.Result], None] | None = None
        node.create_subscription(msg.Heartbeat, "heartbeat", self._on_heartbeat, qos.HEARTBEAT)

    @property
    def under_way(self) -> bool:
        return self._done is not None

    def require(self, run_id: str) -> None:
        """The driver moves only for an episode that the navigator vouches for."""
        if self._beat.run_id != run_id:
            raise InputError("the navigator's heartbeat does not name this trip, so the robot cannot look around")

    def start(self, odom: Odometry, path: tuple[Pose, ...], done: Callable[[Motion.Result], None]) -> None:
        self._done = done
        goal = Motion.Goal(
            header=odom.header,
            observation_id=str(uuid.uuid4()),
            run_id=self._beat.run_id,
            boot_id=self._beat.boot_id,
            origin=odom.pose.pose,
            candidate=candidate_message(Candidate("look", "look around", path)),
        )
        self._motions.start(goal, self._end, self._driver_timeout)

    def check(self) -> None:
        self._motions.check()

    def cancel(self) -> None:
        self._motions.cancel()
        self._done = None

    def _on_heartbeat(self, beat: msg.Heartbeat) -> None:
        ended, self._beat = (beat.boot_id, beat.run_id) != (self._beat.boot_id, self._beat.run_id), beat
        if ended:
            self._end(Motion.Result(message="the trip ended"))

    def _end(self, result: Motion.Result) -> None:
        done = self._done
        self.cancel()
        if done:
            done(result)
