"""The navigator's running figures, for diagnostics."""

import statistics
import time
from collections import deque

from askwise_nodes.navigator.trip_facts import TripFacts
from askwise_robot.trip.events import Decided, Event

_RECENT = 200  # steps


class Tally:
    def __init__(self) -> None:
        self._steps = self._asks = 0
        self._inference: deque[float] = deque(maxlen=_RECENT)
        self._latency: deque[float] = deque(maxlen=_RECENT)

    def __call__(self, trip: TripFacts, event: Event) -> None:
        if isinstance(event, Decided):
            self._steps += 1
            self._asks += event.step.cause is not None
            self._inference.append(trip.policy_seconds)
            self._latency.append(time.perf_counter() - trip.seen_at)  # from the observation to the prediction set

    def values(self) -> dict[str, object]:
        if not self._steps:
            return {"steps": 0}
        return {
            "steps": self._steps,
            "ask_rate": self._asks / self._steps,
            "inference_ms": 1000 * statistics.median(self._inference),
            "latency_ms": 1000 * statistics.median(self._latency),
        }
