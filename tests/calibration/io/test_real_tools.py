"""Each file is written by the tool itself, with its default settings."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet
import pytest
import torch

from askwise import InputError, read_rollouts
from askwise.costs import read_cases
from askwise.io.tables import read_table
from askwise.rollouts import lines
from askwise.rollouts.records import from_records
from samples import in_memory, random_episodes, write_lines

WRITERS = {
    "pandas.csv": lambda rows, path: pd.DataFrame(rows).to_csv(path),
    "pandas.csv.gz": lambda rows, path: pd.DataFrame(rows).to_csv(path),
    "pandas.xlsx": lambda rows, path: pd.DataFrame(rows).to_excel(path),
    "pandas.parquet": lambda rows, path: pd.DataFrame(rows).to_parquet(path),
    "pandas.feather": lambda rows, path: pd.DataFrame(rows).to_feather(path),
    "pandas.json": lambda rows, path: pd.DataFrame(rows).to_json(path),
    "pandas.jsonl": lambda rows, path: pd.DataFrame(rows).to_json(path, orient="records", lines=True),
    **{
        f"pandas-{way}.json": lambda rows, path, way=way: pd.DataFrame(rows).to_json(path, orient=way, indent=1)
        for way in ("records", "split", "index", "table")
    },
    "polars.csv": lambda rows, path: pl.DataFrame(rows).write_csv(path),
    "polars.parquet": lambda rows, path: pl.DataFrame(rows).write_parquet(path),
    "polars.arrow": lambda rows, path: pl.DataFrame(rows).write_ipc(path),
    "polars.json": lambda rows, path: pl.DataFrame(rows).write_json(path),
    "polars.ndjson": lambda rows, path: pl.DataFrame(rows).write_ndjson(path),
    "pyarrow.csv": lambda rows, path: pa.csv.write_csv(pa.Table.from_pylist(rows), path),
    "pyarrow.parquet": lambda rows, path: pa.parquet.write_table(pa.Table.from_pylist(rows), path),
}
FLAT = ("polars.csv", "pyarrow.csv")  # they refuse lists
EPISODES = [
    episode
    | {"steps": [step | {"logits": [*np.round(step["logits"], 6).tolist(), -np.inf]} for step in episode["steps"]]}
    for episode in random_episodes(6, awkward=False)
]
STEPS = [
    {key: episode[key] for key in ("episode", "scene", "route")} | {"step": number} | step
    for episode in EPISODES
    for number, step in enumerate(episode["steps"])
]
ACTIONS = [
    {key: step[key] for key in ("episode", "scene", "route", "step")}
    | {"logit": logit, "teacher": n == step["teacher"]}
    for step in STEPS
    for n, logit in enumerate(step["logits"])
]


def same(one, other):
    arrays = ("probabilities", "valid", "right", "lengths")
    return all(np.array_equal(getattr(one, name), getattr(other, name)) for name in arrays) and one.names == other.names


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
def test_rollouts_with_a_row_for_each_action_step_or_episode(tmp_path, name):
    nested = not name.endswith((".csv", ".gz", ".xlsx"))
    for rows in [ACTIONS] + [STEPS] * (name not in FLAT) + [EPISODES] * nested:
        WRITERS[name](rows, tmp_path / name)
        assert same(read_rollouts(tmp_path / name), in_memory(EPISODES))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
def test_scores_with_dates_groups_and_flags(tmp_path, name):
    times = pd.date_range("2025-02-01 09:30", periods=8, freq="36h").to_pydatetime()[::-1]
    rows = [{"score": n / 8, "label": n > 3, "site": "ab"[n % 2], "when": times[n]} for n in range(8)]
    WRITERS[name](rows, tmp_path / name)
    table = read_table(tmp_path / name, ["score", "label"])
    assert table.numbers("score").tolist() == [n / 8 for n in range(8)] and table.texts("site") == [*"abababab"]
    assert table.flags("label").tolist() == [False] * 4 + [True] * 4
    assert set(np.diff(table.times("when"))) in ({-36 * 3600}, {-36 * 3600e3})  # pandas' JSON has milliseconds
    read_cases(tmp_path / name, group="site", time="when")


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}])
def test_numpys_savetxt(tmp_path, options):
    header = options.get("delimiter", " ").join(["score", "label"])
    np.savetxt(tmp_path / "t.txt", [[0.25, 1], [0.5, 0]], header=header, **options)
    table = read_table(tmp_path / "t.txt", ["score", "label"])
    assert (table.numbers("score").tolist(), table.flags("label").tolist()) == ([0.25, 0.5], [True, False])


def test_numpy_arrays_in_a_frames_cells(tmp_path):
    frame = pd.DataFrame([step | {"logits": np.array(step["logits"])} for step in STEPS])
    frame.to_csv(tmp_path / "r.csv"), frame.to_parquet(tmp_path / "r.parquet")
    assert all(same(read_rollouts(path), in_memory(EPISODES)) for path in tmp_path.iterdir())


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("r.jsonl", json.dumps(EPISODES[0]))


@pytest.mark.parametrize(
    ("name", "write", "kind"),
    [
        ("r.pt", lambda path: torch.save(EPISODES, path), "from torch.save"),
        ("old.pt", lambda path: torch.save(EPISODES, path, _use_new_zipfile_serialization=False), "from torch.save"),
        ("r.pkl", lambda path: pd.DataFrame(STEPS).to_pickle(path), "a Python pickle"),
        ("r.json", lambda path: Path(path).write_bytes(pickle.dumps(EPISODES)), "a Python pickle"),
        ("r.npy", lambda path: np.save(path, np.eye(2)), "a single NumPy array"),
        ("r.csv.zip", lambda path: pd.DataFrame(ACTIONS).to_csv(path), "a zip archive"),
        ("r.jsonl.zip", zipped, "a zip archive"),
        ("r.csv.bz2", lambda path: pd.DataFrame(ACTIONS).to_csv(path), "compressed with bzip2"),
        ("r.json.xz", lambda path: pd.DataFrame(ACTIONS).to_json(path), "compressed with xz"),
        ("r.csv.tar", lambda path: pd.DataFrame(ACTIONS).to_csv(path), "a tar archive"),
    ],
)
def test_what_is_not_read_is_named(tmp_path, name, write, kind):
    write(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: is {kind}"):
        read_rollouts(tmp_path / name)


def test_a_cut_parquet_file(tmp_path):
    (tmp_path / "r.parquet").write_bytes(pd.DataFrame(ACTIONS).to_parquet()[:-20])
    with pytest.raises(InputError, match="not a readable Parquet"):
        read_rollouts(tmp_path / "r.parquet")


@pytest.mark.parametrize("key", ["logits", "probs"])
@pytest.mark.parametrize("header", [{}, *({"format": "askwise.rollouts", "version": number} for number in (2, 3))])
def test_lines_that_are_read_in_blocks_give_what_they_give_one_by_one(tmp_path, monkeypatch, key, header):
    rng, episodes = np.random.default_rng(0), []
    for number in range(200):
        steps = []
        for width in rng.integers(3, 7, rng.integers(1, 5)):
            values = [*rng.dirichlet(np.ones(width)).tolist(), *[(), (None,), (-np.inf,)][rng.integers(3)]]
            teacher = [None, -100, 2, [0, 2], [], [-1, 1]][rng.integers(6)]
            steps.append(
                {key: values, "teacher": teacher, "asked": bool(rng.integers(2)), "action": int(rng.integers(-1, 8))}
            )
        told = [{}, {"outcome": "step_limit"}, {"metrics": {"success": 1.0}}, {"arrived": False}][number % 4]
        names = {"episode": [number, f" e{number}", None][number % 3], "scene": f"s{number % 5}", "route": number // 2}
        episodes.append(header | names | told | {"training_scene": number == 77, "steps": steps})
    monkeypatch.setattr(lines, "_BLOCK", 5000)
    path = write_lines(tmp_path / "r.jsonl", episodes)
    kinds = [type(record) for _, record in lines.in_blocks(enumerate(path.read_text().splitlines(), 1), path)]
    assert kinds[0] is dict and set(kinds[1:]) == {lines.Block}
    quick, plain = read_rollouts(path), from_records(((f"line {n}", one) for n, one in enumerate(episodes, 1)), path)
    assert same(quick, plain) and np.array_equal(quick.executed, plain.executed)
    assert np.array_equal(quick.arrived, plain.arrived) and quick.slips.lists == plain.slips.lists
    assert (quick.ignored_labels, quick.training_scenes) == (plain.ignored_labels, plain.training_scenes)
