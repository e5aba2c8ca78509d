"""The robot's own control in real habitat-sim, against the geometry from which the houses were made."""

import math
from contextlib import closing

import numpy as np
import pytest

from askwise import InputError
from askwise.conformal.asking.rules import ConfidenceRule
from askwise_policies import HABITAT_BUNDLE, Candidate, Inference, Policy, Pose, load_policy
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.control.path_follower import Velocity
from askwise_robot.trip.codes import Outcome
from askwise_sim import Driving, WorldSpec, run_episodes
from askwise_sim.certification.trees import EpisodeTrees
from askwise_sim.metrics import mean_metrics
from askwise_sim.worlds.houses.generate import generate_house

HOUSE = generate_house("validation", 1, 1).house


class Indifferent(Policy):
    def reset(self, instruction):
        return None

    def infer(self, state, observation):
        return Inference([0.0 if candidate.stop else -1.0 for candidate in observation.candidates])


@pytest.fixture(scope="module")
def world(habitat_python):
    with closing(WorldSpec(2, "validation", 1, habitat_python=habitat_python, motion="robot").open()) as opened:
        yield opened


def room_around(place, boxes):
    boxes = np.array(boxes)
    return np.hypot(*(np.clip(place, boxes[:, :2], boxes[:, 2:]) - place).T).min()


@pytest.mark.parametrize("turn", [0.4, 2.0, 3.6, 5.2])
def test_a_body_that_drives_blindly_is_stopped_where_the_plan_says_and_does_not_slide(world, turn):
    trip = world.start(world.episodes[1])
    trip.roll(Velocity(0, turn), 1)
    for _ in range(200):
        trip.roll(Velocity(0.1, 0), 1)
    end = trip.odometry()
    assert trip.metrics()["collisions"] == 1 and trip.metrics()["seconds"] == 201
    assert math.atan2(end.y, end.x) % math.tau == pytest.approx(turn)
    for _ in range(10):
        trip.roll(Velocity(0.01, 0), 1)
    assert room_around(trip.pose[:2], HOUSE.walls) >= 0.2
    assert room_around(trip.pose[:2], [*HOUSE.walls, *(piece.box for piece in HOUSE.furniture)]) < 0.28

    before = trip.metrics()["collisions"]
    for speed in (-0.1, 0.1, 0.1, 0.1):
        trip.roll(Velocity(speed, 0), 1)
    assert trip.metrics()["collisions"] == before + 1


def test_a_frame_without_colour_has_the_same_depth(world):
    trip = world.start(world.episodes[1])
    np.testing.assert_array_equal(trip.sight(colour=False).depth, trip.sight().depth)
    assert trip.sight().rgb.shape == (128, 128, 3)


def test_the_teacher_arrives_on_the_robots_own_control(world):
    driving = Driving("teacher")
    [run] = run_episodes(world, Indifferent(), driving, world.episodes[1:])
    assert run.outcome is Outcome.STOPPED and run.metrics["arrived"] and not run.metrics["collisions"]
    for step in run.trajectory:
        assert room_around((step["position"][0], -step["position"][2]), HOUSE.walls) > 0.22
    # It turns at most three quarters of the way round at each step, and keeps to its speed limits.
    assert 1.5 * math.pi / 0.8 < run.metrics["seconds_looking"] <= 7.5 * len(run.steps)
    assert run.metrics["seconds"] - run.metrics["seconds_looking"] > run.metrics["length"] / 0.3
    conditions = driving.conditions(world, Indifferent())
    assert (conditions.motion, conditions.stuck_asks, conditions.look) == ("robot", True, "varied")
    assert (conditions.control, conditions.looking, conditions.clear_start) == ("mapped", "turning", 0.8)
    assert world.propose == Waypoints()  # the perceiver's, and not the sliding agent's


def test_a_way_into_a_wall_is_blocked_untouched_and_a_fork_goes_its_own_way(world):
    trip = world.start(world.episodes[1])
    seen = trip.observe()
    twin, behind = trip.fork(), Candidate("wall", "into the wall", (Pose(-9.0, yaw=math.pi),))
    assert trip.execute(behind, 0) == "blocked" and not trip.metrics()["collisions"]
    assert trip.observe().step == 0 and trip.observe().odometry != seen.odometry
    assert twin.observe().odometry == seen.odometry and twin.metrics()["length"] == 0
    assert twin.execute(seen.candidates[0], 0) == "arrived"
    assert math.dist(twin.observe().odometry[:2], seen.candidates[0].path[-1][:2]) < 0.05


def test_certifications_trees_take_the_steps_that_a_rollout_takes(world):
    policy, episodes = load_policy(HABITAT_BUNDLE), world.episodes[1:]
    [run] = run_episodes(world, policy, Driving(max_steps=2), episodes)
    unasked = EpisodeTrees(world, policy, episodes, max_steps=2).rollouts(ConfidenceRule(doubt=2), np.arange(1))
    for step, row in zip(run.steps, unasked.probabilities, strict=True):
        assert row[: len(step.logits)] == pytest.approx(step.decision.probabilities)


def test_a_summary_counts_collisions_and_weighs_speed_by_time():
    trips = [(1, 10, 100, 60), (2, 2, 20, 0)]
    means = mean_metrics(
        [dict(zip(("collisions", "length", "seconds", "seconds_looking"), t, strict=True)) for t in trips]
    )
    assert means["seconds_per_episode"] == 60
    assert (means["collisions"], means["seconds"], means["mean_speed"], means["looking_share"]) == (3, 60, 0.1, 0.5)


def test_only_habitat_has_a_body():
    with pytest.raises(InputError, match="--motion robot needs Habitat"):
        WorldSpec(houses=1, motion="robot").open()
