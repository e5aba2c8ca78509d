"""ONNX Runtime sessions on the device that was asked for, or an error."""

import io
import json
import mmap
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import numpy as np

from askwise.errors import InputError, import_extra, warn
from askwise_policies.bundles import tensorrt, webgpu
from askwise_policies.bundles.tensorrt import NO_PROFILE, Engine, without_tf32

Device = Literal["auto", "cpu", "cuda", "tensorrt", "webgpu"]

_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
# The first of each list must run the model; the others take only operators that it lacks.
_PROVIDERS: dict[Device, list[str]] = {
    "cpu": [_CPU],
    "cuda": [_CUDA, _CPU],
    "tensorrt": [_TENSORRT, _CUDA, _CPU],
    "webgpu": [webgpu.PROVIDER, _CPU],
}
_MENDS = {
    "cuda": "Check the GPU driver, and that CUDA and cuDNN match this ONNX Runtime.",
    "tensorrt": f"{tensorrt.NEEDS_VERSION} Also check the GPU driver, CUDA and cuDNN.",
    "webgpu": "Check the GPU's Vulkan driver.",
}
# WebGPU's words, and CUDA's codes for a device that is unavailable, a failed launch and an unknown fault.
_LOST = re.compile(r"\[Device\] is lost|DEVICE_LOST|CUDA failure (46|719|999)\b")
_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}


def import_runtime() -> Any:
    """The `onnxruntime` module, or an error that says which extra to install."""
    if all(next(iter(metadata.distributions(name=name)), None) for name in ("onnxruntime", "onnxruntime-gpu")):
        raise InputError(
            "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other's files. "
            "Uninstall both, then install one: the cpu extra or the gpu extra."
        )
    return import_extra("onnxruntime", "cpu")


def _operators(path: Path, *names: bytes) -> list[bool]:
    """Whether the model has each. ONNX Runtime does not list them, and the file holds their names as plain text."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return [content.find(name) >= 0 for name in names]


def _turn(device: Device) -> AbstractContextManager[None]:
    return webgpu.turn() if device == "webgpu" else nullcontext()


class OnDevice:
    """A tensor, `value`, that a model left on a GPU, and the `device` that holds it."""

    def __init__(self, value: Any, device: Device) -> None:
        self.value, self._device = value, device

    def numpy(self) -> np.ndarray:
        """A copy in the computer's own memory."""
        with _turn(self._device):
            return self.value.numpy()

    def __del__(self) -> None:
        if self._device == "webgpu":
            webgpu.drop(self.__dict__.pop("value"))


