"""The Habitat demo: calibrate from pixels, then measure on other houses, with two controls."""

import json
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from askwise import Gate, calibrate, evaluate, read_rollouts
from askwise.conformal.evaluation_report import evaluation_report
from askwise.conformal.quantile import check_alpha
from askwise.io.files import write_text
from askwise_cli.output import progress, strict
from askwise_cli.world_options import policy_for
from askwise_sim import Driving, Run, WorldSpec, record_runs, run_episodes
from askwise_sim.worlds.habitat.blindfold import Blindfolded
from askwise_sim.worlds.habitat.film import write_film
from askwise_sim.worlds.habitat.world import HabitatWorld
from askwise_sim.worlds.houses.generate import generate_house


def run_habitat(
    python: Path,
    bundle: str | None,
    calibrating: int,
    testing: int,
    alpha: float,
    tau: int,
    folder: Path,
    furniture: Path | None,
) -> dict[str, Any]:
    check_alpha(alpha)
    # One route a house makes the episodes independent, as the guarantee assumes.
    spec = WorldSpec(calibrating, "calibration", 1, habitat_python=python, furniture=furniture)
    spec, policy = policy_for(spec, bundle, "auto", 1)
    with closing(spec.open()) as world:
        alone = Driving()
        conditions = alone.conditions(world, policy)
        rollouts = progress(run_episodes(world, policy, alone), calibrating, "calibration houses")
        record_runs(rollouts, conditions, folder / "calibration_rollouts.jsonl")
    calibration = calibrate(read_rollouts(folder / "calibration_rollouts.jsonl"), alpha, tau=tau)
    calibration.save(folder / "calibration.json")
    gate = Gate.load(folder / "calibration.json")
    helped, runs = replace(alone, driver="assisted", gate=gate), defaultdict[str, list[Run]](list)

    with closing(replace(spec, houses=testing, split="test").open()) as world:
        assert isinstance(world, HabitatWorld)
        for number, episode in enumerate(progress(world.episodes, testing, "test houses")):
            misled = replace(episode, instruction=world.episodes[number - 1].instruction)
            runs["unassisted"] += run_episodes(world, policy, alone, [episode])
            runs["shuffled_instructions"] += run_episodes(world, policy, alone, [misled])
            runs["blank_images"] += run_episodes(world, Blindfolded(policy), alone, [episode])
            runs["assisted"] += run_episodes(world, policy, helped, [episode])
        means = {
            name: record_runs(made, helped.conditions(world, policy) if name == "assisted" else conditions,
                              folder / f"{name}_rollouts.jsonl")
            for name, made in runs.items()
        }  # fmt: skip
        filmed = max(range(testing), key=lambda n: _worth_showing(runs["unassisted"][n], runs["assisted"][n]))
        write_film(world, generate_house("test", filmed, 1).house, runs["assisted"][filmed], folder / "episode.gif")
        guarantee = gate.guarantee(helped.conditions(world, policy)).statement

    tested = read_rollouts(folder / "unassisted_rollouts.jsonl")
    evaluation = evaluate(calibration, tested)
    evaluation_report(gate, tested, evaluation).save(folder / "report.html")
    summary = {
        "action_space": conditions.action_space,
        "calibration_episodes": calibrating,
        "episodes": testing,
        "alpha": alpha,
        "tau": tau,
        **{f"success_{name}": mean["success_rate"] for name, mean in means.items()},
        "spl_unassisted": means["unassisted"]["spl"],
        "ndtw_unassisted": means["unassisted"]["ndtw"],
        "episode_coverage": evaluation.episode_coverage,
        "episode_coverage_interval": evaluation.intervals["episode_coverage"],
        "asks_per_episode": means["assisted"]["asks_per_episode"],
        "steps_per_episode": means["assisted"]["steps_per_episode"],
        "guarantee": guarantee,
    }
    write_text(folder / "summary.json", json.dumps(strict(summary), indent=1) + "\n")
    return summary | {"folder": folder}


def _worth_showing(alone: Run, helped: Run) -> tuple[float, bool, bool]:
    """An episode that help rescued, in which the robot both acts and asks."""
    rescued = helped.metrics["success"] - alone.metrics["success"]
    return rescued, 0 < helped.asks <= len(helped.steps) / 2, 5 <= len(helped.steps) <= 7
