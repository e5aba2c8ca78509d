"""Expressions, and saved models at work. Nothing here trains."""

import csv
import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from askwise import InputError
from askwise.concepts import ConceptModel
from askwise.concepts.explainer import Case, Explainer
from askwise.concepts.expressions import ARITHMETIC, FUNCTIONS, OPERATORS, apply, concept, constant
from askwise.concepts.simplifying import simplify
from askwise.io import limits
from concept_models import A, B, by_hand

POINTS = {"a": np.array([0.3, 0.8, 1.7]), "b": np.array([1.1, 0.45, 0.7])}
TREES = st.recursive(
    st.sampled_from([A, B, *map(constant, (-2, -1, 0.5, 1, 3))]),
    lambda inner: (
        st.builds(apply, st.sampled_from(list(ARITHMETIC)), inner, inner)
        | st.builds(apply, st.sampled_from(FUNCTIONS), inner)
    ),
    max_leaves=5,
)


def tame(tree):
    return all((np.abs(node.evaluate(POINTS)) < 1e3).all() for node in tree.nodes())


@settings(max_examples=80)
@given(TREES.filter(tame))
def test_sympy_reads_the_text_as_the_tree_computes(tree):
    parsed = sympy.sympify(tree.text(17))
    expected = [float(parsed.subs({"a": a, "b": b})) for a, b in zip(*POINTS.values(), strict=True)]
    assert tree.evaluate(POINTS) == pytest.approx(expected, abs=1e-6)


@settings(max_examples=80)
@given(TREES.filter(tame), st.sets(st.sampled_from(OPERATORS)))
def test_simplifying_keeps_the_value_and_the_operators(tree, more):
    simpler = simplify(tree, allowed := tree.operators | more)
    assert simpler.operators <= allowed and simpler.complexity <= tree.complexity
    assert simpler.evaluate(POINTS) == pytest.approx(tree.evaluate(POINTS), abs=1e-6)


def test_what_simplifying_gives():
    def times(weight, term):
        return apply("mul", constant(weight), term)

    padded = apply("add", times(2, times(4, apply("sin", times(1, A)))), times(0, B), constant(4), constant(6))
    assert str(simplify(padded, ["add", "mul", "sin"])) == "8*sin(a) + 10"
    assert simplify(padded, ["add", "mul", "sin"]).complexity == 6
    assert simplify(padded, ["add", "mul"]) is None
    assert str(simplify(apply("square", A), ["mul"])) == "a*a"
    assert simplify(apply("sub", A, B), ["add", "mul"]).operators == {"add", "mul"}
    assert str(apply("add", concept("2nd leg"), concept("lambda"))) == "_2nd_leg + lambda_"


@pytest.mark.parametrize(
    "tree, fault",
    [
        (apply("div", constant(1), apply("div", A, B)), "division by zero in a/b"),
        (apply("tanh", apply("exp", A)), "overflow in exp(a)"),
        (apply("log", B), "outside the domain in log(b)"),
    ],
)
def test_a_fault_at_any_step_gives_an_invalid_result(tree, fault):
    found = by_hand(second=[tree]).predict([[500, 0, 1], [1, 1, 1], [math.nan, 1, 1]])
    assert found.valid.tolist() == np.isfinite(found.values).tolist() == [False, True, False]
    assert fault in found.faults[0] and "not finite" in found.faults[2] and found.experts.tolist() == [1, 1, -1]


def test_class_probabilities():
    two = by_hand(classes=("no", "yes")).predict([[1, -3, -1], [1, 0, 1]])
    assert two.scores[0] == pytest.approx(1 / (1 + math.e)) and two.values[0] == 0
    assert np.isnan([two.scores[1], two.values[1]]).all()
    logits = [A, B, constant(0)]
    three = by_hand(logits, logits, ("p", "q", "r")).predict([[0, math.log(2), 1]])
    assert three.probabilities[0] == pytest.approx([0.25, 0.5, 0.25]) and three.values[0] == 1


@pytest.fixture
def saved(askwise):
    by_hand().save("model")
    Path("rows.csv").write_text("x;z;side;b\n1,5;2;-1;\n1,5;2;1;6\n1,5;0;1;\n")
    return Path("model")


