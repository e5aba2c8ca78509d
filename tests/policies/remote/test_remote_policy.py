import dataclasses
import gc
import json
import math
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from askwise import InputError
from askwise_policies import STOP, Candidate, Inference, Observation, Policy, PolicyServer, Pose, View, load_policy
from askwise_policies.bundles.manifest import Manifest
from askwise_sim import WorldSpec, certify
from servers import mock, running

SEEN = Observation((Candidate("a", "ahead", (Pose(1, 0),)), STOP), (View(0.0),))
TOKEN = "ASKWISE_POLICY_TOKEN"


class Through(Policy):
    """Another policy, with a call before each batch."""

    def __init__(self, policy, before=lambda: None):
        self.policy, self.before, self.fingerprint, self.provider = policy, before, policy.fingerprint, policy.provider
        self.precision = policy.precision

    def reset(self, instruction):
        return self.policy.reset(instruction)

    def infer(self, state, observation):
        return self.infer_batch([state], [observation])[0]

    def infer_batch(self, states, observations):
        self.before()
        return self.policy.infer_batch(states, observations)


class Remembering(Through):
    """As a model with a cache of its own: one episode, and no way back."""

    forks = False

    def reset(self, instruction):
        self.memory = self.policy.reset(instruction)

    def infer_batch(self, states, observations):
        (seen,) = observations
        self.before()
        logits, self.memory, _ = self.policy.infer(self.memory, seen)
        return [Inference(logits)]


class Fixed(Policy):
    fingerprint = "fixed-1"

    def __init__(self, inference=Inference([1.0, 0.0])):  # noqa: B008
        self.inference, self.seen = inference, []

    def reset(self, instruction):
        return None

    def infer(self, state, observation):
        self.seen.append(observation)
        return self.inference


def served(policy, port=0, **more):
    return running(PolicyServer(policy, port=port, **more))


def first_step(bundle):
    policy = load_policy(bundle)
    return policy.infer(policy.reset("Go."), SEEN)


def manifest(folder, **remote):
    Manifest(version=2, remote=remote).save(folder / "remote" / "manifest.json")
    return folder / "remote"


