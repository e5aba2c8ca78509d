"""Does a bundle behave as the guarantee needs, and how fast is it?"""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from askwise.distribution import as_row, from_logits
from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise_policies.bundles.devices import nodes_on_cpu, probe_difference
from askwise_policies.bundles.loading import load_policy, read_manifest
from askwise_policies.bundles.onnx_policy import OnnxPolicy
from askwise_policies.bundles.probes import INSTRUCTIONS, probe_episodes
from askwise_policies.bundles.sessions import Device
from askwise_policies.observation import Observation
from askwise_policies.policy import Policy, scored_candidates

_TOLERANCE = 2e-3  # in probability; half precision needs this much
_SERVED_TOLERANCE = 0.05  # a language model's prompt cache moves its log-probabilities


@dataclass(frozen=True)
class BundleCheck:
    fingerprint: str | None
    provider: str
    action_space: str | None
    first_step_ms: float
    encode_ms: float  # the medians of warm runs
    step_ms: float
    precision: str | None = None
    cpu_step_ms: float | None = None  # these three compare a GPU with the CPU
    largest_logit_difference: float | None = None
    nodes_on_cpu: dict[str, int] | None = None  # by operator


def _probabilities(policy: Policy, rows: Sequence[int], steps: list[list[Observation]]) -> list[list[np.ndarray]]:
    """By episode and step, with the probe episodes `rows` run as one batch."""
    states = policy.reset_batch([INSTRUCTIONS[row] for row in rows])
    episodes: list[list[np.ndarray]] = [[] for _ in rows]
    for batch in steps:
        observations = [batch[row] for row in rows]
        results = policy.infer_batch(states, observations)
        states = [result.state for result in results]
        for episode, result, seen in zip(episodes, results, observations, strict=True):
            scored_candidates(result, seen)
            episode.append(from_logits(as_row(result.logits)[None])[0][0])
    return episodes


def _gap(ones: list[list[np.ndarray]], others: list[list[np.ndarray]]) -> float:
    pairs = (pair for one, other in zip(ones, others, strict=True) for pair in zip(one, other, strict=True))
    return max(float(np.abs(a - b).max()) if a.shape == b.shape else 1.0 for a, b in pairs)


def _milliseconds(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def check_bundle(bundle: PathLike, device: Device = "auto", threads: int = 1, repeats: int = 30) -> BundleCheck:
    """Run made-up episodes alone, again, and as a padded batch; all three must agree."""
    policy, manifest = load_policy(bundle, device, threads), read_manifest(bundle)
    steps, rows, tolerance = probe_episodes(manifest), range(len(INSTRUCTIONS)), _TOLERANCE
    if manifest.language_model:  # each call may cost seconds, and money
        tolerance, repeats = _SERVED_TOLERANCE, min(repeats, 3)
    try:
        first = _milliseconds(lambda: policy.infer(policy.reset(INSTRUCTIONS[0]), steps[0][0]), 1)
        alone, again = ([_probabilities(policy, [row], steps)[0] for row in rows] for _ in range(2))
        together = _probabilities(policy, rows, steps)
    except InputError as error:
        raise InputError(f"{bundle}: failed on a made-up observation: {error}") from None
    if (gap := _gap(alone, again)) > tolerance:
        raise InputError(
            f"{bundle}: the same episode gave probabilities {gap:.3g} apart on a second run. "
            "Export in eval mode, without dropout or sampling, and keep an episode's memory in its state."
        )
    if (gap := _gap(alone, together)) > tolerance:
        raise InputError(
            f"{bundle}: probabilities differ by {gap:.3g} between a batch and a single episode, so a calibration "
            "would not fit the robot. Let no padded candidate, and no other row of the batch, affect the logits."
        )
    state = policy.reset(INSTRUCTIONS[0])
    found = BundleCheck(
        policy.fingerprint,
        policy.provider,
        policy.action_space,
        first,
        _milliseconds(lambda: policy.reset(INSTRUCTIONS[0]), repeats),
        _milliseconds(lambda: policy.infer(state, steps[0][0]), repeats),
        policy.precision,
    )
    if manifest.step:
        compared = policy.provider != "CPUExecutionProvider"
    else:  # a server chooses its own device, and only its code knows what a policy does with `auto`
        compared = bool(manifest.entry_point) and device not in ("auto", "cpu")
    if not compared:
        return found
    reference = load_policy(bundle, "cpu", threads)
    start = reference.reset(INSTRUCTIONS[0])
    on_cpu = nodes_on_cpu(bundle, manifest, policy.sessions[0].device) if isinstance(policy, OnnxPolicy) else None
    return replace(
        found,
        cpu_step_ms=_milliseconds(lambda: reference.infer(start, steps[0][0]), repeats),
        largest_logit_difference=probe_difference(policy, reference, steps),
        nodes_on_cpu=on_cpu,
    )
