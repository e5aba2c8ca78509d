"""Threshold selection against scikit-learn, and the coverage of the cost's interval, on generated scores."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import ndtr
from sklearn.metrics import confusion_matrix_at_thresholds

from askwise.costs import Cases, read_cases, select_threshold
from askwise.costs.figures import judge
from askwise.costs.model import Costs
from askwise_cli.output import print_table

SIZE, COST_FP, COST_FN, SAMPLES = 1_000_000, 1, 5, 2000


def ours(scores: np.ndarray, labels: np.ndarray) -> float:
    return select_threshold(scores, labels, COST_FP, COST_FN).cost


def peer(scores: np.ndarray, labels: np.ndarray) -> float:
    _, fp, fn, _, _ = confusion_matrix_at_thresholds(labels, scores)
    costs = COST_FP * fp + COST_FN * fn
    return float(min(costs[costs.argmin()], COST_FN * labels.sum()))  # its thresholds leave out "never"


def seconds(*runs: Callable[[], object]) -> list[float]:
    """The least CPU time of five for each, taken in turns."""
    times = np.empty((5, len(runs)))
    for turn, index in np.ndindex(times.shape):
        start = time.process_time()
        runs[index]()
        times[turn, index] = time.process_time() - start
    return list(times.min(axis=0).tolist())


def speed(rng: np.random.Generator) -> None:
    rows: list[tuple[object, ...]] = [("1M scores", "Askwise, s", "scikit-learn, s", "ratio")]
    for name, share, digits in (("half positive", 0.5, 15), ("1% positive", 0.01, 15), ("tied", 0.2, 2)):
        labels = rng.random(SIZE) < share
        scores = rng.normal(1.5 * labels).round(digits)
        if ours(scores, labels) != peer(scores, labels):
            raise SystemExit(f"{name}: the least costs differ")
        mine, theirs = seconds(partial(ours, scores, labels), partial(peer, scores, labels))
        rows.append((name, mine, theirs, mine / theirs))
    print_table(rows)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "scores.csv"
        np.savetxt(path, np.c_[rng.random(SIZE), labels], ("%.9f", "%d"), ",", header="score,label", comments="")
        mine, theirs = seconds(partial(read_cases, path), partial(np.loadtxt, path, delimiter=",", skiprows=1))
    print(f"\nReading 1M rows: {mine:.2f} s, {mine / theirs:.1f} times numpy.loadtxt\n")


def coverage(rng: np.random.Generator) -> None:
    """Scores are normal, 2 apart by class, and a group shifts all of its scores. The threshold is 1."""
    rows: list[tuple[object, ...]] = [("cases", "groups", "positive", "95% interval covers")]
    costs = Costs.of(COST_FP, COST_FN)
    for size, groups, share in ((2000, 0, 0.3), (200, 0, 0.03), (2000, 100, 0.3), (2000, 20, 0.3), (2000, 5, 0.3)):
        shift = 0.7 if groups else 0.0
        truth, hits = ndtr(-1 / np.hypot(1, shift)) * (COST_FP * (1 - share) + COST_FN * share), 0
        members = np.arange(size) % max(groups, 1)
        for seed in range(SAMPLES):
            labels = rng.random(size) < share
            scores = rng.normal(2 * labels + shift * rng.normal(size=max(groups, 1))[members])
            cases = Cases.of(scores, labels, groups=members if groups else None)
            low, high = judge(cases, scores >= 1, costs, seed=seed).interval or (0, 0)
            hits += low <= truth <= high
        rows.append((size, groups or None, share, hits / SAMPLES))
    print_table(rows)


if __name__ == "__main__":
    speed(np.random.default_rng(0))
    coverage(np.random.default_rng(1))
