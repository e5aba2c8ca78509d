"""Files that users have stored must keep their meaning.

The samples were written by the release that brought in their version, from made-up data and generated houses.
Never write them again: a new version of a format gets a new folder.
"""

import math
from pathlib import Path

import numpy as np
import pytest

from askwise import Gate, read_rollouts
from askwise.concepts import ConceptModel
from askwise.costs import CostThreshold
from askwise.journal.reading import JournalReader
from askwise.ranking import Battles, RankCalibration
from askwise_policies import STOP, Candidate, Observation, Pose, View, load_policy
from askwise_policies.bundles.inputs import STEP_SOURCES, InputEncoder
from askwise_policies.bundles.tokenizer import Tokenizer
from askwise_sim.worlds.houses.house import House

SAMPLES = Path(__file__).parent / "version_1"
CERTIFIED = "certified_success"
SEEN = Observation(
    (Candidate("a", "ahead", (Pose(2, 0),), "a door"), Candidate("b", "left", (Pose(0, 1),), "the kitchen"), STOP),
    (View(0.0, caption="a door"), View(1.5, caption="the kitchen")),
)


def softmax(*rows):
    weights = np.exp(rows)
    return weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("form", ["jsonl", "jsonl.gz", "csv", "npz"])
def test_rollouts(form):
    rollouts, out = read_rollouts(SAMPLES / f"rollouts.{form}"), -math.inf
    expected = softmax([2, 0, out], [0.5, 1.5, out], [0, 1, -1], [1, 1, out], [-2, 3, 0])
    assert rollouts.probabilities == pytest.approx(expected) and (rollouts.valid == (expected > 0)).all()
    assert [np.flatnonzero(row).tolist() for row in rollouts.right] == [[0], [0, 1], [0], [], [1]]
    assert rollouts.lengths.tolist() == [2, 1, 2]
    assert list(rollouts.names) == [("a", "lab", "r1"), ("b", "lab", "r1"), ("c", "hall", "r2")]
    assert rollouts.conditions.max_steps == (15 if "jsonl" in form else None)


@pytest.mark.parametrize(
    ("name", "kind", "threshold", "sets", "asks", "guarantee"),
    [
        ("set_size.json", "set_size", 0.2364356159123546, [[0], [0], [0, 1]], [3], "partial_coverage"),
        ("learned.json.gz", "set_size", 0.39056781567948917, [[0], [0, 1], [0, 1, 2, 3]], [2, 3], "partial_coverage"),
        ("fitted.json", "fitted", 0.8609211644915833, [[0, 2, 1], [0, 1, 3, 2], [0, 1, 2, 3]], [2, 4], CERTIFIED),
        *(
            (f"{kind}.json", kind, 0.7079543587589945, [[0], [0, 1, 3, 2], [0, 1, 2, 3]], [3], CERTIFIED)
            for kind in ("frozen_set_size", "confidence")
        ),
    ],
)
def test_calibrations(name, kind, threshold, sets, asks, guarantee):
    gate = Gate.load(SAMPLES / f"calibration_{name}")
    made, episode = gate.calibration, gate.episode()
    assert gate.rule.kind == kind and made.threshold == threshold == sorted(made.sample.scores)[made.rank - 1]
    steps = [[9, 0, 0, None], [3, 0, 0.5, -2], [1.2, 1, -4, 0], [0, 0, 0, 0], [-1, 5.5, 0, 0]]
    decisions = [
        episode.decide(logits, stop=2, position=(x, 0, 0), ends=[(x + 1, 0, 0), (x - 1, 0, 0), (x, 0, 0), (x, 2, 0)])
        for x, logits in enumerate(steps)
    ]
    assert [decision.actions for decision in decisions] == [[0], *sets, [1]]
    assert [step for step, decision in enumerate(decisions) if decision.ask] == asks
    assert gate.guarantee(gate.conditions(15, "graph", made.guarantee.conditions.policy)).kind == guarantee
    if kind == "fitted":
        assert "0.147" in decisions[2].reason and "0.059" in decisions[4].reason
    if guarantee == CERTIFIED:
        assert (made.certificate.success, made.certificate.delta, made.certificate.routes) == (0.88, 0.2, 60)


