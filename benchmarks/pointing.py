"""Asks at 90% success in Habitat, for each family of rules and each kind of answer."""

import argparse
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from askwise.certification.families import Labelled, family_rules, set_size_rules
from askwise.certification.selection import Point, asks_at
from askwise_policies import HABITAT_BUNDLE, load_policy
from askwise_sim import Oracle, WorldSpec
from askwise_sim.certification.trees import EpisodeTrees

_SUCCESS, _RESAMPLES = 0.9, 300


def rules_of(family: str, fitting: EpisodeTrees) -> list[Labelled]:
    episodes = np.arange(len(fitting.episodes))
    if family == "encp":
        return set_size_rules(fitting, episodes, alphas=[0.1])
    return family_rules("fitted" if family == "fitted" else "confidence", fitting, episodes, _SUCCESS)


def asks_needed(rules: Sequence[Labelled], houses: Sequence[EpisodeTrees]) -> str:
    """With a 95% interval from resampling the routes."""
    outcomes = np.concatenate(
        [[trees.run(rule, np.arange(len(trees.episodes))) for rule, _ in rules] for trees in houses], axis=-1
    )
    count, rng, asks = outcomes.shape[-1], np.random.default_rng(0), []
    for weights in (np.ones(count), *rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES)):
        means = (outcomes @ weights / count).tolist()
        needed = asks_at([Point(*rule, *mean) for rule, mean in zip(rules, means, strict=True)], _SUCCESS)
        asks.append(np.inf if needed is None else needed)
    low, high = np.quantile(asks[1:], [0.025, 0.975], method="nearest")
    return f"{asks[0]:.2f} ({low:.2f} to {high:.2f}); least success of any rule {outcomes[:, 0].mean(-1).min():.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("habitat_python", type=Path)
    parser.add_argument("--fitting", type=int, default=20, help="houses in which the rules are made")
    parser.add_argument("--houses", type=int, default=40, help="other houses, in which they are measured")
    given = parser.parse_args()
    policy, python = load_policy(HABITAT_BUNDLE), given.habitat_python
    with (
        closing(WorldSpec(given.fitting, "fitting", habitat_python=python).open()) as seen,
        closing(WorldSpec(given.houses, "test", habitat_python=python).open()) as unseen,
    ):
        oracles = {"step": Oracle(), "place": Oracle(answers="place")}
        fitting = {kind: EpisodeTrees(seen, policy, seen.episodes, oracle) for kind, oracle in oracles.items()}
        # Each house has trees of its own, so that its scene is loaded once for all the rules of a family.
        by_house = list(unseen.batches(unseen.episodes, len(unseen.episodes)))
        houses = {kind: [EpisodeTrees(unseen, policy, one, oracles[kind]) for one in by_house] for kind in oracles}
        for family in ("encp", "confidence", "fitted"):
            for kind in oracles:
                print(f"{family}, {kind}: {asks_needed(rules_of(family, fitting[kind]), houses[kind])}", flush=True)


if __name__ == "__main__":
    main()
