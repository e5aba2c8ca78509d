"""Observations and candidates as JSON, and the rest that a server and its clients share. See docs/remote.md."""

from __future__ import annotations

import base64
import ipaddress
import math
import os
from typing import Any

import numpy as np

from askwise_client.errors import InputError
from askwise_client.observation import Candidate, Observation, Pose, View

TOKEN_VARIABLE = "ASKWISE_POLICY_TOKEN"
MAX_MESSAGE = 1 << 30  # bytes; a batch of panoramas fits
_DTYPES = ("uint8", "uint16", "int32", "int64", "float16", "float32", "float64")
_NUMBER = (int, float)
_KINDS: dict[Any, str] = {str: "a text", int: "a whole number", list: "a list", dict: "an object", _NUMBER: "a number"}


def read_secret(variable: str) -> str:
    """Return the token or key in this environment `variable`, or "" if it is not set."""
    secret = os.environ.get(variable, "").strip()
    if not (secret.isascii() and secret.isprintable()):
        raise InputError(f"${variable} holds characters that cannot be sent in an HTTP header.")
    return secret


def is_loopback(host: str) -> bool:
    """Whether this `host` name or address is the loopback interface."""
    try:
        return host in ("localhost", "127.0.0.1") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _with_arrays(plain: dict[str, Any], **arrays: np.ndarray | None) -> dict[str, Any]:
    for name, array in arrays.items():
        if array is not None:
            values = np.asarray(array)
            data = values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
            plain[name] = {"dtype": values.dtype.name, "shape": values.shape, "data": base64.b64encode(data).decode()}
    return plain


def candidate_json(candidate: Candidate) -> dict[str, Any]:
    """Return a `candidate` as the protocol sends it."""
    path = [[*map(float, pose)] for pose in candidate.path]
    plain = {"id": candidate.id, "label": candidate.label, "path": path, "caption": candidate.caption}
    return _with_arrays(plain, features=candidate.features, picture=candidate.picture)


def _view_json(view: View) -> dict[str, Any]:
    plain = {"heading": float(view.heading), "elevation": float(view.elevation), "caption": view.caption}
    return _with_arrays(plain, features=view.features, picture=view.picture)


def observation_json(seen: Observation) -> dict[str, Any]:
    """Return the observation `seen` as the protocol sends it."""
    plain = {
        "candidates": [*map(candidate_json, seen.candidates)],
        "views": [*map(_view_json, seen.views)],
        "odometry": [*map(float, seen.odometry)],
        "step": int(seen.step),
        "previous_index": int(seen.previous_index),
    }
    if seen.previous:
        plain["previous"] = candidate_json(seen.previous)
    return _with_arrays(plain, rgb=seen.rgb, depth=seen.depth)


# The readers below raise ValueError, which names the key at fault.


def member(sent: Any, key: str, kind: Any, default: Any = None) -> Any:
    """Return the value of `key` in the object `sent`, as this `kind`. With no `default`, it is required."""
    if not isinstance(sent, dict):
        raise ValueError(f"what holds {key!r} must be an object.")
    value = sent.get(key, default)
    if value is None:
        raise ValueError(f"{key}: is missing, and is required.")
    if not isinstance(value, kind):
        raise ValueError(f"{key}: must be {_KINDS[kind]}.")
    return value


def texts(sent: Any, key: str, default: list[str] | None = None) -> list[str]:
    """Return the list of texts at `key` in the object `sent`. With no `default`, it is required."""
    values: list[str] = member(sent, key, list, default)
    if not all(isinstance(value, str) for value in values):
        raise ValueError(f"{key}: must be a list of texts.")
    return values


def _array(holder: dict[str, Any], key: str) -> np.ndarray | None:
    sent = holder.get(key)
    if sent is None:
        return None
    name, shape = member(sent, "dtype", str), member(sent, "shape", list)
    if name not in _DTYPES or not all(type(side) is int and side >= 0 for side in shape):
        raise ValueError(f"{key}: an array has a shape of whole numbers, and a dtype among {', '.join(_DTYPES)}.")
    kind = np.dtype(name).newbyteorder("<")
    data = bytearray(base64.b64decode(member(sent, "data", str)))
    if len(data) != math.prod(shape) * kind.itemsize:
        raise ValueError(f"{key}: {len(data)} bytes do not make {name} of shape {shape}.")
    return np.frombuffer(data, kind).reshape(shape)


def _pose(sent: Any) -> Pose:
    try:
        if len(sent) == 4 and all(map(math.isfinite, sent)):
            return Pose._make(map(float, sent))
    except (TypeError, OverflowError):
        pass
    raise ValueError("a pose must be four finite numbers: x, y, z and yaw.")


def candidate_from_json(sent: Any) -> Candidate:
    """Read a candidate from the JSON that was `sent`."""
    path = tuple(map(_pose, member(sent, "path", list)))  # required, so that a slip never reads as STOP
    return Candidate(member(sent, "id", str), member(sent, "label", str), path, *_sight(sent))


def _view(sent: Any) -> View:
    return View(member(sent, "heading", _NUMBER), member(sent, "elevation", _NUMBER), *_sight(sent))


def _sight(sent: dict[str, Any]) -> tuple[str, np.ndarray | None, np.ndarray | None]:
    return member(sent, "caption", str, ""), _array(sent, "features"), _array(sent, "picture")


def observation_from_json(sent: Any) -> Observation:
    """Read an observation from the JSON that was `sent`."""
    return Observation(
        candidates=tuple(map(candidate_from_json, member(sent, "candidates", list))),
        views=tuple(map(_view, member(sent, "views", list))),
        odometry=_pose(member(sent, "odometry", list)),
        step=member(sent, "step", int),
        previous=candidate_from_json(sent["previous"]) if "previous" in sent else None,
        previous_index=member(sent, "previous_index", int),
        rgb=_array(sent, "rgb"),
        depth=_array(sent, "depth"),
    )
