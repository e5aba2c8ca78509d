"""The monitor on many random streams from pools of real episodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binomtest

from askwise import Calibration, Rollouts
from askwise.conformal.calibration import Sample
from askwise.conformal.scores import episode_doubts
from askwise.monitoring.drift import DriftMonitor
from askwise.rollouts.data import EpisodeName

BOUND = 0.01


class Measured(NamedTuple):
    name: EpisodeName
    doubt: float
    score: float


def measure(calibration: Calibration, rollouts: Rollouts) -> list[Measured]:
    doubts, scores = episode_doubts(rollouts).tolist(), DriftMonitor(calibration).scores(rollouts).tolist()
    return list(map(Measured, rollouts.names, doubts, scores))


def shuffled(pool: Sequence[Measured], rng: np.random.Generator) -> list[Measured]:
    return [pool[index] for index in rng.permutation(len(pool))]


def with_reference(calibration: Calibration, episodes: Sequence[Measured]) -> Calibration:
    names, doubts, scores = zip(*episodes, strict=True)
    ids, scenes, routes = zip(*names, strict=True)
    sample = Sample(episodes=ids, scenes=scenes, routes=routes, scores=scores, doubts=doubts)
    return calibration.model_copy(update={"sample": sample})


def alarm_after(
    calibration: Calibration, stream: Sequence[Measured], labelled: float, rng: np.random.Generator
) -> float:
    """How many episodes had run at the alarm; infinity for none. A random share of them is `labelled`."""
    monitor = DriftMonitor(calibration, BOUND, int(rng.integers(2**32)))
    for count, (name, doubt, score) in enumerate(stream, 1):
        monitor.add("doubt", doubt, name)
        if rng.random() < labelled:
            monitor.add("score", score, name)
        if monitor.alarm:
            return count
    return np.inf


def false_alarms(
    calibration: Calibration, pool: Sequence[Measured], streams: int, reference: int, length: int
) -> dict[str, Any]:
    """Each stream and its reference are one random order of the pool, so they are exactly exchangeable."""
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(streams):
        order = shuffled(pool, rng)
        own = with_reference(calibration, order[:reference])
        alarms += alarm_after(own, order[reference : reference + length], 1.0, rng) < np.inf
    p_value = binomtest(alarms, streams, BOUND, alternative="greater").pvalue
    return {"streams": streams, "length": length, "alarms": alarms, "p_value": p_value, "met": bool(p_value >= 0.001)}


def delays(alarms: Sequence[float], quiet: int = 0) -> dict[str, Any]:
    """Episodes from the shift to the alarm. Streams that alarmed in the `quiet` episodes before it are set aside."""
    after = np.array([count - quiet for count in alarms if count > quiet])
    low, median, high = np.quantile(after, [0.1, 0.5, 0.9], method="higher").tolist()
    return {
        "median": median,
        "p10": low,
        "p90": high,
        "missed": int(np.isinf(after).sum()),
        "early": len(alarms) - len(after),
    }
