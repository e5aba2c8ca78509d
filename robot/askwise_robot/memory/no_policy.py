"""What stands in for the policy of a robot that has only its memory and its operator."""

import numpy as np

from askwise_policies import Inference, Observation, Policy

NO_POLICY = "none"  # in place of a bundle


class NoPolicy(Policy):
    """It scores every candidate alike. Give its trips a gate that asks at every step."""

    fingerprint = NO_POLICY
    provider = "no policy"

    def reset(self, instruction: str) -> None:
        return None

    def infer(self, state: None, observation: Observation) -> Inference:
        return Inference(np.zeros(len(observation.candidates)))
