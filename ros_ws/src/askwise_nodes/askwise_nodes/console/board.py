"""What an operator sees of the robots. ROS feeds it on one thread, and the web server reads it on another."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from askwise.journal.entries import Decided, Ended, Entry, Executed, Started, seconds
from askwise.journal.runs import FieldRun, in_order

SILENCE = 3.0  # seconds without a heartbeat after which a robot is lost
_FORGOTTEN = 600.0  # and after which it is no longer shown
_RUNS_HELD = 128  # latched messages bring up to 100 old ones, in no order across topics
_EXPLANATIONS_HELD = 8
_OPEN = 0  # HelpRequest.OPEN


def plan(candidate: Any) -> list[tuple[float, float]]:
    """A candidate message's path from above: metres ahead and to the left."""
    points = [(float(pose.position.x), float(pose.position.y)) for pose in candidate.path]
    return [(round(x, 3), round(y, 3)) for x, y in points if math.isfinite(x) and math.isfinite(y)]


@dataclass
class _Robot:
    heard: float = -math.inf  # on our steady clock
    heartbeat: Any = None
    request: Any = None
    pictures: dict[int, bytes] = field(default_factory=dict)
    explanations: dict[str, Any] = field(default_factory=dict)  # by request; one may come before its request does
    drift: Any = None
    runs: dict[str, FieldRun] = field(default_factory=dict)
    order: deque[str] = field(default_factory=deque)


