import re
import subprocess
import sys

import pytest
import typer

from askwise_cli.main import main, make_app
from askwise_policies import DEMO_BUNDLE
from samples import random_episodes, write_lines


def test_rollout_calibrate_evaluate_and_metrics(askwise, tmp_path):
    assert "success rate" in askwise("rollout", "--houses", 20, "--split", "calibration", "-o", "c.jsonl.gz").out
    made = askwise("calibrate", "c.jsonl.gz", "--alpha", 0.2, "-o", "c.json", "--json").json()
    assert (made["episodes"], made["rank"]) == (100, 81)
    askwise("houses", 4, "-o", "h")
    world = ("--episodes", "h/episodes.json", "--graphs", "h/connectivity")
    options = ("--captions", "h/captions", "--policy", DEMO_BUNDLE, "--calibration", "c.json", "--tau", 2)
    ran = askwise("rollout", *world, *options, "-o", "t.jsonl", "--trajectories", "t.json", "--json").json()
    scored = askwise("metrics", "t.json", *world, "--json").json()
    assert all(ran[name] == pytest.approx(scored[name]) for name in ("success_rate", "spl", "nav_error", "ndtw"))
    replayed = askwise("evaluate", "c.json", "t.jsonl", "--tau", 2, "--json").json()
    assert replayed["asks_per_episode"] == pytest.approx(ran["asks_per_episode"]) and len(replayed["scenes"]) == 4


def test_rollouts_are_seeded(askwise, tmp_path, demo_calibration):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        askwise(
            "rollout",
            "--houses",
            3,
            "--calibration",
            demo_calibration,
            "--operator-error",
            0.5,
            "--seed",
            seed,
            "-o",
            f"{name}.gz",
        )
    a, b, c = ((tmp_path / f"{name}.gz").read_bytes() for name in "abc")
    assert a == b != c


def test_an_infinite_threshold_is_null_and_warned_of(askwise, tmp_path):
    finished = askwise("calibrate", write_lines(tmp_path / "r.jsonl", random_episodes(8)), "-o", "c.json", "--json")
    assert finished.json()["threshold"] is None and "warning: alpha 0.1 needs at least 9 episodes" in finished.err


def test_the_report_stands_alone_and_keeps_text_as_text(askwise, tmp_path):
    askwise("calibrate", write_lines(tmp_path / "a.jsonl", random_episodes(50)), "-o", "c.json")
    hostile = [episode | {"scene": "<script>alert(1)</script>"} for episode in random_episodes(50, seed=1)]
    assert askwise("evaluate", "c.json", write_lines(tmp_path / "b.jsonl", hostile), "--report", "r.html").code == 0
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 2


def test_bad_input_exits_2_and_loses_nothing(askwise, tmp_path):
    before = write_lines(tmp_path / "r.jsonl", random_episodes(20)).read_text()
    askwise("calibrate", "absent.jsonl", "-o", "c.json").refused("absent.jsonl")
    askwise("calibrate", "r.jsonl", "-o", "r.jsonl").refused("also read")
    askwise("calibrate", "r.jsonl", "-o", ".").refused("folder")
    askwise("calibrate", "r.jsonl", "-o", "c.json", "--alpha", 90).refused("0.1")
    askwise("evaluate", "r.jsonl", "r.jsonl").refused("r.jsonl")
    askwise("rollout").refused("choose one world")
    askwise("rollout", "--houses", 1, "--driver", "assisted").refused("needs a calibration")
    askwise("policy", "check", ".").refused("manifest.json")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("r.jsonl", before)]


def modules_after(code, folder):
    script = f"import sys\ntry:\n    {code}\nexcept SystemExit as stop:\n    assert not stop.code\nprint(*sys.modules)"
    output = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, check=True, capture_output=True, text=True
    ).stdout
    return output, set(output.splitlines()[-1].split())


def test_imports_are_light(tmp_path):
    assert not {"numpy", "pydantic"} & modules_after("from askwise_cli.main import main; main(['--help'])", tmp_path)[1]
    assert not {"torch", "onnxruntime", "rclpy", "matplotlib"} & modules_after("from askwise import *", tmp_path)[1]


def test_the_demo_needs_neither_torch_nor_ros(tmp_path):
    output, modules = modules_after("from askwise_cli.main import main; main(['demo', '--episodes', '30'])", tmp_path)
    assert not {"torch", "rclpy"} & modules
    assert all(
        text in output for text in (" ASK ", " act ", "episode coverage", "success with help", "build/demo/report.html")
    )
    assert (tmp_path / "build/demo/report.html").is_file()


def test_help_lists_every_command_with_its_whole_first_sentence(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    listed = " ".join(capsys.readouterr().out.split())
    for name, command in typer.main.get_command(make_app()).commands.items():
        sentence = " ".join(command.help.split("\n\n")[0].split()).split(". ")[0]
        assert f"{name} {sentence}" in listed.replace("- ", "-")
