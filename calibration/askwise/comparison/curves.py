"""Thresholds and measures for many weightings of the same routes, each from one pass over the scores."""

from typing import NamedTuple

import numpy as np

from askwise.conformal.asking.gate import Gate
from askwise.conformal.asking.rules import Situation
from askwise.conformal.guarantee import Unit
from askwise.conformal.quantile import confident_rank
from askwise.conformal.scores import Scorer, episode_maxima, teacher_scores
from askwise.conformal.units import one_of_each
from askwise.rollouts.data import Rollouts, Span

_CELLS = 1 << 22  # routes times thresholds that are held at once


class Method(NamedTuple):
    """How a threshold is found. The fields are `calibrate`'s arguments."""

    scorer: Scorer
    alpha: float
    unit: Unit
    span: Span
    delta: float | None
    seed: int


def thresholds(method: Method, rollouts: Rollouts, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`calibrate`'s threshold for each row of `weights`, which says how many times each group counts.

    `groups` numbers each episode's route, or with unit scene its building.
    """
    scores = np.where(rollouts.in_span(method.span), method.scorer.of_teacher(rollouts)[0], -np.inf)
    if method.unit == "step":
        groups = groups.repeat(rollouts.lengths)
    else:
        scores = episode_maxima(scores, rollouts)
    kept = np.flatnonzero(scores > -np.inf)
    if method.delta:
        kept = kept[one_of_each(groups[kept], method.seed)]
    kept = kept[scores[kept].argsort(kind="stable")]
    scores, groups = np.append(scores[kept], np.inf), groups[kept]
    shares = 1 / np.bincount(groups)[groups] if method.unit in ("route", "scene") else 1.0
    found = np.empty(len(weights))
    for row, counts in enumerate(weights):
        below = np.cumsum(counts[groups] * shares, dtype=float)
        if method.delta:
            rank: float = confident_rank(round(below[-1]), method.alpha, method.delta)
        else:
            rank = (below[-1] + 1) * (1 - method.alpha)
        found[row] = scores[np.searchsorted(below, rank - 1e-7)]
    return found


class _Count(NamedTuple):
    """A sum over a group's steps or episodes, which grows by `gains` as the threshold reaches each of `scores`."""

    scores: np.ndarray
    groups: np.ndarray
    gains: np.ndarray | None = None  # 1 each

    def totals(self, at: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each threshold in `at`, the sum over the groups by its own row of `weights`."""
        count, found = weights.shape[1], np.empty(len(at))
        at = np.minimum(at, np.finfo(float).max)  # no set holds a masked action
        for rows in np.array_split(at.argsort(), min(len(at) * count // _CELLS + 1, len(at))):
            cells = np.searchsorted(at[rows], self.scores) * count + self.groups
            gained = np.bincount(cells, self.gains, (len(rows) + 1) * count).reshape(-1, count)
            found[rows] = (gained[:-1].cumsum(axis=0) * weights[rows]).sum(axis=1)
        return found


def measures(
    gate: Gate, rollouts: Rollouts, scores: np.ndarray, groups: np.ndarray, at: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """`evaluate`'s measures for each threshold in `at`, with the groups counted as its row of `weights` says."""
    step_groups = groups.repeat(rollouts.lengths)
    labelled = rollouts.labelled & rollouts.in_span(gate.calibration.span)
    labels = np.add.reduceat(labelled.astype(float), rollouts.starts)
    taught = np.where(labelled, teacher_scores(scores, rollouts), -np.inf)
    rising = np.sort(scores, axis=1)

    def fixed(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
        return np.asarray(weights @ np.bincount(owners, values, weights.shape[1]))

    def reached(values: np.ndarray, owners: np.ndarray, gains: np.ndarray | None = None) -> np.ndarray:
        return _Count(values, owners, gains).totals(at, weights)

    episodes, steps = fixed(np.ones(len(groups)), groups), fixed(rollouts.lengths, groups)
    scored = fixed(labels > 0, groups)
    scored[scored == 0] = np.nan
    covered_episodes = reached(episode_maxima(taught, rollouts)[labels > 0], groups[labels > 0])
    covered_steps = reached(taught[labelled], step_groups[labelled], 1 / labels.repeat(rollouts.lengths)[labelled])
    further = np.isfinite(rising[:, 1:])  # an empty set counts as one action
    members = steps + reached(rising[:, 1:][further], step_groups.repeat(further.sum(axis=1)))
    found = {
        "episode_coverage": covered_episodes / scored,
        "step_coverage": covered_steps / scored,
        "mean_set_size": members / steps,
    }
    if "history" in gate.rule.needs:
        return found
    if "sets" in gate.rule.needs:
        tau = gate.rule.settings()["tau"]
        asks = reached(rising[:, tau], step_groups) if tau < rising.shape[1] else np.zeros(len(at))
        if tau == 0 or gate.rule.settings()["on_empty"] == "ask":
            asks += steps - reached(rising[:, 0], step_groups)
    else:
        situation = Situation(rollouts.probabilities, rollouts.valid, rollouts.step_numbers)
        asks = fixed(gate.rule.asks(situation), step_groups)
    return found | {"ask_rate": asks / steps, "asks_per_episode": asks / episodes}
