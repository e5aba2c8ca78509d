"""Node processes in a namespace of their own, and a client node in this process."""

import subprocess
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rclpy
from askwise_msgs.action import Navigate
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.task import Future

from askwise_nodes.plumbing.processes import start_node, stop_nodes


class Rig:
    def __init__(self, logs: Path) -> None:
        self.namespace, self._logs = f"/bench_{uuid.uuid4().hex[:8]}", logs
        self.processes: list[subprocess.Popen[bytes]] = []
        self.node = rclpy.create_node("bench", namespace=self.namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.navigate = ActionClient(self.node, Navigate, "navigate")

    def start(self, name: str, robot: str = "", **parameters: Any) -> "subprocess.Popen[bytes]":
        namespace = f"{self.namespace}/{robot}".rstrip("/")
        self.processes.append(start_node(name, namespace, parameters, self._logs / f"{robot}{name}.log"))
        return self.processes[-1]

    def until(self, condition: Callable[[], Any], seconds: float = 120) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError({log.name: log.read_text()[-1000:] for log in self._logs.glob("*.log")})
            self._executor.spin_once(timeout_sec=0.05)

    def idle(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def result(self, future: Future) -> Any:
        self.until(future.done)
        return future.result()

    def close(self) -> None:
        stop_nodes(*self.processes)
        self._executor.shutdown()
        self.node.destroy_node()
