"""From a world and a policy to a certified calibration."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from askwise.certification.procedure import Bench, Certification, RouteSplit, certify_on
from askwise.certification.selection import FAMILIES, Family, Outcomes
from askwise.certification.units import CertifiedUnit, Test
from askwise.conformal.asking.gate import Gate
from askwise.errors import Cautions
from askwise.rollouts.data import Rollouts
from askwise_policies import Policy
from askwise_policies.proposals.voted import VotedPolicy, voted
from askwise_policies.replaying import replaying
from askwise_robot.trip.pacing import default_pacing
from askwise_sim.certification.trees import EpisodeTrees
from askwise_sim.oracle import Oracle
from askwise_sim.recording import as_rollouts
from askwise_sim.rollout import Driving, check_action_space, run_episodes
from askwise_sim.world import Episode, World
from askwise_sim.worlds.graph.world import GraphWorld


def certify(
    world: World,
    policy: Policy,
    success: float = 0.9,
    delta: float = 0.05,
    *,
    alpha: float = 0.1,
    families: Sequence[Family] = FAMILIES,
    oracle: Oracle | None = None,
    max_steps: int | None = None,
    pacing: int | None = None,
    unit: CertifiedUnit = "episode",
    test: Test = "betting",
    split_delta: bool = False,
    split: RouteSplit[Episode] | None = None,
    seed: int = 0,
    say: Callable[[str], None] = lambda _: None,
) -> Certification:
    """Find the least-asking rule whose success is at least `success`, with confidence 1 - `delta`.

    The world's routes are split at random unless `split` is given. The step limit is the world's unless
    `max_steps` is. `say` is told of the progress. The robot also asks after `pacing` steps that reach no new place: by
    default 24 with VLN-CE's actions, and otherwise never.

    `unit="scene"` splits by building, and certifies the mean over new buildings. `test` applies where a route or
    building has several episodes. One of `families` is picked on the fitting routes and tested at delta; with
    `split_delta` all are tested, and share it.
    """
    check_action_space(world, policy)
    pacing = default_pacing(world.action_space) if pacing is None else pacing
    bench = _WorldBench(world, voted(replaying(policy)), oracle or Oracle(), Driving(max_steps=max_steps), pacing)
    return certify_on(bench, success, delta, alpha, families, unit, test, split_delta, split, seed, say)


class _WorldBench(Bench[Episode]):
    def __init__(self, world: World, policy: Policy, oracle: Oracle, alone: Driving, pacing: int) -> None:
        self.episodes, self._world, self._policy = world.usable(world.episodes), world, policy
        policy.check_instructions([episode.instruction for episode in self.episodes])
        self._oracle, self._alone, self._pacing = oracle, alone, pacing
        repeats = policy.forks and not isinstance(policy, VotedPolicy)  # proposals may be sampled
        self.deterministic = isinstance(world, GraphWorld) and repeats and not pacing  # any ask resets the pace

    def _helped(self, gate: Gate) -> Driving:
        return replace(self._alone, driver="assisted", gate=gate, oracle=self._oracle, pacing=self._pacing)

    def cautions(self, split: RouteSplit[Episode]) -> Cautions:
        found = Cautions()
        if trained := {episode.scene for episode in split.certifying} & self._policy.training_scenes:
            found.add(
                f"the policy was trained on {len(trained)} of the certifying scenes, such as {min(trained)}. Expect "
                "less success in new buildings, and on new routes too if it was trained on these. Certify on unseen "
                "buildings.",
                "training_scenes",
            )
        return found

    def trees(self, episodes: Sequence[Episode]) -> EpisodeTrees:
        return EpisodeTrees(self._world, self._policy, episodes, self._oracle, self._alone.max_steps, self._pacing)

    def hinders_fitting(self) -> str:
        return "" if self._policy.forks else "the policy cannot be forked"

    def outcomes(self, gate: Gate, episodes: Sequence[Episode]) -> Outcomes:
        runs = run_episodes(self._world, self._policy, self._helped(gate), episodes)
        return Outcomes(*np.array([(one.metrics["arrived"], one.asks) for one in runs], dtype=float).T)

    def rollouts(self, gate: Gate, episodes: Sequence[Episode]) -> Rollouts:
        driving = self._helped(gate)
        runs = list(run_episodes(self._world, self._policy, driving, episodes))
        return as_rollouts(runs, driving.conditions(self._world, self._policy))
