import pytest
from askwise_msgs.action import Motion, Navigate
from askwise_msgs.msg import HelpRequest, HelpResponse, Outcome, PredictionSet
from askwise_msgs.srv import AnswerHelp
from rclpy.action import ActionClient

from askwise_nodes import qos


def begin(graph, calibration, episode="home-test-0-0_0", **parameters):
    """Starts an episode in which the navigator asks at every step and only the test answers."""
    graph.start("simulator", houses=1)
    graph.start("navigator", calibration=calibration, tau=0, **parameters)
    client, motion = ActionClient(graph.node, Navigate, "navigate"), ActionClient(graph.node, Motion, "motion")
    graph.until(lambda: client.server_is_ready() and motion.server_is_ready())
    return client, graph.result(client.send_goal_async(Navigate.Goal(instruction="Turn left.", episode=episode)))


def test_the_robot_waits_for_a_valid_answer(graph, demo_calibration):
    sets = graph.listen(PredictionSet, "prediction_set", qos.RECORD)
    client, goal = begin(graph, demo_calibration)
    graph.until(lambda: sets)
    graph.idle(1.0)
    requests = graph.listen(HelpRequest, "help_request", qos.STATE)  # an operator who joins late
    request = graph.until(lambda: requests)[0]
    assert (len(sets), request.id, request.state) == (1, sets[0].request_id, HelpRequest.OPEN)
    assert not graph.result(client.send_goal_async(Navigate.Goal(instruction="another"))).accepted

    desk = graph.node.create_client(AnswerHelp, "answer_help")
    graph.until(desk.service_is_ready)

    def answer(**fields):
        return graph.result(desk.call_async(AnswerHelp.Request(response=HelpResponse(**fields))))

    assert "not open" in answer(request_id="stale", action=0).reason
    assert "out of range" in answer(request_id=request.id).reason
    assert answer(request_id=request.id, action=0, responder="desk 1").accepted
    assert answer(request_id=request.id, action=0, responder="desk 1").accepted
    assert "already answered by desk 1" in answer(request_id=request.id, action=1, responder="desk 2").reason
    graph.until(lambda: requests[-1].step == 1)
    assert answer(request_id=requests[-1].id, abort=True).accepted
    result = graph.result(goal.get_result_async()).result
    assert (result.outcome.code, result.steps, result.asks) == (Outcome.ABORTED, 1, 2)


@pytest.mark.parametrize("cancel", [False, True])
def test_an_unanswered_request_is_closed(graph, demo_calibration, cancel):
    requests = graph.listen(HelpRequest, "help_request", qos.STATE)
    _, goal = begin(graph, demo_calibration, help_timeout=0 if cancel else 0.5)
    graph.until(lambda: requests)
    if cancel:
        goal.cancel_goal_async()
    result = graph.result(goal.get_result_async()).result
    assert (result.outcome.code, result.steps) == (Outcome.CANCELLED if cancel else Outcome.HELP_TIMEOUT, 0)
    graph.until(lambda: requests[-1].state == (HelpRequest.CANCELLED if cancel else HelpRequest.EXPIRED))


def test_a_failed_observation_ends_the_episode_with_its_cause(graph, demo_calibration):
    _, goal = begin(graph, demo_calibration, episode="nowhere")
    outcome = graph.result(goal.get_result_async()).result.outcome
    assert outcome.code == Outcome.OBSERVATION_FAILED and "'nowhere'" in outcome.message
