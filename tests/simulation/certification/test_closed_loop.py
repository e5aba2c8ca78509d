import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from askwise import AskwiseWarning, Calibration, Conditions, Gate, InputError
from askwise.certification.families import family_rules, measure
from askwise.certification.selection import asks_at
from askwise.conformal.asking.features import FEATURES
from askwise.conformal.asking.rules import ConfidenceRule, GainNetwork
from askwise.conformal.asking.trail import PLACE, Trail, returning
from askwise_policies import Candidate, Inference, Observation, Policy
from askwise_policies.geometry import Pose
from askwise_policies.observation import STOP
from askwise_robot.trip.steps import whereabouts
from askwise_sim import Driving, Episode, Oracle, RouteSplit, Trip, World, WorldSpec, certify, run_episodes
from askwise_sim.certification.trees import EpisodeTrees

ONWARD = Candidate("on", "onward", (Pose(1.0),))


class Corridor(World):
    """A world with no graph: stop after `route % 3 + 2` metres."""

    action_space = "corridor"

    def __init__(self, routes, per_route=1):
        self.episodes = [Episode(f"{n}_{i}", "hall", str(n), str(n)) for n in range(routes) for i in range(per_route)]

    def start(self, episode):
        return CorridorTrip(int(episode.route) % 3 + 2)


class CorridorTrip(Trip):
    def __init__(self, goal):
        self.goal, self.at = goal, 0

    def observe(self):
        return Observation((ONWARD, STOP), odometry=Pose(float(self.at)), step=self.at)

    def teacher(self, candidates):
        return [int(self.at >= self.goal)]

    def execute(self, candidate, index):
        self.at += 1

    def metrics(self):
        return {"success": float(self.at == self.goal)}

    def trajectory(self):
        return [self.at]


class SureWhenWrong(Policy):
    """It doubts every step onward, always rightly taken, and is sure of every stop, half of them early."""

    def reset(self, instruction):
        return int(instruction)

    def infer(self, route, observation):
        stops = observation.step >= route % 3 + 2 - route % 2
        return Inference([0.0, 4.0] if stops else [0.5, 0.0], route)


@pytest.fixture(scope="module")
def corridor():
    return certify(Corridor(200), SureWhenWrong())


def test_the_fitted_rule_finds_what_confidence_cannot(corridor):
    chosen = corridor.verdict.chosen
    assert chosen.family == "fitted" and chosen.success == 1 and chosen.asks < 1.6
    assert {t.family for t in corridor.verdict.trials} == {"fitted"} and corridor.verdict.level == 0.05
    every = certify(Corridor(200), SureWhenWrong(), split_delta=True, test="hoeffding-bentkus").verdict
    assert every.chosen.family == "fitted" and every.level == 0.05 / 3
    assert min(t.asks for t in every.trials if t.passed and t.family != "fitted") > 3.5


def test_no_route_serves_twice(corridor):
    made = corridor.calibration
    assert corridor.routes == {"fitting": 70, "certifying": 100, "sets": 30}
    assert len(made.fitting_routes) == 170 and len({*made.fitting_routes, *made.sample.routes}) == 200
    episodes = Corridor(20, per_route=3).episodes
    assert [len(part) for part in vars(RouteSplit.at_random(episodes)).values()] == [21, 30, 9]
    with pytest.raises(InputError, match="route 0 is in both"):
        RouteSplit(episodes[:2], episodes[2:9], episodes[9:])


@pytest.mark.parametrize(
    ("tau", "live", "kind", "phrase"),
    [
        (None, {}, "certified_success", "at least 0.9"),
        (1, {}, "none", "another ask rule"),
        (0, {}, "none", "another ask rule"),
        (None, {"ask_rule": {"kind": "confidence", "doubt": 0}}, "none", "another ask rule"),
        (None, {"max_steps": 10}, "assisted_coverage", "15 steps alone"),
        (None, {"max_steps": 20}, "partial_coverage", "first 15 steps"),
        (None, {"operator_error": 0.1}, "none", "error rate"),
        (None, {"driver": "policy"}, "none", "driven by the policy"),
        (None, {"action_space": "graph"}, "none", "graph"),
    ],
)
def test_a_certificate_survives_no_change(corridor, tau, live, kind, phrase):
    gate = Gate(corridor.calibration, tau)
    left = gate.guarantee(Conditions(**gate.conditions(15, "corridor").model_dump() | live))
    assert left.kind == kind and phrase in left.statement
    assert ("succeeds" in left.statement) == (kind == "certified_success")


