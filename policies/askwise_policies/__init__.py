"""Policies, their bundles, and the episode's state machine. Only `export` and `follower` need torch."""

from askwise_policies.bundle import DEMO_BUNDLE, HABITAT_BUNDLE, load_policy
from askwise_policies.observation import STOP, Candidate, Observation, Pose, View
from askwise_policies.policy import Inference, Policy

__all__ = [
    "DEMO_BUNDLE", "HABITAT_BUNDLE", "STOP", "Candidate", "Inference", "Observation", "Policy", "Pose", "View",
    "load_policy",
]  # fmt: skip
