"""How far a robot pitches or rolls, as on a threshold, judged from the floor in one depth image."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from askwise_robot.perception.depth_fan import Fan

_STEEPEST = math.tan(math.radians(5))
_GRAIN = math.radians(0.25)  # to which a tilt is rounded, so that frames can share their fan
_ON_PLANE = 0.012  # metres
_FARTHEST = 4.5  # metres
_SPAN = 0.4  # metres of floor, from near to far, without which a slope cannot be told from a step
_LAG = 3  # samples between the two points of a pair
_FEWEST = 20  # points, or pairs


def levelled(mount: np.ndarray, fan: Fan, depth: np.ndarray, slack: float) -> np.ndarray | None:
    """The mount as the base's tilt has turned it, or None if it shows no tilt.

    The slope is the median over pairs of nearby points, so a step between two level floors gives none. The plane
    that most of the floor then lies in must pass within `slack` metres of the wheels, which a ramp ahead does not.
    """
    sample = np.s_[:: max(1, depth.shape[0] // 48), :: max(1, depth.shape[1] // 16)]
    z = depth[sample]
    x, y, height = fan.x[sample] * z + fan.eye[0], fan.y[sample] * z + fan.eye[1], fan.up[sample] * z + fan.eye[2]
    reach = fan.level[sample] * z
    low = (np.abs(height) < slack + _STEEPEST * reach) & (reach < _FARTHEST) & (fan.up[sample] < 0)
    cos, sin = math.cos(fan.middle), math.sin(fan.middle)
    along, across = x * cos + y * sin, y * cos - x * sin
    rise = _slope(along, height, low)
    if rise is None:
        return None
    lean = _slope(across.T, (height - rise * along).T, low.T) or 0.0
    if math.hypot(rise, lean) < _GRAIN:
        return None
    offsets = (height - rise * along - lean * across)[low]
    ordered = np.sort(offsets)
    commonest = ordered[(ordered.searchsorted(ordered + 2 * _ON_PLANE) - np.arange(len(ordered))).argmax()]
    on_plane = np.abs(offsets - commonest - _ON_PLANE) <= 1.5 * _ON_PLANE
    if on_plane.sum() < _FEWEST or np.ptp(np.quantile(along[low][on_plane], [0.05, 0.95])) < _SPAN:
        return None
    basis = np.column_stack([x[low], y[low], np.ones(len(offsets))])[on_plane]
    plane = np.linalg.lstsq(basis, height[low][on_plane], rcond=None)[0]
    pitch, roll = np.round(np.arctan([plane[0], -plane[1]]) / _GRAIN) * _GRAIN
    if abs(plane[2]) > slack or math.hypot(plane[0], plane[1]) > _STEEPEST or not (pitch or roll):
        return None
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xy", (roll, pitch)).as_matrix()
    return np.asarray(turn @ mount)


def _slope(run: np.ndarray, height: np.ndarray, low: np.ndarray) -> float | None:
    """Along the first axis. Two points on one wall lie above each other, and say nothing."""
    apart = run[_LAG:] - run[:-_LAG]
    pairs = low[_LAG:] & low[:-_LAG] & (np.abs(apart) > 0.03)
    slopes = (height[_LAG:] - height[:-_LAG])[pairs] / apart[pairs]
    return float(np.partition(slopes, len(slopes) // 2)[len(slopes) // 2]) if len(slopes) >= _FEWEST else None
