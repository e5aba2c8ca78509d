"""Starts a navigator, a simulator and an oracle, and sends them episodes one after another.

`python -m askwise_nodes.demo.tour` reads {"nodes": {name: parameters}, "goals": [...], "logs": folder} on
standard input, and prints one JSON line for each episode. The command line talks to ROS this way.
"""

import json
import signal
import subprocess
import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import rclpy
from askwise_msgs.action import Motion, Navigate
from askwise_msgs.msg import EpisodeEvent, PredictionSet
from askwise_msgs.srv import ScoreRun
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from askwise import InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.processes import start_node, stop_nodes
from askwise_robot.episode import Outcome

_PATIENCE = 180.0  # seconds; longer than any of the navigator's own time-outs
_FAULTS = (Outcome.HELP_TIMEOUT, Outcome.POLICY_FAILED, Outcome.OBSERVATION_FAILED, Outcome.MOTION_FAILED)


class _Tour(Node):
    def __init__(self, namespace: str, children: Mapping[Path, "subprocess.Popen[bytes]"]) -> None:
        super().__init__("tour", namespace=namespace)
        self._children = children
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)
        self._sets: dict[str, list[PredictionSet]] = defaultdict(list)
        self._executed: dict[str, list[int]] = defaultdict(list)
        self.create_subscription(PredictionSet, "prediction_set", self._on_set, qos.RECORD)
        self.create_subscription(EpisodeEvent, "episode_events", self._on_event, qos.RECORD)
        self._navigate, self._scorer = (
            ActionClient(self, Navigate, "navigate"),
            self.create_client(ScoreRun, "score_run"),
        )
        motion = ActionClient(self, Motion, "motion")
        self._until(
            lambda: self._navigate.server_is_ready() and motion.server_is_ready() and self._scorer.service_is_ready()
        )
        motion.destroy()

    def _on_set(self, decided: PredictionSet) -> None:
        self._sets[decided.run_id].append(decided)

    def _on_event(self, event: EpisodeEvent) -> None:
        if event.kind == EpisodeEvent.EXECUTED:
            self._executed[event.run.run_id].append(event.executed)

    def _until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not ready():
            for log, child in self._children.items():
                if child.poll() is not None:
                    raise InputError(f"the {log.stem} node exited with {child.returncode}: {log.read_text()[-1500:]}")
            if time.monotonic() > deadline:
                raise InputError(
                    f"the ROS nodes did not respond. Their logs are in {next(iter(self._children)).parent}."
                )
            self._spinner.spin_once(timeout_sec=0.1)

    def _await(self, future: Future) -> Any:
        self._until(future.done)
        return future.result()

    def run(self, goal: Navigate.Goal) -> dict[str, Any]:
        handle = self._await(self._navigate.send_goal_async(goal))
        if not handle.accepted:
            raise InputError(f"the navigator rejected episode {goal.episode}. Has it an instruction?")
        result = self._await(handle.get_result_async()).result
        outcome = Outcome(result.outcome.code)
        if outcome in _FAULTS:
            raise InputError(f"episode {goal.episode} failed: {result.outcome.message}")
        score = self._await(self._scorer.call_async(ScoreRun.Request(run_id=result.run_id)))
        sets, executed = self._sets[result.run_id], self._executed[result.run_id]
        self._until(lambda: len(executed) == result.steps and len(sets) == result.steps + (outcome is Outcome.ABORTED))
        del self._sets[result.run_id], self._executed[result.run_id]
        steps = [
            {
                "labels": list(decided.labels),
                "probabilities": list(decided.probabilities),
                "actions": list(decided.actions),
                "best": decided.best,
                "asked": decided.ask,
                "action": action,
            }
            for decided, action in zip(sets, [*executed, None], strict=False)
        ]
        success = outcome is not Outcome.ABORTED and bool(score.values[score.names.index("success")])
        return {"episode": goal.episode, "instruction": goal.instruction, "steps": steps, "success": success}


def main() -> None:
    job = json.load(sys.stdin)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    namespace = f"/askwise_{uuid.uuid4().hex[:8]}"
    logs = Path(job["logs"])
    logs.mkdir(parents=True, exist_ok=True)
    children = {}
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        for name, parameters in job["nodes"].items():
            children[logs / f"{name}.log"] = start_node(name, namespace, parameters, logs / f"{name}.log")
        tour = _Tour(namespace, children)
        for goal in job["goals"]:
            print(json.dumps(tour.run(Navigate.Goal(**goal))), flush=True)
    except InputError as error:
        print(json.dumps({"error": str(error)}), flush=True)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        stop_nodes(*children.values())
        rclpy.try_shutdown()


if __name__ == "__main__":
    main()
