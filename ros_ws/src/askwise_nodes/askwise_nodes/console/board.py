"""What an operator sees of the robots. ROS feeds it on one thread, and the web server reads it on another."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from askwise.journal.entries import Ended, Entry
from askwise.journal.episodes import FieldEpisode
from askwise.journal.messages import seconds
from askwise_nodes.console.places import Remembered
from askwise_nodes.console.robot_state import EPISODES_HELD, RobotState, hold
from askwise_nodes.console.scene import Floor, Panorama, Scene

SILENCE = 3.0  # seconds without a heartbeat after which a robot is lost
_CLOCK_STEP = 5.0  # seconds by which a robot's clock must go back to be reported
_CLOCK_SHOWN = 600.0  # seconds for which it is
_FRESH = 10.0  # seconds within which the news of an ending reaches us, unless it is an old one that was latched
_EXPLANATIONS_HELD = 8
_SCENES_HELD = 6
_ENDINGS_SHOWN = 20
_OPEN = 0  # HelpRequest.OPEN


class Board:
    """Robots are named by their namespace. It holds their messages, and talks to none of them."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.version = 0  # rises with every change but the passing of time
        self._clock, self._lock = clock, threading.RLock()
        self._robots: dict[str, RobotState] = {}
        self._erased: Collection[str] = ()  # runs
        self._described: dict[str, dict[str, Any]] = {}  # by robot, until it changes

    @contextmanager
    def _changing(self, name: str) -> Iterator[RobotState]:
        with self._lock:
            self.version += 1
            self._described.pop(name, None)
            yield self._robots.setdefault(name, RobotState(name))

    def heartbeat(self, name: str, beat: Any) -> None:
        with self._lock:
            robot, now = self._robots.get(name), self._clock()
            if robot is None or not self._alive(robot) or _news(robot.heartbeat) != _news(beat):
                with self._changing(name) as robot:
                    robot.note_restart(beat)
            back = seconds(robot.heartbeat.header.stamp) - seconds(beat.header.stamp) if robot.heartbeat else 0.0
            if back > _CLOCK_STEP:
                with self._changing(name):
                    robot.clock_step = {"seconds": back, "at": now}
            elif robot.clock_step and now - robot.clock_step["at"] > _CLOCK_SHOWN:
                with self._changing(name):
                    robot.clock_step = None
            robot.heard, robot.heartbeat = now, beat

    def discovered(self, name: str, services: set[str], absent: set[str]) -> None:
        """The services that are ready, and the nodes that publish no status."""
        with self._lock:
            known = self._robots.get(name)
            if known is None or (known.services, known.absent) != (services, absent):
                with self._changing(name) as robot:
                    robot.services = services
                    robot.absent = absent

    def status(self, name: str, kind: str, message: Any) -> None:
        """A latched message, of which only the latest matters. `kind` is its field in `RobotState`."""
        with self._changing(name) as robot:
            setattr(robot, kind, message)

    def battery(self, name: str, state: Any) -> None:
        """A base reports it many times a second, so only a change is news."""
        with self._lock:
            old = self._robots[name].battery if name in self._robots else None
            if old is None or _charge(old) != _charge(state):
                self.status(name, "battery", state)

    def request(self, name: str, request: Any, pictures: dict[int, bytes]) -> None:
        scene = Scene(request) if request.state == _OPEN else None
        with self._changing(name) as robot:
            robot.request = request
            robot.request_heard = self._clock()
            robot.request_scene = scene
            robot.pictures = pictures

    def explanation(self, name: str, explanation: Any) -> None:
        if explanation.request_id:
            with self._changing(name) as robot:
                hold(robot.explanations, explanation.request_id, explanation, _EXPLANATIONS_HELD)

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
            robot.judge(verdict)

    def truth(self, name: str, run_id: str, truth: dict[str, Any]) -> None:
        with self._changing(name) as robot:
            hold(robot.truths, run_id, truth, 2)

    def record(self, name: str, entry: Entry) -> None:
        with self._changing(name) as robot:
            if entry.run_id in self._erased:
                return
            (robot.episodes.get(entry.run_id) or hold(robot.episodes, entry.run_id, FieldEpisode(), EPISODES_HELD)).add(
                entry
            )
            if isinstance(entry, Ended) and robot.heartbeat:
                recent = abs(entry.at - robot.now(self._clock())) < _FRESH
                if recent or entry.run_id == robot.heartbeat.run_id:
                    hold(robot.fresh, entry.run_id, True, EPISODES_HELD)

    def erase(self, run_ids: Collection[str]) -> None:
        """All that have been erased from the journal."""
        with self._lock:
            if len(run_ids) == len(self._erased):
                return
            self._erased = run_ids
            for name in self._robots:
                with self._changing(name) as robot:
                    robot.episodes = {key: episode for key, episode in robot.episodes.items() if key not in run_ids}

    def picture(self, request_id: str, index: int) -> bytes | None:
        with self._lock:
            asking = (robot for robot in self._robots.values() if robot.request and robot.request.id == request_id)
            return next((robot.pictures.get(index) for robot in asking), None)

    def scene_picture(self, observation_id: str, kind: str) -> bytes | None:
        """`kind` is "floor", a PNG, or "panorama", a JPEG."""
        with self._lock:
            pictures = (robot.scene_picture(observation_id, kind) for robot in self._robots.values())
            return next(filter(None, pictures), None)

    def memory(self, name: str) -> Remembered | None:
        with self._lock:
            return self._robots[name].memory if name in self._robots else None

    def place_picture(self, digest: str) -> bytes | None:
        with self._lock:
            return next(filter(None, (robot.place_picture(digest) for robot in self._robots.values())), None)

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

    def live_map(self, name: str) -> Any:
        with self._lock:
            return self._robots[name].live_map

    def in_contact(self) -> list[str]:
        with self._lock:
            return [name for name, robot in self._robots.items() if self._alive(robot)]

    def robot_time(self, name: str) -> float:
        with self._lock:
            return self._robots[name].now(self._clock())

    def refusal(self, name: str) -> str:
        """Why the robot could start no trip even if it were idle; empty if it could."""
        with self._lock:
            robot = self._robots.get(name)
            return robot.refusal() if robot and self._alive(robot) else ""

    def viewpoint_for(
        self, name: str, position: Sequence[float] | None, direction: Sequence[float] | None
    ) -> str | None:
        """The viewpoint that a click means, where the robot's open request shows both viewpoints and a floor."""
        with self._lock:
            scene = self._robots[name].request_scene if name in self._robots else None
            return scene.viewpoint_for(position, direction) if scene else None

    def snapshot(self) -> dict[str, Any]:
        """Plain JSON: the open `requests`, oldest first, the `robots`, and the `endings` that a person should see."""
        requests, robots, endings = [], [], list[Any]()
        with self._lock:
            for name, robot in sorted(self._robots.items()):
                if robot.heartbeat is None:
                    continue
                known = self._described.get(name) or self._described.setdefault(name, self._describe(robot))
                summary = known["robot"]
                if not self._alive(robot):
                    robots.append(summary | {"state": "lost"})
                    continue
                endings += known["endings"]
                if known["request"]:
                    now, deadline = robot.now(self._clock()), seconds(robot.request.deadline)
                    left = max(deadline - now, 0.0) if deadline else None
                    # Our own clock keeps the wait true when the robot's goes back.
                    waited = max(now - seconds(robot.request.header.stamp), self._clock() - robot.request_heard)
                    requests.append(known["request"] | {"waited": waited, "left": left})
                    robots.append(summary | {"state": "waiting", "scene": None})
                elif summary["paused"]:
                    robots.append(summary | {"state": "paused"})
                else:
                    robots.append(summary | {"state": "running" if summary["run_id"] else "idle"})
        endings.sort(key=lambda ending: (not ending["latest"], not ending["fresh"], not ending["wanted"]))
        return {
            "requests": sorted(requests, key=lambda request: -request["waited"]),
            "robots": robots,
            "endings": endings[: max(_ENDINGS_SHOWN, len(robots))],
        }

    def _describe(self, robot: RobotState) -> dict[str, Any]:
        # A killed navigator leaves its request latched as open, so only its heartbeat can vouch for it.
        asking = robot.request and robot.request.state == _OPEN and robot.request.boot_id == robot.heartbeat.boot_id
        return {
            "robot": robot.describe(),
            "request": robot.describe_request() if asking else None,
            "endings": robot.endings(2 + _ENDINGS_SHOWN // len(self._robots), self._erased),
        }

    def _alive(self, robot: RobotState) -> bool:
        return self._clock() - robot.heard < SILENCE


def _news(beat: Any) -> tuple[object, ...]:
    return beat.boot_id, beat.run_id, beat.refusal


def _charge(battery: Any) -> tuple[object, ...]:
    digits = 0 if battery.percentage > 1.01 else 2
    return round(battery.percentage, digits) if math.isfinite(battery.percentage) else None, battery.power_supply_status
