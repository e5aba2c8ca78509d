"""Writes docs/reference from the code. With --check it writes nothing, and fails if a page is out of date."""

import ast
import importlib
import inspect
import pkgutil
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer.main
import yaml
from pydantic import BaseModel

ROOT = Path(__file__).resolve().parent.parent
ROS = ROOT / "ros_ws" / "src"
PACKAGES = (
    "askwise",
    "askwise.costs",
    "askwise.concepts",
    "askwise.ranking",
    "askwise_policies",
    "askwise_sim",
    "askwise_nodes.client",
)
_WRAPPING: dict[str, Any] = {"subsequent_indent": "    ", "expand_tabs": False, "break_long_words": False}
_LISTS = {"Args:": "Parameters:", "Attributes:": "Attributes:", "Raises:": "Raises:"}
# What public calls return, though no package lists it.
RETURNED = {
    "askwise.conformal.asking.gate": ["GateEpisode"],
    "askwise.conformal.certificate": ["Certificate"],
    "askwise.conformal.evaluation": ["Evaluation"],
    "askwise.conformal.guarantee": ["Guarantee", "Clause"],
    "askwise.certification.procedure": ["Certification"],
}
FORMATS = {
    "Calibrations": "askwise.conformal.calibration:Calibration",
    "Lines of a journal": "askwise.journal.entries:Entry",
    "Manifests": "askwise_policies.bundles.manifest:Manifest",
    "Cost thresholds": "askwise.costs.saved:CostThreshold",
    "Rank calibrations": "askwise.ranking.calibration:RankCalibration",
    "Keep-out zones": "askwise_robot.mapping.kept_zones:SavedZones",
    "Concept models": "askwise.concepts.description:Description",
}


