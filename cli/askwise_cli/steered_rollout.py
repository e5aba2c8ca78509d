"""`askwise rollout --target-success`, whose episodes run in order and in this process."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from askwise.conditions import Conditions
from askwise.errors import warn
from askwise.io.files import cannot_write, prepare_target
from askwise.monitoring.steering.controller import Steering
from askwise_cli.output import progress
from askwise_cli.world_options import collision_count
from askwise_robot.memory.sentences import SentenceEncoder
from askwise_sim import Run, SceneMemories, record_runs, run_steered, run_with_memory
from askwise_sim.parallel.job import Job, chosen_episodes
from askwise_sim.steering import steered_conditions


class SteeredOptions(NamedTuple):
    target_success: float
    verdict_share: float
    memory: Path | None = None
    sentence_model: str | None = None


def steered_rollout(
    job: Job, options: SteeredOptions, output: Path | None, trajectories: Path | None, report: Path | None
) -> dict[str, Any]:
    driving, target, share = job.driving, options.target_success, options.verdict_share
    steering = Steering(target, driving.gate, share, seed=driving.oracle.seed)
    if report:
        with cannot_write(report):
            prepare_target(report)  # fail before the work, not after it
    encoder = None if options.sentence_model is None else SentenceEncoder(options.sentence_model)
    spec, policy = job.load()
    with ExitStack() as opened:
        world = opened.enter_context(closing(spec.open()))
        episodes = world.usable(chosen_episodes(list(world.episodes), job.limit, driving.oracle.seed))
        policy.check_instructions([episode.instruction for episode in episodes])
        conditions = steered_conditions(world, policy, driving)
        if options.memory:
            memories = opened.enter_context(closing(SceneMemories(options.memory, encoder)))
            steering = Steering(target, driving.gate, share, journal=memories.journal, seed=driving.oracle.seed)
            opened.callback(steering.close)
            conditions |= Conditions(memory=True)
            runs = run_with_memory(world, policy, steering, memories, driving, episodes)
        else:
            runs = run_steered(world, policy, steering, driving, episodes)
        verdicts = []

        def counted() -> Iterator[Run]:
            for run in progress(runs, len(episodes), "episodes"):
                verdicts.append(run.verdicts)
                yield run

        result: dict[str, Any] = record_runs(counted(), conditions, output, trajectories)
    result["verdicts_per_episode"] = sum(verdicts) / len(verdicts)
    result |= collision_count(result.get("collisions"))
    status = steering.status()
    for caution in status.warnings:
        warn(caution)
    if report:
        from askwise.monitoring.steering.report import steering_report

        steering_report({f"Target {status.target_success:g}, with a simulated operator": status}).save(report)
    return result | {
        "target_success": status.target_success,
        "success_bound": status.success_bound,
        "target_unreachable": status.unreachable,
        "last_rule": status.rule,
        "provider": policy.provider,
        "guarantee": steering.guarantee(conditions, driving.allow_other_policy).statement,
    }
