"""However a run is split, interrupted or resumed, its files are the same to the byte."""

import gzip
import json
import signal
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
import pytest

from askwise import AskwiseWarning, InputError, read_rollouts
from askwise_policies import DEMO_BUNDLE, load_policy
from askwise_sim import Driving, WorldSpec, record_runs, run_episodes
from askwise_sim.parallel import job
from askwise_sim.parallel.executors import Processes
from askwise_sim.parallel.running import run_plan
from mortal_policy import load_mortal

RUN = ("rollout", "--houses", 5, "--batch-size", 4)  # 25 episodes in 7 batches
FILES = ("-o", "r.jsonl", "--trajectories", "t.json")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """From the plain loop, which knows nothing of splitting."""
    folder, world, policy = tmp_path_factory.mktemp("whole"), WorldSpec(houses=5).open(), load_policy(DEMO_BUNDLE)
    runs, conditions = run_episodes(world, policy, batch_size=4), Driving().conditions(world, policy)
    means = record_runs(runs, conditions, folder / "r.jsonl", folder / "t.json")
    return means, written(folder)


def written(folder=Path()):
    assert not list(folder.glob("*.partial"))
    return (folder / "r.jsonl").read_bytes(), (folder / "t.json").read_bytes()


def interrupt(askwise, monkeypatch, *arguments):
    """Ctrl-C in the third batch."""
    calls = []

    def run(*given):
        calls.append(given)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return run_episodes(*given)

    monkeypatch.setattr(job, "run_episodes", run)
    stopped = askwise(*arguments)
    assert stopped.code and "8 ended episodes are kept" in stopped.err
    return calls


def test_workers_give_the_same_bytes(askwise, whole):
    assert whole[0].items() <= askwise(*RUN, *FILES, "--workers", 2, "--json").json().items()
    assert written() == whole[1]


def test_an_erring_operator_is_the_same_in_shards(askwise, demo_calibration):
    helped = (*RUN, "--calibration", demo_calibration, "--operator-error", 0.3, "--limit", 20, "--json")
    expected = askwise(*helped, "-o", "one.jsonl").json()
    for shard in range(2):
        askwise(*helped, "--shard", f"{shard}/2", "-o", f"{shard}.jsonl").json()
    merged = askwise("merge", "0.jsonl", "1.jsonl", "-o", "two.jsonl", "--json").json()
    assert merged.items() <= expected.items() and merged["asks_per_episode"] > 0
    assert Path("one.jsonl").read_bytes() == Path("two.jsonl").read_bytes()


@pytest.mark.parametrize("count", [3, 8])
def test_shards_merge_to_the_same_bytes(askwise, whole, count):
    names = [f"{shard}.jsonl.gz" for shard in range(count)]
    sizes = [
        askwise(*RUN, "--shard", f"{i}/{count}", "-o", n, "--json").json()["episodes"] for i, n in enumerate(names)
    ]
    assert sum(sizes) == 25 and max(sizes) <= 9 and len(read_rollouts(names[1])) == sizes[1]
    assert askwise("merge", *reversed(names), *FILES, "--json").json() == whole[0]
    assert written() == whole[1]


def test_shards_that_make_no_whole_are_refused(askwise, whole):
    for shard in range(2):
        askwise(*RUN, "--shard", f"{shard}/2", "-o", f"{shard}.jsonl")
    askwise(*RUN, "--shard", "1/2", "--max-steps", 3, "-o", "other.jsonl")
    Path("plain.jsonl").write_bytes(whole[1][0])
    askwise("merge", "1.jsonl", *FILES).refused("13 of the run's 25", "number 1")
    askwise("merge", "0.jsonl", "1.jsonl", "0.jsonl", *FILES).refused("comes twice")
    askwise("merge", "0.jsonl", "other.jsonl", *FILES).refused("other.jsonl, line 1", "differ in: step limit")
    askwise("merge", "plain.jsonl", *FILES).refused("is not from a shard")
    askwise("merge", "0.jsonl", "1.jsonl", "-o", "1.jsonl").refused("also read")
    assert not Path("r.jsonl").exists()
    for text in ("2/2", "1", "-1/2", "0/0", "a/b"):
        askwise(*RUN, f"--shard={text}", *FILES).refused("i from 0 to n - 1")
    askwise(*RUN, "--shard", "0/2").refused("needs --output")


def test_a_run_resumes_within_a_torn_batch(askwise, whole, monkeypatch):
    calls, kept = interrupt(askwise, monkeypatch, *RUN, *FILES), Path("r.jsonl.partial")
    assert len(read_rollouts(kept)) == 8 and not Path("r.jsonl").exists() and not Path("t.json").exists()
    kept.write_bytes(kept.read_bytes()[:-100])
    result = askwise(*RUN, *FILES, "--json").json()
    assert whole[0].items() <= result.items() and result["resumed"] == 7
    assert len(calls) == 3 + 6 and written() == whole[1]


