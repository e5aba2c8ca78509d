"""The navigation model that is shipped, its cues and the simulator's labels."""

import csv
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from askwise import InputError, read_rollouts
from askwise.concepts import ConceptModel
from askwise_policies import STOP, Candidate, Observation, Pose
from askwise_robot.step_cues import DEMO_CONCEPTS, StepCues
from askwise_sim.step_table import step_rows
from askwise_sim.worlds.houses.generate import generate_houses, house_world
from askwise_sim.worlds.houses.step_concepts import house_labels


def test_the_shipped_model_suits_the_demo_policy_in_unseen_houses(demo_policy):
    houses = generate_houses("test", 25, routes=6)
    rows = [row for each in step_rows(house_world(houses), demo_policy, None, [house_labels(houses)]) for row in each]
    model = ConceptModel.load(DEMO_CONCEPTS)
    found = model.predict([[row[name] for name in model.description.inputs] for row in rows])
    assert roc_auc_score([row["wrong"] == "yes" for row in rows], found.scores) > 0.8
    for name, predicted in zip(model.concept_names, found.predicted.T, strict=True):
        assert name == "doubt" or roc_auc_score([row[name] for row in rows], predicted) > 0.75, name
    for row in rows:
        assert not (row["cue_step"] == 0 and row["off_route"]) and row["near_goal"] >= row["at_goal"]
        assert not (row["cue_stops"] or row["at_goal"]) or (row["wrong"] == "no") == (
            row["cue_stops"] == row["at_goal"]
        )


def test_cues_follow_what_was_executed_and_a_repeated_step_replaces_the_first():
    moves = (Candidate("a", "", (Pose(2, 0),), "red lamp"), Candidate("b", "", (Pose(-2, 0),), "door"), STOP)
    cues, second = StepCues("Turn left, then stop by the red lamp."), Observation(moves, (), Pose(2, 0), 1, moves[1], 1)
    with pytest.raises(InputError, match="earlier steps"):
        cues.at(second, [0.5, 0.3, 0.2], False)
    first = cues.at(Observation(moves), [0.7, 0.2, 0.1], False)
    assert (first["doubt"], first["cue_goal_ahead"]) == pytest.approx((0.3, 2 / 3))
    cues.at(second, [0.9, 0.05, 0.05], True)
    again = cues.at(second, [0.1, 0.8, 0.1], False)
    assert (again["cue_step"], again["cue_returns"], again["cue_just_overruled"]) == (1, 1, 1)
    assert again["cue_risk_alone"] == pytest.approx(-np.log(0.2))
    with pytest.raises(InputError, match="one probability"):
        cues.at(second, [0.5, 0.5], False)


OWN = """
def cues(instruction, observation, probabilities):
    return {"long_way": len(instruction) > 100, "away": observation.odometry.x}

def labels(episode, trip, top):
    return {"far": trip.metrics()["nav_error"] > 5}

def clashing(*_):
    return {"wrong": 1}

def broken(*_):
    return {"a": "much"}
"""


def test_any_world_is_tabulated_with_the_users_own_cues_and_labels(askwise):
    Path("own.py").write_text(OWN)
    askwise("houses", 3, "-o", "h")
    world = ("--episodes", "h/episodes.json", "--graphs", "h/connectivity", "--captions", "h/captions")
    steps = ("concepts", "steps", *world, "-o", "s.csv")
    result = askwise(*steps, "--cues", "own.py:cues", "--labels", "own.py:labels", "--json").json()
    assert askwise("rollout", *world, "-o", "r.jsonl").code == 0
    rows, rollouts = list(csv.DictReader(Path("s.csv").read_text().splitlines())), read_rollouts("r.jsonl")
    wrong = ~rollouts.right[np.arange(len(rows)), rollouts.probabilities.argmax(axis=1)]
    strayed = np.concatenate([each.cumsum() - each > 0 for each in np.split(wrong, rollouts.starts[1:])])
    assert [row["wrong"] == "yes" for row in rows] == wrong.tolist() and result["wrong"] == wrong.mean() > 0
    assert [row["strayed"] == "1" for row in rows] == strayed.tolist()
    assert {(row["far"], row["near_goal"]) for row in rows} == {("0", "0"), ("0", "1"), ("1", "0")}
    assert {float(row["cue_away"]) for row in rows if row["cue_step"] == "0.0"} == {0} and "cue_long_way" in rows[0]
    askwise(*steps, "--labels", "own.py:clashing").refused("'wrong'", "Rename")
    askwise(*steps, "--cues", "own.py:broken").refused("broken must return a dict of numbers")
    askwise(*steps, "--cues", "own.py:absent").refused("cannot load own.py:absent")
