"""The systemd unit and Compose's settings."""

import configparser
import shlex
import subprocess
from pathlib import Path

import yaml

from ros.launch_files import commands

ROOT = Path(__file__).parents[2]
SERVICE = ROOT / "ros_ws/src/askwise_bringup/service"


def test_the_unit_launches_a_robot_with_a_journal_and_always_comes_back(tmp_path):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(SERVICE / "askwise.service")
    lines = (SERVICE / "askwise.env").read_text().splitlines()
    settings = dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))

    # A workspace whose ros2 only says what it was given.
    (tmp_path / "setup.bash").write_text(f"export PATH={tmp_path}:$PATH\n")
    (tmp_path / "ros2").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "ros2").chmod(0o755)
    start = unit["Service"]["ExecStart"].replace("$$", "$").replace("${ASKWISE_SETUP}", str(tmp_path / "setup.bash"))
    start = start.replace("$ASKWISE_LAUNCH", settings["ASKWISE_LAUNCH"] + ' "camera_mount:=0 0 1 0 0 0"')
    verb, package, file, *arguments = subprocess.check_output(shlex.split(start), text=True).splitlines()

    assert (verb, package) == ("launch", "askwise_bringup")
    started = commands(file, **dict(argument.split(":=") for argument in arguments))
    assert {"navigator", "perceiver", "driver", "console", "recorder"} <= started.keys()
    assert "camera_mount:=0 0 1 0 0 0" in started["driver"]
    assert (unit["Service"]["Restart"], unit["Unit"]["StartLimitIntervalSec"]) == ("always", "0")
    assert (unit["Service"]["KillSignal"], unit["Service"]["UMask"]) == ("SIGINT", "0077")


def test_each_container_comes_back_and_gets_the_secrets():
    for service in yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"].values():
        assert service["restart"] == "unless-stopped"
        assert {"ASKWISE_CONSOLE_TOKEN", "ASKWISE_WEBHOOK", "OPENAI_API_KEY"} <= set(service["environment"])
