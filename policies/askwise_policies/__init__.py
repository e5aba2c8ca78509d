"""Policies and their bundles. Only `export` and `follower` need torch."""

from askwise_policies.bundles.loading import DEMO_BUNDLE, HABITAT_BUNDLE, load_policy
from askwise_policies.chunks import chunk
from askwise_policies.geometry import Pose
from askwise_policies.observation import STOP, Candidate, Observation, View
from askwise_policies.policy import Inference, Policy
from askwise_policies.remote.server import PolicyServer

__all__ = [
    "DEMO_BUNDLE", "HABITAT_BUNDLE", "STOP", "Candidate", "Inference", "Observation", "Policy", "PolicyServer",
    "Pose", "View", "chunk", "load_policy",
]  # fmt: skip
