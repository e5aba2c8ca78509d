"""`askwise habitat demo` and `train`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from askwise.errors import import_extra
from askwise_cli import meanings, options
from askwise_cli.options import Furniture
from askwise_cli.output import print_result

app = Typer(help="Run or train the policy that navigates by its camera.", no_args_is_help=True, rich_markup_mode=None)
_Python = Annotated[Path, Option(help="The Python that has habitat-sim.")]


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@app.command()
def demo(
    habitat_python: _Python,
    output: Annotated[Path, Option("--output", "-o", help="The folder for the results.")] = Path("build/habitat"),
    episodes: Annotated[int, Option(min=2, help="How many episodes to test, each in its own house.")] = 400,
    calibration_episodes: Annotated[
        int, Option(min=1, help="How many episodes to calibrate on, each in its own house.")
    ] = 400,
    alpha: options.Alpha = 0.1,
    tau: Annotated[int, Option(min=0, help="Ask when the set holds more actions than this.")] = 1,
    policy: options.Bundle = None,
    furniture: Furniture = None,
    as_json: options.Json = False,
) -> None:
    """Calibrate a policy in generated houses, and test it in others.

    Each test episode is run alone, with help, with another episode's instruction, and with black pictures. The last
    two show how much the policy relies on the words and on its camera.
    """
    from askwise_cli.demos.habitat import run_habitat

    summary = run_habitat(habitat_python, policy, calibration_episodes, episodes, alpha, tau, output, furniture)
    if not as_json:
        summary["episode_coverage_interval"] = "{:.3f} to {:.3f} (95%)".format(*summary["episode_coverage_interval"])
    print_result(summary, as_json, meanings.HABITAT_DEMO)


@app.command()
def train(
    habitat_python: _Python,
    output: Annotated[Path, Option("--output", "-o", help="The bundle's folder.")],
    houses: Annotated[int, Option(min=1, help="How many generated houses to render.")] = 300,
    updates: Annotated[int, Option(min=1, help="Training steps for the network that reads pictures.")] = 6000,
    epochs: Annotated[int, Option(min=1, help="Passes over the episodes for the follower, which picks the moves.")] = 8,
    cache: Annotated[Path, Option(help="The folder in which rendered views are kept.")] = Path("build/habitat-views"),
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
