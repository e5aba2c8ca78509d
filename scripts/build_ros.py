"""Build ros_ws with colcon, and leave `with-ros` beside this interpreter to run commands in it.

It builds on the ROS 2 install that is sourced, or else on the ROS wheels in this virtual environment.
"""

import importlib
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
VENV = Path(sys.prefix)
BUILD = VENV / "ros_ws"


def repair_wheels() -> None:
    """The wheels' CMake files name the Python and NumPy headers of the machine that built them."""
    headers = {
        r"/[^\s\";]*/numpy/_?core/include": np.get_include(),
        r"/[^\s\";]*/include/python3\.\d+": sysconfig.get_path("include"),
    }
    for path in VENV.glob("share/*/cmake/*.cmake"):
        text = repaired = path.read_text()
        for pattern, ours in headers.items():
            repaired = re.sub(pattern, ours, repaired)
        if repaired != text:
            path.unlink()  # it may be a hard link into the installer's cache
            path.write_text(repaired)


def main() -> None:
    wrapper = VENV / "bin/with-ros"
    wrapper.unlink(missing_ok=True)  # so that nothing runs on the remains of a build that failed
    on_wheels = "--wheels" in sys.argv
    exports = {"AMENT_PREFIX_PATH": str(VENV), "CMAKE_PREFIX_PATH": str(VENV)} if on_wheels else {}
    programs = [str(VENV / "bin"), os.environ["PATH"]]
    if on_wheels:
        repair_wheels()
        # The `cmake` beside this interpreter is a Python script that starts the real one.
        programs.insert(0, importlib.import_module("cmake").CMAKE_BIN_DIR)
    environment = os.environ | exports | {"PATH": os.pathsep.join(programs), "MAKEFLAGS": f"-j{os.cpu_count()}"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # the build starts Python over a hundred times
    log = BUILD / "log"
    command = [sys.executable, "-m", "colcon", "--log-base", str(log), "build", "--merge-install", "--symlink-install"]
    command += [
        "--base-paths",
        str(ROOT / "ros_ws/src"),
        *([str(ROOT / "scripts/tf2_msgs")] if on_wheels else []),
        "--build-base",
        str(BUILD / "build"),
        "--install-base",
        str(BUILD / "install"),
    ]
    command += [
        "--cmake-args",
        "-DBUILD_TESTING=OFF",
        f"-DPython3_EXECUTABLE={sys.executable}",
        "-Wno-dev",
        "--no-warn-unused-cli",
    ]
    if on_wheels:
        command.append(f"-DCMAKE_PROJECT_INCLUDE={ROOT / 'scripts/python_messages.cmake'}")
    built = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if built.returncode:
        sys.exit(f"{built.stdout}\ncolcon failed. Its logs are in {log}.")

    lines = ["#!/bin/bash", "# Runs a command in the Askwise ROS workspace."]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in exports.items()]
    lines += [f"source {shlex.quote(str(BUILD / 'install/setup.bash'))}", 'exec "$@"']
    wrapper.write_text("\n".join(lines) + "\n")
    wrapper.chmod(0o755)


if __name__ == "__main__":
    main()
