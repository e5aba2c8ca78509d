"""A node's life as a process."""

import signal
import sys
import threading
from collections.abc import Callable

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from askwise.errors import InputError


def run_node(create: Callable[[], Node]) -> None:
    """Spin until SIGINT or SIGTERM. Bad parameters or files exit with 2 and one message.

    The signals are ours and not rclpy's, so that `destroy_node` can still publish.
    """
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = create()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        try:
            while not stopping.is_set():
                executor.spin_once(timeout_sec=0.1)
        finally:
            node.destroy_node()
    except InputError as error:
        get_logger("askwise").fatal(str(error))
        sys.exit(2)
    finally:
        rclpy.try_shutdown()
