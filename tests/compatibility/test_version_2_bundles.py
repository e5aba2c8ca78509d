"""Manifests that name a server. Neither is contacted."""

from pathlib import Path

from askwise_policies import load_policy
from askwise_policies.bundles.manifest import Manifest

SAMPLES = Path(__file__).parent / "version_2"


def test_a_remote_policy():
    remote = Manifest.load(SAMPLES / "remote" / "manifest.json").remote
    assert (remote.url, remote.model, remote.timeout) == ("http://localhost:8765", "my-model-1", 300)


def test_a_language_model_keeps_the_fingerprint_that_calibrations_name():
    policy = load_policy(SAMPLES / "language_model")
    assert policy.fingerprint == "sha256:63ebf6905a395801dbf306b0f7700ece00056885be60d6491daa26cccbd002fa"
    assert policy.action_space == "vln-ce"
