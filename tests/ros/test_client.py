"""The Python client, against a navigator in a simulated house."""

import re
from pathlib import Path

import pytest
from askwise_msgs.msg import Outcome, Verdict

from askwise import InputError
from askwise_nodes.client import RobotClient
from askwise_nodes.plumbing import qos

pytestmark = pytest.mark.ros


def test_a_script_sends_a_robot_off_follows_it_and_answers(graph, demo_calibration, test_houses, capsys):
    graph.start("simulator", houses=1, routes=1)
    navigator = graph.start("navigator", calibration=demo_calibration, tau=0)
    health, episode = graph.health(), test_houses.episodes[0]
    graph.until(lambda: len(health) == 2 and all(status.level == status.OK for status in health.values()), 600)

    page = (Path(__file__).parents[2] / "docs/ros.md").read_text()
    [code] = re.findall(r"<!-- example: client -->\n```python\n(.*?)```", page, re.DOTALL)
    names = {"instruction": episode.instruction}
    exec(code.replace("RobotClient()", f"RobotClient({graph.namespace!r})"), names)
    assert "STOP was chosen" in capsys.readouterr().out and names["robot"].feedback.asks > 1

    verdicts = graph.listen(Verdict, "verdicts", qos.RECORD)
    with RobotClient(graph.namespace, "me") as robot:
        with pytest.raises(InputError, match="Call go first"):
            robot.result()
        robot.go(episode.instruction, episode.id)
        request = next(robot.requests())
        with pytest.raises(InputError, match="out of range"):
            robot.answer(request, 99)
        with pytest.raises(InputError, match="busy"):
            robot.go("Go elsewhere.")
        assert not robot.done() and robot.cancel().outcome.code == Outcome.CANCELLED
        robot.go(episode.instruction, episode.id)
        request = next(robot.requests())
        robot.point(request, request.candidates[request.best].id, stop=True)
        result = robot.result()
        assert (result.outcome.code, result.steps, result.asks) == (Outcome.STOPPED, 2, 1)
        robot.verdict(False)
        assert graph.until(lambda: [v for v in verdicts if (v.run_id, v.responder) == (result.run_id, "me")])
        robot.go(episode.instruction, episode.id)
        robot.pause()
        robot.instruct("Stop by the door.")
        robot.resume()
        assert next(one for one in robot.requests() if one.instruction == "Stop by the door.")
    with RobotClient(graph.namespace) as robot:
        robot.go(episode.instruction, episode.id)  # so leaving the block cancelled the last trip
        navigator.kill()
        robot._timeout = 0.5
        with pytest.raises(TimeoutError, match="did not answer"):
            robot.result()
