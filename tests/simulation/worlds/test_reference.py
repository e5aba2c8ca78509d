"""The teacher on routes that are not the shortest way, several goals, and the need for STOP."""

import json
import random
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from askwise import AskwiseWarning
from askwise_policies import Inference, Policy
from askwise_sim import Driving, GraphWorld, WorldSpec, run_episodes
from askwise_sim.worlds.graph.building import Building
from askwise_sim.worlds.graph.episodes import GraphEpisode

U_TURN = {
    "episode_id": 1,
    "scene_id": "floor.glb",
    "start_position": [0, 0, 0],
    "start_rotation": [0, 0, 0, 1],
    "goals": [{"position": [2, 0, 0], "radius": 3.0}],
    "reference_path": [[0, 0, 0], [0, 0, -6], [2, 0, -6], [2, 0, 0]],
    "instruction": {"instruction_text": "Walk to the far end, and come back on the other side."},
}


class Scores(Policy):
    """Indifferent among the moves, with this logit for STOP."""

    def __init__(self, stop=0.0):
        self.stop = stop

    def reset(self, instruction):
        return None

    def infer(self, state, observation):
        return Inference([self.stop if one.stop else 0.0 for one in observation.candidates])


def square(*paths):
    """a, b, c and d, 4 m apart."""
    places = np.array([(0, 0, 0), (0, 4, 0), (4, 4, 0), (4, 0, 0)], float)
    edges = np.abs(places[:, None] - places).sum(-1) == 4
    episodes = [GraphEpisode(str(n), "flat", str(n), "Go.", tuple(path), 0.0) for n, path in enumerate(paths)]
    return GraphWorld(episodes, {"flat": Building("flat", "abcd", places, edges)})


def taught(world, **options):
    return list(run_episodes(world, Scores(), Driving("teacher", **options)))


def test_the_teacher_walks_a_detour_and_a_loop():
    world = square("abcd", "abcda", "abbab")
    runs = taught(world)
    assert ["".join(place[0] for place in run.trajectory) for run in runs] == ["abcd", "abcda", "abab"]
    assert [(run.metrics["length"], run.metrics["ndtw"], len(run.steps)) for run in runs[:2]] == [
        (12, 1, 4),
        (16, 1, 5),
    ]
    assert world.conditions().teacher == "reference"


def test_the_shortest_way_on_such_routes_is_warned_of():
    world = square("abcd", "ab")
    world.wanted_teacher = "shortest"
    with pytest.warns(AskwiseWarning, match="1 of 2 reference routes.*route 0 is 12.0 m where 4.0") as caught:
        assert taught(world)[0].metrics["length"] == 4
    assert caught[0].message.code == "teacher_cuts_corners"
    with pytest.warns(AskwiseWarning, match="1 of 31"):  # too few to change the default
        assert square("abcd", *["ab"] * 30).conditions().teacher == "shortest"


def test_after_a_short_cut_the_teacher_goes_back_for_what_was_missed():
    world = square("abcd")
    trip = world.start(world.episodes[0])
    trip.execute(trip.observe().candidates[1], 1)  # straight to d, the goal
    candidates = trip.observe().candidates
    assert [candidates[index].id for index in trip.teacher(candidates)] == ["a", "c"]  # both lead to b


def test_from_wherever_the_robot_strays_the_teacher_finishes_the_route():
    houses = WorldSpec(houses=3, routes=4).open()
    joined = []
    for first, second in zip(houses.episodes, houses.episodes[1:], strict=False):
        if first.scene == second.scene:  # as R4R joins R2R's routes
            building = houses.buildings[first.scene]
            link = building.shortest_path(building.node(first.path[-1]), building.node(second.path[0]))
            joined.append(replace(first, path=(*first.path, *(building.names[n] for n in link), *second.path)))
    world, rng = GraphWorld(joined, houses.buildings), random.Random(0)
    assert world.teacher_kind == "reference" and houses.teacher_kind == "shortest"
    assert all(run.metrics["arrived"] and run.metrics["ndtw"] == 1 for run in taught(world, max_steps=60))
    for episode in joined * 10:
        trip = world.start(episode)
        for step in range(80):
            candidates = trip.observe().candidates
            strays = step < 12 and rng.random() < 0.4
            action = rng.randrange(len(candidates) - 1) if strays else rng.choice(trip.teacher(candidates))
            if candidates[action].stop:
                break
            trip.execute(candidates[action], action)
        assert step < 79 and trip.metrics()["nav_error"] == 0


@pytest.mark.filterwarnings("error::askwise.AskwiseWarning")
@pytest.mark.parametrize("file", ["r2r/R2R_val_unseen.json", "reverie/REVERIE_val_unseen.json"])
def test_the_published_benchmarks_keep_their_teacher(shared_data, file):
    folder = shared_data / "matterport"
    assert GraphWorld.read(folder / file, folder / "connectivity").teacher_kind == "shortest"


@pytest.fixture
def on_a_floor(habitat_python, tmp_path):
    corners = [(-3, -3, 0), (5, -3, 0), (5, 9, 0), (-3, 9, 0)]
    trimesh.Trimesh(corners, [(0, 1, 2), (0, 2, 3)]).export(tmp_path / "floor.glb")

    def open_world(action_space, *episodes):
        (file := tmp_path / "episodes.json").write_text(json.dumps({"episodes": episodes}))
        spec = WorldSpec(episodes=file, scenes=tmp_path, habitat_python=habitat_python, action_space=action_space)
        return closing(spec.open())

    return open_world


@pytest.mark.parametrize("action_space", ["waypoints", "vln-ce"])
def test_in_habitat_the_teacher_goes_to_the_far_end_and_back(on_a_floor, action_space):
    with on_a_floor(action_space, U_TURN) as world:
        (run,) = taught(world)
        assert world.conditions().teacher == "reference"
    assert run.metrics["arrived"] and min(place["position"][2] for place in run.trajectory) < -4.7
    assert 9 < run.metrics["length"] < 16 and run.metrics["ndtw"] > 0.7
    assert [place["stop"] for place in run.trajectory] == [False] * (len(run.trajectory) - 1) + [True]


def test_in_habitat_the_nearest_goal_counts_and_success_needs_stop(on_a_floor):
    goals = [{"position": [0, 0, -8], "radius": 3.0}, {"position": [50, 0, 50]}, {"position": [0, 0, -1]}]
    with on_a_floor("vln-ce", U_TURN | {"goals": goals, "reference_path": None}) as world:
        stops, never = (next(run_episodes(world, Scores(logit), Driving(max_steps=2))) for logit in (9, -9))
    assert stops.metrics["success"] == stops.metrics["spl"] == 1
    assert stops.metrics["nav_error"] == pytest.approx(1, abs=0.01) and never.metrics["nav_error"] < 1
    assert never.metrics["success"] == never.metrics["spl"] == never.metrics["arrived"] == 0
    assert never.metrics["oracle_success"] == 1 and not never.trajectory[-1]["stop"]
