"""The command's entry point."""

import sys
import warnings

import typer

from askwise.errors import AskwiseWarning, InputError
from askwise_cli.commands import conformal, demo, policy, simulation

app = typer.Typer(
    help="Calibrate a navigation policy to act when it is sure and to ask when it is not.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(simulation.rollout)
app.command()(conformal.calibrate)
app.command()(conformal.evaluate)
app.command()(simulation.metrics)
app.command()(simulation.houses)
app.add_typer(policy.app, name="policy")


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("default", AskwiseWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
        try:
            app(arguments, prog_name="askwise")
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(2)
