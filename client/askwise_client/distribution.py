"""A policy's output as probabilities, bit for bit the same for one step and for a padded batch."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from askwise_client.errors import InputError

MAX_ACTIONS = 4096  # at one step
FAR_MASK = -1000.0  # from here down, a logit's probability is exactly 0
_EXACT = 1e-9
_ROUNDING = 0.005  # per action: what printing two decimals can lose


class StepError(InputError):
    """A fault in one row of a batch. `row` is its index, so that the caller can name the step.

    Args:
        faulty: For each row, whether it has the fault.
        message: What the fault is.
    """

    def __init__(self, faulty: Any, message: str) -> None:
        super().__init__(message)
        self.row = int(faulty.argmax())


def ordered_sum(values: np.ndarray) -> np.ndarray:
    """Sum each row of `values` from left to right. NumPy's own sum regroups, so padding would change its last bit."""
    if len(values) < 256 or not values.flags.f_contiguous:
        return np.add.accumulate(values, 1)[:, -1:]
    total = values[:, :1].copy()  # the same additions, a column at a time
    for column in range(1, values.shape[1]):
        total[:, 0] += values[:, column]
    return total


def row_maxima(values: np.ndarray) -> np.ndarray:
    """Return the largest of each row of `values`, as a column. The ufunc is quicker than the method for one step."""
    return np.maximum.reduce(values, 1, keepdims=True)


def as_row(values: Any, name: str = "logits") -> np.ndarray:
    """Return one step's `values` as float64, with -inf for None. `name` is what an error calls them."""
    if type(values) is np.ndarray:
        pass
    elif hasattr(values, "detach"):  # a torch tensor, perhaps on a GPU or in half precision
        values = values.detach().cpu().double().numpy()
    elif isinstance(values, (list, tuple)):
        values = [-np.inf if value is None else value for value in values]
    try:
        row = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a list of numbers, with null for a masked action.") from None
    if row.ndim != 1 or not 0 < len(row) <= MAX_ACTIONS:
        raise InputError(f"{name} must be one step's flat list of 1 to {MAX_ACTIONS} numbers, not shape {row.shape}.")
    return row


def with_mask(values: np.ndarray, mask_value: float | None) -> np.ndarray:
    """Return `values` with -inf in place of `mask_value`.

    A mask of -1000 or less also stands for anything lower or within 1% of it, since masks get added and rounded.
    """
    if mask_value is None:
        return values
    return np.where(values <= 0.99 * mask_value if mask_value <= FAR_MASK else values == mask_value, -np.inf, values)


def _checked_maximum(values: np.ndarray, name: str) -> np.ndarray:
    top = row_maxima(values)  # NaN propagates, so this one test finds every fault
    if math.isfinite(top.item()) if len(top) == 1 else np.isfinite(top).all():
        return top
    if (masked := top == -np.inf).any():
        raise StepError(masked, "every action is masked. Leave at least one, such as STOP.")
    raise StepError(~np.isfinite(top), f"the {name} hold NaN or +inf. Mask an action with null or -inf.")


def from_logits(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities and the unmasked actions of float64 `logits`, which have the shape (steps, actions)."""
    weights = np.exp(logits - _checked_maximum(logits, "logits"))
    weights /= ordered_sum(weights)
    return weights, logits > -np.inf


def from_probs(probs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Do as `from_logits` does, from `probs`. A zero is an unlikely action, and only -inf masks one."""
    _checked_maximum(probs, "probs")
    valid = probs > -np.inf
    values = np.where(valid, probs, 0.0)
    mend = "If they are logits or log-probabilities, give them as 'logits'."
    if (negative := (values < 0).any(axis=1)).any():
        raise StepError(negative, f"the probs hold a negative number. {mend}")
    totals = ordered_sum(values)
    errors = np.abs(totals - 1)
    if (far := errors > np.minimum(_ROUNDING * valid.sum(axis=1, keepdims=True), 0.05) + _EXACT).any():
        raise StepError(far, f"the probs sum to {totals[far][0]:.4g}, not 1. {mend}")
    return values / np.where(errors < _EXACT, 1.0, totals), valid