def prose(text: str | None) -> str:
    """Outside code spans, what Markdown would take for markup is escaped."""
    parts = " ".join((text or "").split()).split("`")
    parts[::2] = [re.sub(r"([<*\[])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


def docstring(text: str | None) -> Iterator[str]:
    """A docstring as blocks of Markdown. A section such as Args becomes a list, and an example a block of code."""
    for paragraph in re.split(r"\n\n(?=\S)", inspect.cleandoc(text or "")):
        title, _, rest = paragraph.partition("\n")
        body = textwrap.dedent(rest)
        if title == "Example:":
            introduction, _, session = body.partition(">>>")
            yield from filter(None, [prose(introduction), f"```pycon\n>>>{session}\n```"])
        elif title in _LISTS:
            entries = (entry.partition(": ") for entry in re.split(r"\n(?=\S)", body))
            yield _LISTS[title]
            yield "\n".join(f"- `{name}`: {prose(meaning)}" for name, _, meaning in entries)
        elif title == "Returns:":
            yield f"Returns: {prose(body)}"
        else:
            yield prose(paragraph)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def literal(value: object) -> str:
    return "" if value in (None, "") else f"`{str(value).lower() if isinstance(value, bool) else value}`"


def _declaration(thing: Any) -> tuple[Any, list[str]]:
    source = textwrap.dedent(inspect.getsource(thing))
    return ast.parse(source).body[0], source.splitlines()


def _signature(name: str, call: Any) -> str:
    """As the source writes it."""
    node, _ = _declaration(inspect.unwrap(call))
    node.args.args = [one for one in node.args.args if one.arg not in ("self", "cls")]
    returns = ast.unparse(node.returns).strip("'") if node.returns else "None"
    return f"{name}({ast.unparse(node.args)})" + ("" if returns == "None" else f" -> {returns}")


def _code(lines: Iterable[str]) -> str:
    """A long line is broken after its commas."""
    broken = (textwrap.fill(line.replace(", ", ",\t").replace(" ", "\0"), 110, **_WRAPPING) for line in lines)
    return "```python\n" + "\n".join(broken).replace("\0", " ") + "\n```"


def _ours(thing: object) -> bool:
    return (getattr(thing, "__module__", None) or "").startswith("askwise")


def _member_docstring(kind: type, name: str) -> str | None:
    """A method that overrides another and has no docstring takes the other's."""
    nodes = (_declaration(owner)[0] for owner in filter(_ours, kind.__mro__))
    methods = (part for node in nodes for part in node.body if isinstance(part, ast.FunctionDef) and part.name == name)
    return next(filter(None, map(ast.get_docstring, methods)), None)


def _class(name: str, kind: type) -> Iterator[str]:
    """Its fields, its docstring, and last its members."""
    owners = list(filter(_ours, kind.__mro__))
    fields, members, constructor = {}, {}, []
    for node, lines in map(_declaration, reversed(owners)):
        for part in node.body:
            if isinstance(part, ast.AnnAssign) and not ast.unparse(part.target).startswith("_"):
                if issubclass(kind, BaseModel) and "ClassVar" in ast.unparse(part.annotation):
                    continue
                fields[ast.unparse(part.target)] = textwrap.dedent("\n".join(lines[part.lineno - 1 : part.end_lineno]))
            elif isinstance(part, ast.FunctionDef) and part.name == "__init__":
                constructor = [_signature(name, kind.__init__)]  # type: ignore[misc]
            elif isinstance(part, ast.FunctionDef) and not part.name.startswith("_"):
                call = getattr(kind, part.name)
                shown = _signature(part.name, call) if inspect.isroutine(call) and callable(call) else part.name
                text = textwrap.indent("\n\n".join(docstring(_member_docstring(kind, part.name))), "  ")
                members[part.name] = f"- `{shown}`\n\n{text}".rstrip()
    if constructor or fields:
        yield _code("\n".join([*constructor, *fields.values()]).splitlines())
    yield from docstring(ast.get_docstring(_declaration(kind)[0]))
    yield "\n\n".join(members.values())


def _entries(module: str, names: Iterable[str]) -> Iterator[str]:
    for name in sorted(names, key=str.lower):
        thing = getattr(importlib.import_module(module), name)
        yield f"### {name}"
        if inspect.isclass(thing):
            yield from _class(name, thing)
        elif inspect.isfunction(thing):
            yield _code([_signature(name, thing)])
            yield from docstring(thing.__doc__)
        else:
            yield f"The folder of the shipped bundle `{thing.name}`." if isinstance(thing, Path) else literal(thing)


def public_names() -> dict[str, list[str]]:
    """The names that users import, by their module."""
    listed = {package: importlib.import_module(package).__all__ for package in PACKAGES}
    return listed | {"askwise_policies.export": ["export_bundle"]}


def python() -> Iterator[str]:
    yield "# Python API"
    for package, names in public_names().items():
        yield from (f"## {package}", prose(importlib.import_module(package).__doc__), *_entries(package, names))
    yield "## Returned objects"
    for module, names in RETURNED.items():
        yield from _entries(module, names)


def _records(kind: Any, seen: set[type]) -> Iterator[type]:
    """Those that a type holds, each once, outermost first."""
    if get_origin(kind) is None and inspect.isclass(kind) and issubclass(kind, BaseModel) and kind not in seen:
        seen.add(kind)
        yield kind
        for field in kind.model_fields.values():
            yield from _records(field.annotation, seen)
    for part in get_args(kind):
        yield from _records(part, seen)


def file_keys() -> Iterator[str]:
    yield "# Keys of the saved files"
    yield "Each block is one JSON object, and its fields are the keys. See also [File formats](../formats.md)."
    seen: set[type] = set()
    for title, source in FORMATS.items():
        yield f"## {title}"
        for kind in _records(pkgutil.resolve_name(source), seen):
            yield from (f"### {kind.__name__}", *list(_class(kind.__name__, kind))[:-1])


def _choices(kind: Any) -> Sequence[str]:
    return get_args(kind) if get_origin(kind) is Literal else [one for part in get_args(kind) for one in _choices(part)]


def command_line(command: Any = None, name: str = "askwise") -> Iterator[str]:
    if command is None:
        command = typer.main.get_command(importlib.import_module("askwise_cli.main").make_app())
        yield "# Command line"
    else:
        yield f"## {name}"
    yield from map(prose, (command.help or "").split("\n\n"))
    declared = inspect.signature(command.callback).parameters if command.params else {}
    rows = [
        (
            f"`{one.name.upper() if one.param_type_name == 'argument' else ', '.join(one.opts + one.secondary_opts)}`",
            "required" if one.required else literal(None if one.default is False else one.default),
            " ".join([prose(one.help), ", ".join(map(literal, _choices(declared[one.name].annotation)))]).strip(),
        )
        for one in command.params
        if not one.hidden
    ]
    yield table(("Option", "Default", "Meaning"), rows) if rows else ""
    for word in command.list_commands(None) if hasattr(command, "commands") else ():
        yield from command_line(command.commands[word], f"{name} {word}")


def ros_interfaces() -> Iterator[str]:
    yield from ("# ROS interfaces", "These are the types of `askwise_msgs`. [ROS 2 nodes](../ros.md) lists the topics.")
    for folder, title in (("action", "Actions"), ("srv", "Services"), ("msg", "Messages")):
        yield f"## {title}"
        for path in sorted((ROS / "askwise_msgs" / folder).iterdir()):
            yield from (f"### {path.stem}", f"```text\n{path.read_text().strip()}\n```")


def node_parameters() -> dict[str, Any]:
    """Each node's model of its parameters, by the node's name."""
    from askwise_nodes.plumbing.parameters import Parameters

    found = {}
    for module in pkgutil.walk_packages([str(ROS / "askwise_nodes" / "askwise_nodes")], "askwise_nodes."):
        for name, kind in vars(importlib.import_module(module.name)).items():
            if inspect.isclass(kind) and issubclass(kind, Parameters) and kind.__module__ == module.name:
                found[re.sub(r"(?<=.)(?=[A-Z])", "_", name.removesuffix("Parameters")).lower()] = kind
    return {name: kind for name, kind in sorted(found.items()) if name and name[0] != "_"}


def ros_parameters() -> Iterator[str]:
    from askwise_nodes.plumbing.parameters import allowed_values

    yield "# ROS parameters and launch arguments"
    yield "Units are metres, radians and seconds. A whole number may be written as `2` or as `2.0`."
    for node, kind in node_parameters().items():
        rows = [
            (f"`{name}`", literal(field.default), prose(allowed_values(field)), prose(field.description))
            for name, field in kind.model_fields.items()
        ]
        yield from (f"## {node}", table(("Parameter", "Default", "Allowed", "Meaning"), rows))
    for path in sorted((ROS / "askwise_bringup" / "launch").glob("*.yaml")):
        entries = yaml.safe_load(path.read_text())["launch"]
        yield f"## {path.name}"
        for included in (entry["include"]["file"] for entry in entries if "include" in entry):
            yield f"It also takes every argument of `{included.rpartition('/')[2]}`."
        arguments = [entry["arg"] for entry in entries if "arg" in entry]
        rows = [
            (f"`{one['name']}`", literal(one["default"]) if "default" in one else "required", prose(one["description"]))
            for one in arguments
        ]
        yield table(("Argument", "Default", "Meaning"), rows)


def page(blocks: Callable[[], Iterable[str]]) -> str:
    return "\n\n".join([*filter(None, blocks()), "This page is written from the code by `make reference`."]) + "\n"


def main() -> None:
    for blocks in (python, command_line, file_keys, ros_interfaces, ros_parameters):
        path = ROOT / "docs" / "reference" / f"{blocks.__name__.replace('_', '-')}.md"
        if "--check" not in sys.argv:
            path.write_text(page(blocks))
        elif path.read_text() != page(blocks):
            sys.exit(f"{path} is out of date. Run `make reference`.")


if __name__ == "__main__":
    main()
