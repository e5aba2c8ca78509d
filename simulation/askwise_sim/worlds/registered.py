"""Opening a world by the name under which a package has registered it. The shipped worlds are registered too."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

from askwise.errors import InputError
from askwise_sim.worlds.configurations import WorldConfig, option

if TYPE_CHECKING:
    from askwise_sim.world import World

ENTRY_POINT_GROUP = "askwise.worlds"


@dataclass(frozen=True, kw_only=True)
class RegisteredConfig(WorldConfig):
    """A world that is opened by its name in the entry point group `askwise.worlds`.

    The entry point is a `WorldConfig`, or a function that takes `split` and each option as a string.
    """

    title: ClassVar[str] = "A world by its name"
    chosen_by: ClassVar[str] = "world"
    world: str | None = option(None, "Run in the world that a package registers under this name.", metavar="NAME")
    world_option: Sequence[str] | None = option(None, "Passed to that world. Repeatable.", metavar="KEY=VALUE")
    split: str = "test"

    def open(self) -> "World":
        from importlib import metadata

        from askwise.conditions import Conditions
        from askwise_sim.world import World

        name, installed = self.world, metadata.entry_points(group=ENTRY_POINT_GROUP)
        if name is None or name not in installed.names:
            raise InputError(
                f"no installed package has the entry point {name!r} in the group {ENTRY_POINT_GROUP}. "
                f"Installed: {', '.join(sorted(installed.names)) or 'none'}."
            )
        if bare := [given for given in self.world_option or () if "=" not in given]:
            raise InputError(f"--world-option takes KEY=VALUE, not {bare[0]!r}.")
        options = dict(given.split("=", 1) for given in self.world_option or ())
        try:
            maker = installed[name].load()
            if inspect.isclass(maker) and issubclass(maker, WorldConfig):
                world = _configured(maker, self.split, options).open()
            else:
                world = maker(**{"split": self.split} | options)
        except Exception as error:
            cause = str(error) if isinstance(error, InputError) else repr(error)
            raise InputError(f"the world {name!r} failed to open: {cause}") from error
        if not isinstance(world, World):
            raise InputError(f"the entry point {name!r} must return an askwise_sim.World.")
        world.described = Conditions(world=name) | world.described
        return world


def _configured(kind: Any, split: str, options: dict[str, str]) -> WorldConfig:
    from pydantic import TypeAdapter, ValidationError

    known = [one.name for one in fields(kind)]
    if unknown := [key for key in options if key not in known]:
        raise InputError(f"it has no option {unknown[0]!r}. Its options are {', '.join(known)}.")
    try:
        return TypeAdapter(kind).validate_python(({"split": split} if "split" in known else {}) | options)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"its option {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None
