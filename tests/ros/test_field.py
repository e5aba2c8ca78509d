"""The recorder, the monitor and the terminal operator as real nodes."""

import os
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest
from ament_index_python.packages import get_package_prefix
from askwise_msgs import msg
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from PIL import Image
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rosbags.rosbag2 import StoragePlugin, Writer

from askwise import Calibration, Gate, read_rollouts
from askwise.journal.entries import Seen
from askwise.journal.reading import JournalReader
from askwise.rollouts.from_journal import read_field_episodes
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.images import image_message
from askwise_sim import Driving, as_rollouts, run_episodes
from stations import listening, robot


def recorded(journal):
    return list(JournalReader(journal, pytest.fail).news())


def test_from_an_alarm_to_a_new_calibration(graph, askwise, demo_calibration, demo_policy, test_houses, tmp_path):
    # Against a reference of a policy that never doubted, the first few episodes raise the alarm.
    old, journal = Calibration.load(demo_calibration), tmp_path / "journal"
    sure = old.sample.model_copy(update={"doubts": (0.0,) * len(old.sample.doubts)})
    old.model_copy(update={"sample": sure}).save(tmp_path / "old.json")
    send = robot(graph, tmp_path / "old.json", houses=30, audit_share=1)
    graph.start("oracle")
    graph.start("monitor", calibration=tmp_path / "old.json", ask_always_on_alarm=True)
    recorder = graph.start("recorder", journal=journal)
    drift = graph.listen(msg.DriftStatus, "drift_status", qos.STATE)
    health = graph.listen(DiagnosticArray, "/diagnostics", 50)
    raw = {"prediction_set": (msg.PredictionSet, []), "episode_events": (msg.EpisodeEvent, [])}
    for topic, (kind, heard) in raw.items():
        graph.node.create_subscription(kind, topic, heard.append, qos.RECORD, raw=True)
    listening(graph, "recorder", "prediction_set", "episode_events")

    episodes, results = iter(test_houses.episodes), []
    while not graph.until(lambda: drift)[-1].alarm:
        results.append(graph.result(send(next(episodes))).result)
        graph.until(lambda: drift[-1].episodes == len(results))
    before = len(results)
    assert 2 < before < 15 and drift[-1].ask_always and "driven by the policy alone" in drift[-1].message
    ours = (f"{graph.namespace}/monitor", DiagnosticStatus.ERROR)
    graph.until(lambda: any((s.name, s.level) == ours and "Drift" in s.message for a in health for s in a.status))
    results += [graph.result(send(next(episodes))).result for _ in range(12)]
    assert all(result.asks == result.steps for result in results[before + 1 :])

    graph.until(lambda: sum(entry.kind == "ended" for entry in recorded(journal)) == len(results))
    recorder.kill()
    graph.until(lambda: len(raw["episode_events"][1]) == sum(result.steps + result.asks + 2 for result in results))
    graph.until(lambda: len(raw["prediction_set"][1]) == sum(result.steps for result in results))
    with Writer(tmp_path / "bag", version=8, storage_plugin=StoragePlugin.MCAP) as bag:
        for topic, (kind, heard) in raw.items():
            name = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
            connection = bag.add_connection(f"/{topic}", name, msgdef="", rihs01="RIHS01_" + "0" * 64)
            for at, data in enumerate(heard):
                bag.write(connection, at, data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the episodes were driven in two ways
        from_journal, from_bag = read_rollouts(journal), read_rollouts(tmp_path / "bag")
    assert from_journal.names == from_bag.names and np.array_equal(from_journal.right, from_bag.right)
    assert np.array_equal(from_journal.probabilities, from_bag.probabilities)
    assert from_bag.conditions == from_journal.conditions and from_bag.conditions.world == "graph"
    driving = Driving("assisted", Gate(old))
    runs = list(run_episodes(test_houses, demo_policy, driving, test_houses.episodes[:before]))
    offline = as_rollouts(runs, driving.conditions(test_houses, demo_policy))
    rows, columns = offline.probabilities.shape
    assert np.allclose(from_journal.probabilities[:rows, :columns], offline.probabilities, atol=1e-4)
    assert read_field_episodes(journal)[0].conditions.ask_rule == offline.conditions.ask_rule
    assert {entry.responder for entry in recorded(journal) if entry.kind == "answered"} == {"oracle"}

    made = askwise("recalibrate", "old.json", journal, "-o", "new.json", "--json").json()
    assert made["episodes"] >= 11 and made["unfinished"] == 0
    setter = graph.node.create_client(SetParameters, "navigator/set_parameters")
    graph.until(setter.service_is_ready)
    change = Parameter("calibration", value=str(tmp_path / "new.json")).to_parameter_msg()
    assert graph.result(setter.call_async(SetParameters.Request(parameters=[change]))).results[0].successful
    sets = graph.listen(msg.PredictionSet, "prediction_set", qos.RECORD)
    last = graph.result(send(next(episodes))).result
    graph.until(lambda: sets and sets[-1].run_id == last.run_id and not drift[-1].alarm)
    assert sets[-1].threshold == made["threshold"] != old.threshold and not drift[-1].ask_always


def test_pictures_are_kept_for_audits_alone(graph, tmp_path):
    journal = tmp_path / "journal"
    graph.start("recorder", journal=journal)
    events = graph.node.create_publisher(msg.EpisodeEvent, "episode_events", qos.RECORD)
    sets = graph.node.create_publisher(msg.PredictionSet, "prediction_set", qos.RECORD)
    observations = graph.node.create_publisher(msg.Observation, "observation", qos.EXCHANGE)
    red = msg.Candidate(id="a", picture=[image_message(np.full((30, 40, 3), (250, 0, 0), np.uint8))])
    sets.publish(msg.PredictionSet(run_id="broken", logits=[float("nan")]))
    for run in ("plain", "audited"):
        sets.publish(msg.PredictionSet(run_id=run, observation_id=run, candidate_ids=["a"], labels=["A"], logits=[0.0]))
        events.publish(msg.EpisodeEvent(run=msg.RunInfo(run_id=run, audit=run == "audited")))

    graph.until(observations.get_subscription_count)
    for run in ("plain", "audited"):
        observations.publish(msg.Observation(request=msg.ObservationRequest(id=run, run_id=run), candidates=[red]))
    (seen,) = graph.until(lambda: [entry for entry in recorded(journal) if isinstance(entry, Seen)])
    (file,) = journal.rglob("*.jpg")
    assert seen.run_id == "audited" and file == journal / seen.candidates[0].picture
    assert np.allclose(Image.open(file), (250, 0, 0), atol=4) and "not recorded" in graph.log("recorder")


def test_a_terminal_sends_answers_and_aborts(graph, demo_calibration, test_houses, tmp_path):
    robot(graph, demo_calibration, tau=0)
    events = graph.listen(msg.EpisodeEvent, "episode_events", qos.RECORD)
    listening(graph, "simulator", "observation_request")
    program = Path(get_package_prefix("askwise_nodes")) / "lib/askwise_nodes/terminal_operator"
    command, screen = [program, "--ros-args", "-r", f"__ns:={graph.namespace}"], tmp_path / "screen.log"
    with (
        screen.open("wb") as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, env=os.environ | {"USER": "ann"}) as terminal,
    ):
        for awaited, typed in (
            ("is in contact", f"go {test_houses.episodes[0].instruction}"),
            ("asks at step 1", "1"),
            ("asks at step 2", "x"),
            ("ended: the operator aborted", ""),
        ):
            graph.until(lambda awaited=awaited: awaited in screen.read_text())
            terminal.stdin.write(f"{typed}\n".encode())
            terminal.stdin.flush()
    assert terminal.returncode == 0
    executed = graph.until(lambda: [event for event in events if event.kind == event.EXECUTED])
    assert (
        len(executed) == 1 and executed[0].responder.startswith("ann") and executed[0].executed == executed[0].proposed
    )
