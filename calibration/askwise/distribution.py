"""A policy's output as probabilities, as the client computes them, with a quick way for one step."""

import math

import numpy as np

from askwise_client.distribution import FAR_MASK as FAR_MASK
from askwise_client.distribution import MAX_ACTIONS as MAX_ACTIONS
from askwise_client.distribution import StepError as StepError
from askwise_client.distribution import as_row as as_row
from askwise_client.distribution import from_logits as from_logits
from askwise_client.distribution import from_probs as from_probs
from askwise_client.distribution import ordered_sum as ordered_sum
from askwise_client.distribution import row_maxima as row_maxima
from askwise_client.distribution import with_mask as with_mask

_MASKED = np.array(-np.inf)


def from_step(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`from_logits` for one row. It makes fewer calls to NumPy, whose overhead is most of a step's cost."""
    top = logits.item(logits.argmax())  # the first NaN, if there is one
    if not math.isfinite(top):
        from_logits(logits[None])  # raises, with the cause
    weights = np.exp(logits - top)
    return weights / np.add.accumulate(weights)[-1, ...], logits > _MASKED
