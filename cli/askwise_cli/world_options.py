"""The options that choose a world, declared once for every command that takes one."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from askwise.errors import InputError, warn
from askwise_cli import options

if TYPE_CHECKING:
    from askwise import Conditions, Gate
    from askwise_policies import Policy
    from askwise_policies.bundles.sessions import Device
    from askwise_sim import WorldSpec

_Command = Callable[..., None]
Furniture = Annotated[
    Path | None,
    Option(metavar="DIR", help="Habitat: furnish generated houses with these glTF models, each named after its kind."),
]


def _world(
    houses: Annotated[int, Option(min=0, help="World: this many generated houses.")] = 0,
    split: options.Split = "test",
    routes: options.Routes = 5,
    style: options.Style = "home",
    episodes: Annotated[Path | None, Option(help="World: an R2R, REVERIE or VLN-CE episode file.")] = None,
    graphs: Annotated[Path | None, Option(help="The folder of <scan>_connectivity.json files.")] = None,
    captions: Annotated[Path | None, Option(help="A folder of <scan>.json files with per-view captions.")] = None,
    features: Annotated[Path | None, Option(help="Per-view feature vectors: .tsv, .hdf5 or .npz.")] = None,
    feature_size: Annotated[
        int | None, Option(min=1, help="Keep only this many of each view's features, where class logits follow them.")
    ] = None,
    habitat_python: Annotated[Path | None, Option(help="Run in Habitat, under this Python.")] = None,
    scenes: Annotated[Path | None, Option(help="Habitat: the folder in which each scene_id is found.")] = None,
    action_space: Annotated[
        Literal["waypoints", "vln-ce"] | None, Option(help="Habitat: the candidates. [default: the policy's]")
    ] = None,
    turn_degrees: Annotated[float, Option(help="Habitat: the VLN-CE turn.")] = 15.0,
    habitat_gpu: Annotated[int, Option(min=-1, help="Habitat: the CUDA device that renders; -1 for none.")] = -1,
    furniture: Furniture = None,
    motion: Annotated[
        Literal["ideal", "robot"],
        Option(help="Habitat: slide to each place, or run the robot's own perception, control and recovery."),
    ] = "ideal",
    teacher: Annotated[
        Literal["shortest", "reference"] | None,
        Option(help="The teacher's way. [default: the reference route, where that is not the shortest way]"),
    ] = None,
    gym: Annotated[str | None, Option(metavar="ID", help="World: a Gymnasium environment, as ID or MODULE:ID.")] = None,
    seeds: Annotated[int, Option(min=0, max=10**7, help="Gymnasium: this many episodes, seeded by --split.")] = 0,
    gym_success: Annotated[
        Literal["info", "reward", "termination", "survival"],
        Option(
            help="Gymnasium: success is info's is_success, terminating with a reward or at all, or not terminating."
        ),
    ] = "info",
    world: Annotated[str | None, Option(metavar="NAME", help="World: one that another package registers.")] = None,
    world_option: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Passed to that world. Repeatable.")
    ] = None,
) -> None:
    """Only its signature is used. The names are `WorldSpec`'s."""


def takes_world(split: str) -> Callable[[_Command], _Command]:
    """Replace a command's first parameter, a `WorldSpec`, with the options that make one."""

    def decorate(command: _Command) -> _Command:
        added = dict(inspect.signature(_world).parameters)
        added["split"] = added["split"].replace(default=split)

        @wraps(command)
        def run(**arguments: Any) -> None:
            from askwise_sim import WorldSpec

            command(WorldSpec(**{name: arguments.pop(name) for name in added}), **arguments)

        _, *own = inspect.signature(command).parameters.values()
        parameters = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in (*added.values(), *own)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def collision_count(collisions: float | None) -> dict[str, float]:
    """For a command's result, if the world counts them. Any at all are warned about."""
    if collisions:
        warn(f"the robot collided {collisions:g} times. Success and certificates do not count that.", "collisions")
    return {} if collisions is None else {"collisions": collisions}


def check_look(calibrated: "Conditions", live: "Conditions") -> None:
    from askwise.conformal.differences import differences, in_words

    if found := [one for one in differences(calibrated, live) if one.key == "look"]:
        warn(
            f"the policy was {in_words(found)}, so the guarantee does not hold. Calibrate again, or give the "
            "calibration's --furniture. docs/habitat.md says where to get the original look's.",
            "other_look",
        )


def policy_for(
    spec: "WorldSpec", bundle: str | None, device: "Device", threads: int, gate: "Gate | None" = None
) -> "tuple[WorldSpec, Policy]":
    """The named policy or else a shipped one, the gate's if it can be, and the world with its action space."""
    from askwise_policies import load_policy
    from askwise_policies.bundles.shipped import shipped_bundle

    if bundle is None and spec.habitat_python and spec.action_space == "vln-ce":
        raise InputError("no policy for the four VLN-CE actions is shipped. Name yours with --policy.")
    if bundle is None and spec.gym:
        raise InputError("no policy for Gymnasium environments is shipped. Name yours with --policy.")
    if bundle is None and spec.episodes:
        warn("no --policy was given, so this runs the demo policy, which knows only generated houses.", "demo_policy")
    calibrated = gate.calibration.guarantee.conditions.policy if gate else None
    policy = load_policy(bundle or shipped_bundle(bool(spec.habitat_python), calibrated), device, threads)
    if spec.habitat_python and not spec.action_space and policy.action_space == "vln-ce":
        spec = replace(spec, action_space="vln-ce")
    return spec, policy
