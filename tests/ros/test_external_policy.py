"""A policy in another process, which reads `observation` and publishes `action_scores`."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from askwise_msgs import msg
from askwise_msgs.msg import Outcome

from askwise_nodes.plumbing import qos
from ros.robot import LEFT, RIGHT, STOP, Robot


def test_an_external_policy_that_missed_the_first_observation_gets_it_again(graph, robot_policy):
    robot = Robot(graph, {"calibration": robot_policy["calibration"], "external_policy": True})
    scores = graph.node.create_publisher(msg.ActionScores, "action_scores", qos.EXCHANGE)
    robot.go()
    graph.until(lambda: robot.observations)
    missed = robot.observations[0]
    graph.idle(1)  # past the repeats of a request that has no answer yet
    late = graph.listen(msg.Observation, "observation", qos.EXCHANGE)
    assert graph.until(lambda: late, 15)[0].request.id == missed.request.id
    logits = [50.0 * (action == STOP) for action in range(len(missed.candidates))]
    scores.publish(msg.ActionScores(observation_id=missed.request.id, logits=logits))
    assert robot.result().outcome.code == Outcome.STOPPED


def test_the_documented_external_policy_gets_sets_and_help(graph, robot_policy):
    page = (Path(__file__).parents[2] / "docs/robot.md").read_text()
    [code] = re.findall(r"<!-- example: external-policy -->\n```python\n(.*?)```", page, re.DOTALL)
    robot = Robot(graph, {"calibration": robot_policy["calibration"], "external_policy": True})
    robot.base.walls["depth"] = 1.45
    graph.adopt(subprocess.Popen([sys.executable, "-c", code, "--ros-args", "-r", f"__ns:={graph.namespace}"]))
    graph.until(lambda: graph.node.count_publishers(f"{graph.namespace}/action_scores"))
    robot.go()
    request = robot.open_request()
    assert request.step == 2 and set(request.actions) == {LEFT, RIGHT}
    assert np.array(request.probabilities)[[LEFT, RIGHT]] == pytest.approx(0.5, abs=0.02)
    assert robot.answer(request, STOP).accepted and robot.result().outcome.code == Outcome.STOPPED
