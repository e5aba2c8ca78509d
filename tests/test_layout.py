"""Rules of the source that neither ruff nor the import contracts can state."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = [
    p
    for top in ("client/askwise_client", "calibration", "policies", "robot", "simulation", "cli", "ros_ws/src")
    for p in (ROOT / top).rglob("*.py")
]


def calls(*names):
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in names:
                yield f"{path.relative_to(ROOT)}:{node.lineno}", [*map(ast.unparse, node.args)]


def test_every_warning_has_a_code():
    found = dict(calls("warn", "Caution"))
    assert found and not [place for place, given in found.items() if len(given) < 2 and given != ["caution"]]


def test_nothing_switches_on_a_rules_type():
    assert not [place for place, given in calls("isinstance") if "Rule" in given[1]]
