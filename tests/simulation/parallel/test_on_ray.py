"""A real Ray cluster of one node, which the test starts on the loopback address."""

import os
import socket
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from askwise_sim import Driving
from askwise_sim.parallel.job import Job
from askwise_sim.parallel.on_ray import RayTasks
from askwise_sim.parallel.running import run_plan
from mortal_policy import load_mortal

_LOCAL = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}  # the first binds to loopback
# Ray's API server asks the clouds' metadata addresses where it runs, even with the dashboard and statistics off.
_HEAD = """
import sys, ray
from ray._private.node import Node
assert Node.start_api_server
Node.start_api_server = lambda *_, **__: None
head = ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=80 << 20)
print(head.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in _LOCAL.items():
            patch.setenv(name, value)
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
        with subprocess.Popen([sys.executable, "-c", _HEAD], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as head:
            address = head.stdout.readline().decode().strip()
            assert address.startswith("127.0.0.1:")
            yield address


def test_ray_gives_the_same_bytes_also_when_a_worker_dies(askwise, cluster, tmp_path):
    askwise("houses", 5, "-o", "houses")
    files = ("--episodes", "houses/episodes.json", "--graphs", "houses/connectivity", "--captions", "houses/captions")
    run = ("rollout", *files, "--batch-size", 4, "--json")
    on_ray = askwise(*run, "-o", "ray.jsonl", "--ray", cluster)
    assert on_ray.json() == askwise(*run, "-o", "here.jsonl").json() and "no --policy was given" in on_ray.err
    assert Path("ray.jsonl").read_bytes() == Path("here.jsonl").read_bytes()

    job = Job(partial(load_mortal, tmp_path, 1), Driving(), batch_size=4)
    with closing(RayTasks(job, cluster, 1, cpus=1, gpus=0)) as executor:
        run_plan(executor, executor.plan(), None, Path("mortal.jsonl"), None, lambda items, *_: items)
    askwise("rollout", "--houses", 5, "--batch-size", 4, "-o", "here.jsonl")
    assert len(list(tmp_path.glob("death-*"))) == 1
    assert Path("mortal.jsonl").read_bytes() == Path("here.jsonl").read_bytes()


def test_a_missing_cluster_or_extra_is_named(askwise, monkeypatch):
    for name, value in _LOCAL.items():
        monkeypatch.setenv(name, value)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        askwise("rollout", "--houses", 1, "--ray", address).refused(f"no Ray cluster answers at {address}")
        askwise("rollout", "--houses", 1, "--ray", "local").refused("HOST:PORT")
        monkeypatch.setitem(sys.modules, "ray", None)
        askwise("rollout", "--houses", 1, "--ray", address).refused("[ray]")
