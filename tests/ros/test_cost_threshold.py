import math

import pytest
from askwise_msgs.action import Navigate
from askwise_msgs.msg import CostDecision, PredictionSet, Score
from rcl_interfaces.srv import SetParameters
from rclpy.action import ActionClient
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Float32, Float64

from askwise.costs import Cases, fit_threshold
from askwise_nodes.plumbing import qos
from askwise_sim import WorldSpec

pytestmark = [pytest.mark.ros, pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")]


def test_scores_become_decisions_under_costs_that_change(graph, tmp_path):
    # At 0.7 it makes 4 false positives and 1 false negative; at 0.9, 1 and 3.
    scores, labels = [0.9] * 5 + [0.7] * 5 + [0.1] * 10, [1, 1, 1, 1, 0, 1, 1, 0, 0, 0, 1] + [0] * 9
    fit_threshold(Cases.of(scores, labels), 1, 5, test=Cases.of([0.2, 0.8], [0, 1])).save(tmp_path / "t.json")
    graph.start("cost_threshold", threshold_file=tmp_path / "t.json")
    heard = graph.listen(CostDecision, "cost_decision", 100)
    topics = {Score: "score", Float32: "score_float32", Float64: "score_float64"}
    publishers = {
        kind: graph.node.create_publisher(kind, name, qos_profile_sensor_data) for kind, name in topics.items()
    }
    setter = graph.node.create_client(SetParameters, "cost_threshold/set_parameters")

    def send(message, wanted):
        """Best effort, so it is sent until its decision comes."""

        def answered():
            publishers[type(message)].publish(message)
            graph.idle(0.05)
            return next(filter(wanted, heard), None)

        return graph.until(answered)

    def decide(value, name):
        return send(Score(id=name, value=value), lambda decision: decision.id == name)

    def change(name, value):
        graph.until(setter.service_is_ready)
        request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
        return graph.result(setter.call_async(request)).results[0]

    tie = decide(0.7, "tie")
    assert (tie.decision, tie.score, tie.threshold, tie.tested) == (CostDecision.POSITIVE, 0.7, 0.7, True)
    assert (tie.cost_fp, tie.cost_fn, tie.prevalence, tie.higher_is_positive) == (1, 5, 0.35, True)
    assert send(Float64(data=0.69), lambda decision: decision.score == 0.69).decision == CostDecision.NEGATIVE
    assert send(Float32(data=0.7), lambda decision: 0.699 < decision.score < 0.7).decision == CostDecision.POSITIVE
    invalid = decide(math.nan, "nan")
    assert invalid.decision == CostDecision.INVALID and "nan" in invalid.message

    assert change("cost_fn", 1).successful
    cheaper = decide(0.7, "cheaper")
    assert (cheaper.decision, cheaper.threshold, cheaper.tested) == (CostDecision.NEGATIVE, 0.9, False)
    assert "no longer apply" in cheaper.message
    assert not change("cost_fp", -1.0).successful and not change("prevalence", 1.5).successful
    assert change("cost_fn", 5.0).successful and decide(0.7, "restored").tested
    assert change("prevalence", 0.001).successful
    rare = decide(1.0, "rare")
    assert (rare.decision, rare.threshold, rare.tested) == (CostDecision.NEGATIVE, math.inf, False)


def test_the_navigator_and_the_node_make_the_same_asks(graph, askwise, demo_calibration, tmp_path):
    askwise("rollout", "--houses", 20, "--routes", 2, "--split", "costs", "-o", "r.jsonl")
    files = ("--calibration", demo_calibration, "--save-calibration", "ask.json", "-o", "t.json")
    cut = askwise("threshold", "r.jsonl", "--cost-fp", 1, "--cost-fn", 5, *files, "--json").json()["threshold"]
    graph.start("cost_threshold", threshold_file=tmp_path / "t.json")
    graph.start("simulator", houses=6, routes=1)
    graph.start("oracle")
    graph.start("navigator", calibration=tmp_path / "ask.json")
    steps = graph.listen(PredictionSet, "prediction_set", qos.EXCHANGE)
    decisions = graph.listen(CostDecision, "cost_decision", 100)
    client = ActionClient(graph.node, Navigate, "navigate")
    graph.until(client.server_is_ready)
    episodes = WorldSpec(houses=6, routes=1).open().episodes

    def drive(episode):
        goal = graph.result(client.send_goal_async(Navigate.Goal(episode=episode.id, instruction=episode.instruction)))
        return graph.result(goal.get_result_async())

    # Neither topic is latched, and the six trips can end before the nodes have found each other.
    graph.until(lambda: drive(episodes[0]) and steps and decisions)
    for episode in episodes:
        drive(episode)
    graph.until(lambda: decisions and decisions[-1].id == steps[-1].observation_id)
    asked = {step.observation_id: step.ask for step in steps}
    pairs = {(asked[one.id], one.decision) for one in decisions if one.id in asked}
    assert pairs == {(True, CostDecision.POSITIVE), (False, CostDecision.NEGATIVE)}
    assert all(step.ask == (1 - max(step.probabilities) >= cut) for step in steps)


def test_a_missing_file_stops_it_with_the_reason(graph):
    assert graph.start("cost_threshold", threshold_file="absent.json").wait(60) == 2
    assert "absent.json: cannot be read" in graph.log("cost_threshold")
