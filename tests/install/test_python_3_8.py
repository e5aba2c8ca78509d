"""The client alone, on a real Python 3.8, running the examples of docs/client.md. It downloads NumPy."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from askwise import read_rollouts

pytestmark = pytest.mark.skipif("CLIENT_PYTHON" not in os.environ, reason="`make test-client` runs it")
ROOT = Path(__file__).parents[2]


def example(name):
    return re.search(rf"<!-- test: {name} -->\n```python\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.DOTALL)[
        1
    ]


def test_on_python_3_8_it_logs_rollouts_and_serves_a_policy(askwise, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run([os.environ["CLIENT_PYTHON"], "-m", "venv", tmp_path / "venv"], check=True)
    python = tmp_path / "venv/bin/python"
    shutil.copytree(ROOT / "client", tmp_path / "client")
    subprocess.run([python, "-m", "pip", "install", "--quiet", "./client"], check=True)
    listed = json.loads(subprocess.check_output([python, "-m", "pip", "list", "--format", "json"]))
    assert {package["name"] for package in listed} - {"pip", "setuptools"} == {"askwise-client", "numpy"}
    assert subprocess.check_output([python, "--version"], text=True).startswith("Python 3.8.")

    for _ in range(2):  # the second run takes up the first
        subprocess.run([python, "-c", example("log")], check=True)
    assert read_rollouts("rollouts.jsonl.gz").lengths.tolist() == [2]

    serving = example("serve") + "print(server.url, flush=True)\nserver.serve_forever()"
    with subprocess.Popen([python, "-c", serving], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert askwise("policy", "check", url, "--json").json()["fingerprint"] == "word-matcher-1"
            run = askwise("rollout", "--houses", 2, "--policy", url, "--driver", "teacher", "-o", "r.jsonl", "--json")
        finally:
            server.terminate()
    assert run.json()["success_rate"] == 1 and len(read_rollouts("r.jsonl")) == 10