class Session:
    """One ONNX model, loaded on a device. On a GPU, outputs can stay there and be passed back in without a copy.

    Args:
        path: The model's file.
        device: What runs it.
        threads: The CPU threads that it may use.
        engine: For TensorRT, where its engine is kept and the shapes that it must take.
        trace: A folder for ONNX Runtime's record of the nodes that it runs.
    """

    def __init__(
        self,
        path: Path,
        device: Device = "auto",
        threads: int = 1,
        engine: Engine | None = None,
        trace: Path | None = None,
    ) -> None:
        if device != "auto" and device not in _PROVIDERS:
            raise InputError(f"device must be auto, cpu, cuda, tensorrt or webgpu, not {device!r}.")
        if not path.is_file():
            raise InputError(f"{path}: the model file is missing.")
        self.path, self._threads, self._engine, self._trace = path, threads, engine, trace
        self._lossy: set[str] = set()  # the inputs that have been warned of
        runtime = import_runtime()
        if device == "auto" and _CUDA in runtime.get_available_providers():
            try:
                self._open(runtime, "cuda")
                return
            except InputError as error:
                warn(f"device auto is using the CPU, because {error}", "cpu_fallback")
        self._open(runtime, "cpu" if device == "auto" else device)

    def _open(self, runtime: Any, device: Device) -> None:
        wanted = _PROVIDERS[device][0]
        if device != "webgpu" and wanted not in runtime.get_available_providers():
            raise InputError(
                f"device {device} needs {wanted}, and this ONNX Runtime has only "
                f"{', '.join(runtime.get_available_providers())}. Install the gpu extra in place of cpu."
            )
        exact = device != "tensorrt" or without_tf32()
        with redirect_stdout(io.StringIO()) as printed:  # ONNX Runtime prints why a library did not load
            if _CUDA in _PROVIDERS[device] and hasattr(runtime, "preload_dlls"):
                runtime.preload_dlls()  # finds CUDA and cuDNN that were installed with pip
            if device == "tensorrt":
                tensorrt.preload()
            with _turn(device):
                self._session = self._create(runtime, device, printed)
        self._session.disable_fallback()
        self.device: Device = device
        self.provider: str = self._session.get_providers()[0]
        if self.provider != wanted:
            raise InputError(
                f"device {device} did not start: ONNX Runtime fell back to {self.provider}. {_MENDS[device]} "
                f"{printed.getvalue()}".strip()
            )
        self.input_shapes: dict[str, list[Any]] = {given.name: given.shape for given in self._session.get_inputs()}
        self.outputs: list[str] = [output.name for output in self._session.get_outputs()]
        self.types = {given.name: _TYPES.get(given.type, given.type[7:-1]) for given in self._session.get_inputs()}
        self.scales_by_batch, quantised = _operators(self.path, b"DynamicQuantize", b"QuantizeLinear")
        half = any("float16" in one.type for one in (*self._session.get_inputs(), *self._session.get_outputs()))
        self.precision = (
            "int8" if quantised or self.scales_by_batch else "fp16" if half else "fp32" if exact else "tf32"
        )

    def _create(self, runtime: Any, device: Device, printed: io.StringIO, profile: bool = True) -> Any:
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = self._threads, 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or idle threads take whole cores
        options.add_session_config_entry("session.inter_op.allow_spinning", "0")
        if self._trace:
            options.enable_profiling, options.profile_file_prefix = True, str(self._trace / self.path.stem)
        # TF32 keeps 10 bits of each product, which moves logits away from those that were calibrated.
        settings = {_CUDA: {"use_tf32": "0"}, _TENSORRT: self._engine.options(profile) if self._engine else {}}
        providers = None
        if device == "webgpu":  # a plug-in is named in the options
            webgpu.add_to(options, runtime)
        else:
            providers = [(name, settings.get(name, {})) for name in _PROVIDERS[device]]
        try:
            session, fault = runtime.InferenceSession(str(self.path), options, providers=providers), ""
        except Exception as error:  # ONNX Runtime's errors share no base class
            session, fault = None, str(error)
        if profile and NO_PROFILE in fault + printed.getvalue():
            # The graph was cut into parts. Their ranges then come from the first runs, which the policy makes at once.
            return self._create(runtime, device, printed, profile=False)
        if webgpu.NO_ADAPTER in fault + printed.getvalue():
            raise InputError(webgpu.NEEDS_DRIVER)
        if session is None:
            self._raise_if_lost(device, fault)
            raise InputError(f"{self.path}: ONNX Runtime cannot load it: {fault} {printed.getvalue()}".strip())
        return session

    def _raise_if_lost(self, device: Device, fault: str) -> None:
        if _LOST.search(fault):
            raise InputError(
                f"the GPU was lost while device {device} ran {self.path.name}, as when its driver resets. "
                "Start this program again, and if it recurs use the device cpu."
            ) from None

    def traced_on_cpu(self) -> list[str]:
        """Ends the trace. The operator of each node that the CPU has run."""
        events = json.loads(Path(self._session.end_profiling()).read_text())
        on_cpu = (event for event in events if event.get("args", {}).get("provider") == _CPU)
        return list({event["name"]: event["args"]["op_name"] for event in on_cpu}.values())

    def feed(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """In the types that the model declares."""
        fed = {}
        for name, dtype in self.types.items():
            value = inputs[name]
            if not isinstance(value, np.ndarray):
                if _TYPES.get(kind := value.value.data_type(), kind[7:-1]) == dtype:
                    fed[name] = value.value
                    continue
                value = value.numpy()
            fed[name] = np.ascontiguousarray(value if value.dtype == dtype else self._cast(name, value, dtype))
        return fed

    def _cast(self, name: str, value: np.ndarray, dtype: str) -> np.ndarray:
        whole = np.dtype(dtype).kind in "iu"
        with np.errstate(all="ignore"):
            cast = (value.round() if whole and value.dtype.kind == "f" else value).astype(dtype)
            lost = np.abs(cast - value) > 0.01 if whole else np.isinf(cast) > np.isinf(value)
        if name not in self._lossy and lost.any():
            self._lossy.add(name)
            warn(
                f"{self.path}: its input {name!r} is {dtype}, which cannot hold {lost.sum()} of the {lost.size} values "
                f"that it is given: {value[lost][0]:g} becomes {cast[lost][0]:g}. Export it with a wider type.",
                "lossy_cast",
            )
        return cast

    def run(self, inputs: Mapping[str, Any], outputs: Sequence[str], on_device: Collection[str] = ()) -> dict[str, Any]:
        """On a GPU, outputs named in `on_device` come back as `OnDevice`. All others are arrays."""
        try:
            if self.device == "cpu":
                return dict(zip(outputs, self._session.run(outputs, self.feed(inputs)), strict=True))
            with _turn(self.device):
                return self._run_bound(inputs, outputs, on_device)
        except Warning:
            raise
        except Exception as error:
            self._raise_if_lost(self.device, str(error))
            raise InputError(f"{self.path}: inference failed: {error}") from None

    def _run_bound(
        self, inputs: Mapping[str, Any], outputs: Sequence[str], on_device: Collection[str]
    ) -> dict[str, Any]:
        fed = self.feed(inputs)  # a binding borrows its memory
        binding = self._session.io_binding()
        for name, value in fed.items():
            (binding.bind_cpu_input if isinstance(value, np.ndarray) else binding.bind_ortvalue_input)(name, value)
        memory = "webgpu" if self.device == "webgpu" else "cuda"
        for name in outputs:
            binding.bind_output(name, memory if name in on_device else "cpu")
        self._session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        results = zip(outputs, binding.get_outputs(), strict=True)
        return {name: OnDevice(value, self.device) if name in on_device else value.numpy() for name, value in results}
