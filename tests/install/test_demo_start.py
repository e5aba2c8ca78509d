"""`make demo` does its offline half while ROS is being set up."""

import pytest

from askwise import InputError
from askwise_cli.demos import graph, through_ros


@pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
def test_the_demo_calibrates_during_the_build_and_starts_no_node_before_its_end(monkeypatch, tmp_path):
    said = []

    def build():
        assert (tmp_path / "calibration.json").exists()
        yield "the build's last line"

    def no_workspace():
        raise InputError("the workspace is not built")

    monkeypatch.setattr(graph, "_CALIBRATION_HOUSES", 30)
    monkeypatch.setattr(graph, "ros_python", no_workspace)
    monkeypatch.setattr(through_ros, "ros_python", no_workspace)
    with pytest.raises(InputError, match="not built"):
        graph.run_demo(0.1, 1, 3, tmp_path, True, lambda text, **_: said.append(text), build())
    assert said[0].startswith("Calibrating") and said[1] == "the build's last line"
