"""VLN-CE episode files. Real R2R-CE episodes run on strips of floor, since the meshes are licensed."""

import gzip
import json
import math
import subprocess
from contextlib import closing
from itertools import combinations, pairwise

import numpy as np
import pytest
import trimesh

from askwise import InputError
from askwise_sim import WorldSpec
from askwise_sim.worlds.habitat.episodes import read_episodes

EPISODE = {
    "episode_id": 7,
    "scene_id": "mine/hall.glb",
    "start_position": [0, 0, 0],
    "start_rotation": [0, 0, 0, 1],
    "goals": [{"position": [0, 0, -5], "radius": 1.0}],
    "instruction": {"instruction_text": "Go ahead. "},
}
BAKE = """
import sys, habitat_sim
for scene in sys.argv[1:]:
    backend, agent = habitat_sim.SimulatorConfiguration(), habitat_sim.agent.AgentConfiguration()
    backend.scene_id, backend.gpu_device_id = scene, -1
    agent.sensor_specifications = [habitat_sim.CameraSensorSpec()]
    with habitat_sim.Simulator(habitat_sim.Configuration(backend, [agent])) as sim:
        settings = habitat_sim.NavMeshSettings()
        settings.set_defaults()
        settings.agent_max_slope, settings.agent_max_climb, settings.filter_ledge_spans = 60, 0.4, False
        settings.agent_height = 0.4
        assert sim.recompute_navmesh(sim.pathfinder, settings)
        sim.pathfinder.save_nav_mesh(scene[:-4] + ".navmesh")
"""


def write_episodes(path, *episodes):
    path.write_bytes(gzip.compress(json.dumps({"episodes": episodes}).encode()))
    return path


def write_strips(path, lines):
    """A metre wide, along each pair of points with z up."""
    vertices, faces = [], []
    for a, b in np.array(lines):
        along = np.append((b - a)[:2] / max(math.dist(a[:2], b[:2]), 1e-6), 0) / 2
        aside = np.array([-along[1], along[0], 0])
        rungs = [a - along, a, b, b + along]
        first = len(vertices)
        vertices += [rung + side * aside for rung in rungs for side in (1, -1)]
        faces += [np.add(face, first + 2 * i) for i in range(3) for face in ((0, 1, 3), (0, 3, 2))]
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.Trimesh(vertices, faces, process=False).export(path)
    return path


def follow(trip, choose):
    """Returns the number of steps."""
    candidates = trip.observe().candidates
    for step in range(500):
        if (action := choose(step, candidates)) == 0:
            return step
        trip.execute(candidates[action], action)
    pytest.fail("it never stopped")


@pytest.fixture(scope="module")
def r2r_ce(shared_data):
    folder = shared_data / "matterport/r2r_ce"
    listed, truth = (
        json.loads(gzip.decompress((folder / n).read_bytes())) for n in ("val_seen.json.gz", "val_seen_gt.json.gz")
    )
    return folder, listed["episodes"], truth


def test_the_published_file_is_read_whole(r2r_ce):
    folder, listed, truth = r2r_ce
    episodes = read_episodes(folder / "val_seen.json.gz")
    assert len(episodes) == len(listed) == 778 and len({e.route for e in episodes}) == 259
    assert all(e.dense_reference and len(e.reference) == len(truth[e.id]["locations"]) for e in episodes)


def test_the_published_actions_retrace_the_published_path(r2r_ce, habitat_python, tmp_path):
    _, listed, truth = r2r_ce
    chosen = {}
    for episode in listed:
        places = np.array(truth[str(episode["episode_id"])]["locations"])
        strides = np.hypot(*np.diff(places[:, [0, 2]], axis=0).T)
        if np.allclose(strides, 0.25, atol=1e-4) and np.ptp(places[:, 1]) < 0.15:  # it never slid along a wall
            name = f"{episode['trajectory_id']}.glb"
            chosen[name] = episode | {"scene_id": name}
            write_strips(tmp_path / name, list(pairwise(places[:, [0, 2, 1]] * (1, -1, 1))))
        if len(chosen) == 8:
            break
    file = write_episodes(tmp_path / "some.json.gz", *chosen.values())
    (tmp_path / "some_gt.json.gz").write_bytes(gzip.compress(json.dumps(truth).encode()))
    spec = WorldSpec(episodes=file, scenes=tmp_path, habitat_python=habitat_python, action_space="vln-ce")
    with closing(spec.open()) as world:
        assert len(world.episodes) == 8
        for episode in world.episodes:
            trip, published = world.start(episode), truth[episode.id]
            seen = trip.observe()
            assert seen.rgb.shape == (224, 224, 3) and seen.depth.shape == (256, 256)
            follow(trip, lambda step, _: published["actions"][step])  # noqa: B023
            walked = np.array([place["position"] for place in trip.trajectory()])
            assert walked[:, [0, 2]] == pytest.approx(np.array(published["locations"])[:, [0, 2]], abs=0.01)
            assert trip.metrics()["success"] and trip.metrics()["ndtw"] > 0.95


