"""The messages between a remote policy and its server, all JSON. docs/remote.md is the reference."""

import base64
import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, NonNegativeInt, StrictFloat
from typing_extensions import NotRequired, TypedDict

from askwise.io import limits
from askwise_policies.bundles.manifest import ImageSpec
from askwise_policies.geometry import Pose
from askwise_policies.observation import Candidate, Observation, View

TOKEN_VARIABLE = "ASKWISE_POLICY_TOKEN"
_Name = Annotated[str, Field(min_length=1, max_length=1000)]


class _Array(TypedDict):
    dtype: Literal["uint8", "uint16", "int32", "int64", "float16", "float32", "float64"]
    shape: list[NonNegativeInt]
    data: str  # base64 of the little-endian values, last axis fastest


def _array(sent: _Array) -> np.ndarray:
    kind, data = np.dtype(sent["dtype"]).newbyteorder("<"), bytearray(base64.b64decode(sent["data"]))
    if len(data) != math.prod(sent["shape"]) * kind.itemsize:
        raise ValueError(f"{len(data)} bytes do not make {sent['dtype']} of shape {sent['shape']}")
    return np.frombuffer(data, kind).reshape(sent["shape"])


_SentArray = Annotated[_Array, AfterValidator(_array)]
_SentPose = Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat], AfterValidator(Pose._make)]


class _Sight(TypedDict, total=False):
    caption: str
    features: _SentArray
    picture: _SentArray


class _Candidate(_Sight):
    id: str
    label: str
    path: tuple[_SentPose, ...]  # required, so that a slip never reads as STOP


class _View(_Sight):
    heading: float
    elevation: float


_SentCandidate = Annotated[_Candidate, AfterValidator(lambda sent: Candidate(**sent))]


class _Observation(TypedDict):
    candidates: tuple[_SentCandidate, ...]
    views: tuple[Annotated[_View, AfterValidator(lambda sent: View(**sent))], ...]
    odometry: _SentPose
    step: int
    previous: NotRequired[_SentCandidate]
    previous_index: int
    rgb: NotRequired[_SentArray]
    depth: NotRequired[_SentArray]


class Signed(BaseModel):
    """Every reply. Keys that this release does not know are passed over."""

    model: _Name
    instance: _Name  # new at each start of the server


class Description(Signed):
    protocol: Literal[1]
    forks: bool
    action_space: _Name | None = None
    provider: _Name = "server"
    precision: _Name | None = None
    training_scenes: tuple[str, ...] = ()
    # These three shape the made-up observations that check and warm up the model.
    images: ImageSpec | None = None
    feature_size: int | None = Field(None, ge=1, le=limits.MAX_FEATURES)
    pad_candidates: int | None = Field(None, ge=1, le=limits.MAX_ACTIONS)


class ResetRequest(BaseModel):
    instructions: list[str]
    release: list[str] = Field(default_factory=list)


class ResetReply(Signed):
    states: list[_Name]


class _Step(TypedDict):
    state: str
    observation: Annotated[_Observation, AfterValidator(lambda sent: Observation(**sent))]


class InferRequest(BaseModel):
    steps: list[_Step]
    release: list[str] = Field(default_factory=list)


class _Result(TypedDict):
    logits: list[StrictFloat | None]
    state: _Name
    candidates: NotRequired[tuple[_SentCandidate, ...] | None]


class InferReply(Signed):
    results: list[_Result]


def _with_arrays(plain: dict[str, Any], **arrays: np.ndarray | None) -> dict[str, Any]:
    for name, array in arrays.items():
        if array is not None:
            values = np.asarray(array)
            data = values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
            plain[name] = {"dtype": values.dtype.name, "shape": values.shape, "data": base64.b64encode(data).decode()}
    return plain


def candidate_json(candidate: Candidate) -> dict[str, Any]:
    path = [[*map(float, pose)] for pose in candidate.path]
    plain = {"id": candidate.id, "label": candidate.label, "path": path, "caption": candidate.caption}
    return _with_arrays(plain, features=candidate.features, picture=candidate.picture)


def observation_json(seen: Observation) -> dict[str, Any]:
    plain = {
        "candidates": [*map(candidate_json, seen.candidates)],
        "views": [
            _with_arrays(
                {"heading": float(view.heading), "elevation": float(view.elevation), "caption": view.caption},
                features=view.features,
                picture=view.picture,
            )
            for view in seen.views
        ],
        "odometry": [*map(float, seen.odometry)],
        "step": int(seen.step),
        "previous_index": int(seen.previous_index),
    }
    if seen.previous:
        plain["previous"] = candidate_json(seen.previous)
    return _with_arrays(plain, rgb=seen.rgb, depth=seen.depth)
