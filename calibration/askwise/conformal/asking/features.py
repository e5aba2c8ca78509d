"""What a fitted ask rule sees. The gate calls these with one row, and fitting with many."""

from collections.abc import Sequence

import numpy as np

from askwise.conformal.asking.trail import PLACE, Trail, returning
from askwise.distribution import ordered_sum

STEP = (
    "top", "second", "log_doubt", "entropy", "log_actions", "step",
    "stop", "log_stop", "best_stops", "best_returns", "visited_mass", *PLACE,
)  # fmt: skip
MEMORY = (
    "last_stop", "most_stop", "asks", "overrules", "refused_stops", "just_asked", "just_overruled",
    "steps_unasked", "log_confidence_unasked", "returns_unasked",
)  # fmt: skip
FEATURES = STEP + MEMORY
_TOP, _STOP, _BEST_STOPS, _BEST_RETURNS = map(STEP.index, ("top", "stop", "best_stops", "best_returns"))
_FLOOR = 1e-3  # keeps the logarithms in range


def step_features(
    probabilities: np.ndarray, valid: np.ndarray, stop: np.ndarray, ends: Sequence[np.ndarray], trails: Sequence[Trail]
) -> np.ndarray:
    """The columns of STEP. `stop` is a mask shaped like `probabilities`, and each trail ends at its row's step."""
    visited, places = np.zeros_like(valid), []
    for row, (trail, points) in enumerate(zip(trails, ends, strict=True)):
        visited[row, : len(points)] = returning(trail.places, points)
        places.append(trail.features(probabilities[row, : len(points)], points))
    steps = np.array([len(trail.places) - 1 for trail in trails])
    rows, best = np.arange(len(valid)), probabilities.argmax(axis=1)
    second, top = np.sort(np.pad(probabilities, ((0, 0), (0, 1))), axis=1)[:, -2:].T
    entropy = -ordered_sum(probabilities * np.log(np.maximum(probabilities, 1e-300)))
    stopping = ordered_sum(probabilities * stop)
    return np.column_stack([
        top, second, np.log(1 - top + _FLOOR), entropy, np.log(valid.sum(axis=1)), steps,
        stopping, np.log(stopping + _FLOOR), stop[rows, best], visited[rows, best],
        ordered_sum(probabilities * visited), places,
    ])  # fmt: skip


def blank_memory(rows: int) -> np.ndarray:
    """The columns of MEMORY at the start of an episode."""
    return np.zeros((rows, len(MEMORY)))


def remember(memory: np.ndarray, step: np.ndarray, asked: np.ndarray, overruled: np.ndarray) -> np.ndarray:
    """The columns of MEMORY once a step is done. Those named `unasked` count from the last ask."""
    _, most_stop, asks, overrules, refused, _, _, steps, confidence, returns = memory.T
    alone = ~asked
    return np.column_stack([
        step[:, _STOP], np.maximum(most_stop, step[:, _STOP]), asks + asked, overrules + overruled,
        refused + overruled * step[:, _BEST_STOPS], asked, overruled,
        alone * (steps + 1), alone * (confidence + np.log(step[:, _TOP])), alone * (returns + step[:, _BEST_RETURNS]),
    ])  # fmt: skip