def test_the_teacher_finishes_real_episodes_on_strips_along_the_matterport_graph(r2r_ce, habitat_python, tmp_path):
    folder, listed, _ = r2r_ce
    routes = {episode["trajectory_id"]: episode for episode in listed}
    scenes = list(dict.fromkeys(episode["scene_id"] for episode in listed))[:3]
    for scene in scenes:
        nodes = json.loads((folder.parent / f"connectivity/{scene.split('/')[1]}_connectivity.json").read_text())
        floor = [(node["pose"][3], node["pose"][7], node["pose"][11] - node["height"]) for node in nodes]
        pairs = combinations([i for i, node in enumerate(nodes) if node["included"]], 2)
        write_strips(tmp_path / scene, [(floor[a], floor[b]) for a, b in pairs if nodes[a]["unobstructed"][b]])
    subprocess.run([habitat_python, "-c", BAKE, *(tmp_path / scene for scene in scenes)], check=True)
    chosen = [episode for scene in scenes for episode in [e for e in routes.values() if e["scene_id"] == scene][:4]]
    file = write_episodes(tmp_path / "some.json.gz", *chosen)
    spec = WorldSpec(episodes=file, scenes=tmp_path, habitat_python=habitat_python, action_space="vln-ce")
    with closing(spec.open()) as world:
        assert len(world.episodes) > 8
        for episode, published in zip(world.episodes, chosen, strict=True):
            trip = world.start(episode)
            assert trip.metrics()["nav_error"] == pytest.approx(published["info"]["geodesic_distance"], rel=0.3)
            follow(trip, lambda _, candidates: trip.teacher(candidates)[-1])  # noqa: B023
            assert trip.metrics()["nav_error"] <= 0.5 and trip.metrics()["spl"] > 0.8


def test_episodes_that_cannot_be_walked_are_listed_and_left_out(askwise, habitat_python, tmp_path):
    write_strips(tmp_path / "hall.glb", [((0, 0, 0), (0, 5, 0)), ((1.4, 0, 0), (1.4, 4, 0)), ((6, 0, 0), (6, 5, 0))])
    goals = {"fine": [0, 0, -5], "island": [1.4, 0, -2], "apart": [6, 0, -2], "void": [20, 0, 0]}
    episodes = [EPISODE | {"episode_id": name, "goals": [{"position": goal}]} for name, goal in goals.items()]
    run = ("rollout", "--habitat-python", habitat_python, "--scenes", ".", "--max-steps", 1, "--json", "--episodes")
    finished = askwise(*run, write_episodes(tmp_path / "e.json.gz", *episodes))
    assert finished.json()["episodes"] == 1 and "3 of 4 episodes cannot be walked" in finished.err
    for said in ("island: the floor nearest its goal is cut off", "apart: its start and its goal", "void: no floor"):
        assert said in finished.err


def test_a_users_own_scene_and_what_can_be_wrong_with_it(habitat_python, tmp_path):
    far = EPISODE | {"episode_id": 8, "goals": [{"position": [9, 0, 9]}]}
    file = write_episodes(tmp_path / "own.json.gz", EPISODE, far, EPISODE | {"episode_id": 9, "scene_id": "broken.glb"})
    spec = WorldSpec(episodes=file, scenes=tmp_path, habitat_python=habitat_python, action_space="vln-ce")
    write_strips(tmp_path / "hall.glb", [((0, 0, 0), (0, 5, 0))])
    with pytest.raises(InputError, match=r"1 of the episodes' 2 scenes are missing, such as .*broken\.glb"):
        spec.open()
    (tmp_path / "broken.glb").write_text("not a mesh")
    with closing(spec.open()) as world:
        trip = world.start(world.episodes[0])
        assert follow(trip, lambda _, candidates: trip.teacher(candidates)[0]) in (16, 17)  # to within 1 m
        with pytest.raises(InputError, match="episode 8: no walkable way"):
            world.start(world.episodes[1])
        with pytest.raises(InputError, match=r"broken\.glb"):
            world.start(world.episodes[2])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"goals": None}, "has no goal"),
        ({"start_rotation": [1, 0, 0, 0]}, "unit quaternion"),
        ({"start_position": [0, 0]}, "start_position"),
        ({"episode_id": "7"}, "appears twice"),
    ],
)
def test_a_bad_episode_is_named(tmp_path, change, cause):
    with pytest.raises(InputError, match=f"episode 2.*{cause}"):
        read_episodes(write_episodes(tmp_path / "bad.json.gz", EPISODE, EPISODE | {"episode_id": 8} | change))
