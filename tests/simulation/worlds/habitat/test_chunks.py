"""A policy that offers several moves at once."""

import math
from contextlib import closing

import numpy as np
import pytest

from askwise import InputError
from askwise_policies import STOP, Inference, Policy, chunk
from askwise_sim import Driving, WorldSpec, run_episodes
from askwise_sim.worlds.habitat.teachers import right_chunks

TURNS = [f"turn {side} {degrees} degrees" for side in ("left", "right") for degrees in (45, 30, 15)]
CHUNKS = tuple(map(chunk, ["forward 75 cm", "forward 50 cm", "forward 25 cm", *TURNS, "stop"]))


def test_words_become_poses_and_stray_words_never_do():
    path = chunk("Turn left 90 degrees, then move forward 75 cm and right 45°, forward 1.414214m.").path
    expected = [(0, 0, 0, math.pi / 2), (0, 0.75, 0, math.pi / 2), (0, 0.75, 0, math.pi / 4), (1, 1.75, 0, math.pi / 4)]
    assert np.array(path) == pytest.approx(np.array(expected), abs=1e-6) and chunk(" Stop. ") is STOP
    for text in ("", "forward", "forward 30 degrees", "left 2 m", "forward 1,5 m", "forward 75 m", "left 270 deg",
                 "forward 0 m", "forward -1 m", "do not move forward 1 m", "forward 1 m, stop"):  # fmt: skip
        with pytest.raises(InputError):
            chunk(text)


def test_the_teacher_takes_turns_towards_the_way_and_moves_along_it():
    def right(bearing, turns=(15, 45, 90, -15), gained=None):
        gains = np.cos(np.radians(np.arange(0, 360, 15) - bearing))
        gained = [0.0] * len(turns) + (gained or [0.25 * gains[0], 0.75 * gains[0]])
        lengths = np.array([0.0] * len(turns) + [0.25, 0.75])
        return np.flatnonzero(right_chunks(gains, np.radians([*turns, 0, 0]), lengths, np.array(gained))).tolist()

    assert right(0) == [4, 5] and right(0, gained=[0.25, 0.3]) == [4]  # the longer one would hit a wall
    assert right(45) == [0, 1] and right(-60) == [3] and right(135) == [0, 1, 2]
    assert right(40, turns=(180,)) == [2]  # no turn helps


class Chunking(Policy):
    action_space = "vln-ce"

    def reset(self, instruction):
        return None

    def infer(self, state, observation):
        return Inference(-np.arange(len(CHUNKS)), candidates=CHUNKS)


def test_in_habitat_the_teacher_arrives_by_chunks_in_few_steps(habitat_python):
    with closing(WorldSpec(houses=1, routes=1, habitat_python=habitat_python, action_space="vln-ce").open()) as world:
        runs = list(run_episodes(world, Chunking(), Driving("teacher", max_steps=60)))
    for run in runs:
        assert run.metrics["arrived"] and run.metrics["spl"] > 0.85
        assert len(run.steps) < run.metrics["length"] / 0.25  # fewer than its forward steps alone would be
