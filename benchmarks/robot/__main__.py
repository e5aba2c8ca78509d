"""`.venv/bin/with-ros .venv/bin/python -m benchmarks.robot [latency] [idle] [soak] [page] [fleet]`"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import rclpy

from askwise import calibrate
from askwise_nodes.plumbing.qos import resend_quickly
from askwise_policies import DEMO_BUNDLE, load_policy
from askwise_sim import Driving, WorldSpec, as_rollouts, run_episodes
from benchmarks.robot.fleet import fleet
from benchmarks.robot.latency import measure_idle, measure_latency
from benchmarks.robot.page import measure_page
from benchmarks.robot.rig import Rig
from benchmarks.robot.soak import soak

PARTS: dict[str, Callable[[Rig, Path], Any]] = {
    "latency": measure_latency,
    "idle": measure_idle,
    "soak": soak,
    "page": measure_page,
    "fleet": fleet,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all but page and fleet by default")
    parts = parser.parse_args().parts or [part for part in PARTS if part not in ("page", "fleet")]
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}")
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    policy, world = load_policy(DEMO_BUNDLE, "cpu"), WorldSpec(houses=120, split="calibration", routes=1).open()
    rollouts = as_rollouts(list(run_episodes(world, policy)), Driving().conditions(world, policy))
    resend_quickly()
    rclpy.init()
    with tempfile.TemporaryDirectory() as folder:
        calibration = Path(folder) / "calibration.json"
        calibrate(rollouts).save(calibration)
        for part in parts:
            with closing(Rig(Path(folder))) as rig:
                figures = PARTS[part](rig, calibration)
            print(json.dumps({part: figures, "load_average": os.getloadavg()[0]}, indent=1), flush=True)
    rclpy.shutdown()


if __name__ == "__main__":
    main()
