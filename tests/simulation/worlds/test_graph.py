import base64
import json
import math

import h5py
import networkx as nx
import numpy as np
import pytest

from askwise import InputError
from askwise_policies import STOP, Candidate, Pose
from askwise_policies.bundles.inputs import InputEncoder
from askwise_sim import GraphWorld
from askwise_sim.worlds.graph.submission import score_submission

# A 4 m square abcd with a tail ce. North is +y.
PLACES = {"a": (0, 0), "b": (0, 4), "c": (4, 4), "d": (4, 0), "e": (6, 4), "hidden": (2, 2)}
EDGES = {"ab", "bc", "cd", "ad", "ce", "ahidden"}


@pytest.fixture
def folder(tmp_path):
    viewpoints = [
        {
            "image_id": name,
            "included": name != "hidden",
            "pose": [0, 0, 0, x, 0, 0, 0, y, 0, 0, 0, 1.5, 0, 0, 0, 1],
            "unobstructed": [name + other in EDGES or other + name in EDGES for other in PLACES],
        }
        for name, (x, y) in PLACES.items()
    ]
    (tmp_path / "s_connectivity.json").write_text(json.dumps(viewpoints))
    (tmp_path / "s.json").write_text(json.dumps({name: [f"{name}{i}" for i in range(8)] for name in PLACES}))
    entry = {"scan": "s", "path_id": 7, "path": list("abce"), "heading": 0.0, "instructions": ["go"]}
    (tmp_path / "episodes.json").write_text(json.dumps([entry]))
    return tmp_path


def start(folder, **panoramas):
    world = GraphWorld.read(folder / "episodes.json", folder, **panoramas)
    return world.start(world.episodes[0])


def test_an_agent_sees_only_from_where_it_stands(folder):
    trip = start(folder, captions=folder)
    north, east, stop = trip.observe().candidates
    assert (north.caption, east.caption, stop) == ("a0", "a2", STOP)
    assert north.path[0] == pytest.approx((4, 0, 0, 0)) and east.path[0] == pytest.approx((0, -4, 0, -math.pi / 2))
    assert (north.label, east.label) == ("4.0 m ahead", "4.0 m right")
    trip.execute(east, 1)
    seen = trip.observe()
    assert (seen.previous, seen.previous_index, seen.step) == (east, 1, 1)
    assert seen.odometry == pytest.approx(east.path[0])
    assert {view.caption: round(math.degrees(view.heading)) for view in seen.views[:3]} == {"d0": 90, "d1": 45, "d2": 0}


def test_the_teacher_knows_ties_distant_candidates_and_the_goal(folder):
    trip = start(folder)
    assert trip.teacher(trip.observe().candidates) == [0, 1]
    far = Candidate("e", "far", (Pose(4, -6),))
    assert trip.teacher([STOP, far]) == [1]
    trip.execute(far, 1)
    assert trip.teacher(trip.observe().candidates) == [1]
    assert len(trip.trajectory()) == 4 and trip.metrics()["spl"] == 1


@pytest.mark.parametrize("name", ["f.tsv", "f.npz", "f.hdf5"])
def test_feature_files(folder, name):
    values = np.arange(36, dtype="<f4").repeat(2).reshape(36, 2)
    (folder / "f.tsv").write_text(
        "".join(f"s\t{v}\t640\t480\t60\t{base64.b64encode(values).decode()}\n" for v in PLACES)
    )
    np.savez(folder / "f.npz", **{f"s_{v}": values for v in PLACES})
    with h5py.File(folder / "f.hdf5", "w") as file:
        file.update({f"s_{v}": values for v in PLACES})
    seen = start(folder, features=folder / name).observe()
    assert [candidate.features[0] for candidate in seen.candidates[:2]] == [12, 15] and len(seen.views) == 36


def score(folder, *trajectories, **options):
    entries = [{"instr_id": "7_0", "trajectory": [[name, 0, 0] for name in names]} for names in trajectories]
    (folder / "t.json").write_text(json.dumps(entries))
    return score_submission(folder / "t.json", GraphWorld.read(folder / "episodes.json", folder), **options)


