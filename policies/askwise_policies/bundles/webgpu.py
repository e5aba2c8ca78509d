"""ONNX Runtime's WebGPU provider, a plug-in that runs on any GPU with a Vulkan driver."""

import ctypes
import importlib.util
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from askwise.errors import InputError, import_extra

PROVIDER = "WebGpuExecutionProvider"
NO_ADAPTER = "Failed to get a WebGPU adapter"  # the provider's words where Vulkan offers it nothing to run on
NEEDS_DRIVER = (
    "device webgpu found no GPU with a Vulkan driver. Install the loader and your GPU's driver (on Ubuntu, libvulkan1 "
    "and, for Intel or AMD, mesa-vulkan-drivers), and check that this user can open /dev/dri/renderD128."
)
_PLUG_IN = "onnxruntime_ep_webgpu"

_turn = threading.RLock()
_dropped: deque[Any] = deque()


@contextmanager
def turn() -> Iterator[None]:
    """All of a process's sessions share one device and its buffers, so only one thread at a time may use them."""
    with _turn:
        while _dropped:
            _dropped.popleft()
        yield


def drop(value: Any) -> None:
    """Frees the buffer `value` at the next turn, so that a thread which lets go of one never waits for the GPU."""
    _dropped.append(value)


@cache
def _listed(runtime: Any) -> list[Any]:
    if sys.version_info < (3, 11):
        raise InputError("device webgpu needs Python 3.11 or later. With this Python, use the device cpu or cuda.")
    plug_in = import_extra(_PLUG_IN, "webgpu")
    try:
        runtime.register_execution_provider_library("askwise_webgpu", plug_in.get_library_path())
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise InputError(
            f"device webgpu does not load in ONNX Runtime {runtime.__version__}. Upgrade that. It said: {error}"
        ) from None
    return [device for device in runtime.get_ep_devices() if device.ep_name == PROVIDER]


def add_to(options: Any, runtime: Any) -> None:
    """Makes a session with these `options` run on the WebGPU provider of `runtime`, which picks a GPU by itself."""
    with turn():
        listed = _listed(runtime)
    if not listed:
        raise InputError(NEEDS_DRIVER)
    options.add_provider_for_devices(listed[:1], {})


def real_gpus(runtime: Any) -> list[str]:
    """The GPUs that the provider of `runtime` could use, as vendor:device ids. A software driver is not one."""
    if not importlib.util.find_spec(_PLUG_IN):
        return []
    try:
        ctypes.CDLL("libvulkan.so.1")
    except OSError:
        return []
    with turn():
        hardware = [listed.device for listed in _listed(runtime)]
    gpus = [one for one in hardware if one.type == runtime.OrtHardwareDeviceType.GPU]
    return sorted(f"{gpu.vendor_id:04x}:{gpu.device_id:04x}" for gpu in gpus)
