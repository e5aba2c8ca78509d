"""Simulated worlds, rollouts and navigation metrics."""

from askwise_policies.world import Episode, Trip, World
from askwise_sim.certification.procedure import RouteSplit, certify
from askwise_sim.graph.world import GraphWorld
from askwise_sim.oracle import Oracle
from askwise_sim.recording import as_rollouts, record_runs
from askwise_sim.rollout import Driving, Run, run_episodes
from askwise_sim.worlds import WorldSpec

__all__ = [
    "Driving", "Episode", "GraphWorld", "Oracle", "RouteSplit", "Run", "Trip", "World", "WorldSpec",
    "as_rollouts", "certify", "record_runs", "run_episodes",
]  # fmt: skip
