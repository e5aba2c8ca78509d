"""`askwise policy check`, `serve`, `train` and `export`."""

import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from askwise.errors import InputError, import_extra
from askwise_cli import meanings, options
from askwise_cli.output import print_result, protect_inputs
from askwise_cli.world_options import policy_for, takes_world

if TYPE_CHECKING:
    from askwise_sim import WorldSpec

app = Typer(
    help="Check or serve a policy, or train and export the reference follower.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
@takes_world(split="test")
def check(
    spec: "WorldSpec",
    bundle: Annotated[str, Argument(help="The bundle's folder, or the URL of its server.")],
    device: options.Device = "auto",
    threads: options.Threads = 1,
    calibration: Annotated[
        Path | None,
        Option(
            help="Count the decisions of this calibration that differ from the CPU's. Give a world or --rollouts too."
        ),
    ] = None,
    rollouts: Annotated[Path | None, Option(help="Estimate that count from these rollouts, with no world.")] = None,
    as_json: options.Json = False,
) -> None:
    """Check that a policy can be calibrated, and time it.

    It runs made-up episodes, so it needs no world. Logits must be the same on a second run and in a batch, and
    proposals must be readable. On a GPU, the policy is also compared with the CPU.
    """
    from askwise import Gate
    from askwise.rollouts.reading import read_pieces
    from askwise_policies.bundles.check import check_bundle
    from askwise_policies.bundles.devices import within_reach
    from askwise_sim.twins import changed_decisions

    world = bool(spec.houses or spec.episodes)
    if bool(calibration) != world + bool(rollouts):
        raise InputError("to count changed decisions, give --calibration with either a world or --rollouts.")
    gate = Gate.load(calibration) if calibration else None
    found = check_bundle(bundle, device, threads)
    result = {"valid": True, **vars(found)}
    if gate and rollouts:
        changes = within_reach(gate, read_pieces(rollouts), found.largest_logit_difference or 0.0)
    elif gate:
        spec, policy = policy_for(spec, bundle, device, threads)
        with closing(spec.open()) as opened:
            changes = changed_decisions(opened, policy_for(spec, bundle, "cpu", threads)[1], policy, gate)
    if gate:
        result |= {
            "largest_logit_difference": max(changes.largest_logit_difference, found.largest_logit_difference or 0.0),
            "decisions": changes.decisions,
            "changed_decision_share": changes.changed / changes.decisions,
            "changed_decisions_are": "estimated from the largest difference" if rollouts else "counted",
        }
    if not as_json:
        print("The policy passed the check.\n")
        result = {name: value for name, value in result.items() if value is not None and name != "valid"}
        if (nodes := found.nodes_on_cpu) is not None:
            result["nodes_on_cpu"] = ", ".join(f"{count} {name}" for name, count in nodes.items()) or "none"
        if "largest_logit_difference" in result:
            result["largest_logit_difference"] = f"{result['largest_logit_difference']:.3g}"
    print_result(result, as_json, meanings.POLICY_CHECK)


@app.command()
def serve(
    bundle: Annotated[Path | None, Argument(help="The bundle's folder. [default: the demo policy]")] = None,
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs a token in $ASKWISE_POLICY_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on. 0 takes a free one.")] = 8470,
    device: options.Device = "auto",
    threads: options.Threads = 1,
) -> None:
    """Serve a bundle over HTTP until you press Ctrl-C.

    Give the URL that it prints to --policy, or to the navigator's `bundle` parameter.
    """
    from askwise_policies import DEMO_BUNDLE, PolicyServer, load_policy
    from askwise_policies.bundles.loading import read_manifest

    bundle = bundle or DEMO_BUNDLE
    policy = load_policy(bundle, device, threads)
    with PolicyServer(policy, None, host, port, read_manifest(bundle)) as server, suppress(KeyboardInterrupt):
        print(f"Serving {policy.fingerprint} at {server.url}", flush=True)
        server.serve_forever()


@app.command()
@takes_world(split="train")
def train(
    spec: "WorldSpec",
    output: Annotated[Path, Option("--output", "-o", help="The checkpoint to write, as .npz.")],
    epochs: Annotated[int, Option(min=1, help="How many passes to make over the episodes.")] = 20,
    seed: options.Seed = 0,
    threads: options.Threads = 1,
    as_json: options.Json = False,
) -> None:
    """Train the reference follower, a small policy that learns by imitating the teacher.

    Some of the world's routes are held out, and the epoch that does best on them is saved.
    """
    import_extra("torch", "train").set_num_threads(threads)
    from askwise.io.files import cannot_write, prepare_target
    from askwise_sim.training.imitation import train_follower

    if spec.habitat_python:
        raise InputError("this follower reads captions or features. For Habitat, run `askwise habitat train`.")
    protect_inputs([output], [spec.episodes, spec.features])
    with cannot_write(output):
        prepare_target(output)  # now, and not after the training
    successes = []

    def report(epoch: int, loss: float, success: float) -> None:
        successes.append(success)
        print(
            f"{output.stem}: epoch {epoch} of {epochs}, loss {loss:.2f}, held-out success {success:.3f}",
            file=sys.stderr,
        )

    world = spec.open()
    train_follower(world, epochs, seed, report).save(output)
    print_result({"episodes": len(world.episodes), "held_out_success": max(successes), "checkpoint": output}, as_json)


@app.command()
def export(
    checkpoint: Annotated[Path, Argument(help="A file from `askwise policy train`.")],
    output: Annotated[Path, Option("--output", "-o", help="The bundle's folder.")],
    as_json: options.Json = False,
) -> None:
    """Export a trained follower as an ONNX bundle."""
    import_extra("torch", "train")
    from askwise_policies.follower.checkpoint import Checkpoint

    Checkpoint.load(checkpoint).export(output)
    print_result({"bundle": output, "bytes": sum(path.stat().st_size for path in output.iterdir())}, as_json)
