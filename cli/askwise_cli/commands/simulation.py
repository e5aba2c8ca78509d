"""`askwise rollout`, `askwise metrics` and `askwise houses`."""

import random
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from askwise.errors import warn
from askwise_cli import options
from askwise_cli.output import print_result, progress, protect_inputs
from askwise_cli.world_options import policy_for, takes_world

if TYPE_CHECKING:
    from askwise_sim import WorldSpec


@takes_world(split="test")
def rollout(
    spec: "WorldSpec",
    output: Annotated[Path | None, Option("--output", "-o", help="The rollouts to write: .jsonl or .jsonl.gz.")] = None,
    trajectories: Annotated[Path | None, Option(help="Write the paths here, as an R2R submission.")] = None,
    policy: options.Bundle = None,
    driver: Annotated[
        Literal["policy", "teacher", "assisted"] | None,
        Option(help="Who picks the actions. [default: assisted with --calibration, else policy]"),
    ] = None,
    calibration: Annotated[Path | None, Option(help="Gate the policy with this, and let an oracle answer.")] = None,
    tau: options.Tau = None,
    operator_error: Annotated[float, Option(help="The share of the oracle's answers that are wrong.")] = 0.0,
    allow_other_policy: options.AllowOtherPolicy = False,
    max_steps: options.MaxSteps = None,
    limit: Annotated[int | None, Option(min=1, help="Run only this many routes, picked at random.")] = None,
    seed: options.Seed = 0,
    batch_size: Annotated[int, Option(min=1, help="Episodes run side by side.")] = 64,
    device: options.Device = "auto",
    threads: options.Threads = 1,
    as_json: options.Json = False,
) -> None:
    """Run a policy in a simulated world and record its steps."""
    from askwise import Gate, InputError
    from askwise_sim import Driving, Oracle, record_runs, run_episodes

    protect_inputs([output, trajectories], [spec.episodes, spec.features, calibration])
    if tau is not None and not calibration:
        raise InputError("--tau needs --calibration.")
    gate = Gate.load(calibration, tau) if calibration else None
    spec, follower = policy_for(spec, policy, device, threads)
    world, oracle = spec.open(), Oracle(operator_error, seed)
    driver = driver or ("assisted" if gate else "policy")
    driving = Driving(driver, gate, oracle, max_steps or world.max_steps, allow_other_policy)
    chosen = world.episodes
    if limit:
        every_route = sorted({episode.route for episode in chosen})
        kept = set(random.Random(seed).sample(every_route, min(limit, len(every_route))))
        chosen = [episode for episode in chosen if episode.route in kept]
    if gate:
        spent = {*gate.calibration.sample.routes, *gate.calibration.fitting_routes}
        if reused := sum(episode.route in spent for episode in chosen):
            warn(
                f"{reused} of these {len(chosen)} episodes are on routes that made the calibration. They are no fair "
                "test of it, and calibrating on them again does not give coverage under help. Run other routes."
            )
    conditions = driving.conditions(world, follower)
    runs = progress(run_episodes(world, follower, driving, chosen, batch_size), len(chosen), "episodes")
    result = record_runs(runs, conditions, output, trajectories) | {"provider": follower.provider}
    if gate:
        result["guarantee"] = gate.guarantee(conditions, allow_other_policy).statement
    print_result(result, as_json)


def metrics(
    trajectories: Annotated[Path, Argument(help="An R2R submission.")],
    episodes: Annotated[Path, Option(help="The R2R or REVERIE episode file of its split.")],
    graphs: Annotated[Path, Option(help="The folder of <scan>_connectivity.json files.")],
    allow_missing: Annotated[bool, Option("--allow-missing", help="Score a submission that lacks episodes.")] = False,
    as_json: options.Json = False,
) -> None:
    """Score trajectories: success, oracle success, SPL, navigation error, length and nDTW."""
    from askwise_sim import GraphWorld
    from askwise_sim.graph.submission import score_submission

    print_result(score_submission(trajectories, GraphWorld.read(episodes, graphs), allow_missing), as_json)


def houses(
    count: Annotated[int, Argument(min=1, help="How many houses.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")],
    split: options.Split = "test",
    routes: options.Routes = 5,
    style: options.Style = "home",
    as_json: options.Json = False,
) -> None:
    """Write generated houses in R2R's formats, with their geometry."""
    from askwise_sim.houses.generate import generate_houses, write_houses

    made = generate_houses(split, count, routes, style)
    write_houses(made, output)
    print_result({"houses": len(made), "episodes": sum(len(one.episodes) for one in made), "folder": output}, as_json)


COMMANDS = (rollout, metrics, houses)
