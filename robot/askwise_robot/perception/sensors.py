"""Range readings as points in the robot's base frame (x forward, y left, z up; metres)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from askwise.errors import InputError

_COLUMNS = 160  # a depth image is thinned to about this width
_TOO_CLOSE = 0.05  # metres; where a reading of -inf is put (REP 117)
# A camera's optical axes (x right, y down, z forward) in its body's.
OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


class Camera(NamedTuple):
    """A pinhole. Focal lengths and centre are shares of the image's size, so they fit it at any resolution.

    The centre is measured from the image's corner, where ROS measures from the middle of the first pixel.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    mount: np.ndarray  # 4x4, from the optical frame to the base's


class Sight(NamedTuple):
    rgb: np.ndarray
    depth: np.ndarray | None
    camera: Camera


class Sweep(NamedTuple):
    points: np.ndarray  # (count, 3)
    valid_share: float  # of the readings, those that say anything, even "nothing in range"


def parse_mount(text: str) -> np.ndarray:
    """'x y z roll pitch yaw', as in a URDF, to a 4x4 transform."""
    try:
        x, y, z, roll, pitch, yaw = values = [float(word) for word in text.strip("[] ").replace(",", " ").split()]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise InputError(f"a mount is six numbers, 'x y z roll pitch yaw' in metres and radians, not {text!r}.")
    return transform((x, y, z), Rotation.from_euler("xyz", (roll, pitch, yaw)).as_quat())


def transform(translation: tuple[float, float, float], quaternion: "tuple[float, ...] | np.ndarray") -> np.ndarray:
    """The quaternion is x, y, z, w."""
    if not np.isfinite([*translation, *quaternion]).all() or not np.any(quaternion):
        raise InputError("a transform holds NaN, or a rotation of all zeros.")
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(quaternion).as_matrix(), translation
    return matrix


def depth_sweep(depth: np.ndarray, camera: Camera, lowest: float, highest: float) -> Sweep:
    """The points between two heights. `depth` is in metres along the optical axis, NaN where unknown."""
    height, width = depth.shape
    stride = max(1, width // _COLUMNS)
    thinned = depth[::stride, ::stride]
    thinned = np.where(np.isneginf(thinned), _TOO_CLOSE, thinned)
    known = thinned > 0
    rows, columns = np.nonzero(known & np.isfinite(thinned))
    z = thinned[rows, columns]
    x = ((columns * stride + 0.5) / width - camera.cx) / camera.fx * z
    y = ((rows * stride + 0.5) / height - camera.cy) / camera.fy * z
    points = _place(camera.mount, x, y, z)
    return Sweep(points[(points[:, 2] >= lowest) & (points[:, 2] <= highest)], float(known.mean()))


def scan_sweep(ranges: np.ndarray, angles: np.ndarray, nearest: float, farthest: float, mount: np.ndarray) -> Sweep:
    ranges = np.where(np.isneginf(ranges), max(nearest, _TOO_CLOSE), ranges)
    known = (ranges >= nearest) & (ranges > 0)
    hit = known & (ranges <= farthest) & np.isfinite(ranges)
    x, y = ranges[hit] * np.cos(angles[hit]), ranges[hit] * np.sin(angles[hit])
    return Sweep(_place(mount, x, y, np.zeros_like(x)), float(known.mean()) if len(ranges) else 0.0)


def _place(mount: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    # Written out, since a matrix product would wake BLAS's threads inside the control loop.
    return np.stack([row[0] * x + row[1] * y + row[2] * z + row[3] for row in mount[:3]], axis=1)
