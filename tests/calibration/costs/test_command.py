import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from askwise import Calibration, Gate, InputError, read_rollouts
from askwise.costs import rollout_cases
from samples import in_memory, random_episodes, write_lines

COSTS = ("--cost-fp", 1, "--cost-fn", 5)
# At 0.3 it makes 4 false positives and 1 false negative; at 0.7, 1 and 3.
ROWS = [(0.7, 1)] * 4 + [(0.7, 0)] + [(0.3, 1)] * 2 + [(0.3, 0)] * 3 + [(0.1, 1)] + [(0.1, 0)] * 9


def table(rows=ROWS, header="score,label", name="t.csv"):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return name


def test_the_worked_example(askwise):
    result = askwise("threshold", table(), *COSTS, "--compare", "strict=0.7", "--json").json()
    assert [result[key] for key in ("threshold", "fp", "fn", "cost", "optimistic")] == [0.3, 4, 1, 9, True]
    compared = {other["name"]: other["validation"]["cost"] for other in result["compared"]}
    assert compared == {"strict": 16, "0.5": 16, "always": 13, "never": 35}
    assert "validation (optimistic)" in askwise("threshold", "t.csv", *COSTS).out
    counted = askwise("threshold", *COSTS, "--counts", "a=4,1", "--counts", "b=1,3", "--json").json()
    assert [row["cost"] for row in counted["compared"]] == [9, 16] and counted["cheapest"] == "a"
    rare = ("--counts", "a=4,1,6,9", "--counts", "b=1,3,4,12", "--prevalence", 0.01)
    assert "Cheapest per case: b" in askwise("threshold", *COSTS, *rare).out


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (("Free", "obstacle"), ("--positive", "OBSTACLE")),
        (("free", "obstacle"), ("--negative", "free")),
        ((-1, 1), ("--positive", "1.0")),
        (("TRUE", "FALSE"), ("--positive", 0)),
    ],
)
def test_direction_and_positive_class(askwise, names, options):
    table([(-score, names[label]) for score, label in ROWS], "Range,truth")
    columns = ("--score", "range", "--label", "truth", "--direction", "lower")
    result = askwise("threshold", "t.csv", *COSTS, *columns, *options, "--json").json()
    assert (result["threshold"], result["cost"]) == (-0.3, 9)


def test_a_time_split_with_its_file_and_report(askwise):
    later = [(score, 1 - label, "2025-02-01") for score, label in ROWS]
    table(later + [(*row, "2025-01-31") for row in ROWS], "score,label,day")
    outputs = ("-o", "t.json", "--report", "r.html", "--json")
    result = askwise("threshold", "t.csv", *COSTS, "--time", "day", "--population", 200, *outputs).json()
    assert [result[key] for key in ("threshold", "fp", "fn", "cost", "optimistic")] == [0.3, 6, 9, 51, False]
    assert result["population_cost"] == pytest.approx(510)
    saved, page = json.loads(Path("t.json").read_text()), Path("r.html").read_text()
    assert (saved["split"]["kind"], saved["validation"]["cost"], saved["test"]["cases"]) == ("time", 9, 20)
    assert page.count("<img") == 3
    assert all(phrase in page for phrase in ("leaves out", "voids them", "optimistic", "too few positives"))


@pytest.mark.parametrize(
    ("rows", "options", "phrase"),
    [
        (ROWS[:4], (), "t.csv: has one class only"),
        ([*ROWS, ("", 1)], (), "line 22, column 'score': the number is missing"),
        ([*ROWS, ("nan", 1)], (), "line 22, column 'score': the score is missing"),
        ([*ROWS, (0.5, "")], (), "line 22, column 'label': the label is missing"),
        ([*ROWS, (0.5, "NaN")], ("--positive", 1), "the label is missing"),
        ([*ROWS, (0.5, 2)], (), "unknown label '2'"),
        ([*ROWS, (0.5, "maybe")], ("--positive", 1), "unknown label 'maybe'"),
        (ROWS, ("--positive", "wall"), "no row has the positive label wall"),
        (ROWS, ("--score", "p"), "no column 'p'"),
        (ROWS, ("--cost-fn", -5), "is negative"),
        (ROWS, ("--prevalence", 5), "prevalence must be"),
        (ROWS, ("--population", 0), "population must be"),
        (ROWS, ("--split", "group"), "--group"),
        (ROWS, ("--split", "time"), "the test part of t.csv: has one class only"),
        (ROWS, ("--test", "t.csv"), "the very cases"),
        (ROWS, ("--test", "t.csv", "--split", "random"), "not both"),
        (ROWS, ("--compare", "0,5"), "decimal point"),
        (ROWS, ("--counts", "4,1"), "takes no table"),
        (ROWS, ("-o", "t.csv"), "Choose another name"),
    ],
)
def test_faults(askwise, rows, options, phrase):
    askwise("threshold", table(rows), *COSTS, *options).refused(phrase)


