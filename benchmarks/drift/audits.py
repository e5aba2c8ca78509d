"""Recalibration from simulated audits, through a journal on disk as the recorder and console write it."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import ttest_1samp

from askwise import Calibration, Conditions, evaluate
from askwise.journal.entries import Decided, Ended, Entry, Executed, Labelled, Started
from askwise.monitoring.recalibration import recalibrate
from askwise_sim import Run, as_rollouts


def _entries(run: Run, at: float, conditions: Conditions) -> Iterator[Entry]:
    episode, teacher_driven = run.episode, conditions.driver == "teacher"
    shared: dict[str, Any] = {"run_id": episode.id, "at": at}
    yield Started(
        **shared,
        **conditions.model_dump(include={"policy", "action_space", "max_steps", "ask_rule"}),
        episode=episode.id,
        scene=episode.scene,
        route=episode.route,
        ask_always=teacher_driven,
        audit=True,
    )
    for number, (logits, teacher, _, decision, action, _) in enumerate(run.steps):
        step: dict[str, Any] = shared | {"observation_id": str(number)}
        values = [None if value == -np.inf else value for value in logits.tolist()]
        yield Decided(
            **step, step=number, logits=values, actions=decision.actions, proposed=decision.best, ask=decision.ask
        )
        if action is not None:
            yield Executed(**step, step=number, executed=action, helped=decision.ask)
        if not decision.ask:  # the operator's answers are the other steps' labels
            yield Labelled(**step, teacher=teacher)
    yield Ended(**shared, steps=sum(step.action is not None for step in run.steps), outcome=run.outcome.name.lower())


def coverage_after(
    old: Calibration, runs: Sequence[Run], conditions: Conditions, audits: int, splits: int
) -> dict[str, Any]:
    """Means over random splits of `runs`, one a route, into audits and test episodes."""
    rng, everything = np.random.default_rng(0), as_rollouts(runs, conditions)
    lines = ["".join(e.model_dump_json() + "\n" for e in _entries(run, at, conditions)) for at, run in enumerate(runs)]
    before, after = evaluate(old, everything), []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(splits):
            audited = rng.permutation(len(runs)) < audits
            (Path(folder) / "steps.jsonl").write_text("".join(lines[index] for index in np.flatnonzero(audited)))
            new = recalibrate(old, folder).calibration
            result = evaluate(new, everything.select(~audited))
            after.append((result.episode_coverage, result.mean_set_size))
    coverage, sizes = np.array(after).T
    return {
        "driven": conditions.driver,
        "old_coverage": before.episode_coverage,
        "new_coverage": coverage.mean(),
        "standard_error": coverage.std(ddof=1) / np.sqrt(splits),
        "old_set": before.mean_set_size,
        "new_set": sizes.mean(),
        "met": bool(ttest_1samp(coverage, 1 - old.alpha, alternative="less").pvalue >= 0.001),
    }
