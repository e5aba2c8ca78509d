"""Describes what programs may rely on, as a flat mapping from a name to its form.

`python tests/compatibility/surface.py` prints it. A release adds its new entries to `released_surface.json`.
"""

import ast
import importlib
import inspect
import json
import pkgutil
import re
from importlib.metadata import entry_points
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer.main
import yaml

ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "ros_ws" / "src"
NODES = SOURCES / "askwise_nodes" / "askwise_nodes"
PACKAGES = ("askwise", "askwise.costs", "askwise.concepts", "askwise.ranking", "askwise_policies", "askwise_sim")
# Classes that no package lists, and that public calls return.
RETURNED = ("GateEpisode", "Evaluation", "Guarantee", "Certificate", "Certification", "RunStep")
REQUIRED = "required"


def plain(value):
    if value is inspect.Parameter.empty:
        return REQUIRED
    return "a function" if inspect.isfunction(value) else repr(value).replace(str(ROOT), "")


def ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("askwise")


def signature(name, call):
    yield name, "callable"
    for position, one in enumerate(inspect.signature(call).parameters.values()):
        place = "by keyword" if one.kind is one.KEYWORD_ONLY else f"at {position}"
        yield f"{name}({one.name})", f"{one.kind.name}" if "VAR" in one.kind.name else f"{place}, {plain(one.default)}"


def members(name, kind):
    if not issubclass(kind, BaseException):
        yield from signature(name, kind)
    yield f"{name}: to implement", sorted(getattr(kind, "__abstractmethods__", ()))
    if issubclass(kind, tuple):  # callers unpack it, so it cannot grow
        yield f"{name}: fields", list(kind._fields)
    for owner in filter(ours, kind.__mro__):
        for member in {*vars(owner), *vars(owner).get("__annotations__", ())}:
            if not member.startswith(("_", "model_")):
                found = getattr(kind, member, None)
                routine = inspect.isfunction(found) or inspect.ismethod(found)
                yield from signature(f"{name}.{member}", found) if routine else [(f"{name}.{member}", "attribute")]


def python():
    public = {"askwise_policies.export": ["export_bundle"]}
    public |= {package: importlib.import_module(package).__all__ for package in PACKAGES}
    for package, names in public.items():
        for name in names:
            thing, full = getattr(importlib.import_module(package), name), f"{package}.{name}"
            if inspect.isclass(thing):
                yield from members(full, thing)
            else:
                yield from signature(full, thing) if callable(thing) else [(full, plain(thing))]
    for name in RETURNED:
        (path,) = [p for top in ("calibration", "simulation") for p in (ROOT / top).rglob("*.py") if defines(p, name)]
        module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts[1:]))
        yield from (entry for entry in members(name, getattr(module, name)) if not entry[0].startswith(f"{name}("))


def defines(path, name):
    return re.search(rf"^class {name}\b", path.read_text(), re.MULTILINE)


def commands(command=None, name="askwise"):
    command = command or typer.main.get_command(importlib.import_module("askwise_cli.main").app)
    yield name, "command"
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        flags = [f"argument {arguments.index(one)}"] if one in arguments else [*one.opts, *one.secondary_opts]
        for flag in flags:
            yield f"{name} {flag}", REQUIRED if one.required else plain(one.default)
            kind = inspect.signature(command.callback).parameters[one.name].annotation
            yield from ((f"{name} {flag}={choice}", "choice") for choice in choices(kind))
    for word, below in getattr(command, "commands", {}).items():
        yield from commands(below, f"{name} {word}")


def choices(kind):
    return get_args(kind) if get_origin(kind) is Literal else [c for part in get_args(kind) for c in choices(part)]


def interfaces():
    """A type's fields are one entry, as any change to them changes its hash. Each constant is an entry of its own."""
    for path in (SOURCES / "askwise_msgs").glob("*/*.*"):
        name, fields = f"{path.parent.name}/{path.stem}", []
        for line in path.read_text().splitlines():
            line = " ".join(line.partition("#")[0].split())
            if constant := re.fullmatch(r"(\w+) (\w+) ?= ?(.+)", line):
                yield f"{name} part {fields.count('---')} {constant[2]}", f"{constant[1]} {constant[3]}"
            elif line:
                fields.append(line)
        yield name, fields


def endpoints():
    """Topics, services and actions, wherever a call in the nodes names one with its type."""
    makers = re.compile(r"(create_(publisher|subscription|service|client)|Action(Server|Client)|Feed)$")
    for path in NODES.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text())):
            if isinstance(call, ast.Call) and (maker := makers.search(ast.unparse(call.func))):
                for kind, topic in zip(call.args, call.args[1:], strict=False):
                    if isinstance(topic, ast.Constant) and isinstance(topic.value, str):
                        for name in re.findall(r"[A-Z]\w+", ast.unparse(kind)):
                            yield f"{maker[1]} {topic.value} {name}", "endpoint"
                        break


def parameters():
    for found in pkgutil.walk_packages([str(NODES)], "askwise_nodes."):
        if found.name.endswith("__main__"):
            continue
        for name, kind in vars(importlib.import_module(found.name)).items():
            if re.fullmatch(r"\w+Parameters", name) and ours(kind):
                for key, field in kind.model_fields.items():
                    yield f"{name}.{key}", REQUIRED if field.is_required() else plain(field.default)


def launch_files():
    for path in (SOURCES / "askwise_bringup" / "launch").glob("*.yaml"):
        yield path.name, "launch file"
        for entry in yaml.safe_load(path.read_text())["launch"]:
            if argument := entry.get("arg"):
                yield f"{path.name} {argument['name']}", argument.get("default", REQUIRED)


def executables():
    for point in entry_points(group="console_scripts"):
        if point.module.startswith("askwise"):
            yield point.name, "executable" if callable(point.load()) else "broken"


def routes():
    for path in NODES.rglob("*.py"):
        for method, route in re.findall(r'web\.(get|post)\(r?"([^"]+)"', path.read_text()):
            yield f"{method.upper()} {route}", "route"


PARTS = (python, commands, interfaces, endpoints, parameters, launch_files, executables, routes)
NEED_ROS = (parameters, executables)

if __name__ == "__main__":
    blocks = (
        f'"{part.__name__}": {{\n' + ",\n".join(sorted(json.dumps({k: v})[1:-1] for k, v in dict(part()).items()))
        for part in PARTS
    )
    print("{" + "\n},\n".join(blocks) + "\n}}")
