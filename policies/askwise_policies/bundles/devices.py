"""How a bundle on a GPU differs from the same bundle on the CPU."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from askwise.conformal.asking.gate import Decision, Gate
from askwise.distribution import as_row
from askwise.io.files import PathLike
from askwise.rollouts.data import Rollouts
from askwise_policies.bundles.manifest import Manifest
from askwise_policies.bundles.onnx_policy import OnnxPolicy
from askwise_policies.bundles.probes import INSTRUCTIONS, probe_episodes
from askwise_policies.bundles.sessions import Device
from askwise_policies.observation import Observation
from askwise_policies.policy import Policy


@dataclass(frozen=True)
class Changes:
    """How many decisions a device changes. One has changed if its set, its best action or whether it asks has.

    Attributes:
        decisions: How many were compared.
        changed: How many of those changed.
        largest_logit_difference: The most that a logit differed.
    """

    decisions: int
    changed: int
    largest_logit_difference: float


def logit_difference(one: object, other: object) -> float:
    """Return the largest difference between the logits `one` and `other`. It is infinite if their masks differ."""
    ours, theirs = as_row(one), as_row(other)
    if ours.shape != theirs.shape:
        return np.inf
    differ = ours != theirs
    return float(np.nan_to_num(np.abs(ours[differ] - theirs[differ]), nan=np.inf, posinf=np.inf).max(initial=0.0))


def differ(one: Decision, other: Decision) -> bool:
    """Whether the decisions `one` and `other` differ in their set, their best action or whether they ask."""
    return (one.ask, one.best, {*one.actions}) != (other.ask, other.best, {*other.actions})


def _probe_logits(policy: Policy, steps: list[list[Observation]]) -> Iterator[object]:
    for row, instruction in enumerate(INSTRUCTIONS):
        state = policy.reset(instruction)
        for batch in steps:
            logits, state, _ = policy.infer(state, batch[row])
            yield logits


def probe_difference(one: Policy, other: Policy, steps: list[list[Observation]]) -> float:
    """Return the largest difference in logits between the policies `one` and `other` over made-up `steps`."""
    return max(map(logit_difference, _probe_logits(one, steps), _probe_logits(other, steps)))


def nodes_on_cpu(bundle: PathLike, manifest: Manifest, device: Device) -> dict[str, int]:
    """Count, for each operator, the nodes of a `bundle` with this `manifest` that `device` leaves to the CPU."""
    with tempfile.TemporaryDirectory() as folder:
        policy = OnnxPolicy(Path(bundle), manifest, device, trace=Path(folder))
        policy.infer(policy.reset(INSTRUCTIONS[0]), probe_episodes(manifest)[0][0])
        return dict(Counter(operator for session in policy.sessions for operator in session.traced_on_cpu()))


def within_reach(gate: Gate, pieces: Iterable[Rollouts], difference: float) -> Changes:
    """Count the decisions of `gate`, in these `pieces` of rollouts, that a `difference` in logits could change.

    Rollouts hold no observations to run again. So each step's logits are moved by `difference`, once towards its best
    action and once away, and the step counts if either changes the decision.
    """
    decisions = changed = 0
    for piece in pieces:
        with np.errstate(divide="ignore"):
            rows = np.where(piece.valid, np.maximum(np.log(piece.probabilities), -1e3), -np.inf)
        lean = np.where(np.arange(rows.shape[1]) == rows.argmax(1)[:, None], 1, -1) * min(difference, 1e3)
        for start, length in zip(piece.starts, piece.lengths, strict=True):
            episodes = [gate.episode() for _ in range(3)]
            for row in range(start, start + length):
                plain, *moved = (
                    one.decide(rows[row] + way * lean[row]) for way, one in zip((0, 1, -1), episodes, strict=True)
                )
                changed += any(differ(plain, one) for one in moved)
        decisions += len(rows)
    return Changes(decisions, changed, difference)
