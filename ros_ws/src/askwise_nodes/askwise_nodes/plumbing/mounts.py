"""Where the sensors sit on the base: from a parameter, or from /tf_static."""

import math
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo

from askwise.errors import InputError
from askwise_nodes.plumbing import qos
from askwise_robot.perception.sensors import OPTICAL, Camera, parse_mount, transform


class StaticFrames:
    """The tree of fixed frames. tf2_ros would also decode all of /tf, in Python."""

    def __init__(self) -> None:
        self._parents: dict[str, tuple[str, Any]] = {}

    def add(self, message: Any) -> None:
        for link in message.transforms:
            self._parents[link.child_frame_id.lstrip("/")] = (link.header.frame_id.lstrip("/"), link.transform)

    def between(self, base: str, sensor: str) -> np.ndarray | None:
        """From the sensor's frame to the base's, if fixed links join them."""
        (base_root, from_base), (sensor_root, from_sensor) = self._to_root(base), self._to_root(sensor)
        return np.linalg.inv(from_base) @ from_sensor if base and base_root == sensor_root else None

    def _to_root(self, frame: str) -> tuple[str, np.ndarray]:
        frame, matrix, passed = frame.lstrip("/"), np.eye(4), set()
        while frame in self._parents:
            if frame in passed:
                raise InputError(f"/tf_static has a loop through {frame!r}")
            passed.add(frame)
            frame, link = self._parents[frame]
            t, q = link.translation, link.rotation
            matrix = transform((t.x, t.y, t.z), (q.x, q.y, q.z, q.w)) @ matrix
        return frame, matrix


class Mount:
    """`given` is the value of the parameter `name`. A camera's is that of its body: x forward, z up."""

    def __init__(self, node: Node, name: str, given: str) -> None:
        self._name, self._frames = name, StaticFrames()
        try:
            self._given = parse_mount(given) if given else None
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if not given:
            try:
                from tf2_msgs.msg import TFMessage
            except ImportError:
                raise InputError(f"reading /tf_static needs tf2_msgs. Install it, or set '{name}'.") from None
            node.create_subscription(TFMessage, "/tf_static", self._frames.add, qos.RECORD)

    def locate(self, base: str, sensor: str) -> np.ndarray:
        found = self._frames.between(base, sensor) if self._given is None else self._given
        if found is None:
            raise InputError(f"/tf_static does not join {sensor!r} to {base!r}. Publish that, or set '{self._name}'")
        return found

    def camera(self, base: str, info: CameraInfo) -> Camera:
        """CameraInfo names the optical frame."""
        fx, _, cx, _, fy, cy, *_ = map(float, info.k)
        if not (info.width and info.height and fx > 0 and fy > 0 and math.isfinite(fx + fy + cx + cy)):
            raise InputError("its CameraInfo has no size or focal length. Calibrate the camera")
        mount = self.locate(base, info.header.frame_id) if self._given is None else self._given @ OPTICAL
        return Camera(fx / info.width, fy / info.height, (cx + 0.5) / info.width, (cy + 0.5) / info.height, mount)
