"""Slow calls on a thread of their own, so that no callback ever waits for one."""

import queue
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node


class Worker:
    """Runs jobs in order. `done` or `failed` is then called on the node's executor."""

    def __init__(self, node: Node) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Callable[[Any], None], Callable[[Exception], None]]] = (
            queue.SimpleQueue()
        )
        self._finished: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._wake = node.create_guard_condition(self._deliver)
        threading.Thread(target=self._work, daemon=True).start()  # a hung model must not hold up the exit

    def submit(self, job: Callable[[], Any], done: Callable[[Any], None], failed: Callable[[Exception], None]) -> None:
        self._jobs.put((job, done, failed))

    def _work(self) -> None:
        while True:
            job, done, failed = self._jobs.get()
            try:
                self._finished.put(partial(done, job()))
            except Exception as error:
                self._finished.put(partial(failed, error))
            self._wake.trigger()

    def _deliver(self) -> None:
        while not self._finished.empty():
            self._finished.get()()
