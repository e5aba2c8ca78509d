"""An episode that a loader ran twice, to fill its last batch, and whose steps were logged under one name."""

from __future__ import annotations

import math
from typing import Any, Dict, Sequence

_Steps = Sequence[Dict[str, Any]]
_ALIKE = 1e-2  # between logits: the other rows of a batch move their last digits, more so in half precision


def without_repeat(steps: _Steps, begun: Sequence[int]) -> _Steps:
    """Return an episode's `steps`, without their second copy if the episode was run twice.

    `begun` says how many episodes had begun at each step. A policy that is caught in a loop repeats its steps too, but
    then no new batch begins between the two halves.
    """
    half, odd = divmod(len(steps), 2)
    if odd or all(_same(steps[0], step) for step in steps[1:]):
        return steps
    if all(map(_same, steps[::2], steps[1::2])):  # twice in one batch
        return steps[::2]
    if begun[half] > begun[half - 1] and all(map(_same, steps[:half], steps[half:])):
        return steps[:half]
    return steps


def _same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Each batch pads to its own width, so only the unmasked actions count."""
    ours, theirs = (
        [value for value in step.get("logits") or step["probs"] if value is not None] for step in (one, other)
    )
    return (
        one["teacher"] == other["teacher"]
        and len(ours) == len(theirs)
        and all(math.isclose(a, b, rel_tol=_ALIKE, abs_tol=_ALIKE) for a, b in zip(ours, theirs))
    )
