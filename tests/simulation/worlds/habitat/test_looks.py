"""Two shipped policies, each with the look that it learned."""

import json
from pathlib import Path

import onnx
import pytest

from askwise import Calibration, InputError
from askwise_policies import DEMO_BUNDLE, HABITAT_BUNDLE, load_policy
from askwise_policies.bundles.manifest import fingerprint
from askwise_sim.training.adapting import retrain_vision

RELEASED = "sha256:29c0b42d91bdd37797aa8e48a1adb9efac54179b55fd6e275b2d6cfef17ad521"


def test_the_shipped_policy_is_the_one_that_calibrations_name():
    assert fingerprint(HABITAT_BUNDLE) == "sha256:0f47a73c57c17183fa063ab4b56ec738c759e95467628053aeaed8af2f239818"


def test_a_version_1_calibration_loads_and_says_that_its_look_is_gone(askwise, habitat_python, tmp_path):
    saved = json.loads((Path(__file__).parents[3] / "compatibility/version_1/calibration_set_size.json").read_text())
    saved["guarantee"]["conditions"] |= {"action_space": "waypoints", "policy": RELEASED}
    (tmp_path / "old.json").write_text(json.dumps(saved))
    assert Calibration.load(tmp_path / "old.json").guarantee.kind != "none"
    world = ("--habitat-python", habitat_python, "--houses", 1, "--routes", 1, "--max-steps", 1)
    askwise("rollout", *world, "--calibration", "old.json").refused("another model", "'original' look", "is gone")
    saved["guarantee"]["conditions"]["policy"] = None
    (tmp_path / "old.json").write_text(json.dumps(saved))
    done = askwise("rollout", *world, "--calibration", "old.json", "-o", "run.jsonl", "--json")
    assert "look 'original' (which is gone" in done.err and done.json()["guarantee"].startswith("No guarantee")
    conditions = json.loads((tmp_path / "run.jsonl").read_text())["conditions"]
    assert (conditions["policy"], conditions["look"]) == (fingerprint(HABITAT_BUNDLE), "varied")


def test_retraining_for_a_look_changes_only_the_vision_network(habitat_python, tmp_path):
    def retrain(start, bundle):
        retrain_vision(habitat_python, start, bundle, 1, 2, 0, print)

    with pytest.raises(InputError, match="has no vision network"):
        retrain(DEMO_BUNDLE, tmp_path)
    with pytest.raises(InputError, match="is the bundle to start from"):
        retrain(HABITAT_BUNDLE, HABITAT_BUNDLE)
    retrain(HABITAT_BUNDLE, tmp_path)
    assert load_policy(tmp_path).training_scenes == load_policy(HABITAT_BUNDLE).training_scenes
    old, new = (onnx.load(folder / "step.onnx").graph.initializer for folder in (HABITAT_BUNDLE, tmp_path))
    changed = {a.name for a, b in zip(old, new, strict=True) if a.raw_data != b.raw_data}
    assert changed == {tensor.name for tensor in old if tensor.name.startswith("module.eye.")}
