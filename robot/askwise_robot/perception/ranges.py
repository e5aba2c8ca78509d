"""How far the floor is open in each direction, from one look by an agent that has no body and keeps no map.

The floor must be level. Stairs and drops count as obstacles, and so does a direction with no depth.
"""

import math
from collections.abc import Sequence

import numpy as np

from askwise.errors import InputError
from askwise_robot.perception.sensors import Sight, depth_sweep

BINS = 240  # directions in which the nearest obstacle is kept
RANGE = 6.0  # metres; depth beyond this is too coarse to use
_KERB, _HEAD = 0.1, 1.5  # what lies between these heights above the floor is in the way
_FLOOR_ERROR = 0.3  # how far the floor may be from where the camera's mount puts it


def free_ranges(sights: Sequence[Sight]) -> np.ndarray:
    """In each direction, anticlockwise from the front, the metres to the nearest obstacle or to the last reading."""
    clouds = []
    for sight in sights:
        if sight.depth is None:
            raise InputError("waypoints need depth, and a camera has none.")
        clouds.append(depth_sweep(sight.depth, sight.camera, -math.inf, math.inf).points)
    x, y, z = np.concatenate(clouds).T
    reach, bins = np.hypot(x, y), (np.arctan2(y, x) * (BINS / math.tau) + BINS).astype(int) % BINS
    low = z[(np.abs(z) < _FLOOR_ERROR) & (reach < RANGE / 2)]
    height = z - (np.quantile(low, 0.2) if len(low) else 0.0)
    solid = (np.abs(height) > _KERB) & (height < _HEAD)
    # The edge of a drop is where the line of sight passes the floor's level, and not where it lands.
    eye = np.mean([sight.camera.mount[2, 3] for sight in sights]) - z + height
    reach = np.where(height < -_KERB, reach * eye / (eye - height.clip(max=0)), reach)
    nearest, farthest = np.full(BINS, RANGE), np.zeros(BINS)
    np.minimum.at(nearest, bins[solid], reach[solid])
    np.maximum.at(farthest, bins[height < _HEAD], reach[height < _HEAD])
    ranges = np.minimum(nearest, farthest)
    between = np.minimum(np.roll(ranges, 1), np.roll(ranges, -1))  # a direction that fell between two pixels
    return np.where(ranges > 0, ranges, between)
