"""Every name in the Python reference says what it is, and names each of its parameters.

It is among the ROS tests because the reference includes the robot's client.
"""

import ast
import importlib
import inspect
import re
import runpy
from pathlib import Path

import pytest

REFERENCE = runpy.run_path(str(Path(__file__).parents[2] / "scripts/write_reference.py"))
THINGS = {
    name: thing
    for module, names in (REFERENCE["public_names"]() | REFERENCE["RETURNED"]).items()
    for name in names
    if inspect.isclass(thing := getattr(importlib.import_module(module), name)) or inspect.isfunction(thing)
}


def declaration(thing):
    return REFERENCE["_declaration"](inspect.unwrap(thing))[0]


def parameters(function):
    names = [one.arg for one in ast.walk(function.args) if isinstance(one, ast.arg)]
    return [name for name in names if name not in ("self", "cls") and not name.startswith("_")]


def faults(name, docstring, wanted):
    """A parameter is named by an entry of a section such as Args, or in backticks."""
    if not docstring:
        return [f"{name} has no docstring"]
    return [
        f"{name} does not name {one}"
        for one in wanted
        if not re.search(rf"^\s+\**{one}: |`{one}`", docstring, re.MULTILINE)
    ]


def faults_of_class(name, kind):
    owners = [declaration(owner) for owner in kind.__mro__ if owner.__module__.startswith("askwise")]
    parts = [part for owner in owners for part in owner.body]
    methods = {}
    for part in parts:
        if isinstance(part, ast.FunctionDef):
            methods.setdefault(part.name, []).append(part)
    if "__init__" in methods:
        wanted = parameters(methods["__init__"][0])
    else:
        fields = [part for part in parts if isinstance(part, ast.AnnAssign)]
        wanted = [part.target.id for part in fields if "ClassVar" not in ast.unparse(part.annotation)]
    found = faults(name, ast.get_docstring(owners[0]), {one for one in wanted if not one.startswith("_")})
    for method, versions in methods.items():
        if not method.startswith("_"):
            docstring = next(filter(None, map(ast.get_docstring, versions)), None)
            found += faults(f"{name}.{method}", docstring, parameters(versions[0]))
    return found


@pytest.mark.parametrize("name", THINGS)
def test_it_has_a_docstring_that_names_each_parameter(name):
    thing = THINGS[name]
    if inspect.isclass(thing):
        assert not faults_of_class(name, thing)
    else:
        assert not faults(name, thing.__doc__, parameters(declaration(thing)))


def test_a_parameter_that_is_only_a_word_in_a_sentence_is_not_named():
    assert faults("f", "Uses the seed.\n\nArgs:\n    alpha: The rate.", ["alpha", "seed"]) == ["f does not name seed"]
