"""A node's life as a process."""

import signal
import sys
import threading
import time
from collections.abc import Callable
from itertools import count
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from askwise.errors import InputError
from askwise_nodes.plumbing.qos import resend_quickly

_LAST_WORDS, _LAST_TURNS = 0.3, 60  # seconds, and turns of the executor, which a busy machine may need longer for
_QOS_EVENT_PERIOD = 1.0  # seconds


class _Executor(SingleThreadedExecutor):
    """Looks for QoS events once a second, and for everything else at every turn.

    rclpy gives each publisher and subscription handlers that warn of a peer with a mismatched QoS. They outnumber all
    else that a node waits for, and every turn pays for each. An event stays pending, so none is missed.
    """

    def __init__(self) -> None:
        super().__init__()
        self._looked_at: set[Any] = set()  # handlers of QoS events
        self._look_again_at = 0.0

    def spin_once(self, timeout_sec: float | None = None) -> None:
        if (now := time.monotonic()) >= self._look_again_at:
            self._looked_at.clear()
            self._look_again_at = now + _QOS_EVENT_PERIOD
        super().spin_once(timeout_sec)

    def can_execute(self, entity: Any) -> bool:
        if entity in self._looked_at:
            return False
        if hasattr(entity, "event_type"):  # Humble and Jazzy give the handlers' class different names
            self._looked_at.add(entity)
        return bool(super().can_execute(entity))


def run_node(create: Callable[[], Node]) -> None:
    """Spin until SIGINT or SIGTERM. Bad parameters or files exit with 2 and one message.

    The signals are ours and not rclpy's, so that `destroy_node` can still publish. A node with a
    `wind_down` method has it called first, also after a crash, and after a signal spins a little longer so that
    its results get out.
    """
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    resend_quickly()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = create()
        executor = _Executor()
        executor.add_node(node)
        wind_down = getattr(node, "wind_down", None)
        try:
            try:
                while not stopping.is_set():
                    executor.spin_once(timeout_sec=0.2)
            finally:
                if wind_down:
                    wind_down()
            deadline, turns = time.monotonic() + _LAST_WORDS, count()
            while wind_down and (next(turns) < _LAST_TURNS or time.monotonic() < deadline):
                executor.spin_once(timeout_sec=_LAST_WORDS / _LAST_TURNS)
        finally:
            node.destroy_node()
    except InputError as error:
        get_logger("askwise").fatal(str(error))
        sys.exit(2)
    finally:
        rclpy.try_shutdown()
