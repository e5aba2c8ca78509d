"""What grows with a fleet's year: ranking, the drift monitor, the journal and certification, each at two sizes."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from askwise import Rollouts, calibrate
from askwise.journal.entries import Decided, Ended, Entry, Executed, Started
from askwise.journal.index import JournalIndex
from askwise.monitoring.drift import monitor
from askwise.ranking import rank
from askwise_policies import DEMO_BUNDLE, load_policy
from askwise_sim import WorldSpec, certify
from benchmarks.ranking.arenas import Arena
from benchmarks.speed.scale import measured
from benchmarks.speed.steps import EPISODE_STEPS, draw_steps
from benchmarks.speed.timing import Row, at_most, cpu_seconds, faster, in_turns

_JOURNAL_MEGABYTES, _MEMORY = 840, 300


def ranking(scale: float) -> Iterator[Row]:
    sizes = round(125 * scale), round(500 * scale)
    arenas = [Arena(models=size, battles_each=200).draw(np.random.default_rng(0)) for size in sizes]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        few, many = in_turns([partial(rank, battles) for battles in arenas], 1)
    yield at_most(f"`rank`, {sizes[1]} models", many, f"{sizes[0]} models", few, 8)


def monitoring(scale: float) -> Iterator[Row]:
    sizes = round(30_000 * scale), round(300_000 * scale)
    logits, teacher, _ = draw_steps(1000 + sizes[1])

    def episodes(first: int, count: int) -> Rollouts:  # of one step each, since the cost in question is the episodes'
        rows = slice(first, first + count)
        return Rollouts.from_arrays(logits[rows], teacher[rows], np.ones(count, int))

    reference = calibrate(episodes(0, 1000))
    few, many = in_turns([partial(monitor, reference, episodes(1000, size)) for size in sizes], 5)
    yield at_most(f"`monitor`, {sizes[1]:,} episodes", many, f"{sizes[0]:,} episodes", few, 18)


def _write_journal(folder: Path, megabytes: float) -> None:
    """A robot that asks at every step, and has a tenth of its episodes audited."""
    logits, teacher, _ = draw_steps(100 * EPISODE_STEPS)
    runs = []
    for number, rows in enumerate(np.arange(len(logits)).reshape(-1, EPISODE_STEPS)):
        entries: list[Entry] = [
            Started(run_id="RUN", at=0.5, instruction="Go on. " * 20, ask_always=True, audit=not number % 10)
        ]
        for step, row in enumerate(rows):
            here, names = (
                {"run_id": "RUN", "at": 0.5, "observation_id": f"{row:036}", "step": step},
                [f"move {n}" for n in range(16)],
            )
            decided = {"logits": logits[row].tolist(), "labels": names, "actions": [0], "proposed": 0, "ask": True}
            entries.append(Decided.model_validate(here | decided))
            entries.append(Executed.model_validate(here | {"executed": int(teacher[row]), "helped": True}))
        entries.append(Ended(run_id="RUN", at=0.5, steps=EPISODE_STEPS, outcome="stopped"))
        runs.append("".join(entry.model_dump_json() + "\n" for entry in entries))
    folder.mkdir()
    with (folder / "steps.jsonl").open("w") as file:
        for number in range(round(megabytes * 1e6 / (len(runs[0]) + 900))):
            file.write(runs[number % len(runs)].replace("RUN", f"{number:036}").replace('"at":0.5', f'"at":{number}.5'))


def journal(scale: float) -> Iterator[Row]:
    def start(folder: Path) -> None:
        with closing(JournalIndex(folder, print, "console")) as index:
            index.refresh()
            index.digests("unlabelled", lambda run: run.unlabelled, audited=True)

    size = _JOURNAL_MEGABYTES * scale
    with tempfile.TemporaryDirectory(dir="build") as scratch:
        small, large = Path(scratch) / "small", Path(scratch) / "large"
        _write_journal(small, size / 10)
        _write_journal(large, size)
        before, long, after = measured(small), measured(large), measured(small)
        short = before._replace(seconds=(before.seconds + after.seconds) / 2)  # the machine's speed drifts meanwhile
        first, again = (cpu_seconds(partial(start, large)) for _ in range(2))
    what = f"Calibrating from a journal of {size:.0f} MB"
    yield at_most(what, long.seconds, f"{size / 10:.0f} MB", short.seconds, 12)
    beside, result = (
        f"{size / 10:.0f} MB: {short.megabytes:.0f} MB",
        f"{long.megabytes / short.megabytes:.2f} times as much",
    )
    yield Row(what, f"{long.megabytes:.0f} MB", beside, result, f"Under {_MEMORY} MB", long.megabytes < _MEMORY)
    yield faster("Listing its audits after a restart", again, "The first time", first, 10)


def certification(scale: float) -> Iterator[Row]:
    sizes, policy = (round(80 * scale), round(800 * scale)), load_policy(DEMO_BUNDLE, "cpu")
    worlds = [WorldSpec(size, "certification").open() for size in sizes]
    few, many = in_turns([partial(certify, world, policy) for world in worlds], 1)
    yield at_most(f"`certify`, {5 * sizes[1]} routes", many, f"{5 * sizes[0]} routes", few, 13)
