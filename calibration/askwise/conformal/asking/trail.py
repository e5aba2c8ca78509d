"""Where the robot has been and where its actions lead, as a fitted ask rule sees them. Places are x, y, z in metres."""

from typing import NamedTuple

import numpy as np

PLACE = (
    "away", "travelled", "headway", "move", "spread", "straight", "outward", "inward_mass", "stop_nearby", "stop_apart",
)  # fmt: skip
_SAME_PLACE, _NEARBY = 0.5, 3.0


class Trail(NamedTuple):
    """Where each step of an episode was decided, and the probability of STOP at each."""

    places: np.ndarray = np.zeros((0, 3))  # the last is the current step's
    stopping: np.ndarray = np.zeros(0)

    def at(self, place: np.ndarray, stopping: float) -> "Trail":
        """The trail with one more step."""
        return Trail(np.vstack([self.places, place]), np.append(self.stopping, stopping))

    def features(self, probabilities: np.ndarray, ends: np.ndarray) -> list[float]:
        """The columns of PLACE for the current step, whose actions end at `ends`."""
        start, here, best = self.places[0], self.places[-1], int(probabilities.argmax())
        hops, move = np.diff(self.places, axis=0), ends[best] - here
        away, length = float(_length(here - start)), float(_length(move))
        outward = _length(ends - start) - away
        straight = hops[-1] @ move / max(_length(hops[-1]) * length, 1e-6) if len(hops) else 0.0
        returns = np.tril(_length(self.places[:, None] - self.places) < _SAME_PLACE, -1).any(axis=1).sum()
        return [
            away,
            _length(hops).sum(),
            len(self.places) - 2 * returns,  # a step back undoes one forward
            length,
            probabilities @ _length(ends - ends[best]),  # how far the other actions' ends lie from the best's
            straight,
            outward[best],
            probabilities @ (outward < -0.01),  # odometry's rounding must not turn STOP inward
            self.stopping @ (_length(self.places - here) < _NEARBY),
            self.stopping @ _length(self.places - ends[best]) / max(self.stopping.sum(), 1e-12),
        ]


def returning(places: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Which actions end where the robot has already been. A turn or a very short step does not count.

    The last of `places` is where the robot is now.
    """
    near = np.minimum(_SAME_PLACE, _length(ends - places[-1]) / 2)
    return np.asarray((_length(ends[:, None] - places[:-1]) < near[:, None]).any(axis=1))


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(vectors).sum(axis=-1))
