"""`askwise --help` against importing NumPy, each in a new process."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.speed.timing import Row, at_most, child_seconds, in_turns


def startup() -> Iterator[Row]:
    commands = ([str(Path(sys.executable).with_name("askwise")), "--help"], [sys.executable, "-c", "import numpy"])
    works = [partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL) for command in commands]
    ours, numpy = in_turns(works, 11, child_seconds)
    yield at_most("`askwise --help`", ours, "Importing NumPy", numpy, 3)
