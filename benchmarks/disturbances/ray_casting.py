"""Rays among boxes. A box is a row of x0, y0, z0, x1, y1, z1."""

import numpy as np


def cast(eye: np.ndarray, rays: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """For each of (3, count) rays, the multiple of it at which it first enters a box; infinite if it never does.

    `eye` is one place, or one for each ray.
    """
    inverse = 1 / (rays.astype(np.float32) + np.float32(1e-9))
    eye = eye.reshape(3, -1).astype(np.float32)
    first = np.full(rays.shape[1], np.inf, np.float32)
    for box in boxes.astype(np.float32):
        low, high = (box[:3, None] - eye) * inverse, (box[3:, None] - eye) * inverse
        enter, leave = np.minimum(low, high).max(0), np.maximum(low, high).min(0)
        np.copyto(first, enter, where=(enter < leave) & (enter > 0) & (enter < first))
    return first


def in_front(eye: np.ndarray, edges: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The boxes that may lie in a view. Each of `edges` is the x and y of a normal that points into it."""
    corners = boxes[:, [[0, 1], [0, 4], [3, 1], [3, 4]]] - eye[:2]
    return np.asarray(boxes[((corners[:, :, None] * edges).sum(-1) > 0).any(1).all(1)])
