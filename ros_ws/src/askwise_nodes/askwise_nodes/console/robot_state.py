"""What the console knows of one robot, and that as plain JSON. All of it is bounded, however long the robot runs."""

import math
from dataclasses import dataclass, field
from typing import Any, TypeVar

from askwise.journal.messages import seconds
from askwise.journal.runs import FieldRun, in_order
from askwise_nodes.console.scene import Panorama, Scene, plan, source_of, yaw_of
from askwise_robot.trip.codes import Cause

T = TypeVar("T")
RUNS_HELD = 128  # latched messages bring up to 100 old ones, in no order across topics
_STUCK = (Cause.BLOCKED.value, Cause.HEMMED_IN.value)
_NOT_THERE = (Cause.WAY_BLOCKED.value, Cause.WAY_LEFT.value, Cause.UNREACHABLE.value)
_STEERING = ("target_success", "trips", "missing", "success", "success_bound", "rule", "unreachable", "statement")

_UNKNOWN_TRIP: dict[str, Any] = {
    "latest": False,
    "wanted": True,
    "steps": [],
    "executed": 0,
    "asks": None,
    "taken_over": False,
}
_UNKNOWN_TRIP |= dict.fromkeys(("outcome", "message", "verdict", "truth", "scene"))


def hold(held: dict[str, T], key: str, value: T, limit: int) -> T:
    held[key] = value
    if len(held) > limit:
        del held[next(iter(held))]
    return value


@dataclass
class RobotState:
    name: str
    heard: float = -math.inf  # on our steady clock
    met: float = math.inf  # its first heartbeat, on its own clock
    heartbeat: Any = None
    request: Any = None
    request_scene: Scene | None = None  # while that request is open
    pictures: dict[int, bytes] = field(default_factory=dict)
    explanations: dict[str, Any] = field(default_factory=dict)  # by request; one may come before its request does
    drift: Any = None
    guarantee: Any = None
    steering: Any = None
    panoramas: dict[str, Panorama] = field(default_factory=dict)  # by observation. They are large, and travel apart
    runs: dict[str, FieldRun] = field(default_factory=dict)  # these four by run
    scenes: dict[str, Scene] = field(default_factory=dict)  # each is of its run's latest RunState
    verdicts: dict[str, Any] = field(default_factory=dict)
    truths: dict[str, dict[str, Any]] = field(default_factory=dict)

    def run_state(self, run_id: str) -> Any:
        return self.scenes[run_id].message if run_id in self.scenes else None

    def keep_panorama(self, panorama: Panorama) -> None:
        """The last one may be wanted by a message on its way. Older ones stay only while a scene shows them."""
        wanted = {scene.observation_id for scene in self._all_scenes()} | {*list(self.panoramas)[-1:]}
        self.panoramas = {key: one for key, one in self.panoramas.items() if key in wanted} | {panorama.id: panorama}

    def scene_picture(self, observation_id: str, kind: str) -> bytes | None:
        if kind == "panorama":
            return self.panoramas[observation_id].jpeg if observation_id in self.panoramas else None
        floors = (scene.floor for scene in self._all_scenes() if scene.observation_id == observation_id)
        return next((floor.png for floor in floors if floor), None)

    def _all_scenes(self) -> list[Scene]:
        return [*filter(None, [self.request_scene]), *self.scenes.values()]

    def _describe_scene(self, run_id: str) -> dict[str, Any] | None:
        scene = self.scenes.get(run_id)
        if scene is None or not scene.observation_id:
            return None
        return scene.describe(self.panoramas.get(scene.observation_id), scene.message.way)

    def describe_request(self) -> dict[str, Any]:
        request, chosen = self.request, set(self.request.actions)
        candidates = [
            {
                "index": index,
                "label": candidate.label or candidate.id,
                "caption": candidate.caption,
                "path": plan(candidate),
                "turn": _turn(candidate),
                "probability": float(probability) if math.isfinite(probability) else 0.0,
                "in_set": index in chosen,
                "picture": f"pictures/{request.id}/{index}" if index in self.pictures else None,
            }
            for index, (candidate, probability, valid) in enumerate(
                zip(request.candidates, request.probabilities, request.valid, strict=False)
            )
            if valid
        ]
        explanation, steps = self.explanations.get(request.id), _steps(request)
        assert self.request_scene
        return {
            "id": request.id,
            "robot": self.name,
            "run_id": request.run_id,
            "step": request.step,
            "instruction": request.instruction,
            "reason": request.reason,
            "why": _why(request, sum(one["in_set"] for one in candidates)),
            "blocked": request.cause in (*_STUCK, *_NOT_THERE),
            "so_far": [step["action"] for step in steps],
            "steps": steps,
            "candidates": sorted(candidates, key=lambda candidate: -candidate["probability"]),
            "explanation": explanation and _explanation(explanation),
            "reach": _finite(request.reach),  # None if there is no limit
            "scene": self.request_scene.describe(self.panoramas.get(request.observation_id)),
        }

    def describe(self) -> dict[str, Any]:
        run_id, known = self.heartbeat.run_id, in_order(self.runs.values())
        run = self.runs[run_id] if run_id in self.runs and self.runs[run_id].started else known[-1] if known else None
        state = self.run_state(run_id) if run_id else None
        return {
            "name": self.name,
            "run_id": run_id,
            "drift": self.drift and _plain(self.drift, "alarm", "ask_always", "message"),
            "guarantee": self.guarantee
            and _plain(self.guarantee, "kind", "statement", "withdrawn") | {"reasons": list(self.guarantee.reasons)},
            "steering": self.steering and _steering(self.steering),
            "paused": state.pause_reason or "paused" if state and state.paused else None,
            "can_pause": state is not None,
            "episode": run and self._episode(run),
            "scene": self._describe_scene(run_id),
        }

    def endings(self, most: int) -> list[dict[str, Any]]:
        """Newest first: the latest episode if it has ended, and the others that await a verdict."""
        known, wanted = in_order(self.runs.values()), set(self.steering.wanted) if self.steering else set()
        latest = known[-1] if known and not self.heartbeat.run_id else None
        ended = [
            run for run in reversed(known) if run.ended and (run is latest or run.info.run_id not in self.verdicts)
        ]
        ended.sort(key=lambda run: (run is not latest, run.info.run_id not in wanted))
        listed = [
            self._episode(run)
            | {
                "robot": self.name,
                "latest": run is latest,
                "wanted": key in wanted,
                "verdict": _plain(self.verdicts[key], "arrived", "responder") if key in self.verdicts else None,
                "truth": self.truths.get(key),
                "scene": self._describe_scene(key),
            }
            for run in ended[:most]
            for key in [run.info.run_id]
        ]
        # Steering remembers further back than we do, but only ids.
        unknown = [
            key
            for key in (self.steering.wanted if self.steering else ())
            if key not in self.runs and key not in self.verdicts
        ]
        return listed + [
            _UNKNOWN_TRIP
            | {"robot": self.name, "run_id": key, "instruction": f"Run {key[:8]}, from before the console's time."}
            for key in unknown[::-1][: most - len(listed)]
        ]

    def _episode(self, run: FieldRun) -> dict[str, Any]:
        info, ended, state = run.info, run.ended, self.run_state(run.info.run_id)
        return {
            **info.model_dump(include={"run_id", "guarantee", "audit"}),
            "instruction": state.instruction if state else info.instruction,
            "steps": _steps(state) if state else [],
            "executed": ended.steps if ended else len(run.executed),
            "asks": state.asks if state else None,
            "taken_over": run.taken_over,
            "outcome": ended and ended.outcome,
            "message": ended and ended.message,
        }

    def now(self, steady: float) -> float:
        """The time on the robot's clock, which need not be ours."""
        return seconds(self.heartbeat.header.stamp) + steady - self.heard


