"""python -m benchmarks.devices: a step on each device that is present, and the decisions that differ from the CPU's.

The bundles are the shipped ones and a generated model. All get made-up observations, one episode at a time as on a
robot, so no simulator is needed. Times are by the clock.
"""

import argparse
import statistics
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from askwise import Gate, InputError, Rollouts, calibrate
from askwise.distribution import as_row
from askwise_policies import DEMO_BUNDLE, HABITAT_BUNDLE, Observation, Policy, load_policy
from askwise_policies.bundles import webgpu
from askwise_policies.bundles.devices import differ, logit_difference
from askwise_policies.bundles.loading import read_manifest
from askwise_policies.bundles.manifest import MANIFEST, Manifest
from askwise_policies.bundles.probes import INSTRUCTIONS, probe_episodes
from askwise_policies.bundles.sessions import Device, import_runtime
from benchmarks.running import run
from benchmarks.speed.timing import duration

_WIDTH = 1024
_BLOCK = 8 * _WIDTH**2  # parameters
_STEPS = 3  # of a made-up episode
_CALIBRATION_STEPS = 500


def write_generated(folder: Path, millions: float) -> int:
    """Residual blocks with random weights, which score each candidate's pose. Gives the number of parameters."""
    rng = np.random.default_rng(0)
    weights, nodes = [], []

    def linear(source: str, name: str, rows: int, columns: int) -> str:
        values = rng.standard_normal((rows, columns), np.float32) / np.float32(rows**0.5)
        weights.append(numpy_helper.from_array(values, f"{name}.weight"))
        nodes.append(helper.make_node("MatMul", [source, f"{name}.weight"], [name]))
        return name

    stream = linear("candidate_poses", "embedded", 4, _WIDTH)
    for block in range(max(1, round(millions * 1e6 / _BLOCK))):
        nodes.append(helper.make_node("Tanh", [linear(stream, f"up{block}", _WIDTH, 4 * _WIDTH)], [f"bent{block}"]))
        change = linear(f"bent{block}", f"down{block}", 4 * _WIDTH, _WIDTH)
        nodes.append(helper.make_node("Add", [stream, change], [f"stream{block}"]))
        stream = f"stream{block}"
    scores = linear(stream, "scores", _WIDTH, 1)
    nodes.append(helper.make_node("Squeeze", [scores, "last_axis"], ["logits"]))
    graph = helper.make_graph(
        nodes,
        "generated",
        [helper.make_tensor_value_info("candidate_poses", TensorProto.FLOAT, ["batch", "candidates", 4])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", "candidates"])],
        [*weights, numpy_helper.from_array(np.array([2], np.int64), "last_axis")],
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), folder / "step.onnx")
    Manifest.model_validate({"step": {"file": "step.onnx"}}).save(folder / MANIFEST)
    return sum(int(np.prod(weight.dims)) for weight in weights)


def _steps(policy: Policy, episodes: list[list[list[Observation]]]) -> Iterator[tuple[np.ndarray, float]]:
    """The logits and the seconds of each step."""
    for batches in episodes:
        for row, instruction in enumerate(INSTRUCTIONS):
            state = policy.reset(instruction)
            for batch in batches:
                start = time.perf_counter()
                logits, state, _ = policy.infer(state, batch[row])
                yield as_row(logits), time.perf_counter() - start


def _gate(rows: list[np.ndarray]) -> Gate:
    """For a policy that is right as often as it thinks. Noise keeps the threshold off these very steps' scores."""
    rng = np.random.default_rng(0)
    logits = np.full((_CALIBRATION_STEPS, max(map(len, rows))), -np.inf)
    for padded, index in zip(logits, rng.integers(len(rows), size=len(logits)), strict=True):
        padded[: len(rows[index])] = rows[index] + rng.normal(0, 0.3, len(rows[index]))
    teacher = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return Gate(calibrate(Rollouts.from_arrays(logits, teacher, np.ones(len(logits), int))))


def _present() -> list[Device]:
    """The CPU first. It says why each of the others is absent."""
    present = []
    for device in get_args(Device)[1:]:
        try:
            load_policy(DEMO_BUNDLE, device)
            present.append(device)
        except InputError as error:
            print(f"Left out: {error}")
    return present


def _compare(name: str, bundle: Path, devices: list[Device], threads: int, draws: int) -> None:
    episodes = [probe_episodes(read_manifest(bundle), _STEPS, seed) for seed in range(draws)]
    reference: list[np.ndarray] = []
    for device in devices:
        logits, seconds = zip(*_steps(load_policy(bundle, device, threads), episodes), strict=True)
        if device == "cpu":
            reference = list(logits)
            gate = _gate(reference)
        pairs = list(zip(reference, logits, strict=True))
        changed = sum(differ(gate.episode().decide(ours), gate.episode().decide(theirs)) for ours, theirs in pairs)
        largest = max(logit_difference(*pair) for pair in pairs)
        times = f"{duration(statistics.median(seconds))} | {duration(max(seconds))}"
        print(f"| {name} | {device} | {times} | {largest:.2g} | {changed} of {len(pairs)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.devices", description=__doc__)
    parser.add_argument("--draws", type=int, default=10, help="of made-up episodes; each gives nine decisions")
    parser.add_argument("--millions", type=float, default=100, help="of parameters in the generated model")
    parser.add_argument("--threads", type=int, default=1, help="for the CPU")
    arguments = parser.parse_args()
    if arguments.draws < 1 or arguments.threads < 1 or not 0 < arguments.millions <= 500:
        parser.error("--draws and --threads must be at least 1, and --millions above 0 and at most 500")
    devices = _present()
    if "webgpu" in devices:
        gpus = ", ".join(webgpu.real_gpus(import_runtime()))
        print(f"WebGPU sees the GPUs {gpus}." if gpus else "WebGPU is on a software driver, so its times mean nothing.")
    print("\n| Bundle | Device | Median step | Slowest step | Largest difference in logits | Decisions that differ |")
    print("|---|---|---|---|---|---|")
    for bundle in (DEMO_BUNDLE, HABITAT_BUNDLE):
        _compare(f"`{bundle.name}`", bundle, devices, arguments.threads, arguments.draws)
    with tempfile.TemporaryDirectory() as folder:
        count = write_generated(Path(folder), arguments.millions)
        name = f"Generated, {count / 1e6:.0f} million parameters"
        _compare(name, Path(folder), devices, arguments.threads, arguments.draws)


if __name__ == "__main__":
    run(main)
