"""Does a bundle behave as the guarantee needs, and how fast is it?"""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from askwise.distribution import as_row, from_logits
from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise_client.proposals import Ballot
from askwise_policies.bundles.devices import nodes_on_cpu, probe_difference
from askwise_policies.bundles.loading import load_policy, read_manifest
from askwise_policies.bundles.onnx_policy import OnnxPolicy
from askwise_policies.bundles.probes import INSTRUCTIONS, probe_episodes
from askwise_policies.bundles.sessions import Device
from askwise_policies.observation import Observation
from askwise_policies.policy import Policy, scored_candidates
from askwise_policies.proposals.voted import VotedPolicy

_TOLERANCE = 2e-3  # in probability; half precision needs this much
_SERVED_TOLERANCE = 0.05  # a language model's prompt cache moves its log-probabilities


@dataclass(frozen=True)
class BundleCheck:
    """What `check_bundle` found. Times are in milliseconds.

    Attributes:
        fingerprint: The name that ties a calibration to this model.
        provider: What runs the model.
        action_space: The kind of candidates that it takes.
        first_step_ms: The time of the first reset and step, before anything is warm.
        encode_ms: The median time of reading an instruction.
        step_ms: The median time of a step.
        precision: The precision of its arithmetic.
        cpu_step_ms: On a GPU, the median time of the same step on the CPU.
        largest_logit_difference: On a GPU, the most that a logit differed from the CPU's.
        nodes_on_cpu: On a GPU, how many nodes of each operator were left to the CPU.
        proposals_a_step: For a policy that gives proposals, how many.
        unreadable_steps: For such a policy, at how many of the made-up steps the robot would have had to ask.
    """

    fingerprint: str | None
    provider: str
    action_space: str | None
    first_step_ms: float
    encode_ms: float
    step_ms: float
    precision: str | None = None
    cpu_step_ms: float | None = None
    largest_logit_difference: float | None = None
    nodes_on_cpu: dict[str, int] | None = None
    proposals_a_step: int | None = None
    unreadable_steps: int | None = None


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


def _check_agreement(policy: Policy, steps: list[list[Observation]], tolerance: float) -> None:
    """The episodes are run alone, alone again, and as a padded batch. All three must agree."""
    rows = range(len(INSTRUCTIONS))
    with _made_up():
        alone, again = ([_probabilities(policy, [row], steps)[0] for row in rows] for _ in range(2))
        together = _probabilities(policy, rows, steps)
    if (gap := _gap(alone, again)) > tolerance:
        raise InputError(
            f"the same episode gave probabilities {gap:.3g} apart on a second run. "
            "Export in eval mode, without dropout or sampling, and keep an episode's memory in its state."
        )
    if (gap := _gap(alone, together)) > tolerance:
        raise InputError(
            f"probabilities differ by {gap:.3g} between a batch and a single episode, so a calibration "
            "would not fit the robot. Let no padded candidate, and no other row of the batch, affect the logits."
        )


def _count_unreadable(policy: VotedPolicy, steps: list[list[Observation]]) -> int:
    """Proposals may be sampled, so two runs need not agree. What can be checked is that they are readable."""
    faults = []
    with _made_up():
        for row, instruction in enumerate(INSTRUCTIONS):
            state = policy.reset(instruction)
            for batch in steps:
                _, state, ballot = policy.infer(state, batch[row])
                assert isinstance(ballot, Ballot)
                faults.append(ballot.spoiled)
    if all(faults):
        raise InputError(
            f"none of {len(faults)} made-up steps gave a move that could be carried out. At the first, {faults[0]}. "
            "docs/proposals.md lists the forms that a proposal may take."
        )
    return sum(map(bool, faults))


@contextmanager
def _made_up() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"failed on a made-up observation: {error}") from None


def _milliseconds(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def check_bundle(bundle: PathLike, device: Device = "auto", threads: int = 1, repeats: int = 30) -> BundleCheck:
    """Run a bundle on made-up episodes and time it. Raise `InputError` if a calibration could not rely on it.

    Logits must be the same on a second run, and in a padded batch. Proposals must be readable.

    Args:
        bundle: The bundle's folder, or the URL of its server.
        device: What runs the model.
        threads: The CPU threads that the model may use.
        repeats: How often a step is timed.
    """
    policy, manifest = load_policy(bundle, device, threads), read_manifest(bundle)
    steps = probe_episodes(manifest)
    if manifest.language_model or isinstance(policy, VotedPolicy):  # each call may cost seconds, and money
        repeats = min(repeats, 3)
    try:
        with _made_up():
            first = _milliseconds(lambda: policy.infer(policy.reset(INSTRUCTIONS[0]), steps[0][0]), 1)
        if isinstance(policy, VotedPolicy):
            unreadable = _count_unreadable(policy, steps)
        else:
            _check_agreement(policy, steps, _SERVED_TOLERANCE if manifest.language_model else _TOLERANCE)
    except InputError as error:
        raise InputError(f"{bundle}: {error}") from None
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
    if isinstance(policy, VotedPolicy):
        return replace(found, proposals_a_step=policy.counting.samples, unreadable_steps=unreadable)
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
