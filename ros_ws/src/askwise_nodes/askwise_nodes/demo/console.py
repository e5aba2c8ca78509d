"""Starts the nodes of `askwise console`, and keeps them until it is told to stop.

`python -m askwise_nodes.console_demo` reads {"nodes": {name: parameters}, "goal": {...}, "logs": folder} on standard
input. It prints {"ready": true} once the first goal is under way, or {"error": ...}.
"""

import json
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import rclpy
from askwise_msgs.action import Motion, Navigate
from askwise_msgs.msg import ObservationRequest
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from askwise.errors import InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.processes import start_node, stop_nodes

_PATIENCE = 120.0
_LISTENERS = (("console", "heartbeat"), ("recorder", "observation"))


def observation_probe(node: Node) -> Callable[[], bool]:
    """Gives a test of whether the simulator's observations reach the concept reasoner, to be called until it holds.

    They are not latched, and that we have discovered both nodes does not mean that they have found each other.
    """
    requests = node.create_publisher(ObservationRequest, "observation_request", qos.EXCHANGE)
    heard: list[object] = []

    def on_diagnostics(array: DiagnosticArray) -> None:
        for status in array.status:
            if status.name == f"{node.get_namespace()}/concept_reasoner":
                heard.extend(pair for pair in status.values if pair.key == "observations" and pair.value != "0")
                if not heard:  # it names no episode, so the answer is an error that no navigator awaits
                    requests.publish(ObservationRequest(id="probe"))

    node.create_subscription(DiagnosticArray, "/diagnostics", on_diagnostics, 100)
    return lambda: bool(heard)


def main() -> None:
    job = json.load(sys.stdin)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    namespace, logs = f"/demo_{uuid.uuid4().hex[:4]}", Path(job["logs"])
    logs.mkdir(parents=True, exist_ok=True)
    children: dict[Path, subprocess.Popen[bytes]] = {}
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("console_demo", namespace=namespace)

    def until(ready: Callable[[], object], seconds: float = _PATIENCE) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            for log, child in children.items():
                if child.poll() is not None:
                    raise InputError(f"the {log.stem} node exited with {child.returncode}: {log.read_text()[-1500:]}")
            if time.monotonic() > deadline:
                raise InputError(f"the ROS nodes did not respond. Their logs are in {logs}.")
            rclpy.spin_once(node, timeout_sec=0.2)

    try:
        for name, parameters in job["nodes"].items():
            children[logs / f"{name}.log"] = start_node(name, namespace, parameters, logs / f"{name}.log")
        navigate, motion = ActionClient(node, Navigate, "navigate"), ActionClient(node, Motion, "motion")
        # The console subscribes to the heartbeat once it is serving, and the recorder to observations.
        until(
            lambda: (
                navigate.server_is_ready()
                and motion.server_is_ready()
                and all(
                    name in (end.node_name for end in node.get_subscriptions_info_by_topic(f"{namespace}/{topic}"))
                    for name, topic in _LISTENERS
                )
            )
        )
        until(observation_probe(node))
        until(navigate.send_goal_async(Navigate.Goal(**job["goal"])).done)
        print(json.dumps({"ready": True}), flush=True)
        until(lambda: False, float("inf"))
    except InputError as error:
        print(json.dumps({"error": str(error)}), flush=True)
    except KeyboardInterrupt:
        pass
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):  # Ctrl-C comes from the terminal and again from the parent
            signal.signal(number, signal.SIG_IGN)
        stop_nodes(*children.values())
        rclpy.try_shutdown()


if __name__ == "__main__":
    main()
