"""From a world and a policy to a certified calibration."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from askwise.certification.families import NEVER
from askwise.certification.play_log import PlayLog, digest, open_play_log
from askwise.certification.procedure import Bench, Certification, RouteSplit, certify_on, trial_gate
from askwise.certification.selection import FAMILIES, Family, Outcomes
from askwise.certification.units import CertifiedUnit, Test
from askwise.conformal.asking.gate import Gate
from askwise.errors import Cautions
from askwise.io.files import PathLike
from askwise.rollouts.data import Rollouts
from askwise.rollouts.records import from_records
from askwise_policies import Policy
from askwise_policies.proposals.voted import VotedPolicy, voted
from askwise_policies.replaying import replaying
from askwise_robot.trip.pacing import default_pacing
from askwise_sim.certification.trees import EpisodeTrees
from askwise_sim.oracle import Oracle
from askwise_sim.recording import episode_record
from askwise_sim.rollout import Driving, Run, check_action_space, run_episodes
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
    checkpoint: PathLike | None = None,
    world_name: str = "",
    seed: int = 0,
    say: Callable[[str], None] = lambda _: None,
) -> Certification:
    """Find the rule that asks least while the robot still arrives often enough, and certify that rate.

    The routes are split in three. One part fits the rules, one tests them, and one calibrates the prediction sets.

    Args:
        world: The simulator, with the episodes to certify on.
        policy: What scores the candidates.
        success: The share of episodes that must arrive, with help.
        delta: The chance that the certificate is wrong.
        alpha: The share of episodes that the prediction sets may leave uncovered.
        families: The kinds of ask rule to try. The one that does best on the fitting routes is tested.
        oracle: The simulated operator. By default, it is always right.
        max_steps: The step limit. By default, it is the world's.
        pacing: The robot also asks after this many steps that reach no new place. The default is 24 with VLN-CE's
            actions, and otherwise never.
        unit: "episode" certifies new routes in these buildings. "scene" splits by building, and certifies the mean over
            new buildings.
        test: The statistical test, where a route or a building has several episodes.
        split_delta: Whether to test every family, each at a share of `delta`.
        split: Your own split of the episodes, in place of a random one.
        checkpoint: A file that keeps every play as it ends. A later call with the same policy, episodes and conditions
            repeats none of them. The policy must have a fingerprint.
        world_name: Your name for the world's own settings. A checkpoint that was made under another is refused.
        seed: Seeds the split and the fitting.
        say: Called with a line of text at each stage.
    """
    check_action_space(world, policy)
    policy, oracle = voted(replaying(policy)), oracle or Oracle()
    pacing = default_pacing(world.action_space) if pacing is None else pacing
    driving = Driving("assisted", trial_gate(NEVER), oracle, max_steps=max_steps, pacing=pacing)
    episodes = world.usable(world.episodes)
    policy.check_instructions([episode.instruction for episode in episodes])
    facts = {
        "episodes": [(one.id, one.scene, one.route, one.instruction) for one in episodes],
        "operator": oracle.error_rate and oracle.seed,
        "world_settings": world_name,
    }
    with open_play_log(checkpoint, driving.conditions(world, policy), **facts) as log:
        bench = _WorldBench(episodes, log, world, policy, driving)
        return certify_on(bench, success, delta, alpha, families, unit, test, split_delta, split, seed, say)


class _WorldBench(Bench[Episode]):
    def __init__(
        self, episodes: Sequence[Episode], log: PlayLog, world: World, policy: Policy, driving: Driving
    ) -> None:
        super().__init__(episodes, log)
        self._world, self._policy, self._driving = world, policy, driving
        repeats = policy.forks and not isinstance(policy, VotedPolicy)  # proposals may be sampled
        self.deterministic = isinstance(world, GraphWorld) and repeats and not driving.pacing  # any ask resets the pace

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
        oracle, max_steps, pacing = self._driving.oracle, self._driving.max_steps, self._driving.pacing or 0
        return EpisodeTrees(self._world, self._policy, episodes, oracle, max_steps, pacing, self.log)

    def hinders_fitting(self) -> str:
        return "" if self._policy.forks else "the policy cannot be forked"

    def outcomes(self, gate: Gate, episodes: Sequence[Episode]) -> Outcomes:
        rows = self._play("outcome", gate, episodes, lambda run: [run.metrics["arrived"], run.asks])
        return Outcomes(*np.array(rows, dtype=float).T)

    def rollouts(self, gate: Gate, episodes: Sequence[Episode]) -> Rollouts:
        conditions = replace(self._driving, gate=gate).conditions(self._world, self._policy)
        records = self._play("rollout", gate, episodes, lambda run: episode_record(run, conditions))
        return from_records(((f"episode {record['episode']}", record) for record in records), "rollouts")

    def _play(self, kind: str, gate: Gate, episodes: Sequence[Episode], kept: Callable[[Run], Any]) -> list[Any]:
        """What is `kept` of each episode's run. Only those that the log lacks are played."""
        rule = digest(gate.driving_rule().model_dump(mode="json"))
        keys = [f"{kind} {rule} {number} {episode.id}" for number, episode in enumerate(episodes)]
        results = [self.log.find(key) for key in keys]
        left = [number for number, result in enumerate(results) if result is None]
        runs = run_episodes(self._world, self._policy, replace(self._driving, gate=gate), [episodes[at] for at in left])
        for number, run in zip(left, runs, strict=False):
            results[number] = kept(run)
            self.log.add(keys[number], results[number])
        return results
