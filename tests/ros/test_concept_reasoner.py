import csv
import math
from pathlib import Path

import pytest
from askwise_msgs.msg import ConceptInput, CostDecision, Explanation, PredictionSet, Score
from askwise_msgs.srv import CorrectConcepts

from askwise_nodes.demo.console import observation_probe
from askwise_nodes.plumbing import qos
from concept_models import by_hand
from stations import listening, robot

pytestmark = pytest.mark.ros


def test_inputs_are_explained_and_corrected(graph, tmp_path):
    by_hand().save(tmp_path / "model")
    graph.start("concept_reasoner", model=tmp_path / "model", reliable=True)
    heard, scores = graph.listen(Explanation, "explanation", qos.RECORD), graph.listen(Score, "concept_score", 100)
    inputs = graph.node.create_publisher(ConceptInput, "concept_input", 10)

    def explained(name, values, names=()):
        def answered():  # sent until the node has found us
            inputs.publish(ConceptInput(id=name, values=values, names=names))
            graph.idle(0.05)
            return next((one for one in heard if one.id == name), None)

        return graph.until(answered)

    def correct(name, **values):
        return graph.call(CorrectConcepts, "correct_concepts", id=name, names=[*values], values=[*values.values()])

    ratio = explained("ratio", [1.0, 3.0, 4.0], ["side", "x", "z"])
    assert (ratio.expert, ratio.formula, ratio.result, ratio.result_of, ratio.valid) == (1, "a/b", 1.5, "y", True)
    assert [(concept.name, concept.value) for concept in ratio.concepts] == [("a", 6), ("b", 4)]
    assert explained("sum", [3.0, 4.0, -1.0]).result == 10
    short = explained("short", [3.0])
    assert not short.valid and math.isnan(short.result) and "takes 3 values" in short.message

    halved = correct("ratio", b=2.0).explanation
    assert (halved.result, halved.uncorrected, halved.revision, halved.concepts[1].corrected) == (3, 1.5, 1, True)
    graph.until(lambda: halved in heard and ("ratio", 3) in [(score.id, score.value) for score in scores])
    broken = correct("ratio", b=0.0).explanation
    assert not broken.valid and broken.message == "division by zero in a/b"
    assert correct("ratio").explanation.result == 1.5
    assert "no concept 'c'" in correct("ratio", c=1.0).message and not correct("other", b=1.0).accepted


def test_steps_get_their_offline_scores_and_feed_the_cost_threshold(graph, askwise, demo_calibration, test_houses):
    steps = ("--houses", 30, "--split", "test", "--routes", 1, "--calibration", demo_calibration)
    Path("own.py").write_text("def cues(instruction, seen, chances): return {'doors': seen.odometry.x + chances[0]}")
    cues = f"{Path('own.py').resolve()}:cues"  # in place of one that the model reads
    assert askwise("concepts", "steps", *steps, "--cues", cues, "-o", "steps.csv").code == 0
    assert askwise("concepts", "predict", "demo", "steps.csv", "-o", "scored.csv").code == 0
    costs = ("--label", "wrong", "--cost-fp", 1, "--cost-fn", 5, "-o", "t.json", "--json")
    cut = askwise("threshold", "scored.csv", *costs).json()["threshold"]
    rows = [row for row in csv.DictReader(Path("scored.csv").read_text().splitlines()) if row["driver"] == "assisted"]
    route = next(row["route"] for row in rows if row["cue_overruled"] != "0.0")

    graph.start("concept_reasoner", cues=cues)
    graph.start("cost_threshold", threshold_file=Path("t.json").resolve(), reliable=True)
    graph.start("oracle")
    send = robot(graph, demo_calibration, houses=30)
    heard, sets = (
        graph.listen(Explanation, "explanation", qos.RECORD),
        graph.listen(PredictionSet, "prediction_set", qos.RECORD),
    )
    decisions, relay = (
        graph.listen(CostDecision, "cost_decision", 100),
        graph.node.create_publisher(Score, "score", 100),
    )
    graph.node.create_subscription(Score, "concept_score", relay.publish, 100)
    listening(graph, "cost_threshold", "score")
    graph.until(observation_probe(graph.node))
    graph.result(send(next(episode for episode in test_houses.episodes if episode.route == route)))

    offline = [float(row["score"]) for row in rows if row["route"] == route]
    graph.until(lambda: len(heard) == len(sets) == len(decisions) == len(offline))
    assert [one.result for one in heard] == pytest.approx(offline, abs=1e-4)
    assert [(one.id, one.request_id) for one in heard] == [(step.observation_id, step.request_id) for step in sets]
    assert [one.decision == CostDecision.POSITIVE for one in decisions] == [one.result >= cut for one in heard]


def test_another_policys_steps_get_no_score(graph, demo_calibration, test_houses):
    graph.start("concept_reasoner", policy_fingerprint="another")
    send, heard = robot(graph, demo_calibration, houses=1, tau=0), graph.listen(Explanation, "explanation", qos.RECORD)
    graph.until(observation_probe(graph.node))
    send(test_houses.episodes[0])
    [refused] = graph.until(lambda: heard)
    assert not refused.valid and math.isnan(refused.result) and "another policy" in refused.message


def test_a_missing_model_stops_it_with_the_reason(graph):
    assert graph.start("concept_reasoner", model="absent").wait(60) == 2
    assert "model.json: cannot be read" in graph.log("concept_reasoner")
