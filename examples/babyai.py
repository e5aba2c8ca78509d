"""Train a small policy on a BabyAI level, calibrate and certify it, and check both on fresh seeds.

It needs `pip install 'askwise[gym]' minigrid scikit-learn`.
"""

import hashlib
import json
import warnings

import numpy as np
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX
from sklearn.neural_network import MLPClassifier

from askwise import Gate, calibrate, evaluate
from askwise_policies import Inference, Observation, Policy
from askwise_sim import Driving, GymWorld, as_rollouts, certify, run_episodes

LEVEL, STEPS, MOVES = "BabyAI-GoToLocal-v0", 24, 3  # of the seven actions, the first three turn and go forward


class Seeker(Policy):
    """Reads which of the 7 x 7 cells in view hold the mission's object, which are taken, and its last move."""

    def __init__(self) -> None:
        self.network: MLPClassifier | None = None
        self.seen: list[np.ndarray] = []  # while it is untrained

    def reset(self, instruction: str) -> tuple[int, int]:
        *_, colour, thing = instruction.split()
        return OBJECT_TO_IDX[thing], COLOR_TO_IDX[colour]

    def infer(self, state: tuple[int, int], observation: Observation) -> Inference:
        cells = np.reshape(observation.views[0].features[-147:], (49, 3))  # type: ignore[index]
        wanted, taken = (cells[:, :2] == state).all(axis=1), cells[:, 0] > OBJECT_TO_IDX["empty"]
        inputs = np.hstack([wanted, taken, wanted.any(), np.arange(MOVES) == observation.previous_index]).astype(float)
        logits = np.full(len(observation.candidates), -20.0)
        if self.network:
            (first, second), (first_bias, second_bias) = self.network.coefs_, self.network.intercepts_
            logits[:MOVES] = np.maximum(inputs @ first + first_bias, 0) @ second + second_bias
        else:
            self.seen.append(inputs)
        return Inference(logits, state)


def train(seeds: range) -> Seeker:
    """Imitate the bot."""
    policy = Seeker()
    runs = run_episodes(GymWorld(LEVEL, seeds), policy, Driving("teacher", max_steps=STEPS))
    actions = np.array([step.action for run in runs for step in run.steps], float)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that it has not converged
        network = MLPClassifier((48,), alpha=0.1, learning_rate_init=0.01, max_iter=20, random_state=0)
        policy.network = network.fit(np.array(policy.seen)[actions < MOVES], actions[actions < MOVES])
    policy.fingerprint = f"sha256:{hashlib.sha256(network.coefs_[0].tobytes()).hexdigest()}"
    return policy


def main(training: int = 150, certifying: int = 400, fresh: int = 1000) -> dict[str, float]:
    policy, alone = train(range(training)), Driving(max_steps=STEPS)
    world, new = GymWorld(LEVEL, range(10_000, 10_000 + certifying)), GymWorld(LEVEL, range(20_000, 20_000 + fresh))

    calibration = calibrate(as_rollouts(list(run_episodes(world, policy, alone)), alone.conditions(world, policy)))
    unaided = list(run_episodes(new, policy, alone))
    covered = evaluate(calibration, as_rollouts(unaided, alone.conditions(new, policy)))

    certified = certify(world, policy, success=0.95, families=["confidence"], max_steps=STEPS).calibration
    assert certified, "nothing could be certified"
    print(certified.guarantee.statement)
    helped = list(run_episodes(new, policy, Driving("assisted", Gate(certified), max_steps=STEPS)))
    return {
        "episode_coverage": covered.episode_coverage,
        "success_alone": float(np.mean([run.metrics["arrived"] for run in unaided])),
        "success_with_help": float(np.mean([run.metrics["arrived"] for run in helped])),
        "asks_per_episode": float(np.mean([run.asks for run in helped])),
        "steps_per_episode": float(np.mean([len(run.steps) for run in helped])),
    }


if __name__ == "__main__":
    print(json.dumps(main()))
