"""Policies that give proposals, and an observation for them."""

import math

import numpy as np

from askwise_policies import STOP, Candidate, Observation, Policy, Pose, Proposals, Voting

TURN = math.radians(15)
STEPS = (
    STOP,
    Candidate("forward", "forward", (Pose(0.25),)),
    Candidate("left", "left", (Pose(yaw=TURN),)),
    Candidate("right", "right", (Pose(yaw=-TURN),)),
)
SEEN = Observation(STEPS, rgb=np.zeros((20, 40, 3), np.uint8))


class Scripted(Policy):
    """Gives its answers in turn, and then the last again. An answer is a list of proposals, or `Proposals`."""

    fingerprint = "scripted"

    def __init__(self, *answers, action_space="vln-ce", **voting):
        self.answers = [one if isinstance(one, Proposals) else Proposals(one) for one in answers]
        self.voting = Voting(**{"samples": len(self.answers[0].proposals)} | voting)
        self.action_space = action_space
        self.seen = []

    def reset(self, instruction):
        return 0

    def infer(self, state, observation):
        self.seen.append(observation)
        return self.answers[min(state, len(self.answers) - 1)]._replace(state=state + 1)
