"""Draws docs/images/run.png from the files of `make demo`: the first test episode that help rescued."""

import textwrap

from matplotlib.figure import Figure

from askwise import Gate
from askwise.io.report import ORANGE
from askwise_cli.demos.graph import draw_rescue
from askwise_policies import DEMO_BUNDLE, load_policy
from askwise_sim import Driving, WorldSpec, run_episodes

world, policy = WorldSpec(houses=50, routes=1).open(), load_policy(DEMO_BUNDLE)
helping = Driving("assisted", Gate.load("build/demo/calibration.json"))
pairs = enumerate(zip(run_episodes(world, policy), run_episodes(world, policy, helping), strict=True))
house, (alone, helped) = next((i, (a, b)) for i, (a, b) in pairs if b.metrics["success"] > a.metrics["success"])

figure = Figure(figsize=(11, 4.8))
draw_rescue(figure, house, alone, helped)
figure.subplots_adjust(left=0, right=0.6, top=1, bottom=0.08)
figure.text(0.61, 0.95, textwrap.fill(f'"{helped.episode.instruction}"', 50), va="top", style="italic", size=11)
for number, step in enumerate(helped.steps):
    assert step.action is not None
    verb = f"ASK (set of {len(step.decision.actions)})" if step.asked else "act"
    line = f"{number + 1}  {verb:17}  {step.labels[step.action]}"
    figure.text(
        0.61, 0.64 - 0.06 * number, line, family="monospace", size=11, color=ORANGE if step.asked else "#222222"
    )
figure.savefig("docs/images/run.png", dpi=100)
