"""The navigator's overhead beside a bare rclpy echo, measured by `benchmarks.robot` in the ROS workspace."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.timing import Row, at_most


def navigator() -> Iterator[Row]:
    command = [str(Path(sys.executable).with_name("with-ros")), sys.executable, "-m", "benchmarks.robot", "latency"]
    graph = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["latency"]["graph"]
    overhead = (graph["navigator_ms"] - graph["inference_ms"]) / 1000
    yield at_most("The navigator's overhead, by the clock", overhead, "An rclpy echo", graph["echo_ms"] / 1000, 1.7)
