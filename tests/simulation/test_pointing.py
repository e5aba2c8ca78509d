"""The simulated operator who points."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest

from askwise import Calibration, Gate, InputError
from askwise.certification.families import family_rules
from askwise.conformal.asking.rules import ConfidenceRule
from askwise_robot.pointing.ways import REACH
from askwise_sim import Driving, GraphWorld, Oracle, WorldSpec, run_episodes
from askwise_sim.certification.trees import EpisodeTrees
from askwise_sim.worlds.graph.building import Building
from askwise_sim.worlds.graph.episodes import GraphEpisode
from askwise_sim.worlds.houses.generate import generate_house, write_houses

POINTING = Oracle(answers="place")


def corridor(visible, path="abcde", teacher=None):
    """a to e, 2 m apart, and a recess x beside b. `visible` is what is in sight from anywhere."""
    names, edges = "abcdex", np.zeros((6, 6), bool)
    edges[[0, 1, 2, 3, 1], [1, 2, 3, 4, 5]] = True
    positions = np.array([*((2.0 * n, 0, 0) for n in range(5)), (2, 2, 0)])
    building = Building("s", names, positions, edges | edges.T, lambda _: np.isin([*names], [*visible]))
    world = GraphWorld([GraphEpisode("e", "s", "r", "Go.", tuple(path), 0.0, 1.0)], {"s": building})
    world.wanted_teacher = teacher
    return world.start(world.episodes[0])


@pytest.mark.parametrize(
    ("visible", "reach", "hops", "stop"),
    [("bcde", 10, "bcde", True), ("bcde", 5, "bc", False), ("bce", 10, "bc", False), ("", 0.1, "b", False)],
)
def test_the_operator_points_as_far_as_the_route_stays_in_sight(visible, reach, hops, stop):
    way = corridor(visible).right_way(reach)
    assert ("".join(way.ids), way.stop) == (hops, stop)


def test_a_place_never_cuts_a_detour_of_the_reference_route():
    way = corridor("bcdex", "abxbcde", "reference").right_way(20)
    assert (way.ids, way.stop) == (("b", "x"), False)


def test_a_wrong_answer_is_another_place_in_sight():
    ways = {corridor("bcex", "ab").wrong_way(10, random.Random(seed)).ids for seed in range(30)}
    assert ways == {("b", "c"), ("b", "x")}  # e is in sight, but the way to it is not


def test_walls_hide_viewpoints_and_written_houses_keep_that(tmp_path):
    made = generate_house("test", 0)
    write_houses([made], tmp_path)
    read = GraphWorld.read(tmp_path / "episodes.json", tmp_path / "connectivity").buildings[made.house.name]
    points, hidden = np.array(made.building.positions)[:, :2], 0
    for node in range(len(points)):
        assert read.in_sight(node) == made.building.in_sight(node)
        hidden += len(points) - len(read.in_sight(node))
        lines = np.linspace(points[node], points[read.in_sight(node)], 400).reshape(-1, 1, 2)
        walls = np.array(made.house.walls)
        assert not ((lines > walls[:, :2]) & (lines < walls[:, 2:])).all(-1).any()
    assert 0.3 < hidden / len(points) ** 2 < 0.95


def test_pointing_arrives_by_the_same_route_with_fewer_asks(demo_policy, demo_calibration, test_houses):
    always = Driving("assisted", Gate.load(demo_calibration, 0))
    by_step, by_place = (
        list(run_episodes(test_houses, demo_policy, driving)) for driving in (always, replace(always, oracle=POINTING))
    )
    assert [run.trajectory for run in by_place] == [run.trajectory for run in by_step]
    assert all(run.metrics["arrived"] for run in by_place)
    assert sum(run.asks for run in by_place) < 0.6 * sum(run.asks for run in by_step)


def test_trees_agree_with_the_episode_loop(demo_policy, demo_calibration):
    world, oracle = WorldSpec(houses=6, routes=5, style="office").open(), replace(POINTING, error_rate=0.2)
    trees, episodes = EpisodeTrees(world, demo_policy, world.episodes, oracle, 10), np.arange(30)
    for rule in (ConfidenceRule(doubt=0.3), family_rules("fitted", trees, episodes, 0.8)[14][0]):
        gate = Gate(Calibration.load(demo_calibration).model_copy(update={"ask_rule": rule}))
        runs = list(run_episodes(world, demo_policy, Driving("assisted", gate, oracle, 10)))
        outcomes = trees.run(rule, episodes)
        assert outcomes.success.tolist() == [run.metrics["arrived"] for run in runs]
        assert outcomes.asks.tolist() == [run.asks for run in runs] and outcomes.asks.sum()
        assert trees.rollouts(rule, episodes).lengths.tolist() == [len(run.steps) for run in runs]


def test_the_kind_of_answer_is_a_condition_of_the_certificate(askwise, tmp_path):
    options = ("--houses", 25, "--success", 0.7, "--families", "confidence", "--operator-error", 0.05)
    assert askwise("certify", *options, "--answers", "place", "-o", "c.json", "--json").json()["certified"]
    guarantee = json.loads((tmp_path / "c.json").read_text())["guarantee"]
    assert (guarantee["conditions"]["answers"], guarantee["conditions"]["pointing_range"]) == ("place", REACH)
    assert "points at" in guarantee["statement"]
    run = ("rollout", "--houses", 1, "--calibration", "c.json", "--operator-error", 0.05, "--json")
    assert "at least 0.7" in askwise(*run, "--answers", "place").json()["guarantee"]
    for other in ((), ("--answers", "place", "--pointing-range", 3)):
        assert "at least 0.7" not in askwise(*run, *other).json()["guarantee"]
    askwise("rollout", "--houses", 1, "--answers", "place").refused("only to assisted")
    askwise(*run, "--pointing-range", "nan").refused("positive number of metres")


def test_a_world_that_cannot_tell_what_is_in_sight_says_so():
    with pytest.raises(InputError, match="cannot point"):
        POINTING.place("e", 0, object())
