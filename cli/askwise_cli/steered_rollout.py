"""`askwise rollout --target-success`, whose episodes run in order and in this process."""

from contextlib import closing
from pathlib import Path
from typing import Any

from askwise.errors import warn
from askwise.io.files import cannot_write, prepare_target
from askwise.monitoring.steering.controller import Steering
from askwise_cli.output import progress
from askwise_cli.world_options import collision_count
from askwise_sim import record_runs, run_steered
from askwise_sim.parallel.job import Job, chosen_episodes
from askwise_sim.steering import steered_conditions


def steered_rollout(
    job: Job, steering: Steering, output: Path | None, trajectories: Path | None, report: Path | None
) -> dict[str, Any]:
    if report:
        with cannot_write(report):
            prepare_target(report)  # fail before the work, not after it
    spec, policy = job.load()
    with closing(spec.open()) as world:
        driving = job.driving
        episodes = world.usable(chosen_episodes(list(world.episodes), job.limit, driving.oracle.seed))
        policy.check_instructions([episode.instruction for episode in episodes])
        conditions = steered_conditions(world, policy, driving)
        runs = progress(run_steered(world, policy, steering, driving, episodes), len(episodes), "episodes")
        result: dict[str, Any] = record_runs(runs, conditions, output, trajectories)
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
