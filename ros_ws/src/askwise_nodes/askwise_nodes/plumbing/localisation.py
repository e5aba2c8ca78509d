"""Where the robot's own SLAM or AMCL says that the odometry frame lies in the map frame (REP 105)."""

import math
from collections.abc import Callable
from functools import partial

from geometry_msgs.msg import Point
from geometry_msgs.msg import Pose as PoseMessage
from rclpy.node import Node
from rclpy.serialization import deserialize_message

from askwise import InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_policies import Pose

_STALE = 10.0  # seconds. A localiser repeats its link with every scan


def no_map_frame(map_frame: str) -> str:
    return (
        f"nothing publishes the {map_frame!r} frame on tf, so the robot keeps no place or map past a restart. "
        "Run slam_toolbox or AMCL beside it."
    )


class Localisation:
    """It listens to the shared `/tf` and to the namespace's own, which counts first. `clock` gives seconds."""

    def __init__(self, node: Node, map_frame: str, clock: Callable[[], float]) -> None:
        try:
            from tf2_msgs.msg import TFMessage
        except ImportError:
            raise InputError("memory reads the map frame from /tf, which needs tf2_msgs. Install it.") from None
        self._node, self._kind, self._clock = node, TFMessage, clock
        self._map_frame = map_frame.lstrip("/")
        self._links: dict[tuple[str, bool], tuple[Pose, float]] = {}  # by child and by topic, with when each expires
        self._subscriptions = []
        for topic, profile, lasts in (("tf", qos.TRANSFORMS, _STALE), ("tf_static", qos.RECORD, math.inf)):
            topics = {node.resolve_topic_name(topic): True, node.resolve_topic_name(f"/{topic}"): False}
            for name, own in topics.items():
                heard = partial(self._on_links, own, lasts)
                self._subscriptions.append(node.create_subscription(TFMessage, name, heard, profile, raw=True))

    def origin(self, odometry_frame: str | None = None) -> Pose | None:
        """The pose of that frame in the map frame, or None if no localiser says. Without a name, of any frame."""
        child = None if odometry_frame is None else odometry_frame.lstrip("/")
        if child == self._map_frame:
            return Pose()
        now = self._clock()
        fresh = {key: pose for key, (pose, expires) in self._links.items() if now < expires and child in (None, key[0])}
        return fresh[max(fresh, key=lambda key: key[1])] if fresh else None

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _on_links(self, own: bool, lasts: float, data: bytes) -> None:
        if self._map_frame.encode() not in data:  # /tf is busy, and costly to decode
            return
        for link in deserialize_message(data, self._kind).transforms:
            shift = link.transform.translation
            position = Point(x=shift.x, y=shift.y, z=shift.z)
            pose = pose_from_message(PoseMessage(position=position, orientation=link.transform.rotation))
            if link.header.frame_id.lstrip("/") == self._map_frame and all(map(math.isfinite, pose)):
                self._links[link.child_frame_id.lstrip("/"), own] = (pose, self._clock() + lasts)
