"""The navigator with its policy on a server."""

from askwise_msgs.msg import Outcome

from askwise_policies import PolicyServer, load_policy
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
