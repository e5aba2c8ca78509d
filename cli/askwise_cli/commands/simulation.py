"""`askwise rollout`, `askwise merge`, `askwise metrics` and `askwise houses`."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from askwise.errors import warn
from askwise_cli import meanings, options
from askwise_cli.output import print_result, progress, protect_inputs
from askwise_cli.world_options import collision_count, policy_for, takes_world

if TYPE_CHECKING:
    from askwise_sim import WorldSpec

_Trajectories = Annotated[Path | None, Option(help="Write the paths here, as an R2R submission.")]
_STEERING, _SHARING = "Steering and memory", "Sharing the work"  # headings in --help


def _print_episodes(result: dict[str, Any], as_json: bool, *written: Path | None) -> None:
    """A person is shown only the figures that apply, and is told which files were `written`."""
    if as_json:
        print_result(result, as_json)
        return
    shown = {name: value for name, value in result.items() if value is not None}
    shown.pop("target_unreachable", None)  # a warning says so
    for name in ("verdicts_per_episode", "missing"):
        if not shown.get(name):
            shown.pop(name, None)
    print_result(shown, as_json, meanings.EPISODES)
    if paths := [str(path) for path in written if path]:
        print(f"\nSaved to {' and '.join(paths)}")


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
    calibration: Annotated[
        Path | None, Option(help="Ask for help when this calibration says to. A simulated operator answers.")
    ] = None,
    tau: options.Tau = None,
    target_success: Annotated[
        float | None,
        Option(
            help="Change the ask rule after each episode, so that this share of them arrives in the long run. "
            "With no --calibration, the robot starts by asking at every step.",
            rich_help_panel=_STEERING,
        ),
    ] = None,
    verdict_share: Annotated[
        float | None,
        Option(
            help='The share of episodes, picked at random, after which it asks "Did it arrive?". [default: 1]',
            rich_help_panel=_STEERING,
        ),
    ] = None,
    report: Annotated[
        Path | None,
        Option(help="Write an HTML page here that plots success and asks over time.", rich_help_panel=_STEERING),
    ] = None,
    memory: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Remember each building in this folder, and where each order ended. A later run goes on from what "
            "the folder holds. It needs --target-success. With --policy none, only memory and the operator drive, "
            "which is the default for --episodes with no --calibration.",
            rich_help_panel=_STEERING,
        ),
    ] = None,
    sentence_model: Annotated[
        str | None,
        Option(
            metavar="NAME_OR_FOLDER",
            help="An ONNX sentence encoder with which memory matches orders by their meaning, such as "
            "Xenova/all-MiniLM-L6-v2. [default: match their words]",
            rich_help_panel=_STEERING,
        ),
    ] = None,
    operator_error: Annotated[
        float, Option(help="The share of the simulated operator's answers that are wrong.")
    ] = 0.0,
    answers: Annotated[
        Literal["step", "place"] | None,
        Option(
            help="How the simulated operator answers: by picking one step, or by pointing at a place. "
            "[default: step, or place with --memory]"
        ),
    ] = None,
    pointing_range: options.PointingRange = options.POINTING_RANGE,
    allow_other_policy: options.AllowOtherPolicy = False,
    max_steps: options.MaxSteps = None,
    pacing: options.Pacing = None,
    limit: Annotated[int | None, Option(min=1, help="Run only this many routes, picked at random.")] = None,
    seed: options.Seed = 0,
    batch_size: Annotated[
        int, Option(min=1, help="How many episodes run side by side.", rich_help_panel=_SHARING)
    ] = 64,
    device: options.Device = "auto",
    threads: options.Threads = 1,
    workers: Annotated[
        int | None,
        Option(
            min=1,
            help="How many processes share the batches. [default: 1, or on Ray all that fit]",
            rich_help_panel=_SHARING,
        ),
    ] = None,
    shard: Annotated[
        str | None,
        Option(
            metavar="I/N",
            help="Run part I of N, counted from 0. `askwise merge` joins the parts.",
            rich_help_panel=_SHARING,
        ),
    ] = None,
    ray: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT or auto.", rich_help_panel=_SHARING),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run a policy in a simulated world and record its steps.

    Choose a world with one group of the options below, such as --houses 20. The policy drives alone, unless
    --calibration or --target-success lets it ask a simulated operator.

    If a run is interrupted, repeat its command to resume it. A steered run cannot be resumed.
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
        result = steered_rollout(job, steered, output, trajectories, report)
        _print_episodes(result, as_json, output, trajectories, report)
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
                    "Run other routes, as with another --split.",
                    "reused_routes",
                )
        result = run_plan(executor, plan, part, output, trajectories, progress)
    if gate:
        if not part:
            guarantee = after_trips(gate.calibration, guarantee, result["arrival_rate"], plan.routes, plan.scenes)
        notes["guarantee"] = guarantee.statement
    result |= collision_count(result.get("collisions"))
    result["verdicts_per_episode"] = 0.0
    always = {key: result.get(key) for key in ("success_rate", "spl")}  # null in a world that lacks them
    _print_episodes(result | always | notes, as_json, output, trajectories)


def merge(
    shards: Annotated[
        list[Path], Argument(help="The files of `askwise rollout --shard`, or of your own loops, in any order.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The rollouts to write: .jsonl or .jsonl.gz.")],
    trajectories: _Trajectories = None,
    as_json: options.Json = False,
) -> None:
    """Join several files of rollouts into one.

    The shards of `askwise rollout` must all be there, and give the files that the whole run would have written.
    Files from your own loops must have the same conditions. An episode that they repeat is kept once.
    """
    from askwise_sim.parallel.running import merge_shards

    protect_inputs([output, trajectories], shards)
    _print_episodes(merge_shards(shards, output, trajectories), as_json, output, trajectories)


def metrics(
    trajectories: Annotated[Path, Argument(help="The paths to score: an R2R submission, or RxR's JSON Lines.")],
    episodes: Annotated[Path, Option(help="The episode file of the same split, from R2R, RxR or REVERIE.")],
    graphs: Annotated[Path, Option(help="The folder of <scan>_connectivity.json files.")],
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="Score a submission even if it lacks some episodes.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Score trajectories: success, oracle success, SPL, navigation error, length and nDTW."""
    from askwise_sim import GraphWorld
    from askwise_sim.worlds.graph.submission import score_submission

    _print_episodes(score_submission(trajectories, GraphWorld.read(episodes, graphs), allow_missing), as_json)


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
