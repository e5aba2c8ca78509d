"""What `auto` takes. The GPU is a stand-in that computes on the CPU, and the clock is made up."""

import pytest

from askwise import AskwiseWarning, InputError
from askwise_policies import DEMO_BUNDLE, Inference, load_policy
from askwise_policies.bundles import choice, webgpu
from askwise_policies.bundles.onnx_policy import OnnxPolicy

CPU = "CPUExecutionProvider"


@pytest.fixture
def machine(monkeypatch, tmp_path):
    class Machine(OnnxPolicy):
        now, gpu_seconds, drift, gpus, starts = 0.0, 0.1, 0.0, ("8086:46a6",), True

        def __init__(self, bundle, manifest, device, threads):
            if device == "webgpu" and not self.starts:
                raise InputError(webgpu.NEEDS_DRIVER)
            super().__init__(bundle, manifest, "cpu", threads)
            self.provider = webgpu.PROVIDER if device == "webgpu" else CPU

        def infer(self, state, observation):
            result, on_cpu = super().infer(state, observation), self.provider == CPU
            Machine.now += 1.0 if on_cpu else self.gpu_seconds
            return result if on_cpu else Inference(result.logits + self.drift, result.state)

        @classmethod
        def perf_counter(cls):
            return cls.now

    monkeypatch.setattr(choice, "OnnxPolicy", Machine)
    monkeypatch.setattr(choice, "time", Machine)
    monkeypatch.setattr(choice.metadata, "version", lambda name: "1")
    monkeypatch.setattr(webgpu, "real_gpus", lambda runtime: list(Machine.gpus))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return Machine


@pytest.mark.parametrize(("seconds", "provider"), [(0.1, webgpu.PROVIDER), (0.9, CPU), (5.0, CPU)])
def test_a_gpu_is_taken_only_where_it_is_clearly_quicker(machine, seconds, provider):
    machine.gpu_seconds = seconds
    assert load_policy(DEMO_BUNDLE).provider == provider


def test_the_choice_is_kept_until_the_hardware_or_the_threads_change(machine):
    assert load_policy(DEMO_BUNDLE).provider == webgpu.PROVIDER
    machine.gpu_seconds = 5.0
    assert load_policy(DEMO_BUNDLE).provider == webgpu.PROVIDER
    assert load_policy(DEMO_BUNDLE, threads=2).provider == CPU
    machine.gpus = ("1002:15bf",)
    assert load_policy(DEMO_BUNDLE).provider == CPU
    machine.gpu_seconds = 0.1
    assert load_policy(DEMO_BUNDLE).provider == CPU


def test_it_chooses_without_a_cache_folder(machine, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert load_policy(DEMO_BUNDLE).provider == webgpu.PROVIDER


@pytest.mark.parametrize(
    ("fault", "value", "cause"),
    [("drift", 0.01, "0.01 away"), ("drift", float("nan"), "unlike"), ("starts", False, "Vulkan driver")],
)
def test_a_gpu_that_has_become_wrong_or_does_not_start_is_left_with_a_warning(machine, fault, value, cause):
    assert load_policy(DEMO_BUNDLE).provider == webgpu.PROVIDER
    setattr(machine, fault, value)
    with pytest.warns(AskwiseWarning, match=f"using the CPU.*{cause}"):
        assert load_policy(DEMO_BUNDLE).provider == CPU
