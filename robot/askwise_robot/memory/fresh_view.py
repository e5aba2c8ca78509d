"""The part of the robot's own map that may be laid on the lasting one."""

import math

import numpy as np

from askwise_policies import Pose
from askwise_robot.mapping.floor_map import OBSTACLE, UNKNOWN, FloorMap
from askwise_robot.memory.floor_ways import shrunk

_RANGE = 6.0  # metres
_RAYS = 720
_UNDER = 0.15  # metres around the robot's centre that never hide anything
_DEPTH = 2  # cells beyond the end of a ray that count as the same obstacle


def fresh_view(floor: FloorMap, earlier: FloorMap | None, pose: Pose) -> FloorMap:
    """The cells that are in line of sight from `pose`, or that have changed since the map was `earlier`.

    The robot's map is in the odometry frame, which drifts. What it saw many metres ago no longer lies where the
    localiser would put it, and would smear the lasting map or make it seem another building's.
    """
    if not floor.cells.size:
        return floor
    fresh = _in_sight(floor, pose)
    if earlier is not None:
        fresh |= floor.cells != earlier.at(floor.centres(*np.indices(floor.cells.shape)))
    return FloorMap(np.where(fresh, floor.cells, np.int8(UNKNOWN)), floor.corner, floor.cell)


def _in_sight(floor: FloorMap, pose: Pose) -> np.ndarray:
    angles, metres = np.arange(_RAYS) * math.tau / _RAYS, np.arange(0.0, _RANGE, floor.cell / 2)
    points = np.column_stack([np.cos(angles), np.sin(angles)])[:, None] * metres[:, None] + pose[:2]
    cells = floor.at(points)
    hidden = np.logical_or.accumulate(((cells == OBSTACLE) | (cells == UNKNOWN)) & (metres > _UNDER), axis=1)
    rows, columns = floor.index(points[~hidden & (cells != UNKNOWN)])
    unseen = np.ones(np.add(floor.cells.shape, 2 * _DEPTH), bool)
    unseen[rows + _DEPTH, columns + _DEPTH] = False
    return ~shrunk(unseen, _DEPTH)[_DEPTH:-_DEPTH, _DEPTH:-_DEPTH]
