"""The operator's station for a terminal, such as one over SSH."""

import os
import select
import signal
import sys
import time

from pydantic import Field
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from askwise_nodes.console.board import Board
from askwise_nodes.console.link import Link
from askwise_nodes.console.terminal import HELP, Dialogue
from askwise_nodes.plumbing.diagnostics import Health, publish_diagnostics
from askwise_nodes.plumbing.parameters import Parameters, declare
from askwise_nodes.plumbing.spinning import run_node


class TerminalParameters(Parameters):
    operator: str = Field("", description="Who answers, for the journal; empty takes $USER.")


class TerminalOperator(Node):
    def __init__(self) -> None:
        super().__init__("terminal_operator")
        name = declare(self, TerminalParameters).operator or os.environ.get("USER", "terminal")
        board = Board()
        # The navigator takes a repeat of the winning answer for a retry, so two terminals must differ in name.
        self._dialogue = Dialogue(
            board, Link(self, board), f"{name} ({os.getpid()})", lambda line: print(line, flush=True), time.monotonic
        )
        self._typed = b""
        self.create_timer(0.1, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        publish_diagnostics(self, lambda: Health("OK", "listening", {"operator": name}))
        print(f"{HELP} Ctrl-D leaves.", flush=True)

    def _tick(self) -> None:
        # Input first, so that a line goes to the request that was on the screen as it was typed.
        if select.select([sys.stdin], [], [], 0)[0]:
            data = os.read(sys.stdin.fileno(), 4096)
            if not data:
                signal.raise_signal(signal.SIGINT)
            *lines, self._typed = (self._typed + data).split(b"\n")
            for line in lines:
                self._dialogue.hear(line.decode(errors="replace"))
        self._dialogue.refresh()


def main() -> None:
    run_node(TerminalOperator)
