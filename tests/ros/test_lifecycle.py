"""The navigator's states, its changes between episodes, and policies that misbehave."""

import json
import os
import random

import pytest
from askwise_msgs import msg
from askwise_msgs.action import Navigate
from askwise_msgs.msg import EpisodeEvent, HelpRequest, Outcome
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import DescribeParameters
from rclpy.action import ActionClient

from askwise_nodes.navigator.configuration import NavigatorParameters
from askwise_nodes.plumbing import qos
from askwise_policies import DEMO_BUNDLE
from askwise_policies.bundles.manifest import Manifest

MISBEHAVING = """
import time
from askwise_policies import Inference, Policy

class Misbehaving(Policy):
    def __init__(self, bundle, device): ...
    def reset(self, instruction):
        return instruction
    def infer(self, state, observation):
        while state == "hang":
            time.sleep(0.01)
        return Inference([1 / (state != "raise")] * len(observation.candidates), state)
"""


class Bench:
    """A navigator that is left to a lifecycle manager, and a simulator."""

    def __init__(self, graph):
        self.graph, self.client = graph, ActionClient(graph.node, Navigate, "navigate")
        self.events = graph.listen(EpisodeEvent, "episode_events", qos.RECORD)
        self.requests = graph.listen(HelpRequest, "help_request", qos.STATE)
        self._health = graph.health()
        graph.until(lambda: self.client.server_is_ready() and len(self._health) >= 2)

    def change(self, *labels):
        transitions = [Transition(id=getattr(Transition, f"TRANSITION_{label.upper()}")) for label in labels]
        return [self.graph.call(ChangeState, "navigator/change_state", transition=t).success for t in transitions]

    def activate(self, **parameters):
        assert not self.graph.set("navigator", **parameters)
        assert self.change("configure", "activate") == [True, True]

    def health(self):
        status = self._health[f"{self.graph.namespace}/navigator"]
        return {"message": status.message} | {value.key: value.value for value in status.values}

    def send(self, instruction="Turn left."):
        self.events.clear()
        self.requests.clear()
        goal = Navigate.Goal(instruction=instruction, episode="home-test-0-0_0", max_steps=1)
        return self.graph.result(self.client.send_goal_async(goal))

    def finish(self, goal):
        result = self.graph.result(goal.get_result_async()).result
        self.graph.until(lambda: self.events and self.events[-1].run.run_id == result.run_id)
        self.graph.until(lambda: self.events[-1].kind == EpisodeEvent.ENDED)
        return result, self.events[-1].run

    def asked(self):
        return self.graph.until(lambda: [r for r in self.requests if r.state == HelpRequest.OPEN])[0]


