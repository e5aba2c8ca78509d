"""The flags that choose a world, made from the worlds' configurations for every command that takes one."""

import inspect
from collections.abc import Callable
from dataclasses import Field, replace
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from askwise.errors import InputError, warn
from askwise_sim.worlds.spec import WorldSpec, options

if TYPE_CHECKING:
    from askwise_policies import Policy
    from askwise_policies.bundles.sessions import Device

_Command = Callable[..., None]


def _annotation(option: "Field[Any]", heading: str) -> Any:
    kind = list[str] | None if option.name == "world_option" else option.type
    return Annotated[kind, Option(**option.metadata, rich_help_panel=heading)]


def takes_world(split: str) -> Callable[[_Command], _Command]:
    """Replace a command's first parameter, a `WorldSpec`, with the options that make one."""

    def decorate(command: _Command) -> _Command:
        added = {
            one.name: inspect.Parameter(
                one.name, inspect.Parameter.KEYWORD_ONLY, default=one.default, annotation=_annotation(one, kind.title)
            )
            for kind, one in options()
        }
        added["split"] = added["split"].replace(default=split)

        @wraps(command)
        def run(**arguments: Any) -> None:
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


def policy_for(spec: WorldSpec, bundle: str | None, device: "Device", threads: int) -> "tuple[WorldSpec, Policy]":
    """The named policy or else a shipped one, and the world with its action space."""
    from askwise_policies import DEMO_BUNDLE, HABITAT_BUNDLE, load_policy
    from askwise_robot.memory.no_policy import NO_POLICY, NoPolicy

    if bundle == NO_POLICY:
        return spec, NoPolicy()
    if bundle is None and spec.habitat_python and spec.action_space == "vln-ce":
        raise InputError("no policy for the four VLN-CE actions is shipped. Name yours with --policy.")
    if bundle is None and spec.gym:
        raise InputError("no policy for Gymnasium environments is shipped. Name yours with --policy.")
    if bundle is None and spec.episodes:
        warn("no --policy was given, so this runs the demo policy, which knows only generated houses.", "demo_policy")
    policy = load_policy(bundle or (HABITAT_BUNDLE if spec.habitat_python else DEMO_BUNDLE), device, threads)
    if spec.habitat_python and not spec.action_space and policy.action_space == "vln-ce":
        spec = replace(spec, action_space="vln-ce")
    return spec, policy
