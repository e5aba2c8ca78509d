"""The options of all the worlds at once, as the command line and the simulator node take them."""

from collections.abc import Iterator
from dataclasses import Field, dataclass, fields
from typing import TYPE_CHECKING, Any

from askwise.errors import InputError
from askwise_sim.worlds.configurations import GraphConfig, GymConfig, HabitatConfig, HousesConfig, WorldConfig
from askwise_sim.worlds.registered import RegisteredConfig

if TYPE_CHECKING:
    from askwise_sim.world import World

_KINDS: tuple[Any, ...] = (HousesConfig, GraphConfig, HabitatConfig, GymConfig, RegisteredConfig)
_FOR_ANY_WORLD = ("split", "motion")


@dataclass(frozen=True)
class WorldSpec(RegisteredConfig, GymConfig, GraphConfig, HabitatConfig):
    """Describes a world, and opens it. Give the options of one world, named as the command's flags are.

    That is a number of generated `houses`, an `episodes` file on `graphs`, either of those in Habitat with
    `habitat_python`, a `gym` environment, or a registered `world`.
    """

    split: str = "test"  # `houses`, `split`, `routes` and `style` may be given in that order, without their names

    def config(self) -> WorldConfig:
        """That of the one world that the options choose. Raises `InputError` if they are another's too."""
        chosen = [kind for kind in _KINDS if getattr(self, kind.chosen_by)]
        kind = chosen[-1] if chosen else GraphConfig
        own = {one.name: getattr(self, one.name) for one in fields(kind)}
        if rivals := [other for other in chosen if other.chosen_by not in own]:
            raise InputError(
                f"choose one world: {_flag(rivals[0].chosen_by)} does not go with {_flag(kind.chosen_by)}."
            )
        for owner, one in options():
            if one.name in (*own, *_FOR_ANY_WORLD) or getattr(self, one.name) in (one.default, (), []):
                continue
            if one.name == "episodes":
                raise InputError(f"choose one world: --episodes does not go with {_flag(kind.chosen_by)}.")
            if one.name == "furniture":
                raise InputError("--furniture is for generated houses in Habitat. Give --habitat-python.")
            if owner is HabitatConfig:
                raise InputError(f"options such as {_flag(one.name)} need Habitat. Give --habitat-python.")
            raise InputError(f"{_flag(one.name)} needs {_flag(owner.chosen_by)}.")
        return kind(**own)

    def open(self) -> "World":
        if self.motion not in ("ideal", "robot"):
            raise InputError(f"the motion is 'ideal' or 'robot', not {self.motion!r}.")
        world = self.config().open()
        if self.motion == "robot" and not world.has_body:
            world.close()
            raise InputError(
                "--motion robot needs Habitat, or another world that declares a body. Give --habitat-python."
            )
        return world


def options() -> Iterator[tuple[type[WorldConfig], "Field[Any]"]]:
    """Each option once, with the first world that has it."""
    listed = set()
    for kind in _KINDS:
        for one in sorted(fields(kind), key=lambda one: one.name == "teacher"):
            if one.name not in listed:
                listed.add(one.name)
                yield kind, one


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
