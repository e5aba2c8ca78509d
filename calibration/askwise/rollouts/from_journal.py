"""Runs from the field as `Rollouts`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from askwise.conditions import Conditions
from askwise.errors import InputError, warn
from askwise.io.files import PathLike
from askwise.journal.bags import is_bag, read_bag
from askwise.journal.runs import FieldRun, gather_runs, in_order, settled_audits
from askwise.journal.storage import is_journal_file, read_entries
from askwise.rollouts.data import Rollouts
from askwise.rollouts.records import ASKED_ONLY, from_records

_CUT_SHORT = (
    "some of these episodes were cut short or are not recorded whole, so their labelled steps are no fair sample. "
    "Use `askwise recalibrate`, which accounts for that."
)


def is_field_log(path: PathLike) -> bool:
    return Path(path).is_dir() or is_bag(path) or is_journal_file(path)


def read_runs(path: PathLike) -> list[FieldRun]:
    """The runs of a journal or a bag, oldest first."""
    if not is_field_log(path):
        raise InputError(f"{path}: is not a journal or a bag. Give the folder that the recorder node writes.")
    runs = gather_runs(read_bag(path) if is_bag(path) else read_entries(path))
    known = in_order(runs.values())
    if not known:
        raise InputError(f"{path}: holds no episodes. A folder must be a recorder's journal or a rosbag2 recording.")
    if len(known) < len(runs):
        warn(
            f"{path}: {len(runs) - len(known)} runs are left out, as none of their episode events was recorded.",
            "runs_without_events",
        )
    return known


def run_record(run: FieldRun, conditions: Conditions, uncovered: bool = False) -> dict[str, Any]:
    """A line of rollouts. An `uncovered` one scores infinity."""
    steps = [_step_record(step.decided.logits, step.teacher) for step in run.steps]
    for record, step in zip(steps, run.steps, strict=True):
        record["action"] = step.executed and step.executed.executed
    if uncovered:
        steps[-1:] = [_step_record(run.steps[-1].decided.logits if steps else [0.0], [])]
    info = run.info
    # The goal's name for an episode can repeat, and then it is the same route again.
    names = {"episode": info.episode or info.run_id, "scene": info.scene, "route": info.route or info.episode}
    ending = {"outcome": run.ended and run.ended.outcome, "arrived": run.verdict and run.verdict.arrived}
    return {**names, "conditions": conditions.model_dump(), "steps": steps, **ending}


def _step_record(logits: list[float | None], teacher: list[int] | None) -> dict[str, Any]:
    if teacher == []:  # the right action was not on offer, which is what a masked teacher says
        return {"logits": [*logits, None], "teacher": len(logits)}
    return {"logits": logits, "teacher": teacher}


def as_rollouts(runs: Sequence[FieldRun], source: PathLike) -> Rollouts:
    """Every run that has a step. The teachers are the operators' answers and the audits' labels."""
    settled = {run.info.run_id for run in settled_audits(runs)}
    runs = [run for run in runs if run.decided]
    if broken := sum(not run.whole for run in runs):
        warn(
            f"{source}: {broken} of {len(runs)} episodes have not ended or lack steps. Their recorded steps are read.",
            "broken_episodes",
        )
    conditions = _shared_conditions(runs, source)
    rollouts = from_records(((f"run {run.info.run_id}", run_record(run, conditions)) for run in runs), source)
    if any(step.teacher is None and not step.decided.ask for run in runs for step in run.steps):
        bias = ASKED_ONLY
    else:
        bias = _CUT_SHORT if any(scores_infinity(run) for run in runs) else ""
    return replace(rollouts, label_bias=bias, audited=np.array([run.info.run_id in settled for run in runs]))


def scores_infinity(run: FieldRun) -> bool:
    """Whether too little is known of a run to call it covered. Dropping it instead would bias the sample."""
    if not run.whole or run.unlabelled or run.taken_over:
        return True
    assert run.ended
    if run.conditions.driver != "teacher":
        return run.ended.ask_always  # its rule was changed on the way
    # The guarantee is about the teacher's whole path, so the run must have been that path.
    strayed = any(not step.executed or step.executed.executed not in (step.teacher or ()) for step in run.steps)
    return strayed or run.ended.outcome not in ("stopped", "step_limit")


def _shared_conditions(runs: Sequence[FieldRun], source: PathLike) -> Conditions:
    each = [dict(run.conditions) for run in runs] or [{}]
    same = {key: value for key, value in each[0].items() if all(other[key] == value for other in each)}
    if differing := sorted(each[0].keys() - same.keys()):
        warn(
            f"{source}: its episodes differ in {', '.join(differing)}, so together they carry no guarantee.",
            "mixed_conditions",
        )
        same |= {"driver": "assisted", "ask_rule": None}
    return Conditions(**same)
