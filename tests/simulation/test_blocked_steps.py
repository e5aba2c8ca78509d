"""A step that was blocked is not one of the episode's, in rollouts and in certification's trees alike."""

import numpy as np

from askwise import Conditions
from askwise.certification.procedure import trial_gate
from askwise.conformal.asking.rules import ConfidenceRule
from askwise_policies import STOP, Candidate, Inference, Observation, Policy, Pose
from askwise_sim import Driving, Episode, Trip, World, as_rollouts, run_episodes
from askwise_sim.certification.trees import EpisodeTrees

CANDIDATES = (Candidate("on", "ahead", (Pose(1.0),)), STOP)
RULE = ConfidenceRule(doubt=0.4)


class Hall(World):
    """The goal lies two steps ahead. The second is blocked as often as the episode's name says."""

    action_space = "hall"
    episodes = tuple(Episode(str(blocks), "hall", str(blocks), "Go.") for blocks in (0, 1, 2, 9))
    described = Conditions(motion="robot")

    def start(self, episode):
        return HallTrip(int(episode.id))


class HallTrip(Trip):
    def __init__(self, blocks, x=0):
        self.blocks, self.x = blocks, x

    def observe(self):
        return Observation(CANDIDATES, odometry=Pose(self.x))

    def teacher(self, candidates):
        return [int(self.x == 2)]

    def execute(self, candidate, index):
        if self.x == 1 and self.blocks:
            self.blocks -= 1
            return "blocked"
        self.x += 1

    def fork(self):
        return HallTrip(self.blocks, self.x)

    def metrics(self):
        return {"success": float(self.x == 2)}

    def trajectory(self):
        return []


class Sure(Policy):
    def reset(self, instruction):
        return None

    def infer(self, state, observation):
        x = observation.odometry.x
        return Inference([0.0, 9.0] if x == 2 else [5.0 + x, 0.0])


def test_a_rollout_holds_each_step_once_and_counts_every_ask():
    runs = list(run_episodes(Hall(), Sure(), Driving("assisted", trial_gate(RULE))))
    assert [[step.action for step in run.steps] for run in runs] == [[0, 0, 1]] * 3 + [[0, None]]
    assert [run.asks for run in runs] == [0, 0, 1, 3]


def test_the_trees_hold_the_same_steps_as_the_rollouts():
    world, driving = Hall(), Driving("assisted", trial_gate(RULE))
    runs = list(run_episodes(world, Sure(), driving))
    trees, everything = EpisodeTrees(world, Sure(), world.episodes), np.arange(4)
    walked, recorded = trees.rollouts(RULE, everything), as_rollouts(runs, driving.conditions(world, Sure()))
    assert walked.lengths.tolist() == recorded.lengths.tolist()
    assert np.allclose(walked.probabilities, recorded.probabilities)
    assert trees.run(RULE, everything).asks.tolist() == [run.asks for run in runs]


def test_a_fitted_rule_sees_no_trace_of_a_step_that_was_blocked():
    trees = EpisodeTrees(Hall(), Sure(), Hall.episodes)
    clear, blocked = (trees.features(trees.visits(RULE, np.array([episode]))) for episode in (0, 1))
    assert np.array_equal(blocked, clear[[0, 1, 1, 2]])
