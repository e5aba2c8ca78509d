import pytest
from askwise_msgs.action import Motion, Navigate
from askwise_msgs.msg import Heartbeat, HelpRequest, HelpResponse, Outcome, PredictionSet
from askwise_msgs.srv import AnswerHelp
from rclpy.action import ActionClient

from askwise_nodes.plumbing import qos


@pytest.fixture(scope="module")
def graph(shared_graph, demo_calibration):
    """The navigator asks at every step, and only the test answers."""
    shared_graph.start("simulator", houses=1)
    shared_graph.start("navigator", calibration=demo_calibration, tau=0)
    motion = ActionClient(shared_graph.node, Motion, "motion")
    shared_graph.until(motion.server_is_ready)
    return shared_graph


@pytest.fixture(scope="module")
def client(graph):
    made = ActionClient(graph.node, Navigate, "navigate")
    graph.until(made.server_is_ready)
    return made


def begin(graph, client, episode="home-test-0-0_0", help_timeout=120):
    assert not graph.set("navigator", help_timeout=help_timeout)
    goal = graph.result(client.send_goal_async(Navigate.Goal(instruction="Turn left.", episode=episode)))
    assert goal.accepted
    return goal


def test_the_robot_waits_for_a_valid_answer(graph, client):
    sets = graph.listen(PredictionSet, "prediction_set", qos.RECORD)
    beats = graph.listen(Heartbeat, "heartbeat", qos.HEARTBEAT)
    goal = begin(graph, client)
    graph.until(lambda: any(beat.request_id for beat in beats))
    graph.idle(1.0)
    requests = graph.listen(HelpRequest, "help_request", qos.STATE)  # an operator who joins late
    request = graph.until(lambda: requests)[0]
    [decided] = graph.until(lambda: [decided for decided in sets if decided.run_id == request.run_id])
    assert (request.id, request.state) == (decided.request_id, HelpRequest.OPEN)
    assert not graph.result(client.send_goal_async(Navigate.Goal(instruction="another"))).accepted

    answering = graph.node.create_client(AnswerHelp, "answer_help")
    graph.until(answering.service_is_ready)

    def answer(**fields):
        return graph.result(answering.call_async(AnswerHelp.Request(response=HelpResponse(**fields))))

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
def test_an_unanswered_request_is_closed(graph, client, cancel):
    requests = graph.listen(HelpRequest, "help_request", qos.STATE)
    goal = begin(graph, client, help_timeout=0 if cancel else 0.5)
    if cancel:
        graph.until(lambda: requests and requests[-1].state == HelpRequest.OPEN)
        goal.cancel_goal_async()
    result = graph.result(goal.get_result_async()).result
    assert (result.outcome.code, result.steps) == (Outcome.CANCELLED if cancel else Outcome.HELP_TIMEOUT, 0)
    closed = (result.run_id, HelpRequest.CANCELLED if cancel else HelpRequest.EXPIRED)
    graph.until(lambda: requests and (requests[-1].run_id, requests[-1].state) == closed)


def test_a_failed_observation_ends_the_episode_with_its_cause(graph, client):
    goal = begin(graph, client, episode="nowhere")
    outcome = graph.result(goal.get_result_async()).result.outcome
    assert outcome.code == Outcome.OBSERVATION_FAILED and "'nowhere'" in outcome.message
