"""The command's entry point."""

import importlib
import pkgutil
import sys
import warnings
from contextlib import redirect_stdout
from typing import Any, TextIO, cast

import typer
from typer.core import TyperGroup

from askwise.errors import AskwiseWarning, InputError
from askwise_cli import commands
from askwise_cli.grouped_help import GroupedHelp
from askwise_cli.output import PlainOutput, print_message

# The main workflow first. A command that is not named here comes last.
_ORDER = (
    "demo", "rollout", "calibrate", "evaluate", "compare", "certify", "plan", "console", "trips", "erase",
    "monitor", "recalibrate", "memory", "policy", "habitat", "houses", "merge", "metrics", "threshold",
    "concepts", "rank",
)  # fmt: skip


class _InOrder(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(self.commands, key=lambda name: (*_ORDER, name).index(name))


app = typer.Typer(
    cls=_InOrder,
    help="Calibrate a navigation policy to act when it is sure and to ask when it is not.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for found in pkgutil.iter_modules(commands.__path__):
    module = importlib.import_module(f"{commands.__name__}.{found.name}")
    for command in getattr(module, "COMMANDS", ()):
        app.command(cls=GroupedHelp)(command)
    if hasattr(module, "app"):
        for registered in module.app.registered_commands:
            registered.cls = GroupedHelp
        app.add_typer(module.app, name=found.name)


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings(), redirect_stdout(cast(TextIO, PlainOutput(sys.stdout))):
        warnings.simplefilter("default", AskwiseWarning)
        warnings.showwarning = lambda message, *_, **__: print_message("warning", message)
        try:
            try:
                app(arguments, prog_name="askwise")
            finally:
                sys.stdout.flush()
        except InputError as error:
            print_message("error", error)
            sys.exit(2)
        except OSError as error:
            print_message("error", f"{error.filename}: {error.strerror}." if error.filename else error)
            sys.exit(2)
        except MemoryError as error:
            print_message("error", f"out of memory. {error}".rstrip(". ") + ". Use less data, or a larger machine.")
            sys.exit(2)
