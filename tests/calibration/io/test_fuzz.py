"""Whatever is done to a file, reading it and using it gives a result or an `InputError`."""

import io
import json
import random
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from askwise import Gate, calibrate, evaluate, read_rollouts
from askwise.concepts import ConceptModel
from askwise.costs import CostThreshold, read_cases
from askwise.costs.live import LiveThreshold
from askwise.monitoring.drift import monitor
from askwise.monitoring.recalibration import recalibrate
from askwise.ranking import Battles, RankCalibration, battles_from_rollouts, read_battles
from askwise_policies.bundles.check import check_bundle
from askwise_sim import GraphWorld
from askwise_sim.worlds.graph.panoramas import read_features
from askwise_sim.worlds.graph.submission import score_submission
from askwise_sim.worlds.habitat.episodes import read_episodes
from askwise_sim.worlds.houses.house import House
from damage import EFFORT, damaged_file, survives

pytestmark = pytest.mark.filterwarnings("ignore")
SAMPLES = Path(__file__).parents[2] / "compatibility" / "version_1"


@pytest.fixture
def fuzz(tmp_path, monkeypatch):
    """Works in a copy of the samples. `use` must succeed on the whole file, and refuse some damage."""
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "samples"))

    def run(name, use, tries=150):
        path = Path(name)
        use(path)

        def attempt(data):
            path.write_bytes(data)
            use(path)

        assert survives(attempt, damaged_file(path, tries))

    return run


def write(name, content):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def use_rollouts(path):
    rollouts = read_rollouts(path)
    assert np.allclose(rollouts.probabilities.sum(axis=1), 1) and rollouts.lengths.sum() == len(rollouts.valid)
    calibration = calibrate(rollouts, 0.4)
    calibration.model_dump_json()
    return calibration


@pytest.mark.parametrize("form", ["jsonl", "jsonl.gz", "csv", "npz"])
def test_rollouts(fuzz, form):
    fuzz(f"rollouts.{form}", use_rollouts, 30 if form == "jsonl.gz" else 200)


def test_rollouts_as_odd_arrays(fuzz):
    arrays, rng = dict(np.load("rollouts.npz")), random.Random(0)
    kinds = ["?", "u1", "i8", "u8", "f2", ">f8", "g", "c8", "U3", "S3", "V4", "M8[s]", "O", "i1,i1"]
    shapes = [lambda a: a, np.transpose, np.ravel, np.asfortranarray, lambda a: a[None], lambda a: a.ravel()[:0]]

    def attempt(change):
        name, kind, shape = change
        given = arrays[name] if arrays[name].dtype.kind != "U" else np.ones(arrays[name].shape)
        np.savez("odd.npz", **arrays | {name: shape(given.astype(kind))})
        use_rollouts("odd.npz")

    changes = [(name, kind, shape) for name in arrays for kind in kinds for shape in shapes]
    assert survives(attempt, rng.sample(changes, min(100 * EFFORT, len(changes))))


@pytest.mark.parametrize("name", ["set_size.json", "learned.json.gz", "frozen_set_size.json", "fitted.json"])
def test_calibrations(fuzz, name):
    rollouts = read_rollouts("rollouts.csv")

    def use(path):
        gate = Gate.load(path)
        decision = gate.episode().decide([1.0, 0.0, None], stop=1, position=(0, 0, 0), ends=np.eye(3))
        assert set(decision.actions) <= {0, 1}
        gate.guarantee(gate.conditions(15, "graph"))
        monitor(gate.calibration, rollouts)
        if gate.rule.kind != "fitted":
            evaluate(gate.calibration, rollouts)

    fuzz(f"calibration_{name}", use, 90)


@pytest.mark.parametrize("name", ["steps-1.jsonl", "labels-1.jsonl"])
def test_journal(fuzz, name):
    calibration = Gate.load("calibration_set_size.json").calibration

    def use(_):
        read_rollouts("journal")
        recalibrate(calibration, "journal", 0.5).calibration.model_dump_json()

    fuzz(f"journal/{name}", use, 150 if name.startswith("steps") else 30)


@pytest.mark.parametrize("name", ["manifest.json", "vocabulary.txt", "step.onnx"])
def test_bundle(fuzz, name):
    fuzz(f"bundle/{name}", lambda _: check_bundle("bundle", "cpu", repeats=1), 150 if "json" in name else 15)