def test_show_and_predict_with_interventions(askwise, saved):
    shown = askwise("concepts", "show", saved, "--json").json()
    assert (shown["expressions"], shown["complexity"]) == (["a + b", "a/b"], 6)
    assert "Expert 1: 75.0% of the training rows, complexity 3\n  y = a/b" in askwise("concepts", "show", saved).out

    def predict(*more):
        return askwise("concepts", "predict", saved, "rows.csv", *more)

    plain = predict("--json")
    assert (plain.json()["predictions"], plain.json()["experts"]) == ([5, 1.5, None], [0, 1, 1])
    assert "line 4: division by zero" in plain.err and "division by zero" in predict().out
    assert predict("--set", "b=3", "--json").json()["predictions"] == [6, 1, 1]
    assert predict("--correct", "b", "--json").json()["predictions"] == [5, 0.5, None]
    assert predict("-o", "out.csv").code == 0
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [(row["x"], row["prediction"]) for row in rows] == [("1,5", "5.0"), ("1,5", "1.5"), ("1,5", "")]
    Path("indexed.csv").write_text(
        "\n".join(f"{i};{row}" for i, row in zip(("", 7, 8, 9), Path("rows.csv").read_text().splitlines(), strict=True))
    )
    assert askwise("concepts", "predict", saved, "indexed.csv", "-o", "out.csv").code == 0
    assert [row[""] for row in csv.DictReader(Path("out.csv").read_text().splitlines())] == ["7", "8", "9"]
    predict("-o", "out.xlsx").refused("written as CSV")
    predict("--set", "c=1").refused("no concept 'c'", "a, b")
    predict("--set", "b=nan").refused("--set cannot read")
    predict("--correct", "a").refused("no column 'a'")
    predict("-o", "rows.csv").refused("also read")
    Path("rows.csv").write_text("x,z\n1,2\n")
    predict().refused("rows.csv", "no column 'side'")


def nested(depth):
    tree = {"op": "concept", "name": "a"}
    for _ in range(depth - 1):
        tree = {"op": "sin", "args": [tree]}
    return tree


@pytest.mark.parametrize(
    "tree, phrase",
    [
        ({"op": "print", "args": [nested(1)]}, "unknown operator 'print'"),
        ({"op": "concept", "name": "a + 1"}, "not one of the concepts"),
        ({"op": "div", "args": [nested(1)]}, "takes 2 arguments"),
        ({"op": "constant", "value": math.inf}, "finite"),
        ("a + b", "expressions"),
        (nested(51), "more than 50 deep"),
        ({"op": "add", "args": [nested(1)] * 100}, "more than 100 nodes"),
        ({"op": "concept", "name": "a" * 2**20}, "larger than 1 MiB"),
    ],
)
def test_a_damaged_expression_is_refused(askwise, saved, monkeypatch, tree, phrase):
    monkeypatch.setattr(limits, "MAX_EXPRESSION_NODES", 100)
    monkeypatch.setattr(limits, "MAX_EXPRESSION_BYTES", 2**20)
    content = json.loads((saved / "model.json").read_text())
    for given_tree in (nested(50), tree):
        assert ConceptModel.load(saved).predict([[1, 1, -1]]).valid.all()
        content["experts"][0]["expressions"] = [given_tree]
        (saved / "model.json").write_text(json.dumps(content))
    askwise("concepts", "show", saved).refused("model.json", phrase)


def test_another_network_or_version_is_refused(askwise, saved):
    (saved / "network.onnx").write_bytes(b"other")
    askwise("concepts", "show", saved).refused("network.onnx", "not the network")
    (saved / "model.json").write_text('{"format": "askwise.concepts", "version": 2}')
    askwise("concepts", "show", saved).refused("version 2", "Upgrade")


def test_it_runs_without_the_training_libraries(saved):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'pyoperon', 'sympy', 'sklearn', 'onnx']));"
        "from askwise_cli.main import main; main(['concepts', 'predict', 'model', 'rows.csv', '--json'])"
    )
    assert json.loads(subprocess.check_output([sys.executable, "-c", script]))["predictions"] == [5, 1.5, None]


def test_the_explainer_corrects_recent_cases():
    book = Explainer(by_hand(), size=2)
    assert book.explain(Case("old"), [1, 4, 1]).result == 0.5
    assert book.explain(Case("new", "request"), [1, 9, 2, 1], ["side", "extra", "z", "x"]).result == 1
    corrected = book.correct("request", ["a"], [6])
    assert (corrected.id, corrected.result, corrected.uncorrected, corrected.revision) == ("new", 3, 1, 1)
    assert book.correct("old", ["b"], [1]).result == 2 and book.correct("", [], []).result == 1
    for names, values in ((["a"], []), (["a", "a"], [1, 2]), (["a"], [math.nan]), (["c"], [1])):
        with pytest.raises(InputError):
            book.correct("new", names, values)
    assert "'side' is missing" in book.explain(Case("bad"), [1, 2], ["x", "z"]).message
    for key, phrase in (("old", "no case"), ("bad", "no concepts")):
        with pytest.raises(InputError, match=phrase):
            book.correct(key, [], [])
