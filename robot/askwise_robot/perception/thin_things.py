"""Things that are thinner than the gap between a laser's rays, told from noise by coming again."""

from collections import deque

import numpy as np

_SAME_THING = 0.08  # metres between lone returns of two scans
_GLIMPSES = 3  # scans in which such a thing may be missed


class ThinThings:
    """Points are rows of x and y, all in one frame."""

    def __init__(self) -> None:
        self._lone: deque[np.ndarray] = deque(maxlen=_GLIMPSES)
        self._again: deque[np.ndarray] = deque(maxlen=_GLIMPSES)

    def add(self, lone: np.ndarray) -> np.ndarray:
        """Take one scan's lone returns, and give the thin things of the last few scans."""
        before = np.concatenate([np.zeros((0, 2)), *self._lone])
        apart = np.hypot(lone[:, :1] - before[:, 0], lone[:, 1:] - before[:, 1])
        self._again.append(lone[(apart < _SAME_THING).any(1)])
        self._lone.append(lone)
        return np.concatenate(self._again)
