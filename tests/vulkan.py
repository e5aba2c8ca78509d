"""Environments in which ONNX Runtime's WebGPU provider runs on Mesa's software driver."""

import json
import subprocess
from pathlib import Path

PROVIDER = "WebGpuExecutionProvider"


def software_driver(prefix, scratch):
    """`prefix` holds conda-forge's mesa-lavapipe and libvulkan-loader. Of its libraries, only the loader is shown."""
    (scratch / "libvulkan.so.1").symlink_to(prefix / "lib/libvulkan.so.1")
    [manifest] = prefix.glob("share/vulkan/icd.d/lvp_icd.*.json")
    return {
        "LD_LIBRARY_PATH": str(scratch),
        "VK_ICD_FILENAMES": str(manifest),
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
        "XDG_RUNTIME_DIR": str(scratch),
        "MESA_SHADER_CACHE_DIR": str(prefix / "shaders"),  # compiling them takes far longer than running them
    }


def losing_its_device(environment, flag):
    """What to add to that environment, for a driver that loses its device once the file `flag` exists."""
    library, manifest = flag.with_name("lost_device.so"), flag.with_name("lost_device.json")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("lost_device.c")], check=True)
    real = json.loads(Path(environment["VK_ICD_FILENAMES"]).read_text())
    manifest.write_text(json.dumps(real | {"ICD": real["ICD"] | {"library_path": str(library)}}))
    return {
        "VK_ICD_FILENAMES": str(manifest),
        "REAL_VULKAN_DRIVER": real["ICD"]["library_path"],
        "LOSE_DEVICE_WHEN": str(flag),
    }
