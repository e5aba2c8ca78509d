"""python -m benchmarks.speed.remote: the time that serving the demo policy adds to a step.

The peer is a bare round trip: two bytes each way, between the standard library's client and server, on a kept
connection. Both servers run in another process. Times are the CPU time of both ends, and the runs alternate.
"""

import json
import multiprocessing
import statistics
import threading
import time
from collections.abc import Callable
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import Connection
from typing import Any

from askwise_policies import DEMO_BUNDLE, Observation, Policy, PolicyServer, load_policy
from askwise_sim import WorldSpec, run_episodes

_ROUNDS = 15


class _Echo(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def _serve(pipe: Connection) -> None:
    servers = PolicyServer(load_policy(DEMO_BUNDLE, "cpu"), port=0), ThreadingHTTPServer(("127.0.0.1", 0), _Echo)
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    pipe.send([server.server_port for server in servers])
    while pipe.recv():
        pipe.send(time.process_time())


def main() -> None:
    pipe, other_end = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=_serve, args=(other_end,), daemon=True).start()
    local, world, seen = load_policy(DEMO_BUNDLE, "cpu"), WorldSpec(houses=6).open(), list[Observation]()
    list(run_episodes(world, local, watch=lambda _, observation: seen.append(observation)))
    policy_port, echo_port = pipe.recv()
    remote, link = load_policy(f"http://127.0.0.1:{policy_port}"), HTTPConnection("127.0.0.1", echo_port)

    def stepper(policy: Policy) -> Callable[[Observation], object]:
        state = policy.reset(world.episodes[0].instruction)
        return lambda observation: policy.infer(state, observation)

    def bare(_: Observation) -> None:
        link.request("POST", "/", b"{}")
        link.getresponse().read()

    def clock() -> float:
        pipe.send(True)
        return float(pipe.recv()) + time.process_time()

    calls = {"local": stepper(local), "remote": stepper(remote), "bare": bare}
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(_ROUNDS):
        for name, call in calls.items():
            began = clock()
            for observation in seen:
                call(observation)
            times[name].append(1e6 * (clock() - began) / len(seen))
    ratios = [(there - here) / echo for here, there, echo in zip(*times.values(), strict=True)]
    result = {f"{name}_us": round(statistics.median(values)) for name, values in times.items()}
    print(json.dumps(result | {"added_round_trips": round(statistics.median(ratios), 2)}))
    pipe.send(False)


if __name__ == "__main__":
    main()
