"""Slow calls on a thread of their own, so that they hold up no callback."""

import queue
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node

# Seconds for which `submit` waits. A quick job is spared a turn of the executor, which takes about as long as a
# small model does. It is a tenth of a heartbeat, so no watchdog notices.
_QUICK = 0.01
_Job = tuple[Callable[[], Any], Callable[[Any], None], Callable[[Exception], None]]


class Worker:
    """Runs jobs in order. `done` or `failed` is then called on the node's executor."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._finished: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._wake = node.create_guard_condition(self._deliver)
        self._closing, self._closed = threading.Lock(), False
        threading.Thread(target=self._work, daemon=True).start()  # a hung model must not hold up the exit

    def submit(self, job: Callable[[], Any], done: Callable[[Any], None], failed: Callable[[Exception], None]) -> None:
        self._jobs.put((job, done, failed))
        try:
            finish = self._finished.get(timeout=_QUICK)
        except queue.Empty:
            return
        finish()

    def close(self) -> None:
        """Nothing more is delivered. A job under way is left to end by itself."""
        with self._closing:
            self._closed = True
            self._node.destroy_guard_condition(self._wake)
        self._jobs.put(None)

    def _work(self) -> None:
        for job, done, failed in iter(self._jobs.get, None):
            try:
                self._finished.put(partial(done, job()))
            except Exception as error:
                self._finished.put(partial(failed, error))
            with self._closing:
                if self._closed:
                    return
                self._wake.trigger()

    def _deliver(self) -> None:
        while not self._finished.empty():
            self._finished.get()()