def _steps(message: Any) -> list[dict[str, Any]]:
    """Those of a HelpRequest or a RunState."""
    return [
        {
            "action": step.label,
            "caption": step.caption,
            "source": source_of(step),
            "asked": source_of(step) == "operator",
            "responder": step.responder,
        }
        for step in message.steps
    ]


def _why(request: Any, plausible: int) -> str:
    """In an operator's words."""
    if request.cause in _STUCK:
        return f"It is {request.reason.rstrip('.')}."
    if request.cause in _NOT_THERE:
        return f"It did not get there: {request.reason.rstrip('.')}."
    if request.cause == Cause.PACING.value:
        return "It is getting nowhere: its last steps reached no new place."
    if plausible > 1:
        return f"It is unsure: {plausible} of these could be right."
    return "It wants its choice checked." if plausible else "It is unsure: none of these looks right to it."


def _turn(candidate: Any) -> float:
    """The heading in which to picture a candidate."""
    if not candidate.path:
        return 0.0
    end = candidate.path[-1]
    moves = math.hypot(end.position.x, end.position.y) > 0.01
    return _finite(math.atan2(end.position.y, end.position.x) if moves else yaw_of(end)) or 0.0


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _plain(message: Any, *names: str) -> dict[str, Any]:
    return {name: _finite(getattr(message, name)) for name in names}


def _steering(status: Any) -> dict[str, Any]:
    curve = zip(status.curve_trips, status.curve_success, status.curve_asks, strict=False)
    return _plain(status, *_STEERING) | {
        "curve": [[round(value, 3) for value in point] for point in curve if all(map(math.isfinite, point))]
    }


def _explanation(given: Any) -> dict[str, Any]:
    concepts = [_plain(one, "name", "binary", "predicted", "value", "corrected", "used") for one in given.concepts]
    reasoning = _plain(given, "revision", "expert", "formula", "formula_of", "message")
    return {"concepts": concepts} | reasoning | _plain(given, "result", "result_of", "uncorrected", "label")
