"""The examples in docstrings run, and print what they show."""

import doctest
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULES = [
    ".".join(path.relative_to(ROOT / top).with_suffix("").parts).removesuffix(".__init__")
    for top in ("calibration", "robot", "simulation")
    for path in sorted((ROOT / top).rglob("*.py"))
    if ">>> " in path.read_text()
]


@pytest.mark.filterwarnings("error::askwise.AskwiseWarning")
@pytest.mark.parametrize("module", MODULES)
def test_the_examples_run_with_no_warning(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(module), optionflags=doctest.ELLIPSIS)
    assert attempted and not failed