class Board:
    """Robots are named by their namespace. Messages are read by attribute, so this needs no ROS."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.version = 0  # rises with every change but the passing of time
        self._clock, self._lock = clock, threading.Lock()
        self._robots: dict[str, _Robot] = {}

    def _robot(self, name: str) -> _Robot:
        self.version += 1
        return self._robots.setdefault(name, _Robot())

    def heartbeat(self, name: str, beat: Any) -> None:
        with self._lock:
            robot = self._robots.get(name)
            old = robot.heartbeat if robot and self._alive(robot) else None
            if robot is None or old is None or (old.boot_id, old.run_id) != (beat.boot_id, beat.run_id):
                robot = self._robot(name)
            robot.heard, robot.heartbeat = self._clock(), beat

    def request(self, name: str, request: Any, pictures: dict[int, bytes]) -> None:
        with self._lock:
            robot = self._robot(name)
            robot.request, robot.pictures = request, pictures

    def explanation(self, name: str, explanation: Any) -> None:
        if not explanation.request_id:
            return
        with self._lock:
            held = self._robot(name).explanations
            held[explanation.request_id] = explanation
            if len(held) > _EXPLANATIONS_HELD:
                del held[next(iter(held))]

    def drift(self, name: str, status: Any) -> None:
        with self._lock:
            self._robot(name).drift = status

    def record(self, name: str, entry: Entry) -> None:
        assert isinstance(entry, Started | Decided | Executed | Ended)
        with self._lock:
            robot = self._robot(name)
            if entry.run_id not in robot.runs:
                robot.order.append(entry.run_id)
                if len(robot.order) > _RUNS_HELD:
                    del robot.runs[robot.order.popleft()]
            robot.runs.setdefault(entry.run_id, FieldRun()).add(entry)

    def picture(self, request_id: str, index: int) -> bytes | None:
        with self._lock:
            asking = (robot for robot in self._robots.values() if robot.request and robot.request.id == request_id)
            return next((robot.pictures.get(index) for robot in asking), None)

    def running(self, name: str) -> str | None:
        """The id of the robot's episode; empty if it is idle, and None if it is lost."""
        with self._lock:
            robot = self._robots.get(name)
            return str(robot.heartbeat.run_id) if robot and self._alive(robot) else None

    def snapshot(self) -> dict[str, Any]:
        """Plain JSON: the open `requests`, oldest first, and the `robots`."""
        with self._lock:
            shown = [item for item in sorted(self._robots.items()) if self._clock() - item[1].heard < _FORGOTTEN]
            requests = [self._request(name, robot) for name, robot in shown if self._waiting(robot)]
            robots = [self._summary(name, robot) for name, robot in shown]
        return {"requests": sorted(requests, key=lambda request: -request["waited"]), "robots": robots}

    def _alive(self, robot: _Robot) -> bool:
        return self._clock() - robot.heard < SILENCE

    def _waiting(self, robot: _Robot) -> bool:
        """A killed navigator leaves its request latched as open, so only its heartbeat can vouch for it."""
        request = robot.request
        return bool(
            request and request.state == _OPEN and self._alive(robot) and request.boot_id == robot.heartbeat.boot_id
        )

    def _request(self, name: str, robot: _Robot) -> dict[str, Any]:
        request, chosen = robot.request, set(robot.request.actions)
        now = seconds(robot.heartbeat.header.stamp) + self._clock() - robot.heard  # the robot's clock need not be ours
        candidates = [
            {
                "index": index,
                "label": candidate.label or candidate.id,
                "caption": candidate.caption,
                "path": plan(candidate),
                "probability": float(probability) if math.isfinite(probability) else 0.0,
                "in_set": index in chosen,
                "picture": f"pictures/{request.id}/{index}" if index in robot.pictures else None,
            }
            for index, (candidate, probability, valid) in enumerate(
                zip(request.candidates, request.probabilities, request.valid, strict=False)
            )
            if valid
        ]
        deadline, run = seconds(request.deadline), robot.runs.get(request.run_id)
        return {
            "id": request.id,
            "robot": name,
            "step": request.step,
            "instruction": request.instruction,
            "reason": request.reason,
            "so_far": [step["action"] for step in _steps(run) if step["action"]] if run else [],
            "waited": now - seconds(request.header.stamp),
            "left": max(deadline - now, 0.0) if deadline else None,
            "candidates": sorted(candidates, key=lambda candidate: -candidate["probability"]),
            "explanation": _explanation(robot.explanations[request.id]) if request.id in robot.explanations else None,
        }

    def _summary(self, name: str, robot: _Robot) -> dict[str, Any]:
        run_id, drift = robot.heartbeat.run_id, robot.drift
        state = "waiting" if self._waiting(robot) else "running" if run_id else "idle"
        summary = {"name": name, "state": state if self._alive(robot) else "lost", "run_id": run_id}
        summary["drift"] = drift and {key: getattr(drift, key) for key in ("alarm", "ask_always", "message")}
        known = in_order(robot.runs.values())
        run = next((run for run in known if run.info.run_id == run_id), known[-1] if known else None)
        summary["episode"] = run and {
            **run.info.model_dump(include={"run_id", "instruction", "guarantee", "audit"}),
            "steps": _steps(run),
            "outcome": run.ended and run.ended.outcome,
            "message": run.ended and run.ended.message,
        }
        return summary


def _plain(message: Any, *names: str) -> dict[str, Any]:
    values = {name: getattr(message, name) for name in names}
    return {name: None if isinstance(v, float) and not math.isfinite(v) else v for name, v in values.items()}


def _explanation(given: Any) -> dict[str, Any]:
    concepts = [_plain(one, "name", "binary", "predicted", "value", "corrected", "used") for one in given.concepts]
    reasoning = _plain(given, "revision", "expert", "formula", "formula_of", "message")
    return {"concepts": concepts} | reasoning | _plain(given, "result", "result_of", "uncorrected", "label")


def _steps(run: FieldRun) -> list[dict[str, Any]]:
    return [
        {
            "set_size": len(decided.actions),
            "asked": decided.ask,
            "action": executed and decided.label(executed.executed),
            "responder": executed and executed.responder,
            "overruled": bool(executed and executed.executed != decided.proposed),
        }
        for decided, executed, _, _ in run.steps
    ]
