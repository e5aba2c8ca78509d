"""`askwise policy check`, `serve`, `train` and `export`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from askwise.errors import InputError, import_extra
from askwise_cli import options
from askwise_cli.output import print_result, protect_inputs
from askwise_cli.world_options import takes_world

if TYPE_CHECKING:
    from askwise_sim import WorldSpec

app = Typer(
    help="Check or serve a policy; train and export the reference follower.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def check(
    bundle: Annotated[str, Argument(help="The bundle's folder, or the URL of its server.")],
    device: options.Device = "auto",
    threads: options.Threads = 1,
    as_json: options.Json = False,
) -> None:
    """Validate a bundle on made-up observations, and time it."""
    from askwise_policies.bundles.check import check_bundle

    print_result({"valid": True, **vars(check_bundle(bundle, device, threads))}, as_json)


@app.command()
def serve(
    bundle: Annotated[Path | None, Argument(help="The bundle's folder. [default: the demo policy]")] = None,
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs a token in $ASKWISE_POLICY_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8765,
    device: options.Device = "auto",
    threads: options.Threads = 1,
) -> None:
    """Serve a bundle over HTTP, for `--policy URL` and the navigator, until Ctrl-C."""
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
    epochs: Annotated[int, Option(min=1, help="Passes over the episodes.")] = 20,
    seed: options.Seed = 0,
    threads: options.Threads = 1,
    as_json: options.Json = False,
) -> None:
    """Train the reference follower. The checkpoint is picked on routes held out of the same world."""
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
