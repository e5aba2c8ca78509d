"""`askwise rank` on files as people have them, and on hard cases."""

import csv
import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest
from benchmarks.ranking.arenas import Arena

from askwise.ranking import battles_from_rollouts, read_battles


@pytest.fixture(scope="module")
def rows():
    drawn = Arena(models=11, battles_each=80, score_step=0.5).draw(np.random.default_rng(0))
    return [
        {"model_a": drawn.models[a], "model_b": drawn.models[b], "score_a": 5 + gap, "score_b": 5, "human": human}
        for a, b, gap, human in zip(drawn.a, drawn.b, drawn.gap.tolist(), drawn.human.tolist(), strict=True)
    ]


def save(rows, name="battles.csv", **dialect):
    with Path(name).open("w", newline="") as stream:
        if name.endswith(".jsonl"):
            stream.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            writer = csv.DictWriter(stream, list(rows[0]), **dialect)
            writer.writeheader()
            writer.writerows(rows)
    return name


def without(row, *keys):
    return {key: value for key, value in row.items() if key not in keys}


def small(*battles):
    return save([dict(zip(("model_a", "model_b", "score_a", "score_b", "human"), b, strict=True)) for b in battles])


def outcome(row, a, b, tie):
    return {1: a, 0: b, 0.5: tie}[row["human"]]


def rubrics(row):
    a = {"clarity": row["score_a"] + 1, "accuracy": row["score_a"] - 1, "only_here": 100, "skipped": None}
    return without(row, "score_a", "score_b") | {"scores_a": a, "scores_b": {"accuracy": 4, "clarity": 6, "skipped": 1}}


FORMS = {
    "arena": (lambda r: without(r, "human") | {"winner": outcome(r, "model_a", "model_b", "tie (bothbad)")}, []),
    "letters": (lambda r: r | {"human": outcome(r, "A", "B", "Tie")}, []),
    "names": (lambda r: without(r, "human") | {"winner": outcome(r, r["model_a"], r["model_b"], "both_bad")}, []),
    "flags": (
        lambda r: (
            without(r, "human")
            | {f"winner_{k}": int(k == outcome(r, "model_a", "model_b", "tie")) for k in ("model_a", "model_b", "tie")}
        ),
        [],
    ),
    "zero wins": (lambda r: r | {"human": 1 - r["human"]}, ["--a-wins", 0]),
    "penalties": (lambda r: r | {"score_a": -r["score_a"], "score_b": -5}, ["--lower-is-better"]),
    "rubrics": (rubrics, []),
}


@pytest.mark.parametrize("name", ["other.csv", "other.jsonl"])
@pytest.mark.parametrize("form", FORMS)
def test_every_spelling_gives_the_same_ranking(askwise, rows, form, name):
    change, options = FORMS[form]
    quick = ("--method", "soft", "--resamples", 5, "--json")
    clean = askwise("rank", save(rows), *quick).json()
    assert askwise("rank", save([*map(change, rows)], name, delimiter=";"), *options, *quick).json() == clean


def test_flipped_columns_stop_it(askwise, rows):
    askwise("rank", save([r | {"human": 1 - r["human"]} for r in rows])).refused("human votes", "flipped", "--a-wins 0")
    path = save([r | {"judge_hard": int(r["score_a"] < 5)} for r in rows])
    askwise("rank", path).refused("verdicts", "flipped", "--judge-a-wins")
    assert askwise("rank", path, "--judge-a-wins", 0).code == 0


def test_a_saved_calibration_rates_a_new_model_as_the_full_run_does(askwise, rows):
    full = askwise("rank", save(rows), "--new", "model-004", "--json").json()
    known = [r for r in rows if "model-004" not in r.values()]
    assert askwise("rank", save(known, "known.csv"), "-o", "elo.json").code == 0
    path = save([without(r, "human") for r in rows if r not in known], "new.csv")
    (later,) = askwise("rank", path, "--calibration", "elo.json", "--report", "new.html", "--json").json()["models"]
    (expected,) = (model for model in full["models"] if model["role"] == "new")
    assert later == pytest.approx({key: expected[key] for key in later}) and later["low"] < later["elo"] < later["high"]
    assert "model-004" in Path("new.html").read_text()

    strict = askwise("rank", path, "--calibration", "elo.json", "--alpha", 0.05, "--json")
    assert strict.json()["models"][0]["high"] is None and "needs 19" in strict.err
    askwise("rank", "known.csv", "--calibration", "elo.json").refused("already in the calibration")
    askwise("rank", path, "--calibration", "elo.json", "--method", "hard").refused("--method")
    askwise("rank", small(("x", "y", 1, 2, "")), "--calibration", "elo.json").refused("against an anchor")
    Path("elo.json").write_text(json.dumps(json.loads(Path("elo.json").read_text()) | {"version": 2}))
    askwise("rank", path, "--calibration", "elo.json").refused("version 2")


