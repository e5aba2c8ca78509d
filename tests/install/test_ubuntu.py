"""The install of docs/robot.md, with Ubuntu 22.04's Python, pip and setuptools. It downloads the dependencies."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif("UBUNTU_PYTHON" not in os.environ, reason="`make test-install` runs it")
ROOT = Path(__file__).parents[2]
# Ubuntu puts its own versions into a new venv, where another build of Python 3.10 would put newer ones.
PYTHON_3 = """
python3() {
    "$UBUNTU_PYTHON" "$@" --without-pip
    "${@: -1}/bin/python" -m pip install -q --ignore-installed pip==22.0.2 setuptools==59.6.0
}
"""


def shell(script, folder, home):
    kept = {name: value for name, value in os.environ.items() if not re.match("PYTHON|AMENT|CMAKE|COLCON|ROS_", name)}
    script = script.replace("~/", f"{home}/")
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=kept, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def test_the_documented_commands_install_it_and_so_does_a_git_url(tmp_path):
    versions = "import sys, pip, setuptools; print(sys.version[:4], pip.__version__, setuptools.__version__)"
    assert shell(f'"$UBUNTU_PYTHON" -c "{versions}"', ROOT, tmp_path).split() == ["3.10", "22.0.2", "59.6.0"]
    checkout, elsewhere = tmp_path / "checkout", tmp_path / "elsewhere"
    elsewhere.mkdir()
    for name in shell("git ls-files -co --exclude-standard", ROOT, tmp_path).splitlines():
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, checkout / name, follow_symlinks=False)
    shell("git init -q && git add -A && git -c user.name=t -c user.email=t@localhost commit -qm t", checkout, tmp_path)

    block = re.search(r"## Install\n.*?```sh\n(.*?)```", (ROOT / "docs/robot.md").read_text(), re.DOTALL)[1]
    # Without an apt ROS there is nothing to source, and colcon can build only the Python package.
    script = re.sub(r"source /opt/ros/.*", "", block).replace("/usr/bin/python3", "python3").replace(" && ", "\n")
    script = script.replace("colcon build", "colcon build --packages-ignore askwise_msgs askwise_bringup")
    shell(PYTHON_3 + script, checkout, tmp_path)
    navigator = checkout / "ros_ws/install/askwise_nodes/lib/askwise_nodes/navigator"
    assert navigator.read_text().startswith(f"#!{tmp_path}/askwise-venv/bin/python")

    active, listed = "source ~/askwise-venv/bin/activate; ", "pip show -f askwise | grep '^  ' | grep -v '\\.pyc$'"
    from_checkout = shell(active + listed, elsewhere, tmp_path)
    again = f"pip install -q --force-reinstall --no-deps git+file://{checkout}; "
    assert shell(active + again + listed, elsewhere, tmp_path) == from_checkout and "step.onnx" in from_checkout
    shutil.rmtree(checkout)
    summary = json.loads(shell(active + "askwise demo --episodes 40 --json", elsewhere, tmp_path))
    assert summary["success_assisted"] > 0.9 and summary["success_assisted"] > summary["success_unassisted"]