def test_expressions(fuzz):
    def use(_):
        model = ConceptModel.load("concepts")
        found = model.predict([[1, 4, -1], [1, 0, 1]])
        assert all(model.expressions) and np.isfinite(found.values[found.valid]).all()

    fuzz("concepts/model.json", use, 200)


def test_threshold(fuzz):
    def use(path):
        live = LiveThreshold(CostThreshold.load(path))
        live.assume(2, 1, 0.2)
        live.decide(0.5, single_precision=True)

    fuzz("threshold.json", use)


def test_ranking(fuzz):
    battles = Battles.from_columns(["new"] * 12, [f"model {name}" for name in "pqrstu"] * 2, gap=np.linspace(-1, 2, 12))
    write("ranking.json", json.loads(Path("ranking.json").read_text()) | {"resamples": 2})
    fuzz("ranking.json", lambda path: RankCalibration.load(path).rate(battles))


def test_house(fuzz):
    fuzz("house.json", House.load, 60)


def test_follower_checkpoint(fuzz):
    pytest.importorskip("torch")
    from askwise_policies.follower.checkpoint import Checkpoint

    fuzz("follower.npz", Checkpoint.load, 20)


@pytest.mark.parametrize("form", ["csv", "jsonl", "xlsx"])
def test_tables(fuzz, form):
    header = ["when", "site", "score", "label"]
    rows = [[f"2025-03-{day} 09:30", f"s{day % 3}", day / 40, day % 2] for day in range(13, 19)]
    write("t.csv", "".join(",".join(map(str, row)) + "\n" for row in [header, *rows]))
    write("t.jsonl", "".join(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows))
    book, packed = openpyxl.Workbook(), io.BytesIO()
    for row in [header, *rows]:
        book.active.append(row)
    book.save(packed)
    Path("t.xlsx").write_bytes(packed.getvalue())
    fuzz(f"t.{form}", lambda path: read_cases(path, group="site", time="when"), 40 if form == "xlsx" else 200)


def test_battles(fuzz):
    battle = {"model_a": "p", "model_b": "q", "scores_a": {"x": 2}, "scores_b": {"x": 1}, "human": "a", "len_a": 3}
    fuzz(write("b.jsonl", f"{json.dumps(battle)}\n" * 2), read_battles)
    run = {"episode": 1, "route": 1, "instruction": "Go.", "conditions": {"driver": "policy"}, "metrics": {"ndtw": 1}}
    fuzz(write("p.jsonl", run), lambda path: battles_from_rollouts([path, write("q.jsonl", run)]), 60)


@pytest.mark.parametrize("name", ["episodes.json", "s_connectivity.json", "s.json", "submission.json"])
def test_graph_worlds(fuzz, name):
    viewpoints = [
        {"image_id": "ab"[node], "included": True, "pose": [node] * 16, "unobstructed": [node == 1, node == 0]}
        for node in range(2)
    ]
    write("s_connectivity.json", viewpoints)
    write("s.json", {"a": ["a door"], "b": ["a bed", "a lamp"]})
    write("episodes.json", [{"scan": "s", "path_id": 1, "path": ["a", "b"], "heading": 0.5, "instructions": ["Go."]}])
    write("submission.json", [{"instr_id": "1_0", "trajectory": [["a", 0.5, 0], ["b", 0.5, 0]]}])

    def use(_):
        world = GraphWorld.read("episodes.json", ".", ".")
        assert world.start(world.episodes[0]).observe().candidates[-1].stop
        assert 0 <= score_submission("submission.json", world)["spl"] <= 1

    fuzz(name, use, 90)


def test_features(fuzz):
    np.savez("features.npz", s_a=np.ones((36, 2), np.float32))
    fuzz("features.npz", lambda path: read_features(path, {"s"}), 90)


def test_vln_ce_episodes(fuzz):
    episode = {"episode_id": 7, "scene_id": "a/b.glb", "start_position": [0, 0, 0], "start_rotation": [0, 0, 0, 1]}
    episode |= {"goals": [{"position": [0, 0, 5], "radius": 1}], "instruction": {"instruction_text": "Go."}}
    fuzz(write("ce.json", {"episodes": [episode | {"reference_path": [[0, 0, 0], [0, 0, 5]]}]}), read_episodes)