def test_a_calibration_remembers_the_direction_of_verdicts(askwise, rows):
    votes = [
        without(r, "score_a", "score_b") | {"human": 1 - r["human"], "judge_hard": int(r["score_a"] < 5)} for r in rows
    ]
    assert askwise("rank", save(votes), "--a-wins", 0, "-o", "elo.json", "--json").json()["beta"] is None
    wins = [{"model_a": "new", "model_b": f"model-00{i % 10}", "judge_hard": int(i < 5)} for i in range(80)]
    assert askwise("rank", save(wins), "--calibration", "elo.json", "--json").json()["models"][0]["elo"] > 1600


def test_the_report_and_the_text(askwise, rows):
    named = [
        r | {"model_a": f"<{r['model_a']}$", "model_b": f"<{r['model_b']}$", "length_a": i % 7, "length_b": 3}
        for i, r in enumerate(rows)
    ]
    out = askwise("rank", save(named), "--judge", "<model-001", "--report", "r.html", "--simulated").out
    page = Path("r.html").read_text()
    for phrase in (
        "by auto",
        "approximate",
        "new model family",
        "position bias",
        "length bias",
        "self-pref",
        "Kendall",
        "no person",
    ):
        assert phrase in out and phrase in page
    assert page.count("<img") == 2 and "<model-001" not in page


def test_without_votes(askwise, rows):
    path = save([without(r, "human") for r in rows])
    finished = askwise("rank", path, "--json", "--report", "r.html")
    result = finished.json()
    assert result["method"] == "hard" and result["held_out_mae"] is result["coverage"] is None
    assert all(m["se"] > 0 and m["low"] is None for m in result["models"]) and "9 calibration models" in finished.err
    askwise("rank", path, "--method", "soft").refused("--beta")
    askwise("rank", path, "-o", "elo.json").refused("no votes")
    assert askwise("rank", path, "--beta", 0.5, "--json").json()["method"] == "soft"


@pytest.mark.parametrize("method", ["auto", "hard", "soft", "soft-rescaled"])
@pytest.mark.parametrize(
    ("battles", "phrase"),
    [
        ([(a, b, 9, 1, 1) for a, b in itertools.combinations("pqrstu", 2)] * 3, "undefeated by the judge: p"),
        ([(a, b, 5, 5, 0.5) for a, b in itertools.combinations("pqrstu", 2)], "all ties"),
        ([("p", "q", 2, 1, 1), ("P.", "q", 1, 2, 0)], "'P.' and 'p' are rated as two"),
        ([("p", "p", 1, 2, 0), ("p", "q", 2, 1, 1)], "against itself"),
        ([("base", b, 2 + i, 3, i / 2) for b in "pqrs" for i in range(3)], "there are 4"),
        ([("p", "q", 2, 1, 1), ("q", "r", 2, 1, ""), ("r", "s", 1, 2, 0)], "no votes join r, s"),
        ([("p", "q", 2, 1, 1), ("q", "r", 2, 1, 1), ("p", "r", "", 1, 1)], "missing in 1 of 3"),
    ],
)
def test_degenerate_battles_give_finite_ratings(askwise, battles, phrase, method):
    report = ("--report", "r.html") if method == "auto" else ()
    finished = askwise("rank", small(*battles), "--method", method, "--alpha", 0.1, "--json", *report)
    assert all(math.isfinite(m["elo"]) and math.isfinite(m["se"]) for m in finished.json()["models"])
    assert phrase in finished.err and "encountered" not in finished.err


def test_an_undefeated_newcomer_is_not_called_certain(askwise, rows):
    wins = [{"model_a": "new", "model_b": f"model-00{i % 10}", "score_a": 9, "score_b": 1} for i in range(60)]
    models = askwise("rank", save(rows + wins), "--method", "hard", "--json").json()["models"]
    assert models[0]["model"] == "new" and models[0]["se"] > 3 * models[1]["se"]


