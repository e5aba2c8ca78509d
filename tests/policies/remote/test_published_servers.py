"""Mocks of the servers of LightNav-0 and NaVILA, written from their source. No real weights have been run."""

import base64
import io
import json
import pickle
import re
import socketserver
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from websockets.sync.server import serve

from askwise import InputError
from askwise_policies import STOP, Pose, load_policy
from askwise_policies.bundles.loading import read_manifest
from askwise_policies.proposals.voted import voted
from proposers import SEEN, STEPS
from servers import running

PAGE = (Path(__file__).parents[3] / "docs/proposals.md").read_text()
AHEAD = [[0.1 * (row + 1), 0.0, 0.0] for row in range(10)]


def example(name):
    return re.search(rf"<!-- example: {name} -->\n```\w+\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture
def bundle(tmp_path):
    """The manifest of the docs, with the mock's port."""

    def write(name, port, **changes):
        manifest = json.loads(example(name))
        manifest[name] |= {"url": re.sub(r"//.*", f"//127.0.0.1:{port}", manifest[name]["url"])} | changes
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "manifest.json").write_text(json.dumps(manifest))
        return tmp_path / name

    return write


def grey(level):
    return replace(SEEN, rgb=np.full((20, 40, 3), 10 * level, np.uint8))


def level(picture):
    image = Image.open(io.BytesIO(base64.b64decode(picture, validate=True)))
    assert image.format == "JPEG"
    return round(np.asarray(image).mean() / 10)


@contextmanager
def navila(answer):
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            server.heard.append(json.loads(self.rfile.read(int.from_bytes(self.rfile.read(8), "big"))))
            body = json.dumps(answer).encode() if isinstance(answer, str) else answer
            self.wfile.write(len(body).to_bytes(8, "big") + body if body else b"")

    server = socketserver.TCPServer(("127.0.0.1", 0), Handler)
    server.heard, server.port = [], server.server_address[1]
    with running(server):
        yield server


@contextmanager
def lightnav(answer=lambda: {"actions": {"step": 1, "actions": AHEAD}, "stop": False}):
    """`.runs` has the session's frames at each run of the model."""

    def session(link):
        frames = []
        for text in link:
            action, data = json.loads(text)["action"], json.loads(text)["data"]
            reply = {"rc": 0, "msg": "ok"}
            if action == "reset":
                frames.clear()
            elif action == "next":
                frames.append(level(data["image"]))
                reply = {"rc": 0, "seq": data["seq"], "msg": "image received"}
                if data["instruction"]:
                    server.runs.append(list(frames))
                    if (result := answer()) is None:
                        continue
                    reply = {"rc": 0, "seq": data["seq"]} | result
            link.send(json.dumps({"action": action, "data": reply}))

    with serve(session, "127.0.0.1", 0) as server:
        server.runs, server.port = [], server.socket.getsockname()[1]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server


def first_step(folder):
    policy = load_policy(folder)
    return policy.infer(policy.reset("Go."), SEEN)


def test_navila_is_sent_eight_pictures_of_the_episode_and_its_sentence_is_the_move(askwise, bundle):
    with navila("The next action is move forward 75 cm.") as server:
        policy = load_policy(bundle("navila", server.port))
        states = [policy.reset("Go to the door.")]
        for step in range(1, 21):
            logits, state, ballot = policy.infer(states[-1], grey(step))
            states.append(state)
        policy.infer(states[1], grey(25))
        sent = [[*map(level, request["images"])] for request in server.heard]
        assert askwise("policy", "check", bundle("navila", server.port), "--json").json()["valid"]
        assert load_policy(bundle("navila", server.port, model="other")).fingerprint != policy.fingerprint
    assert sent[2] == [0, 0, 0, 0, 0, 1, 2, 3] and sent[19] == [1, 3, 6, 9, 11, 14, 17, 20]
    assert sent[20][-3:] == [0, 1, 25] and server.heard[0]["query"] == "Go to the door."
    assert ballot.moves[logits.argmax()].path == (Pose(0.75),)
    with pytest.raises(InputError, match="does not answer"):
        policy.infer(states[0], SEEN)


@pytest.mark.parametrize(("reply", "cause"), [(pickle.dumps("stop"), "malformed"), (b"[1]", "malformed"), (b"", "cut")])
def test_navilas_reply_is_json_or_nothing(bundle, reply, cause):
    with navila(reply) as server, pytest.raises(InputError, match=cause):
        first_step(bundle("navila", server.port))


def test_lightnav_runs_once_a_step_and_an_earlier_state_is_refilled_without_the_model(askwise, bundle):
    with lightnav() as server:
        policy = load_policy(bundle("lightnav", server.port))
        states = [policy.reset("Go.")]
        for step in (1, 2, 3):
            logits, state, ballot = policy.infer(states[-1], grey(step))
            states.append(state)
        policy.infer(states[2], grey(9))
        policy.infer(policy.reset("Back."), grey(5))
        assert server.runs == [[1], [1, 2], [1, 2, 3], [1, 2, 9], [5]]
        assert ballot.moves[logits.argmax()].path[-1] == pytest.approx(Pose(0.25))
        assert askwise("policy", "check", bundle("lightnav", server.port), "--json").json()["valid"]
    with pytest.raises(InputError, match="does not answer"):
        policy.infer(states[0], SEEN)


