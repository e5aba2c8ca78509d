"""What the system refuses is said in one sentence."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from samples import random_episodes, write_lines

LONG = "x" * 300


@pytest.mark.parametrize(
    "arguments",
    [
        ("calibrate", LONG, "-o", "c.json"),
        ("calibrate", "r.jsonl", "-o", LONG),
        ("policy", "check", LONG),
        ("rollout", "--houses", 1, "-o", LONG),
        ("rank", LONG),
    ],
)
def test_a_name_that_is_too_long(askwise, arguments):
    write_lines(Path("r.jsonl"), random_episodes(12))
    askwise(*arguments).refused("name too long")


def test_the_longest_name_can_be_written(askwise):
    assert askwise("calibrate", write_lines(Path("r.jsonl"), random_episodes(12)), "-o", LONG[:255]).code == 0


def run(*arguments, **options):
    # Without these, root may read everything.
    limited = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    command = [*limited, sys.executable, "-m", "askwise_cli", *map(str, arguments)]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)
    assert done.returncode == 2 and "Traceback" not in done.stderr and "Exception" not in done.stderr, done.stderr
    return done.stderr.splitlines()[-1]


def test_an_unreadable_folder(tmp_path):
    (tmp_path / "locked").mkdir(mode=0)
    assert "Permission denied" in run("calibrate", tmp_path / "locked/journal", "-o", tmp_path / "c.json")


def test_a_full_standard_output(tmp_path):
    with Path("/dev/full").open("w") as full:
        said = run(
            "calibrate", write_lines(tmp_path / "r.jsonl", random_episodes(12)), "-o", tmp_path / "c", stdout=full
        )
    assert said == "error: standard output cannot be written: No space left on device."