@pytest.mark.parametrize(
    ("battles", "phrases"),
    [
        ([("p", "q", 2, 1, 1), ("r", "s", 2, 1, 1)], ["disconnected", "(p, q), (r, s)"]),
        ([("p", "p", 2, 1, 1)], ["two different models"]),
        ([("p", "q", 2, 1, 1), ("p", "q", 2, 1, 2)], ["line 3", "'human'", "not a vote"]),
        ([("p", "q", "inf", 1, 1)], ["line 2", "infinite"]),
        ([("p", "q", "good", 1, 1)], ["line 2", "not a number"]),
        ([("p", "q", '{"a": "fine"}', '{"a": 1}', 1)], ["line 2", "rubric"]),
        ([("p", "", 2, 1, 1)], ["line 2", "empty"]),
    ],
)
def test_bad_battles(askwise, battles, phrases):
    askwise("rank", small(*battles)).refused("battles.csv", *phrases)


def test_bad_options(askwise, rows):
    path = save(rows)
    askwise("rank", path, "--alpha", 90).refused("0.1")
    askwise("rank", path, "--new", "nobody").refused("no model 'nobody'")
    askwise("rank", path, "-o", path).refused("also read")
    askwise("rank", path, "--metric", "spl").refused("rollouts")
    askwise("rank", save([{"name": "p", "score": 1}], "odd.csv")).refused("no column 'model_a'", "per-item scores need")
    askwise("rank", path, path).refused("list it once")
    askwise("rank", small(("p", "q", 2, 1, 1)), "--exact").refused("too few")
    askwise("rank", save([without(r, "score_a", "score_b") for r in rows])).refused("nothing from a judge")


def test_per_item_scores(askwise):
    header = ("task", "system", "item", "score", "human")
    scores = [("x", "p", 1, 3, 9), ("x", "q", 1, 1, 7), ("x", "r", 1, 3, 8), ("y", "q", 1, 5, 2), ("y", "p", 1, 4, 2)]
    rows = [dict(zip(header, score, strict=True)) for score in scores]
    battles = read_battles(save(rows), item=["task", "item"])
    pairs = [battles.models[a] + battles.models[b] for a, b in zip(battles.a, battles.b, strict=True)]
    assert pairs == ["pq", "pr", "qr", "qp"] and battles.item.tolist() == [0, 0, 0, 1]
    assert battles.gap.tolist() == [2, 0, -2, 1] and battles.human.tolist() == [1, 1, 0, 0.5]
    assert "--item item,task" in askwise("rank", "battles.csv").err
    errors = save([r | {"human": -r["human"]} for r in rows])
    assert read_battles(errors, item=["task", "item"], human_lower_is_better=True).human.tolist() == [1, 1, 0, 0.5]
    askwise("rank", save([without(r, "task") for r in rows])).refused("line 5", "already has this item, on line 3")


def rollouts(name, errors, instruction="go"):
    lines = [
        {"episode": i, "instruction": instruction, "steps": [], "metrics": {"nav_error": error, "spl": 1 / (1 + error)}}
        for i, error in enumerate(errors)
    ]
    return save(lines, f"{name}.jsonl")


def test_battles_from_rollouts_with_peoples_votes(askwise):
    paths = [rollouts("near", [0, 1, 5]), rollouts("far", [4, 3, 2])]
    Path("votes.csv").write_text("model_a,model_b,episode,winner\nfar,near,0,b\nnear,far,2,b\nfar,near,2,tie\n")
    battles = battles_from_rollouts(paths, "nav_error", votes="votes.csv")
    assert battles.gap.tolist() == [4, 2, -3] and not battles.simulated_votes
    np.testing.assert_equal(battles.human, [1, np.nan, 0.25])
    askwise("rank", *paths).refused("near.jsonl, line 1", "no metric 'ndtw'", "nav_error, spl")
    askwise("rank", paths[0]).refused("at least two")
    askwise("rank", *paths, "--metric", "spl", "--simulate-votes", "spl").refused("both the judge and the reference")
    askwise("rank", paths[0], rollouts("lost", [1], "stay"), "--metric", "spl").refused("same episodes")
    askwise("rank", paths[0], rollouts("odd", [1]), "--metric", "spl", "--votes", "votes.csv").refused("line 2")
    assert "2 of 3 episodes" in askwise("rank", paths[0], "odd.jsonl", "--metric", "spl").err


def test_checkpoints_of_the_follower(askwise, tmp_path):
    pytest.importorskip("torch")
    from benchmarks.ranking.checkpoints import record_checkpoints

    paths = record_checkpoints(tmp_path, houses=6, epochs=3, test_houses=3)
    assert len({path.read_bytes() for path in paths}) == 3
    result = askwise("rank", *paths, "--simulate-votes", "spl", "--json").json()
    assert sorted(model["model"] for model in result["models"]) == ["epoch-01", "epoch-02", "epoch-03"]
    assert result["simulated_votes"] and "no person voted" in result["cautions"][0]
    assert "or for the checkpoints of one training run" in result["cautions"][1]
