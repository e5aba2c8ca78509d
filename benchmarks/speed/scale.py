"""`askwise calibrate` on 1M and 10M steps from disk: its time, its memory and its result."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from askwise import Rollouts, calibrate
from askwise.io.files import parse_lines
from benchmarks.speed.steps import EPISODE_STEPS, Steps, draw_steps
from benchmarks.speed.timing import Row, at_most, faster, in_turns

_MEGABYTES = 500
_DISTINCT = 100_000  # steps in the JSON Lines, which then repeat under new names: printing numbers is slow
# The peak is read from /proc, since that of getrusage starts from the parent's.
_MEASURED = """
import sys, time
import askwise.conformal.fitting
from askwise_cli.main import main
start = time.process_time()
try:
    main(sys.argv[1:])
finally:
    peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
    print(time.process_time() - start, peak)
"""


class _Measured(NamedTuple):
    seconds: float  # without starting Python, which would flatter the ratio
    megabytes: float
    threshold: float


def measured(path: Path) -> _Measured:
    command = [sys.executable, "-c", _MEASURED, "calibrate", str(path), "-o", f"{path}.calibration", "--json"]
    printed, usage = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    seconds, kibibytes = map(float, usage.split())
    return _Measured(seconds, kibibytes * 1024 / 1e6, json.loads(printed)["threshold"])


def _names(count: int) -> dict[str, Any]:
    """As in R2R, three episodes share a route."""
    numbers = range(count)
    return {
        "episode": [f"{number // 3}_{number % 3}" for number in numbers],
        "scene": [f"building-{number // 3 % 90}" for number in numbers],
        "route": [str(number // 3) for number in numbers],
    }


def _write_columns(path: Path, count: int) -> Steps:
    steps = draw_steps(count)
    np.savez(path, **steps._asdict(), **_names(len(steps.lengths)))
    return steps


def _write_lines(path: Path, count: int) -> Steps:
    logits, teacher, lengths = draw_steps(_DISTINCT)
    logits = logits.astype(float).round(3)
    rows = [{"logits": row, "teacher": right} for row, right in zip(logits.tolist(), teacher.tolist(), strict=True)]
    episodes = [json.dumps(rows[at : at + EPISODE_STEPS]) for at in range(0, len(rows), EPISODE_STEPS)]
    with path.open("w") as file:
        for number, (episode, scene, route) in enumerate(zip(*_names(count // EPISODE_STEPS).values(), strict=True)):
            steps = episodes[number % len(episodes)]
            file.write(f'{{"episode": "{episode}", "scene": "{scene}", "route": "{route}", "steps": {steps}}}\n')
    copies = count // _DISTINCT
    return Steps(np.tile(logits, (copies, 1)), np.tile(teacher, copies), np.tile(lengths, copies))


def _check(form: str, suffix: str, write: Callable[[Path, int], Steps], rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir="build") as folder:  # the system's may be in memory
        small, large = (Path(folder) / f"{name}{suffix}" for name in ("small", "large"))
        write(small, 1_000_000)
        in_memory = calibrate(Rollouts.from_arrays(*write(large, 10_000_000))).threshold
        shorts, longs = [measured(small)], []
        for _ in range(rounds):
            longs.append(measured(large))
            shorts.append(measured(small))
    short, long = (float(np.median([one.seconds for one in runs])) for runs in (shorts, longs))
    what, peak = f"10M steps from {form}", max(one.megabytes for one in longs)
    yield at_most(what, long, "1M steps", short, 14)
    same = all(one.threshold == in_memory for one in longs)
    result = f"{'The same' if same else 'ANOTHER'} threshold"
    yield Row(what, f"{peak:.0f} MB", "In memory", result, f"Under {_MEGABYTES} MB", same and peak < _MEGABYTES)


def columns() -> Iterator[Row]:
    return _check("`.npz`", ".npz", _write_columns, 3)


def lines() -> Iterator[Row]:
    return _check("JSON Lines", ".jsonl", _write_lines, 1)


def blocks() -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir="build") as folder:
        _write_lines(path := Path(folder) / "steps.jsonl", _DISTINCT)

        def line_by_line() -> None:
            with patch("askwise.rollouts.reading.in_blocks", parse_lines):
                calibrate(path)

        quick, plain = in_turns([lambda: calibrate(path), line_by_line], 3)
    yield faster("One step from JSON Lines", quick / _DISTINCT, "Line by line, with `json`", plain / _DISTINCT, 2.2)
