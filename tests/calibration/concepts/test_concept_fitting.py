"""Small seeded fits, on tasks whose formulas are known."""

import importlib.util
import os
from pathlib import Path

import numpy as np
import pytest
import sympy
import torch
from benchmarks.concepts import tasks

from askwise import AskwiseWarning
from askwise.concepts import ConceptData, ConceptModel, adapt_concepts, fit_concepts
from askwise.concepts.predicting import write_csv
from concept_models import by_hand

symbolic = pytest.mark.skipif(
    not os.environ.get("CI") and not importlib.util.find_spec("pyoperon"), reason="needs pyoperon, and so NumPy 2"
)


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


def table(path, **columns):
    write_csv(path, {name: np.asarray(values).tolist() for name, values in columns.items()})


def same(found, truths):
    return {sympy.nsimplify(text, tolerance=0.01, rational=True) for text in found} == set(map(sympy.sympify, truths))


@symbolic
def test_the_pendulum_from_images():
    task = tasks.pendulum(0, rows=500)
    model = fit_concepts(task.train, **task.settings, encoder=task.encoder(), steps=200)
    assert same(model.expressions, ["8*sin(theta) + 10"])
    assert model.error(task.test, corrected=1) < 0.01 < model.error(task.test) < 0.5


@symbolic
def test_four_experts_find_the_drawn_operators():
    rng = np.random.default_rng(0)
    labels = np.arange(900) % 9 + 1
    task = tasks.arithmetic(0, rng.random((10, 8, 8)).round()[labels] * rng.uniform(0.8, 1, (900, 8, 8)), labels, 1200)
    model = fit_concepts(task.train, **task.settings, encoder=task.encoder(), steps=600, effort=0.2)
    assert same(model.expressions, task.truths) and model.error(task.test, corrected=1) < 0.1


@symbolic
def test_adapting_changes_the_formulas_and_not_the_network(askwise):
    a, b = np.random.default_rng(0).uniform(-3, 3, (2, 200))
    table("t.csv", a=a, b=b, y=2 * np.sin(a) + b)
    fit = ("concepts", "fit", "t.csv", "--concepts", "a,b", "--target", "y", "--experts", 1, "--steps", 30)
    first = askwise(
        *fit, "--form", "symbolic", "--operators", "add,mul", "--effort", 0.03, "-o", "one", "--json"
    ).json()
    [tree] = ConceptModel.load("one").description.experts[0].expressions
    assert tree.operators <= {"add", "mul"} and first["training_error"] > 0.01
    second = askwise("concepts", "adapt", "one", "t.csv", "--operators", "add,mul,sin", "-o", "two", "--json").json()
    assert same(second["expressions"], ["2*sin(a) + b"]) and second["complexity"] == 6
    assert Path("one/network.onnx").read_bytes() == Path("two/network.onnx").read_bytes()
    askwise("concepts", "adapt", "one", "t.csv", "--operators", "add", "-o", "one").refused("also read")


@symbolic
def test_a_symbolic_classifier_learns_what_no_line_separates():
    points = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    data = ConceptData(points, points, points.prod(axis=1) > 0, ("a", "b"), "y", ("no", "yes"), ("a", "b"))
    train, test = data.split(0.3)
    curved = fit_concepts(train, 1, "symbolic", ["add", "mul"], steps=150, effort=0.05)
    straight = fit_concepts(train, 1, steps=60)
    assert curved.error(test) < 0.1 and straight.error(test) > 0.3
    assert adapt_concepts(straight, train, ["mul"], effort=0.05).error(test) < 0.1


def test_a_sweep_suggests_two_lines_for_a_kink(askwise):
    a, b = np.random.default_rng(0).uniform(-2, 2, (2, 400))
    table("t.csv", a=a, b=b, y=np.where(a > 0, 3 * a + 1, 1 - 2 * a))
    columns = ("t.csv", "--concepts", "a,b", "--target", "y", "--form", "linear", "--steps", 250)
    found = askwise(
        "concepts", "sweep", *columns, "--experts", "1,2,3", "--report", "r.html", "-o", "m", "--json"
    ).json()
    assert found["suggested_experts"] == 2 and same(found["expressions"], ["3*a + 1", "1 - 2*a"])
    assert found["trials"][1]["error"] < 0.05 * found["trials"][0]["error"]
    assert "Suggested: M = 2" in Path("r.html").read_text() and "<img" in Path("r.html").read_text()
    # A concept that is an input reaches the selector too.
    assert ConceptModel.load("m").predict([[1, 0]], {"a": -1}).values == pytest.approx([3], abs=0.05)
    askwise("concepts", "sweep", *columns, "--experts", "1-3").refused("--experts")


def test_correcting_binary_concepts_mends_a_classifier(askwise):
    rng = np.random.default_rng(0)
    for path in ("train.csv", "test.csv"):
        wings, fins = rng.random((2, 400)) < 0.5
        seen = {"see_1": wings + rng.normal(0, 0.5, 400), "see_2": fins + rng.normal(0, 0.5, 400)}
        kinds = np.where(wings, "bird", np.where(fins, "fish", "cat"))
        table(path, **seen, wings=np.where(wings, "yes", "no"), fins=fins, kind=kinds)
    columns = ("--concepts", "wings,fins", "--inputs", "see_*", "--target", "kind", "--experts", 1, "--steps", 250)
    found = askwise("concepts", "fit", "train.csv", *columns, "--test", "test.csv", "-o", "m", "--json").json()
    errors = [point["error"] for point in found["interventions"]]
    assert errors == sorted(errors, reverse=True) and 0.15 < errors[0] < 0.3 and errors[-1] == 0
    predict = ("concepts", "predict", "m", "test.csv", "--json")
    assert askwise(*predict, "--correct", "*").json()["predictions"] == kinds.tolist()
    askwise(*predict, "--set", "fins=2").refused("binary")


def test_more_experts_win_back_what_withheld_concepts_lose():
    task = tasks.attributes(0, known=4, rows=2500)
    one, four = (fit_concepts(task.train, experts, steps=300).error(task.test) for experts in (1, 4))
    assert four < one - 0.1


def test_an_expert_with_no_data(askwise):
    a = np.tile([-1.0, 1.0], 20)[:, None]  # two distinct rows cannot feed three experts
    with pytest.warns(AskwiseWarning, match="of the 3 experts got no data"):
        model = fit_concepts(ConceptData(a, a, 2 * a[:, 0], ["a"], input_names=["a"]), 3, steps=40)
    assert len(model.expressions) < 3 and model.predict([[1]]).values == pytest.approx([2], abs=0.01)
    by_hand().save("m")
    table("t.csv", **dict.fromkeys(["x", "z", "side", "a", "b", "y"], range(2, 22)))
    askwise("concepts", "adapt", "m", "t.csv", "--operators", "add", "-o", "n").refused("expert 0 gets no data")


@pytest.mark.parametrize(
    "flags, phrase",
    [
        ("--concepts a,c", "no column 'c'"),
        ("--concepts a --inputs q*", "'q*' matches none"),
        ("--concepts a,y", "also a concept"),
        ("--concepts a,word", "line 2, column 'word'"),
        ("--concepts a --form symbolic --operators add,pow", "unknown operator 'pow'"),
        ("--concepts a --operators add", "for the symbolic form"),
        ("--concepts a --experts 3", "with no data"),
    ],
)
def test_bad_input(askwise, flags, phrase):
    table("t.csv", a=range(12), y=range(12), word=["cat"] * 12)
    askwise("concepts", "fit", "t.csv", "--target", "y", "-o", "m", *flags.split()).refused(phrase)
    assert not Path("m/model.json").exists()
