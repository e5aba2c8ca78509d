"""The command's entry point."""

import importlib
import pkgutil
import sys
import warnings

import typer

from askwise.errors import AskwiseWarning, InputError
from askwise_cli import commands

app = typer.Typer(
    help="Calibrate a navigation policy to act when it is sure and to ask when it is not.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for found in pkgutil.iter_modules(commands.__path__):
    module = importlib.import_module(f"{commands.__name__}.{found.name}")
    for command in getattr(module, "COMMANDS", ()):
        app.command()(command)
    if hasattr(module, "app"):
        app.add_typer(module.app, name=found.name)


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("default", AskwiseWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
        try:
            app(arguments, prog_name="askwise")
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(2)
