"""The documented language model, on a real llama-server with SmolLM2-135M-Instruct."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from askwise import InputError, read_rollouts
from askwise_policies import STOP, Candidate, Observation, Pose, load_policy

pytestmark = pytest.mark.full
PAGE = (Path(__file__).parents[3] / "docs/remote.md").read_text()
MANIFEST = json.loads(re.findall(r"<!-- example: language-model -->\n```json\n(.*?)```", PAGE, re.DOTALL)[0])


@pytest.fixture(scope="module")
def url():
    program, weights = shutil.which(os.environ.get("LLAMA_SERVER", "llama-server")), os.environ.get("SMOLLM2_GGUF")
    if not (program and weights):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs llama-server or $LLAMA_SERVER, and $SMOLLM2_GGUF")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "-m", weights, "--alias", MANIFEST["language_model"]["model"], "--port", str(port)]
    with subprocess.Popen([*command, "-t", "1", "-c", "1024", "-np", "1"], stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
                    break
                assert server.poll() is None
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def bundle(folder, url, **changes):
    settings = MANIFEST["language_model"] | {"url": f"{url}/v1", "timeout": 600} | changes
    (folder / "llm").mkdir(exist_ok=True)
    (folder / "llm" / "manifest.json").write_text(json.dumps(MANIFEST | {"language_model": settings}))
    return folder / "llm"


def first_step(folder):
    policy = load_policy(folder)
    seen = Observation((Candidate("a", "ahead", (Pose(1),), "a door"), Candidate("b", "left", (Pose(0, 1),)), STOP))
    return policy.infer(policy.reset("Go through the door."), seen)


def test_it_is_checked_rolled_out_and_calibrated(askwise, url, tmp_path):
    folder, run = bundle(tmp_path, url), ("rollout", "--houses", 1, "--routes", 3, "--max-steps", 3, "--json")
    assert askwise("policy", "check", folder).code == 0
    assert askwise(*run, "--policy", folder, "-o", "r.jsonl").json()["episodes"] == 3
    assert 0.2 < read_rollouts("r.jsonl").probabilities.max(axis=1).mean() < 0.99
    assert askwise("calibrate", "r.jsonl", "--alpha", 0.3, "-o", "c.json").code == 0
    assert askwise(*run, "--policy", folder, "--calibration", "c.json").json()["asks_per_episode"] > 0
    reworded = bundle(tmp_path, url, prompt=MANIFEST["language_model"]["prompt"] + " Please.")
    askwise(*run, "--policy", reworded, "--calibration", "c.json").refused("another model")


def test_the_scores_are_those_of_the_servers_own_interface(url, tmp_path):
    def post(path, **content):
        request = urllib.request.Request(url + path, json.dumps(content).encode(), {"Content-Type": "application/json"})
        with urllib.request.urlopen(request, timeout=600) as reply:
            return json.load(reply)

    question = "$instruction\n$options\nGive the letter."
    afresh = {"cache_prompt": False}  # the cache moves the numbers
    logits = first_step(bundle(tmp_path, url, prompt=question, top_logprobs=200, request=afresh)).logits
    text = "Go through the door.\nA. ahead: a door\nB. left\nC. stop here\nGive the letter."
    prompt = post("/apply-template", messages=[{"role": "user", "content": text}])["prompt"]
    reply = post(
        "/completion", prompt=prompt + MANIFEST["language_model"]["prefill"], n_predict=1, n_probs=200, **afresh
    )
    top = reply["completion_probabilities"][0]["top_logprobs"]
    expected = [sum(np.exp(one["logprob"]) for one in top if one["token"].strip() == letter) for letter in "ABC"]
    assert logits == pytest.approx(np.log(expected), abs=1e-3)


def test_an_answer_that_is_no_letter_fails(url, tmp_path):
    with pytest.raises(InputError, match="letters hold only"):
        first_step(bundle(tmp_path, url, prefill="Once upon a"))
