"""Finished episodes as rollout files, as R2R trajectories, or as `Rollouts` in memory."""

import json
import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import IO, Any

from askwise.conditions import Conditions
from askwise.errors import InputError
from askwise.io.files import PathLike, atomic_write
from askwise.rollouts.data import Rollouts
from askwise.rollouts.records import FORMAT, VERSION, from_records
from askwise_client.rollout_file import RolloutFile
from askwise_sim.metrics import mean_metrics
from askwise_sim.rollout import Run
from askwise_sim.world import NONE_RIGHT


def record_runs(
    runs: Iterable[Run], conditions: Conditions, rollouts: PathLike | None = None, trajectories: PathLike | None = None
) -> dict[str, float]:
    """Write each finished episode as it arrives, and return the means of their metrics.

    Args:
        runs: The finished episodes, as from `run_episodes`.
        conditions: How they were driven, as from `Driving.conditions`.
        rollouts: The JSON Lines file to write them to.
        trajectories: A file for their paths, in R2R's submission format.
    """
    scores, paths = [], []
    with ExitStack() as files:
        submission = files.enter_context(atomic_write(trajectories)) if trajectories else None
        file = files.enter_context(RolloutFile(rollouts)) if rollouts else None
        for run in runs:
            if file:
                file.add(episode_record(run, conditions))
            scores.append(episode_scores(run.metrics, run.asks, len(run.steps)))
            paths.append((run.episode.id, run.trajectory if submission else []))
        if not scores:
            raise InputError("there are no episodes to run.")
        if submission:
            write_trajectories(submission, paths)
    return {"episodes": len(scores), **mean_metrics(scores)}


def episode_scores(metrics: dict[str, float], asks: int, steps: int) -> dict[str, float]:
    """An episode's metrics, with its numbers of asks and steps."""
    return metrics | {"asks_per_episode": asks, "steps_per_episode": steps}


def write_trajectories(stream: IO[bytes], paths: Iterable[tuple[str, list[Any]]]) -> None:
    """Write each episode's name and path as an R2R submission."""
    stream.write(b"[")
    for number, (name, trajectory) in enumerate(paths):
        entry = json.dumps({"instr_id": name, "trajectory": trajectory})
        stream.write(f"{',' if number else ''}\n{entry}".encode())
    stream.write(b"\n]\n")


def episode_record(run: Run, conditions: Conditions) -> dict[str, Any]:
    """An episode as a line of a rollouts file. Its logits were already checked when each step was decided."""
    episode, steps = run.episode, []
    for number, step in enumerate(run.steps):
        logits, right = step.logits.tolist(), step.teacher
        if right and not 0 <= min(right) <= max(right) < len(logits):
            raise InputError(f"episode {episode.id}, step {number}: teacher {right} is not among the candidates.")
        if -math.inf in logits:
            logits = [None if value == -math.inf else value for value in logits]
        teacher = [] if right is NONE_RIGHT else right[0] if len(right) == 1 else right or None
        steps.append({"logits": logits, "teacher": teacher, "action": step.action, "asked": step.asked})
    return {
        "format": FORMAT,
        "version": VERSION,
        "conditions": conditions.model_dump(exclude_none=True),
        "instruction": episode.instruction,
        "outcome": run.outcome.name.lower(),
        "metrics": run.metrics,
        "asks": run.asks,
        "training_scene": run.training_scene,
        "episode": episode.id,
        "scene": episode.scene,
        "route": episode.route,
        "steps": steps,
    }


def as_rollouts(runs: Sequence[Run], conditions: Conditions) -> Rollouts:
    """Turn finished episodes into `Rollouts`, exactly as writing and reading a file would.

    Args:
        runs: The finished episodes, as from `run_episodes`.
        conditions: How they were driven, as from `Driving.conditions`.
    """
    return from_records(((f"episode {run.episode.id}", episode_record(run, conditions)) for run in runs), "rollouts")
