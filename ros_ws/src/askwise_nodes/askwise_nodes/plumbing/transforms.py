"""TF's topics, global and in the robot's own namespace."""

from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.subscription import Subscription

from askwise.errors import InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.frames import Frames


class Transforms:
    def __init__(self, node: Node) -> None:
        try:
            from tf2_msgs.msg import TFMessage
        except ImportError:
            raise InputError("reading TF needs tf2_msgs. Install it.") from None
        self._node = node
        self.frames = Frames()
        self._moving: list[Subscription] = []
        namespaced = node.resolve_topic_name("tf_static") != node.resolve_topic_name("/tf_static")
        for prefix in ("/", "") if namespaced else ("/",):
            fixed, moving = partial(self._add, True, not prefix), partial(self._add, False, not prefix)
            node.create_subscription(TFMessage, f"{prefix}tf_static", fixed, qos.RECORD)
            self._moving.append(node.create_subscription(TFMessage, f"{prefix}tf", moving, qos.TRANSFORMS))

    def between(self, target: str, source: str, stamp: float, timeout: float) -> np.ndarray:
        """The 4x4 transform from the source's frame to the target's by the newest links, as for a localiser's.

        Raises `InputError` if no links join them, or one is given twice or is `timeout` seconds older than `stamp`.
        """
        found = self.frames.between(target, source, None, timeout)
        if found is None:
            raise InputError(f"tf_static and tf do not join {source!r} to {target!r}")
        if self.frames.oldest_link(target, source) < stamp - timeout:
            raise InputError(f"a link of TF between {source!r} and {target!r} is more than {timeout:g} s old")
        return found

    def ignore_moving_links(self) -> None:
        """/tf is busy, and costly to decode."""
        while self._moving:
            self._node.destroy_subscription(self._moving.pop())

    def _add(self, fixed: bool, own: bool, message: Any) -> None:
        self.frames.add(message, fixed, own)
