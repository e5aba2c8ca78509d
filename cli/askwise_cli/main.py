"""The command's entry point."""

import importlib
import pkgutil
import sys
import warnings
from collections.abc import Collection
from contextlib import redirect_stdout
from typing import Any, TextIO, cast

import typer

from askwise.errors import AskwiseWarning, InputError
from askwise_cli import commands
from askwise_cli.grouped_help import GroupedHelp, GroupOfCommands
from askwise_cli.output import PlainOutput, print_message

# The main workflow first. A command that is not named here comes last.
_ORDER = (
    "demo", "rollout", "calibrate", "evaluate", "compare", "certify", "plan", "console", "trips", "erase",
    "monitor", "recalibrate", "steering", "memory", "policy", "habitat", "houses", "merge", "metrics",
    "threshold", "concepts", "rank",
)  # fmt: skip


class _InOrder(GroupOfCommands):
    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(self.commands, key=lambda name: (*_ORDER, name).index(name))


def make_app(only: Collection[str] | None = None) -> typer.Typer:
    """Gather the commands of every module in `askwise_cli.commands`.

    Building all their options would take a fifth of the start. So a command that is not in `only` is merely listed.
    """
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
            wanted = only is None or command.__name__ in only
            app.command(command.__name__, cls=GroupedHelp, help=command.__doc__)(command if wanted else _listed)
        if not hasattr(module, "app"):
            continue
        if only is None or found.name in only:
            for registered in module.app.registered_commands:
                registered.cls = GroupedHelp
            app.add_typer(module.app, name=found.name, cls=GroupOfCommands)
        else:
            app.command(found.name, help=module.app.info.help)(_listed)
    return app


def _listed() -> None:
    """Holds the place of a command that the command line does not name, and so is never run."""


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    with warnings.catch_warnings(), redirect_stdout(cast(TextIO, PlainOutput(sys.stdout))):
        warnings.simplefilter("default", AskwiseWarning)
        warnings.showwarning = lambda message, *_, **__: print_message("warning", message)
        try:
            try:
                make_app(only=arguments)(arguments, prog_name="askwise")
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