def test_counts_that_cannot_be_costed(askwise):
    askwise("threshold", *COSTS, "--counts", "4,1", "--prevalence", 0.1).refused("all of FP,FN,TP,TN")
    askwise("threshold", *COSTS, "--counts", "4,-1").refused("whole numbers")


def test_rollouts_give_an_ask_rule_that_the_gate_follows(askwise):
    write_lines(Path("seen.jsonl"), random_episodes(150, per_route=3))
    episodes = random_episodes(100, seed=1)
    write_lines(Path("new.jsonl"), episodes)
    askwise("calibrate", "seen.jsonl", "-o", "encp.json")
    files = ("--test", "new.jsonl", "--calibration", "encp.json", "--save-calibration", "cost.json")
    result = askwise("threshold", "seen.jsonl", *COSTS, *files, "--json").json()
    encp = next(other for other in result["compared"] if other["name"].startswith("ENCP"))
    assert result["validation"]["groups"] == 50
    for name, figures in (("cost.json", result), ("encp.json", encp["test"])):
        gate, outcomes = Gate.load(name), []
        for episode in episodes:
            run = gate.episode()
            for step in episode["steps"]:
                decision = run.decide(step["logits"])
                if step["teacher"] is not None:
                    outcomes.append((decision.ask, decision.best not in np.atleast_1d(step["teacher"])))
        assert (figures["fp"], figures["fn"]) == (outcomes.count((True, False)), outcomes.count((False, True)))


def test_rollouts_as_a_table(askwise):
    steps = [(0.9, 1), (0.8, 1), (0.6, 0), (0.55, 0)]
    rows = [row for n, (p, right) in enumerate(steps) for row in ((n, 0, p, right), (n, 0, 1 - p, 1 - right))]
    result = askwise("threshold", table(rows, "episode,step,prob,teacher"), *COSTS, "--json").json()
    assert (result["threshold"], result["cost"]) == (pytest.approx(0.4), 0)


@pytest.mark.parametrize("kind", ["random", "time"])
def test_no_split_separates_a_route(kind):
    episodes = random_episodes(90, per_route=3)
    validation, test = rollout_cases(in_memory(episodes[::2] + episodes[1::2])).split(kind, 0.3, 0)
    assert not validation.present_groups() & test.present_groups()


def test_labels_from_asks_alone_are_refused(tmp_path):
    rollouts = read_rollouts(write_lines(tmp_path / "r.jsonl", random_episodes(20)))
    biased = replace(rollouts, label_bias="only the asks are labelled")
    with pytest.raises(InputError, match="only the asks"):
        rollout_cases(biased)
    assert rollout_cases(replace(biased, audited=np.arange(20) < 5)).present_groups() == {f"0-{n}" for n in range(5)}


@pytest.mark.parametrize(
    ("conditions", "before", "after"),
    [
        ({"driver": "policy"}, "partial_coverage", "partial_coverage"),
        ({"driver": "teacher"}, "assisted_success", "partial_coverage"),
        ({"driver": "assisted", "ask_rule": {"kind": "confidence", "doubt": 0.7}}, "assisted_coverage", "none"),
    ],
)
def test_the_new_rule_inherits_no_guarantee_from_the_old(askwise, conditions, before, after):
    write_lines(Path("r.jsonl"), [one | {"conditions": conditions} for one in random_episodes(100, awkward=False)])
    askwise("calibrate", "r.jsonl", "-o", "old.json")
    askwise("threshold", "r.jsonl", *COSTS, "--calibration", "old.json", "--save-calibration", "new.json")
    gates = Gate.load("old.json"), Gate.load("new.json")
    assert [gate.guarantee(gate.conditions()).kind for gate in gates] == [before, after]
    assert Calibration.load("new.json").guarantee.kind == ("none" if after == "none" else "episode_coverage")


def test_the_new_rule_drops_a_certificate(askwise):
    askwise("certify", "--houses", 6, "--success", 0.5, "--families", "confidence", "-o", "old.json")
    askwise("rollout", "--houses", 4, "-o", "r.jsonl")
    askwise("threshold", "r.jsonl", *COSTS, "--calibration", "old.json", "--save-calibration", "new.json")
    old, new = Gate.load("old.json"), Gate.load("new.json")
    assert old.calibration.certificate and old.guarantee(old.conditions()).kind == "certified_success"
    assert new.calibration.certificate is None and new.guarantee(new.conditions()).kind == "none"
    assert "succeeds" not in Path("new.json").read_text()
    assert new.calibration.threshold == old.calibration.threshold


def test_another_models_calibration_is_refused(askwise):
    for name in "ab":
        write_lines(Path(f"{name}.jsonl"), [one | {"conditions": {"policy": name}} for one in random_episodes(30)])
    askwise("calibrate", "a.jsonl", "-o", "a.json")
    askwise("threshold", "b.jsonl", *COSTS, "--calibration", "a.json").refused("another model")
    askwise("threshold", "b.jsonl", *COSTS, "--test", "a.jsonl").refused("another policy")
