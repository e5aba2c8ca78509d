"""Made-up battles in the layouts that other tools publish. In each, maple takes 3 of 4 points from birch."""

import json
import math
from pathlib import Path

import pandas as pd
import pytest

WINS = [True, True, False, True] * 10
GAP = 400 * math.log10(3)
PAIR = {"model_a": "maple", "model_b": "birch"}


def side(wins, first, second):
    return first if wins else second


def mt_bench_pair(number, wins):
    games = (
        side(wins, ("model_1",) * 2, ("model_2",) * 2)
        if number > 3
        else ("model_1", ("model_1", "model_2")[number % 2])
    )
    return {
        "model_1": "maple",
        "model_2": "birch",
        "g1_winner": games[0],
        "g2_winner": games[1],
        "judge": ["gpt", "v2"],
    }


LAYOUTS = {
    "arena": lambda n, wins: PAIR | {"question_id": n, "winner": side(wins, "model_a", "model_b"), "judge": "user_1"},
    "arena flags": lambda n, wins: PAIR | {"winner_model_a": int(wins), "winner_model_b": 1 - wins, "winner_tie": 0},
    "mt-bench votes": lambda n, wins: PAIR | {"turn": 1, "winner": side(n % 2, "model_a", "tie (inconsistent)")},
    "mt-bench pairs": mt_bench_pair,
    "evalica": lambda n, wins: {"left": "birch", "right": "maple", "winner": side(wins, "right", "left")},
    "evalica's enum": lambda n, wins: {"left": "maple", "right": "birch", "winner": side(wins, "Winner.X", "Winner.Y")},
    "alpaca-eval": lambda n, wins: {
        "instruction": f"Question {n}?",
        "output_1": "Short.",
        "generator_1": "birch",
        "output_2": "A longer answer.",
        "generator_2": "maple",
        "annotator": "gpt",
        "preference": side(n % 2, 2.0, (0, 1.5)[n % 4 // 2]),
    },
}


def gap(finished):
    elos = {row["model"]: row["elo"] for row in finished.json()["models"]}
    return pytest.approx(elos["maple"] - elos["birch"], abs=1)


def save(rows, name="battles.json"):
    Path(name).write_text(json.dumps(rows))
    return name


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(askwise, layout):
    frame = pd.DataFrame([LAYOUTS[layout](number, wins) for number, wins in enumerate(WINS)])
    frame.to_csv("b.csv"), frame.to_parquet("b.parquet"), frame.to_json("b.json")
    for name in ("b.csv", "b.parquet", "b.json"):
        assert gap(askwise("rank", name, "--resamples", 2, "--json")) == GAP


def test_options_name_the_columns_and_the_missing_values(askwise):
    rows = [{"First one": "maple", "other": "birch", "pick": side(wins, "A", "B"), "winner": "?"} for wins in WINS]
    path = save([*rows, rows[0] | {"pick": "timeout"}])
    askwise("rank", path).refused("--column model_a=NAME")
    named = ("--column", "model_a=first one", "--column", "model_b=other", "--column", "judge_winner=pick")
    askwise("rank", path, *named).refused("--missing='?'")
    assert gap(askwise("rank", path, *named, "--missing", "timeout", "--missing", "?", "--json")) == GAP
    askwise("rank", path, "--column", "modle=x").refused("cannot name 'modle'")
    askwise("rank", path, "--column", "model_a=absent").refused("no column 'absent'")


def test_whole_weights_count_battles_and_others_are_warned_of(askwise):
    def rank(*weights):
        rows = [PAIR | {"judge_winner": winner, "weight": n} for winner, n in zip("aba", weights, strict=True)]
        return askwise("rank", save(rows), "--json")

    counted = rank(70, 25, 5)
    assert gap(counted) == GAP and counted.json()["battles"] == 100 and "count of battles" in counted.err
    assert "'weight' is not used" in rank(0.7, 0.25, 0.05).err and "weight" not in rank(1, 1, 1).err


@pytest.mark.parametrize("code", [-1, -1.0, 999])
def test_a_judges_failure_code(askwise, code):
    scores = [(side(wins, 9, 2), 6) for wins in WINS] + [(code, 6)] * 50
    items = [
        {"question_id": n, "model": model, "score": score}
        for n, pair in enumerate(scores)
        for model, score in zip(("maple", "birch"), pair, strict=True)
    ]
    for path in (save(items), save([PAIR | {"score_a": a, "score_b": b} for a, b in scores], "pairs.json")):
        assert "in 50 of 180 places" in (said := askwise("rank", path).err) and f"--missing={code:g}" in said
        assert gap(askwise("rank", path, f"--missing={code:g}", "--json")) == GAP
