"""Writers that are killed, started twice, or fed an episode twice."""

import gzip
import json
import subprocess
import sys

import pytest

from askwise import AskwiseWarning, InputError, RolloutWriter, read_rollouts

# One interpreter forks each writer, kills it at a random moment, and reads what it left. A name that the writer has
# sent down the pipe is one whose `end` or `append` had returned.
KILL_WRITERS = """
import itertools, os, random, signal, sys, time, warnings
from pathlib import Path
from askwise import RolloutWriter, read_rollouts
from askwise.journal.entries import Ended
from askwise.journal.reading import JournalReader
from askwise.journal.storage import JournalWriter
from askwise.rollouts.unfinished import as_line, open_partial
from askwise_sim.parallel.resume import Entry, Finished

warnings.simplefilter("ignore")
form, folder, rng = sys.argv[1], Path(sys.argv[2]), random.Random(0)

def write_rollouts(path, done):
    for size in itertools.count(2, 2):  # it finishes and starts again, so that kills meet those moments too
        with RolloutWriter(path, resume=True) as writer:
            for name in map(str, range(size)):
                if name not in writer.ended:
                    writer.step(name, [0.5, int(name)], 0, note="x" * 9000)
                    writer.end(name)
                    done(name)

def write_journal(path, done):
    writer = JournalWriter(path, "steps")
    for name in map(str, itertools.count()):
        writer.append(Ended(run_id=name, at=0, steps=0, outcome="stopped", message="x" * 9000))
        done(name)

def write_command(path, done):  # as `askwise rollout` does
    finished = Finished(open_partial(path))
    for n in itertools.count():
        piece = {"run": {}, "position": n, "episodes": 10**6, "trajectory": ["x" * 9000]}
        record = {"episode": str(n), "metrics": {}, "steps": [{"logits": [1.0]}], "piece": piece}
        finished.add([Entry(n, as_line(record), {})])
        done(n)

def kept(path):
    if form == "command":
        with open_partial(path) as file:
            (finished := Finished(file)).recover(path, {}, range(10**6))
        return {str(n) for n in range(len(finished)) if n in finished}
    if form == "journal":
        return {entry.run_id for entry in JournalReader(path).news()}
    files = [file for file in (path, Path(f"{path}.partial")) if file.exists() and b"\\n" in file.read_bytes()[:20000]]
    files += [path] * (path.exists() and path not in files)
    return {name.episode for file in files for name in read_rollouts(file).names}

for kill in range(100):
    path, (out, into) = folder / f"{kill}.{form}", os.pipe()
    if not (child := os.fork()):
        try:
            write = {"journal": write_journal, "command": write_command}.get(form, write_rollouts)
            write(path, lambda n: os.write(into, f"{n} ".encode()))
        finally:
            os._exit(1)
    os.close(into)
    with open(out, "rb", buffering=0) as pipe:
        said = pipe.read(2)
        time.sleep(rng.uniform(0, 0.01))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        ended = set((said + pipe.readall()).decode().split())
    assert ended and ended <= kept(path), (kill, ended - kept(path))
"""


@pytest.mark.parametrize("form", ["jsonl", "jsonl.gz", "journal", "command"])
def test_a_hundred_kills_lose_no_ended_episode(tmp_path, form):
    subprocess.run([sys.executable, "-c", KILL_WRITERS, form, tmp_path], check=True)


def write(writer, *names):
    for name in names:
        writer.step(name, [1, 0], 0)
        writer.end(name)


def names(path):
    return "".join(name.episode for name in read_rollouts(path).names)


def crash(path, episodes, **options):
    with pytest.warns(AskwiseWarning), pytest.raises(KeyboardInterrupt), RolloutWriter(path, **options) as writer:
        write(writer, *episodes)
        raise KeyboardInterrupt


def test_an_earlier_runs_episodes_are_never_written_over(tmp_path):
    path = tmp_path / "r.jsonl.gz"
    crash(path, "ab")
    crash(path, "cd")
    with pytest.warns(AskwiseWarning, match="r.jsonl.gz.2.partial"), RolloutWriter(path) as writer:
        write(writer, *"ef")
    assert [names(file) for file in sorted(tmp_path.iterdir())] == ["ef", "ab", "cd"]
    assert gzip.decompress(path.read_bytes())


def test_a_resumed_run_mends_torn_lines_and_refuses_other_conditions(tmp_path):
    path, partial = tmp_path / "r.jsonl", tmp_path / "r.jsonl.partial"
    crash(path, "abcd", driver="policy")
    a, b, c, d = partial.read_bytes().splitlines(keepends=True)
    partial.write_bytes(torn := a + b[:50] + c + d[:-9])
    with pytest.warns(AskwiseWarning, match="torn"):
        assert names(partial) == "ac"
    with pytest.raises(InputError, match="not from a run under these conditions"):
        RolloutWriter(path, driver="teacher", resume=True)
    assert partial.read_bytes() == torn
    with pytest.warns(AskwiseWarning, match="torn"), RolloutWriter(path, driver="policy", resume=True) as writer:
        write(writer, *(name for name in "abcd" if name not in writer.ended))
    assert [json.loads(line)["episode"] for line in path.read_text().splitlines()] == [*"acbd"]


@pytest.mark.parametrize("resume", [False, True])
def test_a_second_writer_is_refused(tmp_path, resume):
    with RolloutWriter(tmp_path / "r.jsonl") as first:
        write(first, "a")
        with pytest.raises(InputError, match="another run is writing it"):
            RolloutWriter(tmp_path / "r.jsonl", resume=resume)
        write(first, "b")
    assert [names(file) for file in tmp_path.iterdir()] == ["ab"]


def test_one_bad_episode_does_not_cost_the_other_open_ones(tmp_path):
    refused = pytest.raises(InputError, match="episode b")
    with pytest.warns(AskwiseWarning, match="kept"), refused, RolloutWriter(tmp_path / "r.jsonl") as writer:
        for name, teacher in zip("abc", (0, 7, 0), strict=True):
            writer.step(name, [1, 0], teacher)
    assert names(tmp_path / "r.jsonl.partial") == "ac"


@pytest.mark.parametrize("batches", [["ab", "cd", "ea"], ["ab", "cd", "ee"]])
def test_an_episode_that_the_loader_repeats_is_kept_once(tmp_path, batches):
    with pytest.warns(AskwiseWarning, match="was run twice"), RolloutWriter(tmp_path / "r.jsonl") as writer:
        for padding, batch in enumerate(batches):
            for step in range(3):
                for name in batch:
                    writer.step(name, [ord(name) + 1e-5 * padding, step] + [None] * padding, 0)
    assert read_rollouts(tmp_path / "r.jsonl").lengths.tolist() == [3] * 5


@pytest.mark.filterwarnings("error")
def test_a_policy_that_walks_to_and_fro_is_no_repeat(tmp_path):
    with RolloutWriter(tmp_path / "r.jsonl") as writer:
        for step in range(4):
            writer.step("a", [step % 2, 3], 0)
    assert read_rollouts(tmp_path / "r.jsonl").lengths.tolist() == [4]
