import json
import shutil
from importlib import metadata

import numpy as np
import onnxruntime
import pytest
from onnx import parser, save

from askwise import AskwiseWarning, InputError
from askwise_policies import DEMO_BUNDLE, STOP, Candidate, Observation, Pose, load_policy
from askwise_policies.bundles.check import check_bundle
from askwise_policies.bundles.inputs import InputEncoder
from askwise_policies.bundles.manifest import ImageSpec, TokenizerSpec
from askwise_policies.bundles.tokenizer import load_tokenizer

SEEN = Observation((Candidate("a", "a", (Pose(1, 2),)), STOP))


def plain_bundle(folder, shape="B,K", body="y = Identity(s)", **manifest):
    """A hand-written model whose logits are the sums of the candidates' poses."""
    text = f"""<ir_version: 9, opset_import: ["" : 17]> g (float[{shape},4] x) => (float[{shape}] y) {{
        axes = Constant<value = int64[1] {{2}}>()
        s = ReduceSum<keepdims = 0>(x, axes)
        {body} }}"""
    save(parser.parse_model(text), folder / "m.onnx")
    content = {"format": "askwise.bundle", "version": 1, "logits": "y"}
    content |= {"step": {"file": "m.onnx", "inputs": {"x": "candidate_poses"}}} | manifest
    (folder / "manifest.json").write_text(json.dumps(content))
    return folder


@pytest.mark.parametrize("options", [{}, {"shape": "1,8", "pad_candidates": 8}])
def test_a_plain_model_needs_a_manifest_and_no_code(tmp_path, options):
    policy = load_policy(plain_bundle(tmp_path, **options))
    results = policy.infer_batch(policy.reset_batch(["a", "b"]), [SEEN, Observation((STOP,))])
    assert [result.logits.tolist() for result in results] == [[3, 0], [0]]
    assert check_bundle(tmp_path, repeats=1).provider == policy.provider


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"body": "y = Softmax<axis = 0>(s)"}, "between a batch and a single episode"),
        ({"body": "y = RandomNormalLike(s)"}, "second run"),
        ({"body": "y = Log(s)"}, "NaN"),
        ({"logits": "z"}, "no output 'z'"),
        ({"step": {"file": "m.onnx"}}, "nothing feeds the input 'x'"),
        ({"step": {"file": "m.onnx", "inputs": {"x": "rgb"}}}, "needs 'images'"),
        ({"step": {"file": "../m.onnx"}}, "inside the bundle"),
        ({"step": {"file": "manifest.json"}}, "cannot load"),
        ({"step": None, "entry_point": "absent"}, "no installed package"),
        ({"version": 99}, "version 99"),
    ],
)
def test_check_finds(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        check_bundle(plain_bundle(tmp_path, **options), repeats=1)


def test_a_policy_with_code_loads_by_entry_point(tmp_path, monkeypatch):
    (tmp_path / "mapper-1.dist-info").mkdir()
    (tmp_path / "mapper-1.dist-info/METADATA").write_text("Name: mapper\nVersion: 1\n")
    (tmp_path / "mapper-1.dist-info/entry_points.txt").write_text("[askwise.policies]\nmapper = mapper:Mapper\n")
    (tmp_path / "mapper.py").write_text(
        "from askwise_policies import *\n"
        "class Mapper(Policy):\n"
        "    def __init__(self, bundle, device): pass\n"
        "    def reset(self, instruction): return 0\n"
        "    def infer(self, state, observation): return Inference([1.0], state + 1, (STOP,))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    check_bundle(plain_bundle(tmp_path, step=None, entry_point="mapper"), repeats=1)
    assert load_policy(tmp_path).infer(0, SEEN) == ([1.0], 1, (STOP,))


def test_the_fingerprint_follows_the_tokenizer_and_not_the_notes(tmp_path, demo_policy):
    bundle = shutil.copytree(DEMO_BUNDLE, tmp_path / "copy")
    (bundle / "README.md").write_text("notes")
    assert load_policy(bundle).fingerprint == demo_policy.fingerprint
    with (bundle / "vocabulary.txt").open("a") as stream:
        stream.write("extra\n")
    assert load_policy(bundle).fingerprint != demo_policy.fingerprint


def test_the_demo_bundle_is_small():
    assert sum(path.stat().st_size for path in DEMO_BUNDLE.iterdir()) < 3_000_000


def test_a_step_can_be_repeated_from_the_old_state(demo_policy, test_houses):
    seen = test_houses.start(test_houses.episodes[0]).observe()
    state = demo_policy.infer(demo_policy.reset("turn left"), seen).state
    first = demo_policy.infer(state, seen)
    demo_policy.infer(first.state, seen)
    assert demo_policy.infer(state, seen).logits.tolist() == first.logits.tolist()


no_gpu = pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="has a GPU runtime"
)


@no_gpu
@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_an_absent_device_is_an_error(device):
    with pytest.raises(InputError, match="gpu extra"):
        load_policy(DEMO_BUNDLE, device)


@no_gpu
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_silent_fallback_is_caught(monkeypatch):
    """A GPU build without a working GPU lists CUDA, and then quietly gives a CPU session."""
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
    )
    with pytest.raises(InputError, match="fell back"):
        load_policy(DEMO_BUNDLE, "cuda")
    with pytest.warns(AskwiseWarning, match="using the CPU"):
        assert load_policy(DEMO_BUNDLE, "auto").provider == "CPUExecutionProvider"


def test_both_runtimes_installed(tmp_path, monkeypatch):
    other = "onnxruntime_gpu" if list(metadata.distributions(name="onnxruntime")) else "onnxruntime"
    (tmp_path / f"{other}-1.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="both installed"):
        load_policy(DEMO_BUNDLE)


def test_a_hugging_face_tokenizer(tmp_path):
    model = {"type": "WordLevel", "vocab": {"[UNK]": 0, "[PAD]": 1, "go": 2, "left": 3}, "unk_token": "[UNK]"}
    (tmp_path / "t.json").write_text(
        json.dumps({"version": "1.0", "model": model, "pre_tokenizer": {"type": "Whitespace"}})
    )
    encoder = InputEncoder(
        load_tokenizer(tmp_path, TokenizerSpec(kind="huggingface", file="t.json", instruction_length=4))
    )
    arrays = encoder.instructions(["go far left", "go " * 9])
    assert arrays["instruction_tokens"].tolist() == [[2, 0, 3, 1], [2, 2, 2, 2]]
    assert arrays["instruction_mask"][0].tolist() == [True, True, True, False]


def test_image_preprocessing():
    encoder = InputEncoder(images=ImageSpec(height=2, width=3, mean=(0.5, 0, 0), std=(0.25, 1, 1), max_depth=4))
    seen = Observation((STOP,), rgb=np.full((8, 8, 3), (255, 51, 0), np.uint8), depth=np.array([[np.nan, 2, 9]] * 2))
    arrays = encoder.observations([seen], ["rgb", "depth"])
    assert arrays["rgb"].shape == (1, 3, 2, 3) and arrays["rgb"][0, :, 0, 0] == pytest.approx([2, 0.2, 0])
    assert arrays["depth"][0, 0, 0].tolist() == [0, 0.5, 1]
    with pytest.raises(InputError, match="has none"):
        encoder.observations([SEEN], ["rgb"])
