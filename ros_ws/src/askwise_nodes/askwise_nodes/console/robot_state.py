"""What the console knows of one robot, and that as plain JSON. All of it is bounded, however long the robot runs."""

import math
from dataclasses import dataclass, field
from typing import Any, TypeVar

from askwise.journal.entries import seconds
from askwise.journal.runs import FieldRun, in_order
from askwise_nodes.console.scene import Panorama, Scene, plan, source_of, yaw_of

T = TypeVar("T")
RUNS_HELD = 128  # latched messages bring up to 100 old ones, in no order across topics
_SCENES_HELD = 6
_CAUSES = {2: "stuck", 3: "unreachable"}  # RunState's constants
_STEERING = ("target_success", "trips", "missing", "success", "success_bound", "rule", "unreachable", "statement")

_UNKNOWN_TRIP: dict[str, Any] = {"latest": False, "wanted": True, "steps": [], "asks": None, "taken_over": False}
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
    pictures: dict[int, bytes] = field(default_factory=dict)
    explanations: dict[str, Any] = field(default_factory=dict)  # by request; one may come before its request does
    drift: Any = None
    guarantee: Any = None
    steering: Any = None
    panorama: Panorama | None = None  # the latest, which may come before the message that names its run
    runs: dict[str, FieldRun] = field(default_factory=dict)  # these four by run
    scenes: dict[str, Scene] = field(default_factory=dict)
    verdicts: dict[str, Any] = field(default_factory=dict)
    truths: dict[str, dict[str, Any]] = field(default_factory=dict)

    def scene(self, run_id: str) -> Scene:
        return self.scenes.get(run_id) or hold(self.scenes, run_id, Scene(), _SCENES_HELD)

    def run_state(self, run_id: str) -> Any:
        return self.scenes.get(run_id, Scene()).state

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
        state, explanation = self.run_state(request.run_id), self.explanations.get(request.id)
        cause = _CAUSES.get(state.cause) if state and state.request_id == request.id else None
        return {
            "id": request.id,
            "robot": self.name,
            "run_id": request.run_id,
            "step": request.step,
            "instruction": request.instruction,
            "reason": request.reason,
            "why": _why(request.reason, cause, sum(one["in_set"] for one in candidates)),
            "blocked": bool(cause),
            "so_far": [step["action"] for step in self._steps(request.run_id) if step["action"]],
            "steps": [step for step in self._steps(request.run_id) if step["action"]],
            "candidates": sorted(candidates, key=lambda candidate: -candidate["probability"]),
            "explanation": explanation and _explanation(explanation),
            "reach": _finite(state.reach) if state else 0.0,  # None if there is no limit
            "scene": self.scenes.get(request.run_id, Scene()).describe(request),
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
            "scene": self.scenes.get(run_id, Scene()).describe(),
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
                "scene": self.scenes.get(key, Scene()).describe(),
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
            "steps": self._steps(info.run_id),
            "asks": state.asks if state else sum(decided.ask for decided in run.decided.values()),
            "taken_over": bool(state and state.taken_over),
            "outcome": ended and ended.outcome,
            "message": ended and ended.message,
        }

    def _steps(self, run_id: str) -> list[dict[str, Any]]:
        run, state = self.runs.get(run_id), self.run_state(run_id)
        taken, steps = dict(enumerate(state.steps if state else ())), []
        for decided, executed, *_ in run.steps if run else ():
            step = taken.get(decided.step)
            steps.append(
                {
                    "set_size": len(decided.actions),
                    "asked": decided.ask,
                    "action": step.label if step else executed and decided.label(executed.executed),
                    "caption": step.caption if step else "",
                    "source": source_of(step) if step else "operator" if decided.ask else "policy",
                    "responder": executed and executed.responder,
                    "overruled": bool(executed and executed.executed != decided.proposed),
                }
            )
        # A console that has just started may know the steps before it has heard their decisions.
        return steps or [
            {
                "asked": source == "operator",
                "action": one.label,
                "caption": one.caption,
                "source": source,
                "responder": "",
            }
            for one in taken.values()
            for source in [source_of(one)]
        ]

    def now(self, steady: float) -> float:
        """The time on the robot's clock, which need not be ours."""
        return seconds(self.heartbeat.header.stamp) + steady - self.heard


def _why(reason: str, cause: str | None, plausible: int) -> str:
    """In an operator's words."""
    if cause:
        return f"{'It is stuck' if cause == 'stuck' else 'It did not get there'}: {reason.rstrip('.')}."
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
