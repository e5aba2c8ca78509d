"""Range readings as points in the robot's base frame (x forward, y left, z up; metres)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from askwise.errors import InputError
from askwise_policies.geometry import Pose

_COLUMNS = 160  # a depth image is thinned to at most this width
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
    """One camera's picture, its depth in metres if it has any, and the camera's geometry."""

    rgb: np.ndarray
    depth: np.ndarray | None
    camera: Camera


class Sweep(NamedTuple):
    """The points that a range sensor has found."""

    points: np.ndarray  # (count, 3)
    valid_share: float  # of the readings, those that give a range


def parse_mount(text: str) -> np.ndarray:
    """Turn 'x y z roll pitch yaw', as in a URDF, into a 4x4 transform."""
    try:
        x, y, z, roll, pitch, yaw = values = [float(word) for word in text.strip("[] ").replace(",", " ").split()]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise InputError(f"a mount is six numbers, 'x y z roll pitch yaw' in metres and radians, not {text!r}.")
    return transform((x, y, z), Rotation.from_euler("xyz", (roll, pitch, yaw)).as_quat())


def transform(translation: tuple[float, float, float], quaternion: "tuple[float, ...] | np.ndarray") -> np.ndarray:
    """A 4x4 transform from a translation and a quaternion, which is x, y, z, w."""
    if not np.isfinite([*translation, *quaternion]).all() or not np.any(quaternion):
        raise InputError("a transform holds NaN, or a rotation of all zeros.")
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(quaternion).as_matrix(), translation
    return matrix


def require_optical(camera: Camera) -> None:
    """Raise `InputError` for a camera that looks straight up or down, which shows that its frame is wrong."""
    if abs(up := camera.mount[2, 2]) > 0.99:
        raise InputError(
            f"the camera appears to look straight {'up' if up > 0 else 'down'}. The frame in camera_info is probably "
            "not an optical one, which has z forward and y down. Or check camera_mount"
        )


def depth_sweep(depth: np.ndarray, camera: Camera, lowest: float, highest: float) -> Sweep:
    """The points between two heights, without outliers. `depth` is in metres along the optical axis."""
    (height, width), (values, stride) = depth.shape, thinned(depth)
    values = np.where(np.isneginf(values), np.float32(_TOO_CLOSE), values)
    rows, columns = np.nonzero(sure := agreeing(values))
    z = values[rows, columns]
    x = ((columns * stride + 0.5) / width - camera.cx) / camera.fx * z
    y = ((rows * stride + 0.5) / height - camera.cy) / camera.fy * z
    points = place(camera.mount[:3, :3], x, y, z) + camera.mount[:3, 3]
    return Sweep(points[(points[:, 2] >= lowest) & (points[:, 2] <= highest)], float(sure.mean()))


def thinned(depth: np.ndarray) -> tuple[np.ndarray, int]:
    """A depth image with only every n-th pixel, and that n."""
    stride = math.ceil(depth.shape[1] / _COLUMNS)
    return np.array(depth[::stride, ::stride], np.float32), stride


def agreeing(depth: np.ndarray, neighbours: int = 2) -> np.ndarray:
    """The readings that so many of their eight neighbours bear out. A pole one pixel wide has two."""
    z = np.where((depth > 0) & (depth < np.inf), depth, np.float32(np.nan))
    width, flat = z.shape[1], z.ravel()  # the ends of two rows then pass for neighbours, which does no harm
    tolerance, count = np.float32(0.03) + np.float32(0.05) * flat, np.zeros(flat.size, np.uint8)
    for shift in (1, width - 1, width, width + 1):
        if 0 < shift < flat.size:
            close = np.abs(flat[shift:] - flat[:-shift]) < tolerance[shift:]
            count[shift:] += close
            count[:-shift] += close
    return (count >= min(neighbours, 5)).reshape(z.shape)


def place(rotation: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Rotate points that are given as three coordinate arrays, and return them as (count, 3)."""
    # Written out, since a matrix product would wake BLAS's threads inside the control loop.
    return np.stack([row[0] * x + row[1] * y + row[2] * z for row in rotation], axis=1)


def placed_at(pose: Pose, points: np.ndarray) -> np.ndarray:
    """Points that are relative to `pose`, in the frame that it is given in. A third column stays as it is."""
    cos, sin, moved = math.cos(pose.yaw), math.sin(pose.yaw), np.array(points, float)
    moved[:, 0] = pose.x + cos * points[:, 0] - sin * points[:, 1]
    moved[:, 1] = pose.y + sin * points[:, 0] + cos * points[:, 1]
    return moved


def seen_from(pose: Pose, points: np.ndarray) -> np.ndarray:
    """The inverse of `placed_at`: the same points, relative to `pose`."""
    return placed_at(Pose().relative_to(pose), points)


def moved_camera(camera: Camera, base: Pose) -> Camera:
    """The camera of a robot that stands at `base`, as if it were mounted on one at the origin."""
    cos, sin = math.cos(base.yaw), math.sin(base.yaw)
    move = np.array([[cos, -sin, 0, base.x], [sin, cos, 0, base.y], [0, 0, 1, 0], [0, 0, 0, 1]])
    return camera._replace(mount=move @ camera.mount)
