"""What `make` and pytest do beside other installs."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PLAIN = {name: value for name, value in os.environ.items() if not name.startswith(("ROS_", "MAKE", "CONDA", "PYTHON"))}


def planned(venv, **environment):
    """The commands that would install the package."""
    command = ["make", "--dry-run", f"VENV={venv}", f"{venv}/done-sourced/core"]
    environment = PLAIN | {"ROS_DISTRO": "humble", "AMENT_PREFIX_PATH": "/opt/ros/humble"} | environment
    return subprocess.run(command, cwd=ROOT, env=environment, check=True, capture_output=True, text=True).stdout


def test_condas_python_is_taken_only_for_condas_ros(tmp_path):
    conda = tmp_path / "conda"
    (conda / "bin").mkdir(parents=True)
    (conda / "bin/python3").touch()
    assert "/usr/bin/python3 -m venv" in planned(tmp_path / "v", CONDA_PREFIX=str(conda))
    inside = planned(tmp_path / "v", CONDA_PREFIX=str(conda), AMENT_PREFIX_PATH=str(conda))
    assert f"{conda}/bin/python3 -m venv" in inside


def test_a_gpu_runtime_that_is_there_stays(tmp_path):
    (tmp_path / "v/bin").mkdir(parents=True)
    (tmp_path / "v/bin/python").symlink_to(sys.executable)
    assert "[cpu,console" in planned(tmp_path / "v") and "[gpu,console" in planned(tmp_path / "v", RUNTIME="gpu")
    (tmp_path / "onnxruntime_gpu-1.20.0.dist-info").mkdir()
    assert "[console" in planned(tmp_path / "v", PYTHONPATH=str(tmp_path))


def test_uv_installs_only_where_it_sees_all_that_pip_would(tmp_path):
    def has_uv(name, **environment):
        """Makes a venv, whose pip only says that it was asked."""
        venv = tmp_path / name
        command = ["make", f"VENV={venv}", f"PYTHON={sys.executable}", f"PIP=echo >{tmp_path}/{name}.asked"]
        command += ["VENV_FLAGS=--without-pip", f"{venv}/bin/pip"]
        subprocess.run(command, cwd=ROOT, env=PLAIN | unconfigured | environment, check=True, capture_output=True)
        return (tmp_path / f"{name}.asked").exists()

    (tmp_path / "pip").symlink_to(Path(importlib.util.find_spec("pip").origin).parent)
    unconfigured = {"PYTHONPATH": str(tmp_path), "PIP_CONFIG_FILE": os.devnull}
    assert has_uv("plain") == ("PIP_INDEX_URL" not in os.environ)
    assert not has_uv("mirrored", PIP_INDEX_URL="file:///mirror")
    assert not has_uv("sourced", ROS_DISTRO="humble")


@pytest.mark.parametrize("settings", [True, False])
def test_pytest_starts_beside_the_plug_ins_of_ros(tmp_path, settings):
    (tmp_path / "ros-1.dist-info").mkdir()
    (tmp_path / "ros-1.dist-info/METADATA").write_text("Name: ros\nVersion: 1\n")
    (tmp_path / "ros-1.dist-info/entry_points.txt").write_text("[pytest11]\nlaunch_testing = old\nlaunch_ros = old\n")
    (tmp_path / "old.py").write_text("def pytest_pycollect_makemodule(path, parent, gone): pass\n")
    (tmp_path / "test_it.py").write_text("def test_it(): pass\n")
    if settings:
        shutil.copy(ROOT / "pyproject.toml", tmp_path)
    done = subprocess.run([sys.executable, "-m", "pytest", "test_it.py"], cwd=tmp_path, env=PLAIN, capture_output=True)
    assert (done.returncode == 0) == settings
