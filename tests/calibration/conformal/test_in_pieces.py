"""Rollouts are calibrated piece by piece, in memory and from disk. No cut may change a bit."""

import json

import numpy as np
import pytest

from askwise import Calibration, InputError, Rollouts, calibrate
from askwise.conformal import streaming, weight_network
from askwise.conformal.scores import Scorer, teacher_scores
from askwise.distribution import from_logits
from askwise.rollouts import data, records
from askwise.rollouts.reading import read_pieces
from samples import in_memory, random_episodes, write_lines

pytestmark = pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")


def cut_small(monkeypatch):
    monkeypatch.setattr(data, "PIECE", 150)
    monkeypatch.setattr(records, "PIECE", 150)


def awkward_columns(steps=600, actions=9):
    """Ties, masks, probabilities that underflow, several teachers, masked teachers and none."""
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(steps, actions)) * 3
    logits[::2] = rng.choice([0.0, 1.0, -900.0], (steps // 2, actions))
    logits[rng.random(logits.shape) < 0.2] = -np.inf
    logits[:, 4] = np.maximum(logits[:, 4], -900.0)
    return logits, rng.random(logits.shape) < 0.2, np.full(steps // 3, 3)


@pytest.mark.parametrize("score", ["thr", "aps", "raps"])
@pytest.mark.parametrize("weight", ["none", "confidence", "learned"])
def test_a_calibration_scores_the_teacher_as_the_robot_does(score, weight, monkeypatch):
    monkeypatch.setattr(weight_network, "_EPOCHS", 2)
    logits, right, lengths = awkward_columns()
    rollouts = Rollouts.from_arrays(logits, right, lengths)
    scorer, alone = calibrate(rollouts, score=score, weight=weight).method, []
    for row, number in zip(logits, rollouts.step_numbers, strict=True):
        alone.append(scorer.scores(*from_logits(row[None]), np.array([number]))[0])
    assert np.array_equal(scorer.score_rollouts(rollouts), alone)
    weighted, plain = scorer.of_teacher(rollouts)
    assert np.array_equal(weighted, teacher_scores(np.array(alone), rollouts))
    assert np.array_equal(plain, teacher_scores(Scorer(score=score, weight="none").score_rollouts(rollouts), rollouts))


@pytest.mark.parametrize(
    "settings",
    [{}, {"score": "raps", "unit": "step"}, {"unit": "scene", "alpha": 0.4}, {"delta": 0.2}, {"weight": "learned"}],
)
def test_a_file_in_pieces_gives_the_calibration_of_the_whole(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(weight_network, "_EPOCHS", 2)
    monkeypatch.setattr(streaming, "_FITTED_STEPS", 100)
    episodes = random_episodes(150, per_route=3)
    for episode in episodes[20:45]:  # whole pieces without a label
        episode["steps"] = [step | {"teacher": -100} for step in episode["steps"]]
    episodes[0]["training_scene"] = True
    episodes.append(episodes[1])
    whole = calibrate(in_memory(episodes), **settings)
    assert all(phrase in " ".join(whole.warnings) for phrase in ("25 episodes", "trained on 1", "1 episodes repeat"))
    cut_small(monkeypatch)
    path = write_lines(tmp_path / "r.jsonl", episodes)
    assert len(list(read_pieces(path))) > 10
    assert calibrate(path, **settings) == whole == calibrate(in_memory(episodes), **settings)


@pytest.mark.parametrize(("save", "order"), [(np.savez, "C"), (np.savez_compressed, "C"), (np.savez, "F")])
def test_columns_in_pieces_give_the_calibration_of_the_whole(save, order, tmp_path, monkeypatch):
    logits, _, lengths = awkward_columns()
    teacher, routes = np.tile([4, -100, 4, 4, 4], 120), np.arange(200) // 2
    whole = calibrate(Rollouts.from_arrays(logits, teacher, lengths, route=routes), score="aps")
    cut_small(monkeypatch)
    save(tmp_path / "r.npz", logits=np.asarray(logits, order=order), teacher=teacher, lengths=lengths, route=routes)
    assert len(list(read_pieces(tmp_path / "r.npz"))) > 10 and "120 were -100" in whole.warnings[0]
    assert calibrate(tmp_path / "r.npz", score="aps") == whole


def test_a_late_fault_names_its_place_in_the_whole(tmp_path, monkeypatch):
    cut_small(monkeypatch)
    logits, right, lengths = awkward_columns()
    logits[431, 2] = np.nan
    np.savez(tmp_path / "r.npz", logits=logits, teacher=right, lengths=lengths)
    with pytest.raises(InputError, match=r"r\.npz: row 431 .*NaN"):
        calibrate(tmp_path / "r.npz")
    for last, message in (({}, "line 51, step 0.*masked"), ({"conditions": {"tau": 2}}, "line 51.*differ")):
        path = write_lines(tmp_path / "r.jsonl", [*random_episodes(50), {"steps": [{"logits": [None]}], **last}])
        with pytest.raises(InputError, match=message):
            calibrate(path)


def test_labels_only_where_it_asked_are_refused_across_pieces(tmp_path, monkeypatch):
    cut_small(monkeypatch)
    asked = {"steps": [{"logits": [0, 1], "teacher": 0, "asked": True}]}
    path = write_lines(tmp_path / "r.jsonl", [asked] * 80 + [{"steps": [{"logits": [0, 1]}]}] * 200)
    with pytest.raises(InputError, match="only at the steps where the robot asked"):
        calibrate(path)


def test_a_sample_saved_in_parts_is_the_same_json(tmp_path, monkeypatch):
    monkeypatch.setattr("askwise.conformal.calibration._AT_ONCE", 7)
    made = calibrate(Rollouts.from_arrays(*awkward_columns(), scene=['é"\n'] * 200))
    made.save(tmp_path / "c.json")
    assert np.isinf(made.sample.scores).any() and "Infinity" not in (tmp_path / "c.json").read_text()
    assert json.loads((tmp_path / "c.json").read_bytes()) == json.loads(made.model_dump_json())
    assert Calibration.load(tmp_path / "c.json") == made
