"""Real habitat-sim, against the geometry from which the houses were made."""

import json
import math
import os
import signal
import sys
from contextlib import closing

import numpy as np
import pytest
import trimesh
from PIL import Image

from askwise import AskwiseWarning, Conditions, InputError, read_rollouts
from askwise_policies import HABITAT_BUNDLE, Inference, Policy, Pose, load_policy
from askwise_policies.geometry import compose
from askwise_robot.perception.panorama import picture_at, stitch
from askwise_sim import Driving, WorldSpec, as_rollouts, certify, record_runs, run_episodes
from askwise_sim.worlds.habitat.process import HabitatProcess, Rig
from askwise_sim.worlds.habitat.world import ALL_ROUND
from askwise_sim.worlds.houses.generate import generate_house
from askwise_sim.worlds.houses.viewpoints import blocked


class Indifferent(Policy):
    def reset(self, instruction):
        return None

    def infer(self, state, observation):
        return Inference([-1.0 if candidate.stop else 0.0 for candidate in observation.candidates])


@pytest.fixture(scope="module")
def world(habitat_python):
    with closing(WorldSpec(houses=12, routes=1, habitat_python=habitat_python).open()) as opened:
        yield opened


def test_a_scenes_semantic_mesh_is_not_read(habitat_python, tmp_path):
    trimesh.creation.box((8, 8, 0.2)).export(tmp_path / "floor.glb")
    (tmp_path / "floor_semantic.ply").write_text("Habitat fails on this, if it reads it.")
    with closing(HabitatProcess(habitat_python, Rig(16, 16, 1.0))) as sim:
        sim.load(tmp_path / "floor.glb")
        assert sim.snap([(1, 1, 0.1)])[0, :2] == pytest.approx((1, 1), abs=0.01)


def test_depth_is_the_distance_to_the_plans_walls(world):
    made, errors = generate_house("test", 0, 1), []
    sim, reaches = world.enter(world.episodes[0]), np.arange(0.02, 20, 0.02)
    for place in sim.snap(np.array(made.building.positions[:12]) * (1, 1, 0)):
        yaw = place[0]  # any angle
        ends = place[:2] + reaches[:, None] * (math.cos(yaw), math.sin(yaw))
        solid = [*made.house.walls, *(piece.box for piece in made.house.furniture if piece.height > 0.9)]
        expected = reaches[blocked(np.broadcast_to(place[:2], ends.shape), ends, solid).argmax()]
        errors.append(abs(sim.look(place, yaw)[0].depth[39:41, 39:41].mean() - expected))
    assert np.median(errors) < 0.03


def test_furniture_has_the_colour_and_the_bearing_that_the_instructions_give_it(world):
    channels, checked = {"red": 0, "green": 1, "blue": 2}, 0
    for index, episode in enumerate(world.episodes[:4]):
        for piece in generate_house("test", index, 1).house.furniture:
            if piece.colour in channels and piece.kind in ("couch", "cabinet", "armchair"):
                x, y = compose(Pose(*piece.box.centre, 0, piece.yaw), Pose(1.3))[:2]
                sights = world.enter(episode).look((x, y, 0), piece.yaw + math.pi / 2, ALL_ROUND)
                colour = picture_at(stitch(sights), math.pi / 2)[60:80, 40:56].mean((0, 1))  # it is on the left
                assert colour.argmax() == channels[piece.colour] and np.ptp(colour) > 40
                checked += 1
    assert checked > 3


def test_the_teacher_arrives_by_waypoints_in_a_few_steps(world):
    runs = list(run_episodes(world, Indifferent(), Driving("teacher"), world.episodes[:6]))
    for run in runs:
        end = run.trajectory[-1]["position"]
        straight = math.dist((end[0], -end[2]), run.episode.goal[:2])
        assert run.metrics["success"] and straight - 0.01 <= run.metrics["nav_error"] < 2
        assert run.metrics["spl"] > 0.5 and 0.3 < run.metrics["ndtw"] < 1
    steps = [step for run in runs for step in run.steps]
    assert len(steps) < 8 * len(runs) and any(len(step.teacher) > 1 for step in steps)


def test_a_wall_is_not_walked_through(world):
    trip = world.start(world.episodes[0])
    trip.move([Pose(40.0)])
    assert generate_house("test", 0, 1).house.room_at(trip.pose[:2]) >= 0 and trip.metrics()["length"] < 25


def test_the_shipped_policy_follows_instructions_in_houses_that_it_never_saw(world):
    assert sum(path.stat().st_size for path in HABITAT_BUNDLE.iterdir()) < 10e6
    runs = list(run_episodes(world, load_policy(HABITAT_BUNDLE)))
    assert sum(run.metrics["success"] for run in runs) >= 6 and not any(run.training_scene for run in runs)
    assert not as_rollouts(runs, Conditions()).slips.cautions()


def test_certification_runs_in_habitat(world):
    with pytest.warns(AskwiseWarning):  # so few routes leave the sets unbounded
        result = certify(world, load_policy(HABITAT_BUNDLE), 0.3, 0.4, families=["confidence"])
    assert result.calibration.guarantee.conditions.action_space == "waypoints"


def test_a_crash_is_named_and_keeps_the_finished_episodes(world, tmp_path):
    def crashing():
        for number, run in enumerate(run_episodes(world, Indifferent(), Driving("teacher"))):
            yield run
            if number == 1:
                os.kill(world.enter(run.episode).pid, signal.SIGKILL)

    with (
        pytest.warns(AskwiseWarning, match="2 ended episodes are kept"),
        pytest.raises(InputError, match=r"Habitat was killed by signal 9 during 'load' in .*home-test-2"),
    ):
        record_runs(crashing(), Driving("teacher").conditions(world, Indifferent()), tmp_path / "runs.jsonl")
    assert len(read_rollouts(tmp_path / "runs.jsonl.partial").lengths) == 2
    assert world.start(world.episodes[2]).observe().rgb.any()  # another simulator is started


def test_the_demo_writes_its_summary_and_its_film(askwise, habitat_python, tmp_path):
    sizes = ("--episodes", 3, "--calibration-episodes", 4, "--alpha", 0.25)
    printed = askwise("habitat", "demo", "--habitat-python", habitat_python, *sizes, "--json").json()
    summary = json.loads((tmp_path / "build/habitat/summary.json").read_text())
    assert summary.items() <= printed.items() and summary["episodes"] == 3
    controls = max(summary["success_shuffled_instructions"], summary["success_blank_images"])
    assert controls <= summary["success_unassisted"] <= summary["success_assisted"]
    assert {"episode_coverage", "asks_per_episode"} <= set(summary)
    with Image.open(tmp_path / "build/habitat/episode.gif") as film:
        assert film.n_frames > 5


def test_a_missing_habitat_is_named(askwise):
    askwise("rollout", "--houses", 1, "--habitat-python", "nowhere/python").refused("nowhere/python: cannot be run")
    askwise("rollout", "--houses", 1, "--habitat-python", sys.executable).refused(
        "cannot import habitat_sim", "No module named 'habitat_sim'"
    )
    askwise("rollout", "--houses", 1, "--action-space", "waypoints").refused("need Habitat")
