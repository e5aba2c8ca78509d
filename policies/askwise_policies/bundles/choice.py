"""What `device auto` runs a bundle on: CUDA if it starts, else the quicker of WebGPU and the CPU."""

import hashlib
import json
import math
import statistics
import time
from contextlib import ExitStack, suppress
from importlib import metadata
from pathlib import Path

from filelock import FileLock

from askwise.errors import InputError, warn
from askwise_policies.bundles import webgpu
from askwise_policies.bundles.devices import probe_difference
from askwise_policies.bundles.manifest import Manifest, fingerprint
from askwise_policies.bundles.onnx_policy import OnnxPolicy
from askwise_policies.bundles.probes import INSTRUCTIONS, probe_episodes
from askwise_policies.bundles.sessions import import_runtime
from askwise_policies.bundles.tensorrt import cache_home
from askwise_policies.observation import Observation

_ROUNDS = 9
_MOST_TIME = 0.8  # of the CPU's; a smaller gain could be noise, and is not worth other logits
_TOLERANCE, _HALF_TOLERANCE = 1e-3, 0.05  # in logits, at full and at lower precision


def automatic(bundle: Path, manifest: Manifest, threads: int) -> OnnxPolicy:
    """Load a `bundle` that has this `manifest` on the device that suits it, with these CPU `threads`.

    A calibration names its provider, so the choice must not change from one run or worker to the next. It is
    therefore timed once, and kept in the cache folder.
    """
    policy = OnnxPolicy(bundle, manifest, "auto", threads)
    if policy.sessions[0].device != "cpu":
        return policy
    try:
        gpus = webgpu.real_gpus(import_runtime())
        return _with_gpus(policy, bundle, manifest, threads, gpus) if gpus else policy
    except InputError as error:
        warn(f"device auto is using the CPU, because {error}", "cpu_fallback")
        return policy


def _with_gpus(on_cpu: OnnxPolicy, bundle: Path, manifest: Manifest, threads: int, gpus: list[str]) -> OnnxPolicy:
    versions = [import_runtime().__version__, metadata.version("onnxruntime-ep-webgpu")]
    key = hashlib.sha256(json.dumps([fingerprint(bundle), threads, gpus, versions]).encode()).hexdigest()
    kept = cache_home() / "devices" / key[:32]
    with ExitStack() as stack:
        chosen = b""
        with suppress(OSError):  # without a cache folder, every load times the two
            kept.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(kept.with_suffix(".lock")))
            chosen = kept.read_bytes()
        if chosen == b"cpu":
            return on_cpu
        on_gpu = OnnxPolicy(bundle, manifest, "webgpu", threads)
        steps = probe_episodes(manifest)
        if not chosen:
            gpu_seconds, cpu_seconds = _step_seconds([on_gpu, on_cpu], steps[0][0])
            chosen = b"webgpu" if gpu_seconds < _MOST_TIME * cpu_seconds else b"cpu"
            with suppress(OSError):
                kept.write_bytes(chosen)
    if chosen != b"webgpu":
        return on_cpu
    # This is checked at every load, since the driver may have changed.
    difference = probe_difference(on_gpu, on_cpu, steps)
    if difference > (_TOLERANCE if on_cpu.precision == "fp32" else _HALF_TOLERANCE):
        size = f"up to {difference:.3g} away from" if math.isfinite(difference) else "unlike"
        raise InputError(f"WebGPU gave logits {size} the CPU's. Check the GPU's driver.")
    return on_gpu


def _step_seconds(policies: list[OnnxPolicy], seen: Observation) -> list[float]:
    """The median time of one episode's step on each, taken in turns. The first round compiles shaders."""
    states = [policy.reset(INSTRUCTIONS[0]) for policy in policies]
    times: list[list[float]] = [[] for _ in policies]
    for _ in range(1 + _ROUNDS):
        for policy, state, taken in zip(policies, states, times, strict=True):
            start = time.perf_counter()
            policy.infer(state, seen)
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) for taken in times]
