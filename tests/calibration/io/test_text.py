"""Users' text stays text, and one name has one spelling."""

import base64
import csv
import json
import os
import re
import shutil
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from askwise import Calibration, InputError, read_rollouts
from askwise.io.report import Report
from askwise.io.tables import read_table
from askwise_policies.bundles.manifest import TokenizerSpec
from askwise_policies.bundles.tokenizer import load_tokenizer
from askwise_sim.worlds.graph.panoramas import read_features
from samples import random_episodes, write_lines

SAMPLES = Path(__file__).parents[2] / "compatibility" / "version_1"
HOSTILE = "<script>x</script> $\\frac{$ --> \x1b[2J \u202e \u53f0\u6240"
SHOWN = "<script>x</script> $\\frac{$ --> \\x1b[2J \\u202e \u53f0\u6240"


def test_reports_and_their_plots(tmp_path):
    report = Report(HOSTILE)
    for add in (report.heading, report.paragraph, report.warning):
        add(HOSTILE)
    report.table([HOSTILE], [[HOSTILE]])
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        with report.figure(HOSTILE) as figure:
            figure.subplots().set_xlabel(HOSTILE)
    report.save(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page and "\x1b" not in page and page.count("&lt;script&gt;") == 9
    plot = ElementTree.fromstring(base64.b64decode(re.search(r'base64,([^"]+)', page)[1]))
    assert SHOWN in plot.itertext()


def test_the_terminal(askwise):
    episodes = [episode | {"scene": HOSTILE + "\nforged line"} for episode in random_episodes(12)]
    made = json.loads((SAMPLES / "calibration_set_size.json").read_text())
    made["guarantee"]["statement"] = HOSTILE
    Path("c.json").write_text(json.dumps(made))
    shown = askwise("evaluate", "c.json", write_lines(Path("r.jsonl"), episodes))
    assert f"{SHOWN}\\nforged line" in shown.out and "\x1b" not in shown.out + shown.err
    assert list(askwise("evaluate", "c.json", "r.jsonl", "--json").json()["scenes"]) == [episodes[0]["scene"]]
    Path("t.csv").write_text(f"{HOSTILE},{'x' * 10**5}\n1,2\n")
    refused = askwise("threshold", "t.csv", "--cost-fp", 1, "--cost-fn", 1)
    assert refused.code == 2 and SHOWN in refused.err and len(refused.err) < 5000


def test_exported_tables_hold_no_formula(askwise):
    notes = ["=1+1", "+SUM(A1)", "-2+3", "@A1", "a;=1+1", "a\r=1+1", "-1,5", "-5%", "no\xa0break"]
    with Path("t.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([["=note", "x", "z", "side"], *([note, 1, -4, -1] for note in notes)])
    assert askwise("concepts", "predict", SAMPLES / "concepts", "t.csv", "-o", "out.csv").code == 0
    with Path("out.csv").open(newline="") as stream:
        rows = list(csv.reader(stream))
    assert [row[0] for row in rows] == ["'=note", *(f"'{note}" for note in notes[:4]), *notes[4:]]
    assert rows[1][1:5] == ["1", "-4", "-1", "-2.0"] and '"a;=1+1"' in Path("out.csv").read_text()


def test_names_that_look_alike_are_one(tmp_path):
    routes = [7, 7.0, "7", "caf\xe9 1", "cafe\u0301\xa01"]
    episodes = [episode | {"route": route} for episode, route in zip(random_episodes(5), routes, strict=True)]
    assert read_rollouts(write_lines(tmp_path / "r.jsonl", episodes)).route_numbers().tolist() == [0, 0, 0, 1, 1]
    assert read_table(tmp_path / "r.jsonl", ["route"]).texts("route") == ["7"] * 3 + ["caf\xe9 1"] * 2
    (tmp_path / "vocabulary.txt").write_text("<pad> \r\n<unk>\r\ncaf\xe9 \r\n")
    assert load_tokenizer(tmp_path, TokenizerSpec()).instruction("Cafe\u0301")[:2].tolist() == [2, 0]


def test_a_scenes_name_may_hold_an_underscore(tmp_path):
    np.savez(tmp_path / "f.npz", my_lab_v_1=np.ones((4, 2)))
    assert list(read_features(tmp_path / "f.npz", {"my_lab"})) == [("my_lab", "v_1")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("```json\n{}\n```", "Markdown fence"),
        ('{"a": 1 // why\n}', "a comment"),
        ('{"a": [1, 2,\n]}', "comma with nothing after"),
        ("{'a': 1}", "as Python prints it"),
        ('{"alpha": 0.1, "alpha": 0.2}', "'alpha' twice"),
        ('{"a": "\\ud83d"}', "half of a character"),
    ],
)
def test_slips_in_json_are_named(tmp_path, text, message):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Calibration.load(tmp_path / "c.json")


def test_a_journal_that_went_through_another_tool(tmp_path):
    """With sorted keys, and whole numbers as 1.0."""
    lines = (SAMPLES / "journal" / "steps-1.jsonl").read_text().splitlines()
    entries = [dict(sorted(json.loads(line, parse_int=float).items())) for line in lines]
    assert read_rollouts(write_lines(tmp_path / "steps.jsonl", entries)).lengths.tolist() == [2]


def test_a_pipe_is_not_read_from_its_middle(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="is a pipe"):
        read_rollouts(tmp_path / "pipe")


def test_a_file_name_that_is_not_utf_8(askwise):
    name = shutil.copy(SAMPLES / "rollouts.jsonl", os.fsdecode(b"caf\xe9.jsonl"))
    write_lines(Path(name), random_episodes(30))
    assert askwise("threshold", name, "--cost-fp", 1, "--cost-fn", 1, "-o", "t.json", "--report", "r.html").code == 0
