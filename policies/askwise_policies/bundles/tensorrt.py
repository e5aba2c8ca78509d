"""TensorRT builds an engine for a range of shapes, which takes far longer than a step may."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from askwise.io.files import cannot_write

MOST_CANDIDATES = 64  # and views, unless the manifest pads to a number
NO_PROFILE = "no associated shape profiles"  # ONNX Runtime's words where a profile does not cover a part of the graph

Shapes = Mapping[str, tuple[int, ...]]


class Engine(NamedTuple):
    cache: Path
    least: Shapes  # of the inputs whose shape may vary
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


def cache_folder(fingerprint: str, precision: str) -> Path:
    """ONNX Runtime names an engine after the graph and not its weights, so each bundle needs a folder of its own."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home / "askwise" / "tensorrt" / f"{fingerprint.removeprefix('sha256:')[:32]}-{precision}"


def without_tf32() -> bool:
    """ONNX Runtime has no option for it here. TensorRT reads NVIDIA's variable, which the user may have set."""
    return os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0") == "0"