def test_the_command_serves_the_demo_policy_with_the_same_decisions_and_calibration(askwise, demo_calibration):
    command = [sys.executable, "-m", "askwise_cli", "policy", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            run = ("rollout", "--houses", 6, "--calibration", demo_calibration, "--json", "-o")
            here = askwise(*run, "here.jsonl").json()
            for bundle in (url, manifest(Path(), url=url)):
                assert askwise(*run, "there.jsonl", "--policy", bundle).json() == here and here["asks_per_episode"]
                assert Path("there.jsonl").read_bytes() == Path("here.jsonl").read_bytes()
            assert askwise("policy", "check", url, "--json").json()["fingerprint"].startswith("sha256:")
            askwise("policy", "serve", "--port", url.rpartition(":")[2]).refused("cannot listen", "in use")
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait(60) == 0 and not server.stderr.read()


def test_every_field_arrives_and_a_policys_own_candidates_come_back():
    rng = np.random.default_rng(0)
    picture, features = rng.integers(256, size=(4, 6, 3), dtype=np.uint8), rng.random(10, np.float32)[::2]
    rich = Candidate("é", "a\nb", (Pose(1, 2, 3, 0.1), Pose(np.float32(0.1))), "a door", features, picture)
    depth = np.array([[1.5, np.nan]], ">f4")
    seen = Observation((rich, STOP), (View(0.1, 0.2, "a", features, picture),), Pose(1, 2), 3, rich, 1, picture, depth)
    policy = Fixed(Inference([0.1, -math.inf, 1e-300], candidates=(STOP, rich, rich)))
    with served(policy) as server:
        remote = load_policy(server.url)
        result = remote.infer(remote.reset(""), seen)
    np.testing.assert_equal(dataclasses.asdict(policy.seen[0]), dataclasses.asdict(seen))
    assert result.logits.tolist() == policy.inference.logits and result.candidates == (STOP, rich, rich)
    assert policy.seen[0].rgb.flags.writeable and policy.seen[0].previous.features.dtype == np.float32


def test_certifying_remotely_gives_the_same_certificate_and_frees_the_servers_states(demo_policy):
    world = WorldSpec(houses=24, routes=1).open()
    with served(demo_policy) as server:
        remote = load_policy(server.url)
        here, there = (certify(world, p, 0.5, 0.2, alpha=0.4, families=["fitted"]) for p in (demo_policy, remote))
        assert here.calibration and there.calibration == here.calibration
        del remote
        gc.collect()
        assert not server.service.states


def test_a_model_that_cannot_be_forked_runs_each_step_once_and_gets_the_other_families(askwise, demo_policy):
    calls, world = [], WorldSpec(houses=24, routes=1).open()
    with served(Remembering(demo_policy, lambda: calls.append(1))) as server:
        there = askwise("rollout", "--houses", 2, "--policy", server.url, "--json").json()
        assert there == askwise("rollout", "--houses", 2, "--json").json()
        assert len(calls) == round(there["episodes"] * there["steps_per_episode"])
        assert askwise("policy", "check", server.url).code == 0
        remote = load_policy(server.url)
        with pytest.warns(match="fitted rule is left out"):
            result = certify(world, remote, 0.5, 0.2, alpha=0.4)
        local = certify(world, demo_policy, 0.5, 0.2, alpha=0.4, families=["set_size", "confidence"])
        assert set(result.sweeps) == {"set_size", "confidence"}
        assert result.calibration.certificate == local.calibration.certificate
        with pytest.raises(InputError, match="cannot be forked"):
            certify(world, remote, families=["fitted"])
        state = remote.infer(remote.reset("Go."), SEEN).state
        first_step(server.url)
        with pytest.raises(InputError, match="another client"):
            remote.infer(state, SEEN)


def test_a_rollout_that_loses_its_server_resumes(askwise, demo_policy):
    batches = iter(range(20))
    run = ("rollout", "--houses", 4, "--batch-size", 2, "-o")
    with served(Through(demo_policy, lambda: next(batches))) as server:
        askwise(*run, "there.jsonl", "--policy", server.url).refused("the policy failed", "are kept")
    askwise(*run, "there.jsonl", "--policy", server.url).refused(server.url, "does not answer", "refused")
    with served(Through(demo_policy)) as elsewhere:
        assert 0 < askwise(*run, "there.jsonl", "--policy", elsewhere.url, "--json").json()["resumed"] < 20
        assert askwise(*run, "whole.jsonl", "--policy", elsewhere.url).code == 0
    assert Path("there.jsonl").read_bytes() == Path("whole.jsonl").read_bytes()


def test_a_restart_fails_the_episode_and_another_model_fails_them_all(askwise, demo_calibration, tmp_path):
    with served(Fixed()) as server:
        remote = load_policy(server.url)
        state = remote.reset("Go.")
    with served(Fixed(), server.server_port):
        fresh = remote.reset("Go.")
        with pytest.raises(InputError, match="was restarted"):
            remote.infer(state, SEEN)
        assert remote.infer(fresh, SEEN).logits.tolist() == [1, 0]
    with served(Fixed(), server.server_port, model="fixed-2"):
        with pytest.raises(InputError, match="now runs 'fixed-2', and no longer 'fixed-1'"):
            remote.reset("Go.")
        with pytest.raises(InputError, match="runs 'fixed-2', and not 'fixed-1'"):
            load_policy(manifest(tmp_path, url=server.url, model="fixed-1"))
        run = ("rollout", "--houses", 1, "--calibration", demo_calibration, "--policy", server.url)
        askwise(*run).refused("another model", "fixed-2")


def test_a_slow_server_is_given_up(tmp_path):
    over = threading.Event()
    with served(Through(Fixed(), over.wait)) as server, pytest.raises(InputError, match="not answer within 1 s"):
        try:
            first_step(manifest(tmp_path, url=server.url, timeout=1))
        finally:
            over.set()


SIGNED = {"model": "m", "instance": "1"}


def results(**fields):
    return SIGNED | {"results": [{"logits": [0, 1], "state": "s"} | fields]}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b"<html>Hello", "not JSON: '<html>Hello'"),
        ([], "malformed"),
        ((200, b"{", {"Content-Length": 9}), "cut short"),
        ((503, b"out of memory", {}), "status 503: out of memory"),
        ((307, b"", {"Location": "/elsewhere"}), "status 307"),
        (SIGNED | {"results": []}, "0 results for 1"),
        (results() | {"instance": "2"}, "was restarted"),
        (results(logits=["left", "stop"]), "malformed reply: results.0.logits.0"),
        (results(logits=[]), "flat list"),
        (results(candidates=[{"id": "a", "label": "a"}]), "path: is missing"),
        (results(candidates=[{"id": "a", "label": "a", "path": [[math.nan, 0, 0, 0]]}]), "finite"),
    ],
)
def test_a_malformed_reply_names_its_fault(reply, cause):
    good = {"/policy": SIGNED | {"protocol": 1, "forks": True}, "/reset": SIGNED | {"states": ["s"]}}
    with mock(lambda path, _: good.get(path, reply)) as server, pytest.raises(InputError, match=cause):
        first_step(server.url)


def test_a_models_nan_is_no_mask():
    with served(Fixed(Inference([math.nan, 0.0]))) as server, pytest.raises(InputError, match="hold NaN"):
        first_step(server.url)


def test_a_token_is_needed_beyond_loopback_and_checked_once_set(askwise, monkeypatch):
    monkeypatch.delenv(TOKEN, raising=False)
    monkeypatch.setattr(PolicyServer, "server_bind", lambda _: pytest.fail("it tried to listen"))
    askwise("policy", "serve", "--host", "0.0.0.0").refused("needs a token", TOKEN)
    monkeypatch.undo()
    monkeypatch.setenv(TOKEN, "right-token")
    with served(Fixed()) as server:
        assert first_step(server.url).logits.tolist() == [1, 0]
        for token in ("wrong-token", ""):
            os.environ[TOKEN] = token
            with pytest.raises(InputError, match="token is missing or wrong"):
                load_policy(server.url)


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({"Host": "a-web-page.invalid"}, '{"instructions": []}', 403),
        ({"Content-Type": "text/plain"}, '{"instructions": []}', 400),
        ({"Content-Length": str(1 << 40)}, "", 413),
        ({}, "{", 400),
        ({}, '{"instructions": 3}', 400),
    ],
)
def test_the_server_refuses_a_bad_request_and_goes_on(headers, body, status):
    from http.client import HTTPConnection

    with served(Fixed()) as server:
        link = HTTPConnection("127.0.0.1", server.server_port)
        link.request("POST", "/reset", body, {"Content-Type": "application/json"} | headers)
        response = link.getresponse()
        assert response.status == status and json.load(response)["error"] and first_step(server.url)


@pytest.mark.parametrize("url", ["ftp://localhost", "http://", "http://localhost:port", "http://me:hush@localhost"])
def test_a_bad_address_is_refused_unquoted(askwise, url):
    finished = askwise("policy", "check", url)
    finished.refused("the server's address must")
    assert "hush" not in finished.err
