"""The other tests run on an editable install, which hides a file that a wheel leaves out."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ("client", "calibration", "policies", "robot", "simulation", "cli")


def test_a_wheel_holds_every_file_of_the_packages(tmp_path):
    pytest.importorskip("setuptools", minversion="77")
    expected = set()
    for folder in FOLDERS:
        copy = shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        expected |= {path.relative_to(copy).as_posix() for path in copy.glob("askwise*/**/*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