def test_nor_an_edit_of_the_rule_in_the_file(corridor):
    content = json.loads(corridor.calibration.model_dump_json())
    assert Gate(Calibration.parse(content, "file")).guarantee(Conditions()).kind == "certified_success"
    content["ask_rule"]["price"] += 0.01
    assert Gate(Calibration.parse(content, "file")).guarantee(Conditions()).kind == "none"
    content["ask_rule"]["network"]["hidden"].pop()
    with pytest.raises(InputError, match="a row for each feature"):
        Calibration.parse(content, "file")


def test_a_fitted_rule_without_its_cues_asks(corridor):
    gate = Gate(corridor.calibration)
    cues = {"stop": 1, "position": (0, 0, 0), "ends": [(1, 0, 0), (np.nan,) * 3]}
    assert not gate.episode().decide([0.5, 0.0], **cues).ask
    with pytest.warns(AskwiseWarning, match="stop, position and ends"):
        assert gate.episode().decide([0.5, 0.0], stop=1).ask
    faults = [("stop", 2), ("position", (0, 0)), ("position", (0, np.nan, 0)), ("ends", [(1, 0, 0)]), ("ends", "near")]
    for name, value in faults:
        with pytest.raises(InputError, match=f"{name} must be"):
            gate.episode().decide([0.5, 0.0], **cues | {name: value})


def test_a_fitted_rule_minds_neither_the_frame_nor_a_discarded_step(corridor):
    rule = corridor.calibration.ask_rule.model_copy(update={"price": -9.0})  # so that each reason gives the gain
    gate, rng = Gate(corridor.calibration.model_copy(update={"ask_rule": rule})), np.random.default_rng(0)
    plain, moved, turn = gate.episode(), gate.episode(), np.linalg.qr(rng.normal(size=(3, 3)))[0]
    reasons = set()
    for places, logits in zip(rng.normal(size=(5, 4, 3)), rng.normal(size=(5, 3)), strict=True):
        reason = plain.decide(logits, stop=0, position=places[0], ends=places[1:]).reason
        moved.decide(logits, stop=0, position=(9, 9, 9), ends=places[1:])
        moved.discard()
        there = places @ turn + 40
        assert moved.decide(logits, stop=0, position=there[0], ends=there[1:]).reason == reason
        reasons.add(reason)
        for episode in (plain, moved):
            episode.executed(1, helped=True)
    assert len(reasons) == 5


