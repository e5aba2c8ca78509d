"""TensorRT builds an engine for a range of shapes, which takes far longer than a step may."""

import importlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from askwise.io.files import cannot_write

MOST_CANDIDATES = 64  # and views, unless the manifest pads to a number
NO_PROFILE = "no associated shape profiles"  # ONNX Runtime's words where a profile does not cover a part of the graph
# ONNX Runtime's provider links to libnvinfer.so.10, and a plain `pip install tensorrt` brings a later version.
NEEDS_VERSION = "It needs TensorRT 10, not 11: pip install 'tensorrt-cu13<11', or 'tensorrt-cu12<11' with CUDA 12."

Shapes = Mapping[str, tuple[int, ...]]


class Engine(NamedTuple):
    """Where TensorRT keeps a model's engine, and the shapes that the engine must take.

    Attributes:
        cache: The folder.
        least: The smallest shape of each input whose shape may vary.
        most: The largest.
    """

    cache: Path
    least: Shapes
    most: Shapes

    def options(self, profile: bool) -> dict[str, str]:
        with cannot_write(self.cache):
            self.cache.mkdir(parents=True, exist_ok=True)
        options = {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(self.cache)}
        ends = {"min": self.least, "opt": self.most, "max": self.most} if profile and self.most else {}
        for end, shapes in ends.items():
            listed = (f"{name}:{'x'.join(map(str, shape))}" for name, shape in shapes.items())
            options[f"trt_profile_{end}_shapes"] = ",".join(listed)
        return options


def preload() -> None:
    """Importing pip's TensorRT loads its libraries, which are not on the system's path."""
    with suppress(ImportError):  # it may have been installed with apt
        importlib.import_module("tensorrt_libs")


def cache_home() -> Path:
    """Askwise's folder in the user's cache."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "askwise"


def cache_folder(fingerprint: str, precision: str) -> Path:
    """Return the folder for the engines of the bundle with this `fingerprint`, at this `precision`.

    ONNX Runtime names an engine after the graph and not its weights, so each bundle needs a folder of its own.
    """
    return cache_home() / "tensorrt" / f"{fingerprint.removeprefix('sha256:')[:32]}-{precision}"


def without_tf32() -> bool:
    """ONNX Runtime has no option for it here. TensorRT reads NVIDIA's variable, which the user may have set."""
    return os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0") == "0"
