"""The navigator with its policy on a server."""

import pytest
from askwise_msgs.msg import Outcome

from askwise_policies import Inference, Policy, PolicyServer, chunk, load_policy
from ros.robot import Robot
from servers import running


def test_a_lost_server_stops_the_robot_with_the_cause_and_a_new_one_serves_the_next_trip(graph, robot_policy):
    policy = load_policy(robot_policy["bundle"])
    with running(PolicyServer(policy, port=0)) as server:
        robot = Robot(graph, robot_policy | {"bundle": server.url, "tau": 0})
        robot.go()
        request = robot.open_request()
    with running(PolicyServer(policy, port=server.server_port)):
        robot.answer(request, request.actions[0])
        robot.stops(Outcome.POLICY_FAILED, "was restarted")
        robot.go()
        robot.answer(robot.open_request(request), 0)
        robot.stops(Outcome.STOPPED, "STOP")
    robot.go()
    robot.stops(Outcome.POLICY_FAILED, f"{server.url} does not answer")


class Spinning(Policy):
    fingerprint, action_space = "spinning", "vln-ce"
    chunks = tuple(map(chunk, ("stop", "left 15 degrees", "right 30 degrees, forward 30 cm, left 30 degrees")))

    def reset(self, instruction):
        return None

    def infer(self, state, observation):
        return Inference([30, 0, 0] if observation.odometry.x > 0.2 else [0, 30, 0], candidates=self.chunks)


def test_a_robot_that_spins_asks_and_drives_the_chunk_that_it_is_told(graph, robot_policy):
    with running(PolicyServer(Spinning(), port=0)) as server:
        robot = Robot(graph, robot_policy | {"bundle": server.url, "pacing": 2})
        robot.go()
        request = robot.open_request()
        assert request.step == 2 and request.reason.startswith("pacing") and len(request.candidates[2].path) == 3
        robot.answer(request, 2)
        result = robot.result()
    assert (result.outcome.code, result.steps, result.asks) == (Outcome.STOPPED, 4, 1)
    assert (robot.base.x, robot.base.y, robot.base.yaw) == pytest.approx((0.3, 0, 0.52), abs=0.1)
