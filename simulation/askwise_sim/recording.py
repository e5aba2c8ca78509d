"""Finished runs as rollout files, R2R trajectories, or `Rollouts` in memory."""

import json
from collections.abc import Iterable, Sequence
from contextlib import ExitStack

from askwise.errors import InputError
from askwise.files import PathLike, atomic_write
from askwise.rollouts.conditions import Conditions
from askwise.rollouts.data import Rollouts
from askwise.rollouts.records import from_records
from askwise.rollouts.writing import RolloutWriter
from askwise_sim.metrics import mean_metrics
from askwise_sim.rollout import Run


def record_runs(
    runs: Iterable[Run], conditions: Conditions, rollouts: PathLike | None = None, trajectories: PathLike | None = None
) -> dict[str, float]:
    """Write each run as it arrives, and return the means of their metrics."""
    scores: list[dict[str, float]] = []
    with ExitStack() as files:
        paths = files.enter_context(atomic_write(trajectories)) if trajectories else None
        writer = files.enter_context(RolloutWriter(rollouts, **conditions.model_dump())) if rollouts else None
        for run in runs:
            if writer:
                _write(writer, run)
            if paths:
                entry = json.dumps({"instr_id": run.episode.id, "trajectory": run.trajectory})
                paths.write(f"{',' if scores else '['}\n{entry}".encode())
            scores.append(run.metrics | {"asks_per_episode": run.asks, "steps_per_episode": len(run.steps)})
        if not scores:
            raise InputError("there are no episodes to run.")
        if paths:
            paths.write(b"\n]\n")
    return {"episodes": len(scores), **mean_metrics(scores)}


def _write(writer: RolloutWriter, run: Run) -> None:
    episode = run.episode
    for step in run.steps:
        teacher = step.teacher[0] if len(step.teacher) == 1 else step.teacher or None
        writer.step(
            episode.id,
            step.logits,
            teacher,
            scene=episode.scene,
            route=episode.route,
            action=step.action,
            asked=step.asked,
        )
    writer.end(
        episode.id,
        instruction=episode.instruction,
        outcome=run.outcome.name.lower(),
        metrics=run.metrics,
        training_scene=run.training_scene,
    )


def as_rollouts(runs: Sequence[Run], conditions: Conditions) -> Rollouts:
    """What `read_rollouts` would give for these runs, without the file."""
    shared = conditions.model_dump()
    records = (
        {
            "episode": run.episode.id,
            "scene": run.episode.scene,
            "route": run.episode.route,
            "conditions": shared,
            "training_scene": run.training_scene,
            "steps": [{"logits": step.logits.tolist(), "teacher": step.teacher} for step in run.steps],
        }
        for run in runs
    )
    return from_records(((f"episode {record['episode']}", record) for record in records), "rollouts")
