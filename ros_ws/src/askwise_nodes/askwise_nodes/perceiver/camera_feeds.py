"""One RGB-D camera's topics, and where it sits."""

from collections.abc import Callable, Mapping
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage

from askwise_nodes.plumbing.feeds import Feed, stamp_of
from askwise_nodes.plumbing.images import IMAGE_KINDS, depth_from_message, rgb_from_message
from askwise_nodes.plumbing.mounts import Mount
from askwise_robot.perception.sensors import Sight
from askwise_robot.perception.upright import upright


class CameraFeeds:
    """`prefix` goes before the names image, depth and camera_info."""

    def __init__(
        self, node: Node, prefix: str, mount: Mount, compressed: bool, use_depth: bool, clock: Callable[[], float]
    ) -> None:
        self._mount = mount
        self.info = Feed(node, CameraInfo, f"{prefix}camera_info", clock)
        if compressed:
            colour = Feed(node, CompressedImage, f"{node.resolve_topic_name(f'{prefix}image')}/compressed", clock)
        else:
            colour = Feed(node, IMAGE_KINDS, f"{prefix}image", clock)
        self.images = [colour, Feed(node, IMAGE_KINDS, f"{prefix}depth", clock)] if use_depth else [colour]

    def sight(self, frames: Mapping[Feed, Any], base: str) -> Sight:
        """`frames` holds a message for each of `images`."""
        colour, *depth = (frames[feed] for feed in self.images)
        camera = self._mount.camera(base, self.info.read(), stamp_of(depth[0] if depth else colour))
        rgb, turned = upright(rgb_from_message(colour), camera)
        return Sight(rgb, upright(depth_from_message(depth[0]), camera)[0] if depth else None, turned)
