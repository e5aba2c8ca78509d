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
from askwise_client.partial import as_line, open_partial
from askwise_sim.parallel.resume import Entry, Finished

warnings.simplefilter("ignore")
form, folder, rng = sys.argv[1], Path(sys.argv[2]), random.Random(0)

def write_rollouts(path, done):
    for size in itertools.count(2, 2):  # it finishes and starts again, so that kills meet those moments too
        with RolloutWriter(path, policy="one", resume=True) as writer:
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
    crash(path, "abcd", policy="one", driver="policy")
    a, b, c, d = partial.read_bytes().splitlines(keepends=True)
    partial.write_bytes(torn := a + b[:50] + c + d[:-9])
    with pytest.warns(AskwiseWarning, match="torn"):
        assert names(partial) == "ac"
    with pytest.raises(InputError, match="not from a run under these conditions"):
        RolloutWriter(path, policy="one", driver="teacher", resume=True)
    assert partial.read_bytes() == torn
    with (
        pytest.warns(AskwiseWarning, match="torn"),
        RolloutWriter(path, policy="one", driver="policy", resume=True) as writer,
    ):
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


def finish(path, episodes, **options):
    with RolloutWriter(path, **options) as writer:
        write(writer, *(name for name in episodes if name not in writer.ended))


@pytest.mark.parametrize("earlier", [crash, finish])
@pytest.mark.parametrize(("then", "now"), [(None, None), ("one", None), (None, "one"), ("one", "two")])
def test_only_the_same_named_policy_resumes(tmp_path, earlier, then, now):
    earlier(tmp_path / "r.jsonl.gz", "ab", policy=then, resume=True)
    files = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(InputError, match="policy"):
        RolloutWriter(tmp_path / "r.jsonl.gz", policy=now, resume=True)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == files


@pytest.mark.parametrize("earlier", [crash, finish])
@pytest.mark.parametrize("name", ["r.jsonl", "r.jsonl.gz"])
def test_a_resumed_run_says_what_it_took_up(tmp_path, earlier, name):
    earlier(tmp_path / name, "ab", policy="one")
    with pytest.warns(AskwiseWarning, match="took up 2 episodes"):
        finish(tmp_path / name, "bc", policy="one", resume=True)
    assert [names(file) for file in tmp_path.iterdir()] == ["abc"]


@pytest.mark.parametrize("name", ["r.jsonl", "r.jsonl.gz"])
def test_a_finished_file_is_never_lost(tmp_path, name):
    finish(tmp_path / name, "ab")
    finish(tmp_path / name, "ab")  # the same again loses nothing
    for number, episodes in enumerate(("cd", "ef"), 1):
        with pytest.warns(AskwiseWarning, match=f"{name}.{number}.earlier"):
            finish(tmp_path / name, episodes)
    assert [names(file) for file in sorted(tmp_path.iterdir())] == ["ef", "ab", "cd"]


@pytest.mark.parametrize("content", [b"episode,step\n", gzip.compress(b"{" * 99, mtime=0)[:-9]])
def test_another_kind_of_file_is_not_resumed_as_if_it_were_torn(tmp_path, content):
    (tmp_path / "r.jsonl.partial").write_bytes(content)
    with pytest.raises(InputError, match="cannot be resumed"):
        RolloutWriter(tmp_path / "r.jsonl", policy="one", resume=True)
    assert (tmp_path / "r.jsonl.partial").read_bytes() == content


def test_a_users_own_shards_are_merged(askwise, tmp_path):
    finish(tmp_path / "0.jsonl", "abc", policy="one")
    finish(tmp_path / "1.jsonl.gz", "dea", policy="one")  # a distributed sampler pads its last shard
    finish(tmp_path / "other.jsonl", "x", policy="two")
    with RolloutWriter(tmp_path / "clash.jsonl", policy="one") as writer:
        writer.step("a", [0, 5], 1)
    (tmp_path / "table.csv").write_text("episode,step,logit,teacher\nz,0,1,1\n")
    for shard, cause in (("other.jsonl", "conditions"), ("clash.jsonl", "other steps"), ("table.csv", "JSON Lines")):
        askwise("merge", "0.jsonl", shard, "-o", "all.jsonl").refused(shard, cause)
    assert not (tmp_path / "all.jsonl").exists()
    merged = askwise("merge", "0.jsonl", "1.jsonl.gz", "-o", "all.jsonl", "--json")
    assert merged.json() == {"episodes": 5} and "kept once" in merged.err
    assert names("all.jsonl") == "abcde" and read_rollouts("all.jsonl").conditions.policy == "one"
