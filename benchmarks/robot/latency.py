"""From publishing an observation to receiving its prediction set, beside a bare echo of the same message."""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import psutil
from askwise_msgs import msg
from askwise_msgs.action import Navigate
from diagnostic_msgs.msg import DiagnosticArray

from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.conversions import observation_message
from askwise_policies import Observation
from askwise_sim import WorldSpec
from benchmarks.robot.rig import Rig

_ROUNDS = 200  # as many as the navigator's own median of its inference time spans
_WARM_UP = 20
_QUIET = 0.02  # seconds before each message, so that neither side is still busy with the last


def observations() -> dict[str, Observation]:
    world = WorldSpec(houses=1).open()
    graph, rng = world.start(world.episodes[0]).observe(), np.random.default_rng(0)
    rgb, depth = rng.integers(256, size=(480, 640, 3), dtype=np.uint8), rng.random((480, 640), dtype=np.float32)
    return {"graph": graph, "graph with 640x480 RGB-D": replace(graph, rgb=rgb, depth=depth)}


def measure_latency(rig: Rig, calibration: Path) -> dict[str, Any]:
    """The two alternate, so that they share whatever else the machine is doing."""
    rig.start("navigator", calibration=calibration, tau=0)
    echo = [sys.executable, "-m", "benchmarks.robot.echo", "--ros-args", "-r", f"__ns:={rig.namespace}"]
    rig.processes.append(subprocess.Popen(echo))
    requests: list[msg.ObservationRequest] = []
    arrivals: list[float] = []
    reports: list[dict[str, str]] = []
    node, name = rig.node, f"{rig.namespace}/navigator"
    node.create_subscription(msg.ObservationRequest, "observation_request", requests.append, qos.EXCHANGE)
    node.create_subscription(msg.PredictionSet, "prediction_set", lambda _: arrivals.append(time.perf_counter()), 10)
    node.create_subscription(msg.Observation, "pong", lambda _: arrivals.append(time.perf_counter()), 10)

    def note(array: Any) -> None:
        reports.extend({v.key: v.value for v in status.values} for status in array.status if status.name == name)

    node.create_subscription(DiagnosticArray, "/diagnostics", note, 10)
    ours, theirs = (node.create_publisher(msg.Observation, topic, 10) for topic in ("observation", "ping"))
    rig.until(lambda: reports and rig.navigate.server_is_ready() and theirs.get_subscription_count())
    rig.idle(1.0)

    def round_trip(publisher: Any, message: msg.Observation) -> float:
        rig.idle(_QUIET)
        arrivals.clear()
        began = time.perf_counter()
        publisher.publish(message)
        rig.until(lambda: arrivals)
        return 1000 * (arrivals[0] - began)

    figures = {}
    for kind, observation in observations().items():
        times = []
        for _ in range(_WARM_UP + _ROUNDS):
            requests.clear()
            goal = rig.result(rig.navigate.send_goal_async(Navigate.Goal(instruction="Go to the kitchen.")))
            rig.until(lambda: requests)
            message = observation_message(observation, requests[-1])
            times.append((round_trip(theirs, message), round_trip(ours, message)))
            goal.cancel_goal_async()
            rig.result(goal.get_result_async())
        reports.clear()
        rig.until(lambda: reports)
        echo_ms, total_ms = map(median, zip(*times[_WARM_UP:], strict=True))
        inference_ms = float(reports[-1]["inference_ms"])
        ratio = (total_ms - inference_ms) / echo_ms
        figures[kind] = {"echo_ms": echo_ms, "navigator_ms": total_ms, "inference_ms": inference_ms, "ratio": ratio}
    return figures


def measure_idle(rig: Rig, calibration: Path, seconds: float = 20.0) -> dict[str, float]:
    navigator = psutil.Process(rig.start("navigator", calibration=calibration).pid)
    rig.node.create_subscription(msg.Heartbeat, "heartbeat", lambda _: None, qos.HEARTBEAT)
    rig.until(rig.navigate.server_is_ready)
    rig.idle(2.0)
    navigator.cpu_percent()
    rig.idle(seconds)
    return {"percent_of_a_core": navigator.cpu_percent()}
