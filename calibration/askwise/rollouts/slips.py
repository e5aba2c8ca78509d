"""Noticing mistakes in how logits and teachers were logged, which would make a guarantee false without any error."""

import math

import numpy as np

from askwise.distribution import FAR_MASK
from askwise.errors import Cautions, warn

_CELLS = 1 << 16  # of the first steps, which show all but a rare mask
_FEWEST = 5  # steps that show a pattern
_LOOKS = (16, 128)  # a gate judges its logits after so many steps
_DECLARE = "or declare it as the mask value (--mask-value, mask_value=)"


class Slips:
    """Keeps the first steps as they were given, with -inf for what is masked, and judges them on request."""

    def __init__(self) -> None:
        self._kept: list[tuple[np.ndarray, ...]] = []
        self._cells = 0
        self.earlier: list[Slips] = []  # of the files that were read before this one
        self.mask: float | None = None  # a logit so low that its probability is exactly 0
        self.pairs = self.lists = 0  # teachers given as [0, 1] or [1, 0] for two actions, and as any list

    def add(self, values: np.ndarray, right: np.ndarray, are_logits: np.ndarray) -> None:
        """Keep these steps, unless it has enough already."""
        if (rows := math.ceil((_CELLS - self._cells) / values.shape[1])) > 0:
            self._kept.append((values[:rows].astype(float), right[:rows].copy(), are_logits[:rows].copy()))
            self._cells += self._kept[-1][0].size

    def look_for_mask(self, logits: np.ndarray, probabilities: np.ndarray, valid: np.ndarray) -> None:
        """Note a logit so low that it probably stands for a masked action."""
        if self.mask is None and np.count_nonzero(probabilities > 0) < np.count_nonzero(valid):
            lowest = float(logits[valid & (probabilities == 0)].min())
            self.mask = lowest if lowest <= FAR_MASK else None

    def cautions(self) -> Cautions:
        """A warning for each kind of mistake that was found. Each file is judged by itself."""
        each = (caution for slips in (*self.earlier, self) for caution in slips._own_cautions())
        return Cautions({getattr(caution, "code", ""): caution for caution in each}.values())

    def _own_cautions(self) -> Cautions:
        found = Cautions()
        if self.mask is not None:
            found.add(
                f"some logits are {self.mask:g}, which looks like a mask. Only null and -inf mask an action, so these "
                f"can enter a set and be driven to. Give null or -inf, {_DECLARE}.",
                "finite_mask",
            )
        if self.pairs >= _FEWEST and self.pairs == self.lists:
            found.add(
                "every 'teacher' list is [0, 1] or [1, 0], which looks one-hot and is read as both actions being "
                "right. Give the index of the right action.",
                "one_hot_teacher",
            )
        if not self._kept:
            return found
        width = max(part[0].shape[1] for part in self._kept)
        values, right = (
            np.vstack([np.pad(one, ((0, 0), (0, width - one.shape[1])), constant_values=fill) for one in parts])
            for parts, fill in zip(zip(*self._kept, strict=True), (-np.inf, False), strict=False)
        )
        if _probabilities(values[np.concatenate([part[2] for part in self._kept])]):
            found.add(
                "the 'logits' lie between 0 and 1 and add up to 1, so they look like probabilities. Their softmax is "
                "far flatter than the policy's, and a threshold from it does not cover real logits. Give them as "
                "'probs', or give the scores from before the softmax.",
                "probabilities_as_logits",
            )
        if (pad := _padding(values, right)) is not None and pad > FAR_MASK:
            found.add(
                f"many steps end in a run of {pad:g}, which looks like padding and is read as real actions. Cut each "
                f"step to its own actions, pad with null or -inf, {_DECLARE}.",
                "padded_logits",
            )
        if _counts_from_one(values, right):
            found.add(
                "'teacher' is never 0, and is mostly one more than the policy's best action, so it seems to count "
                "from 1. Indices count from 0: subtract 1.",
                "one_based_teacher",
            )
        return found


class LogitWatch:
    """Warns of slips in the first steps that a gate decides. Later steps then cost nothing."""

    def __init__(self) -> None:
        self._slips, self._steps = Slips(), 0
        self._said: set[str] = set()

    def sees(self, given: np.ndarray, probabilities: np.ndarray, valid: np.ndarray, are_logits: bool) -> bool:
        """Take one step, as a batch of one. Returns whether it wants more."""
        slips, self._steps = self._slips, self._steps + 1
        slips.add(given, np.zeros(given.shape, bool), np.array([are_logits]))
        slips.look_for_mask(given, probabilities, valid)
        if self._steps in _LOOKS or (slips.mask is not None and "finite_mask" not in self._said):
            for caution in slips.cautions():
                if (code := getattr(caution, "code", "")) not in self._said:
                    self._said.add(code)
                    warn(caution)
        return self._steps < _LOOKS[-1]


def _probabilities(values: np.ndarray) -> bool:
    valid = values > -np.inf
    given = np.where(valid, values, 0.0)[valid.sum(axis=1) > 1]
    if len(given) < _FEWEST or given.min() < 0 or given.max() > 1 or not (given % 1).any():
        return False
    totals = given.sum(axis=1)
    return bool(totals.max() < 1.05 and np.median(totals) > 0.9)


def _padding(values: np.ndarray, right: np.ndarray) -> float | None:
    """The value that ends steps in runs of varying length, is rare before those, and is never the teacher's."""
    valid = values > -np.inf
    lasts = values[np.arange(len(values)), valid.shape[1] - 1 - valid[:, ::-1].argmax(axis=1)]
    kinds, counts = np.unique(lasts, return_counts=True)
    pad = float(kinds[counts.argmax()])
    trailing = np.logical_and.accumulate(((values == pad) | ~valid)[:, ::-1], axis=1)[:, ::-1] & valid
    runs, before = trailing.sum(axis=1), valid & ~trailing
    padded = int(np.count_nonzero(runs))
    if padded < max(_FEWEST, 0.02 * len(runs)) or runs.min() == runs.max() or len(np.unique(values[before])) < 10:
        return None
    rare = (values[before] == pad).mean() < 0.1 * padded / len(runs)
    never_right = (right & trailing).any(axis=1).sum() <= 0.01 * padded
    if not (rare and never_right) or _completes_log_probabilities(values[runs > 0], pad):
        return None
    if runs.max() > 1:
        return pad
    # A STOP whose logit depends only on the step looks like padding by one. But padding fills steps to the full width,
    # the last logits of the other steps are then all different, and a teacher shows that it is never right.
    widths, others = valid.sum(axis=1), lasts[runs == 0]
    fills = (widths[runs > 0] == widths.max()).all()
    return pad if fills and len(np.unique(others)) > len(others) / 2 and right.any() else None


def _completes_log_probabilities(values: np.ndarray, pad: float) -> bool:
    """Whether each step's probabilities add up to 1 only with `pad`, as when several candidates got no vote."""
    share = math.exp(min(pad, 0.0))
    return share > 1e-6 and bool((np.abs(np.logaddexp.reduce(values, axis=1)) < share / 10).all())


def _counts_from_one(values: np.ndarray, right: np.ndarray) -> bool:
    best, rows = values.argmax(axis=1), np.arange(len(values))
    own, shifted = right[rows, best].sum(), np.pad(right, ((0, 0), (0, 1)))[rows, best + 1].sum()
    varied = len(np.unique(best)) > 1
    return bool(varied and not right[:, 0].any() and shifted - own > 3 * math.sqrt(shifted + own))
