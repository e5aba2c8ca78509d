"""The shipped policies with their logits hidden, so that they show only paths: sampled ones, or their best alone."""

import argparse
import json
import math
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from askwise import Gate, Rollouts, Steering, calibrate, evaluate
from askwise.conformal.asking.rules import ConfidenceRule
from askwise.conformal.calibration import uncalibrated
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
from askwise_sim import Driving, Run, World, WorldSpec, as_rollouts, run_episodes, run_steered

_TARGET = 0.9
_RANDOM_SHARES = (0.25, 0.4, 0.5, 0.6, 0.75)
_DEALS = 50  # random ways of dealing the episodes into calibration and test, whose mean has less noise
_POINTS = 16  # of a path in Habitat


class PathsOnly(Policy):
    """A policy that shows only paths, which are drawn from another's probabilities.

    Args:
        policy: The policy whose logits are hidden.
        samples: The paths at each step. With one, it is always the likeliest.
        seed: Seeds the draws.
        scatter: The standard deviation, in degrees, by which each path is turned.
        doubted: If given, it states a doubt of 1 at this share of steps, picked at random, and of 0 at the others.
    """

    def __init__(self, policy: Policy, samples: int, seed: int, scatter: float = 0, doubted: float = 0) -> None:
        self.voting = Voting(samples)
        self.action_space = policy.action_space
        self.fingerprint = policy.fingerprint
        self._policy = policy
        self._samples = samples
        self._scatter = math.radians(scatter)
        self._doubted = doubted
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
            doubt = float(self._rng.random() < self._doubted) if self._doubted else None
            answers.append(Proposals([self._path(seen.candidates[one]) for one in drawn], inference.state, None, doubt))
        return answers

    def _path(self, candidate: Candidate) -> Any:
        if candidate.stop or not self._scatter:
            return candidate
        end = complex(*candidate.path[-1][:2]) * np.exp(1j * self._rng.normal(0, self._scatter))
        points = np.linspace(0, end, _POINTS + 1)[1:]
        return np.column_stack([points.real, points.imag])


def _means(episodes: Iterable[Run]) -> dict[str, float]:
    runs = list(episodes)
    return {"success": fmean(run.metrics["arrived"] for run in runs), "asks": fmean(run.asks for run in runs)}


def steered(world: World, policy: Policy) -> dict[str, float]:
    """The success and the asks, from a cold start."""
    return _means(run_steered(world, policy, Steering(_TARGET)))


def asking_at_random(world: World, policy: Policy, share: float, seed: int) -> dict[str, float]:
    """The success and the asks of the greedy policy, when it asks at this share of its steps."""
    gate = Gate(uncalibrated(ConfidenceRule(doubt=0.1), "no_labels"))
    return _means(run_episodes(world, PathsOnly(policy, 1, seed, doubted=share), Driving("assisted", gate)))


def in_houses(houses: int, split: str, seed: int) -> dict[str, Any]:
    """What it costs in asks to have no logits, for the demo policy in generated houses."""
    world, policy = WorldSpec(houses, split).open(), load_policy(DEMO_BUNDLE, "cpu")
    results = {
        "logits": steered(world, policy),
        "32_samples": steered(world, PathsOnly(policy, 32, seed)),
        "one_proposal": steered(world, PathsOnly(policy, 1, seed)),
        **{f"asking_at_random_{share}": asking_at_random(world, policy, share, seed) for share in _RANDOM_SHARES},
    }
    return results | {"asks_of_32_samples_to_logits": results["32_samples"]["asks"] / results["logits"]["asks"]}


def _coverage(calibrating: Rollouts, testing: Rollouts, alpha: float, span: Any) -> dict[str, Any]:
    made = calibrate(calibrating, alpha, span=span)
    found = evaluate(made, testing)
    return {
        "stated": made.guarantee.coverage,
        "coverage": found.episode_coverage,
        "interval": found.intervals["episode_coverage"],
        "set_size": found.mean_set_size,
    }


def in_habitat(python: Path, houses: int, seed: int) -> dict[str, Any]:
    """The coverage of a policy that drives its own scattered paths, with one episode in each house."""
    policy = PathsOnly(load_policy(HABITAT_BUNDLE, "cpu"), 32, seed, scatter=5)
    runs: list[Run] = []
    for split in ("calibration", "test"):
        with closing(WorldSpec(houses, split, routes=1, habitat_python=python).open()) as world:
            runs += run_episodes(world, policy)
            conditions = Driving().conditions(world, policy)
    calibrating, testing, both = (as_rollouts(part, conditions) for part in (runs[:houses], runs[houses:], runs))
    results: dict[str, Any] = {"success": _means(runs)["success"], "candidates": float(both.valid.sum(axis=1).mean())}
    for span, alpha in product(("episode", "helped"), (0.1, 0.2, 0.3)):
        dealt = [_coverage(*both.split(0.5, deal), alpha, span) for deal in range(_DEALS)]
        results[f"{span}_{alpha}"] = _coverage(calibrating, testing, alpha, span) | {
            "coverage_over_deals": fmean(one["coverage"] for one in dealt)
        }
    return results


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.proposals", description=__doc__)
    parser.add_argument("--houses", type=int, default=120, help="with five episodes each, or one in Habitat")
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
