"""The navigator's running figures, for diagnostics."""

import statistics
from collections import deque

_RECENT = 200  # steps


class Tally:
    def __init__(self) -> None:
        self._steps = self._asks = 0
        self._inference: deque[float] = deque(maxlen=_RECENT)
        self._latency: deque[float] = deque(maxlen=_RECENT)

    def add(self, asked: bool, inference: float, latency: float) -> None:
        """Seconds in the policy, and from the observation's arrival to the prediction set."""
        self._steps, self._asks = self._steps + 1, self._asks + asked
        self._inference.append(inference)
        self._latency.append(latency)

    def values(self) -> dict[str, object]:
        if not self._steps:
            return {"steps": 0}
        return {
            "steps": self._steps,
            "ask_rate": self._asks / self._steps,
            "inference_ms": 1000 * statistics.median(self._inference),
            "latency_ms": 1000 * statistics.median(self._latency),
        }
