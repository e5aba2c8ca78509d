"""Worlds that other packages register."""

from collections.abc import Sequence
from importlib import metadata

from askwise.conditions import Conditions
from askwise.errors import InputError
from askwise_sim.world import World

ENTRY_POINT_GROUP = "askwise.worlds"


def open_registered(name: str, split: str, options: Sequence[str]) -> World:
    """Calls the entry point with `split`, and each KEY=VALUE as a keyword whose value is a string."""
    installed = metadata.entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        raise InputError(
            f"no installed package has the entry point {name!r} in the group {ENTRY_POINT_GROUP}. "
            f"Installed: {', '.join(sorted(installed.names)) or 'none'}."
        )
    if bare := [option for option in options if "=" not in option]:
        raise InputError(f"--world-option takes KEY=VALUE, not {bare[0]!r}.")
    try:
        world = installed[name].load()(**{"split": split} | dict(option.split("=", 1) for option in options))
    except Exception as error:
        raise InputError(f"the world {name!r} failed to open: {error!r}") from error
    if not isinstance(world, World):
        raise InputError(f"the entry point {name!r} must return an askwise_sim.World.")
    world.described = Conditions(world=name) | world.described
    return world
