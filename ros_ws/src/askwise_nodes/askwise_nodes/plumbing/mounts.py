"""Where the sensors sit on the base: from a parameter, or from TF."""

import math
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.subscription import Subscription
from sensor_msgs.msg import CameraInfo

from askwise.errors import InputError
from askwise_nodes.plumbing import qos
from askwise_robot.perception.sensors import OPTICAL, Camera, parse_mount, transform


class StaticFrames:
    """The newest link of each frame to its parent."""

    def __init__(self) -> None:
        self._parents: dict[str, tuple[str, Any]] = {}
        self._own: set[str] = set()

    def add(self, message: Any, own: bool = False) -> None:
        """Links from the robot's `own` namespace stand against the global topics, where others may use its names."""
        for link in message.transforms:
            child = link.child_frame_id.lstrip("/")
            if own or child not in self._own:
                self._parents[child] = (link.header.frame_id.lstrip("/"), link.transform)
            if own:
                self._own.add(child)

    def between(self, base: str, sensor: str) -> np.ndarray | None:
        """From the sensor's frame to the base's, if links join them."""
        (base_root, from_base), (sensor_root, from_sensor) = self._to_root(base), self._to_root(sensor)
        return (np.linalg.inv(from_base) @ from_sensor).round(6) + 0.0 if base and base_root == sensor_root else None

    def _to_root(self, frame: str) -> tuple[str, np.ndarray]:
        frame, matrix, passed = frame.lstrip("/"), np.eye(4), set()
        while frame in self._parents:
            if frame in passed:
                raise InputError(f"TF has a loop through {frame!r}")
            passed.add(frame)
            frame, link = self._parents[frame]
            t, q = link.translation, link.rotation
            matrix = transform((t.x, t.y, t.z), (q.x, q.y, q.z, q.w)) @ matrix
        return frame, matrix


class Mount:
    """`given` is the value of the parameter `name`. A camera's is that of its body: x forward, z up.

    Heights come out above the floor, from which the base frame is `base_height` up.
    """

    def __init__(self, node: Node, name: str, given: str, base_height: float = 0.0) -> None:
        self._node, self._name, self._lift = node, name, transform((0, 0, base_height), (0, 0, 0, 1))
        self._fixed, self._all = StaticFrames(), StaticFrames()
        self._moving: list[Subscription] = []
        try:
            self._given = parse_mount(given) if given else None
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if given:
            return
        try:
            from tf2_msgs.msg import TFMessage
        except ImportError:
            raise InputError(f"reading /tf_static needs tf2_msgs. Install it, or set '{name}'.") from None
        node.create_subscription(TFMessage, "/tf_static", partial(self._on_fixed, False), qos.RECORD)
        self._moving.append(node.create_subscription(TFMessage, "/tf", self._all.add, qos.TRANSFORMS))
        if node.resolve_topic_name("tf_static") != node.resolve_topic_name("/tf_static"):
            node.create_subscription(TFMessage, "tf_static", partial(self._on_fixed, True), qos.RECORD)
            own = node.create_subscription(TFMessage, "tf", lambda links: self._all.add(links, True), qos.TRANSFORMS)
            self._moving.append(own)

    def _on_fixed(self, own: bool, message: Any) -> None:
        self._fixed.add(message, own)
        self._all.add(message, own)

    def locate(self, base: str, sensor: str) -> np.ndarray:
        found = self._fixed.between(base, sensor) if self._given is None else self._given
        while found is not None and self._moving:  # /tf is busy, and costly to decode
            self._node.destroy_subscription(self._moving.pop())
        if found is None and (found := self._all.between(base, sensor)) is None:
            raise InputError(
                f"tf_static and tf do not join {sensor!r} to {base!r}. Publish that, or set '{self._name}'"
            )
        return np.asarray(self._lift @ found)

    def camera(self, base: str, info: CameraInfo) -> Camera:
        """CameraInfo names the optical frame. P is the rectified image's, and both it and K are of the whole sensor."""
        fx, cx, fy, cy = map(float, info.p[[0, 2, 5, 6]] if info.p[0] else info.k[[0, 2, 4, 5]])
        if not (info.width and info.height and fx > 0 and fy > 0 and math.isfinite(fx + fy + cx + cy)):
            raise InputError("its CameraInfo has no size or focal length. Calibrate the camera")
        roi, mount = info.roi, self.locate(base, info.header.frame_id) @ (np.eye(4) if self._given is None else OPTICAL)
        width, height = roi.width or info.width, roi.height or info.height
        return Camera(
            fx / width, fy / height, (cx - roi.x_offset + 0.5) / width, (cy - roi.y_offset + 0.5) / height, mount
        )
