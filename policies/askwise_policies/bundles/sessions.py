"""ONNX Runtime sessions on the device that was asked for, or an error."""

from collections.abc import Collection, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import numpy as np

from askwise.errors import InputError, import_extra, warn

Device = Literal["auto", "cpu", "cuda", "tensorrt"]

_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
# The first of each list must run the model; the others take only operators that it lacks.
_PROVIDERS = {"cpu": [_CPU], "cuda": [_CUDA, _CPU], "tensorrt": [_TENSORRT, _CUDA, _CPU]}
_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}


def _runtime() -> Any:
    if all(next(iter(metadata.distributions(name=name)), None) for name in ("onnxruntime", "onnxruntime-gpu")):
        raise InputError(
            "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other's files. "
            "Uninstall both, then install one: the cpu extra or the gpu extra."
        )
    return import_extra("onnxruntime", "cpu")


class Session:
    """One model. Outputs can stay on the device, and be passed back in as inputs, without a copy."""

    def __init__(self, path: Path, device: Device = "auto", threads: int = 1) -> None:
        if device != "auto" and device not in _PROVIDERS:
            raise InputError(f"device must be auto, cpu, cuda or tensorrt, not {device!r}.")
        if not path.is_file():
            raise InputError(f"{path}: the model file is missing.")
        self.path = path
        runtime = _runtime()
        if device == "auto" and _CUDA in runtime.get_available_providers():
            try:
                self._open(runtime, "cuda", threads)
                return
            except InputError as error:
                warn(f"device auto is using the CPU, because {error}", "cpu_fallback")
        self._open(runtime, "cpu" if device == "auto" else device, threads)

    def _open(self, runtime: Any, device: Device, threads: int) -> None:
        wanted = _PROVIDERS[device][0]
        if wanted not in runtime.get_available_providers():
            raise InputError(
                f"device {device} needs {wanted}, and this ONNX Runtime has only "
                f"{', '.join(runtime.get_available_providers())}. Install the gpu extra in place of cpu."
            )
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or idle threads take whole cores
        options.add_session_config_entry("session.inter_op.allow_spinning", "0")
        if device != "cpu" and hasattr(runtime, "preload_dlls"):
            runtime.preload_dlls()  # finds CUDA and cuDNN that were installed with pip
        try:
            self._session = runtime.InferenceSession(str(self.path), options, providers=_PROVIDERS[device])
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(f"{self.path}: ONNX Runtime cannot load it: {error}") from None
        self._session.disable_fallback()
        self.device: Device = device
        self.provider: str = self._session.get_providers()[0]
        if self.provider != wanted:
            raise InputError(
                f"device {device} did not start: ONNX Runtime fell back to {self.provider}. "
                "Check the GPU driver, and that CUDA, cuDNN and TensorRT match this ONNX Runtime."
            )
        self.input_shapes: dict[str, list[Any]] = {given.name: given.shape for given in self._session.get_inputs()}
        self.outputs: list[str] = [output.name for output in self._session.get_outputs()]
        self._types = {given.name: _TYPES.get(given.type, given.type[7:-1]) for given in self._session.get_inputs()}

    @property
    def batches(self) -> bool:
        """False for a model that was exported with a fixed batch size."""
        return not any(shape and isinstance(shape[0], int) for shape in self.input_shapes.values())

    def run(self, inputs: Mapping[str, Any], outputs: Sequence[str], on_device: Collection[str] = ()) -> dict[str, Any]:
        """Outputs named in `on_device` come back as OrtValues, the rest as arrays."""
        binding = self._session.io_binding()
        arrays = []  # a binding borrows their memory
        try:
            for name, dtype in self._types.items():
                value = inputs[name]
                if isinstance(value, np.ndarray):
                    arrays.append(np.ascontiguousarray(value, dtype=dtype))
                    binding.bind_cpu_input(name, arrays[-1])
                else:
                    binding.bind_ortvalue_input(name, value)
            for name in outputs:
                binding.bind_output(name, "cuda" if name in on_device and self.device != "cpu" else "cpu")
            self._session.run_with_iobinding(binding)
            binding.synchronize_outputs()
        except Exception as error:
            raise InputError(f"{self.path}: inference failed: {error}") from None
        results = zip(outputs, binding.get_outputs(), strict=True)
        return {name: value if name in on_device else value.numpy() for name, value in results}
