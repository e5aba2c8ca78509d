"""The real WebGPU provider on a software driver, in child processes, since a process finds its driver only once."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from askwise import read_rollouts
from askwise_policies import DEMO_BUNDLE, HABITAT_BUNDLE
from vulkan import PROVIDER


def command(*arguments, **environment):
    line = [sys.executable, "-m", "askwise_cli", *map(str, arguments)]
    return subprocess.run(line, env=os.environ | environment, capture_output=True, text=True)


def script(source, *arguments):
    done = subprocess.run([sys.executable, "-c", source, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


def test_a_rollout_decides_as_the_cpu_does(askwise, software_gpu, demo_calibration):
    run = ("rollout", "--houses", 3, "--routes", 1, "--calibration", demo_calibration, "--json")
    on_gpu = command(*run, "--device", "webgpu", "-o", "gpu.jsonl")
    assert on_gpu.returncode == 0, on_gpu.stderr
    assert json.loads(on_gpu.stdout)["provider"] == PROVIDER and PROVIDER in on_gpu.stderr  # not the calibration's
    askwise(*run, "--device", "cpu", "-o", "cpu.jsonl").json()

    def decisions(name):
        episodes = map(json.loads, Path(name).read_text().splitlines())
        return [[{**step, "logits": None} for step in episode["steps"]] for episode in episodes]

    assert decisions("gpu.jsonl") == decisions("cpu.jsonl")
    assert {step.get("asked", False) for steps in decisions("cpu.jsonl") for step in steps} == {True, False}
    ours, theirs = read_rollouts("gpu.jsonl"), read_rollouts("cpu.jsonl")
    assert ours.conditions.provider == PROVIDER
    np.testing.assert_allclose(ours.probabilities, theirs.probabilities, atol=1e-4)


THREADS = """
import json, sys
from concurrent.futures import ThreadPoolExecutor
from askwise_policies import load_policy
from askwise_policies.bundles.devices import logit_difference, probe_difference
from askwise_policies.bundles.loading import read_manifest
from askwise_policies.bundles.probes import INSTRUCTIONS, probe_episodes
from askwise_policies.bundles.sessions import OnDevice

bundle = sys.argv[1]
gpu, cpu, steps = load_policy(bundle, "webgpu"), load_policy(bundle, "cpu"), probe_episodes(read_manifest(bundle), 1)
with ThreadPoolExecutor(3) as pool:
    differences = list(pool.map(lambda _: probe_difference(gpu, cpu, steps), range(3)))
ours, theirs = ([p.infer(p.reset(INSTRUCTIONS[0]), steps[0][0]).state] * 2 for p in (gpu, cpu))
batches = gpu.infer_batch(ours, steps[0][:2]), cpu.infer_batch(theirs, steps[0][:2])
differences += [logit_difference(one.logits, other.logits) for one, other in zip(*batches)]
memories = {tensor.value.device_name() for tensor in ours[0].values() if isinstance(tensor, OnDevice)}
print(json.dumps([max(differences), list(memories), load_policy(bundle).provider]))
"""


def test_state_stays_on_the_device_among_threads_and_auto_takes_no_software_driver(software_gpu):
    difference, memories, automatic = script(THREADS, HABITAT_BUNDLE)
    assert difference < 1e-4 and memories == ["webgpu"]
    assert automatic == "CPUExecutionProvider"


@pytest.mark.parametrize("software_allowed", ["0", "1"])
def test_a_missing_driver_is_named(software_gpu, software_allowed, tmp_path):
    absent = {"VK_ICD_FILENAMES": str(tmp_path / "none.json"), "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": software_allowed}
    done = command("policy", "check", DEMO_BUNDLE, "--device", "webgpu", **absent)
    assert done.returncode == 2 and not done.stdout
    assert done.stderr.splitlines()[-1].startswith("error: device webgpu found no GPU with a Vulkan driver")
