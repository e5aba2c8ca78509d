"""Made-up observations that fit a manifest, to trace, check and warm up a model without a world."""

import math
from collections.abc import Sequence

import numpy as np

from askwise_policies.bundles.manifest import Manifest
from askwise_policies.geometry import Pose
from askwise_policies.observation import STOP, Candidate, Observation, View, describe_move

INSTRUCTIONS = ("Turn left, walk past the table and stop by the door.", "Go to the kitchen.", "Wait.")
_CAPTIONS = ("a table and a chair", "door to kitchen", "a hallway with a white wall", "")
_VLN_CE_ACTIONS = 4


def probe_episodes(manifest: Manifest, steps: int = 3, seed: int = 0) -> list[list[Observation]]:
    """Return made-up episodes: for each step, one observation for each of the `INSTRUCTIONS`.

    Args:
        manifest: Says what an observation must hold. The number of candidates varies where it allows that.
        steps: The length of the episodes.
        seed: Seeds the poses, features and pictures.
    """
    rng = np.random.default_rng(seed)
    batches: list[list[Observation]] = []
    for step in range(steps):
        counts = [_VLN_CE_ACTIONS if manifest.action_space == "vln-ce" else count + step for count in (5, 2, 4)]
        earlier: Sequence[Observation | None] = batches[-1] if batches else [None] * len(counts)
        batches.append([
            _observation(manifest, min(count, manifest.pad_candidates or count), step, before, rng)
            for count, before in zip(counts, earlier, strict=True)
        ])  # fmt: skip
    return batches


def extreme_observations(manifest: Manifest, most: int) -> list[Observation]:
    """Return two observations that fit `manifest`: with the fewest candidates and views, and with the `most`."""
    fixed = _VLN_CE_ACTIONS if manifest.action_space == "vln-ce" else manifest.pad_candidates
    return [_observation(manifest, fixed or count, 0, None, np.random.default_rng(0), count) for count in (1, most)]


def _observation(
    manifest: Manifest, count: int, step: int, before: Observation | None, rng: np.random.Generator, views: int = 8
) -> Observation:
    size = (manifest.images.height, manifest.images.width) if manifest.images else None

    def features() -> np.ndarray | None:
        return rng.random(manifest.feature_size, dtype=np.float32) if manifest.feature_size else None

    def picture() -> np.ndarray | None:
        return rng.integers(256, size=(*size, 3), dtype=np.uint8) if size else None

    def pose() -> Pose:
        yaw, reach = rng.uniform(-math.pi, math.pi), rng.uniform(1, 3)
        return Pose(reach * math.cos(yaw), reach * math.sin(yaw), 0.0, yaw)

    moves = [pose() for _ in range(count - 1)]
    candidates = [
        Candidate(f"move{index}", describe_move(move), (move,), _CAPTIONS[index % 4], features(), picture())
        for index, move in enumerate(moves)
    ]
    return Observation(
        candidates=(*candidates, STOP),
        views=tuple(
            View(index * math.pi / 4 - math.pi, 0.0, _CAPTIONS[index % 4], features(), picture())
            for index in range(views)
        ),
        odometry=pose() if before else Pose(),
        step=step,
        previous=before.candidates[0] if before else None,
        previous_index=0 if before else -1,
        rgb=picture(),
        depth=rng.uniform(0.5, 5, size).astype(np.float32) if size else None,
    )
