"""Policies and their bundles. Only `export` and `follower` need torch."""

from askwise_client import Pixel, PolicyServer, Proposals, Voting
from askwise_policies.bundles.loading import DEMO_BUNDLE, HABITAT_BUNDLE, load_policy
from askwise_policies.chunks import chunk
from askwise_policies.geometry import Pose
from askwise_policies.observation import STOP, Candidate, Observation, View
from askwise_policies.policy import Inference, Policy

__all__ = [
    "DEMO_BUNDLE", "HABITAT_BUNDLE", "STOP", "Candidate", "Inference", "Observation", "Pixel", "Policy",
    "PolicyServer", "Pose", "Proposals", "View", "Voting", "chunk", "load_policy",
]  # fmt: skip
