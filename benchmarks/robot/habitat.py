"""Trips through the robot's ROS nodes, with Habitat as its hardware and a simulated operator."""

import argparse
import json
import os
import tempfile
from contextlib import closing
from pathlib import Path

import rclpy
import yaml
from askwise_msgs.action import Navigate
from askwise_msgs.msg import Outcome
from askwise_msgs.srv import ScoreRun

from askwise_sim.metrics import mean_metrics
from askwise_sim.worlds.habitat.world import RIGS
from askwise_sim.worlds.houses.generate import generate_house
from benchmarks.robot.rig import Rig

_BODY = Path(__file__).parents[2] / "ros_ws/src/askwise_bringup/config/habitat_waypoints.yaml"
_PATIENCE = 1800  # seconds for one trip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("habitat_python")
    parser.add_argument("calibration")
    parser.add_argument("--trips", type=int, default=20, help="each in a house of its own")
    parser.add_argument("--first", type=int, default=0, help="the number of the first house")
    parser.add_argument("--split", default="test")
    parser.add_argument("--speed", type=float, default=2.0, help="simulated seconds a second, at most")
    given = parser.parse_args()
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    rclpy.init()
    world = {
        "habitat_python": given.habitat_python,
        "houses": given.first + given.trips,
        "split": given.split,
        "routes": 1,
    }
    mount, trips = f"0 0 {RIGS['waypoints'].height} 0 0 0", []
    with tempfile.TemporaryDirectory() as logs, closing(Rig(Path(logs))) as rig:
        rig.start("simulator", as_robot=True, speed=given.speed, **world)
        rig.start("navigator", use_sim_time=True, action_space="waypoints", calibration=given.calibration)
        rig.start("perceiver", use_sim_time=True, action_space="waypoints", camera_mount=mount)
        body = yaml.safe_load(_BODY.read_text())["/**/driver"]["ros__parameters"]
        rig.start("driver", use_sim_time=True, estop_required=False, camera_mount=mount, **body)
        rig.start("oracle")
        scorer = rig.node.create_client(ScoreRun, "score_run")
        rig.until(lambda: rig.navigate.server_is_ready() and scorer.service_is_ready(), 600)
        rig.until(lambda: all(rig.node.count_publishers(topic) for topic in ("cmd_vel", "observation")))
        rig.idle(10)
        for number in range(given.first, given.first + given.trips):
            [episode] = generate_house(given.split, number, 1).episodes
            goal = rig.result(
                rig.navigate.send_goal_async(Navigate.Goal(episode=episode.id, instruction=episode.instruction))
            )
            ending = goal.get_result_async()
            rig.until(ending.done, _PATIENCE)
            result = ending.result().result
            score = rig.result(scorer.call_async(ScoreRun.Request(run_id=result.run_id)))
            if score.error:
                raise SystemExit(f"{episode.id}: {result.outcome.message}; {score.error}")
            trip = dict(zip(score.names, score.values, strict=True))
            trip |= {"arrived": trip["success"] * (result.outcome.code == Outcome.STOPPED), "asks": result.asks}
            trips.append(trip)
            shown = {
                name: round(trip[name], 1)
                for name in ("arrived", "collisions", "asks", "seconds", "seconds_looking", "length")
            }
            print(episode.id, shown, result.outcome.message, flush=True)
    print(json.dumps({"trips": len(trips), **mean_metrics(trips)}, indent=1))
    rclpy.shutdown()


if __name__ == "__main__":
    main()
