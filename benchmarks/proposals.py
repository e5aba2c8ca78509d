"""The shipped policies with their logits hidden, so that they show only paths: sampled ones, or their best alone."""

import argparse
import json
import math
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from askwise import Steering, calibrate, evaluate
from askwise.distribution import as_row, from_step
from askwise_policies import (
    DEMO_BUNDLE,
    HABITAT_BUNDLE,
    Candidate,
    Observation,
    Policy,
    Proposals,
    Voting,
    load_policy,
)
from askwise_sim import Driving, World, WorldSpec, as_rollouts, run_episodes, run_steered

_TARGET = 0.9
_POINTS = 16  # of a path in Habitat


class PathsOnly(Policy):
    """With one sample it is greedy. `scatter` turns each path by that many degrees, as a standard deviation."""

    def __init__(self, policy: Policy, samples: int, seed: int, scatter: float = 0, random_doubt: bool = False) -> None:
        self.voting = Voting(samples)
        self.action_space = policy.action_space
        self.fingerprint = policy.fingerprint
        self._policy = policy
        self._samples = samples
        self._scatter = math.radians(scatter)
        self._random_doubt = random_doubt
        self._rng = np.random.default_rng(seed)

    def reset(self, instruction: str) -> Any:
        return self._policy.reset(instruction)

    def infer(self, state: Any, observation: Observation) -> Proposals:
        return self.infer_batch([state], [observation])[0]

    def infer_batch(self, states: Sequence[Any], observations: Sequence[Observation]) -> list[Proposals]:
        answers = []
        for inference, seen in zip(self._policy.infer_batch(states, observations), observations, strict=True):
            chances, _ = from_step(as_row(inference.logits))
            drawn = (
                self._rng.choice(len(chances), self._samples, p=chances) if self._samples > 1 else [chances.argmax()]
            )
            doubt = self._rng.random() if self._random_doubt else None
            answers.append(Proposals([self._path(seen.candidates[one]) for one in drawn], inference.state, None, doubt))
        return answers

    def _path(self, candidate: Candidate) -> Any:
        if candidate.stop or not self._scatter:
            return candidate
        end = complex(*candidate.path[-1][:2]) * np.exp(1j * self._rng.normal(0, self._scatter))
        points = np.linspace(0, end, _POINTS + 1)[1:]
        return np.column_stack([points.real, points.imag])


def steered(world: World, policy: Policy) -> dict[str, float]:
    runs = list(run_steered(world, policy, Steering(_TARGET)))
    return {"success": fmean(run.metrics["arrived"] for run in runs), "asks": fmean(run.asks for run in runs)}


def in_houses(houses: int, split: str, seed: int) -> dict[str, Any]:
    """Steered from a cold start."""
    world, policy = WorldSpec(houses, split).open(), load_policy(DEMO_BUNDLE, "cpu")
    results = {
        "logits": steered(world, policy),
        "32_samples": steered(world, PathsOnly(policy, 32, seed)),
        "one_proposal": steered(world, PathsOnly(policy, 1, seed)),
        "one_proposal_asking_at_random": steered(world, PathsOnly(policy, 1, seed, random_doubt=True)),
    }
    return results | {"asks_of_32_samples_to_logits": results["32_samples"]["asks"] / results["logits"]["asks"]}


def in_habitat(python: Path, houses: int, seed: int) -> dict[str, Any]:
    """The policy drives its own scattered paths, in one set of houses to calibrate and in another to test."""
    policy = PathsOnly(load_policy(HABITAT_BUNDLE, "cpu"), 32, seed, scatter=5)
    parts = []
    for split in ("calibration", "test"):
        with closing(WorldSpec(houses, split, habitat_python=python).open()) as world:
            parts.append(as_rollouts(list(run_episodes(world, policy)), Driving().conditions(world, policy)))
    results: dict[str, Any] = {"episodes": [*map(len, parts)]}
    for alpha in (0.1, 0.2, 0.3):
        made = calibrate(parts[0], alpha)
        found = evaluate(made, parts[1])
        results[f"alpha_{alpha}"] = {
            "stated": made.guarantee.coverage,
            "episode_coverage": found.episode_coverage,
            "mean_set_size": found.mean_set_size,
        }
    return results | {"mean_candidates": float(parts[1].valid.sum(axis=1).mean())}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.proposals", description=__doc__)
    parser.add_argument("--houses", type=int, default=120, help="with five trips each")
    parser.add_argument("--split", default="test", help="of the houses to steer through")
    parser.add_argument("--habitat-python", type=Path, help="measure coverage in Habitat, in place of the asks")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if given.habitat_python:
        print(json.dumps(in_habitat(given.habitat_python, given.houses, given.seed), indent=1))
    else:
        print(json.dumps(in_houses(given.houses, given.split, given.seed), indent=1))


if __name__ == "__main__":
    main()
