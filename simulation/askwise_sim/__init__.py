"""Simulated worlds, rollouts and navigation metrics."""

from askwise_sim.certification.procedure import RouteSplit, certify
from askwise_sim.oracle import Oracle
from askwise_sim.recording import as_rollouts, record_runs
from askwise_sim.rollout import Driving, Run, run_episodes
from askwise_sim.steering import run_steered
from askwise_sim.world import Episode, Trip, World
from askwise_sim.worlds.graph.world import GraphWorld
from askwise_sim.worlds.gym.world import GymWorld
from askwise_sim.worlds.spec import WorldSpec

__all__ = [
    "Driving", "Episode", "GraphWorld", "GymWorld", "Oracle", "RouteSplit", "Run", "Trip", "World", "WorldSpec",
    "as_rollouts", "certify", "record_runs", "run_episodes", "run_steered",
]  # fmt: skip
