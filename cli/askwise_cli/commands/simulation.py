"""`askwise rollout`, `askwise merge`, `askwise metrics` and `askwise houses`."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from askwise.errors import warn
from askwise_cli import options
from askwise_cli.output import print_result, progress, protect_inputs
from askwise_cli.world_options import collision_count, policy_for, takes_world

if TYPE_CHECKING:
    from askwise_sim import WorldSpec

_Trajectories = Annotated[Path | None, Option(help="Write the paths here, as an R2R submission.")]


@takes_world(split="test")
def rollout(
    spec: "WorldSpec",
    output: Annotated[Path | None, Option("--output", "-o", help="The rollouts to write: .jsonl or .jsonl.gz.")] = None,
    trajectories: _Trajectories = None,
    policy: options.Bundle = None,
    driver: Annotated[
        Literal["policy", "teacher", "assisted"] | None,
        Option(help="Who picks the actions. [default: assisted with --calibration, else policy]"),
    ] = None,
    calibration: Annotated[Path | None, Option(help="Gate the policy with this, and let an oracle answer.")] = None,
    tau: options.Tau = None,
    target_success: Annotated[
        float | None,
        Option(
            help="Steer the ask rule to this success rate, episode after episode. "
            "With no --calibration it starts by asking at every step."
        ),
    ] = None,
    verdict_share: Annotated[
        float | None, Option(help="Steering: the share of episodes, drawn at random, that get a verdict. [default: 1]")
    ] = None,
    report: Annotated[
        Path | None, Option(help="Steering: write an HTML page with success and asks over time here.")
    ] = None,
    memory: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Remember each scene here, with steering's account, and go on from what it holds. It needs "
            "--target-success. With --policy none, or --episodes and no --policy, only memory and the operator drive.",
        ),
    ] = None,
    sentence_model: Annotated[
        str | None,
        Option(
            metavar="NAME_OR_FOLDER",
            help="Memory: an ONNX sentence encoder, such as Xenova/all-MiniLM-L6-v2. [default: match words]",
        ),
    ] = None,
    operator_error: Annotated[float, Option(help="The share of the oracle's answers that are wrong.")] = 0.0,
    answers: Annotated[
        Literal["step", "place"] | None,
        Option(
            help="The simulated operator picks a candidate, or points at a place. [default: step; place with --memory]"
        ),
    ] = None,
    pointing_range: options.PointingRange = options.POINTING_RANGE,
    allow_other_policy: options.AllowOtherPolicy = False,
    max_steps: options.MaxSteps = None,
    pacing: options.Pacing = None,
    limit: Annotated[int | None, Option(min=1, help="Run only this many routes, picked at random.")] = None,
    seed: options.Seed = 0,
    batch_size: Annotated[int, Option(min=1, help="Episodes run side by side.")] = 64,
    device: options.Device = "auto",
    threads: options.Threads = 1,
    workers: Annotated[
        int | None, Option(min=1, help="Processes that share the batches. [default: 1, or on Ray all that fit]")
    ] = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Run one of N parts, from 0/N. `askwise merge` joins their files.")
    ] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT or auto.")] = None,
    as_json: options.Json = False,
) -> None:
    """Run a policy in a simulated world and record its steps.

    The same command resumes a run that was interrupted, unless it was steered.
    """
    from askwise import Gate, InputError
    from askwise.conformal.refutation import after_trips
    from askwise.monitoring.steering.ladder import cold_gate
    from askwise_policies.bundles.loading import is_url
    from askwise_robot.memory.no_policy import NO_POLICY
    from askwise_sim import Driving, Oracle
    from askwise_sim.parallel.executors import Alone, Executor, Processes
    from askwise_sim.parallel.job import Job
    from askwise_sim.parallel.on_ray import RayTasks
    from askwise_sim.parallel.running import Shard, run_plan

    protect_inputs([output, trajectories, report], [spec.episodes, spec.features, calibration])
    if tau is not None and not calibration:
        raise InputError("--tau needs --calibration.")
    if memory and target_success is None:
        raise InputError("--memory needs --target-success, since only steering's guarantee holds with memory.")
    if not memory and (sentence_model is not None or policy == NO_POLICY):
        raise InputError(f"{'--policy none' if sentence_model is None else '--sentence-model'} needs --memory.")
    if memory and policy is None and spec.episodes and not calibration:
        policy = NO_POLICY  # the demo policy knows only generated houses
    answers = answers or ("place" if memory else "step")
    if target_success is None and (report or verdict_share is not None):
        raise InputError(f"{'--report' if report else '--verdict-share'} needs --target-success.")
    if target_success is not None and (workers, shard, ray) != (None, None, None):
        raise InputError(
            "--target-success runs one episode after another, as each outcome sets the next rule. "
            "Leave out --workers, --shard and --ray."
        )
    if target_success is not None and driver not in (None, "assisted"):
        raise InputError(
            f"--target-success steers when the robot asks, and --driver {driver} never does. Leave one out."
        )
    part = None if shard is None else Shard.parse(shard)
    if part and not output:
        raise InputError("--shard needs --output, with another name for each shard.")
    gate = Gate.load(calibration, tau) if calibration else None
    if target_success is not None:
        gate = gate or cold_gate()
    driver = driver or ("assisted" if gate else "policy")
    driving = Driving(
        driver, gate, Oracle(operator_error, seed, answers, pointing_range), max_steps, allow_other_policy, pacing
    )
    if ray is not None:  # its workers start in other folders
        paths = {name: path for name, path in vars(spec).items() if isinstance(path, Path) and path.exists()}
        spec = replace(spec, **{name: path.absolute() for name, path in paths.items()})  # type: ignore[arg-type]
        policy = policy if not policy or is_url(policy) else str(Path(policy).absolute())
    job = Job(partial(policy_for, spec, policy, device, threads), driving, limit, batch_size, device)
    if target_success is not None:
        from askwise_cli.steered_rollout import SteeredOptions, steered_rollout

        share = 1.0 if verdict_share is None else verdict_share
        steered = SteeredOptions(target_success, share, memory, sentence_model)
        print_result(steered_rollout(job, steered, output, trajectories, report), as_json)
        return
    executor: Executor
    if ray is not None:
        executor = RayTasks(
            job, ray, workers, threads, gpus=int(device in ("cuda", "tensorrt") or spec.habitat_gpu >= 0)
        )
    else:
        executor = Processes(job, workers) if workers and workers > 1 else Alone(job)
    with closing(executor):
        plan = executor.plan()
        notes = {"provider": plan.provider}
        if gate:
            guarantee = gate.guarantee(plan.conditions, allow_other_policy, scenes=plan.scenes)
            gate.validity.cautions(guarantee, plan.conditions, plan.scenes).raised()
            spent = {*gate.calibration.sample.routes, *gate.calibration.fitting_routes}
            if reused := sum(route in spent for route in plan.routes):
                warn(
                    f"{reused} of these {len(plan.routes)} episodes are on routes that made the calibration. They are "
                    "no fair test of it, and calibrating on them again does not give coverage under help. "
                    "Run other routes.",
                    "reused_routes",
                )
        result = run_plan(executor, plan, part, output, trajectories, progress)
    if gate:
        if not part:
            guarantee = after_trips(gate.calibration, guarantee, result["arrival_rate"], plan.routes, plan.scenes)
        notes["guarantee"] = guarantee.statement
    result |= collision_count(result.get("collisions"))
    result["verdicts_per_episode"] = 0.0
    print_result(result | {key: result.get(key) for key in ("success_rate", "spl")} | notes, as_json)


def merge(
    shards: Annotated[list[Path], Argument(help="The files of `askwise rollout --shard`, in any order.")],
    output: Annotated[Path, Option("--output", "-o", help="The rollouts to write: .jsonl or .jsonl.gz.")],
    trajectories: _Trajectories = None,
    as_json: options.Json = False,
) -> None:
    """Join a run's shards into the files of the whole run."""
    from askwise_sim.parallel.running import merge_shards

    protect_inputs([output, trajectories], shards)
    print_result(merge_shards(shards, output, trajectories), as_json)


def metrics(
    trajectories: Annotated[Path, Argument(help="An R2R submission.")],
    episodes: Annotated[Path, Option(help="The R2R or REVERIE episode file of its split.")],
    graphs: Annotated[Path, Option(help="The folder of <scan>_connectivity.json files.")],
    allow_missing: Annotated[bool, Option("--allow-missing", help="Score a submission that lacks episodes.")] = False,
    as_json: options.Json = False,
) -> None:
    """Score trajectories: success, oracle success, SPL, navigation error, length and nDTW."""
    from askwise_sim import GraphWorld
    from askwise_sim.worlds.graph.submission import score_submission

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
    from askwise_sim.worlds.houses.generate import generate_houses, write_houses

    made = generate_houses(split, count, routes, style)
    write_houses(made, output)
    print_result({"houses": len(made), "episodes": sum(len(one.episodes) for one in made), "folder": output}, as_json)


COMMANDS = (rollout, merge, metrics, houses)