def test_metrics_by_hand(folder):
    # The best warping pairs d with b, 8 m apart, and the last c with e, 2 m apart.
    assert score(folder, "aadcec") == pytest.approx(
        {"episodes": 1, "missing": 0, "success_rate": 1, "oracle_success_rate": 1, "spl": 10 / 12}
        | {"nav_error": 2, "length": 12, "ndtw": math.exp(-(8 + 2) / (4 * 3))}
    )
    passed_by = score(folder, "abcd")
    assert (passed_by["success_rate"], passed_by["oracle_success_rate"], passed_by["spl"]) == (0, 1, 0)


def test_rxrs_paths_are_scored_as_r2rs_trajectories_are(folder):
    (folder / "rxr.jsonl").write_text(json.dumps({"instruction_id": "7_0", "path": list("aadcec")}) + "\n")
    world = GraphWorld.read(folder / "episodes.json", folder)
    assert score_submission(folder / "rxr.jsonl", world) == score(folder, "aadcec")


@pytest.mark.parametrize(
    ("paths", "message"), [(["ac"], "jumps"), (["bc"], "must begin"), (["az"], "'z'"), (["a", "a"], "twice")]
)
def test_bad_submissions(folder, paths, message):
    with pytest.raises(InputError, match=message):
        score(folder, *paths)


def test_the_shortest_path_agent_scores_as_published(shared_data, askwise):
    data = shared_data / "matterport"
    episodes, submission = data / "r2r/R2R_val_unseen.json", data / "r2r/val_unseen_shortest_agent.json"
    result = askwise("metrics", submission, "--episodes", episodes, "--graphs", data / "connectivity", "--json").json()
    assert (result["episodes"], result["success_rate"]) == (2349, 1.0)
    assert result["length"] == pytest.approx(9.48, abs=0.005)


def test_reverie_distances_agree_with_networkx(shared_data):
    data = shared_data / "matterport"
    world = GraphWorld.read(data / "reverie/REVERIE_val_unseen.json", data / "connectivity", data / "captions")
    episode = world.episodes[0]
    assert len(world.episodes) == 3433 and episode.id == f"{episode.route}_215_0"
    listed = json.loads((data / f"connectivity/{episode.scene}_connectivity.json").read_text())
    graph = nx.Graph(
        (a["image_id"], b["image_id"], {"weight": math.dist(a["pose"][3:12:4], b["pose"][3:12:4])})
        for a in listed
        for b, free in zip(listed, a["unobstructed"], strict=True)
        if free and a["included"] and b["included"]
    )
    assert world.start(episode).metrics()["nav_error"] == pytest.approx(
        nx.dijkstra_path_length(graph, episode.path[0], episode.path[-1])
    )


@pytest.mark.parametrize("lines", [False, True])
def test_episodes_that_are_already_split_and_trajectories_in_an_object(folder, lines):
    (entry,) = json.loads((folder / "episodes.json").read_text())
    del entry["instructions"]
    entries = [entry | {"instr_id": name, "instruction": "go"} for name in ("7_0", "7_2")]
    (folder / "episodes.json").write_text("\n".join(map(json.dumps, entries)) if lines else json.dumps(entries))
    world, paths = GraphWorld.read(folder / "episodes.json", folder), folder / "paths.json"
    given = [{"instr_id": "7_0", "trajectory": {"path": [["a"], ["b", "c"], ["e"]], "obj_heading": [0.1]}}]
    paths.write_text(json.dumps([*given, {"instr_id": "7_2", "trajectory": ["a", "b"]}]))
    scored = score_submission(paths, world)
    assert (scored["success_rate"], scored["spl"], scored["length"]) == (0.5, 0.5, 7)
    paths.write_text(json.dumps([{"instr_id": "7_0", "trajectory": "a b"}]))
    with pytest.raises(InputError, match="must be a list of steps"):
        score_submission(paths, world)


def test_class_logits_after_the_features_can_be_cut_off(folder):
    np.savez(folder / "f.npz", **{f"s_{name}": np.tile(np.arange(7.0), (36, 1)) for name in PLACES})
    with pytest.raises(InputError, match="give --feature-size 3"):
        InputEncoder(feature_size=3).observations(
            [start(folder, features=folder / "f.npz").observe()], ["view_features"]
        )
    seen = start(folder, features=folder / "f.npz", feature_size=3).observe()
    assert seen.candidates[0].features.tolist() == [0, 1, 2]
