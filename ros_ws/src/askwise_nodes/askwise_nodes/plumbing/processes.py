"""Starting and stopping nodes as child processes, where `ros2 launch` may not be installed."""

import json
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_prefix


def start_node(name: str, namespace: str, parameters: Mapping[str, Any], log: Path) -> "subprocess.Popen[bytes]":
    executable = Path(get_package_prefix("askwise_nodes")) / "lib" / "askwise_nodes" / name
    command = [str(executable), "--ros-args", "-r", f"__ns:={namespace}"]
    for key, value in parameters.items():
        command += ["-p", f"{key}:={json.dumps(value, default=str, ensure_ascii=False)}"]  # JSON is YAML
    with log.open("wb") as output:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT)


def stop_nodes(*processes: "subprocess.Popen[bytes]") -> None:
    for process in processes:
        process.send_signal(signal.SIGINT)
    for process in processes:
        try:
            process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
