"""One current guarantee: in the navigate result, on its topic and in the journal, also after a restart."""

import pytest
from askwise_msgs import msg
from askwise_msgs.action import Navigate
from rclpy.action import ActionClient

from askwise import Calibration, Conditions, Gate
from askwise.journal.reading import JournalReader
from askwise.monitoring.alarms import record_alarm
from askwise.rollouts.from_journal import read_field_episodes
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.world_conditions import announce
from askwise_sim import Driving
from stations import listening, robot


def test_the_result_the_topic_and_the_journal_agree(graph, demo_calibration, demo_policy, test_houses, tmp_path):
    journal, episodes = tmp_path / "journal", iter(test_houses.episodes)
    send = robot(graph, demo_calibration, journal=journal)
    graph.start("oracle")
    graph.start("recorder", journal=journal)
    heard = graph.listen(msg.GuaranteeStatus, "guarantee", qos.STATE)
    drift = graph.node.create_publisher(msg.DriftStatus, "drift_status", qos.STATE)
    listening(graph, "recorder", "prediction_set", "episode_events")
    listening(graph, "navigator", "world_conditions", "drift_status")

    def kinds(run_id):
        return {entry.kind for entry in JournalReader(journal, pytest.fail).news() if entry.run_id == run_id}

    def trip():
        result = graph.result(send(episode := next(episodes))).result
        graph.until(lambda: heard and heard[-1].statement == result.guarantee)
        graph.until(lambda: kinds(result.run_id) >= {"ended", "conditions"})
        run = read_field_episodes(journal)[-1]
        assert run.info.guarantee == result.guarantee
        return episode, run

    episode, run = trip()
    gate = Gate.load(demo_calibration)
    offline = gate.guarantee(Driving("assisted", gate).conditions(test_houses, demo_policy), scenes=[episode.scene])
    assert run.info.guarantee == offline.statement and not heard[-1].withdrawn

    announce(graph.node, Conditions(motion="robot"))  # as the driver does
    graph.until(lambda: heard[-1].withdrawn)
    _, run = trip()
    assert "with ideal motion, but here it runs with the robot's own control" in run.info.guarantee
    assert (heard[-1].kind, run.conditions.motion, run.conditions.world) == ("none", "robot", "graph")

    announce(graph.node, Conditions(motion="ideal"))
    graph.until(lambda: not heard[-1].withdrawn)
    drift.publish(msg.DriftStatus(alarm=True))  # between episodes
    graph.until(lambda: list(heard[-1].codes) == ["drift"])
    assert "drift monitor" in trip()[1].info.guarantee

    events = graph.node.create_publisher(msg.EpisodeEvent, "episode_events", qos.RECORD)
    for kind, policy, words in ((msg.EpisodeEvent.STARTED, "", "It holds."), (msg.EpisodeEvent.ENDED, "b", "No more.")):
        events.publish(msg.EpisodeEvent(kind=kind, run=msg.RunInfo(run_id="late", policy=policy, guarantee=words)))
    graph.until(lambda: "ended" in kinds("late"))  # as when a model is named only with its scores
    late = read_field_episodes(journal)[0].info
    assert (late.run_id, late.policy, late.guarantee) == ("late", "b", "No more.")


def test_a_navigator_that_starts_after_an_alarm_claims_nothing(graph, demo_calibration, tmp_path):
    assert not record_alarm(tmp_path / "journal", Calibration.load(demo_calibration), "doubt", "an earlier run")
    heard = graph.listen(msg.GuaranteeStatus, "guarantee", qos.STATE)
    graph.start("navigator", calibration=demo_calibration, journal=tmp_path / "journal")
    graph.until(ActionClient(graph.node, Navigate, "navigate").server_is_ready)
    assert all(status.kind == "none" and "drift" in status.statement for status in graph.until(lambda: heard))


def test_a_restarted_monitor_still_alarms(graph, demo_calibration, tmp_path):
    record_alarm(tmp_path / "journal", Calibration.load(demo_calibration), "doubt", "an earlier run")
    heard = graph.listen(msg.DriftStatus, "drift_status", qos.STATE)
    graph.start("monitor", calibration=demo_calibration, journal=tmp_path / "journal")
    assert all(status.alarm for status in graph.until(lambda: heard))


def test_the_navigators_parameters_name_another_setting(graph, demo_calibration):
    heard = graph.listen(msg.GuaranteeStatus, "guarantee", qos.STATE)
    graph.start("navigator", calibration=demo_calibration, world="gazebo", scenes="warehouses", mask_value=-1e9)
    last = graph.until(lambda: heard)[-1]
    assert last.kind == "none" and "gazebo" in last.statement and "warehouses" in last.statement
