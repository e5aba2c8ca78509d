"""The navigator's running figures, for diagnostics."""

import statistics
import time
from collections import deque

from askwise_nodes.navigator.episode_run import EpisodeRun
from askwise_robot.episode import Event, Phase

_RECENT = 200  # steps


class Tally:
    def __init__(self) -> None:
        self._steps = self._asks = 0
        self._inference: deque[float] = deque(maxlen=_RECENT)
        self._latency: deque[float] = deque(maxlen=_RECENT)

    def __call__(self, run: EpisodeRun, event: Event) -> None:
        if event == "decided":
            self._steps, self._asks = self._steps + 1, self._asks + (run.navigation.phase is Phase.ASKING)
            self._inference.append(run.policy_seconds)
            self._latency.append(time.perf_counter() - run.seen_at)  # from the observation to the prediction set

    def values(self) -> dict[str, object]:
        if not self._steps:
            return {"steps": 0}
        return {
            "steps": self._steps,
            "ask_rate": self._asks / self._steps,
            "inference_ms": 1000 * statistics.median(self._inference),
            "latency_ms": 1000 * statistics.median(self._latency),
        }
