"""The GPU paths. Most tests run them on a stand-in that takes a GPU's options and computes on the CPU."""

import os
import shutil

import onnxruntime
import pytest

from askwise import AskwiseWarning, Gate, InputError
from askwise_policies import DEMO_BUNDLE, load_policy

CPU, CUDA, TENSORRT = (f"{name}ExecutionProvider" for name in ("CPU", "CUDA", "Tensorrt"))
REAL = onnxruntime.InferenceSession


class Binding:
    def __init__(self, session):
        self.real, self.names, self._drift = REAL.io_binding(session), [], session.drift

    def __getattr__(self, name):
        return getattr(self.real, name)

    def bind_output(self, name, device):
        self.names.append(name)
        self.real.bind_output(name, "cpu")

    def get_outputs(self):
        values = dict(zip(self.names, self.real.get_outputs(), strict=True))
        if "logits" in values:
            self.logits = values["logits"].numpy()
            self.logits[:, 0] += self._drift
            values["logits"] = onnxruntime.OrtValue.ortvalue_from_numpy(self.logits)
        return list(values.values())


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    class StandIn(REAL):
        drift, partitioned, opened = 0.0, False, []

        def __init__(self, path, options, providers):
            self.given = dict(providers)
            if self.partitioned and "trt_profile_min_shapes" in self.given.get(TENSORRT, ()):
                raise RuntimeError("Following input(s) has no associated shape profiles provided: val_3")
            super().__init__(path, options, providers=[CPU])
            self.opened.append(self)
            self.runs = 0

        def get_providers(self):
            return list(self.given)

        def io_binding(self):
            return Binding(self)

        def run_with_iobinding(self, binding):
            self.runs += 1
            super().run_with_iobinding(binding.real)

    monkeypatch.setattr(onnxruntime, "InferenceSession", StandIn)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load libcufft"), raising=False)
    monkeypatch.setattr(os, "environ", {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")})
    return StandIn


def test_cuda_runs_without_tf32_and_keeps_standard_output_clean(askwise, gpu):
    result = askwise("policy", "check", DEMO_BUNDLE, "--device", "cuda", "--json").json()
    assert (result["provider"], result["precision"], result["largest_logit_difference"]) == (CUDA, "fp32", 0)
    assert result["nodes_on_cpu"]["Softmax"] and result["cpu_step_ms"] > 0  # the stand-in leaves them all there
    assert {one.given[CUDA]["use_tf32"] for one in gpu.opened if CUDA in one.given} == {"0"}


def test_changed_decisions_are_counted_in_a_world_and_estimated_from_rollouts(askwise, gpu, demo_calibration):
    check = ("policy", "check", DEMO_BUNDLE, "--device", "cuda", "--calibration", demo_calibration, "--json")
    askwise("rollout", "--houses", 3, "--device", "cpu", "--calibration", demo_calibration, "-o", "r.jsonl")
    for steps in (("--houses", 3), ("--rollouts", "r.jsonl")):
        shares = []
        for gpu.drift in (0.0, 0.5, 5.0):
            result = askwise(*check, *steps).json()
            assert result["largest_logit_difference"] == pytest.approx(gpu.drift, abs=1e-5)
            shares.append(result["changed_decision_share"])
        assert 0 == shares[0] < shares[1] < shares[2] and result["decisions"] > 30
    askwise(*check).refused("either a world or --rollouts")


def test_a_calibration_records_what_ran_its_model_and_another_is_warned_of(askwise, gpu):
    askwise("rollout", "--houses", 12, "--routes", 1, "--split", "calibration", "--device", "cuda", "-o", "r.jsonl")
    askwise("calibrate", "r.jsonl", "-o", "c.json")
    made = Gate.load("c.json").calibration.guarantee.conditions
    assert (made.provider, made.precision) == (CUDA, "fp32")
    run = ("rollout", "--houses", 1, "--calibration", "c.json", "--device")
    assert CUDA in askwise(*run, "cpu").err and CUDA not in askwise(*run, "cuda").err


def test_tensorrt_builds_for_every_shape_as_it_loads_and_caches_by_the_bundles_content(gpu, tmp_path):
    load_policy(DEMO_BUNDLE, "tensorrt")
    step, encoder = (one for one in gpu.opened if TENSORRT in one.given)
    options = step.given[TENSORRT]
    least, most = (
        dict(pair.split(":") for pair in options[f"trt_profile_{end}_shapes"].split(",")) for end in ("min", "max")
    )
    assert (least["candidate_poses"], most["candidate_poses"]) == ("1x1x4", "1x64x4")
    assert least.keys() == most.keys() == {given.name for given in step.get_inputs()}
    assert encoder.given[TENSORRT]["trt_profile_max_shapes"].startswith("instruction_tokens:1x80")
    assert os.environ["NVIDIA_TF32_OVERRIDE"] == "0" and options["trt_engine_cache_enable"] == "True"

    other = shutil.copytree(DEMO_BUNDLE, tmp_path / "other")
    (other / "weights").write_text("other")
    gpu.partitioned, os.environ["NVIDIA_TF32_OVERRIDE"] = True, "1"
    assert load_policy(other, "tensorrt").precision == "tf32"
    assert gpu.opened[-2].runs == 2 and len(list((tmp_path / "cache/askwise/tensorrt").iterdir())) == 2


def test_what_onnx_runtime_printed_is_in_the_error(gpu, monkeypatch):
    monkeypatch.setattr(gpu, "get_providers", lambda _: [CPU])
    with pytest.raises(InputError, match=r"fell back.*Failed to load libcufft"):
        load_policy(DEMO_BUNDLE, "cuda")
    with pytest.warns(AskwiseWarning, match="libcufft"):
        load_policy(DEMO_BUNDLE)
    with pytest.raises(InputError, match=r"TensorRT 10.*tensorrt-cu13<11"):
        load_policy(DEMO_BUNDLE, "tensorrt")


@pytest.mark.skipif(CUDA not in onnxruntime.get_available_providers(), reason="needs the gpu extra and a GPU")
def test_a_real_gpu_decides_as_the_cpu_does(askwise, demo_calibration):
    check = ("policy", "check", DEMO_BUNDLE, "--device", "cuda", "--calibration", demo_calibration, "--houses", 20)
    result = askwise(*check, "--json").json()
    assert result["provider"] == CUDA and result["largest_logit_difference"] < 1e-3
    assert result["changed_decision_share"] < 0.01