def test_a_run_resumes_past_tears_in_the_middle(askwise, whole, monkeypatch):
    interrupt(askwise, monkeypatch, *RUN, *FILES)
    lines = Path("r.jsonl.partial").read_bytes().splitlines(keepends=True)
    lines[2], lines[5] = lines[2][:200], lines[5][:99] + b"\n"
    Path("r.jsonl.partial").write_bytes(b"".join(lines))
    finished = askwise(*RUN, *FILES, "--json")
    assert finished.json()["resumed"] == 6 and "line 3" in finished.err and written() == whole[1]


def test_a_name_that_promises_another_format_is_refused(askwise):
    for name in ("r.npz", "r.CSV.gz", "r.parquet"):
        askwise(*RUN, "-o", name).refused("JSON Lines", ".jsonl.gz")
    assert not list(Path().iterdir())


def test_a_resume_with_other_arguments_is_refused_and_loses_nothing(askwise, whole, monkeypatch, demo_calibration):
    interrupt(askwise, monkeypatch, *RUN, "-o", "r.jsonl.gz")
    kept = Path("r.jsonl.gz.partial").read_bytes()
    for other, named in (
        (("--batch-size", 5), "batch size"),
        (("--split", "other"), "world, episodes"),
        (("--limit", 9), "episodes"),
        (("--calibration", demo_calibration), "driver, ask rule"),
        (("--max-steps", 9), "step limit"),
        (("--shard", "1/2"), "shard"),
    ):
        askwise(*RUN, "-o", "r.jsonl.gz", *other).refused(f"differs from this one in: {named}.", "remove the file")
    assert Path("r.jsonl.gz.partial").read_bytes() == kept
    assert askwise(*RUN, "-o", "r.jsonl.gz", "--json").json()["resumed"] == 8
    assert gzip.decompress(Path("r.jsonl.gz").read_bytes()) == whole[1][0]


def test_another_programs_partial_file_is_left_alone(askwise, whole):
    for content in (whole[1][0], gzip.compress(whole[1][0])):
        Path("r.jsonl.partial").write_bytes(content)
        askwise(*RUN, *FILES).refused("r.jsonl.partial", "is not from", "remove the file")
        assert Path("r.jsonl.partial").read_bytes() == content


def test_a_killed_command_leaves_no_worker_and_resumes(askwise):
    arguments, kept = ("rollout", "--houses", "20", "--batch-size", "1"), Path("r.jsonl.partial")
    with subprocess.Popen([sys.executable, "-m", "askwise_cli", *arguments, *FILES, "--workers", "2"]) as command:
        try:
            while not (kept.exists() and b"\n" in kept.read_bytes()):
                assert command.poll() is None
                time.sleep(0.005)
            command.send_signal(signal.SIGSTOP)
            workers = psutil.Process(command.pid).children()
            askwise(*arguments, *FILES).refused("another run is writing it")
        finally:
            command.kill()
    deadline = time.monotonic() + 60
    while any(map(alive, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert len(workers) >= 2 and 0 < askwise(*arguments, *FILES, "--json").json()["resumed"] < 100
    resumed = written()
    assert "resumed" not in askwise(*arguments, *FILES, "--json").json() and written() == resumed


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def mortal_run(folder, deaths):
    with closing(Processes(job.Job(partial(load_mortal, folder, deaths), Driving(), batch_size=4), 2)) as executor:
        return run_plan(executor, executor.plan(), None, folder / "r.jsonl", folder / "t.json", lambda items, *_: items)


def test_a_dead_worker_loses_no_episode_and_repeats_none(whole, tmp_path):
    with pytest.warns(AskwiseWarning, match="killed by signal 9 while it ran episodes 9 to 12. Another"):
        assert mortal_run(tmp_path, deaths=1) == whole[0]
    assert written(tmp_path) == whole[1]


def test_a_batch_that_kills_every_worker_stops_the_run(tmp_path):
    with pytest.warns(AskwiseWarning), pytest.raises(InputError, match="episodes 9 to 12, for the third time"):
        mortal_run(tmp_path, deaths=99)
    positions = [
        json.loads(line)["piece"]["position"] for line in (tmp_path / "r.jsonl.partial").read_text().splitlines()
    ]
    assert len(positions) == len(set(positions)) >= 4 and not set(positions) & {8, 9, 10, 11}
    assert len(list(tmp_path.glob("death-*"))) == 3


def test_a_workers_refusal_is_the_commands(askwise):
    askwise(*RUN, *FILES, "--workers", 2, "--policy", "nowhere").refused("nowhere: is not a policy bundle")
    assert not list(Path().iterdir())


def test_habitat_gives_the_same_bytes_on_workers(askwise, habitat_python):
    run = ("rollout", "--houses", 2, "--routes", 1, "--max-steps", 2, "--habitat-python", habitat_python, *FILES)
    assert askwise(*run, "--json").json()["episodes"] == 2
    alone = written()
    assert askwise(*run, "--workers", 2, "--json").json()["episodes"] == 2 and written() == alone