def test_the_robot_needs_no_torch_and_no_optimiser(corridor, tmp_path):
    corridor.calibration.save(tmp_path / "c.json")
    program = (
        "import sys, askwise; episode = askwise.Gate.load(sys.argv[1]).episode();"
        "at = lambda x: dict(stop=1, position=(x, 0, 0), ends=[(x + 1, 0, 0)] * 2);"
        "episode.decide([0.5, 0], **at(0)); assert episode.decide([0, 4], **at(1)).ask;"
        "assert not {'torch', 'scipy.optimize', 'askwise_sim'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "c.json"], check=True)


def test_a_careless_operator_cannot_be_certified():
    result = certify(Corridor(200), SureWhenWrong(), oracle=Oracle(0.4), families=["confidence"])
    assert result.calibration is None and result.verdict.routes_needed is None
    assert 0 < result.verdict.success_lower_bound < 0.6


@pytest.mark.parametrize("error_rate", [0.0, 0.2])
def test_trees_agree_with_the_episode_loop(demo_policy, demo_calibration, error_rate):
    world, oracle = WorldSpec(houses=8, routes=5, style="office").open(), Oracle(error_rate)
    trees, episodes = EpisodeTrees(world, demo_policy, world.episodes, oracle, 10), np.arange(40)
    made = Calibration.load(demo_calibration)
    fitted = family_rules("fitted", trees, episodes, 0.8)
    assert asks_at(measure(fitted, trees, episodes), 0.3) is not None
    for rule in (Gate(made, 2).driving_rule(), ConfidenceRule(doubt=0.3), fitted[14][0]):
        driving = Driving("assisted", Gate(made.model_copy(update={"ask_rule": rule})), oracle, 10)
        runs, outcomes = list(run_episodes(world, demo_policy, driving)), trees.run(rule, episodes)
        assert outcomes.success.tolist() == [run.metrics["arrived"] for run in runs]
        assert outcomes.asks.tolist() == [run.asks for run in runs]
        assert trees.rollouts(rule, episodes).lengths.tolist() == [len(run.steps) for run in runs]
        assert 0 < outcomes.asks.sum() < sum(len(run.steps) for run in runs)


def test_the_features_by_hand():
    trees = EpisodeTrees(world := Corridor(2), SureWhenWrong(), world.episodes)
    last = trees.features(trees.visits(ConfidenceRule(doubt=0), np.array([1])))[-1]  # on, on, a refused stop, stop
    sure = 1 / (1 + np.exp(-4))
    expected = {"top": sure, "step": 3, "best_stops": 1, "last_stop": sure, "asks": 3, "refused_stops": 1}
    assert {name: last[FEATURES.index(name)] for name in expected} == pytest.approx(expected)


def test_which_candidates_go_back():
    moves = (Pose(0.1, 2), Pose(2, 0), Pose(0, 2, 3), Pose(yaw=1))  # back, on, a floor above the start, a turn
    candidates = [*(replace(ONWARD, path=(move,)) for move in moves), STOP]
    stop, position, ends = whereabouts(candidates, Pose(2, 0, 0, np.pi / 2))
    assert stop == [4] and np.flatnonzero(returning(np.array([(0, 0, 0), position]), ends)).tolist() == [0]


def test_the_places_by_hand():
    """Out to (4, 0), up to (4, 3), back, and up again. The actions go on up, back down, and stop."""
    trail = Trail(np.array([(0, 0, 0), (4, 0, 0), (4, 3, 0), (4, 0, 0), (4, 3, 0)]), np.array([0, 0.1, 0.2, 0, 0.1]))
    found = trail.features(np.array([0.6, 0.3, 0.1]), np.array([(4, 7.5, 0), (4, 0, 0), (4, 3, 0)]))
    expected = {"away": 5, "travelled": 13, "headway": 1, "move": 4.5, "spread": 0.3 * 7.5 + 0.1 * 4.5, "straight": 1}
    expected |= {"outward": 3.5, "inward_mass": 0.3, "stop_nearby": 0.3, "stop_apart": (7.5 + 3 * 4.5) / 4}
    assert dict(zip(PLACE, found, strict=True)) == pytest.approx(expected)


@pytest.mark.parametrize("family", ["set_size", "confidence", "fitted"])
def test_the_commands_with_each_kind_of_rule(askwise, tmp_path, family):
    target = ("--success", 0.7, "--delta", 0.1, "--operator-error", 0.02)
    result = askwise(
        "certify", "--houses", 14, *target, "--families", family, "-o", "c.json", "--report", "c.html", "--json"
    ).json()
    assert result["certified"] and result["success_lower_bound"] == 0.7 and "0.02 of answers" in result["statement"]
    assert result["asks_per_episode"] == min(test["asks_per_episode"] for test in result["tests"] if test["passed"])
    assert ">certified</td>" in (tmp_path / "c.html").read_text()

    run = ("rollout", "--houses", 4, "--calibration", "c.json", "--json")
    helped = askwise(*run, "--operator-error", 0.02, "-o", "helped.jsonl").json()
    elsewhere, rest = helped["guarantee"].split("\n", 1)
    assert (
        "does not cover these buildings" in elsewhere
        and rest == f"For its own buildings, it says:\n{result['statement']}"
    )
    assert askwise(*run, "--operator-error", 0.02, "--tau", 0).json()["guarantee"].startswith("No guarantee")
    assert "made the calibration" in askwise(*run, "--split", "certification").err

    replayed = askwise("evaluate", "c.json", "helped.jsonl", "--report", "e.html", "--json").json()
    assert replayed["guarantee"]["kind"] == "certified_success"
    assert replayed["asks_per_episode"] == (None if family == "fitted" else helped["asks_per_episode"])
    again = askwise("calibrate", "helped.jsonl", "-o", "again.json", "--json").json()
    assert again["guarantee"]["kind"] == "assisted_coverage"
    assert Gate.load("again.json").rule == Gate.load("c.json").rule


def test_too_few_routes_write_nothing_and_say_how_many(askwise, tmp_path):
    finished = askwise("certify", "--houses", 3, "-o", "c.json", "--report", "c.html", "--json")
    result = json.loads(finished.out)
    assert finished.code == 1 and not result["certified"] and not (tmp_path / "c.json").exists()
    assert result["routes_needed"] == askwise("plan", "--success", 0.9, "--json").json()["routes"] == 58
    assert askwise("plan", "--success", 0.9, "--split-delta", "--json").json()["routes"] == 78
    assert "Nothing can be certified" in (tmp_path / "c.html").read_text()


def test_plans_for_coverage(askwise):
    assert askwise("plan", "--json").json()["routes"] == 9
    assert askwise("plan", "--alpha", 0.05, "--unit", "scene", "--json").json()["scenes"] == 19
    plan = askwise("plan", "--delta", 0.05, "--json").json()
    assert plan["routes"] == 29 and all(row["low"] >= 0.9 for row in plan["rows"])


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("certify --houses 1 -o c.json --success 90", "give 0.9"),
        ("certify --houses 1 -o c.json --success 1", "never fails"),
        ("certify --houses 1 -o c.json --delta 95", "give 0.05"),
        ("certify --houses 1 -o c.json --families oracle", "set_size,confidence,fitted"),
        ("certify --houses 1 --routes 2 -o c.json", "more routes"),
        ("certify --houses 1 -o .", "is a folder"),
        ("plan --unit scene --delta 0.05", "does not combine"),
        ("plan --success 0.9 --alpha 0.1", "one guarantee"),
    ],
)
def test_bad_input(askwise, arguments, phrase):
    askwise(*arguments.split()).refused(phrase)


