"""A guarantee is data, and an old file is upgraded once, as it is loaded."""

import json
from pathlib import Path

import pytest

from askwise import Calibration, Conditions, Gate, InputError, calibrate
from samples import in_memory, random_episodes

pytestmark = pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
SAMPLES = Path(__file__).parents[2] / "compatibility"
OLD_FILES = sorted(SAMPLES.glob("version_*/calibration_*"))


def codes(clauses):
    return [clause.code for clause in clauses]


@pytest.mark.parametrize("path", OLD_FILES, ids=lambda path: path.name)
def test_an_old_file_that_is_saved_again_promises_the_same(path, tmp_path):
    old = Calibration.load(path)
    old.save(tmp_path / "again.json")
    assert Calibration.load(tmp_path / "again.json") == old and old.guarantee.claim


@pytest.mark.parametrize("version", [2, 3])
def test_a_file_that_lacks_a_key_opens_and_promises_nothing(version):
    path = SAMPLES / "version_2/calibration_teacher.json"
    text = path.read_text() if version == 2 else Calibration.load(path).model_dump_json()
    for key in ("evidence", *json.loads(text)["guarantee"]["conditions"]):
        content = json.loads(text)
        del (content if key == "evidence" else content["guarantee"]["conditions"])[key]
        gate = Gate(Calibration.parse(content, "trimmed"))
        left = gate.guarantee(Conditions())
        assert (left.kind, codes(left.losses)) == ("none", ["incomplete_file"]) and key in left.statement


def test_a_version_1_habitat_calibration_says_that_its_look_is_gone():
    content = json.loads((SAMPLES / "version_1/calibration_set_size.json").read_text())
    content["guarantee"]["conditions"]["action_space"] = "waypoints"
    gate = Gate(Calibration.parse(content, "old"))
    left = gate.guarantee(Conditions(look="varied"))
    assert left.kind == "none" and left.losses[0].facts["then"] == {"look": "original"} and "gone" in left.statement
    assert gate.guarantee(Conditions()).kind == "episode_coverage"


@pytest.mark.parametrize(("version", "kind"), [(1, "none"), (2, "episode_coverage")])
def test_only_rollouts_of_version_1_mean_the_original_look_by_their_silence(version, kind):
    header = {"format": "askwise.rollouts", "version": version, "conditions": {"action_space": "waypoints"}}
    made = calibrate(in_memory([episode | header for episode in random_episodes(30, awkward=False)]))
    assert Gate(made).guarantee(Conditions(look="varied")).kind == kind


def test_a_version_2_file_that_names_no_world_is_not_taken_for_version_1():
    content = json.loads((SAMPLES / "version_2/calibration_teacher.json").read_text())
    content["guarantee"]["conditions"] |= {"world": None, "look": None}
    assert Gate(Calibration.parse(content, "own loop")).guarantee(Conditions(look="varied")).coverage == 0.8
    resaved = Calibration.parse(content | {"evidence": None}, "version 1, saved again")
    assert resaved.guarantee.conditions.look == "original"


def test_the_result_comes_first_and_each_assumption_has_a_line():
    made = Calibration.load(SAMPLES / "version_2/calibration_certified.json").guarantee
    result, heading, *rest = made.statement.splitlines()
    assert result.startswith("With confidence 0.8") and result.count(". ") == 1 and heading == "This assumes:"
    listed = [line.startswith("- ") for line in rest]
    assert listed.index(False) == len(made.assumptions) and "operator" in codes(made.assumptions)


@pytest.mark.parametrize("loss", [{"code": "unheard_of"}, {"code": "other_error_rate", "facts": {"then": "a tenth"}}])
def test_a_clause_that_cannot_be_worded_is_refused(loss):
    content = json.loads(Calibration.load(OLD_FILES[0]).model_dump_json())
    content["guarantee"]["losses"] = [loss]
    with pytest.raises(InputError, match="not a known code"):
        Calibration.parse(content, "edited")
