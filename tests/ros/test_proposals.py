"""The navigator with a served policy that gives sentences and paths."""

import pytest
from askwise_msgs.msg import HelpRequest, Outcome

from askwise_policies import PolicyServer
from proposers import Scripted
from ros.robot import Robot
from servers import running


def test_it_drives_its_own_dense_path_and_asks_about_stray_words(graph, robot_policy):
    policy = Scripted([[(0.02 * point, 0.0) for point in range(21)]], ["I see a door."], ["stop"])
    with running(PolicyServer(policy, port=0)) as server:
        robot = Robot(graph, robot_policy | {"bundle": server.url, "tau": 4})
        robot.go()
        request = robot.open_request()
        assert (request.step, request.cause) == (1, HelpRequest.UNREADABLE) and "I see a door" in request.reason
        assert robot.base.x == pytest.approx(0.4, abs=0.07)
        robot.answer(request, 2)
        result = robot.result()
    assert (result.outcome.code, result.steps, result.asks) == (Outcome.STOPPED, 3, 1)
    assert [seen.previous.id for seen in policy.seen[-2:]] == ["proposal", "left"]
