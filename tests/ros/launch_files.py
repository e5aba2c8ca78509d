"""Reads the part of ROS 2's YAML launch format that askwise_bringup uses, and fails on anything else."""

import re
import subprocess
from itertools import pairwise
from pathlib import Path

import yaml
from ament_index_python.packages import get_package_prefix, get_package_share_directory
from askwise_msgs.action import Navigate
from rcl_interfaces.srv import ListParameters
from rclpy.action import ActionClient

LAUNCH = Path(get_package_share_directory("askwise_bringup")) / "launch"
KEYS = {"if", "pkg", "exec", "namespace", "output", "on_exit", "respawn", "respawn_delay", "param", "remap"}
REQUIRED = {"navigator", "perceiver", "driver", "simulator"}  # the exit of one ends the launch
RESPAWNED = {"console", "recorder", "monitor"}  # a robot that runs for months must not go on without these


def commands(file, **arguments):
    """The command line of each node that the file starts, by its executable."""
    given, declared, found = {name: str(value) for name, value in arguments.items()}, set(), {}

    def fill(text):
        text = re.sub(r"\$\(var (\w+)\)", lambda match: given[match[1]], text)
        text = re.sub(r"\$\(find-pkg-share (\w+)\)", lambda match: get_package_share_directory(match[1]), text)
        assert "$(" not in text
        return text

    def read(path, passed):
        for entry in yaml.safe_load(Path(path).read_text())["launch"]:
            [(kind, fields)] = entry.items()
            if kind == "arg":
                assert fields["description"] and ("default" in fields or fields["name"] in passed), fields
                declared.add(fields["name"])
                given.setdefault(fields["name"], fill(fields.get("default", "")))
            elif kind == "include":
                # An included file sees every argument, but one without a default must be passed by name.
                passing = {arg["name"]: fill(arg["value"]) for arg in fields.get("arg", ())}
                given.update(passing)
                read(fill(fields["file"]), passing)
            elif {"true": True, "false": False}[fill(fields.get("if", "true"))]:
                assert kind == "node" and set(fields) <= KEYS
                assert fields.get("on_exit") == ("shutdown" if fields["exec"] in REQUIRED else None)
                assert fields.get("respawn") == ("true" if fields["exec"] in RESPAWNED else None)
                found[fields["exec"]] = node(fields)

    def node(fields):
        command = [f"{get_package_prefix(fields['pkg'])}/lib/{fields['pkg']}/{fields['exec']}", "--ros-args"]
        command += ["-r", f"__ns:={fill(fields['namespace'])}"]
        for param in fields["param"]:
            if "from" in param:
                command += ["--params-file", fill(param["from"])]
            else:
                command += ["-p", f"{param['name']}:={fill(param['value']) or repr('')}"]
        for remap in fields.get("remap", ()):
            command += ["-r", f"{remap['from']}:={fill(remap['to'])}"]
        return command

    read(LAUNCH / file, arguments)
    assert set(arguments) <= declared
    return found


def named(command):
    return {word.split(":=")[0] for flag, word in pairwise(command) if flag == "-p"}


def launch(graph, folder, file, **arguments):
    """Starts what the file lists, and waits until each node reports. Returns their names."""
    listed, health = commands(file, namespace=graph.namespace, **arguments), graph.health()
    processes = []
    for name, command in listed.items():
        with (folder / f"{name}.log").open("w") as log:
            processes.append(graph.adopt(subprocess.Popen(command, stdout=log, stderr=log, cwd=folder)))

    def reporting():
        assert all(process.poll() is None for process in processes), {name: graph.log(name) for name in listed}
        return all(f"{graph.namespace}/{name}" in health for name in listed)

    graph.until(reporting, 120)
    for name, command in listed.items():  # ROS ignores a parameter that the node does not declare
        assert named(command) <= set(graph.call(ListParameters, f"{name}/list_parameters").result.names), name
    return set(listed)


def navigate(graph, seconds=60, **goal):
    client = ActionClient(graph.node, Navigate, "navigate")
    graph.until(client.server_is_ready)
    ending = graph.result(client.send_goal_async(Navigate.Goal(**goal))).get_result_async()
    graph.until(ending.done, seconds)
    return ending.result().result
