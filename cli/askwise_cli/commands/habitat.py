"""`askwise habitat demo` and `train`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from askwise.errors import import_extra
from askwise_cli import options
from askwise_cli.options import Furniture
from askwise_cli.output import print_result

app = Typer(help="Run and rebuild the policy that navigates from pixels.", no_args_is_help=True, rich_markup_mode=None)
_Python = Annotated[Path, Option(help="The Python that has habitat-sim.")]


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@app.command()
def demo(
    habitat_python: _Python,
    output: Annotated[Path, Option("--output", "-o", help="Where the files go.")] = Path("build/habitat"),
    episodes: Annotated[int, Option(min=2, help="Test episodes, each in a house of its own.")] = 400,
    calibration_episodes: Annotated[int, Option(min=1, help="Likewise, for the calibration.")] = 400,
    alpha: options.Alpha = 0.1,
    tau: Annotated[int, Option(min=0, help="Ask when the set is larger than this.")] = 1,
    policy: options.Bundle = None,
    furniture: Furniture = None,
    as_json: options.Json = False,
) -> None:
    """Calibrate in generated houses, then run new ones alone, with help, and with the words or pictures withheld."""
    from askwise_cli.demos.habitat import run_habitat

    summary = run_habitat(habitat_python, policy, calibration_episodes, episodes, alpha, tau, output, furniture)
    print_result(summary, as_json)


@app.command()
def train(
    habitat_python: _Python,
    output: Annotated[Path, Option("--output", "-o", help="The bundle's folder.")],
    houses: Annotated[int, Option(min=1, help="Generated houses to render.")] = 300,
    updates: Annotated[int, Option(min=1, help="Of the network that reads pictures.")] = 6000,
    epochs: Annotated[int, Option(min=1, help="Of the follower.")] = 8,
    cache: Annotated[Path, Option(help="Where rendered views are kept.")] = Path("build/habitat-views"),
    start_from: Annotated[
        Path | None,
        Option(help="Keep this bundle's follower, and go on training only its network that reads pictures."),
    ] = None,
    furniture: Furniture = None,
    seed: options.Seed = 0,
    threads: options.Threads = 1,
    as_json: options.Json = False,
) -> None:
    """Train the vision-and-language policy in generated houses, and export it."""
    import_extra("torch", "train").set_num_threads(threads)
    import_extra("onnx", "train")
    from askwise_sim.training.adapting import retrain_vision
    from askwise_sim.training.recipe import train_seeing_follower
    from askwise_sim.worlds.houses.models import FurnitureModels

    models = FurnitureModels(furniture) if furniture else None
    if start_from:
        retrain_vision(habitat_python, start_from, output, houses, updates, seed, _say, models)
        return print_result({"bundle": output}, as_json)
    success = train_seeing_follower(habitat_python, output, cache, houses, updates, epochs, seed, _say, models)
    print_result({"bundle": output, "held_out_success": success}, as_json)
