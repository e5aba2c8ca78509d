"""Many robots on one console, with two operators who race to answer, while the console and recorders are killed."""

import http.client
import json
import os
import socket
import threading
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import psutil
from askwise_msgs.action import Navigate
from rclpy.action import ActionClient

from askwise.rollouts.from_journal import read_field_episodes
from askwise_robot.trip.codes import Outcome
from askwise_sim import WorldSpec
from benchmarks.robot.rig import Rig

_HOUSES, _MOST_ROBOTS = 4, 30
_KILLS = (0.05, 0.1, 0.15, 0.2, 0.25)  # shares of the trips. The rest is one life, over which memory is watched
_WARM = 0.55  # by then the console holds as many episodes of each robot as it ever will, in a run of full size


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return int(spare.getsockname()[1])


class _Operator(threading.Thread):
    """Reads the page's event stream, and answers every request with its likeliest candidate."""

    def __init__(self, name: str, port: int, accepted: dict[str, set[str]]) -> None:
        super().__init__(name=name, daemon=True)
        self._port, self._accepted, self.refused, self.going = port, accepted, 0, True

    def run(self) -> None:
        while self.going:
            try:
                self._follow()
            except (OSError, http.client.HTTPException, ValueError):
                time.sleep(0.5)  # the console is down

    def _follow(self) -> None:
        events, posts = (http.client.HTTPConnection("127.0.0.1", self._port, timeout=60) for _ in range(2))
        events.request("GET", "/api/events")
        done: set[str] = set()
        for line in events.getresponse():
            if not line.startswith(b"data:") or not self.going:
                continue
            requests = json.loads(line[5:])["requests"]
            done &= {request["id"] for request in requests}
            for request in (request for request in requests if request["id"] not in done):
                answer = {"robot": request["robot"], "request_id": request["id"], "operator": self.name}
                body = json.dumps(answer | {"action": request["candidates"][0]["index"]})
                posts.request("POST", "/api/answer", body, {"Content-Type": "application/json"})
                reply = posts.getresponse()
                said = reply.read()
                if reply.status == 200:
                    self._accepted[request["id"]].add(self.name)
                self.refused += reply.status == 409
                if reply.status == 200 or b"already answered" in said:
                    done.add(request["id"])


def fleet(rig: Rig, calibration: Path) -> dict[str, Any]:
    """$ROBOTS and $TRIPS give the size. A request is lost if it times out, or the journal lacks its answer."""
    robots, trips = int(os.environ.get("ROBOTS", 20)), int(os.environ.get("TRIPS", 10_000))
    # Kept to localhost, Fast DDS finds only pairs of which one is among the first 32 processes. So navigators go first.
    if robots > _MOST_ROBOTS:
        raise SystemExit(f"ROBOTS must be at most {_MOST_ROBOTS}.")
    journal, port, names = calibration.parent / "journal", free_port(), [f"r{number}" for number in range(robots)]
    clients = {name: ActionClient(rig.node, Navigate, f"{name}/navigate") for name in names}
    console, recorders = rig.start("console", port=port, journal=journal), {}
    for name in names:
        rig.start("navigator", name, calibration=calibration, help_timeout=300, audit_share=0.02, **_PATIENT)
        rig.until(clients[name].server_is_ready)
    for name in names:
        rig.start("simulator", name, houses=_HOUSES)
        recorders[name] = rig.start("recorder", name, journal=journal)
        rig.until(partial(rig.node.count_publishers, f"{rig.namespace}/{name}/observation"))
    accepted: dict[str, set[str]] = defaultdict(set)
    operators = [_Operator(name, port, accepted) for name in ("first", "second")]
    for operator in operators:
        operator.start()

    episodes, sent, results = WorldSpec(houses=_HOUSES).open().episodes, Counter[str](), list[Any]()

    def send(name: str) -> None:
        def ended(done: Any) -> None:
            results.append(done.result().result)
            send(name)

        if sent.total() < trips:
            episode = episodes[sent.total() % len(episodes)]
            sent[name] += 1
            goal = clients[name].send_goal_async(Navigate.Goal(episode=episode.id, instruction=episode.instruction))
            goal.add_done_callback(lambda handle: handle.result().get_result_async().add_done_callback(ended))

    began, sizes = time.monotonic(), defaultdict[str, list[float]](list)
    for name in names:
        send(name)
    for percent in range(1, 101):
        while (count := len(results)) < trips * percent // 100:
            rig.until(lambda: len(results) > count, 600)
        if percent / 100 in _KILLS:
            name = names[percent // 5 % robots]
            for process in (console, recorders[name]):
                process.kill()
                process.wait()
            console, recorders[name] = (
                rig.start("console", port=port, journal=journal),
                rig.start("recorder", name, journal=journal),
            )
        elif percent >= 100 * _WARM:
            for key, process in (("console", console), ("recorder", recorders[names[0]])):
                sizes[key].append(psutil.Process(process.pid).memory_info().rss / 1e6)
    minutes = (time.monotonic() - began) / 60
    rig.idle(10)
    for operator in operators:
        operator.going = False
    runs, asks = read_field_episodes(journal), sum(result.asks for result in results)
    answered = sum(bool(step.executed and step.executed.responder) for run in runs for step in run.steps)
    return {
        "robots": robots,
        "outcomes": Counter(Outcome(result.outcome.code).name for result in results),
        "causes": Counter(one.outcome.message for one in results if one.outcome.code != Outcome.STOPPED.value),
        "minutes": minutes,
        "kills_of_each": len(_KILLS),
        "requests": asks,
        "lost": asks - answered,
        "answered_twice": sum(len(winners) > 1 for winners in accepted.values()),
        "second_answers_refused": sum(operator.refused for operator in operators),
        "whole_in_journal": sum(run.whole for run in runs),
        # In five spans, from 55% of the trips to the end.
        **{f"{key}_mb": [round(median(mb[at : at + 9]), 1) for at in range(0, 45, 9)] for key, mb in sizes.items()},
    }


_PATIENT = {
    "inference_timeout": 120,
    "observation_timeout": 120,
}  # they share few cores
