"""`askwise demo`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from askwise_cli import options
from askwise_cli.output import print_json, print_table


def demo(
    ros: Annotated[bool, Option("--ros", help="Run the episodes that are shown through the ROS 2 nodes.")] = False,
    alpha: options.Alpha = 0.1,
    tau: Annotated[int, Option(min=0, help="Ask when the set holds more actions than this.")] = 1,
    episodes: Annotated[int, Option(min=1, help="How many episodes to test, each in its own house.")] = 500,
    output: Annotated[Path, Option("--output", "-o", help="The folder for the results.")] = Path("build/demo"),
    as_json: options.Json = False,
    after_build: Annotated[
        bool, Option("--after-build", hidden=True, help="The ROS workspace is built once standard input has ended.")
    ] = False,
) -> None:
    """Calibrate the demo policy in generated houses, and watch it act or ask in others."""
    from askwise_cli.demos.graph import run_demo

    say = (lambda *_, **__: None) if as_json else print
    result = run_demo(alpha, tau, episodes, output, ros, say, sys.stdin if after_build else None)
    if as_json:
        print_json(result)
        return
    low, high = result["episode_coverage_interval"]
    print(f"\nOn {episodes} generated houses that the policy never saw, with a simulated operator who is always right:")
    print_table(
        [
            (
                "episode coverage",
                f"{result['episode_coverage']:.1%} (target {1 - alpha:.0%}; 95% interval {low:.0%} to {high:.0%})",
            ),
            ("success without help", f"{result['success_unassisted']:.1%}"),
            ("success with help", f"{result['success_assisted']:.1%}"),
            ("asks per episode", f"{result['asks_per_episode']:.2f} (of {result['steps_per_episode']:.1f} steps)"),
            ("report", result["report"]),
        ]
    )
    print("\nCoverage is the share of episodes, run without help, in which every prediction set held a right action.")


COMMANDS = (demo,)
