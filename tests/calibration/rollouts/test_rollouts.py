import gzip
import json
import math

import numpy as np
import pytest

from askwise import AskwiseWarning, InputError, RolloutWriter, read_rollouts
from samples import in_memory, random_episodes, write_lines

GOOD = '{"steps": [{"logits": [1, 0], "teacher": 0}]}'


def same(one, other):
    arrays = ("probabilities", "valid", "right", "lengths")
    return all(np.array_equal(getattr(one, name), getattr(other, name)) for name in arrays) and one.names == other.names


def test_every_form_gives_the_same_rollouts(tmp_path):
    episodes = random_episodes(12)
    expected, text = in_memory(episodes), write_lines(tmp_path / "plain.jsonl", episodes).read_text()
    (tmp_path / "packed.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "windows.txt").write_bytes(text.replace("\n", "\r\n\r\n").encode("utf-16"))
    (tmp_path / "list.json").write_text(json.dumps(episodes, indent=2))
    rows, logits = ["Episode;Scene;Route;Step;Action;Logit;Teacher"], np.full(expected.valid.shape, -np.inf)
    steps = [(episode, number, step) for episode in episodes for number, step in enumerate(episode["steps"])]
    for row, (episode, number, step) in enumerate(steps):
        for action, logit in reversed(list(enumerate(step["logits"]))):
            logits[row, action] = -np.inf if logit is None else logit
            cells = [number, action, "" if logit is None else logit, "yes" if expected.right[row, action] else "no"]
            rows.append(
                ";".join(map(str, [episode["episode"], episode["scene"], episode["route"], *cells])).replace(".", ",")
            )
    (tmp_path / "table.csv").write_text("\n".join(rows))
    names = {key: [episode[key] for episode in episodes] for key in ("episode", "scene", "route")}
    np.savez(tmp_path / "columns.npz", logits=logits, teacher=expected.right, lengths=expected.lengths, **names)
    assert [path.name for path in tmp_path.iterdir() if not same(read_rollouts(path), expected)] == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"steps": [{"logits": [1, 0], "teacher": 2}]}', "step 0: teacher 2 is not one of the 2"),
        ('{"steps": [{"logits": [1, 0], "teacher": -2}]}', "teacher -2"),
        ('{"steps": [{"logits": [1, 0], "teacher": true}]}', "must be an index"),
        ('{"steps": [{"logits": [1]}, {"logits": [1, NaN]}]}', "step 1: the logits hold NaN"),
        ('{"steps": [{"logits": [1, Infinity]}]}', r"\+inf"),
        ('{"steps": [{"logits": [null, -Infinity]}]}', "every action is masked"),
        ('{"steps": [{"logits": [[1, 0]]}]}', "flat list"),
        ('{"steps": [{"probs": [-1.0, 2.0]}]}', "negative.*'logits'"),
        ('{"steps": [{"probs": [3.0, 2.0]}]}', "sum to 5"),
        ('{"steps": []}', "at least one step"),
        ('{"steps": [{"logits": [1', "not valid JSON"),
        ('{"format": "askwise.rollouts", "version": 99, "steps": []}', "version 99"),
        ('{"conditions": {"driver": "teacher"}, "steps": [{"logits": [1]}]}', "separate files"),
    ],
)
def test_faults_name_their_line(tmp_path, line, message):
    (tmp_path / "r.jsonl").write_text(f"{GOOD}\n\n{line}\n")
    with pytest.raises(InputError, match=f"r.jsonl, line 3.*{message}"):
        read_rollouts(tmp_path / "r.jsonl")


def test_rounded_probs_are_accepted():
    assert in_memory([{"steps": [{"probs": [0.33, 0.33, 0.33]}]}]).probabilities[0] == pytest.approx([1 / 3] * 3)


def test_a_cut_gzip_is_not_read_in_part(tmp_path):
    (tmp_path / "r.jsonl.gz").write_bytes(gzip.compress(f"{GOOD}\n".encode() * 50)[:-9])
    with pytest.raises(InputError, match="cut short"):
        read_rollouts(tmp_path / "r.jsonl.gz")


def test_a_teacher_index_in_a_table_is_not_taken_for_flags(tmp_path):
    (tmp_path / "r.csv").write_text("episode,step,logit,teacher\na,0,1,1\na,0,2,1\na,1,1,0\na,1,2,0\n")
    with pytest.raises(InputError, match="like an index"):
        read_rollouts(tmp_path / "r.csv")


@pytest.mark.parametrize("misspelt", [[0], [1], [2, 3]])
def test_a_misspelt_scene_does_not_cut_an_episode_in_two(tmp_path, misspelt):
    def read(scenes):
        rows = [f"a,{scene},{row // 2 % 2},1,{row % 2}\n" for row, scene in enumerate(scenes)]
        (tmp_path / "r.csv").write_text("episode,scene,step,logit,teacher\n" + "".join(rows))
        return read_rollouts(tmp_path / "r.csv")

    assert read(["lab"] * 4 + ["hall"] * 4).lengths.tolist() == [2, 2]
    with pytest.raises(InputError, match="episode a has rows in the scenes"):
        read(["Lab" if row in misspelt else "lab" for row in range(4)])


def test_no_split_separates_a_route():
    first, second = in_memory(random_episodes(60, per_route=3)).split(0.25, seed=1)
    assert (len(first), len(second)) == (15, 45)
    assert not {name.route for name in first.names} & {name.route for name in second.names}


def test_the_writer_takes_interleaved_tensors(tmp_path):
    torch = pytest.importorskip("torch")
    with RolloutWriter(tmp_path / "r.jsonl.gz", driver="policy") as writer:
        for step in range(2):
            for name in "ab":
                writer.step(name, torch.tensor([0.0, 0.0, -math.inf]), torch.tensor(step), route=np.int64(7))
    rollouts = read_rollouts(tmp_path / "r.jsonl.gz")
    assert rollouts.names == [("a", None, "7"), ("b", None, "7")] and rollouts.conditions.driver == "policy"
    assert rollouts.right.argmax(1).tolist() == [0, 1, 0, 1] and not rollouts.valid[:, 2].any()


def test_a_crash_keeps_the_old_file_and_the_ended_episodes(tmp_path):
    path = tmp_path / "r.jsonl.gz"
    path.write_text("old")
    with pytest.warns(AskwiseWarning, match="kept"), pytest.raises(KeyboardInterrupt), RolloutWriter(path) as writer:
        writer.step("done", [1, 0], 0)
        writer.step("cut", [1, 0], 0)
        writer.end("done")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert [name.episode for name in read_rollouts(f"{path}.partial").names] == ["done"]
