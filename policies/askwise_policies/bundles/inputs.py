"""Observations to batched arrays. Training, export and the runner all use this one conversion."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np

from askwise.errors import InputError
from askwise_policies.bundles.manifest import ImageSpec
from askwise_policies.bundles.tokenizer import Tokenizer
from askwise_policies.geometry import Pose
from askwise_policies.observation import STOP, Candidate, Observation, View

INSTRUCTION_SOURCES = ("instruction_tokens", "instruction_mask", "token_type_ids")
_STILL = Pose()
_CAPTION, _ANGLES, _ODOMETRY = attrgetter("caption"), attrgetter("heading", "elevation"), attrgetter("odometry")
_Reader = Callable[["InputEncoder", Sequence[Any]], Any]


@dataclass(frozen=True)
class InputEncoder:
    """Turns instructions and observations into the arrays that a model reads.

    Attributes:
        tokenizer: Turns text into ids.
        images: The size and the scaling of pictures.
        feature_size: The length of a view's feature vector.
        pad_candidates: The number to which candidates are padded. By default it is the most in the batch.
    """

    tokenizer: Tokenizer | None = None
    images: ImageSpec | None = None
    feature_size: int | None = None
    pad_candidates: int | None = None

    def missing_setting(self, source: str) -> str | None:
        """Return the manifest key that `source` needs and that is not set, if there is one."""
        if source in INSTRUCTION_SOURCES or source.endswith("_tokens"):
            return None if self.tokenizer else "tokenizer"
        if source in ("rgb", "depth") or source.endswith("_images"):
            return None if self.images else "images"
        return "feature_size" if source.endswith("_features") and not self.feature_size else None

    def instructions(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """Return the array of each instruction source for these `texts`."""
        if self.tokenizer is None:
            return {}
        tokens = np.array([self.tokenizer.instruction(text) for text in texts])
        values = (tokens, tokens != self.tokenizer.pad, np.zeros_like(tokens))  # BERT's segments: there is one
        return dict(zip(INSTRUCTION_SOURCES, values, strict=True))

    def observations(self, batch: Sequence[Observation], sources: Iterable[str]) -> dict[str, np.ndarray]:
        """Return the array of each of these `sources` for a `batch` of observations."""
        groups = {
            "candidate": _flatten([seen.candidates for seen in batch], self.pad_candidates),
            "view": _flatten([seen.views for seen in batch], None),
        }
        whole = {"previous": [seen.previous or STOP for seen in batch], "observation": batch}
        arrays: dict[str, np.ndarray] = {}
        for source in sources:
            over, dtype, read = STEP_SOURCES[source]
            if over in whole:
                arrays[source] = np.asarray(read(self, whole[over]), dtype)
                continue
            items, mask = groups[over]
            if not items:
                raise InputError(f"the policy reads {source}, but the observation has no {over}s.")
            values: np.ndarray = np.asarray(read(self, items), dtype)
            if len(items) == mask.size:
                arrays[source] = values.reshape(mask.shape + values.shape[1:])
                continue
            padding = self.tokenizer.pad if self.tokenizer and source.endswith("_tokens") else 0
            arrays[source] = np.full(mask.shape + values.shape[1:], padding, dtype=dtype)
            arrays[source][mask] = values
        return arrays

    def _tokens(self, items: Sequence[Candidate | View]) -> np.ndarray:
        assert self.tokenizer
        return np.concatenate([*map(self.tokenizer.caption, map(_CAPTION, items))]).reshape(len(items), -1)

    def _features(self, item: Candidate | View) -> np.ndarray:
        assert self.feature_size
        if item.features is None and isinstance(item, Candidate) and item.stop:
            return np.zeros(self.feature_size, dtype=np.float32)
        if item.features is None or item.features.shape != (self.feature_size,):
            found = "none" if item.features is None else f"shape {item.features.shape}"
            longer = item.features is not None and item.features.size > self.feature_size
            mend = f" If class logits follow the features in the file, give --feature-size {self.feature_size}."
            raise InputError(
                f"the policy reads {self.feature_size} features a view, but is given {found}.{mend * longer}"
            )
        return item.features

    def _picture(self, picture: np.ndarray | None, what: str) -> np.ndarray:
        from PIL import Image

        assert self.images
        if picture is None:
            raise InputError(f"the policy reads {what}, but the observation has none.")
        size = (self.images.width, self.images.height)
        pixels = np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BILINEAR)) / 255
        return ((pixels - self.images.mean) / self.images.std).transpose(2, 0, 1)

    def _candidate_picture(self, candidate: Candidate) -> np.ndarray:
        assert self.images
        if candidate.stop and candidate.picture is None:
            return np.zeros((3, self.images.height, self.images.width))
        return self._picture(candidate.picture, "the candidates' pictures")

    def _depth(self, seen: Observation) -> np.ndarray:
        from PIL import Image

        assert self.images
        if seen.depth is None:
            raise InputError("the policy reads depth, but the observation has none.")
        scaled = np.clip(np.nan_to_num(seen.depth / self.images.max_depth), 0, 1).astype(np.float32)
        size = (self.images.width, self.images.height)
        # Nearest, since blending depths across an edge invents surfaces.
        return np.asarray(Image.fromarray(scaled).resize(size, Image.Resampling.NEAREST))[None]


def _flatten(rows: Sequence[Sequence[Any]], width: int | None) -> tuple[list[Any], np.ndarray]:
    counts = np.array([len(row) for row in rows])
    if width and counts.max() > width:
        raise InputError(f"a step has {counts.max()} candidates, but the bundle's pad_candidates is {width}.")
    return [*chain.from_iterable(rows)], np.arange(width or counts.max()) < counts[:, None]


def _table(rows: Iterable[Sequence[float]], width: int) -> np.ndarray:
    """np.array is several times slower on tuples."""
    return np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, width)


def _end_poses(_: InputEncoder, candidates: Sequence[Candidate]) -> np.ndarray:
    return _table([candidate.path[-1] if candidate.path else _STILL for candidate in candidates], len(_STILL))


def _present(_: InputEncoder, items: Sequence[Any]) -> np.ndarray:
    return np.ones(len(items), bool)


def _each(read: Callable[[InputEncoder, Any], Any]) -> _Reader:
    return lambda encoder, items: [read(encoder, item) for item in items]


# Source: what it has one entry for, its type, and how the entries are read.
STEP_SOURCES: dict[str, tuple[str, type, _Reader]] = {
    "candidate_mask": ("candidate", np.bool_, _present),
    "candidate_stop": ("candidate", np.bool_, lambda _, candidates: [candidate.stop for candidate in candidates]),
    "candidate_poses": ("candidate", np.float32, _end_poses),
    "candidate_tokens": ("candidate", np.int64, InputEncoder._tokens),
    "candidate_features": ("candidate", np.float32, _each(InputEncoder._features)),
    "candidate_images": ("candidate", np.float32, _each(InputEncoder._candidate_picture)),
    "view_mask": ("view", np.bool_, _present),
    "view_angles": ("view", np.float32, lambda _, views: _table(map(_ANGLES, views), 2)),
    "view_tokens": ("view", np.int64, InputEncoder._tokens),
    "view_features": ("view", np.float32, _each(InputEncoder._features)),
    "view_images": ("view", np.float32, _each(lambda by, view: by._picture(view.picture, "the views' pictures"))),
    "previous_pose": ("previous", np.float32, _end_poses),
    "previous_tokens": ("previous", np.int64, InputEncoder._tokens),
    "previous_features": ("previous", np.float32, _each(InputEncoder._features)),
    "previous_images": ("previous", np.float32, _each(InputEncoder._candidate_picture)),
    "previous_index": ("observation", np.int64, _each(lambda _, seen: seen.previous_index)),
    "odometry": ("observation", np.float32, lambda _, batch: _table(map(_ODOMETRY, batch), len(_STILL))),
    "step": ("observation", np.int64, _each(lambda _, seen: seen.step)),
    "rgb": ("observation", np.float32, _each(lambda by, seen: by._picture(seen.rgb, "an RGB image"))),
    "depth": ("observation", np.float32, _each(InputEncoder._depth)),
}
