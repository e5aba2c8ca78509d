"""What the console knows of one robot, and that as plain JSON. All of it is bounded, however long the robot runs."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, TypeVar

from askwise.journal.episodes import FieldEpisode
from askwise.journal.messages import seconds
from askwise.journal.trips import FINISHED
from askwise_nodes.console import health, wording
from askwise_nodes.console.places import Remembered, describe_places, pictures_of
from askwise_nodes.console.scene import Panorama, Scene, plan, points, source_of, yaw_of

T = TypeVar("T")
EPISODES_HELD = 128  # latched messages bring up to 100 old ones, in no order across topics
_STEERING = ("target_success", "trips", "missing", "success", "success_bound", "rule", "unreachable", "statement")
_LIKELY = 0.1  # the probability from which a candidate of the set stands out

# Steering remembers further back than we do, but only ids. The page looks these up in the journal.
_UNKNOWN_TRIP: dict[str, Any] = {
    **dict.fromkeys(("latest", "fresh", "taken_over"), False),
    **dict.fromkeys(("wanted", "finished", "asks_verdict"), True),
    **dict.fromkeys(("instruction", "outcome", "message", "asks", "executed", "truth", "scene")),
    "steps": [],
}


def hold(held: dict[str, T], key: str, value: T, limit: int) -> T:
    held[key] = value
    if len(held) > limit:
        del held[next(iter(held))]
    return value


@dataclass
class RobotState:
    name: str
    heard: float = -math.inf  # on our steady clock
    heartbeat: Any = None
    request: Any = None
    request_heard: float = 0.0  # on our steady clock
    request_scene: Scene | None = None  # while that request is open
    pictures: dict[int, bytes] = field(default_factory=dict)
    explanations: dict[str, Any] = field(default_factory=dict)  # by request; one may come before its request does
    drift: Any = None
    guarantee: Any = None
    steering: Any = None
    driver: Any = None
    memory: Remembered | None = None
    recorder: Any = None
    battery: Any = None
    live_map: Any = None  # a RunState made from the driver's map, while someone watches that
    services: set[str] = field(default_factory=set)  # those that are ready
    absent: set[str] = field(default_factory=set)  # the nodes that publish no status now
    clock_step: dict[str, float] | None = None
    lost_trip: dict[str, Any] | None = None  # the one that was under way when its navigator restarted
    panoramas: dict[str, Panorama] = field(default_factory=dict)  # by observation. They are large, and travel apart
    episodes: dict[str, FieldEpisode] = field(
        default_factory=dict
    )  # by run, as are the rest, in the order of their events
    scenes: dict[str, Scene] = field(default_factory=dict)  # each is of its run's latest RunState
    verdicts: dict[str, Any] = field(default_factory=dict)
    overruled: dict[str, Any] = field(default_factory=dict)  # another person's opposite verdict, which came before
    truths: dict[str, dict[str, Any]] = field(default_factory=dict)
    fresh: dict[str, bool] = field(default_factory=dict)  # those that ended while we watched

    def note_restart(self, beat: Any) -> None:
        """Call it before `beat` becomes the heartbeat."""
        old = self.heartbeat
        if beat.run_id:
            self.lost_trip = None
        elif old and old.run_id and old.boot_id != beat.boot_id:
            episode = self.episodes.get(old.run_id, FieldEpisode())
            if not episode.ended:
                self.lost_trip = {
                    "run_id": old.run_id,
                    "instruction": episode.info.instruction if episode.started else "",
                }

    def judge(self, verdict: Any) -> None:
        key = verdict.run_id
        earlier = self.verdicts.pop(key, None)
        if earlier and earlier.arrived != verdict.arrived:
            self.overruled.pop(key, None)
            if earlier.responder != verdict.responder:
                hold(self.overruled, key, earlier, EPISODES_HELD)
        hold(self.verdicts, key, verdict, 2 * EPISODES_HELD)

    def checks(self) -> list[health.Check]:
        memory = self.memory and self.memory.status
        simulated = "reveal_run" in self.services
        return health.checks(self.driver, memory, self.recorder, self.battery, simulated, self.absent)

    def refusal(self) -> str:
        causes = [self.heartbeat.refusal] if self.heartbeat.refusal else []
        causes = causes or [one.cause for one in self.checks() if one.level == "bad" and one.topic in health.DISABLING]
        return f"the robot cannot start a trip: {'; '.join(causes).rstrip('.')}." if causes else ""

    def run_state(self, run_id: str) -> Any:
        return self.scenes[run_id].message if run_id in self.scenes else None

    def keep_panorama(self, panorama: Panorama) -> None:
        """The last one may be wanted by a message on its way. Older ones stay only while a scene shows them."""
        wanted = {scene.observation_id for scene in self._all_scenes()} | {*list(self.panoramas)[-1:]}
        self.panoramas = {key: one for key, one in self.panoramas.items() if key in wanted} | {panorama.id: panorama}

    def scene_picture(self, observation_id: str, kind: str) -> bytes | None:
        if kind == "panorama":
            return self.panoramas[observation_id].jpeg if observation_id in self.panoramas else None
        if self.memory and observation_id == self.memory.revision and (lasting := self.memory.scene.floor):
            return lasting.png
        floors = (scene.floor for scene in self._all_scenes() if scene.observation_id == observation_id)
        return next((floor.png for floor in floors if floor), None)

    def place_picture(self, digest: str) -> bytes | None:
        offered = pictures_of(self.request.places) if self.request_scene else {}
        return offered.get(digest) or (self.memory.pictures.get(digest) if self.memory else None)

    def _all_scenes(self) -> list[Scene]:
        return [*filter(None, [self.request_scene]), *self.scenes.values()]

    def _describe_scene(self, run_id: str) -> dict[str, Any] | None:
        scene = self.scenes.get(run_id)
        if scene is None or not scene.observation_id:
            return None
        return scene.describe(self.panoramas.get(scene.observation_id), scene.message.way)

    def describe_request(self) -> dict[str, Any]:
        request, chosen = self.request, set(self.request.actions)
        likely = _likely(request)
        candidates = [
            {
                "index": index,
                "label": candidate.label or candidate.id,
                "caption": candidate.caption,
                "path": plan(candidate),
                "turn": _turn(candidate),
                "probability": float(probability) if math.isfinite(probability) else 0.0,
                "in_set": index in chosen,
                "likely": index in likely,
                "stop": not candidate.path,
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
            "why": wording.why_it_asks(request),
            "cause": cause.name.lower() if (cause := wording.cause_of(request)) else "",
            "blocked": wording.in_trouble(request),
            "so_far": [step["action"] for step in steps],
            "steps": steps,
            "candidates": sorted(candidates, key=lambda candidate: -candidate["probability"]),
            "explanation": explanation and _explanation(explanation),
            "patch": points(request.patch),
            "places": describe_places(request.places),
            "reach": _finite(request.reach),  # None if there is no limit
            "scene": self.request_scene.describe(self.panoramas.get(request.observation_id)),
        }

    def describe(self) -> dict[str, Any]:
        run_id, known = self.heartbeat.run_id, self._known()
        episode = self.episodes.get(run_id)
        if not (episode and episode.started):
            episode = known[-1] if known else None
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
            "simulated": "reveal_run" in self.services,
            "services": sorted(self.services),
            "inactive": self.heartbeat.inactive,
            "refusal": self.refusal(),
            "health": [check._asdict() | {"cause": check.cause} for check in self.checks()],
            "clock_step": self.clock_step,
            "lost_trip": self._lost_trip(),
            "memory": self.memory and self.memory.summary(),
            "episode": episode and self._episode(episode),
            "scene": self._describe_scene(run_id),
        }

    def _known(self) -> list[FieldEpisode]:
        """Oldest first. No clock orders them, as one may have gone back."""
        return [episode for episode in self.episodes.values() if episode.started]

    def _lost_trip(self) -> dict[str, Any] | None:
        """The recorder also knows of one from before our own start, as after a power cut."""
        status = self.recorder
        if status and status.lost_run_id and not self.heartbeat.run_id:
            at = seconds(status.lost_started_at)
            return {"run_id": status.lost_run_id, "instruction": status.lost_instruction, "started": at}
        return self.lost_trip

    def endings(self, most: int, erased: Collection[str]) -> list[dict[str, Any]]:
        """The latest episode if it has ended, then those that await a verdict, then the latest that got one."""
        known = self._known()
        latest = known[-1].info.run_id if known and not self.heartbeat.run_id and not self._lost_trip() else None
        wanted = list(self.steering.wanted) if self.steering else []
        ended = [episode.info.run_id for episode in reversed(known) if episode.ended]
        just_ended = [key for key in ended[:2] if key == latest or key in self.fresh]
        unjudged = [key for key in (reversed(wanted) if self.steering else ended) if key not in self.verdicts]
        unjudged = [key for key in unjudged if key not in self.episodes or self._asks_verdict(key)]
        judged = list(self.verdicts)[-3:][::-1]
        keys = [key for key in dict.fromkeys((*just_ended, *unjudged[:most], *judged)) if key not in erased]
        return [self._ending(key, key == latest) for key in keys]

    def _asks_verdict(self, run_id: str) -> bool:
        """Steering wants verdicts on a random share of trips, and on no others."""
        ended = self.episodes[run_id].ended
        return bool(ended and ended.outcome in FINISHED and (not self.steering or run_id in self.steering.wanted))

    def _ending(self, run_id: str, latest: bool) -> dict[str, Any]:
        verdict, overruled = self.verdicts.get(run_id), self.overruled.get(run_id)
        shared = {
            "robot": self.name,
            "run_id": run_id,
            "verdict": verdict and _plain(verdict, "arrived", "responder"),
            "overruled": overruled and _plain(overruled, "arrived", "responder"),
        }
        episode = self.episodes.get(run_id)
        if not (episode and episode.started and episode.ended):
            return _UNKNOWN_TRIP | shared
        return {
            **self._episode(episode),
            **shared,
            "latest": latest,
            "fresh": run_id in self.fresh,
            "finished": episode.ended.outcome in FINISHED,
            "wanted": bool(self.steering and run_id in self.steering.wanted),
            "asks_verdict": self._asks_verdict(run_id),
            "truth": self.truths.get(run_id),
            "scene": self._describe_scene(run_id),
        }

    def _episode(self, episode: FieldEpisode) -> dict[str, Any]:
        info, ended, state = episode.info, episode.ended, self.run_state(episode.info.run_id)
        return {
            **info.model_dump(include={"run_id", "guarantee", "audit"}),
            "instruction": state.instruction if state else info.instruction,
            "steps": _steps(state) if state else [],
            "destination": state.destination if state else "",
            "executed": ended.steps if ended else len(episode.executed),
            "asks": state.asks if state else None,
            "taken_over": episode.taken_over,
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


def _likely(request: Any) -> set[int]:
    """The policy's choice, and its close rivals in the set. None stands out if the policy has no preference."""
    chances = {index: chance for index, chance in enumerate(request.probabilities) if chance > 0}
    if len(chances) > 1 and len(set(chances.values())) == 1:
        return set()
    least = max(_LIKELY, max(chances.values(), default=0.0) / 2)
    return {request.best, *(index for index in request.actions if chances.get(index, 0.0) >= least)}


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
