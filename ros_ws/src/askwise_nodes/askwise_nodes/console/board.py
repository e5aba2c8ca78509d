"""What an operator sees of the robots. ROS feeds it on one thread, and the web server reads it on another."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from askwise.journal.entries import Entry
from askwise.journal.messages import seconds
from askwise.journal.runs import FieldRun
from askwise_nodes.console.robot_state import RUNS_HELD, RobotState, hold
from askwise_nodes.console.scene import Floor, Panorama, Scene, points

SILENCE = 3.0  # seconds without a heartbeat after which a robot is lost
_FORGOTTEN = 600.0  # and after which it is no longer shown
_EXPLANATIONS_HELD = 8
_SCENES_HELD = 6
_ENDINGS_SHOWN = 20
_OPEN = 0  # HelpRequest.OPEN


class Board:
    """Robots are named by their namespace. Messages are read by attribute, so this needs no ROS."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.version = 0  # rises with every change but the passing of time
        self._clock, self._lock = clock, threading.RLock()
        self._robots: dict[str, RobotState] = {}
        self._described: dict[str, dict[str, Any]] = {}  # by robot, until it changes

    @contextmanager
    def _changing(self, name: str) -> Iterator[RobotState]:
        with self._lock:
            self.version += 1
            self._described.pop(name, None)
            yield self._robots.setdefault(name, RobotState(name))

    def heartbeat(self, name: str, beat: Any) -> None:
        with self._lock:
            robot = self._robots.get(name)
            old = robot.heartbeat if robot and self._alive(robot) else None
            if robot is None or old is None or (old.boot_id, old.run_id) != (beat.boot_id, beat.run_id):
                with self._changing(name) as robot:
                    robot.met = min(robot.met, seconds(beat.header.stamp))
            robot.heard, robot.heartbeat = self._clock(), beat

    def request(self, name: str, request: Any, pictures: dict[int, bytes]) -> None:
        scene = Scene(request) if request.state == _OPEN else None
        with self._changing(name) as robot:
            robot.request = request
            robot.request_scene = scene
            robot.pictures = pictures

    def explanation(self, name: str, explanation: Any) -> None:
        if explanation.request_id:
            with self._changing(name) as robot:
                hold(robot.explanations, explanation.request_id, explanation, _EXPLANATIONS_HELD)

    def drift(self, name: str, status: Any) -> None:
        with self._changing(name) as robot:
            robot.drift = status

    def guarantee(self, name: str, status: Any) -> None:
        with self._changing(name) as robot:
            robot.guarantee = status

    def steering(self, name: str, status: Any) -> None:
        with self._changing(name) as robot:
            robot.steering = status if status.target_success else None

    def run_state(self, name: str, state: Any) -> None:
        scene = Scene(state)
        with self._changing(name) as robot:
            hold(robot.scenes, state.run_id, scene, _SCENES_HELD)

    def panorama(self, name: str, message: Any) -> None:
        panorama = Panorama(message)
        with self._changing(name) as robot:
            robot.keep_panorama(panorama)

    def verdict(self, name: str, verdict: Any) -> None:
        with self._changing(name) as robot:
            hold(robot.verdicts, verdict.run_id, verdict, 2 * RUNS_HELD)

    def truth(self, name: str, run_id: str, reply: Any) -> None:
        with self._changing(name) as robot:
            truth = {"arrived": reply.arrived, "distance": min(1e6, reply.distance), "route": points(reply.route)}
            hold(robot.truths, run_id, truth, 2)

    def record(self, name: str, entry: Entry) -> None:
        with self._changing(name) as robot:
            (robot.runs.get(entry.run_id) or hold(robot.runs, entry.run_id, FieldRun(), RUNS_HELD)).add(entry)

    def picture(self, request_id: str, index: int) -> bytes | None:
        with self._lock:
            asking = (robot for robot in self._robots.values() if robot.request and robot.request.id == request_id)
            return next((robot.pictures.get(index) for robot in asking), None)

    def scene_picture(self, observation_id: str, kind: str) -> bytes | None:
        """`kind` is "floor", a PNG, or "panorama", a JPEG."""
        with self._lock:
            pictures = (robot.scene_picture(observation_id, kind) for robot in self._robots.values())
            return next(filter(None, pictures), None)

    def floor(self, name: str) -> Floor | None:
        """Of the robot's open request."""
        with self._lock:
            scene = self._robots[name].request_scene
            return scene.floor if scene else None

    def running(self, name: str) -> str | None:
        """The id of the robot's episode; empty if it is idle, and None if it is lost."""
        with self._lock:
            robot = self._robots.get(name)
            return str(robot.heartbeat.run_id) if robot and self._alive(robot) else None

    def recent_endings(self) -> list[tuple[str, FieldRun, bool | None]]:
        """Each episode that has ended since we met its robot, with the robot and any verdict."""
        with self._lock:
            return [
                (name, run, robot.verdicts[key].arrived if key in robot.verdicts else None)
                for name, robot in self._robots.items()
                for key, run in robot.runs.items()
                if run.started and run.ended and run.ended.at >= robot.met
            ]

    def snapshot(self) -> dict[str, Any]:
        """Plain JSON: the open `requests`, oldest first, the `robots`, and the `endings` that a person should see."""
        requests, robots, endings = [], [], list[Any]()
        with self._lock:
            for name, robot in sorted(self._robots.items()):
                if self._clock() - robot.heard >= _FORGOTTEN:
                    continue
                known = self._described.get(name) or self._described.setdefault(name, self._describe(robot))
                alive, summary = self._alive(robot), known["robot"]
                if waiting := alive and known["request"]:
                    now, deadline = robot.now(self._clock()), seconds(robot.request.deadline)
                    left = max(deadline - now, 0.0) if deadline else None
                    requests.append(
                        known["request"] | {"waited": now - seconds(robot.request.header.stamp), "left": left}
                    )
                state = (
                    "waiting"
                    if waiting
                    else "paused"
                    if summary["paused"]
                    else "running"
                    if summary["run_id"]
                    else "idle"
                )
                robots.append(
                    summary | {"state": state if alive else "lost", "scene": None if waiting else summary["scene"]}
                )
                endings += known["endings"] if alive else []
        return {
            "requests": sorted(requests, key=lambda request: -request["waited"]),
            "robots": robots,
            "endings": sorted(endings, key=lambda ending: (not ending["latest"], not ending["wanted"]))[
                :_ENDINGS_SHOWN
            ],
        }

    def _describe(self, robot: RobotState) -> dict[str, Any]:
        # A killed navigator leaves its request latched as open, so only its heartbeat can vouch for it.
        asking = robot.request and robot.request.state == _OPEN and robot.request.boot_id == robot.heartbeat.boot_id
        return {
            "robot": robot.describe(),
            "request": robot.describe_request() if asking else None,
            "endings": robot.endings(1 + _ENDINGS_SHOWN // len(self._robots)),
        }

    def _alive(self, robot: RobotState) -> bool:
        return self._clock() - robot.heard < SILENCE