@pytest.fixture(scope="module")
def running(shared_graph, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    (site / "misbehaving.py").write_text(MISBEHAVING)
    (info := site / "misbehaving-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: misbehaving\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[askwise.policies]\nmisbehaving = misbehaving:Misbehaving\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", f"{site}:{os.environ.get('PYTHONPATH', '')}")
        shared_graph.start("navigator", autostart=False)
    shared_graph.start("simulator", houses=1)
    return Bench(shared_graph)


@pytest.fixture
def bench(running, demo_calibration):
    """Unconfigured. At tau 99 it never asks."""
    running.change("deactivate", "cleanup")
    settings = NavigatorParameters(calibration=str(demo_calibration), tau=99).model_dump(exclude={"autostart"})
    assert not running.graph.set("navigator", **settings)
    return running


def test_only_an_active_navigator_runs_episodes(bench):
    assert not bench.send().accepted
    assert bench.change("activate", "configure") == [False, True] and not bench.send().accepted
    assert "clean up first" in bench.graph.set("navigator", threads=2)
    assert not bench.graph.set("navigator", tau=0) and bench.change("activate") == [True]
    goal = bench.send()
    bench.asked()
    assert "under way" in bench.graph.set("navigator", tau=3)
    assert bench.change("deactivate") == [True]
    assert "deactivated" in bench.finish(goal)[0].outcome.message
    bench.graph.until(lambda: bench.requests[-1].state == HelpRequest.CANCELLED)


def test_configuring_refuses_what_does_not_belong_together(bench, robot_policy):
    for parameters, phrase in [
        ({"bundle": str(robot_policy["bundle"])}, "made for another model"),
        ({"bundle": str(DEMO_BUNDLE), "action_space": "vln-ce"}, "scores graph actions"),
        ({"action_space": "", "device": "tensorrt"}, "device tensorrt"),
    ]:
        assert not bench.graph.set("navigator", **parameters) and bench.change("configure") == [False]
        assert phrase in bench.graph.log("navigator")
    bench.graph.until(lambda: "device tensorrt" in bench.health()["message"])


def test_tau_and_the_calibration_change_between_episodes(bench, demo_calibration, tmp_path):
    bench.activate()
    graph, content, path = bench.graph, json.loads(demo_calibration.read_text()), tmp_path / "new.json"
    path.write_text(json.dumps(content | {"threshold": 0.125}))
    assert not graph.set("navigator", calibration=str(path))
    path.write_text("{")
    assert "new.json" in graph.set("navigator", calibration=str(path))
    content["guarantee"]["conditions"]["policy"] = "sha256:other"
    path.write_text(json.dumps(content))
    assert "another model" in graph.set("navigator", calibration=str(path))
    assert "tau" in graph.set("navigator", tau=1.5)
    assert not graph.set("navigator", tau=0.0, help_timeout=1)  # as YAML mistypes them; the file is not read again
    result, run = bench.finish(bench.send())
    assert (result.outcome.code, run.threshold, run.calibration) == (Outcome.HELP_TIMEOUT, 0.125, str(path))
    assert json.loads(run.ask_rule)["tau"] == 0

    graph.until(lambda: "nobody answered" in bench.health()["message"])
    health = bench.health()
    assert health["provider"].endswith("ExecutionProvider") and health["calibration"] == str(path)
    assert float(health["ask_rate"]) > 0 and float(health["latency_ms"]) > float(health["inference_ms"]) > 0
    [tau] = graph.call(DescribeParameters, "navigator/describe_parameters", names=["tau"]).descriptors
    assert tau.additional_constraints == ">= -1" and "always asks" in tau.description


def test_audits_are_drawn_from_the_seed(bench):
    bench.activate(audit_share=0.5, audit_seed=3)
    draws = random.Random(3)
    assert [bench.finish(bench.send())[1].audit for _ in range(8)] == [draws.random() < 0.5 for _ in range(8)]


def test_a_drift_alarm_makes_it_ask_and_withdraws_the_guarantee(bench):
    bench.activate(help_timeout=0.2)
    monitor = bench.graph.node.create_publisher(msg.DriftStatus, "drift_status", qos.STATE)
    for alarm in (True, False):
        monitor.publish(msg.DriftStatus(alarm=alarm, ask_always=alarm))
        bench.graph.until(lambda alarm=alarm: bench.health().get("ask_always") == str(alarm))
        result, run = bench.finish(bench.send())
        assert (result.asks, run.ask_always, result.guarantee.startswith("No guarantee")) == (alarm, alarm, alarm)


def test_a_policy_that_hangs_blocks_neither_cancel_nor_the_watchdog(bench, tmp_path):
    Manifest(entry_point="misbehaving").save(tmp_path / "manifest.json")
    bench.activate(bundle=str(tmp_path), allow_other_policy=True)
    result, _ = bench.finish(bench.send("raise"))
    assert result.outcome.code == Outcome.POLICY_FAILED and "division by zero" in result.outcome.message

    graph, seen = bench.graph, bench.graph.listen(msg.Observation, "observation", qos.EXCHANGE)
    beats = graph.listen(msg.Heartbeat, "heartbeat", qos.HEARTBEAT)
    goal = bench.send("hang")
    graph.until(lambda: seen and sum(beat.run_id == seen[0].request.run_id for beat in beats) >= 3)
    goal.cancel_goal_async()
    assert bench.finish(goal)[0].outcome.code == Outcome.CANCELLED
    assert not graph.set("navigator", inference_timeout=0.3)
    assert "no result from the policy within 0.3 s" in bench.finish(bench.send())[0].outcome.message


def test_external_scores_are_checked(bench, demo_policy):
    graph, reply = bench.graph, {}
    scores = graph.node.create_publisher(msg.ActionScores, "action_scores", qos.EXCHANGE)

    def score(seen):
        scores.publish(msg.ActionScores(observation_id="an earlier one", logits=[0.0] * len(seen.candidates)))
        scores.publish(msg.ActionScores(observation_id=seen.request.id, **reply))

    graph.node.create_subscription(msg.Observation, "observation", score, qos.EXCHANGE)
    bench.activate(external_policy=True)
    graph.until(scores.get_subscription_count)
    own = {"candidates": [msg.Candidate(id="halt")], "logits": [0.0]}
    for fields, phrase in [
        ({"logits": [0.0]}, "gave 1 logits"),
        (own | {"logits": [float("nan")]}, "NaN"),
        (own | {"policy": "another"}, "another model"),
        ({"error": "no letter was given"}, "no letter was given"),
    ]:
        reply = fields
        outcome = bench.finish(bench.send())[0].outcome
        assert outcome.code == Outcome.POLICY_FAILED and phrase in outcome.message
    reply = own | {"policy": demo_policy.fingerprint}
    result, run = bench.finish(bench.send())
    assert (result.outcome.code, run.policy) == (Outcome.STOPPED, demo_policy.fingerprint)
