"""Assisted episodes through the real ROS 2 nodes. ROS runs in child processes; this one never imports it."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from subprocess import PIPE
from typing import Any

from askwise import InputError
from askwise_cli.demos.traces import Trace, TraceStep
from askwise_sim import Episode, WorldSpec


def ros_python() -> list[str]:
    """The command of a Python that has the built workspace: that of `make setup`, or else a sourced one."""
    wrapper = Path(sys.prefix) / "bin" / "with-ros"
    if wrapper.exists():
        return [str(wrapper), sys.executable]
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    if any((Path(prefix) / "share" / "askwise_nodes").is_dir() for prefix in prefixes if prefix):
        return [sys.executable]
    raise InputError(
        "the ROS 2 workspace is not built. Run `make demo` in the checkout, or source your own build of ros_ws."
    )


def run_through_ros(
    world: WorldSpec,
    episodes: Sequence[Episode],
    navigator: Mapping[str, Any],
    logs: Path,
    oracle: Mapping[str, Any] | None = None,
) -> Iterator[Trace]:
    """`navigator` and `oracle` are those nodes' parameters."""
    simulator = {name: value for name, value in vars(world).items() if value is not None}
    job = {
        "nodes": {"simulator": simulator, "oracle": oracle or {}, "navigator": navigator},
        "goals": [
            {"episode": e.id, "scene": e.scene, "route": e.route, "instruction": e.instruction} for e in episodes
        ],
        "logs": logs,
    }
    for record in run_nodes("tour", job):
        yield Trace(steps=[TraceStep(**step) for step in record.pop("steps")], **record)


def run_nodes(demo: str, job: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The results of a module of `askwise_nodes.demo`. Discovery is kept to this machine."""
    humble = os.environ.get("ROS_DISTRO") == "humble"
    local = {"ROS_LOCALHOST_ONLY": "1"} if humble else {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    command = [*ros_python(), "-m", f"askwise_nodes.demo.{demo}"]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=os.environ | local) as child:
        assert child.stdin and child.stdout
        try:
            with child.stdin:
                json.dump(job, child.stdin, default=str)
            for line in child.stdout:
                if not line.startswith("{"):  # the middleware writes to standard output
                    print(line, end="", file=sys.stderr)
                elif "error" in (record := json.loads(line)):
                    child.wait()
                    raise InputError(record["error"])
                else:
                    yield record
            if child.wait():
                raise InputError(f"the ROS client exited with {child.returncode}. The logs are in {job['logs']}.")
        finally:
            child.terminate()
            child.wait()
