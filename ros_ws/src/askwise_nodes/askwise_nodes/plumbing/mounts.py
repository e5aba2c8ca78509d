"""Where the sensors sit on the base: from a parameter, or from TF."""

import math
import time

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo

from askwise.errors import InputError
from askwise_nodes.plumbing.transforms import Transforms
from askwise_robot.perception.sensors import OPTICAL, Camera, parse_mount, transform

_LINK_TIMEOUT = 1.0  # seconds for which a moving link's value holds
_RIVALS = 10.0  # seconds for which /tf is still read, since it may contradict a fixed link


def named_mounts(other_cameras: str, other_mounts: str) -> dict[str, str]:
    """From the two parameters of those names, each camera's mount by its namespace. An empty one is read from TF."""
    names = [name.rstrip("/") for name in other_cameras.replace(",", " ").split()]
    mounts = [mount.strip() for mount in other_mounts.split(";")] if other_mounts else [""] * len(names)
    if len(mounts) != len(names):
        raise ValueError("other_mounts must have one mount for each of other_cameras")
    if len(set(names)) != len(names):
        raise ValueError("other_cameras names a camera twice")
    return dict(zip(names, mounts, strict=True))


class Mount:
    """`given` is the value of the parameter `name`. A camera's is that of its body: x forward, z up.

    Heights come out above the floor, from which the base frame is `base_height` up.
    """

    def __init__(self, node: Node, name: str, given: str, base_height: float = 0.0) -> None:
        self.name = name
        self._lift = transform((0, 0, base_height), (0, 0, 0, 1))
        self._rigid_since = math.inf
        try:
            self._source = parse_mount(given) if given else Transforms(node)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    def locate(self, base: str, sensor: str, stamp: float) -> np.ndarray:
        """Where the sensor was when it took the reading with that stamp, which matters if its mount moves."""
        if not isinstance(self._source, Transforms):
            return np.asarray(self._lift @ self._source)
        found = self._source.frames.between(base, sensor, stamp, _LINK_TIMEOUT)
        if found is None:
            raise InputError(f"tf_static and tf do not join {sensor!r} to {base!r}. Publish that, or set '{self.name}'")
        if math.isinf(self._source.frames.oldest_link(base, sensor)):
            self._rigid_since = min(self._rigid_since, time.monotonic())
            if time.monotonic() > self._rigid_since + _RIVALS:
                self._source.ignore_moving_links()
        return np.asarray(self._lift @ found)

    def camera(self, base: str, info: CameraInfo, stamp: float) -> Camera:
        """CameraInfo names the optical frame. P is the rectified image's, and both it and K are of the whole sensor."""
        fx, cx, fy, cy = map(float, info.p[[0, 2, 5, 6]] if info.p[0] else info.k[[0, 2, 4, 5]])
        if not (info.width and info.height and fx > 0 and fy > 0 and math.isfinite(fx + fy + cx + cy)):
            raise InputError("its CameraInfo has no size or focal length. Calibrate the camera")
        roi, mount = info.roi, self.locate(base, info.header.frame_id, stamp)
        if not isinstance(self._source, Transforms):
            mount = mount @ OPTICAL
        width, height = roi.width or info.width, roi.height or info.height
        return Camera(
            fx / width, fy / height, (cx - roi.x_offset + 0.5) / width, (cy - roi.y_offset + 0.5) / height, mount
        )
