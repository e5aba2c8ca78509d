"""Whole trips from the disturbance benchmark."""

import json
import re
from pathlib import Path

import pytest
from benchmarks.disturbances.__main__ import main
from benchmarks.disturbances.course import Course
from benchmarks.disturbances.hardware import ROUND, WAFFLE
from benchmarks.disturbances.kinds import KINDS
from benchmarks.disturbances.stepped import stepped_trip


@pytest.mark.parametrize(
    ("kind", "build", "verdict"),
    [
        ("late frames", ROUND, "arrived"),
        ("teleoperation", ROUND, "asked and arrived"),
        ("frozen camera", WAFFLE, "stopped with the true cause"),
    ],
)
def test_a_disturbed_trip(kind, build, verdict):
    course = Course(0, build, "dev")
    KINDS[kind].arrange(course.hardware)
    assert stepped_trip(course).verdict(KINDS[kind].cause) == verdict


def test_the_layout_in_the_manual_passes_from_the_command_line(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/map.md").read_text()
    (tmp_path / "shelf.json").write_text(re.search(r"<!-- example: layout -->\n```json\n(.*?)```", page, re.DOTALL)[1])
    monkeypatch.setattr("sys.argv", ["disturbances", "--layout", str(tmp_path / "shelf.json"), "--json"])
    with pytest.raises(SystemExit) as ended:
        main()
    result = json.loads(capsys.readouterr().out)
    assert not ended.value.code and result["arrived"] and result["asks"] == 0
    assert result["track"][-1][0] == pytest.approx(result["seconds"], abs=0.01)
    # The shelf is lower than the body, and ends at y = 0.2.
    assert min(y for _, x, y, _ in result["track"] if 1.5 < x < 1.9) > 0.2 + 0.2
