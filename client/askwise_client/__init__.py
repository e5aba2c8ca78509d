"""What runs beside a policy: the rollout writer and the policy server. It needs Python 3.8 and NumPy alone.

The `askwise` and `askwise_policies` packages offer these same objects under the same names.
"""

from askwise_client.errors import AskwiseWarning, InputError
from askwise_client.observation import STOP, Candidate, Observation, Pose, View
from askwise_client.policy import Inference, Policy
from askwise_client.proposals import Pixel, Proposals, Voting
from askwise_client.server import PolicyServer
from askwise_client.writer import RolloutWriter

__all__ = [
    "STOP", "AskwiseWarning", "Candidate", "Inference", "InputError", "Observation", "Pixel", "Policy", "PolicyServer",
    "Pose", "Proposals", "RolloutWriter", "View", "Voting",
]  # fmt: skip
