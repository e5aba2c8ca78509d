import importlib.util
import json
import os
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from askwise import calibrate
from askwise_cli.main import main
from askwise_policies import DEMO_BUNDLE, load_policy
from askwise_sim import Driving, WorldSpec, as_rollouts, run_episodes
from vulkan import software_driver

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("quick")

SHARED_DATA = Path(os.environ.get("ASKWISE_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def shared_data():
    """Licensed data that cannot be in the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip(f"needs the public data sets in {SHARED_DATA}, or in $ASKWISE_DATA")
    return SHARED_DATA


class Finished(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not strict JSON"))

    def refused(self, *phrases):
        assert self.code == 2 and not self.out, self
        assert all(phrase in self.err for phrase in phrases), self.err


@pytest.fixture
def askwise(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def demo_policy():
    return load_policy(DEMO_BUNDLE, "cpu")


@pytest.fixture(scope="session")
def test_houses():
    return WorldSpec(houses=30, routes=1).open()


@pytest.fixture(scope="session")
def demo_calibration(demo_policy, tmp_path_factory):
    """The path of a calibration of the demo policy."""
    world = WorldSpec(houses=120, split="calibration", routes=1).open()
    rollouts = as_rollouts(list(run_episodes(world, demo_policy)), Driving().conditions(world, demo_policy))
    path = tmp_path_factory.mktemp("demo") / "calibration.json"
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*would list every candidate")  # as the paper's weight does
        calibrate(rollouts).save(path)
    return path


@pytest.fixture(scope="session")
def habitat_python():
    if not (python := os.environ.get("HABITAT_PYTHON")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("set HABITAT_PYTHON to a Python with habitat-sim")
    return Path(python)


@pytest.fixture
def software_gpu(monkeypatch, tmp_path_factory):
    """Processes that the test starts can run `--device webgpu` on a software driver. Gives their environment."""
    in_ci = os.environ.get("CI")
    prefix = os.environ.get("LAVAPIPE_PREFIX") or (in_ci and Path(tempfile.gettempdir(), "askwise-vulkan"))
    if not (prefix and Path(prefix).is_dir() and importlib.util.find_spec("onnxruntime_ep_webgpu")):
        (pytest.fail if in_ci else pytest.skip)("needs the webgpu extra, and LAVAPIPE_PREFIX as in docs/devices.md")
    added = software_driver(Path(prefix), tmp_path_factory.mktemp("vulkan"))
    if others := os.environ.get("LD_LIBRARY_PATH"):
        added["LD_LIBRARY_PATH"] += os.pathsep + others
    for name, value in added.items():
        monkeypatch.setenv(name, value)
    return added
