"""Stored files of version 2, from made-up data and generated houses. Never write them again."""

import shutil
from pathlib import Path

import pytest

from askwise import Conditions, Gate, Steering, read_rollouts
from askwise.monitoring.alarms import recorded_alarm
from askwise.rollouts.from_journal import read_field_episodes
from askwise_robot.control.settings import DriveSettings

SAMPLES = Path(__file__).parent / "version_2"


def test_rollouts():
    rollouts = read_rollouts(SAMPLES / "rollouts.jsonl")
    assert rollouts.valid.tolist() == [[True, True, False]] * 2 + [[True] * 3]  # -1e9 is declared as the mask
    assert (rollouts.executed.tolist(), rollouts.arrived.tolist()) == ([0, 0, -1], [1, 0])
    assert rollouts.conditions.known() == {
        "driver": "assisted",
        "tau": 1,
        "max_steps": 15,
        "action_space": "vln-ce",
        "policy": "sha256:a",
        "ask_rule": {"kind": "confidence", "doubt": 0.4},
        "operator_error": 0.1,
        "world": "habitat",
        "scenes": "generated homes",
        "look": "varied",
        "success": "stop_near_goal",
        "teacher": "reference",
        "turn_degrees": 30,
        "motion": "robot",
        "answers": "place",
        "pointing_range": 5,
        "stuck_asks": True,
        "pacing_asks": 2,
        "steered": False,
        "mask_value": -1e9,
        "provider": "CPUExecutionProvider",
        "precision": "fp32",
    }


def test_a_calibration_by_route_whose_teacher_once_failed():
    gate = Gate.load(SAMPLES / "calibration_teacher.json")
    assert (gate.calibration.threshold, gate.calibration.unit) == (0.3074783585413258, "route")
    decision = gate.episode().decide([1, 0.5, -1e9])
    assert (decision.actions, decision.ask, decision.valid.tolist()) == ([0], False, [True, True, False])
    left = gate.guarantee(gate.conditions())
    assert (left.kind, left.coverage, left.success) == (
        "partial_coverage",
        0.8,
        None,
    ) and "1 of the 14" in left.statement
    assert gate.guarantee(Conditions(motion="ideal")).kind == "none"


def test_a_calibration_from_the_control_that_kept_no_map_has_no_guarantee_for_this_one():
    gate = Gate.load(SAMPLES / "calibration_teacher.json")
    assert gate.guarantee(Conditions(motion="robot")) == gate.calibration.guarantee
    left = gate.guarantee(DriveSettings().conditions())
    assert left.kind == "none" and "took unseen space for free" in left.statement


def test_a_certificate_for_new_buildings_with_pointing():
    gate = Gate.load(SAMPLES / "calibration_certified.json")
    made, decide = gate.calibration, gate.episode().decide
    assert (made.certificate.scenes, len(made.certificate.buildings), len(made.ladder)) == (20, 20, 42)
    decisions = [decide(logits) for logits in ([9, 0, 0], [2, 0, -4], [0, 0, 0])]
    assert [(one.actions, one.ask) for one in decisions] == [([0], False), ([0, 1], False), ([0, 1, 2], True)]
    left = gate.guarantee(Conditions(answers="place", pointing_range=10, scenes="generated homes"), scenes=["new"])
    assert (left.kind, left.success, left.coverage) == ("certified_success", 0.7, 0.8)
    for other in (Conditions(answers="step"), Conditions(scenes="generated offices")):
        assert gate.guarantee(other).kind == "none"


@pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")  # the steered trips have no events
def test_journal(tmp_path):
    journal = shutil.copytree(SAMPLES / "journal", tmp_path / "journal")
    (run,) = read_field_episodes(journal)
    assert (run.info.at, run.info.policy, run.info.guarantee) == (10, "sha256:a", "No guarantee.")
    assert (run.conditions.motion, run.conditions.answers, run.conditions.stuck_asks) == ("robot", "place", True)
    assert run.verdict.arrived and [step.pointed for step in run.steps] == [True, False]
    assert recorded_alarm(journal, Gate.load(SAMPLES / "calibration_teacher.json").calibration) == "doubt"
    steering = Steering(0.9, journal=journal)
    assert (steering.status().trips, steering.status().success, steering.level) == (2, 0.5, pytest.approx(-0.008))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sample", ["bag", "recorded_journal"])
def test_what_the_nodes_recorded(sample):
    """The bag holds the bytes that the nodes sent, and no definitions of them. The recorder wrote the journal."""
    pointed, taken_over = read_field_episodes(SAMPLES / sample)
    assert [step.executed.executed for step in pointed.steps] == [2, 2, 1, 1, 1, 1, 3, 2]
    assert [step.decided.step for step in pointed.steps if step.pointed] == [0, 3, 6]
    assert (pointed.conditions.answers, pointed.conditions.pointing_range) == ("place", 10)
    assert (pointed.conditions.scenes, pointed.conditions.motion) == ("generated homes", "ideal")
    assert pointed.whole and pointed.verdict.arrived and not pointed.taken_over
    in_order = sorted(taken_over.interventions, key=lambda one: one.at)
    assert [one.what for one in in_order] == ["paused", "instructed", "resumed"] and taken_over.taken_over
    assert in_order[1].text == "Stop by the sofa." and [step.teacher for step in taken_over.steps] == [[0], [3]]