def test_journal():
    kinds = [entry.kind for entry in JournalReader(SAMPLES / "journal").news()]
    assert set(kinds) == {"started", "seen", "decided", "answered", "executed", "ended", "labelled"}
    rollouts = read_rollouts(SAMPLES / "journal")
    assert rollouts.probabilities == pytest.approx(softmax([0, 0.1, -math.inf], [-3, 2, -math.inf]))
    assert rollouts.right.tolist() == [[True, False, False]] * 2  # the operator's answer, then the later label
    assert list(rollouts.names) == [("a", "lab", "r1")] and rollouts.audited.tolist() == [True]
    assert rollouts.conditions.ask_rule == {"kind": "confidence", "doubt": 0.4}


def test_bundle():
    """Its logit is x + 0.1 (the instruction's token ids, summed) (the caption's) + y (steps so far)."""
    policy = load_policy(SAMPLES / "bundle", "cpu")
    first = policy.infer(policy.reset("Kitchen door"), SEEN)
    assert first.logits == pytest.approx([3, 1.5, 0])
    assert policy.infer(first.state, SEEN).logits == pytest.approx([3, 2.5, 0])
    assert policy.training_scenes == {"lab"}
    # Calibrations name their bundle by this.
    assert policy.fingerprint == "sha256:dbd09e794d26b8a2e6d61a525bf6afb185d9741b827bb02bf2d2f978a9ab328c"


def test_follower_checkpoint():
    """Its weights repeat, so that it packs small."""
    torch = pytest.importorskip("torch")
    from askwise_policies.follower.checkpoint import Checkpoint

    checkpoint = Checkpoint.load(SAMPLES / "follower.npz")
    model, settings = checkpoint.model, checkpoint.settings
    encoder = InputEncoder(Tokenizer(settings.vocabulary, settings.tokenizer))
    sources = [name for name in STEP_SOURCES if not name.endswith(("features", "images", "index", "rgb", "depth"))]
    inputs = {name: torch.from_numpy(values) for name, values in encoder.observations([SEEN], sources).items()}
    inputs |= {name: torch.zeros(1, *shape) for name, shape in model.state_shapes(8).items()}
    tokens = torch.from_numpy(encoder.instructions(["Kitchen door"])["instruction_tokens"])
    logits, _ = model(tokens, **model.encode(tokens), **inputs)
    assert logits[0].tolist() == pytest.approx([4.61401, 3.61046, 6.88639], abs=1e-4)


def test_threshold():
    saved = CostThreshold.load(SAMPLES / "threshold.json")
    assert (saved.threshold, saved.validation.fp, saved.validation.fn, saved.test.fp) == (-0.3204, 15, 0, 4)
    assert saved.reselect(cost_fp=3, cost_fn=1).threshold == 2.2946


def test_ranking():
    saved = RankCalibration.load(SAMPLES / "ranking.json")
    (rating,) = saved.rate(Battles.from_columns(["new"] * 48, sorted(saved.anchors) * 8, gap=np.linspace(-1, 2, 48)))
    assert rating.elo == pytest.approx(1623.45, abs=0.01)
    assert (rating.high - rating.elo) / rating.se == pytest.approx(1.298196)


def test_concept_model():
    """a = 2x and b = z. The result is a + b where side < 0, and a/b elsewhere."""
    model = ConceptModel.load(SAMPLES / "concepts")
    assert model.expressions == ["a + b", "a/b"]
    assert model.predict([[1, 4, -1], [1, 4, 1]]).values.tolist() == [6, 0.5]


def test_house():
    house = House.load(SAMPLES / "house.json")
    assert [len(parts) for parts in (house.rooms, house.doors, house.walls, house.furniture)] == [9, 9, 20, 20]
    library, shelf = house.rooms[house.room_at((1, 1))], house.furniture[0]
    assert (library.kind, library.wall_colour, library.box.size) == ("library", "pink", (3.6, 5.9))
    assert (shelf.kind, shelf.height, shelf.room) == ("shelf", 1.4, house.room_at(shelf.box.centre))
