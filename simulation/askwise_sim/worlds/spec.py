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
    """Describes a world, and opens it. Give the options of one world, which are named as the command's flags are.

    Only `houses`, `split`, `routes` and `style` may be given without their names, in that order.

    Args:
        houses: The number of generated houses.
        split: Names and seeds the houses, or a Gymnasium world's episodes. Different splits share none.
        routes: The number of routes in each generated house.
        style: The kind of generated house, "home" or "office".
        teacher: "shortest" heads for the goal, and "reference" follows the route. By default, the routes decide.
        episodes: An R2R, REVERIE or VLN-CE episode file, in place of generated houses.
        graphs: The folder of connectivity graphs for R2R's or REVERIE's episodes.
        captions: A folder with the captions of each viewpoint's views.
        features: A file with the feature vectors of each viewpoint's views.
        feature_size: How many numbers of each vector to keep.
        habitat_python: A Python with habitat-sim. The houses or the episodes then run in Habitat.
        scenes: The folder of the episodes' scenes, for Habitat.
        action_space: Habitat's candidates, "waypoints" or "vln-ce".
        turn_degrees: The angle of VLN-CE's turns.
        habitat_gpu: The CUDA device that renders, or -1 for none.
        furniture: A folder of glTF models to furnish generated houses with.
        motion: "ideal" slides to each place. "robot" runs the robot's own perception and control.
        gym: The id of a Gymnasium environment.
        seeds: The number of its episodes.
        gym_success: What counts as success in it. `GymWorld` lists the choices.
        world: The name under which a package has registered a world.
        world_option: That world's options, each as KEY=VALUE.

    Example:
        >>> world = WorldSpec(houses=2, routes=3).open()
        >>> len(world.episodes), world.action_space
        (6, 'graph')
    """

    split: str = "test"

    def config(self) -> WorldConfig:
        """The configuration of the world that the options choose. Raises `InputError` if some are another world's."""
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