def test_lightnavs_stop_is_its_flag_and_what_it_cannot_decode_is_asked_about(bundle):
    def step(**result):
        with lightnav(lambda: result) as server:
            return first_step(bundle("lightnav", server.port, timeout=5))

    still = {"actions": [[0.0, 0.0, 0.0]] * 10}
    stopped = step(actions=still, stop=True)
    assert stopped.candidates[stopped.logits.argmax()] is STOP and not stopped.candidates.spoiled
    assert step(actions=still, stop=False).candidates.spoiled
    assert "missing RVQ level" in step(rc=500, msg="missing RVQ level").candidates.spoiled
    for result, cause in (
        ({"rc": 400, "msg": "bad image"}, "400: bad image"),
        ({}, "no actions"),
        ({"seq": 7}, "frame 7"),
    ):
        with pytest.raises(InputError, match=cause):
            step(**result)
    with lightnav(lambda: None) as server, pytest.raises(InputError, match="not answer within 1 s"):
        first_step(bundle("lightnav", server.port, timeout=1))


@pytest.mark.parametrize(
    ("name", "url"),
    [("navila", "tcp://localhost"), ("navila", "http://localhost:1"), ("lightnav", "tcp://localhost:1")],
)
def test_an_address_of_another_kind_is_refused(bundle, name, url):
    with pytest.raises(InputError, match="must look like"):
        load_policy(bundle(name, 1, url=url))


def test_a_bare_address_of_such_a_server_is_sent_to_the_manifest():
    with pytest.raises(InputError, match="goes in a manifest"):
        load_policy("ws://127.0.0.1:1")


def test_the_check_refuses_a_policy_whose_proposals_are_never_readable(askwise, bundle):
    with navila("I am a language model.") as server:
        refused = askwise("policy", "check", bundle("navila", server.port))
    assert refused.code == 2 and "none of 9 made-up steps" in refused.err and "I am a language model" in refused.err


def test_policy_serve_passes_on_the_proposals_and_the_fingerprint(askwise, bundle):
    with navila("The next action is turn left 30 degree.") as server:
        folder = bundle("navila", server.port)
        command = [sys.executable, "-m", "askwise_cli", "policy", "serve", folder, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as serving:
            try:
                url = serving.stdout.readline().split()[-1]
                checked = askwise("policy", "check", url, "--json").json()
                step = first_step(url)
            finally:
                serving.terminate()
    assert (checked["fingerprint"], checked["proposals_a_step"]) == (load_policy(folder).fingerprint, 1)
    assert step.candidates.moves[step.logits.argmax()].label == "turn left 30 degree"


def test_a_manifest_drives_a_rollout_in_habitat(askwise, bundle, habitat_python):
    with navila("The next action is turn left 45 degree.") as server:
        world = ["--habitat-python", habitat_python, "--houses", 1, "--routes", 1, "--max-steps", 3]
        result = askwise("rollout", *world, "--policy", bundle("navila", server.port), "--json").json()
    assert result["steps_per_episode"] == len(server.heard) == 3
    assert len(set(server.heard[-1]["images"])) == 4  # the black padding, and a new view after each turn


def recipe(name, **names):
    exec(example(name), names)
    with running(names["server"]) as server:
        assert read_manifest(server.url).images  # or `policy check` would show it no picture
    return voted(names["policy"])


def test_the_lines_that_serve_streamvln():
    calls, answers = [], [([1, 1, 2, 1], "↑↑←↑"), ([0], "STOP"), ([0], "I am lost")]

    def step(env, rgb, instruction, run_model):
        calls.append((instruction, run_model))
        if not run_model:
            return None, 0, None
        codes, text = answers.pop(0)
        return codes, 0.1, text

    evaluator = SimpleNamespace(step=step, step_id=0, reset_memory=lambda: calls.append("reset"))
    policy = recipe("streamvln", evaluator=evaluator, port=0)
    moving = policy.infer(policy.reset("Go."), SEEN)
    assert calls == ["reset", ("Go.", True), *[("Go.", False)] * 3] and moving.logits.argmax() == 1
    stopping = policy.infer(moving.state, replace(SEEN, previous=STEPS[1]))
    assert stopping.logits.argmax() == 0 and not stopping.candidates.spoiled and calls.count("reset") == 1
    lost = policy.infer(stopping.state, replace(SEEN, previous=STEPS[1]))  # an operator has overruled the STOP
    assert lost.candidates.spoiled and calls.count("reset") == 2


def test_the_lines_that_serve_internvla_n1():
    path = np.linspace((0, 0), (2, 0), 33)
    outputs, looks = [([5], None), (None, path), ([2, 2], None)], []

    def step(rgb, depth, pose, instruction, intrinsic, look_down):
        assert np.isfinite(depth).all() and instruction == "Go."
        looks.append(look_down)
        return SimpleNamespace(**dict(zip(("output_action", "output_trajectory"), outputs.pop(0), strict=True)))

    agent = SimpleNamespace(step=step, reset=lambda: None)
    policy = recipe("internvla", agent=agent, args=SimpleNamespace(camera_intrinsic=None), port=0)
    seen = replace(SEEN, depth=np.full((20, 40), np.nan, np.float32))
    first = policy.infer(policy.reset("Go."), seen)
    assert first.candidates.moves[1].path[-1].x == pytest.approx(0.5)
    assert policy.infer(first.state, seen).logits.argmax() == 2 and looks == [False, True, False]
