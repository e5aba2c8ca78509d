"""Generated steps of a policy that is right about as often as it thinks."""

from typing import NamedTuple

import numpy as np

ACTIONS, EPISODE_STEPS = 16, 10


class Steps(NamedTuple):
    logits: np.ndarray
    teacher: np.ndarray
    lengths: np.ndarray


def draw_steps(count: int) -> Steps:
    rng = np.random.default_rng(0)
    logits = 3 * rng.standard_normal((count, ACTIONS), dtype=np.float32)
    teacher = np.concatenate(
        [
            (block - np.log(rng.standard_exponential(block.shape, dtype=np.float32) + 1e-30)).argmax(axis=1)
            for block in np.array_split(logits, count // 100_000 + 1)
        ]
    )
    return Steps(logits, teacher, np.full(count // EPISODE_STEPS, EPISODE_STEPS))
