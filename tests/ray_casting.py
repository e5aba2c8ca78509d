"""Exact depth images of boxes on a floor, to test waypoints without a renderer."""

import math

import numpy as np

from askwise_robot.perception.sensors import OPTICAL, Camera, Sight, parse_mount

FLOOR = (-50, -50, -1, 50, 50, 0)
COLOURS = np.array([(90, 90, 90), (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)], np.uint8)


def camera(yaw=0.0, degrees=90.0):
    focal = 0.5 / math.tan(math.radians(degrees) / 2)
    return Camera(focal, focal, 0.5, 0.5, parse_mount(f"0 0 0.88 0 0 {yaw}") @ OPTICAL)


def cast(boxes, x, y, yaw, lens, size=80):
    """Boxes are (x0, y0, z0, x1, y1, z1). Box i has colour i, and those beyond the list have the first."""
    across = (np.arange(size) + 0.5) / size - 0.5
    optical = np.stack(np.broadcast_arrays(across / lens.fx, across[:, None] / lens.fy, 1.0), -1)
    placed = parse_mount(f"{x} {y} 0 0 0 {yaw}") @ lens.mount
    rays, corners = (optical @ placed[:3, :3].T + 1e-12)[:, :, None], np.array(boxes, float)
    low, high = (corners[:, :3] - placed[:3, 3]) / rays, (corners[:, 3:] - placed[:3, 3]) / rays
    enter, leave = np.minimum(low, high).max(-1), np.maximum(low, high).min(-1)
    hits = np.where((enter < leave) & (enter > 0), enter, np.inf)
    first = hits.argmin(-1)
    depth = np.where(np.isfinite(hits.min(-1)), hits.min(-1), np.nan).astype(np.float32)
    return Sight(COLOURS[np.where(first < len(COLOURS), first, 0)], depth, lens)


def all_round(boxes, x=0.0, y=0.0, yaw=0.0):
    return [cast(boxes, x, y, yaw, camera(quarter * math.pi / 2)) for quarter in range(4)]


def room_with_a_door():
    """Walls 2 m off: red ahead, green behind, blue to the right. The door, 1 m wide, is at (0.5, 2), on the left."""
    walls = [(2, -2, 2.1, 2), (-2.1, -2, -2, 2), (-2, -2.1, 2, -2), (-2, 2, 0, 2.1), (1, 2, 2, 2.1), (-9, 6, 9, 6.1)]
    return [FLOOR, *((x0, y0, 0, x1, y1, 2.5) for x0, y0, x1, y1 in walls)]
