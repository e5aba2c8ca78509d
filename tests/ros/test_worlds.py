"""Any world runs under ROS, and its conditions travel as a typed message."""

import os

from askwise_msgs import msg
from askwise_msgs.action import Navigate
from rclpy.action import ActionClient
from rclpy.serialization import deserialize_message, serialize_message

from askwise import Conditions
from askwise.journal.messages import CARRIED_CONDITIONS, conditions_from_message
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.world_conditions import conditions_message
from askwise_robot.trip.codes import Cause
from askwise_sim import WorldSpec


def test_a_plug_in_world_runs_under_ros(graph, demo_calibration, tmp_path, monkeypatch):
    (tmp_path / "few_houses.py").write_text(
        "from askwise_sim import WorldSpec\ndef make(split, count): return WorldSpec(int(count), split).open()"
    )
    (tmp_path / "few-1.dist-info").mkdir()
    (tmp_path / "few-1.dist-info" / "METADATA").write_text("Name: few\nVersion: 1\n")
    (tmp_path / "few-1.dist-info" / "entry_points.txt").write_text("[askwise.worlds]\nfew = few_houses:make\n")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}")
    graph.start("simulator", world="few", world_option=["count=1"], split="mine")
    graph.start("navigator", calibration=demo_calibration, tau=0)
    graph.start("oracle")
    events = graph.listen(msg.EpisodeEvent, "episode_events", qos.RECORD)
    client, episode = ActionClient(graph.node, Navigate, "navigate"), WorldSpec(1, "mine").open().episodes[0]
    graph.until(client.server_is_ready)
    goal = graph.result(client.send_goal_async(Navigate.Goal(episode=episode.id, instruction=episode.instruction)))
    result = graph.result(goal.get_result_async()).result
    assert (result.outcome.code, result.steps) == (msg.Outcome.STOPPED, len(episode.path))
    graph.until(lambda: events and events[-1].kind == msg.EpisodeEvent.ENDED)
    assert [event.source for event in events if event.kind == event.EXECUTED] == [msg.StepTaken.OPERATOR] * result.steps


def test_every_condition_survives_the_wire_and_an_unknown_one_stays_unknown():
    assert set(msg.Conditions.get_fields_and_field_types()) == set(CARRIED_CONDITIONS)
    for sent in (Conditions(), Conditions(world="lab", stuck_asks=False, pacing_asks=0, mask_value=0.0, max_steps=7)):
        heard = deserialize_message(serialize_message(conditions_message(sent)), msg.Conditions)
        assert conditions_from_message(heard, "the test") == sent


def test_the_causes_are_numbered_as_in_the_message():
    assert all(getattr(msg.HelpRequest, cause.name) == cause.value for cause in Cause)
