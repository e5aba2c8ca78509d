"""A robot with only a policy and a target."""

import pytest
from askwise_msgs import msg
from askwise_msgs.action import Motion, Navigate
from askwise_msgs.srv import GiveVerdict
from rclpy.action import ActionClient

from askwise_nodes.plumbing import qos


def test_it_steers_is_killed_and_goes_on_from_where_it_was(graph, askwise, test_houses, demo_calibration, tmp_path):
    settings = {"target_success": 0.6, "journal": tmp_path / "journal"}
    graph.start("simulator", houses=30, routes=1)
    navigator, oracle = graph.start("navigator", **settings), graph.start("oracle")
    statuses = graph.listen(msg.SteeringStatus, "steering_status", qos.STATE)
    verdicts = graph.listen(msg.Verdict, "verdicts", qos.RECORD)
    requests = graph.listen(msg.HelpRequest, "help_request", qos.STATE)
    motion, episodes = ActionClient(graph.node, Motion, "motion"), iter(test_houses.episodes)

    def send(client, **goal):
        graph.until(lambda: client.server_is_ready() and motion.server_is_ready())
        episode = next(episodes)
        goal = Navigate.Goal(instruction=episode.instruction, episode=episode.id, **goal)
        return graph.result(client.send_goal_async(goal)).get_result_async()

    def judge(run_id, arrived=True):
        return graph.call(GiveVerdict, "give_verdict", verdict=msg.Verdict(run_id=run_id, arrived=arrived))

    def status(trips, missing):
        graph.until(lambda: statuses and (statuses[-1].trips, statuses[-1].missing) == (trips, missing))
        return statuses[-1]

    assert status(0, 0).ask_always and "no trip has ended" in judge("").reason
    client, results = ActionClient(graph.node, Navigate, "navigate"), []
    for _ in range(5):
        results.append(graph.result(send(client)).result)
        assert len(results) == 5 or judge("").accepted
    assert results[0].asks == results[0].steps and sum(r.asks for r in results) < sum(r.steps for r in results)
    assert "sets carry no guarantee" in results[0].guarantee
    assert "Of the 5 trips so far, at least 80% arrived" in results[4].guarantee  # its own verdict is still wanted
    assert graph.result(send(client, max_steps=1)).result.outcome.code == msg.Outcome.STEP_LIMIT
    assert judge("").accepted and not judge("no such run").accepted
    before = status(6, 1)
    assert before.level == pytest.approx(0.01 * (6 * 0.4 - 2)) and before.wanted == [results[4].run_id]

    assert not graph.set("navigator", audit_share=1.0)  # so that the next trip waits for an answer, which nobody gives
    oracle.kill()
    oracle.wait()
    send(client)
    graph.until(lambda: requests[-1].state == msg.HelpRequest.OPEN and requests[-1].reason == "asking at every step")
    navigator.kill()
    navigator.wait()
    graph.start("navigator", **settings)
    assert status(7, 1).level == pytest.approx(before.level - 0.006)
    assert judge(results[4].run_id).accepted
    after = status(7, 0)
    assert after.level == pytest.approx(before.level + 0.004) and after.success_bound == pytest.approx(5 / 7)
    graph.until(lambda: verdicts[-1].run_id == results[4].run_id)
    assert askwise("steering", "journal", "--json").json()["robots"][0]["statement"] == after.statement

    assert "give 0.9" in graph.set("navigator", target_success=90.0)
    assert "must name a file" in graph.set("navigator", target_success=0.0)
    assert not graph.set("navigator", calibration=str(demo_calibration))
    graph.until(lambda: statuses[-1].rule == "tau 1" and statuses[-1].trips == 7)
    assert not graph.set("navigator", target_success=0.0)
    graph.until(lambda: statuses[-1].target_success == 0)
