"""Runs a demo's nodes as child processes, for a command line that never imports ROS.

The job is JSON on standard input: {"nodes": {name: parameters}, "logs": folder}, perhaps a "namespace", and whatever
the demo adds. Each result is a line of JSON on standard output, and a failure is {"error": ...}.
"""

import json
import math
import re
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import rclpy
from askwise_msgs.action import Motion, Navigate
from rclpy.action import ActionClient
from rclpy.client import Client
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from askwise.errors import InputError
from askwise_nodes.plumbing.processes import start_node, stop_nodes

_PATIENCE = 180.0  # seconds; longer than any of the navigator's own time-outs
_ASK_AGAIN = 1.0  # seconds


def _obituary(name: str, code: int, log: Path) -> str:
    """One sentence. A node that refuses its input says why in its last fatal line."""
    if code < 0:
        return f"the {name} node was ended by {signal.Signals(-code).name}. Its log is {log}."
    if causes := re.findall(r"^\[FATAL\].*?\]: (.*)", log.read_text(errors="replace"), re.MULTILINE):
        return f"the {name} node exited with {code}: {causes[-1]}"
    return f"the {name} node exited with {code}. Its log is {log}."


class Runner(Node):
    def __init__(self, logs: Path, namespace: str = "") -> None:
        super().__init__("demo", namespace=namespace or f"/demo_{uuid.uuid4().hex[:6]}")
        self.logs, self.children = logs, dict[str, subprocess.Popen[bytes]]()
        self.navigate = ActionClient(self, Navigate, "navigate")
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)

    def until(self, ready: Callable[[], object], seconds: float = _PATIENCE) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            for name, child in self.children.items():
                if child.poll() is not None:
                    raise InputError(_obituary(name, child.returncode, self.logs / f"{name}.log"))
            if time.monotonic() > deadline:
                raise InputError(f"the ROS nodes did not respond. Their logs are in {self.logs}.")
            self._spinner.spin_once(timeout_sec=0.1)

    def result(self, future: Future) -> Any:
        self.until(future.done)
        return future.result()

    def query(self, client: Client, question: Any) -> Any:
        """For a call that changes nothing. It is repeated, as a server drops replies to a client it has yet to find."""
        calls, asked_at = list[Future](), -math.inf

        def answered() -> bool:
            nonlocal asked_at
            if time.monotonic() > asked_at + _ASK_AGAIN:
                calls.append(client.call_async(question))
                asked_at = time.monotonic()
            return any(call.done() for call in calls)

        self.until(answered)
        return next(call.result() for call in calls if call.done())


def run_demo(demo: Callable[[Runner, dict[str, Any]], Iterator[dict[str, Any]]]) -> None:
    job = json.load(sys.stdin)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    runner = Runner(Path(job["logs"]), job.get("namespace", ""))
    try:
        runner.logs.mkdir(parents=True, exist_ok=True)
        for name, parameters in job["nodes"].items():
            runner.children[name] = start_node(name, runner.get_namespace(), parameters, runner.logs / f"{name}.log")
        motion = ActionClient(runner, Motion, "motion")
        runner.until(lambda: runner.navigate.server_is_ready() and motion.server_is_ready())
        motion.destroy()
        for result in demo(runner, job):
            print(json.dumps(result), flush=True)
    except InputError as error:
        print(json.dumps({"error": str(error)}), flush=True)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):  # Ctrl-C comes from the terminal and again from the parent
            signal.signal(number, signal.SIG_IGN)
        stop_nodes(*runner.children.values())
        rclpy.try_shutdown()
