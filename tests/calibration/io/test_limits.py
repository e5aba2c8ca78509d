"""Past a limit, a reader refuses with the limit's name; just inside it, it reads."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askwise import InputError, read_rollouts
from askwise.io import limits
from askwise.io.files import read_json
from askwise.io.json_syntax import parse_json
from askwise.io.tables import read_table
from askwise_policies.bundles.manifest import Manifest
from askwise_sim.worlds.graph.panoramas import read_features

EPISODE = '{"steps": [{"logits": [1, 0], "teacher": 0}]}\n'


@pytest.fixture(autouse=True)
def small_limits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"MAX_LINE": 2**18, "MAX_WHOLE": 2**22, "FREE_UNPACKED": 2**20, "MAX_GAPS": 10_000}.items():
        monkeypatch.setattr(limits, name, value)


def write(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def workbook(rows, change=lambda xml: xml):
    book, plain = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "sheet1" in name else old.read(name))
    return "t.xlsx"


@pytest.mark.parametrize("before", ["", EPISODE])
def test_line_length(before):
    assert read_rollouts(write("r.jsonl", before + EPISODE.rjust(limits.MAX_LINE)))
    with pytest.raises(InputError, match=f"line {1 + bool(before)}: is longer than 0.25 MiB"):
        read_rollouts(write("r.jsonl", before + EPISODE.rjust(limits.MAX_LINE + 1)))


def test_one_json_list_may_be_longer_than_a_line():
    assert len(read_rollouts(write("r.json", f"[{' ' * limits.MAX_LINE}{EPISODE.strip()}]"))) == 1


def test_a_cell_may_hold_a_long_conversation():
    assert len(read_table(write("t.csv", f'a,b\n"{"x" * 200_000}",1\n'), ["a"]).texts("a")[0]) == 200_000
    with pytest.raises(InputError, match=r"line 2: .*limit"):
        read_table(write("t.csv", f'a,b\n"{"x" * 300_000}",1\n'), ["a"])


@pytest.mark.parametrize("read", [read_json, lambda path: read_table(path, [])])
def test_files_read_whole(read):
    with Path("huge").open("wb") as stream:
        stream.truncate(2**36)  # sparse
    with pytest.raises(InputError, match="larger than 4 MiB"):
        read("huge")


_TRICKY = st.text('[]{}"\\', max_size=6)


@given(st.integers(125, 131), st.lists(st.tuples(st.booleans(), _TRICKY), min_size=1, max_size=4))
def test_nesting_counts_no_bracket_inside_a_string(depth, levels):
    content = 0
    for level in range(depth):
        listed, text = levels[level % len(levels)]
        content = [text, content, *[[]] * (level > 0)] if listed else {text: content}
    if depth <= limits.MAX_NESTING:
        assert parse_json(json.dumps(content), "f") == content
    else:
        with pytest.raises(InputError, match="nested more than 128"):
            parse_json(json.dumps(content), "f")


def test_endless_nesting():
    with pytest.raises(InputError, match="nested more than 128"):
        read_json(write("f.json", "[" * 10**6))


def test_actions():
    def episode(*widths):
        return json.dumps({"steps": [{"logits": [0] * width} for width in widths]}) + "\n"

    assert read_rollouts(write("r.jsonl", episode(4096, 2, 2))).valid.sum() == 4100
    with pytest.raises(InputError, match="1 to 4096"):
        read_rollouts(write("r.jsonl", episode(4097)))
    with pytest.raises(InputError, match="line 2: a step has 4096 actions, over 250 times"):
        read_rollouts(write("r.jsonl", episode(*[2] * 1000) + episode(4096)))


def test_gzip_is_stopped_before_its_end():
    cut_short = gzip.compress(b" " * 2**24)[:-100]
    for read in (read_json, lambda path: read_table(path, [])):
        with pytest.raises(InputError, match=r"unpacks to more than 1 MiB and 250 times"):
            read(write("f.gz", cut_short))


def test_large_files_that_pack_as_real_ones_do_are_read():
    logits = np.random.default_rng(0).normal(size=(8000, 16))
    lines = "".join(json.dumps({"steps": [{"logits": row}]}) + "\n" for row in logits.tolist())
    np.savez_compressed("r.npz", logits=logits, teacher=[0] * 8000, lengths=[1] * 8000)
    assert len(lines) > 2 * limits.FREE_UNPACKED
    assert len(read_rollouts(write("r.jsonl.gz", gzip.compress(lines.encode(), 1)))) == len(read_rollouts("r.npz"))


@pytest.mark.parametrize("read", [read_rollouts, lambda path: read_features(path, {"s"})])
def test_npz(read):
    np.savez_compressed("a.npz", logits=np.zeros((2**16, 8)))
    with pytest.raises(InputError, match="unpacks to more"):
        read("a.npz")
    for shape in ((2**40, 4), (2**40, 0)):
        with zipfile.ZipFile("a.npz", "w") as archive:
            for name in ("logits", "s_a"):
                with archive.open(f"{name}.npy", "w") as member:
                    header = {"shape": shape, "fortran_order": False, "descr": "<f4"}
                    np.lib.format.write_array_header_1_0(member, header)
        with pytest.raises(InputError, match="declares the shape"):
            read("a.npz")


def test_hdf5_that_declares_more_than_it_holds():
    with pytest.importorskip("h5py").File("f.hdf5", "w") as file:
        file.create_dataset("s_a", (2**20, 2**20), "f4", chunks=True)
    with pytest.raises(InputError, match="limit"):
        read_features("f.hdf5", {"s"})


def test_xlsx():
    with pytest.raises(InputError, match="unpacks to more"):
        read_table(workbook([["a"], [1]], lambda xml: xml + b" " * 2**22), ["a"])
    with pytest.raises(InputError, match="leave out more than 10,000 cells"):
        read_table(workbook([["a"], {16_000: 1}]), ["a"])


@pytest.mark.parametrize("declared", [b"A1:A2", b"A1:XFD1048576"])
def test_a_sheets_declared_range_is_not_trusted(declared):
    path = workbook([["a"], [1], [2], [3]], lambda xml: xml.replace(b"A1:A4", declared))
    assert read_table(path, ["a"]).numbers("a").tolist() == [1, 2, 3]


def test_cells_left_out():
    wide = ",".join(f"c{number}" for number in range(200))
    for name, text in (("t.csv", wide + "\n1" * 200), ("t.jsonl", "".join(f'{{"c{n}": 1}}\n' for n in range(200)))):
        with pytest.raises(InputError, match="leave out more than"):
            read_table(write(name, text), ["c0"])


@pytest.mark.parametrize(
    "change",
    [
        {"images": {"height": 2049, "width": 1}},
        {"feature_size": 2**20 + 1},
        {"state": [{"input": "a", "output": "b", "shape": [2**15, 2**15]}]},
    ],
)
def test_manifest(change):
    with pytest.raises(InputError, match=r"limit|less than"):
        Manifest.parse({"format": "askwise.bundle", "version": 1, "step": {"file": "s.onnx"}} | change, "m")
