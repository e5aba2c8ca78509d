"""A step at which no candidate is right is a miss, and one that the world cannot judge has no label."""

import json
import pickle
import random
from contextlib import closing

import numpy as np
import pytest

from askwise import AskwiseWarning, Rollouts, calibrate, evaluate, read_rollouts
from askwise.conformal.asking.rules import ConfidenceRule
from askwise_policies import Inference, Policy, chunk
from askwise_sim import NONE_RIGHT, Driving, WorldSpec, as_rollouts, record_runs, run_episodes
from askwise_sim.certification.trees import EpisodeTrees
from askwise_sim.worlds.habitat.episodes import scene_names
from askwise_sim.worlds.habitat.teachers import right_chunks


class OneMove(Policy):
    """A random walker that offers only the move that it drew."""

    def reset(self, instruction):
        return instruction

    def infer(self, state, observation):
        drawn = random.Random(f"{state} {observation.step}").choice(observation.candidates)
        return Inference([0.0], state, (drawn,))


@pytest.mark.parametrize(("version", "missed"), [(None, True), (1, False), (2, False), (3, True)])
def test_an_empty_teacher_is_a_miss_from_version_3_on(tmp_path, version, missed):
    header = {"format": "askwise.rollouts", "version": version} if version else {}
    steps = [{"logits": [1, 0], "teacher": teacher} for teacher in (0, [], None, [-100])]
    (tmp_path / "r.jsonl").write_text((json.dumps(header | {"steps": steps}) + "\n") * 3)
    read = read_rollouts(tmp_path / "r.jsonl")
    assert read.missed.tolist() == [False, missed, False, False] * 3
    assert read.labelled.tolist() == [True, missed, False, False] * 3
    assert read.valid.sum(axis=1).tolist() == [2] * 12


def test_a_blank_cell_and_an_all_false_mask_stay_unlabelled(tmp_path):
    (tmp_path / "actions.csv").write_text("episode,step,logit,teacher\na,0,1,1\na,0,0,0\na,1,1,0\na,1,0,\n")
    (tmp_path / "steps.csv").write_text('episode,step,logits,teacher\na,0,"[1, 0]",0\na,1,"[1, 0]",\na,2,"[1, 0]",[]\n')
    masks = Rollouts.from_arrays(np.eye(2), np.array([[True, False], [False, False]]), [2])
    assert read_rollouts(tmp_path / "actions.csv").labelled.tolist() == masks.labelled.tolist() == [True, False]
    steps = read_rollouts(tmp_path / "steps.csv")
    assert (steps.labelled.tolist(), steps.missed.tolist()) == ([True, False, True], [False, False, True])


def test_a_walker_that_offers_one_move_is_judged_against_the_worlds_best(tmp_path):
    world, policy = WorldSpec(houses=3).open(), OneMove()
    truth = []

    def judge(live, seen):
        truth.append(
            live.machine.step.candidates[0] in [seen.candidates[at] for at in live.trip.teacher(seen.candidates)]
        )

    runs = list(run_episodes(world, policy, batch_size=1, watch=judge))
    record_runs(runs, Driving().conditions(world, policy), tmp_path / "r.jsonl")
    read = read_rollouts(tmp_path / "r.jsonl")
    assert read.labelled.all() and (~read.missed).tolist() == truth and 0.1 < np.mean(truth) < 0.5
    trees = EpisodeTrees(world, policy, world.episodes).rollouts(ConfidenceRule(doubt=1), np.arange(len(runs)))
    assert trees.missed.tolist() == read.missed.tolist()
    with pytest.warns(AskwiseWarning):
        made = calibrate(read)
        measured = evaluate(made, read)
    assert made.guarantee.coverage is None
    assert measured.episode_coverage == np.logical_and.reduceat(truth, read.starts).mean() < 0.2


def test_the_value_survives_the_way_from_another_process():
    assert pickle.loads(pickle.dumps([NONE_RIGHT]))[0] is NONE_RIGHT


def test_the_least_bad_chunk_is_not_right():
    gains = np.cos(np.radians(np.arange(0, 360, 15) - 80))
    assert not right_chunks(gains, np.radians([-30, 0]), np.array([0, 0.75]), np.array([0, 0.75 * gains[0]])).any()


@pytest.mark.parametrize("space", ["vln-ce", "waypoints"])
def test_in_habitat_a_policy_that_only_turns_away_misses(habitat_python, space):
    class Turning(Policy):
        def reset(self, instruction):
            return None

        def infer(self, state, observation):
            return Inference([0.0], None, (chunk("turn left 90 degrees"),))

    with closing(WorldSpec(houses=1, routes=1, habitat_python=habitat_python, action_space=space).open()) as world:
        driving = Driving(max_steps=4)
        read = as_rollouts(list(run_episodes(world, Turning(), driving)), driving.conditions(world, Turning()))
    assert read.labelled.all() and read.missed.sum() >= 2


def test_scenes_whose_files_share_a_name_have_names_of_their_own():
    expected = {
        "mp3d/17DRP5sb8fy/17DRP5sb8fy.glb": "17DRP5sb8fy",
        "hm3d/val/00800-TEEsavR23oF/TEEsavR23oF.basis.glb": "TEEsavR23oF",
        "flat/mesh.glb": "flat",
        "replica/office_0/habitat/mesh_semantic.ply": "office_0",
        "north/floor.glb": "north/floor",
        "south/floor.glb": "south/floor",
    }
    assert scene_names(set(expected)) == expected and scene_names({"flat/mesh.glb"}) == {"flat/mesh.glb": "flat"}
