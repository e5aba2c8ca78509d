"""The operator who points in Habitat, checked against the plan of the house."""

import math
import random
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest

from askwise_policies import Inference
from askwise_policies.geometry import compose
from askwise_sim import Oracle, WorldSpec
from askwise_sim.live_episode import LiveEpisode
from askwise_sim.worlds.houses.generate import generate_house
from askwise_sim.worlds.houses.viewpoints import blocked
from trips import begun, decide

WALLS = np.array(generate_house("test", 0, 1).house.walls)


def from_walls(line):
    points = np.concatenate([np.linspace(a[:2], b[:2], 50) for a, b in pairwise(line)])[:, None]
    return np.linalg.norm(points - points.clip(WALLS[:, :2], WALLS[:, 2:]), axis=-1).min()


@pytest.fixture(scope="module")
def world(habitat_python):
    with closing(WorldSpec(houses=1, routes=3, habitat_python=habitat_python).open()) as opened:
        yield opened


def test_pointing_alone_arrives_without_touching_a_wall(world):
    asks = steps = 0
    for episode in world.episodes:
        live = LiveEpisode(world, episode, begun(always_ask=True), Oracle(answers="place"))
        while not live.machine.ended:
            seen, start = live.trip.observe(), live.trip.pose
            step = decide(live.machine, seen, Inference([0.0] * len(seen.candidates)))
            live.teacher = live.trip.teacher(step.candidates)
            live.act()
            step = live.machine.steps[-1]
            if step.leg and step.leg.move.path:
                line = [start, *(compose(start, pose) for pose in step.leg.move.path)]
                assert from_walls(line) > min(0.25, from_walls([start, start]) - 0.05)
                assert math.dist(line[-1][:2], live.trip.pose[:2]) < 0.02  # it slid along nothing
        assert live.metrics()["arrived"]
        asks, steps = asks + live.machine.asks, steps + len(live.machine.steps)
    assert asks < 0.7 * steps


def test_a_wrong_place_is_in_sight_too(world):
    trip = world.start(world.episodes[0])
    places = [compose(trip.pose, trip.wrong_way(10, random.Random(seed)).points[-1])[:2] for seed in range(8)]
    assert len(set(places)) == 8 and not blocked(np.tile(trip.pose[:2], (8, 1)), np.array(places), WALLS).any()