class OneSimulator(Corridor):
    """As most users wrap theirs: starting a trip resets the only instance."""

    trip = CorridorTrip(0)

    def start(self, episode):
        self.trip.goal, self.trip.at = int(episode.route) % 3 + 2, 0
        return self.trip


def test_a_world_with_one_simulator_is_not_batched_with_itself(corridor):
    batched = Corridor(9)
    batched.side_by_side = True
    expected = [(run.metrics, run.trajectory) for run in run_episodes(batched, SureWhenWrong())]
    assert [(run.metrics, run.trajectory) for run in run_episodes(OneSimulator(9), SureWhenWrong())] == expected
    assert certify(OneSimulator(200), SureWhenWrong()).calibration == corridor.calibration


def test_the_step_limit_is_the_worlds_unless_one_is_given():
    world = Corridor(200)
    world.max_steps = 2
    assert {len(run.steps) for run in run_episodes(world, SureWhenWrong())} == {2}
    assert max(len(run.steps) for run in run_episodes(world, SureWhenWrong(), Driving(max_steps=4))) == 4
    world.max_steps = 7
    assert certify(world, SureWhenWrong(), families=["confidence"]).calibration.guarantee.conditions.max_steps == 7


@pytest.mark.parametrize(("how", "outcome"), [("world_ended", "WORLD_ENDED"), ("blocked", "MOTION_FAILED")])
def test_a_world_can_end_an_episode(monkeypatch, how, outcome):
    monkeypatch.setattr(CorridorTrip, "execute", lambda *_: how)
    assert {(len(run.steps), run.outcome.name) for run in run_episodes(Corridor(3), SureWhenWrong())} == {(1, outcome)}


def test_a_fitted_rule_finds_its_features_by_name():
    network = GainNetwork(features=("asks", "top"), hidden=((1,), (2,)), hidden_bias=(0,), output=(1,), output_bias=0)
    row = np.array([[{"asks": 0.1, "top": 0.3}.get(name, 9.0) for name in FEATURES]])
    assert network.gains(row) == pytest.approx(np.tanh(0.7))
    with pytest.raises(ValueError, match="does not compute its feature 'mood'"):
        GainNetwork(**network.model_dump() | {"features": ("asks", "mood")})
